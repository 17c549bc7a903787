package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	// fetchBytes bounds what one Read holds, over all brokers. A larger record
	// batch still comes through, alone.
	fetchBytes          = 4 << 20
	partitionFetchBytes = 1 << 20
	// allFetchBytes is shared by the readings of a process.
	allFetchBytes = 64 << 20
	// fetchWait is how long a broker holds a fetch. It answers as soon as it has records.
	fetchWait = 10 * time.Second
)

// fetchBuffers pass from readings that have ended to those that begin.
var fetchBuffers = typed.Pool[*[]byte]{New: func() *[]byte { return new([]byte) }}

// Crowded reports whether the process has so many readings that one which has
// caught up should let go of its buffers.
func (c *Client) Crowded() bool { return c.shared.readings.Load() > allFetchBytes/fetchBytes }

// ErrOutOfRange means that a partition does not hold the offset that was due.
var ErrOutOfRange error = kafkago.OffsetOutOfRange

// Reading says what Read reads. Its functions are called one at a time.
type Reading struct {
	Topic      *Topic
	Partitions []int
	// From and To have an offset for each of the topic's partitions. Without To,
	// reading goes on until ctx ends.
	From, To []int64
	// Epochs, if set, has each partition's leader epoch at From, or NoEpoch. Read keeps it at
	// that of the latest batch, so Each and Reached can store it with their offset.
	Epochs []int32
	// Each takes the committed records of one batch.
	Each func(*Records) error
	// Reached, if set, follows a partition's share of each fetch, even an empty
	// one. All before next has been passed on. atEnd says that no more is committed.
	Reached func(partition int, next int64, atEnd bool) error
	// Missing, if set, is told of an offset that compaction has removed, before the records that follow it.
	Missing func(partition int, offset int64) error

	raw bool // also pass on markers, and the records of aborted and open transactions
}

type reader struct {
	Reading
	client *Client

	mu      sync.Mutex // held while a response is passed on
	next    []int64
	records Records
	waits   backoff
	failure error // from Each or Reached, and so not to be retried
}

// Read fetches from all the partitions' leaders at once, and follows them when they move.
// If a new leader lacks records that were read, the error is a transient *Truncation.
func (c *Client) Read(ctx context.Context, reading Reading) error {
	c.shared.readings.Add(1)
	defer c.shared.readings.Add(-1)
	r := &reader{Reading: reading, client: c, next: slices.Clone(reading.From)}
	if r.To == nil {
		r.To = slices.Repeat([]int64{math.MaxInt64}, len(r.From))
	}
	if r.Epochs == nil {
		r.Epochs = slices.Repeat([]int32{NoEpoch}, len(r.From))
	}
	for {
		err := r.readFromLeaders(ctx)
		if err == nil || r.failure != nil {
			return r.failure
		}
		if _, truncated := errors.AsType[*Truncation](err); truncated {
			return fault.Transient(fmt.Errorf("topic %s, %w", r.Topic.Name, err))
		}
		if err = c.pause(ctx, &r.waits, err); err != nil {
			return err
		}
	}
}

func (r *reader) unfinished(partitions []int) []int {
	return slices.DeleteFunc(slices.Clone(partitions), func(p int) bool { return r.next[p] >= r.To[p] })
}

