// Ladle keeps Hive tables, HDFS directories and other databases in step with a
// relational database, through Kafka, and runs Apache Sqoop's commands.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/logging"
	"github.com/ladle-cdc/ladle/internal/memory"
	"github.com/ladle-cdc/ladle/internal/monitor"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/pipeline"
)

// app is what every command is given.
type app struct {
	ctx            context.Context // ends on a signal
	stdout, stderr io.Writer
	json           bool
	line           commandLine
	saved          *sqoop.SavedJob // the job that this command runs as, if any
	log            logFlags
	logs           *logging.Output
	secrets        *secrets.Reader
	watchers       watchers
	publishers     *monitor.Publishers
}

func newApp(ctx context.Context, stdout, stderr io.Writer) *app {
	return &app{ctx: ctx, stdout: stdout, stderr: stderr, logs: logging.NewOutput(stderr), secrets: passwords}
}

func main() {
	memory.TuneCollector(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := newApp(ctx, os.Stdout, os.Stderr)
	err := a.run(os.Args[1:])
	if err == nil || errors.Is(err, errHelpShown) {
		return
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		err = pipeline.ErrInterrupted
	}
	a.logs.ReportFailure(err)
	switch {
	case fault.IsUsage(err):
		os.Exit(2)
	case errors.Is(err, status.ErrAlert), errors.Is(err, errDiffers):
		os.Exit(3)
	}
	os.Exit(1)
}

func (a *app) run(typed []string) error {
	line, err := a.parse(typed)
	if err != nil {
		return err
	}
	a.line, fs.DefaultFS = line, line.properties[sqoop.PropertyDefaultFS]
	release, err := a.addPipelineFile()
	if release != nil {
		defer release()
	}
	if line = a.line; err != nil {
		return err
	}
	a.json = a.json || line.has("--json")
	global := line.global()
	global.Kerberos.use()
	a.log = global.over(a.log)
	if err := a.logs.Use(logging.Options(a.log)); err != nil {
		return err
	}
	publishers := new(monitor.Publishers)
	defer publishers.Close()
	a.publishers, a.watchers = publishers, watchers{publishers}
	if err := a.listen(); err != nil {
		return err
	}
	return line.parsed.Run(a)
}

// version is set by the linker in a release build.
var version = ""

type versionCommand struct{}

func (versionCommand) Run(a *app) error {
	info, _ := debug.ReadBuildInfo()
	number := version
	if number == "" {
		number = info.Main.Version
	}
	return a.print(map[string]string{"version": number, "go": info.GoVersion}, "ladle %s, built with %s", number, info.GoVersion)
}
