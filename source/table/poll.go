package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// polling connects an offsets.Poller to the database and the sink. Without
// --incremental it has no poller, and only carries what reconciling sends.
type polling struct {
	source     *Source
	ctx        context.Context // of the one Run that it lives in
	position   offsets.Table
	poller     *offsets.Poller
	sighter    *sighter
	projection *schemas.Projection
	nextNotice time.Time
	sample     *offsets.Sample // for the position, once the run has found nothing wrong
	nullChecks int64
	counted    *offsets.RowCount
	touched    atomic.Pointer[touchedKeys] // during a round of reconciling
}

func (p *polling) Now() time.Time { return time.Now() }

func (p *polling) Observe(since time.Time) (offsets.Observation, error) {
	return p.source.Observer.observe(p.ctx, since)
}

func (p *polling) Limits() (offsets.Limits, error) { return p.source.limits(p.ctx) }

func (p *polling) Bookmark() offsets.Bookmark { return p.source.output.History().Bookmark() }

func (p *polling) Recall(since offsets.Bookmark, each func(offsets.Sighting)) error {
	return p.source.recall(p.ctx, since, p.sighter, each)
}

func (p *polling) Read(r offsets.Range, admit func(offsets.Sighting) bool) error {
	s := p.source
	within, err := s.check.within(s.Database, r)
	if err != nil {
		return err
	}
	q := db.Query{Table: s.Read, From: s.Relation.From, Where: snapshot.And(s.filter, within), OrderBy: s.oldestFirst()}
	return s.spooled().Read(p.ctx, q, func(b *schemas.Batch) error {
		b, err := p.projection.Apply(b)
		if err != nil {
			return err
		}
		if err := p.sighter.keep(b, admit); err != nil || b.Len() == 0 {
			return err
		}
		if err := p.noteSample(b); err != nil {
			return err
		}
		if err := p.touched.Load().add(b); err != nil {
			return err
		}
		if b, err = p.sighter.flag.ToTombstones(b); err != nil {
			return err
		}
		return p.send(b)
	})
}

func (p *polling) send(b *schemas.Batch) error {
	return p.source.output.Write(0, b, func() {
		p.savePosition()
		p.source.unchecked.Store(true)
	})
}

func (p *polling) Save(commitNow bool) error {
	if err := p.source.output.Write(0, nil, p.savePosition); err != nil || !commitNow {
		return err
	}
	return p.source.output.Commit()
}

func (p *polling) savePosition() {
	if p.poller != nil {
		p.position.Poll = p.poller.Position()
	}
	p.source.setPosition(p.position)
}

func (p *polling) close() { p.poller.Close() }

// follow polls until ctx ends or, with Once, until all that is visible is sent.
func (p *polling) follow() error {
	s, ctx, from := p.source, p.ctx, *p.position.Poll
	if from.Since == nil { // polling has sent nothing yet
		from.Since = s.output.History().Bookmark()
	}
	p.sighter, p.projection = s.pollSighter(), s.Projection()
	p.poller = offsets.NewPoller(s.rules, from, p, s.Budget)
	if err := p.poller.Start(); err != nil {
		return err
	}
	stream.Enter(ctx, stream.Polling)
	reconciler, stop := s.startReconciling(ctx, p, !s.Once && (s.ReconcileInterval != Never || p.position.RoundOwed))
	defer stop()
	var pace pacer
	for start := time.Now(); ; {
		began := time.Now()
		if err := s.server().Note(ctx, &p.position); err != nil {
			return err
		}
		report, err := p.poller.Poll()
		if errors.Is(err, offsets.ErrWentBack) {
			return s.wentBack(*report.Present, *p.poller.Position().Safe)
		}
		if changed, ok := errors.AsType[offsets.ChangedRowError](err); ok {
			return s.keylessRowChanged(changed.Value)
		}
		if err != nil {
			return err
		}
		if report.Waiting == nil {
			s.output.History().MarkWhole()
		}
		if err := s.output.CaughtUp(); err != nil {
			return err
		}
		p.tell(began, report)
		pause := pace.after(time.Since(began), s.PollInterval, report)
		if s.Once && report.Waiting == nil {
			// A mark from an earlier run turns safe only if some run stays for the
			// short transactions of a busy database to end.
			const lingering = 3 * time.Second
			if report.HeldSince.IsZero() || time.Since(start) > lingering {
				return nil
			}
			pause = min(pause, 250*time.Millisecond)
		}
		if err := p.notice(report); err != nil {
			return err
		}
		if _, err := reconciler.serve(ctx, s.Observer.inStep(pause, s.PollInterval)); err != nil {
			return err
		}
	}
}

