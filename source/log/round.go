package log

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// comparisonBudget leaves most of the memory to the stream, which goes on beside a round.
const comparisonBudget = 24 << 20

// heldDeletes is the failure of a round that the delete guard has kept from deleting.
type heldDeletes struct{ error }

// round is one comparison of a table with its topic, and the publishing of the differences.
type round struct {
	*member
	comparison *compare.Comparison
	counts     compare.Counts

	rows, tombstones, withheld, loggedDeletes int64
}

// reconcile makes a round. It settles what was owed before it began.
func (m *member) reconcile() error {
	turns := m.table.stream.rounds
	stream.Enter(m.life, stream.Reconciling)
	if err := turns.Acquire(m.life, 1); err != nil {
		return context.Cause(m.life)
	}
	defer turns.Release(1)
	select {
	case <-m.roundOwed:
	default:
	}
	s, began, level := m.session, time.Now(), slog.LevelDebug
	s.gate.RLock()
	causes, cause, wasOwed := m.causes, "it was due", m.round != nil
	if wasOwed {
		cause, level = m.round.Cause, slog.LevelInfo
	}
	s.gate.RUnlock()

	r := &round{member: m}
	err := r.run()
	stream.Tell(m.life, func(state *stream.State) { state.Mended += r.rows + r.tombstones })
	if err != nil {
		return err
	}
	if r.rows+r.tombstones > 0 {
		level = slog.LevelInfo
	}
	took := time.Since(began)
	slog.Log(m.life, level, "reconciled", "table", m.shape.Out.Name, "published", r.rows, "deleted", r.tombstones, "took", took.Round(time.Millisecond), "cause", cause)
	crash.Point("log-after-round")
	return s.exclusively(func() error {
		s.commits.note(m)
		s.commits.within(liveInterval)
		if r.withheld > 0 {
			m.round = cmp.Or(m.round, &offsets.OwedRound{Cause: "its deletes were held", Since: began.UTC()})
			return heldDeletes{snapshot.ErrTooManyDeletes(m.shape.Out.Name, r.withheld, r.counts, m.maxDeletePercent())}
		}
		m.base.Reconciled = &offsets.Round{Ended: time.Now().UTC(), Took: took}
		if wasOwed {
			settled := &stream.Round{Cause: cause, At: m.base.Reconciled.Ended}
			stream.Tell(m.life, func(state *stream.State) { state.SettledRound = settled })
		}
		if m.causes == causes {
			m.round = nil
		} else if m.round != nil {
			later := *m.round
			later.Since = began.UTC()
			m.round = &later
		}
		return nil
	})
}

func (m *member) maxDeletePercent() float64 { return cmp.Or(m.config.MaxDeletePercent, 10) }

func (r *round) run() (err error) {
	s := r.session
	// A change from before the round's cause must not pass for one that settles its key.
	if err := s.fence(r.life); err != nil {
		return err
	}
	defer r.endTracking()
	if err := s.exclusively(r.beginTracking); err != nil {
		return err
	}
	// From here on, a change is either read back from the topic or in the set. The commit also waits for earlier ones to be visible.
	if err := s.commit(); err != nil {
		return err
	}
	r.comparison, err = compare.New(compare.Config{
		Left: compare.Input{Table: r.shape.Out, Log: true}, Right: compare.Input{Table: r.shape.Out, Log: true}, Budget: comparisonBudget,
	})
	if err != nil {
		return err
	}
	defer func() { _ = r.comparison.Close() }() // nothing in it is kept
	var suspects compare.List
	defer func() { _ = suspects.Close() }()
	if err := r.compare(&suspects); err != nil {
		return err
	}
	return r.mend(&suspects)
}

func (r *round) endTracking() {
	r.session.gate.Lock()
	defer r.session.gate.Unlock()
	r.changed.close()
	r.changed = nil
}

func (r *round) compare(suspects *compare.List) (err error) {
	if err := r.output.History().Recall(r.life, nil, r.comparison.NewLane(compare.Right).Add); err != nil {
		return err
	}
	present, table := r.shape.Presenter(), r.comparison.NewLane(compare.Left)
	err = r.chunking().Scan(r.life, r.shape.Read, nil, func(b *schemas.Batch) error {
		b, err := present(b)
		if err != nil {
			return err
		}
		return table.Add(b)
	})
	if err != nil {
		return err
	}
	r.counts, err = r.comparison.Finish(r.life, func(d *compare.Difference) error {
		if d.Kind == compare.Extra && r.config.NoDeletes && r.config.SoftDeleteColumn == "" {
			return nil
		}
		// The log settles a key that it has changed, and such a key must not count towards the guard.
		changed, err := r.changed.has(hashOf(d.Key))
		if changed && d.Kind == compare.Extra {
			r.loggedDeletes++
		}
		if changed || err != nil {
			return err
		}
		return suspects.Append(d)
	})
	r.counts.Extra -= r.loggedDeletes
	return err
}

// mend rereads the keys that differed, and publishes those that still do.
func (r *round) mend(suspects *compare.List) error {
	var keys [][]byte
	var published []compare.State
	reader, form := newLookup(r.member), r.comparison.NewForm(compare.Left)
	mendGroup := func() error {
		err := reader.run(keys, func(i int, found finding) (bool, error) { return r.differs(form, keys[i], published[i], found) })
		keys, published = keys[:0], published[:0]
		r.session.commits.within(backlogCommitDelay)
		return err
	}
	err := suspects.Each(func(d *compare.Difference) error {
		keys, published = append(keys, slices.Clone(d.Key)), append(published, d.Right)
		if len(keys) < keysPerFence {
			return nil
		}
		return mendGroup()
	})
	if err != nil {
		return err
	}
	return mendGroup()
}

// differs is the round's chooser.
func (r *round) differs(form *compare.Form, key []byte, published compare.State, found finding) (bool, error) {
	if changed, err := r.changed.has(hashOf(key)); changed || err != nil {
		return false, err
	}
	if found.row != nil {
		_, hash, err := form.Hash(found.row)
		if err != nil || published.Rows > 0 && published.Hash == hash {
			return false, err
		}
		r.rows++
		return true, nil
	}
	if published.Rows == 0 || r.config.NoDeletes && !found.flagged {
		return false, nil
	}
	isUnguarded := r.round != nil && r.round.Unguarded
	if !found.flagged && !isUnguarded && !snapshot.MayDelete(r.counts, r.maxDeletePercent()) {
		r.withheld++
		return false, nil
	}
	r.tombstones++
	return true, nil
}
