package logging

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
)

func TestALineCannotCommandATerminal(t *testing.T) {
	var screen strings.Builder
	if _, err := NewOutput(&screen).Write([]byte("é\x1b[2J\nb\u202e\n")); err != nil {
		t.Fatal(err)
	}
	if want := `é\x1b[2J\nb\u202e` + "\n"; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}

func TestAJSONLogFollowsItsPathAndFallsBackOnTheScreen(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	var screen strings.Builder
	dir := t.TempDir()
	output, path := NewOutput(&screen), filepath.Join(dir, "log")
	if err := output.Use(Options{LogLevel: "WARN", LogFormat: "json", LogFile: path}); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(path); err != nil { // as logrotate does
		t.Fatal(err)
	}
	slog.Info("below the level")
	slog.Warn("slow", "took", time.Second)
	output.ReportFailure(errors.New("one\ntwo"))
	content, err := os.ReadFile(path)
	lines := slices.Collect(strings.Lines(string(content)))
	if err != nil || len(lines) != 2 || !strings.Contains(lines[0], `"took":"1s"`) || !strings.Contains(lines[1], "ladle failed") {
		t.Errorf("the file has %q, %v", lines, err)
	}
	if screen.String() != "ladle: one\nladle: two\n" {
		t.Errorf("the screen has %q", &screen)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	slog.Warn("not lost")
	if !strings.Contains(screen.String(), "not lost") {
		t.Errorf("without a file, the screen has %q", &screen)
	}
}

func TestUnknownLevelsAndFormatsAreRefused(t *testing.T) {
	for _, options := range []Options{{LogLevel: "loud"}, {LogFormat: "xml"}} {
		if err := options.Check(); !fault.IsUsage(err) {
			t.Errorf("%+v: got %v", options, err)
		}
	}
}
