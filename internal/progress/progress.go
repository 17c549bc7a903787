// Package progress shows how far running jobs have come.
package progress

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/ladle-cdc/ladle/internal/logging"
	"github.com/ladle-cdc/ladle/internal/stream"
)

const (
	barInterval = 200 * time.Millisecond
	logInterval = 30 * time.Second
	maxBars     = 20
)

// Job is a job that may be running.
type Job interface{ Status() stream.Status }

// meter turns a job's counts into words, with the rate over the last few seconds.
type meter struct {
	job     Job
	samples []stream.Status
}

func (m *meter) read() (status stream.Status, words string) {
	const window = 5 * time.Second
	status = m.job.Status()
	for len(m.samples) > 1 && status.Elapsed-m.samples[1].Elapsed >= window {
		m.samples = m.samples[1:]
	}
	var first stream.Status
	if len(m.samples) > 0 {
		first = m.samples[0]
	}
	m.samples = append(m.samples, status)
	rate := max(float64(status.Written-first.Written), 0) / max((status.Elapsed-first.Elapsed).Seconds(), 0.001)
	words = fmt.Sprintf("%s rows, %s rows/s", humanize.Comma(status.Written), humanize.Comma(int64(rate)))
	switch left := status.Expected - status.Written; {
	case !status.Phase.Active():
	case status.CaughtUp:
		words += ", following changes"
	case left > 0 && rate > 0:
		words += fmt.Sprintf(", %v left", time.Duration(float64(left)/rate*float64(time.Second)).Round(time.Second))
	}
	return status, words
}

// Show draws bars on a terminal, and elsewhere logs a line now and then.
func Show(ctx context.Context, stderr io.Writer, logs *logging.Output, jobs []Job) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && len(jobs) <= maxBars {
			// The terminal echoes ^C, which would shift the next drawing.
			defer context.AfterFunc(ctx, func() { fmt.Fprint(file, "\r") })()
			drawBars(file, logs, jobs, done)
		} else {
			logProgress(jobs, done)
		}
	}()
	return func() { close(done); <-stopped }
}

func tick(interval time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-time.After(interval):
		return true
	}
}

func drawBars(terminal *os.File, logs *logging.Output, jobs []Job, done <-chan struct{}) {
	if !tick(barInterval, done) { // a short job needs none
		return
	}
	const steps = 1000
	display := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(30), mpb.WithRefreshRate(barInterval))
	restore := logs.ShowOn(display) // log lines then scroll above the bars
	bars := make([]*mpb.Bar, len(jobs))
	for i, job := range jobs {
		m := &meter{job: job}
		bars[i] = display.AddBar(steps+1, mpb.PrependDecorators(decor.Name(logging.Printable(job.Status().Name), decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { _, words := m.read(); return words })))
	}
	for running := true; running; running = tick(barInterval, done) {
		for i, job := range jobs {
			if status := job.Status(); status.CaughtUp {
				bars[i].SetCurrent(steps)
			} else if status.Expected > 0 {
				bars[i].SetCurrent(min(status.Written*steps/status.Expected, steps))
			}
		}
	}
	restore()
	for _, bar := range bars {
		bar.Abort(true)
	}
	display.Wait()
}

func logProgress(jobs []Job, done <-chan struct{}) {
	meters, logged := make([]meter, len(jobs)), make([]int64, len(jobs))
	for tick(logInterval, done) {
		for i, job := range jobs {
			meters[i].job = job
			status, words := meters[i].read()
			if status.Written != logged[i] {
				logged[i] = status.Written
				slog.Info(words, "job", status.Name)
			}
		}
	}
}
