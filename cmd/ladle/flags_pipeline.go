package main

import (
	"slices"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

// processFlags are the keys of a pipeline file's top level.
func processFlags() flags.Set {
	return slices.Concat(flags.Of(new(runCommand)), flags.Of(new(globalFlags)))
}

// preparer is a command that may take settings from a pipeline file. Release, unless nil, stops the embedded broker.
type preparer interface {
	prepare(*app) (release func(), err error)
}

// pipelineFlag lets a command reach Kafka as a pipeline file does.
type pipelineFlag struct {
	Pipeline string `group:"Kafka" path:"local" placeholder:"FILE" help:"Take the brokers, and what else is not given, from this pipeline file."`
}

// complete gives the command those of a file's settings that were not typed.
func (f *pipelineFlag) complete(a *app, pick func(*specfile.File) (pipelinefile.Values, error)) (release func(), err error) {
	if f.Pipeline == "" {
		return nil, nil
	}
	file, err := specfile.Read(f.Pipeline, processFlags())
	if err != nil {
		return nil, err
	}
	if err := file.CheckUsable(); err != nil {
		return nil, err
	}
	picked, err := pick(file)
	if err != nil {
		return nil, err
	}
	loginFlags := flags.Of(new(kerberosFlags))
	login := file.Process.Keep(func(v pipelinefile.Value) bool { return loginFlags.Has(v.Key) })
	return file.Complete(a.line.parsed.Flags(), &a.env, slices.Concat(picked, login))
}

// clusterFlags are for a command that needs nothing from a pipeline file but the way to Kafka.
type clusterFlags struct {
	flags.Kafka
	pipelineFlag
}

func (f *clusterFlags) prepare(a *app) (release func(), err error) {
	return f.complete(a, func(file *specfile.File) (pipelinefile.Values, error) { return file.KafkaValues(f.Brokers) })
}
