package status

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

var must = kafkatest.Must

func all(string) bool { return true }

type fixedJob stream.Status

func (j fixedJob) Status() stream.Status { return stream.Status(j) }

func failedJob(message string) fixedJob {
	return fixedJob{State: stream.State{Phase: stream.Failed}, LastError: &stream.Failure{Message: message}}
}

func TestOnlyChangesArePublished(t *testing.T) {
	k, _ := kafkatest.Faulty(t)
	p := &Publisher{client: k.Client, process: "here", sent: map[string][]byte{}, spoken: map[string]bool{}, refreshed: time.Now()}
	for i := range 200 {
		p.Add(Local{Name: Name{Topic: fmt.Sprint("t", i)}, Job: failedJob("first")})
	}
	written := func() int64 {
		p.beat = time.Time{} // a heartbeat is due
		must(t, p.publish(t.Context(), false))
		ends, err := k.Client.Ends(t.Context(), p.log)
		must(t, err)
		return ends[0]
	}
	first, idle := written(), written()
	p.jobs[7].Job = failedJob("second")
	p.jobs[8].Job = fixedJob{State: stream.State{Phase: stream.Elsewhere}}
	if changed := written(); first != 201 || idle != 202 || changed != 205 {
		t.Errorf("the topic grew to %d, %d and %d records", first, idle, changed)
	}
}

func TestWhoseWordCounts(t *testing.T) {
	now := time.Now()
	says := func(process string, phase stream.Phase) record {
		r := record{Version: version, State: State{Name: Name{Topic: "t"}, Process: process, Phase: phase}}
		if !phase.Active() {
			r.Ended = now.Add(-5 * time.Second)
		}
		return r
	}
	beats := map[string]time.Duration{"live": 0, "other": 0, "just killed": 10 * time.Second, "dead": time.Hour}
	for name, c := range map[string]struct {
		records []record
		want    stream.Phase
	}{
		"an old owner speaks last":    {[]record{says("live", stream.Polling), says("other", stream.Stopped)}, stream.Polling},
		"a mistaken second command":   {[]record{says("live", stream.Polling), says("gone", stream.Failed)}, stream.Polling},
		"a failure in a live process": {[]record{says("live", stream.Polling), says("live", stream.Failed)}, stream.Failed},
		"a restart that fails":        {[]record{says("just killed", stream.Polling), says("live", stream.Failed)}, stream.Failed},
		"a restart that works":        {[]record{says("dead", stream.Failed), says("live", stream.Snapshot)}, stream.Snapshot},
		"a failure after a move":      {[]record{says("other", stream.Polling), says("live", stream.Failed), says("other", stream.Elsewhere)}, stream.Failed},
		"a death after a move":        {[]record{says("other", stream.Polling), says("other", stream.Elsewhere), says("dead", stream.Polling)}, NotRunning},
		"silence":                     {[]record{says("dead", stream.Polling)}, NotRunning},
	} {
		b := NewBoard(nil)
		b.readAt = now
		add := func(key string, value any) {
			data, err := json.Marshal(value)
			must(t, err)
			b.values[key] = append(b.values[key], data)
		}
		for process, age := range beats {
			add(processPrefix+process, heartbeat{Version: version, At: now.Add(-age)})
		}
		for _, r := range c.records {
			add(r.Key(), r)
		}
		tables, err := b.Tables(t.Context(), all)
		if must(t, err); tables[0].Source.Phase != c.want {
			t.Errorf("%s: got %s, want %s", name, tables[0].Source.Phase, c.want)
		}
	}
}

func TestWhenASourceIsBehind(t *testing.T) {
	now := time.Now()
	began, lately, longAgo := now.Add(-time.Hour), now.Add(-time.Second), now.Add(-10*time.Minute)
	for _, c := range []struct {
		phase         stream.Phase
		current, want time.Time
	}{
		{stream.Snapshot, time.Time{}, began},
		{stream.Polling, lately, time.Time{}},
		{stream.Polling, longAgo, longAgo}, // a query hangs, or rows wait
		{stream.Retrying, lately, lately},
		{stream.Finished, lately, lately},
		{stream.Finished, time.Time{}, time.Time{}},
	} {
		status := stream.Status{Rest: time.Minute, State: stream.State{Phase: c.phase, Current: c.current}, Began: began}
		if got := behindSince(status, now); !got.Equal(c.want) {
			t.Errorf("%s, current at %v: behind since %v, want %v", c.phase, c.current, got, c.want)
		}
	}
}

func TestASourceThatOnlyReconcilesIsBehindOnceARoundIsLate(t *testing.T) {
	now := time.Now()
	last, soon, late := now.Add(-time.Hour), now.Add(time.Hour), now.Add(-10*time.Minute)
	for _, c := range []struct {
		phase     stream.Phase
		due, want time.Time
	}{{stream.Polling, soon, time.Time{}}, {stream.Reconciling, late, late}, {stream.Stopped, soon, last}} {
		status := stream.Status{Rest: time.Minute, State: stream.State{Phase: c.phase, Current: last, Due: c.due}}
		if got := behindSince(status, now); !got.Equal(c.want) {
			t.Errorf("%s, due at %v: behind since %v, want %v", c.phase, c.due, got, c.want)
		}
	}
}

func TestOnlyCommittedRecordsAreLag(t *testing.T) {
	k, ctx := kafkatest.New(t), t.Context()
	topic := k.Create(2, nil)
	producer, err := k.Client.NewProducer(ctx, k.Name, 5*time.Minute)
	must(t, err)
	send := func(batches, records, size int, end func(context.Context) error) {
		for range batches {
			batch := &kafka.Batch{Topic: topic, Partition: 1}
			for range records {
				batch.Add(nil, make([]byte, size), nil)
			}
			must(t, producer.Send(ctx, batch))
		}
		must(t, end(ctx))
		_, err := k.Client.StableEnds(ctx, topic, 2*time.Minute)
		must(t, err)
	}
	measure := func() kafka.Backlog {
		m, err := NewBoard(k.Client).measureOne(ctx, k.Name, new(offsets.Topic), measured{})
		must(t, err)
		return m.Backlog
	}
	send(1, 50, 1, producer.Abort)
	if got := measure(); got != (kafka.Backlog{}) {
		t.Errorf("after an abort: %+v", got)
	}
	began := time.Now().Truncate(time.Millisecond)
	send(1, 3, 1, producer.Commit)
	send(1, 4, 1, producer.Commit)
	if got := measure(); got.Records != 7 || got.Estimated || got.Oldest.Before(began) {
		t.Errorf("after two commits: %+v", got)
	}
	send(10, 3000, 100, producer.Commit)
	if got := measure(); !got.Estimated || got.Records < 29_000 || got.Records > 31_000 {
		t.Errorf("with 30,007 records: %+v", got)
	}
}
