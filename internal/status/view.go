package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Table is one topic, with the job that fills it and those that read it.
type Table struct {
	Topic  string `json:"topic"`
	Source *Job   `json:"source"` // nil if Ladle has not reported one
	Sinks  []Job  `json:"sinks"`
}

// Job is a job as a reader sees it.
type Job struct {
	State
	Running  bool      `json:"running"`
	LastSeen time.Time `json:"lastSeen,omitzero"` // of a process that has gone without a word
	Lag      *Lag      `json:"lag"`               // nil if it is not known
	Log      *Log      `json:"log,omitempty"`     // of a source that is reading one
}

// Lag is how far a job is behind.
type Lag struct {
	Seconds   float64 `json:"seconds"`
	Records   *int64  `json:"records,omitempty"` // of a sink
	Estimated bool    `json:"estimated,omitempty"`
}

// Jobs lists the source, and then the sinks.
func (t Table) Jobs() []Job {
	if t.Source == nil {
		return t.Sinks
	}
	return append([]Job{*t.Source}, t.Sinks...)
}

// Duration is the lag in time.
func (l *Lag) Duration() time.Duration { return time.Duration(l.Seconds * float64(time.Second)) }

func lagSince(behind, now time.Time) *Lag {
	if behind.IsZero() {
		return new(Lag)
	}
	return &Lag{Seconds: max(now.Sub(behind), 0).Round(time.Millisecond).Seconds()}
}

// SourceLag is the lag of a source of this process.
func SourceLag(s stream.Status) *Lag {
	now := time.Now()
	behind := behindSince(s, now)
	if s.Log != nil {
		behind = earliest(behind, newLog(s.Log, now).BehindSince)
	}
	return lagSince(behind, now)
}

// Tables gives the wanted topics in order, as of the last Refresh, and measures
// their sinks' lag. With an error it still gives all that it knows.
func (b *Board) Tables(ctx context.Context, wanted func(topic string) bool) ([]Table, error) {
	sightings, readErr := b.sightings(wanted)
	now := time.Now()
	lags, lagErr := b.measure(ctx, sightings)
	var tables []Table
	for _, s := range slices.SortedFunc(maps.Values(sightings), func(a, b sighting) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), strings.Compare(a.Target, b.Target), strings.Compare(a.Group, b.Group))
	}) {
		if len(tables) == 0 || tables[len(tables)-1].Topic != s.Topic {
			tables = append(tables, Table{Topic: s.Topic, Sinks: []Job{}})
		}
		table, job := &tables[len(tables)-1], Job{State: s.State, Running: s.running}
		if s.Phase.Active() && !s.running {
			job.Phase, job.LastSeen, job.HeldBy, job.HeldSince, job.Expected = NotRunning, s.lastBeat, "", time.Time{}, 0
		}
		if s.IsSink() {
			if m, ok := lags[s.Key()]; ok {
				job.Lag = lagSince(m.Oldest, now)
				job.Lag.Records, job.Lag.Estimated = &m.Records, m.Estimated
			}
			table.Sinks = append(table.Sinks, job)
			continue
		}
		if s.InLog && s.log != nil {
			s.BehindSince = earliest(s.BehindSince, s.log.BehindSince)
		}
		if s.InLog && s.running {
			job.Log = s.log
		}
		if behind := cmp.Or(s.BehindSince, job.LastSeen); !behind.IsZero() || job.Phase != NotRunning {
			job.Lag = lagSince(behind, now)
		}
		table.Source = &job
	}
	return tables, cmp.Or(readErr, lagErr)
}

// measured is a backlog, with the offsets between which it lies.
type measured struct {
	kafka.Backlog
	topic      kafka.Topic
	next, ends []int64
}

// measure finds the backlog of each sink that has a position.
func (b *Board) measure(ctx context.Context, sightings map[string]sighting) (map[string]measured, error) {
	keys := slices.Collect(maps.Keys(sightings))
	results := make([]*measured, len(keys))
	var group errgroup.Group
	group.SetLimit(4)
	for i, key := range keys {
		if s := sightings[key]; s.IsSink() && s.Position != nil {
			group.Go(func() (err error) {
				results[i], err = b.measureOne(ctx, s.Topic, s.Position, b.lags[key])
				return err
			})
		}
	}
	err := group.Wait()
	b.lags = map[string]measured{}
	for i, m := range results {
		if m != nil {
			b.lags[keys[i]] = *m
		}
	}
	return b.lags, err
}

// measureOne gives nil for a topic that does not exist.
func (b *Board) measureOne(ctx context.Context, name string, position *offsets.Topic, before measured) (*measured, error) {
	topic, err := b.client.Describe(ctx, name)
	if topic == nil || err != nil {
		return nil, err
	}
	m := measured{topic: *topic, next: make([]int64, topic.Partitions)}
	if position.ID == topic.ID() {
		copy(m.next, position.Next)
	}
	if m.ends, err = b.client.Ends(ctx, topic); err != nil {
		return nil, err
	}
	if m.topic == before.topic && slices.Equal(m.next, before.next) && slices.Equal(m.ends, before.ends) {
		return &before, nil
	}
	if kafka.Distance(m.next, m.ends) > 0 {
		if m.Backlog, err = b.client.Backlog(ctx, topic, m.next); err != nil {
			return nil, err
		}
	}
	return &m, nil
}
