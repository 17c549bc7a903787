package main

import (
	"os"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/memory"
	"github.com/ladle-cdc/ladle/internal/monitor"
	"github.com/ladle-cdc/ladle/internal/progress"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/pipeline"
)

// The old names of code that has moved to internal/, until their callers use the new ones.

type (
	properties         = sqoop.Properties
	record             = sqoop.Record
	clusterFlags       = sqoop.ClusterFlags
	generatedCodeFlags = sqoop.GeneratedCodeFlags
	importTuningFlags  = sqoop.ImportTuningFlags
	validateFlags      = sqoop.ValidateFlags
	otherStoreFlags    = sqoop.OtherStoreFlags
)

const (
	propertyMetastore       = sqoop.PropertyMetastore
	propertyCompress        = sqoop.PropertyCompress
	propertyCodec           = sqoop.PropertyCodec
	propertyParquetCodec    = sqoop.PropertyParquetCodec
	propertyAvroCodec       = sqoop.PropertyAvroCodec
	propertyCheckpointBytes = sqoop.PropertyCheckpointBytes
	propertyCheckpointSleep = sqoop.PropertyCheckpointSleep
	propertyPrecision       = sqoop.PropertyPrecision
	propertyScale           = sqoop.PropertyScale
	propertyParseErrors     = sqoop.PropertyParseErrors
	propertyDuplicateErrors = sqoop.PropertyDuplicateErrors
	propertyConstraints     = sqoop.PropertyConstraints
	propertyFilter          = sqoop.PropertyFilter
	propertyFieldDelimiter  = sqoop.PropertyFieldDelimiter
	propertyOracleZone      = sqoop.PropertyOracleZone
	propertyNullString      = sqoop.PropertyNullString
)

var (
	readSettingsFile   = settingsfile.ReadFile
	readPropertiesFile = settingsfile.ReadProperties
	readRecord         = sqoop.ReadRecord
	findFlag           = sqoop.FindFlag
	tuneCollector      = memory.TuneCollector
	passwords          = secrets.NewReader(os.Stdin, os.Stderr)
	variableServers    reservations
)

type reservations struct{}

func (reservations) LoadOrStore(variable, server string) { passwords.Reserve(variable, server) }

type secret struct {
	name                                      string
	ask                                       bool
	file, fileFlag, written, variable, server string
}

func (s secret) source() secrets.Source {
	return secrets.Source{Name: s.name, Ask: s.ask, File: s.file, FileFlag: s.fileFlag, Written: s.written, Variable: s.variable, Server: s.server}
}

func (s secret) read(a *app) (string, error) { return passwords.Read(a.ctx, s.source()) }

func (s secret) unlock(a *app, open func(string) error) error {
	return passwords.Unlock(a.ctx, s.source(), open)
}

func (a *app) showProgress(jobs []*pipeline.Job) (stop func()) {
	shown := make([]progress.Job, len(jobs))
	for i, job := range jobs {
		shown[i] = job
	}
	return progress.Show(a.ctx, a.stderr, a.logs, shown)
}

// givenIn names a flag that was given from one of the help's groups, if any was.
func (line *commandLine) givenIn(groups ...string) string {
	for _, step := range line.parsed.Path {
		if step.Flag != nil && step.Flag.Group != nil && slices.Contains(groups, step.Flag.Group.Key) {
			return step.Flag.Name
		}
	}
	return ""
}

type watchers struct{ *monitor.Publishers }

// watch takes tasks that are about to run. It passes over those without a topic,
// and replays, which would be left behind as sinks that lag.
func (w watchers) watch(tasks ...task) {
	for _, t := range tasks {
		if t.shown.Topic == "" || t.Aside {
			continue
		}
		if t.shown.IsSink() {
			t.shown.Group = t.group.Name
		}
		w.Add(t.shown.cluster, status.Local{Name: t.shown.Name, Job: t.Job})
	}
}
func tick(interval time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-time.After(interval):
		return true
	}
}
