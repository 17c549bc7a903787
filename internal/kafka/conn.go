package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	clientID       = "ladle"
	dialTimeout    = 4 * time.Second
	brokerTimeout  = 20 * time.Second // for a broker to replicate a write
	requestTimeout = brokerTimeout + 10*time.Second
	// quickTimeout is for a question that another broker could answer as well.
	quickTimeout = 5 * time.Second
	// maxResponse bounds a response, and a record batch once decompressed.
	maxResponse = 128 << 20
)

// linkError is a connection that failed, so that the fate of a request is unknown.
type linkError struct {
	address string
	err     error
	dialing bool
	silent  bool
	// everyBroker means that the others have failed too.
	everyBroker bool
}

func newLinkError(address string, err error, dialing bool) error {
	timeout, ok := errors.AsType[net.Error](err)
	return &linkError{address: address, err: err, dialing: dialing, silent: ok && timeout.Timeout()}
}

func (e *linkError) Error() string {
	cause := e.err
	if op, isOp := errors.AsType[*net.OpError](cause); isOp {
		cause = op.Err // without the address again
	}
	if e.dialing {
		return fmt.Sprintf("cannot reach Kafka at %s: %v; check --brokers, that the broker runs, and whether it wants TLS or a client certificate",
			e.address, cause)
	}
	return fmt.Sprintf("lost the connection to Kafka at %s: %v", e.address, cause)
}

func (e *linkError) Unwrap() error { return e.err }

// conn is a connection to one broker, for one exchange at a time.
type conn struct {
	*protocol.Conn
	address string
	newest  map[protocol.ApiKey]int16 // the broker's newest version of each request
	agreed  map[protocol.ApiKey]int16 // the newest that kafka-go knows too
	expires time.Time                 // when the broker will soon want a new login; zero for never
	// mutedUntil is when a broker that has throttled the connection reads from it again.
	mutedUntil time.Time
}

var (
	errNotKafka  = errors.New("the answer is not in Kafka's protocol")
	errSpeaksTLS = errors.New("the answer is a TLS alert")
)

func (c *conn) agreeOnVersions() error {
	if err := protocol.WriteRequest(c, 0, 0, clientID, &apiversions.Request{}); err != nil {
		return err
	}
	// Another kind of server would have its greeting taken for a huge length.
	head, err := c.Peek(4)
	if err != nil {
		return err
	}
	if string(head[:2]) == "\x15\x03" {
		return errSpeaksTLS
	}
	if binary.BigEndian.Uint32(head) > 1<<16 {
		return errNotKafka
	}
	_, response, err := protocol.ReadResponse(c, protocol.ApiVersions, 0)
	if err != nil {
		return err
	}
	versions, err := typed.As[*apiversions.Response](response)
	if err != nil {
		return err
	}
	c.agreed = map[protocol.ApiKey]int16{}
	for _, api := range versions.ApiKeys {
		key := protocol.ApiKey(api.ApiKey)
		c.newest[key], c.agreed[key] = api.MaxVersion, key.SelectVersion(api.MinVersion, api.MaxVersion)
	}
	c.SetVersions(c.agreed)
	return nil
}

// within bounds an exchange by a time and by ctx. After an error the connection is spoiled.
func (c *conn) within(ctx context.Context, limit time.Duration, exchange func(*conn) error) error {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := c.SetDeadline(time.Now().Add(limit))
	if err == nil {
		err = exchange(c)
	}
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		return newLinkError(c.address, err, false)
	}
	return nil
}

// call is an exchange that sends one of kafka-go's requests and stores the response.
func call[Response protocol.Message](request protocol.Message, response *Response) func(*conn) error {
	return func(c *conn) error {
		message, err := c.RoundTrip(request)
		if err == nil {
			*response, err = typed.As[Response](message)
		}
		return err
	}
}

// callAll is call for several requests in one round trip.
func callAll[Request, Response protocol.Message](requests []Request, responses []Response) func(*conn) error {
	write := func(c *conn) error {
		for i, request := range requests {
			if err := protocol.WriteRequest(c, c.agreed[request.ApiKey()], int32(i), clientID, request); err != nil {
				return err
			}
		}
		return nil
	}
	read := func(c *conn) error {
		for i, request := range requests {
			id, response, err := protocol.ReadResponse(c, request.ApiKey(), c.agreed[request.ApiKey()])
			if err != nil {
				return err
			} else if id != int32(i) {
				return errNotKafka
			}
			responses[i], err = typed.As[Response](response)
			if err != nil {
				return err
			}
			if produced, ok := response.(*produce.Response); ok {
				c.mute(milliseconds(produced.ThrottleTimeMs))
			}
		}
		return nil
	}
	return func(c *conn) error {
		if len(requests) == 1 {
			if err := write(c); err != nil {
				return err
			}
			return read(c)
		}
		// Both at once, since a broker that throttles stops reading, and says for how long in a response.
		written := make(chan error, 1)
		go func() { written <- write(c) }()
		err := read(c)
		if err != nil {
			c.Close() // which ends the writing
		}
		return cmp.Or(err, <-written)
	}
}

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))

// callInPlace is an exchange of kmsg's messages, at no more than the request's
// version. The response points into buffer, which is reused.
func callInPlace(request kmsg.Request, response kmsg.Response, buffer *[]byte) func(*conn) error {
	return callAs(formatter, request, response, buffer)
}

// callAs is callInPlace under the formatter's client id.
func callAs(formatter *kmsg.RequestFormatter, request kmsg.Request, response kmsg.Response, buffer *[]byte) func(*conn) error {
	return func(c *conn) error {
		request.SetVersion(min(request.GetVersion(), c.newest[protocol.ApiKey(request.Key())]))
		response.SetVersion(request.GetVersion())
		*buffer = formatter.AppendRequest((*buffer)[:0], request, 0)
		if _, err := c.Write(*buffer); err != nil {
			return err
		}
		head := make([]byte, 8, 9) // the size and the correlation id
		if response.IsFlexible() {
			head = head[:9] // and a count of header tags, of which Kafka defines none
		}
		if _, err := io.ReadFull(c, head); err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(head)) + 4 - len(head)
		if size < 0 || size > maxResponse {
			return fmt.Errorf("a response of %d bytes is over the limit of %d MiB", size, maxResponse>>20)
		}
		*buffer = slices.Grow((*buffer)[:0], size)[:size]
		if _, err := io.ReadFull(c, *buffer); err != nil {
			return err
		}
		if err := response.ReadFrom(*buffer); err != nil {
			return err
		}
		if throttled, ok := response.(kmsg.ThrottleResponse); ok {
			wait, _ := throttled.Throttle()
			c.mute(milliseconds(wait))
		}
		return nil
	}
}
