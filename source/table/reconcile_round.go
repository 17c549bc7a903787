package table

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// comparisonBudget leaves most of the memory to polling, which goes on beside a round.
const comparisonBudget = 24 << 20

// round is one comparison of the table with its topic, and the mending after it.
type round struct {
	*reconciler
	poll       *offsets.Poll // as it was at the start; nil without --incremental
	comparison *compare.Comparison
	touched    *touchedKeys

	rows, tombstones int64 // published
	withheld         int64 // tombstones, for --max-delete-percent
	// miscounted means that flagged rows, now deleted, helped to pass that limit.
	miscounted bool
	lossy      bool // the scan met a value, such as a zero date, that was read as another
}

func (r *round) run(ctx context.Context) (err error) {
	keyed, compared := len(r.Out.Key) > 0, digestTable
	if keyed {
		compared = r.Out
	}
	r.comparison, err = compare.New(compare.Config{
		Left: compare.Input{Table: compared, Log: true}, Right: compare.Input{Table: compared, Log: !r.keepsEveryRecord()},
		Budget: comparisonBudget,
	})
	if err != nil {
		return err
	}
	defer func() { _ = r.comparison.Close() }() // nothing in it is kept
	if keyed {
		r.touched = newTouchedKeys(r.comparison.NewForm(compare.Left))
		defer r.loop.touched.Store(nil)
	}
	// From here on, whatever polling sends is either read back from the topic or noted as touched.
	err = r.betweenPolls(ctx, func() error {
		r.poll = r.loop.position.Poll
		r.loop.touched.Store(r.touched)
		return r.output.Commit()
	})
	if err != nil {
		return err
	}
	if keyed {
		return r.mendKeys(ctx)
	}
	return r.addMissingRows(ctx)
}

// mendKeys is a round for a table with a key.
func (r *round) mendKeys(ctx context.Context) error {
	filter, err := r.scope()
	if err != nil {
		return err
	}
	if err := r.recallKeys(ctx); err != nil {
		return err
	}
	if err := r.scan(ctx, filter, r.comparison.NewLane(compare.Left).Add); err != nil {
		return err
	}
	var suspects compare.List
	defer func() { _ = suspects.Close() }()
	counts, err := r.comparison.Finish(ctx, func(d *compare.Difference) error {
		if d.Kind == compare.Duplicated && r.keepsEveryRecord() {
			return r.publishedTwice(d)
		}
		if d.Kind == compare.Extra && !r.sendsTombstones() {
			return nil
		}
		return suspects.Append(d)
	})
	if err != nil || suspects.Len() == 0 {
		return err
	}
	mayDelete := snapshot.MayDelete(counts, r.MaxDeletePercent)
	if err := r.newMender(mayDelete).mendAll(ctx, &suspects); err != nil || r.withheld == 0 {
		return err
	}
	r.miscounted = r.tombstones > 0
	return snapshot.ErrTooManyDeletes(r.Out.Name, r.withheld, counts, r.MaxDeletePercent)
}

// scope is the condition for the rows that belong in the topic. Those before a
// --last-value do not, and one without a check value may have been among them.
func (r *round) scope() (string, error) {
	if r.poll == nil || r.poll.From == nil {
		return r.filter, nil
	}
	after, err := r.check.within(r.Database, offsets.Range{Above: r.poll.From})
	if r.Out.Mutable && r.mirrors() { // so sending one again repeats no row
		after += " OR " + r.Database.Quote(r.check.Name) + " IS NULL"
	}
	return snapshot.And(r.filter, after), err
}

// scan passes the rows that are not flagged as deleted.
func (r *round) scan(ctx context.Context, filter string, each func(*schemas.Batch) error) error {
	present := r.Presenter()
	return r.chunking(filter).Scan(ctx, r.Read, r.oldestFirst(), func(b *schemas.Batch) error {
		r.lossy = r.lossy || b.Lossy > 0
		b, err := present(b)
		if err != nil {
			return err
		}
		return each(b)
	})
}

// publish sends mended rows. It runs between polls.
func (r *round) publish(b *schemas.Batch) error {
	if r.loop.poller != nil {
		for i := range b.Len() {
			seen, err := r.loop.sighter.sightSent(b, i)
			if err != nil {
				return err
			}
			r.loop.poller.Replace(seen)
		}
	}
	for i := range b.Len() {
		if b.IsDeleted(i) {
			r.tombstones++
		} else {
			r.rows++
		}
	}
	return r.loop.send(b)
}

// isPolled reports whether a row's check value lies above a safe value, which leaves the row to polling.
func (r *round) isPolled(sighter *sighter, row []byte, safe *offsets.Value) (bool, error) {
	seen, err := sighter.sight(row)
	return err == nil && !sighter.values[sighter.checkAt].Null && offsets.Range{Above: safe}.Holds(seen.Value), err
}
