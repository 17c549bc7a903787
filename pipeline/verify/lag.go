package verify

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
)

// places gives, for each topic, an offset in each partition.
type places map[string][]int64

func (p places) equal(q places) bool { return maps.EqualFunc(p, q, slices.Equal) }

func (p places) distanceTo(q places) (total int64) {
	for topic, offsets := range q {
		total += kafka.Distance(append(slices.Clone(p[topic]), make([]int64, len(offsets))...), offsets)
	}
	return total
}

// progress is what a target shows of the changes on their way to it.
type progress struct {
	fixed       bool   // nothing keeps it in step, so no change is on its way
	stored      places // how far it holds its topics
	uncommitted bool   // its sink has taken rows that it does not show yet
}

// observation is the pipeline at one moment.
type observation struct {
	progress
	at        time.Time
	published places // the topics' ends, if they can be seen
	// backlog is how far the topics' running sources say that they are behind their tables.
	backlog time.Duration
}

// unbounded is the backlog of a source that has not come to polling yet.
const unbounded = 100 * 365 * 24 * time.Hour

// current is a time such that what the source held then is within published.
func (o observation) current() time.Time { return o.at.Add(-o.backlog) }

// How much longer than Config.Settle a change may take, by what is seen to move.
const (
	busyFactor    = 3  // the target takes changes, and may be a little behind
	stalledFactor = 12 // the source changes and the target does not: a process may be restarting
	stoppedFactor = 24 // the sink is behind and stores nothing, for longer than any usual commit
)

// lag finds the horizon: a time such that whatever the source held before it has
// reached the target, if it ever will. Where the topic's ends and the sink's position
// can be seen, they prove how far the sink is. The time that the source takes to
// publish is allowed for, with any backlog that it reports, and for as long as
// changes that old keep arriving.
type lag struct {
	target Target
	settle time.Duration
	client *kafka.Client
	board  *status.Board

	latest                   observation
	waiting                  []observation // those whose published records the target lacks
	caughtUp                 time.Time     // the target holds all that was published before
	storedMoved              time.Time
	targetMoved, sourceMoved bool
	deliveries               []delivery
	earlier                  time.Time // the last round's horizon, were nothing still arriving
}

// delivery says that a version known since some time reached the target much later.
type delivery struct{ since, at time.Time }

func newLag(config Config) *lag {
	l := &lag{target: config.Target, settle: config.Settle}
	if config.Kafka != nil {
		l.client = kafka.NewClient(*config.Kafka)
		l.board = status.NewBoard(l.client)
	}
	return l
}

func (l *lag) close() {
	if l.client != nil {
		l.client.Close()
	}
}

func (l *lag) observe(ctx context.Context) (err error) {
	now := observation{at: time.Now()}
	if now.progress, err = l.target.progress(ctx); err != nil {
		return err
	}
	if l.client != nil && len(now.stored) > 0 {
		now.published, now.backlog = places{}, l.backlog(ctx, now.stored)
		for name := range now.stored {
			topic, err := l.client.Describe(ctx, name)
			if topic == nil && err == nil {
				err = fmt.Errorf("the target follows topic %s, which these brokers lack; check --brokers, or leave it out", name)
			}
			if err != nil {
				return err
			}
			if now.published[name], err = l.client.Ends(ctx, topic); err != nil {
				return err
			}
		}
	}
	l.note(now)
	return nil
}

// backlog is zero where the sources say nothing, and time alone must tell.
func (l *lag) backlog(ctx context.Context, topics places) (most time.Duration) {
	if err := l.board.Refresh(ctx); err != nil {
		slog.Debug("the source's state cannot be read", "cause", err)
		return 0
	}
	tables, _ := l.board.Tables(ctx, func(topic string) bool { return topics[topic] != nil }) // it gives what it knows
	for _, table := range tables {
		switch source := table.Source; {
		case source == nil || !source.Running:
		case !source.Phase.Follows():
			return unbounded
		case source.Lag != nil:
			most = max(most, source.Lag.Duration())
		}
	}
	return most
}

func (l *lag) note(now observation) {
	before, first := l.latest, l.latest.at.IsZero()
	moved := !first && !now.stored.equal(before.stored)
	l.latest = now
	if moved || first {
		l.storedMoved = now.at
	}
	l.targetMoved = l.targetMoved || moved || !first && !now.published.equal(before.published)
	switch {
	case now.published != nil:
		for l.waiting = append(l.waiting, now); len(l.waiting) > 0 && now.stored.distanceTo(l.waiting[0].published) == 0; {
			l.caughtUp, l.waiting = l.waiting[0].current(), l.waiting[1:]
		}
	case moved:
		l.caughtUp = before.at
	case !now.uncommitted:
		l.caughtUp = now.at
	}
	if now.at.Sub(l.storedMoved) > stoppedFactor*l.settle {
		l.caughtUp = now.current()
	}
}

// saw takes what a round found of the suspects themselves.
func (l *lag) saw(sourceMoved, targetMoved bool) {
	l.sourceMoved, l.targetMoved = l.sourceMoved || sourceMoved, l.targetMoved || targetMoved
}

func (l *lag) delivered(since time.Time) {
	l.deliveries = append(l.deliveries, delivery{since, l.latest.at})
}

// horizon is asked once in each round, after observe.
func (l *lag) horizon() time.Time {
	allowance := l.settle
	still := l.latest.at.Sub(l.storedMoved)
	switch flowing := l.targetMoved && (still < l.settle || len(l.latest.stored) == 0); {
	case l.sourceMoved && !flowing:
		allowance *= stalledFactor
	case l.targetMoved:
		allowance *= busyFactor
	}
	horizon := l.caughtUp.Add(-allowance)
	if !l.targetMoved && !l.sourceMoved {
		return horizon
	}
	// A round past the horizon must first show that nothing so old still arrives.
	past := horizon
	horizon, l.earlier = clock.Earlier(past, l.earlier), past
	l.deliveries = slices.DeleteFunc(l.deliveries, func(d delivery) bool { return d.at.Before(past) })
	for _, d := range l.deliveries {
		horizon = clock.Earlier(horizon, d.since.Add(-1))
	}
	return horizon
}

func (l *lag) describe() string {
	switch behind := l.latest.stored.distanceTo(l.latest.published); {
	case l.latest.backlog > l.settle:
		return "its source is behind; see ladle status"
	case behind > 0:
		return fmt.Sprintf("%d offsets behind its topic", behind)
	case l.latest.uncommitted:
		return "its sink has yet to commit"
	case l.targetMoved:
		return "taking changes"
	}
	return "at rest"
}
