package table

import (
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// digestTable stands for rows without a key, which a comparison would spill whole.
// The check value is split in two, and NULL where the row has none.
var digestTable = &schemas.Table{Name: "digests", Columns: []schemas.Column{
	{Name: "low", Type: schemas.Type{Kind: schemas.Long}}, {Name: "high", Type: schemas.Type{Kind: schemas.Long}},
	{Name: "checkLow", Type: schemas.Type{Kind: schemas.Long}}, {Name: "checkHigh", Type: schemas.Type{Kind: schemas.Long}},
}}

// keylessDifferences sums up a comparison of digests.
type keylessDifferences struct {
	settled       compare.Counts // of the rows that polling is done with
	missing, gone map[offsets.Value]bool
	nullGone      bool // a row without a check value is gone
	goneRows      goneRows
	oldest        *offsets.Value // the table's least check value
}

// maxDifferingValues bounds the check values that are kept of each kind.
const maxDifferingValues = 100_000

func (k *keylessDifferences) add(d *compare.Difference, poll *offsets.Poll) error {
	digest, values := d.Key, k.missing
	if d.Kind != compare.Missing {
		digest, values = d.RightKey, k.gone
	}
	var fields [4]schemas.Value
	if err := digestTable.Decode(digest, fields[:]); err != nil {
		return err
	}
	if fields[2].Null {
		k.settled.Add(d)
		k.nullGone = k.nullGone || d.Kind != compare.Missing
		return nil
	}
	value := offsets.Value{Lo: uint64(fields[2].Int), Hi: fields[3].Int}
	if len(values) < maxDifferingValues {
		values[value] = true
	}
	if d.Kind != compare.Missing {
		k.goneRows.add(offsets.Sighting{Identity: [2]uint64{uint64(fields[0].Int), uint64(fields[1].Int)}, Value: value})
	}
	if !(offsets.Range{Above: poll.Safe}).Holds(value) {
		k.settled.Add(d)
	}
	return nil
}

func (k *keylessDifferences) notePresent(v offsets.Value) {
	if k.oldest == nil || v.Cmp(*k.oldest) < 0 {
		k.oldest = new(v)
	}
}

// checkUnchanged stops at a row that is gone while an unpublished one has its check
// value, and at one that had no check value, since polling sends it again on getting one.
func (r *round) checkUnchanged(ctx context.Context, found keylessDifferences) error {
	for value := range found.gone {
		if found.missing[value] {
			return stepError{r.keylessRowChanged(value)}
		}
	}
	if !found.nullGone {
		return nil
	}
	if placeholders, err := r.pollsNull(ctx); placeholders || err != nil {
		return err
	}
	return stepError{r.notAppendOnly("a row that was published with NULL in " + r.check.Name + " was changed or deleted, and has no key to replace it by")}
}

// addMissingRows is a round for a table without a key. It adds only rows that polling is done with.
func (r *round) addMissingRows(ctx context.Context) (err error) {
	filter := r.filter
	if r.poll != nil {
		if filter, err = r.snapshotFilter(r.poll.From, r.poll.Safe); err != nil {
			return err
		}
	}
	recall, compared := r.recallSettled, filter
	if r.Incremental == Append { // a change to a newer row counts too
		recall = func(ctx context.Context, each func(*schemas.Batch) error) error {
			return r.output.History().Recall(ctx, nil, each)
		}
		if compared, err = r.scope(); err != nil {
			return err
		}
	}
	found := keylessDifferences{missing: map[offsets.Value]bool{}, gone: map[offsets.Value]bool{}}
	if err := recall(ctx, r.digestsInto(compare.Right, func(offsets.Value) {})); err != nil {
		return err
	}
	if err := r.scan(ctx, compared, r.digestsInto(compare.Left, found.notePresent)); err != nil {
		return err
	}
	_, err = r.comparison.Finish(ctx, func(d *compare.Difference) error { return found.add(d, r.poll) })
	if err == nil && r.Incremental == Append {
		err = r.checkUnchanged(ctx, found)
	}
	if err == nil && r.Incremental == Append {
		err = r.checkNotUpdated(ctx, found.goneRows, found.oldest, compared)
	}
	counts := found.settled
	if err != nil || counts.Missing == 0 {
		return err
	}
	if r.lossy && r.poll != nil && r.poll.Safe == nil { // polling still reads the zero dates, which may pass for NULL
		return nil
	}
	if counts.Extra+counts.Duplicated > 0 {
		return fmt.Errorf("the topic lacks some rows of table %s, and holds others that the table does not; "+
			"without a key a changed row cannot be told from a new one, so none was added; name a key with --merge-key", r.Out.Name)
	}
	return r.betweenPolls(ctx, func() error {
		if err := r.sendUnsent(ctx, filter); err != nil {
			return err
		}
		return r.output.Commit()
	})
}

func (r *round) sendUnsent(ctx context.Context, filter string) error {
	sighter, projection := r.snapshotSighter(), r.Projection()
	return offsets.Resume{
		Keyless: true, Budget: r.Budget,
		Recall: func(each func(offsets.Sighting)) error {
			return r.recallSettled(ctx, func(b *schemas.Batch) error {
				return sighter.keep(b, func(seen offsets.Sighting) bool { each(seen); return true })
			})
		},
		Read: func(admit func(offsets.Sighting) bool) error {
			return r.spooled().Read(ctx, db.Query{Table: r.Read, From: r.Relation.From, Where: filter}, func(b *schemas.Batch) error {
				b, err := projection.Apply(b)
				if err == nil {
					err = sighter.keep(b, admit)
				}
				if err != nil {
					return err
				}
				return r.publish(b)
			})
		},
	}.Run()
}

// recallSettled passes the topic's rows, less those that were above the safe value when the round began.
func (r *round) recallSettled(ctx context.Context, each func(*schemas.Batch) error) error {
	if r.poll == nil {
		return r.output.History().Recall(ctx, nil, each)
	}
	sighter := r.pollSighter()
	return r.output.History().Recall(ctx, nil, func(b *schemas.Batch) error {
		err := snapshot.KeepRows(b, func(row []byte) (bool, error) {
			polled, err := r.isPolled(sighter, row, r.poll.Safe)
			return !polled, err
		})
		if err != nil {
			return err
		}
		return each(b)
	})
}

func (r *round) digestSighter() *sighter {
	if r.Incremental != Append {
		return r.snapshotSighter()
	}
	sighter := r.pollSighter()
	sighter.added = nil // a default that the topic's rows lack is a change
	return sighter
}

// digestsInto passes rows to one side of the comparison, and their check values to noteValue.
func (r *round) digestsInto(side compare.Side, noteValue func(offsets.Value)) func(*schemas.Batch) error {
	sighter, lane, digests := r.digestSighter(), r.comparison.NewLane(side), schemas.Batch{Table: digestTable}
	digest := sighter.each(func(seen offsets.Sighting) {
		digests.Data = schemas.AppendLong(schemas.AppendLong(digests.Data, int64(seen.Identity[0])), int64(seen.Identity[1]))
		if sighter.checkAt < 0 || sighter.values[sighter.checkAt].Null {
			digests.Data = schemas.AppendNull(schemas.AppendNull(digests.Data))
		} else {
			digests.Data = schemas.AppendLong(schemas.AppendLong(digests.Data, int64(seen.Value.Lo)), seen.Value.Hi)
			noteValue(seen.Value)
		}
		digests.EndRow()
	})
	return func(b *schemas.Batch) error {
		digests.Reset()
		if err := digest(b); err != nil {
			return err
		}
		return lane.Add(&digests)
	}
}
