package status

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
)

const (
	// refreshInterval is how often a job is published although nothing has
	// changed, in case an earlier owner's last word came later, and compaction kept that.
	refreshInterval = 5 * time.Minute
	publishTimeout  = 15 * time.Second
)

// Local is a job of this process.
type Local struct {
	Name
	Stream string // the log stream that it is part of, if any
	Job    interface{ Status() stream.Status }
}

// Publisher publishes the jobs that this process runs on one cluster.
type Publisher struct {
	client  *kafka.Client
	cluster string
	process string
	stop    context.CancelFunc
	stopped chan struct{}

	mu   sync.Mutex
	jobs []Local

	// Only the goroutine that publishes uses these.
	log             *kafka.Topic
	sent            map[string][]byte
	spoken          map[string]bool // keys that may ever have been sent
	beat, refreshed time.Time
	failing         bool
	logs            []Log  // as last sent
	others          *Board // for checkStandbys
	checked         time.Time
}

// NewPublisher starts publishing, until Close.
func NewPublisher(cluster kafka.Config) *Publisher {
	host, _ := os.Hostname() // it only helps a reader
	ctx, stop := context.WithCancel(context.Background())
	p := &Publisher{
		client: kafka.NewClient(cluster), stop: stop, stopped: make(chan struct{}),
		sent: map[string][]byte{}, spoken: map[string]bool{}, refreshed: time.Now(),
		cluster: cluster.String(), process: fmt.Sprintf("%s:%d:%s", host, os.Getpid(), strings.ToLower(rand.Text()[:4])),
	}
	p.others = NewBoard(p.client)
	go func() {
		defer close(p.stopped)
		for pause := publishInterval / 10; clock.Sleep(ctx, pause) == nil; pause = publishInterval {
			p.try(false)
		}
		p.try(true)
	}()
	return p
}

// Cluster names the brokers.
func (p *Publisher) Cluster() string { return p.cluster }

// Add takes a job, in place of any earlier one of its name.
func (p *Publisher) Add(job Local) {
	if job.Stream != "" {
		job.Job = &standby{job: job.Job}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs = append(slices.DeleteFunc(p.jobs, func(old Local) bool { return old.Key() == job.Key() }), job)
}

// Jobs lists what was added, even if another process runs it.
func (p *Publisher) Jobs() []Local {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.jobs)
}

// Close publishes how the jobs ended.
func (p *Publisher) Close() {
	p.stop()
	<-p.stopped
	p.client.Close()
}

// records describes the jobs that have begun, here or elsewhere.
func (p *Publisher) records() (records []record) {
	now := time.Now()
	for _, local := range p.Jobs() {
		if s := local.Job.Status(); s.Phase != "" {
			r := newRecord(local.Name, p.process, s, now)
			r.Stream = local.Stream
			records = append(records, r)
		}
	}
	return records
}

func (p *Publisher) try(last bool) {
	ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
	defer cancel()
	err := p.publish(ctx, last)
	if err == nil && !last {
		if err := p.checkStandbys(ctx); err != nil {
			slog.Debug("could not look at the other processes' tables", "cause", err)
		}
	}
	if err != nil {
		if !p.failing {
			slog.Warn("ladle status will be out of date, as its topic cannot be written; the jobs go on", "topic", LogName, "cause", err)
		}
		p.log = nil // it may have been deleted
		clear(p.sent)
	}
	p.failing = err != nil
}

// publish sends what has changed, with a heartbeat, in one request.
func (p *Publisher) publish(ctx context.Context, last bool) error {
	refresh := time.Since(p.refreshed) > refreshInterval
	var changed []kafka.Entry
	for _, r := range p.records() {
		// A job that has moved says so once, or this process's heartbeat would vouch for it.
		moved := r.Phase == stream.Elsewhere
		if moved && !p.spoken[r.Key()] {
			continue
		}
		p.spoken[r.Key()] = true
		value, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if !bytes.Equal(value, p.sent[r.Key()]) || refresh && !moved {
			changed = append(changed, kafka.Entry{Key: r.Key(), Value: value})
		}
	}
	logs := p.Logs()
	isBeatDue := last || time.Since(p.beat) >= beatInterval || !reflect.DeepEqual(logs, p.logs)
	if len(changed) == 0 && (len(p.sent) == 0 || !isBeatDue) {
		return nil
	}
	var err error
	if p.log == nil {
		if p.log, err = p.client.EnsureLog(ctx, LogName); err != nil {
			return err
		}
	}
	beat, now := kafka.Entry{Key: processPrefix + p.process}, time.Now()
	if !last { // else it is a tombstone
		if beat.Value, err = json.Marshal(heartbeat{version, now.UTC(), logs}); err != nil {
			return err
		}
	}
	entries := append([]kafka.Entry{beat}, changed...)
	if err := p.client.PutAll(ctx, p.log, entries); err != nil {
		return err
	}
	for _, entry := range changed {
		p.sent[entry.Key] = entry.Value
	}
	p.beat, p.logs = now, logs
	if refresh {
		p.refreshed = now
	}
	return nil
}
