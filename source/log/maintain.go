package log

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

const (
	// The log shows nearly everything, so by default a table is compared once a day, and for 1% of the time at most.
	defaultRoundInterval = 24 * time.Hour
	restFactor           = 99
	// leastRetry is the pause before a round that the delete guard has held is made again.
	leastRetry = 10 * time.Second
)

// maintain takes the snapshot, and then makes each round when it is owed or due. It returns nil only under --once.
func (m *member) maintain() error {
	if err := m.takeSnapshot(); err != nil {
		return err
	}
	var finished <-chan struct{}
	for isWhole, began := false, time.Now(); ; {
		if m.isRoundOwed() || m.isRoundDue(began) {
			if err := m.reconcileOrWarn(); err != nil {
				return err
			}
			continue
		}
		if !isWhole {
			if err := m.catchUp(); err != nil {
				return err
			}
			if m.isRoundOwed() {
				continue
			}
			isWhole = true
			if err := m.markWhole(); err != nil {
				return err
			}
			if m.table.stream.config.Once {
				finished = m.table.finish()
			}
		}
		stream.Enter(m.life, stream.Streaming)
		select {
		case <-m.life.Done():
			return context.Cause(m.life)
		case <-finished:
			return nil
		case <-m.roundOwed:
		case <-m.nextRound():
		}
	}
}

// catchUp returns when every change that is visible now has been written, or has left a round owed.
func (m *member) catchUp() error {
	stream.Enter(m.life, stream.Streaming)
	if err := m.session.fence(m.life); err != nil {
		return err
	}
	return m.reread()
}

// markWhole lets the sinks of a topic that was reset replace their targets.
func (m *member) markWhole() error {
	err := m.session.exclusively(func() error {
		m.output.History().MarkWhole()
		m.session.commits.note(m)
		return m.output.CaughtUp()
	})
	m.session.commits.within(liveInterval)
	return err
}

func (m *member) isRoundOwed() bool {
	m.session.gate.RLock()
	defer m.session.gate.RUnlock()
	return m.round != nil
}

// roundDue is when the next round that nothing has called for begins. Only maintain changes what it reads.
func (m *member) roundDue() (time.Time, bool) {
	last, rest := m.base.Reconciled, m.config.ReconcileInterval
	if rest == 0 {
		rest = max(defaultRoundInterval, restFactor*last.Took)
	}
	return last.Ended.Add(rest), rest > 0
}

// isRoundDue lets --once make a single one, which was due when it began.
func (m *member) isRoundDue(began time.Time) bool {
	due, makesRounds := m.roundDue()
	if !m.table.stream.config.Once {
		began = time.Now()
	}
	return makesRounds && !due.After(began)
}

func (m *member) nextRound() <-chan time.Time {
	due, makesRounds := m.roundDue()
	if !makesRounds || m.table.stream.config.Once {
		return nil
	}
	return time.After(time.Until(due))
}

// reconcileOrWarn keeps the log's changes flowing while the delete guard holds a round.
func (m *member) reconcileOrWarn() error {
	began := time.Now()
	err := m.reconcile()
	held, isHeld := errors.AsType[heldDeletes](err)
	if !isHeld || m.table.stream.config.Once {
		if err == nil {
			stream.Tell(m.life, func(state *stream.State) { state.Warning = "" })
		}
		return err
	}
	warning := "reconciling: " + held.Error()
	stream.Tell(m.life, func(state *stream.State) {
		if state.Warning != warning {
			slog.Warn(warning, "table", m.shape.Out.Name)
		}
		state.Phase, state.Warning = stream.Streaming, warning
	})
	pause := m.config.ReconcileInterval
	if pause <= 0 {
		pause = max(leastRetry, restFactor*time.Since(began))
	}
	select {
	case <-m.life.Done():
		return context.Cause(m.life)
	case <-m.roundOwed: // such as by a truncate, which passes the guard
	case <-time.After(pause):
	}
	return nil
}
