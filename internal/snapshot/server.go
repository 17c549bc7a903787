package snapshot

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// Server is where a table is read.
type Server struct {
	Identity *Identity
	// Address is the server's, and MovedFrom that of one whose topics it may go on with.
	Address, MovedFrom string
}

// Check keeps a shard or a clone from going on with the topic of a database of
// the same name. A failover keeps the address, and a proxy leads to the same running server.
func (s Server) Check(ctx context.Context, table string, from offsets.Position) error {
	if from.Table == nil || from.Table.Server == nil {
		return nil
	}
	return s.check(ctx, "table "+table+": its topic was", "--topic-prefix", *from.Table.Server)
}

// CheckStream is Check for a log stream, which a copy with other tables would take over too.
func (s Server) CheckStream(ctx context.Context, name string, from offsets.Stream) error {
	if from.Server == nil {
		return nil
	}
	return s.check(ctx, "log stream "+name+": its topics were", "--topic-prefix and a --stream", *from.Server)
}

func (s Server) check(ctx context.Context, subject, flags string, stored offsets.Server) error {
	if s.Address == "" || stored.Address == s.Address || stored.Address == s.MovedFrom {
		return nil
	}
	server, err := s.Identity.get(ctx)
	if err != nil {
		return err
	}
	const cure = "pass --moved-from %[2]s, and otherwise give it a %[4]s of its own"
	if server.ID == "" || server.ID != stored.ID {
		return fmt.Errorf("%s filled from the server at %s, and this is another, at %s; "+
			"if it took over from that one, "+cure, subject, stored.Address, s.Address, flags)
	}
	if !isSameServer(ctx, stored, s.Address, server) {
		return fmt.Errorf("%s filled from the server at %s, and the one at %s may be a copy of it; "+
			"if it is that server, or took over from it, "+cure, subject, stored.Address, s.Address, flags)
	}
	return nil
}

// isSameServer tells the server of a position from a copy that has its id.
func isSameServer(ctx context.Context, stored offsets.Server, address string, server db.ServerIdentity) bool {
	if stored.Instance != "" {
		return stored.Instance == server.Instance || withoutLocalhost(stored.Address) == withoutLocalhost(address)
	}
	// The first release stored no instance, so the stored address must lead to this server.
	if !server.CopiesShareID {
		return true
	}
	current := append(resolve(ctx, address), server.Address)
	return slices.ContainsFunc(resolve(ctx, stored.Address), func(a string) bool { return slices.Contains(current, a) })
}

func withoutLocalhost(address string) string {
	if port, local := strings.CutPrefix(address, "localhost:"); local {
		return "127.0.0.1:" + port
	}
	return address
}

// resolve gives the numeric forms of a host and port, and none if the name is unknown.
func resolve(ctx context.Context, address string) []string {
	ctx, cancel := context.WithTimeout(ctx, db.ConnectTimeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(address)
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host)
	for i, ip := range addresses {
		addresses[i] = net.JoinHostPort(ip, port)
	}
	return addresses
}

// Note records in a position where the table is being read. A running
// source repeats it, since the server may restart between two polls.
func (s Server) Note(ctx context.Context, position *offsets.Table) error {
	server, err := s.Stored(ctx)
	if server != nil {
		position.Server = server
	}
	return err
}

// Stored is the server as a position records it, or nil for a file.
func (s Server) Stored(ctx context.Context) (*offsets.Server, error) {
	if s.Address == "" {
		return nil, nil
	}
	server, err := s.Identity.get(ctx)
	if err != nil {
		return nil, err
	}
	return &offsets.Server{Address: s.Address, ID: server.ID, Instance: server.Instance}, nil
}

// Identity asks one server who it is, for all of its tables.
type Identity struct {
	server db.Identified // nil if it cannot say

	mu       sync.Mutex
	identity db.ServerIdentity
	at       time.Time
	refused  bool
}

// NewIdentity does no I/O.
func NewIdentity(database db.Watcher) *Identity {
	server, _ := database.(db.Identified)
	return &Identity{server: server}
}

// get gives an identity that is a few seconds old at most, and an empty one where the server will not say.
func (i *Identity) get(ctx context.Context) (db.ServerIdentity, error) {
	const maxAge = 5 * time.Second
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.server == nil || i.refused || time.Since(i.at) < maxAge {
		return i.identity, nil
	}
	identity, err := i.server.Identify(ctx)
	if fault.IsTransient(err) || ctx.Err() != nil {
		return db.ServerIdentity{}, err
	}
	i.identity, i.at, i.refused = identity, time.Now(), err != nil
	return identity, nil
}
