// Package pool lets the jobs of a process that have the same database and login share its connections.
package pool

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
)

// Set is the pools of the sources, or of the sinks. The zero value is empty.
type Set struct{ pools map[string]*Pool }

// Pool is one database and login.
type Pool struct {
	db.Database // nil until it is open
	Config      db.Config
	// Limited means that --max-connections set the limit, so it must not be raised.
	Limited bool
	err     error
}

// Share finds or adds a pool. It keeps the lowest limit that was given, or else the highest default.
func (s *Set) Share(config db.Config, limited bool) *Pool {
	key := fmt.Sprintf("%q", []any{
		DatabaseKey(config), config.User, config.Password, config.Schema, config.TableHints, config.TimeZone, config.Parameters,
	})
	if s.pools == nil {
		s.pools = map[string]*Pool{}
	}
	shared := s.pools[key]
	switch {
	case shared == nil:
		shared = &Pool{Config: config}
		s.pools[key] = shared
	case limited && shared.Limited:
		shared.Config.MaxConnections = min(shared.Config.MaxConnections, config.MaxConnections)
	case limited:
		shared.Config.MaxConnections = config.MaxConnections
	case !shared.Limited:
		shared.Config.MaxConnections = max(shared.Config.MaxConnections, config.MaxConnections)
	}
	shared.Limited = shared.Limited || limited
	return shared
}

// Open calls open the first time, whose caller closes the database. Later calls give that call's error.
func (p *Pool) Open(open func() (db.Database, error)) error {
	if p.Database != nil || p.err != nil {
		return p.err
	}
	database, err := open()
	if err != nil {
		p.err = err
		return err
	}
	p.Database = database
	return nil
}

// DatabaseKey is the same for all logins to a database.
func DatabaseKey(c db.Config) string {
	if c.Kind == "sqlite" {
		whole, _ := filepath.Abs(c.Database) // empty without a working directory
		c.Database = cmp.Or(whole, c.Database)
	}
	c.User = ""
	return c.String()
}

// TableKey is the same for all logins to a table, which is named as a user types it.
func TableKey(config db.Config, typed string) string {
	schema, name := db.ParseName(typed).Parts()
	return strings.Join([]string{DatabaseKey(config), cmp.Or(schema, config.Schema), name}, "\n")
}
