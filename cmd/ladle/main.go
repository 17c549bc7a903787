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
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/logging"
	"github.com/ladle-cdc/ladle/internal/memory"
	"github.com/ladle-cdc/ladle/internal/monitor"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/verify"
)

// app is what every command is given.
type app struct {
	ctx            context.Context // ends on a signal
	stdout, stderr io.Writer
	json           bool
	line           commandLine
	env            flags.Env
	log            logFlags
	logs           *logging.Output
	publishers     *monitor.Publishers
}

func newApp(ctx context.Context, stdout, stderr io.Writer) *app {
	process := flags.NewProcess(secrets.NewReader(os.Stdin, stderr))
	return &app{ctx: ctx, stdout: stdout, stderr: stderr, logs: logging.NewOutput(stderr), env: flags.Env{Process: process}}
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
	case errors.Is(err, status.ErrAlert), errors.Is(err, verify.ErrDiffers):
		os.Exit(3)
	}
	os.Exit(1)
}

func (a *app) run(typed []string) error {
	line, err := a.parse(typed)
	if err != nil {
		return err
	}
	return a.runLine(line)
}

func (a *app) runLine(line commandLine) error {
	a.line, a.env = line, a.envOf(line)
	hadoop := fs.Hadoop{DefaultFS: line.Properties[sqoop.PropertyDefaultFS], Login: a.env.Hadoop.Login}
	a.env.UseHadoop(hadoop)
	if command, ok := line.selected().(preparer); ok {
		release, err := command.prepare(a)
		if release != nil {
			defer release()
		}
		if err != nil {
			return err
		}
	}
	global := line.global
	a.json = a.json || global.JSON
	hadoop.Login = global.Kerberos.login(hadoop.Login) // only now, since a pipeline file may name the keytab
	a.env.UseHadoop(hadoop)
	a.log = global.over(a.log)
	if err := a.logs.Use(logging.Options(a.log)); err != nil {
		return err
	}
	publishers := new(monitor.Publishers)
	defer publishers.Close()
	a.publishers = publishers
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
