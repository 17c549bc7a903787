package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// ErrNotAppendOnly means that rows have changed under --incremental append. Trying again cannot help.
var ErrNotAppendOnly = errors.New("is not append-only")

func (s *Source) notAppendOnly(finding string) error {
	flags := "--incremental lastmodified"
	if len(s.Out.Key) == 0 {
		flags += " and a unique --merge-key"
	}
	return fmt.Errorf("table %s %w: %s; if its rows will change again, first give %s, with a --check-column that each update raises; "+
		"to go on, take a new snapshot with 'ladle reset --topic %s', or start a new topic with --topic"+remedy.ResetEffect,
		s.Out.Name, ErrNotAppendOnly, finding, flags, s.Topic)
}

func (s *Source) keylessRowChanged(v offsets.Value) error {
	return s.notAppendOnly(fmt.Sprintf("a row with %s=%s was changed or replaced after it was published, and has no key to replace it by",
		s.check.Name, s.check.text(v)))
}

// resume checks a stored position before the sink takes over its topic.
func (s *Source) resume(ctx context.Context, from offsets.Position) error {
	if from.Table != nil && (from.Table.Mutable || from.Table.Log != nil) && len(s.Out.Key) > 0 {
		s.Out.Mutable = true
	}
	return cmp.Or(s.server().Check(ctx, s.Out.Name, from), s.CheckChildren(from, s.Topic), s.checkFromLog(from))
}

// keepsEveryRecord reports whether a second record of a key would be a second row in the targets.
func (s *Source) keepsEveryRecord() bool {
	return s.Incremental == Append && len(s.Out.Key) > 0 && !s.Out.Mutable
}

// makeMutable opens the job again, with a schema under which a later record of a key replaces the earlier.
func (p *polling) makeMutable(reason string) error {
	p.position.Mutable = true
	if err := p.Save(true); err != nil {
		return err
	}
	return fmt.Errorf("table %s: %s, so from now on its targets keep one row for each key: %w", p.source.Out.Name, reason, fault.ErrReopen)
}

const mayGetCheckValue = "a row has no check value, and would be published again on getting one"

func (s *Source) checkIsInKey() bool {
	return s.KeyIsUnique() && slices.Contains(s.Out.Key, s.Out.Index(s.check.Name))
}

// nullCheckQuery selects the rows without a check value.
func (s *Source) nullCheckQuery() db.Query {
	return db.Query{
		Table: &schemas.Table{Name: s.Out.Name, Columns: []schemas.Column{s.check.Column}},
		From:  s.Relation.From, Where: snapshot.And(s.filter, s.Database.Quote(s.check.Name)+" IS NULL"),
	}
}

// prepareForNulls comes before a snapshot sends rows that polling may send again.
func (p *polling) prepareForNulls() error {
	s := p.source
	if !s.keepsEveryRecord() || s.checkIsInKey() {
		return nil
	}
	row, _, err := snapshot.FirstRow(p.ctx, s.Database, s.nullCheckQuery())
	if row == nil || err != nil {
		return err
	}
	return p.makeMutable(mayGetCheckValue)
}

// takesSamples is for a run that would otherwise end without having looked at any older row.
func (s *Source) takesSamples() bool {
	return s.Incremental == Append && s.Once && s.ReconcileInterval != Never
}

func sampleOf(sighter *sighter, row []byte) (offsets.Sample, error) {
	seen, err := sighter.sight(row)
	return offsets.Sample{Value: seen.Value, Hash: xxh3.Hash(sighter.content(row))}, err
}

// noteSample keeps the last row of a batch that polling sends.
func (p *polling) noteSample(b *schemas.Batch) error {
	if !p.source.takesSamples() {
		return nil
	}
	sample, err := sampleOf(p.sighter, b.Row(b.Len()-1))
	if sample.Value.Abs() != beyondAll {
		p.sample = &sample
	}
	return err
}

// looksChanged reports whether what an earlier run noted is no longer so, which calls for a round.
func (p *polling) looksChanged(hasNulls bool) (changed bool, err error) {
	s, stored := p.source, p.position.Sample
	if !s.takesSamples() {
		return false, nil
	}
	if len(s.Out.Key) == 0 && (hasNulls || p.position.NullChecks > 0) {
		if p.nullChecks, err = s.Database.Count(p.ctx, s.nullCheckQuery()); err != nil {
			return false, err
		}
	}
	fewer, err := p.countKeylessRows()
	if fewer || p.nullChecks < p.position.NullChecks || err != nil {
		return true, err
	}
	if stored == nil || s.asksToReconcile() {
		p.sample = stored
		return false, nil
	}
	within, err := s.check.within(s.Database, offsets.Range{Above: new(stored.Value.Sub(s.check.step())), UpTo: &stored.Value})
	if err != nil {
		return false, err
	}
	var current *offsets.Sample
	found := false
	projection, sighter := s.Projection(), s.pollSighter()
	err = s.Database.Read(p.ctx, db.Query{Table: s.Read, From: s.Relation.From, Where: snapshot.And(s.filter, within)}, func(b *schemas.Batch) error {
		b, err := projection.Apply(b)
		for i := 0; err == nil && i < b.Len(); i++ {
			var sample offsets.Sample
			sample, err = sampleOf(sighter, b.Row(i))
			found = found || sample == *stored
			current = &sample
		}
		return err
	})
	p.sample = current
	return current != nil && !found, err
}

// countKeylessRows reports whether any of the rows that an earlier run counted are gone.
func (p *polling) countKeylessRows() (fewer bool, err error) {
	s, stored := p.source, p.position.Counted
	if len(s.Out.Key) > 0 {
		return false, nil
	}
	var counted offsets.RowCount
	uncounted := offsets.Range{Above: p.position.Poll.From}
	if stored != nil {
		counted.UpTo = stored.UpTo
		counted.Rows, err = s.countWithin(p.ctx, offsets.Range{Above: uncounted.Above, UpTo: &stored.UpTo}, s.filter, 0)
		if err != nil {
			return false, err
		}
		fewer, uncounted.Above, p.counted = counted.Rows < stored.Rows, &stored.UpTo, &counted
	}
	uncounted.UpTo, err = s.greatest(p.ctx, uncounted)
	if uncounted.UpTo == nil || err != nil {
		return fewer, err
	}
	added, err := s.countWithin(p.ctx, uncounted, s.filter, 0)
	p.counted = &offsets.RowCount{UpTo: *uncounted.UpTo, Rows: counted.Rows + added}
	return fewer, err
}

// storeSample ends a run that has found nothing wrong.
func (p *polling) storeSample() error {
	if !p.source.takesSamples() {
		return nil
	}
	p.position.Sample, p.position.NullChecks, p.position.Counted = p.sample, p.nullChecks, p.counted
	return p.Save(false)
}
