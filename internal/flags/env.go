// Package flags defines the settings that several commands or kinds of target
// share, and turns them into the configuration of a database, Kafka or a format.
//
// A setting is a struct field with kong's tags. It is both a flag and a key of
// the pipeline file. The tags for help decide nothing. These do:
//
//	set:"effect=none" accepted only so that Sqoop's commands run; it may mark a whole embedded struct
//	path:"local"      a path, which in a pipeline file starts from the file's directory
//	path:"hadoop"     the same, unless Hadoop's configuration puts it on HDFS
//	text:""           free text, so that a bare null in a pipeline file is that word
//	rival:"NAME"      it replaces an inherited setting with the same tag, as xor ones do
//	target:"locates"  it says where a target is
//	target:"chooses"  the same, and giving it chooses its kind of target
package flags

import (
	"slices"

	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kerberos"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// Env is what flags are read with, apart from their own values.
type Env struct {
	*Process
	Properties sqoop.Properties
	// Given names the flags that were typed, or that a pipeline file gave, in that order.
	Given []string
	// Saved is the job that the command runs as, if any.
	Saved *sqoop.SavedJob
}

// Process is what all the settings of one process share.
type Process struct {
	Secrets *secrets.Reader
	// Hadoop has the default file system, and the one Kerberos login for HDFS, the metastore and Kafka. See UseHadoop.
	Hadoop fs.Hadoop
	// FileMemory is the budget of all writers of part-files.
	FileMemory *partfiles.Memory
	// kafka has the connections and limits of all Kafka clients.
	kafka *kafka.Shared
	// clusters lets the entries of a pipeline file share one prompt and one Kerberos login.
	clusters map[connectionKey]kafka.Config
}

// NewProcess is called once.
func NewProcess(reader *secrets.Reader) *Process {
	return &Process{
		Secrets: reader, Hadoop: fs.Hadoop{Login: kerberos.New(kerberos.Config{})}, FileMemory: partfiles.NewMemory(),
		kafka: kafka.NewShared(), clusters: map[connectionKey]kafka.Config{},
	}
}

// UseHadoop must come before any connection is made.
func (p *Process) UseHadoop(hadoop fs.Hadoop) { p.Hadoop, p.Secrets.Hadoop = hadoop, hadoop }

// Has reports whether any of those flags was given.
func (e Env) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(e.Given, name) })
}
