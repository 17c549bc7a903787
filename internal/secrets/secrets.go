// Package secrets reads passwords from a prompt, a file or a variable.
//
// Invariant: a password goes only to the server that it was given for. See
// TestAVariableServesOneServer and TestAPipeGivesOnePassword.
package secrets

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/term"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
	"github.com/ladle-cdc/ladle/internal/typed"
)

// Source is the places that a password may come from. The first that is given wins.
type Source struct {
	Name     string // as the prompt says it
	Ask      bool
	File     string // local, or on HDFS
	FileFlag string
	Written  string // in a URL or a file of settings
	Variable string
	Server   string // if set, the variable serves only the first server that takes its value
}

// Reader reads all of a process's passwords. Any goroutine may use it.
type Reader struct {
	// Hadoop finds the files that hold passwords. Set it before any Read.
	Hadoop fs.Hadoop

	stdin  *os.File
	stderr io.Writer
	// owners has, for a variable's name, the server whose password it holds.
	owners typed.Map[string, string]
	// pipeTaken keeps a pipe to one password: of two, each might go to the other's server.
	pipeTaken atomic.Bool
}

// NewReader prompts on stderr, and reads the answers from stdin.
func NewReader(stdin *os.File, stderr io.Writer) *Reader {
	return &Reader{stdin: stdin, stderr: stderr}
}

// Reserve keeps a variable's value for a server, unless another has it already. It returns the one that has it.
func (r *Reader) Reserve(variable, server string) (owner string) {
	owner, _ = r.owners.LoadOrStore(variable, server)
	return owner
}

// Read gives an empty password if no place has one.
func (r *Reader) Read(ctx context.Context, s Source) (string, error) {
	switch {
	case s.Ask && s.File != "":
		return "", fault.Usagef("the %s is both asked for and in %s; choose one", s.Name, s.FileFlag)
	case s.Ask:
		return r.prompt(ctx, s)
	case s.File != "":
		password, err := r.readFile(ctx, s.File)
		if err != nil {
			return "", fmt.Errorf("%s: %w", s.FileFlag, err)
		}
		return password, nil
	}
	password := os.Getenv(s.Variable)
	if s.Server != "" && password != "" && (s.Written == "" || s.Written == password) {
		owner := r.Reserve(s.Variable, s.Server)
		if owner != s.Server && s.Written == "" {
			slog.Info(s.Variable+" is one server's password, and is not tried on another", "for", owner, "not", s.Server)
			return "", nil
		}
	}
	return cmp.Or(s.Written, password), nil
}

// Unlock opens a key store with the password. If the store needs one that was
// not given, it asks at the terminal.
func (r *Reader) Unlock(ctx context.Context, s Source, open func(password string) error) error {
	password, err := r.Read(ctx, s)
	if err != nil {
		return err
	}
	err = open(password)
	if errors.Is(err, certs.ErrPassword) && password == "" && term.IsTerminal(int(r.stdin.Fd())) {
		password, err = r.prompt(ctx, s)
		if err != nil {
			return err
		}
		err = open(password)
	}
	if errors.Is(err, certs.ErrPassword) {
		return fmt.Errorf("%w; give it in %s or %s", err, s.FileFlag, s.Variable)
	}
	return err
}

func (r *Reader) readFile(ctx context.Context, path string) (string, error) {
	system, at, err := r.Hadoop.Open(ctx, path)
	if err != nil {
		return "", err
	}
	defer system.Close()
	content, err := fs.ReadFile(system, at)
	if err != nil {
		return "", err
	}
	text, err := settingsfile.Read(bytes.NewReader(content))
	return strings.TrimRight(text, "\r\n"), err
}

// prompt reads from the terminal without echo, or a line from a pipe.
func (r *Reader) prompt(ctx context.Context, s Source) (string, error) {
	terminal := int(r.stdin.Fd())
	if !term.IsTerminal(terminal) {
		if r.pipeTaken.Swap(true) {
			return "", fault.Usagef("a pipe can give only one password; give the %s in %s or %s", s.Name, s.FileFlag, s.Variable)
		}
		lines := bufio.NewScanner(settingsfile.Decode(r.stdin)) // the pipe may stay open, as under "docker run -i"
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(r.stderr, "Enter %s: ", s.Name)
	defer fmt.Fprintln(r.stderr)
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return string(typed), err
	case <-ctx.Done():
		_ = term.Restore(terminal, before) // turn the echo back on
		return "", ctx.Err()
	}
}
