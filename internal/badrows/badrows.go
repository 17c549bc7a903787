// Package badrows sets rows aside, up to the limits that the user gave.
//
// Invariant: a row that is skipped is on disk before the commit that skips it,
// provided that the committer calls Sync first. See TestBadRowsAreSetAside in
// sink/table.
package badrows

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// Unlimited is the limit that is never reached.
	Unlimited = -1
	// version numbers the form of a line in the file.
	version = 1
	// mostRemembered bounds the memory that keeps a retry from counting a row twice.
	mostRemembered = 1 << 20
)

// Config says how many rows may be set aside, and where.
type Config struct {
	Path string // --bad-rows: a local file, which is appended to
	Max  int64  // --max-bad-rows
	// ParseErrors and DuplicateErrors, when set, give those rows limits of their
	// own in place of Max. Without a Path such rows go to the program's log.
	ParseErrors, DuplicateErrors *int64
}

// ParseLimit reads a count, or -1 or INFINITE for no limit.
func ParseLimit(option, text string) (int64, error) {
	if strings.EqualFold(text, "infinite") {
		return Unlimited, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < Unlimited {
		return 0, fault.Usagef("%s is %q; give a number of rows, or -1 or INFINITE for no limit", option, text)
	}
	return n, nil
}

type budget struct {
	option      string
	limit, used int64
}

// Log takes bad rows. It is safe for concurrent use, and serves all the attempts
// of a job. A nil Log sets nothing aside.
type Log struct {
	path               string
	invalid, duplicate *budget

	mu       sync.Mutex
	file     *os.File // opened at the first bad row
	unsynced bool
	count    int64
	seen     map[xxh3.Uint128]struct{}
}

// New checks the limits. It does no I/O.
func New(c Config) (*Log, error) {
	switch {
	case c.Max < Unlimited:
		return nil, fault.Usagef("--max-bad-rows is %d; give a number of rows, or -1 for no limit", c.Max)
	case c.Max != 0 && c.Path == "":
		return nil, fault.Usagef("--max-bad-rows needs --bad-rows PATH, the file that keeps the rows set aside")
	case strings.Contains(c.Path, "://"):
		return nil, fault.Usagef("--bad-rows takes the path of a local file, not a URL")
	}
	shared := &budget{option: "--max-bad-rows", limit: c.Max}
	l := &Log{path: c.Path, invalid: shared, duplicate: shared, seen: map[xxh3.Uint128]struct{}{}}
	if c.ParseErrors != nil {
		l.invalid = &budget{option: "pgbulkload.parse.errors", limit: *c.ParseErrors}
	}
	if c.DuplicateErrors != nil {
		l.duplicate = &budget{option: "pgbulkload.duplicate.errors", limit: *c.DuplicateErrors}
	}
	return l, nil
}

// Check finds a path that cannot be written, before a job has done its work.
func (l *Log) Check() error {
	if l.path == "" {
		return nil
	}
	const writable = 2
	name := l.path
	if info, err := os.Stat(name); errors.Is(err, os.ErrNotExist) {
		name = filepath.Dir(name)
	} else if err == nil && info.IsDir() {
		return fmt.Errorf("--bad-rows %s is a directory; name a file", name)
	}
	if err := syscall.Access(name, writable); err != nil {
		return fmt.Errorf("--bad-rows: cannot write to %s: %w", name, err)
	}
	return nil
}

// Tolerant reports whether any row may be set aside.
func (l *Log) Tolerant() bool { return l != nil && (l.invalid.limit != 0 || l.duplicate.limit != 0) }

// Reject sets aside a row that cannot be read or stored. Past the limit it
// returns the error that stops the job, which wraps the row.
func (l *Log) Reject(row *schemas.BadRow) error {
	if l == nil {
		return refuse(row)
	}
	return l.spend(l.invalid, row)
}

// RejectDuplicate is Reject for a row whose unique key is taken.
func (l *Log) RejectDuplicate(row *schemas.BadRow) error {
	if l == nil {
		return refuse(row)
	}
	return l.spend(l.duplicate, row)
}

func refuse(row *schemas.BadRow) error {
	return fmt.Errorf("%w (to set such rows aside, use --max-bad-rows N --bad-rows PATH; the target then lacks them, or keeps an older version)", row)
}

func (l *Log) spend(b *budget, row *schemas.BadRow) error {
	if b.limit == 0 {
		return refuse(row)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	id := xxh3.HashString128(row.Where + "\x00" + row.Text)
	if _, again := l.seen[id]; again {
		return nil
	}
	if b.used == b.limit {
		return fmt.Errorf("%w (one more bad row than the %d that %s allows)", row, b.limit, b.option)
	}
	if err := l.write(row); err != nil {
		return fmt.Errorf("cannot set a row aside in --bad-rows: %w; the row is %w", err, row)
	}
	if len(l.seen) < mostRemembered {
		l.seen[id] = struct{}{}
	}
	b.used++
	l.count++
	return nil
}

type line struct {
	Version int    `json:"version"`
	Place   string `json:"place"`
	Column  string `json:"column,omitempty"`
	Reason  string `json:"reason"`
	Row     string `json:"row"`
	Bytes   []byte `json:"rowBase64,omitempty"` // JSON text cannot hold what is not UTF-8
}

func (l *Log) write(row *schemas.BadRow) error {
	if l.path == "" {
		slog.Warn("skipped a bad row", "reason", row.Error(), "row", row.Text)
		return nil
	}
	if l.file == nil {
		if err := l.open(); err != nil {
			return err
		}
		slog.Warn("setting bad rows aside", "file", l.path, "first", row.Error())
	}
	entry := line{Version: version, Place: row.Where, Column: row.Column, Reason: row.Err.Error(), Row: row.Text}
	if !utf8.ValidString(row.Text) {
		entry.Bytes = []byte(row.Text)
	}
	l.unsynced = true
	encoder := json.NewEncoder(l.file)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(entry)
}

func (l *Log) open() error {
	dir, err := os.Open(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	// Only the owner may read it, because it holds the table's data.
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	return dir.Sync()
}

// Count is the number of rows set aside so far.
func (l *Log) Count() int64 {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count
}

// Sync makes the rows set aside so far durable. It does no I/O without new ones.
func (l *Log) Sync() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.unsynced {
		return nil
	}
	if err := l.file.Sync(); err != nil {
		return fmt.Errorf("--bad-rows: %w", err)
	}
	l.unsynced = false
	return nil
}

// Close syncs and closes the file.
func (l *Log) Close() error {
	if l == nil || l.file == nil {
		return nil
	}
	return errors.Join(l.Sync(), l.file.Close())
}
