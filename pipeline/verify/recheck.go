package verify

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/compare"
)

// A suspect's note is the round that first saw its present source row, and then
// digests of the source's earlier rows, latest first.
const (
	roundBytes   = 4
	digestBytes  = 8
	mostVersions = 16
	// strayBit, in the round, marks a row that meets --where in the target and not in the source.
	strayBit = 1 << 31
)

func isStray(note []byte) bool { return binary.LittleEndian.Uint32(note)&strayBit != 0 }

func digest(s compare.State) uint64 { return s.Hash.Lo + uint64(s.Rows) }

func seenBefore(note []byte, s compare.State) bool {
	for rest := note[roundBytes:]; len(rest) > 0; rest = rest[digestBytes:] {
		if binary.LittleEndian.Uint64(rest) == digest(s) {
			return true
		}
	}
	return false
}

const (
	shortestPause = 250 * time.Millisecond
	logInterval   = 10 * time.Second
)

// find fills v.confirmed, and counts what it could not settle.
func (v *verification) find(ctx context.Context) error {
	lag := newLag(v.Config)
	defer lag.close()
	if err := lag.observe(ctx); err != nil {
		return err
	}
	suspects := new(compare.List)
	defer func() { _ = suspects.Close() }()
	first := make([]byte, roundBytes)
	counts, err := v.run(ctx, pass{target: v.Target.read, source: v.source.read, each: func(d *compare.Difference) error {
		d.Note = first
		return suspects.Append(d)
	}})
	if err != nil {
		return err
	}
	v.report.SourceRows, v.report.TargetRows = counts.Left, counts.Right
	if err := v.dropOutside(ctx, &suspects, v.markStray); err != nil {
		return err
	}
	v.report.TargetRows -= v.report.Outside
	if lag.latest.fixed {
		v.confirmed, suspects = suspects, v.confirmed
		return nil
	}
	r := rounds{verification: v, lag: lag, ends: []time.Time{time.Now()}}
	if err := r.settle(ctx, &suspects); err != nil {
		return err
	}
	v.report.Unsettled = suspects.Len()
	if err := v.nameUnsettled(suspects); err != nil {
		return err
	}
	return v.dropOutside(ctx, &v.confirmed, confirmStray) // a row may have left meanwhile
}

// rounds checks suspects again.
type rounds struct {
	*verification
	lag  *lag
	ends []time.Time // by when each round had read the source
	note []byte
}

func (r *rounds) settle(ctx context.Context, suspects **compare.List) error {
	deadline, logged, cost := r.ends[0].Add(r.Wait), r.ends[0], time.Since(r.started)
	for (*suspects).Len() > 0 {
		if time.Since(logged) > logInterval {
			logged = time.Now()
			slog.Info("waiting for changes that may be on their way", "rows", (*suspects).Len(), "target", r.lag.describe())
		}
		// Rechecks take at most half of the time, as a mercy to the databases.
		if err := clock.Sleep(ctx, max(min(cost, r.Settle), shortestPause)); err != nil {
			return err
		}
		began, rest := time.Now(), new(compare.List)
		err := r.round(ctx, *suspects, rest)
		_ = (*suspects).Close() // it was only read
		*suspects, cost = rest, time.Since(began)
		if err != nil || began.After(deadline) {
			return err
		}
	}
	return nil
}

func (r *rounds) round(ctx context.Context, suspects, rest *compare.List) error {
	if err := r.lag.observe(ctx); err != nil {
		return err
	}
	horizon, this := r.lag.horizon(), uint32(len(r.ends))
	oldestDelivered, sourceMoved, targetMoved := uint32(math.MaxUint32), false, false
	_, err := r.run(ctx, pass{suspects: suspects, target: r.Target.read, source: r.source.read, each: func(d *compare.Difference) error {
		earlier := d.Earlier
		since, steady := binary.LittleEndian.Uint32(earlier.Note)&^strayBit, d.Left == earlier.Left
		sourceMoved, targetMoved = sourceMoved || !steady, targetMoved || d.Right != earlier.Right
		switch {
		case d.Right == earlier.Left:
			oldestDelivered = min(oldestDelivered, since)
			fallthrough
		case d.Kind == compare.Same || seenBefore(earlier.Note, d.Right) || isStray(earlier.Note) && d.Right != earlier.Right:
			r.report.Arrived++
			return nil
		case !steady:
			r.note = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(r.note[:0], this), digest(earlier.Left))
			r.note = append(r.note, earlier.Note[roundBytes:min(len(earlier.Note), roundBytes+(mostVersions-1)*digestBytes)]...)
			d.Note = r.note
		case d.Right == earlier.Right && !r.ends[since].After(horizon):
			d.Note = earlier.Note
			return r.confirmed.Append(d)
		default:
			d.Note = earlier.Note
		}
		return rest.Append(d)
	}})
	r.ends = append(r.ends, time.Now())
	if oldestDelivered < this {
		r.lag.delivered(r.ends[oldestDelivered])
	}
	r.lag.saw(sourceMoved, targetMoved)
	return err
}
