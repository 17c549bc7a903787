package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

const spellingsPrefix = "ladle_spellings_"

// IsOwn reports whether a table is one in which sinks keep their state.
func IsOwn(table string) bool {
	return strings.EqualFold(table, ledgerName) || strings.HasPrefix(strings.ToLower(table), spellingsPrefix)
}

// spellings is for a target that takes several keys of the topic, such as abc and ABC,
// for one. Their records come in no order, so an old version of abc can overwrite ABC
// before its tombstone arrives. While a key has several live spellings, or one that the
// column does not store as it is, a table holds the last record of each. The target
// shows the newest of them. That table is created when it is first needed.
type spellings struct {
	// exact tells apart the spellings that the key's columns store.
	exact []db.Term
	// rewritten are the key's columns that store several spellings as the same text.
	rewritten []rewrittenColumn
	// complete means that the table knows of every row whose key was rewritten.
	complete bool
	// untracked means that it is not complete, and that keys have been written in
	// their plain spelling. Their rows look like the rewritten ones that it lacks.
	untracked atomic.Bool

	table string // quoted; empty for an export, which keeps nothing
	age   atomic.Int64

	mu     sync.Mutex
	exists bool
}

type rewrittenColumn struct {
	source  int // in the plan
	isPlain func(text []byte) bool
}

var paddedType = regexp.MustCompile(`(?i)^(n?char|character|bpchar) ?(\(|$)`)

func isPlainUUID(text []byte) bool { return len(text) == 36 && !bytes.ContainsAny(text, "ABCDEF{") }

func isUnpadded(text []byte) bool { return !bytes.HasSuffix(text, []byte{' '}) }

// newSpellings is nil where the target tells all keys apart.
func (s *Sink) newSpellings() *spellings {
	sp, r := new(spellings), s.route
	for _, k := range r.key {
		c, from := r.columns[k], s.plan.Table.Columns[r.sources[k]]
		if c.Kind != schemas.String || c.Fixed {
			continue
		}
		if pattern := s.syntax.Exact(c); pattern != "" {
			sp.exact = append(sp.exact, db.Term{Pattern: pattern, Column: s.config.Database.Quote(c.Name)})
		}
		switch {
		case !s.streams() || from.Kind != schemas.String || from.IsUUID() || paddedType.MatchString(from.SQLType) && paddedType.MatchString(c.SQLType):
		case c.IsUUID():
			sp.rewritten = append(sp.rewritten, rewrittenColumn{r.sources[k], isPlainUUID})
		case paddedType.MatchString(c.SQLType):
			sp.rewritten = append(sp.rewritten, rewrittenColumn{r.sources[k], isUnpadded})
		}
	}
	if len(sp.exact)+len(sp.rewritten) == 0 {
		return nil
	}
	sp.age.Store(time.Now().UnixNano())
	return sp
}

func (sp *spellings) rewrites() bool { return sp != nil && len(sp.rewritten) > 0 }

func (sp *spellings) hasUntrackedKeys() bool { return sp != nil && sp.untracked.Load() }

// noteWritten is told the variant of each record that is not a tombstone.
func (sp *spellings) noteWritten(variant int64) {
	if variant == 0 && !sp.complete && !sp.untracked.Load() { // lanes share it, so it is stored only once
		sp.untracked.Store(true)
	}
}

// variant tells apart the spellings that are stored alike. It is zero for the plain one.
func (sp *spellings) variant(values []schemas.Value) int64 {
	var hash uint64
	for i, c := range sp.rewritten {
		if text := values[c.source].Bytes; !c.isPlain(text) {
			hash = xxh3.HashSeed(text, hash+uint64(i))>>1 | 1
		}
	}
	return int64(hash)
}

// terms tell all spellings apart, in the stage and in the table of spellings.
func (sp *spellings) terms() []db.Term {
	if !sp.rewrites() {
		return sp.exact
	}
	return append(slices.Clone(sp.exact), db.Term{Pattern: "#", Column: "ladle_variant"})
}

func (s *Sink) spellingsColumns() []db.TargetColumn {
	return s.syntax.FitCopy(append(slices.Clone(s.route.columns), s.ownColumn("ladle_variant"), s.ownColumn("ladle_age")))
}

// openSpellings finds the table of spellings, and gives it the columns that the target has gained or widened.
func (s *Sink) openSpellings(ctx context.Context, session db.Session) error {
	sp, database := s.spellings, s.config.Database
	if sp == nil {
		return nil
	}
	sp.complete = sp.rewrites() && (s.ledger.allSpellings || s.beganEmpty || s.config.Replay)
	sp.untracked.Store(sp.rewrites() && !sp.complete && s.ledger.untrackedKeys)
	name := fmt.Sprintf("%s%012x", spellingsPrefix, xxh3.HashString(s.ledger.table+"\n"+s.ledger.topic)>>16)
	sp.table = s.ledger.schema + database.Quote(s.syntax.Fold(name))
	stored, err := database.Inspect(ctx, sp.table)
	if errors.Is(err, db.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	sp.exists = true
	for _, c := range s.spellingsColumns() {
		switch i := stored.Table.Index(c.Name); {
		case i < 0:
			err = run(ctx, session, fmt.Sprintf("ALTER TABLE %s ADD %s %s", sp.table, database.Quote(c.Name), c.Declared))
		case bareType(stored.Columns[i].SQLType) != bareType(c.SQLType) && !schemas.Widens(c.Type, stored.Columns[i].Type):
			err = session.Widen(ctx, stored, c.Name, c.SQLType)
		}
		if err != nil {
			return fmt.Errorf("cannot give %s the target's column %s: %w; drop that table, and run ladle replay"+remedy.ReplayEffect, sp.table, c.Name, err)
		}
	}
	return nil
}

func (sp *spellings) isCreated() bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.exists
}

// createSpellings takes another connection where it can, since DDL ends a transaction in some databases.
func (l *link) createSpellings(ctx context.Context) error {
	s, sp, session := l.sink, l.sink.spellings, l.session
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.exists {
		return nil
	}
	var definitions []string
	for i, c := range s.spellingsColumns() {
		definition := s.config.Database.Quote(c.Name) + " " + c.Declared
		if slices.Contains(s.route.key, i) || i >= len(s.route.columns) {
			definition += " NOT NULL"
		}
		definitions = append(definitions, definition)
	}
	index := ", PRIMARY KEY (" + strings.Join(l.key(), ", ") + ", ladle_age)"
	if s.syntax.LookupIndex != nil {
		index = s.syntax.LookupIndex(s.route.keyColumns())
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s%s)%s", sp.table, strings.Join(definitions, ", "), index, s.syntax.TableOptions)
	if !s.syntax.LocksDatabase {
		other, err := s.config.Database.Connect(ctx, streamLockWait)
		if err != nil {
			return err
		}
		defer other.Close()
		session = other
	}
	if err := run(ctx, session, statement); err != nil {
		return fmt.Errorf("it takes several spellings of a key for one, and the table that keeps them cannot be created: %w; "+
			"fix that, or run this yourself: %s", err, statement)
	}
	slog.Warn("the target takes several spellings of a key for one, and shows the latest; if the source has them at the same time, "+
		"give the key a text type with a binary collation and run ladle replay"+remedy.ReplayEffect, "table", s.ledger.table, "spellings", sp.table)
	sp.exists = true
	return nil
}
