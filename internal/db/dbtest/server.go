package dbtest

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

func (s *suite) testWrongLogin(t *testing.T) {
	refused := func(config db.Config, transient bool, words ...string) {
		t.Helper()
		database, err := s.Open(t.Context(), config)
		if err == nil {
			_ = database.Close()
		}
		Mentions(t, err, words...)
		Equal(t, fmt.Sprintf("whether %q is transient", err), fault.IsTransient(err), transient)
		for _, secret := range []string{config.Password, url.QueryEscape(config.Password)} {
			if len(secret) > 10 && strings.Contains(err.Error(), secret) { // a short one may be a plain word
				t.Errorf("the password is in %q", err)
			}
		}
	}
	config := s.Config
	config.Database += "_absent"
	refused(config, false, config.Database)
	if s.DB.Kind() == "sqlite" {
		return
	}
	wrong := "wr@ng/pa;ss%word"
	if s.DB.Kind() == "db2" {
		wrong = "wr@ng/pa}ss%word" // a semicolon is refused before the login
	}
	config = s.Config.WithLogin("", wrong)
	refused(config, false, config.Address())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	address, err := typed.As[*net.TCPAddr](listener.Addr())
	Check(t, err)
	config.Host, config.Port = "127.0.0.1", address.Port
	Check(t, listener.Close())
	refused(config, true, config.Address())
}

// Works lists all that is open, whatever its step.
func (f Fixture) Works(t testing.TB) []db.Work {
	t.Helper()
	steps, err := f.DB.OpenWork(t.Context())
	Check(t, err)
	return append([]db.Work(nil), slices.DeleteFunc(slices.Concat(steps...), IsStillConnecting)...) // nil when empty
}

// IsStillConnecting picks out a PostgreSQL process that has no user or database
// yet. It counts as open for a moment, and may belong to any other test.
func IsStillConnecting(work db.Work) bool { return strings.HasSuffix(work.Description, "of user ") }

// Eventually waits for something that a server does in its own time.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// testOpenWork shares its server with other tests, so it looks only for its own transaction.
func (s *suite) testOpenWork(t *testing.T) {
	Check(t, s.DB.CheckWatch(t.Context()))
	s.server.Exec(t, "CREATE TABLE watched (id INTEGER PRIMARY KEY)")
	idle, err := s.DB.OpenWork(t.Context())
	Check(t, err)
	tx, err := s.server.Begin()
	Check(t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec("INSERT INTO watched VALUES (1)")
	Check(t, err)
	opened := time.Now()

	busy, err := s.DB.OpenWork(t.Context())
	Check(t, err)
	Equal(t, "steps", len(busy), len(idle))
	first := slices.Concat(busy...)
	time.Sleep(50 * time.Millisecond)
	age := time.Since(opened)
	if !slices.ContainsFunc(s.Works(t), func(w db.Work) bool {
		sameID := slices.ContainsFunc(first, func(before db.Work) bool { return before.ID == w.ID })
		return w.Description != "" && (w.MaxAge >= age || w.MaxAge == 0 && sameID)
	}) {
		t.Errorf("the open transaction is not among %v", s.Works(t))
	}
	Check(t, tx.Commit())
	if s.DB.Kind() != "mysql" { // which lists the work of the whole server
		Eventually(t, "nothing is open", func() bool { return len(s.Works(t)) == 0 })
	}
}

func (s *suite) testClock(t *testing.T) {
	before := time.Now().Add(-time.Second)
	clock, err := s.DB.Clock(t.Context())
	Check(t, err)
	if clock.Now.Before(before) || clock.Now.After(time.Now().Add(time.Second)) || clock.LowestOffset > clock.Offset {
		t.Errorf("got %+v at %v", clock, time.Now())
	}
}
