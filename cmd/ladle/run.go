package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/monitor"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

type runCommand struct {
	File string `arg:"" help:"The pipeline file. 'ladle init' writes one."`
	Once bool   `help:"Stop when all that is visible is published, and committed in every target."`
	dryRunFlag
	listenFlag
	BrokerData string `path:"local" placeholder:"DIR" help:"Where the embedded broker keeps its topics, if the file names no brokers (beside the file, as NAME.broker)."`

	sources   []plan.Entry[plan.SourceSpec]
	sinks     []plan.Entry[plan.SinkSpec]
	broker    string // the embedded one's address
	directory string // of the file
}

// prepare reads the file, and gives the process those of its top-level keys that were not typed.
func (c *runCommand) prepare(a *app) (release func(), err error) {
	file, err := specfile.Read(c.File, processFlags())
	if err != nil {
		return nil, err
	}
	c.sources, c.sinks = file.Entries(a.env)
	checkProcess(file)
	if err := file.Err(); err != nil {
		return nil, err
	}
	file.ReservePassword(a.env.Secrets)
	own := flags.Set(a.line.parsed.Flags())
	own.Rebase(flags.Absolute("."), a.env.Hadoop) // Run leaves the present directory
	if err := file.Supply(own, &a.env, file.Process); err != nil {
		return nil, err
	}
	c.directory, c.BrokerData = file.Directory(), file.BrokerData(c.BrokerData)
	if !file.NamesBrokers() {
		c.broker, release, err = c.startBroker(a)
	}
	return release, err
}

// checkProcess notes the mistakes in the top-level values that any text can be parsed into.
func checkProcess(file *specfile.File) {
	for _, s := range file.Process.Sound() {
		var err error
		switch s.Key {
		case "log-level":
			err = logFlags{LogLevel: s.Values[0]}.check()
		case "log-format":
			err = logFlags{LogFormat: s.Values[0]}.check()
		case "listen":
			if s.Values[0] != "" {
				_, err = monitor.ParseAddress(s.Values[0])
			}
		}
		if err != nil {
			file.Problems.Add(s.Line, "%v", err)
		}
	}
}

// startBroker does not make a directory for a dry run.
func (c *runCommand) startBroker(a *app) (address string, release func(), err error) {
	if !c.DryRun {
		return broker.Own(a.ctx, c.BrokerData)
	}
	if address, release, err = broker.Visit(c.BrokerData); !errors.Is(err, os.ErrNotExist) {
		return address, release, err
	}
	scratch, err := os.MkdirTemp("", "ladle-")
	if err != nil {
		return "", nil, err
	}
	address, stop, err := broker.Visit(scratch)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return address, func() {
		stop()
		_ = os.RemoveAll(scratch)
	}, nil
}

func (c *runCommand) Run(a *app) error {
	// The pipeline runs in its file's directory. A URL or a client.properties may name
	// further files, such as certificates, which the drivers open by those relative paths.
	if err := os.Chdir(c.directory); err != nil {
		return err
	}
	if c.broker != "" && !c.DryRun {
		slog.Info("the file names no brokers, so the embedded one runs", "brokers", c.broker, "data", c.BrokerData)
	}
	planner := plan.New(a.ctx, a.env, c.DryRun)
	for _, e := range c.sources {
		for _, spec := range e.Specs() {
			spec.Once, spec.Brokers = c.Once, c.brokersFor(spec.Brokers)
		}
		planner.AddSource(e)
	}
	for _, e := range c.sinks {
		for _, spec := range e.Specs() {
			spec.Once, spec.Brokers = c.Once, c.brokersFor(spec.Brokers)
		}
		planner.AddSink(e)
	}
	return planner.Run(a.executor(c.DryRun))
}

func (c *runCommand) brokersFor(named flags.List) flags.List {
	if c.broker != "" {
		return flags.List{c.broker}
	}
	return named
}
