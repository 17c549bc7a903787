package target

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Process holds what the sinks of one process share. Only the planner's goroutine uses it.
type Process struct {
	// DryRun means that nothing may be created.
	DryRun  bool
	shared  []any
	closers []func() error
}

// Shared gives the process's one value of a type, which is zero at first.
func Shared[T any](p *Process) *T {
	for _, known := range p.shared {
		if value, ok := known.(*T); ok {
			return value
		}
	}
	value := new(T)
	p.shared = append(p.shared, value)
	return value
}

// OnClose adds something to close after the jobs have ended.
func (p *Process) OnClose(closer func() error) { p.closers = append(p.closers, closer) }

// Close closes those, the last first.
func (p *Process) Close() {
	for _, closer := range slices.Backward(p.closers) {
		_ = closer() // all that matters is committed by now
	}
}

// Identity joins the words that name a place on a host, of which the first should be its URL.
// It adds this machine's name to a place that each machine has one of. No word may hold a password.
func Identity(host string, words ...string) string {
	ip := net.ParseIP(host)
	if host == "" || strings.EqualFold(host, "localhost") || filepath.IsAbs(host) || ip.IsLoopback() || ip.IsUnspecified() {
		words = append(words, "on", machineName())
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// machineName differs even between machines that were given one host name.
func machineName() string {
	host, _ := os.Hostname()
	id, err := os.ReadFile("/etc/machine-id")
	if err != nil || len(id) == 0 {
		return host
	}
	return fmt.Sprintf("%s#%.3x", host, sha256.Sum256(append(id, "ladle"...))) // the id itself is private
}
