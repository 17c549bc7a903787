package rig

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Relay is another address for a server. A test can cut its connections, and put another server behind it.
type Relay struct {
	Address string

	mu      sync.Mutex
	server  string
	clients map[net.Conn]bool
}

// StartRelay passes connections on to a server until the test ends. While the server is down, it closes them.
func StartRelay(t testing.TB, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String(), server: server, clients: map[net.Conn]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

func (r *Relay) serve(client net.Conn) {
	r.mu.Lock()
	address := r.server
	r.clients[client] = true
	r.mu.Unlock()
	defer func() {
		_ = client.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.clients, client)
	}()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Cut closes all connections, and returns how many there were.
func (r *Relay) Cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for client := range r.clients {
		_ = client.Close()
	}
	return len(r.clients)
}

// Redirect cuts all connections, and passes later ones to another server.
func (r *Relay) Redirect(server string) {
	r.mu.Lock()
	r.server = server
	r.mu.Unlock()
	r.Cut()
}