func (s *Source) wentBack(present, safe offsets.Value) error {
	what, cure := "the database's clock", "correct the clock or time zone"
	if s.sequence != nil {
		what, cure = "the sequence", "if no row has been added since, move the sequence back up"
	}
	return fmt.Errorf("table %s: %s (%s) %w (%s in column %s), so new rows would be missed; %s, or else run ladle reset, or start a new topic with --topic"+remedy.ResetEffect,
		s.Out.Name, what, s.check.text(present), offsets.ErrWentBack, s.check.text(safe), s.check.Name, cure)
}

// tell updates the job's state after a poll.
func (p *polling) tell(began time.Time, report offsets.Report) {
	const briefHold = 2 * time.Second // any busy database has these
	stream.Tell(p.ctx, func(state *stream.State) {
		if safe := p.position.Poll.Safe; safe != nil {
			state.Safe = p.source.check.text(*safe)
		}
		if report.Waiting == nil {
			state.Current = began
		}
		state.HeldBy, state.HeldSince = "", time.Time{}
		if !report.HeldSince.IsZero() && report.At.Sub(report.HeldSince) > briefHold && len(report.Open) > 0 {
			state.HeldBy, state.HeldSince = describeOldest(report.Observation), report.HeldSince
		}
	})
}

// notice says, once a minute, what holds rows or marks back.
func (p *polling) notice(report offsets.Report) error {
	s := p.source
	if report.At.Before(p.nextNotice) {
		return nil
	}
	advice, err := s.tooManyAhead(p.ctx, report)
	if err != nil {
		return err
	}
	const longHold = 10 * time.Second
	held := !report.HeldSince.IsZero() && report.At.Sub(report.HeldSince) > longHold && len(report.Open) > 0
	switch {
	case advice != "" && (s.Once || s.sequence != nil):
		return fmt.Errorf("more rows lie ahead than Ladle can remember: %s", advice)
	case advice != "":
		slog.Warn("rows wait: "+advice, "table", s.Out.Name)
	case report.Waiting != nil && held:
		slog.Warn("the memory for sent rows is full, so new rows wait until a transaction ends",
			"table", s.Out.Name, "transaction", describeOldest(report.Observation))
	case report.Waiting != nil:
		slog.Info("the memory for sent rows is full, so new rows wait for --max-skew", "table", s.Out.Name)
	case held:
		slog.Info("an open transaction holds back the safe value; other rows still flow", "table", s.Out.Name,
			"transaction", describeOldest(report.Observation), "held", report.At.Sub(report.HeldSince).Round(time.Second))
	default:
		return nil
	}
	p.nextNotice = report.At.Add(time.Minute)
	return nil
}

// tooManyAhead gives advice if the rows beyond the clock or sequence, which no
// mark reaches, would not fit even into an empty memory.
func (s *Source) tooManyAhead(ctx context.Context, report offsets.Report) (string, error) {
	if report.Waiting == nil || report.Present == nil || report.Waiting.Cmp(*report.Present) <= 0 {
		return "", nil
	}
	limits, err := s.limits(ctx) // a busy table has moved on during the poll
	if err != nil {
		return "", err
	}
	ahead := limits.Present.Add(s.rules.Margin)
	if report.Waiting.Cmp(ahead) <= 0 {
		return "", nil
	}
	room := s.Budget.Rows()
	if rows, err := s.countWithin(ctx, offsets.Range{Above: &ahead}, s.filter, room); rows < room || err != nil {
		return "", err
	}
	return s.aboveLimitAdvice(*report.Waiting, *limits.Present), nil
}

// pacer keeps polls that find little from occupying the database, as they
// would on an unindexed column or with many rows dated today.
type pacer struct{ wasteful int }

func (p *pacer) after(took, interval time.Duration, report offsets.Report) time.Duration {
	const worthwhileRowsPerSecond = 1000
	if took > max(interval/2, 200*time.Millisecond) && float64(report.Sent) < took.Seconds()*worthwhileRowsPerSecond {
		p.wasteful++
	} else {
		p.wasteful = 0
	}
	if p.wasteful > 2 { // one or two long reads are normal after a large transaction
		return max(interval-took, took)
	}
	return max(interval-took, interval/10)
}
