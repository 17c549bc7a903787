package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/certs"
)

// pool is what the open clients with the same brokers and login share.
type pool struct {
	key      poolKey
	access   Config
	answered atomic.Bool // some broker has served a request

	describing joiner[string, *kmsg.MetadataResponse]
	creating   joiner[creation, []creationResult]

	lock    sync.Mutex
	clients int
	idle    map[string][]*conn // by address
	known   []string           // addresses to ask for metadata; the last to answer comes first
}

type poolKey struct {
	brokers string
	tls     *certs.Client
	login   *Login
}

func (s *Shared) joinPool(config Config) *pool {
	s.poolsLock.Lock()
	defer s.poolsLock.Unlock()
	key := poolKey{config.String(), config.TLS, config.Login}
	if s.pools[key] == nil {
		s.pools[key] = &pool{key: key, access: config, known: slices.Clone(config.Brokers), idle: map[string][]*conn{}}
	}
	p := s.pools[key]
	p.lock.Lock()
	defer p.lock.Unlock()
	p.clients++
	return p
}

func (s *Shared) leavePool(p *pool) {
	s.poolsLock.Lock()
	defer s.poolsLock.Unlock()
	p.lock.Lock()
	defer p.lock.Unlock()
	p.clients--
	if p.clients == 0 {
		delete(s.pools, p.key)
		for address := range p.idle {
			p.dropIdle(address)
		}
	}
}

func (p *pool) dropIdle(address string) {
	for _, conn := range p.idle[address] {
		conn.Close()
	}
	delete(p.idle, address)
}

// takeIdle leaves out throttled connections, on which a heartbeat or a commit would wait. It may give nil.
func (p *pool) takeIdle(address string) *conn {
	p.lock.Lock()
	defer p.lock.Unlock()
	for i, conn := range slices.Backward(p.idle[address]) {
		if time.Now().After(conn.mutedUntil) {
			p.idle[address] = slices.Delete(p.idle[address], i, i+1)
			return conn
		}
	}
	return nil
}

// with lends a connection to one exchange.
func (p *pool) with(ctx context.Context, address string, exchange func(*conn) error) error {
	return p.withTimeout(ctx, address, requestTimeout, exchange)
}

func (p *pool) withTimeout(ctx context.Context, address string, timeout time.Duration, exchange func(*conn) error) (err error) {
	if ctx.Err() != nil { // before it costs a connection
		return ctx.Err()
	}
	conn := p.takeIdle(address)
	// Past connections.max.reauth.ms the broker would hang up. A new connection logs in anew.
	if conn != nil && !conn.expires.IsZero() && time.Now().After(conn.expires) {
		conn.Close()
		conn = nil
	}
	if conn == nil {
		if conn, err = dial(ctx, address, p.access); err != nil {
			return err
		}
	}
	err = conn.within(ctx, timeout, exchange)
	p.lock.Lock()
	defer p.lock.Unlock()
	if err != nil || p.clients == 0 {
		conn.Close()
		if ctx.Err() == nil {
			p.dropIdle(address) // they have probably broken too
		}
		return err
	}
	p.answered.Store(true)
	p.idle[address] = append(p.idle[address], conn)
	return nil
}

// withAny is with for a question that any broker can answer.
func (p *pool) withAny(ctx context.Context, exchange func(*conn) error) error {
	if err := p.access.Validate(); err != nil {
		return err
	}
	known := p.brokers()
	var failure error
	for i, address := range known {
		timeout := quickTimeout
		if i == len(known)-1 {
			timeout = requestTimeout
		}
		err := p.withTimeout(ctx, address, timeout, exchange)
		if err == nil {
			p.askFirst(address)
			return nil
		}
		link, isLink := errors.AsType[*linkError](err)
		if isLink {
			link.everyBroker = true
		}
		if failure == nil || !isLink || errors.Is(err, errStarting) { // an answer says more than a broker that is down
			failure = err
		}
	}
	return failure
}

func (p *pool) brokers() []string {
	p.lock.Lock()
	defer p.lock.Unlock()
	return slices.Clone(p.known)
}

func (p *pool) askFirst(address string) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.known = slices.Insert(slices.DeleteFunc(p.known, func(a string) bool { return a == address }), 0, address)
}

// askAnother puts the next broker first, since one that is cut off from its controller keeps
// naming the old leaders. A broker whose connection has just failed goes last.
func (p *pool) askAnother(failed *linkError) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if len(p.known) < 2 {
		return
	}
	p.known = append(p.known[1:], p.known[0])
	if failed != nil && p.known[0] == failed.address {
		p.known = append(p.known[1:], p.known[0])
	}
}

// learn adds the brokers that one of them has named.
func (p *pool) learn(brokers []kmsg.MetadataResponseBroker) {
	p.lock.Lock()
	defer p.lock.Unlock()
	for _, broker := range brokers {
		if address := hostPort(broker.Host, broker.Port); !slices.Contains(p.known, address) {
			p.known = append(p.known, address)
		}
	}
}
