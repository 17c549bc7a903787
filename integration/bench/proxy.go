package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/typed"
)

// proxy stands between Ladle and a server on loopback. It delays bytes without
// limiting their rate, as a long, wide link does.
type proxy struct {
	server     string
	kafka      bool
	delay      time.Duration // there and back
	listener   net.Listener
	roundTrips atomic.Int64
	// observe, if set, reads a copy of all that each client sends.
	observe func(io.Reader)
}

// delayed runs a step with proxies before its database and Kafka.
func (b *bench) delayed(delay time.Duration, run step) step {
	return func(d *dataset) cost {
		b.proxies = []*proxy{{server: must(url.Parse(d.server.URL)).Host, delay: delay}, {server: setting("BROKERS"), delay: delay, kafka: true}}
		defer func() { b.proxies = nil }()
		for _, p := range b.proxies {
			p.listener = must(net.Listen("tcp", "127.0.0.1:0"))
			defer p.listener.Close()
			go p.serve()
		}
		return run(d)
	}
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) serve() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.join(client)
	}
}

func (p *proxy) join(client net.Conn) {
	defer client.Close()
	time.Sleep(p.delay) // TCP's handshake
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return // the client sees its connection end
	}
	defer server.Close()
	var requests io.Reader = client
	if p.observe != nil {
		copied, copies := io.Pipe()
		defer copies.Close()
		requests = io.TeeReader(client, copies)
		go p.observe(copied)
	}
	var asked atomic.Bool
	var both sync.WaitGroup
	both.Go(func() {
		p.carry(server, func() ([]byte, error) {
			defer asked.Store(true)
			return readSome(requests)
		})
	})
	read := readSome
	if p.kafka {
		read = p.readResponse
	}
	p.carry(client, func() ([]byte, error) {
		data, err := read(server)
		if err == nil && asked.Swap(false) {
			p.roundTrips.Add(1)
		}
		return data, err
	})
	both.Wait()
}

// carry writes each piece half of the delay after it was read.
func (p *proxy) carry(to net.Conn, read func() ([]byte, error)) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 256)
	go func() {
		defer close(pieces)
		for {
			data, err := read()
			if err != nil {
				return
			}
			pieces <- piece{data, time.Now().Add(p.delay / 2)}
		}
	}()
	for next := range pieces {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.data) // a broken connection also ends the other direction's reads
	}
	if tcp, ok := to.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}

var readBuffers = typed.Pool[*[]byte]{New: func() *[]byte { return new(make([]byte, 64<<10)) }}

func readSome(from io.Reader) ([]byte, error) {
	buffer := readBuffers.Get()
	defer readBuffers.Put(buffer)
	n, err := from.Read(*buffer)
	return bytes.Clone((*buffer)[:n]), err
}

// readResponse puts the proxy's address where Kafka names its own, or clients would go
// round the proxy. Each such response has the host followed by the port's four bytes.
func (p *proxy) readResponse(from io.Reader) ([]byte, error) {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	response := make([]byte, len(size)+int(binary.BigEndian.Uint32(size[:])))
	_, err := io.ReadFull(from, response[copy(response, size[:]):])
	if own := onTheWire(p.server); bytes.Contains(response, own) {
		response = bytes.ReplaceAll(response, own, onTheWire(p.address()))
	}
	return response, err
}

func onTheWire(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}
