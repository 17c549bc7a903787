// Package logging writes the process's log, as text or JSON, to standard error or a file.
package logging

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Options are the values of the log's flags.
type Options struct {
	Verbose                      bool
	LogLevel, LogFormat, LogFile string
}

var levels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// Check refuses an unknown level or format.
func (f Options) Check() error {
	if _, known := levels[strings.ToLower(f.LogLevel)]; !known && f.LogLevel != "" {
		return fault.Usagef("--log-level %q is unknown; give debug, info, warn or error", f.LogLevel)
	}
	if format := strings.ToLower(f.LogFormat); format != "" && format != "text" && format != "json" {
		return fault.Usagef("--log-format %q is unknown; give text or json", f.LogFormat)
	}
	return nil
}

// Output is where the process's log goes, a line at a time.
type Output struct {
	stderr io.Writer

	mu     sync.Mutex
	screen io.Writer // standard error, or the progress bars that are drawn on it
	path   string
	json   bool
}

// NewOutput takes no part in the log until Use.
func NewOutput(stderr io.Writer) *Output { return &Output{stderr: stderr, screen: stderr} }

// Use sends the process's log here.
func (o *Output) Use(f Options) error {
	if err := f.Check(); err != nil {
		return err
	}
	level, format := levels[strings.ToLower(cmp.Or(f.LogLevel, "info"))], strings.ToLower(f.LogFormat)
	if f.Verbose {
		level = slog.LevelDebug
	}
	if f.LogFile != "" {
		if err := appendTo(f.LogFile, nil); err != nil {
			return fmt.Errorf("--log-file: %w; give a file that this user may write", err)
		}
	}
	o.mu.Lock()
	o.path, o.json = f.LogFile, format == "json"
	o.mu.Unlock()
	if format == "json" {
		slog.SetDefault(slog.New(slog.NewJSONHandler(o, &slog.HandlerOptions{Level: level, ReplaceAttr: readableDuration})))
	} else {
		log.SetOutput(o)
		slog.SetLogLoggerLevel(level)
	}
	return nil
}

// readableDuration keeps JSON from giving a bare count of nanoseconds.
func readableDuration(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindDuration {
		return slog.String(attr.Key, attr.Value.String())
	}
	return attr
}

// appendTo opens the file anew for each line, so it may be moved, deleted or
// truncated at any time.
func appendTo(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return cmp.Or(err, file.Close())
}

// Write falls back on the screen when the file cannot be written.
func (o *Output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := len(line)
	if !o.json {
		line = []byte(Printable(strings.TrimSuffix(string(line), "\n")) + "\n")
	}
	if o.path != "" && appendTo(o.path, line) == nil {
		return size, nil
	}
	_, err := o.screen.Write(line)
	return size, err
}

// ShowOn sends the lines that are meant for the screen to w, until restore is called.
func (o *Output) ShowOn(w io.Writer) (restore func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.screen
	o.screen = w
	return func() { o.ShowOn(before) }
}

// ReportFailure reports the error that ends the process: on standard error, and in the log.
func (o *Output) ReportFailure(err error) {
	if o.path != "" || o.json {
		slog.Error("ladle failed", "cause", err)
	}
	if o.path != "" || !o.json {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(o.stderr, "ladle:", Printable(strings.TrimSpace(line)))
		}
	}
}

// Printable spells out the characters that would command a terminal, or start a new line.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
