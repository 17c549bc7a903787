package progress

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ladle-cdc/ladle/internal/stream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixedJob stream.Status

func (j *fixedJob) Status() stream.Status { return stream.Status(*j) }

func TestTheRateIsThatOfTheLastSeconds(t *testing.T) {
	job := new(fixedJob)
	m := meter{job: job}
	for _, c := range []struct {
		status fixedJob
		want   string
	}{
		{fixedJob{Elapsed: time.Second, Written: 9000}, "9,000 rows, 9,000 rows/s"},
		{fixedJob{Elapsed: 11 * time.Second, Written: 10_000, Expected: 16_000}, "10,000 rows, 100 rows/s, 1m0s left"},
		{fixedJob{Elapsed: 21 * time.Second, Written: 10_010, CaughtUp: true}, "10,010 rows, 1 rows/s, following changes"},
		{fixedJob{Elapsed: 31 * time.Second, Written: 5}, "5 rows, 0 rows/s"}, // it has started again
	} {
		*job = c.status
		if _, got := m.read(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestWithoutATerminalOnlyProgressIsLogged(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	synctest.Test(t, func(t *testing.T) {
		stop := Show(t.Context(), io.Discard, nil, []Job{&fixedJob{Name: "busy", Written: 7}, &fixedJob{Name: "idle"}})
		time.Sleep(3 * logInterval)
		stop()
	})
	if text := logged.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "job=busy") {
		t.Errorf("logged %q", text)
	}
}
