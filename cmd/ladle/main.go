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
	"strings"
	"syscall"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/pipeline"
)

// app is what every command is given.
type app struct {
	ctx            context.Context // ends on a signal
	stdout, stderr io.Writer
	json           bool
	line           commandLine
	saved          *savedJob // the job that this command runs as, if any
	log            logFlags
	watchers       *watchers
}

func main() {
	tuneCollector(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{ctx: ctx, stdout: os.Stdout, stderr: os.Stderr}
	err := a.run(os.Args[1:])
	if err == nil || errors.Is(err, errHelpShown) {
		return
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		err = pipeline.ErrInterrupted
	}
	logs.lastWords(err)
	switch {
	case fault.IsUsage(err):
		os.Exit(2)
	case errors.Is(err, errAlert), errors.Is(err, errDiffers):
		os.Exit(3)
	}
	os.Exit(1)
}

var errHelpShown = errors.New("help was shown")

func (a *app) run(typed []string) error {
	line, err := a.parse(typed)
	if err != nil {
		return err
	}
	a.line, fs.DefaultFS = line, line.properties[propertyDefaultFS]
	release, err := a.addPipelineFile()
	if release != nil {
		defer release()
	}
	if line = a.line; err != nil {
		return err
	}
	a.json = a.json || line.has("--json")
	global := line.parser.Model.Target.Addr().Interface().(*globalFlags)
	global.Kerberos.use()
	a.log = global.over(a.log)
	if err := a.log.apply(); err != nil {
		return err
	}
	watchers := new(watchers)
	defer watchers.close()
	a.watchers = watchers
	if err := watchers.listen(line.parsed.Selected().Target.Addr().Interface(), isDryRun(line)); err != nil {
		return err
	}
	return line.parsed.Run(a)
}

// parse reads and checks a command line, in Ladle's spelling or Sqoop's.
func (a *app) parse(typed []string) (commandLine, error) {
	line, err := a.readCommandLine(typed)
	if err != nil {
		return line, err
	}
	helped := false
	line.parser.Exit = func(int) { helped = true }
	line.parsed, err = line.parser.Parse(line.args)
	switch {
	case helped:
		return line, errHelpShown
	case err != nil:
		return line, fault.Usagef("%s; see '%s'", strings.TrimSuffix(err.Error(), "?"), line.helpCommand())
	}
	return line, refuseFlags(line.parsed)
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
