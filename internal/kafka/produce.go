package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"
	"golang.org/x/sync/errgroup"
)

// Batch is a record batch for one partition.
type Batch struct {
	Builder
	Topic     *Topic
	Partition int
	End       int64 // the offset after its last record, once a broker has stored it; zero before
}

// round is what one request may carry: at most one batch for each partition.
type round []*Batch

// produce writes rounds of sealed batches to all leaders at once, and sets each End. A batch
// whose fate is unknown is sent again as it is, and the broker drops a repeat.
// The producer is nil outside a transaction.
func (c *Client) produce(ctx context.Context, producer *Producer, rounds ...round) error {
	return c.retry(ctx, func() error {
		err := c.produceOnce(ctx, producer, rounds)
		if producer != nil {
			return c.unlessDeleted(ctx, err)
		}
		return err
	})
}

func (c *Client) produceOnce(ctx context.Context, producer *Producer, rounds []round) error {
	groups, err := c.unsentByLeader(ctx, rounds)
	if err != nil {
		return err
	}
	var senders errgroup.Group
	for address, rounds := range groups {
		senders.Go(func() error { return c.produceTo(ctx, address, producer, rounds) })
	}
	return senders.Wait()
}

// unsentByLeader gives each broker's share of the rounds, without the batches that are stored.
func (c *Client) unsentByLeader(ctx context.Context, rounds []round) (map[string][]round, error) {
	if err := c.findLeaders(ctx, rounds[0]); err != nil { // later rounds have no other partitions
		return nil, err
	}
	groups := map[string][]round{}
	for _, whole := range rounds {
		shares := map[string]round{}
		for _, b := range whole {
			if b.End > 0 {
				continue
			}
			leaders, err := c.leadersOf(ctx, b.Topic)
			if err != nil {
				return nil, blame(b.Topic, err)
			}
			address := leaders[b.Partition].address
			if address == "" {
				return nil, noLeader(b.Topic, b.Partition)
			}
			shares[address] = append(shares[address], b)
		}
		for address, share := range shares {
			groups[address] = append(groups[address], share)
		}
	}
	return groups, nil
}

// findLeaders asks in one request for the leaders that are not known, if several topics lack them.
func (c *Client) findLeaders(ctx context.Context, batches round) error {
	var unknown []*Topic
	for i, b := range batches {
		if (i == 0 || b.Topic != batches[i-1].Topic) && c.knownLeaders(b.Topic) == nil {
			unknown = append(unknown, b.Topic)
		}
	}
	if len(unknown) == 0 || *unknown[0] == *unknown[len(unknown)-1] {
		return nil
	}
	return c.refresh(ctx, unknown)
}

// produceTo sends a request for each round without waiting between them. A broker refuses
// the batches that follow one that it refused, so the first refusal has the cause.
func (c *Client) produceTo(ctx context.Context, address string, producer *Producer, rounds []round) error {
	requests, responses := make([]*rawproduce.Request, len(rounds)), make([]*produce.Response, len(rounds))
	for i, r := range rounds {
		requests[i] = r.request()
	}
	exchange := callAll(requests, responses)
	if producer != nil {
		exchange = producer.watched(exchange)
		for _, request := range requests {
			request.TransactionalID = producer.name
		}
	}
	err := c.with(ctx, address, exchange)
	for i, response := range responses {
		if response == nil || response.ThrottleTimeMs <= 0 {
			continue
		}
		wait := milliseconds(response.ThrottleTimeMs)
		c.quota(producerQuota).exceeded(address, rounds[i][0].Topic.Name, wait)
		if producer != nil && i == len(responses)-1 { // the broker has made the others wait
			producer.holdBack(wait)
		}
	}
	if err != nil {
		return err
	}
	var failure error
	for i, response := range responses {
		failure = cmp.Or(failure, rounds[i].acknowledge(response))
	}
	return failure
}

func (r round) request() *rawproduce.Request {
	request := &rawproduce.Request{Acks: int16(kafkago.RequireAll), Timeout: int32(brokerTimeout.Milliseconds())}
	index := map[string]int{}
	for _, b := range r {
		i, listed := index[b.Topic.Name]
		if !listed {
			i = len(request.Topics)
			index[b.Topic.Name] = i
			request.Topics = append(request.Topics, rawproduce.RequestTopic{Topic: b.Topic.Name})
		}
		size := binary.BigEndian.AppendUint32(nil, uint32(len(b.data)))
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, rawproduce.RequestPartition{
			Partition: int32(b.Partition),
			RecordSet: protocol.RawRecordSet{Reader: &net.Buffers{size, b.data}},
		})
	}
	return request
}

// acknowledge sets the End of each batch that was stored, and gives the first refusal.
func (r round) acknowledge(response *produce.Response) (failure error) {
	type named struct {
		topic     string
		partition int
	}
	unanswered := make(map[named]*Batch, len(r))
	for _, b := range r {
		unanswered[named{b.Topic.Name, b.Partition}] = b
	}
	for _, topic := range response.Topics {
		for _, result := range topic.Partitions {
			at := named{topic.Topic, int(result.Partition)}
			b := unanswered[at]
			if b == nil {
				return errIncomplete
			}
			delete(unanswered, at)
			if err := refused(result.ErrorCode, result.ErrorMessage); err != nil {
				failure = cmp.Or(failure, blame(b.Topic, fmt.Errorf("write to topic %s, partition %d: %w", at.topic, at.partition, err)))
				continue
			}
			b.End = result.BaseOffset + int64(b.count)
		}
	}
	if len(unanswered) > 0 {
		return errIncomplete
	}
	return failure
}