func (r *reader) readFromLeaders(ctx context.Context) error {
	groups, leaders, err := r.client.byLeader(ctx, r.Topic, r.unfinished(r.Partitions))
	if err != nil {
		return err
	}
	if err := r.client.checkEpochs(ctx, r.Topic, groups, leaders, r.next, r.Epochs); err != nil {
		return err
	}
	fetchers, ctx := errgroup.WithContext(ctx)
	answered := 0
	for address, partitions := range groups {
		fetchers.Go(func() error {
			buffer := *fetchBuffers.Get()
			defer func() { fetchBuffers.Put(new(reuse(buffer))) }()
			withinQuota := fetchBytes
			for wait := time.Duration(0); len(partitions) > 0; wait = fetchWait {
				size := min(fetchBytes, allFetchBytes/int(r.client.shared.readings.Load()))
				if r.raw { // it keeps little, and soon ends
					size = max(size, partitionFetchBytes)
				}
				request, response := r.request(partitions, leaders, wait, min(size/len(groups), withinQuota)), kmsg.NewPtrFetchResponse()
				buffer = reuse(buffer)
				if err := r.client.with(ctx, address, callInPlace(request, response, &buffer)); err != nil {
					return err
				}
				r.mu.Lock()
				err := r.passOn(response, partitions)
				if err == nil && r.client.Crowded() && r.atEnd(response) && len(r.unfinished(partitions)) > 0 {
					buffer, r.records = nil, Records{}
				}
				if err == nil && wait == 0 {
					answered++
					if answered == len(groups) {
						r.waits = backoff{} // every leader works, so a later failure is a new one
					}
				}
				r.mu.Unlock()
				if err != nil {
					return err
				}
				// The first partition is served first, so they take turns.
				partitions = r.unfinished(append(partitions[1:], partitions[0]))
				withinQuota = nextFetchBytes(withinQuota, response)
				if err := r.awaitQuota(ctx, address, response, partitions); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return fetchers.Wait()
}

func (r *reader) request(partitions []int, leaders []leader, wait time.Duration, size int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version = 13 // names the topic by its id, so a later one is never read by mistake
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, int32(size)
	if !r.raw {
		request.IsolationLevel = int8(kafkago.ReadCommitted)
	}
	topic := kmsg.FetchRequestTopic{Topic: r.Topic.Name, TopicID: r.Topic.id}
	for _, p := range partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(p), r.next[p], partitionFetchBytes
		partition.CurrentLeaderEpoch = leaders[p].epoch // so that no election goes unnoticed
		if r.raw {
			partition.PartitionMaxBytes = int32(size)
		}
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = append(request.Topics, topic)
	return request
}

func (r *reader) passOn(response *kmsg.FetchResponse, asked []int) error {
	if err := cmp.Or(r.failure, refused(response.ErrorCode, "")); err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			p := int(fetched.Partition)
			if !slices.Contains(asked, p) {
				return errIncomplete
			}
			if err := refused(fetched.ErrorCode, ""); err != nil {
				return r.at(p, err)
			}
			r.failure = r.passOnPartition(p, fetched.RecordBatches, fetched.AbortedTransactions)
			if r.failure == nil && r.Reached != nil {
				r.failure = r.Reached(p, r.next[p], r.next[p] >= fetched.LastStableOffset)
			}
			if r.failure != nil {
				return r.failure
			}
		}
	}
	return nil
}

func (r *reader) atEnd(response *kmsg.FetchResponse) bool {
	return !slices.ContainsFunc(response.Topics, func(topic kmsg.FetchResponseTopic) bool {
		return slices.ContainsFunc(topic.Partitions, func(p kmsg.FetchResponseTopicPartition) bool { return r.next[p.Partition] < p.LastStableOffset })
	})
}

func (r *reader) at(partition int, err error) error {
	return fmt.Errorf("read topic %s, partition %d, offset %d: %w", r.Topic.Name, partition, r.next[partition], err)
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

func (r *reader) passOnPartition(p int, data []byte, aborted []abortedTransaction) error {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{} // producers between an aborted transaction's start and its marker
	records := &r.records
	for batch, rest := cutBatch(data); batch != nil && r.next[p] < r.To[p]; batch, rest = cutBatch(rest) {
		if err := records.load(batch); err != nil {
			return r.at(p, err)
		}
		r.Epochs[p] = records.leaderEpoch()
		for ; len(aborted) > 0 && aborted[0].FirstOffset < records.end(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		committed := !records.is(transactionalBit) || !aborting[records.producer()]
		if records.is(controlBit) {
			delete(aborting, records.producer())
			committed = false
		}
		if err := r.checkGap(p, committed); err != nil {
			return err
		}
		if committed || r.raw {
			records.Partition, records.from, records.to = p, r.next[p], r.To[p]
			if err := records.unpack(); err != nil {
				return r.at(p, fmt.Errorf("%w: %w", errDamaged, err))
			}
			if err := r.Each(records); err != nil {
				return err
			}
			if records.damaged {
				return r.at(p, errDamaged)
			}
		}
		r.next[p] = max(r.next[p], min(records.end(), r.To[p]))
	}
	return nil
}
