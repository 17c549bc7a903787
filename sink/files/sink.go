// Package files writes rows into a directory of part-files, on HDFS or a local
// disk, with or without a catalog. Rows from a topic are committed again and
// again with their position; other rows arrive all at once or not at all.
// Package partfiles writes the files, and package dataset makes the commits safe.
//
// Three jobs write: a follower, a replay and an importer. They leave to a publisher all
// that differs between a plain directory (directory*.go) and a catalog's table (catalog_*.go).
// Hive (hive*.go) is a Catalog.
//
// Invariant: after a merge, a table whose rows change has the last version of
// each key, once. See TestMergeAgreesWithModel.
//
// Invariant: memory does not grow with the number of rows or changes; what does
// not fit goes to a temporary file. See TestMergeInBuckets and the benchmarks.
package files

import (
	"context"
	"errors"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Sink is a stream.Sink for one attempt.
type Sink struct {
	config Config
	openFS openFunc
	target *target
	job    job
	counts partfiles.Counts
}

// job is one way of writing: a follower, a replay or an import.
type job interface {
	check(ctx context.Context) (summary string, err error)
	open(ctx context.Context) (offsets.Position, error)
	write(lane int, b *schemas.Batch) error
	commit(ctx context.Context, p offsets.Position) error
	finish(ctx context.Context) error
	close() error
}

// New makes a sink. It does no I/O.
func New(config Config) *Sink {
	if config.FileSize <= 0 {
		config.FileSize = defaultFileSize
	}
	if config.RetainReplaced <= 0 {
		config.RetainReplaced = defaultRetainReplaced
	}
	if config.Memory == nil {
		config.Memory = partfiles.NewMemory()
	}
	config.tuning = defaultTuning()
	return &Sink{config: config, openFS: config.Hadoop.Open}
}

// Lossy counts the values changed at the user's request, such as dropped delimiters.
func (s *Sink) Lossy() int64 { return s.counts.Lossy.Load() }

// FileBytes is the size of the data files written so far, those of merges included.
func (s *Sink) FileBytes() int64 { return s.counts.Bytes.Load() }

// Check implements stream.Sink.
func (s *Sink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	if err := s.config.check(plan); err != nil {
		return "", err
	}
	if err := s.locate(ctx); err != nil {
		return "", err
	}
	var chosen job
	switch {
	case plan.Topic == "":
		chosen = &importer{target: s.target, plan: plan}
	case s.config.Replay:
		chosen = &replay{target: s.target, plan: plan}
	default:
		chosen = newFollower(s.target, plan)
	}
	summary, err := chosen.check(ctx)
	if err == nil {
		s.job = chosen
	}
	return summary, err
}

func (c Config) check(plan stream.Plan) error {
	switch fromTopic, merging := plan.Topic != "", len(c.MergeKey) > 0; {
	case c.TargetDir == "" && c.Catalog == nil:
		return fault.Usagef("say where the files go, with --target-dir or --hive-import")
	case !fromTopic && (c.KeepHistory || c.Adopt || c.Replay):
		return fault.Usagef("--keep-history, --adopt and replay need rows from a topic; use ladle sink")
	case fromTopic && (c.Append || merging || !c.Replay && (c.DeleteTargetDir || c.Overwrite)):
		return fault.Usagef("--append, --merge-key, --delete-target-dir and --hive-overwrite are for ladle import; " +
			"a sink takes over existing files with --adopt, and ladle replay replaces them")
	case c.Overwrite && c.Catalog == nil:
		return fault.Usagef("--hive-overwrite needs --hive-import; a plain directory is replaced with --delete-target-dir")
	case c.Append && c.Overwrite, c.Append && c.DeleteTargetDir:
		return fault.Usagef("--append keeps the existing files, so it cannot go with --delete-target-dir or --hive-overwrite")
	case merging && c.Onto == "" && (c.Overwrite || c.DeleteTargetDir && c.Catalog == nil):
		return fault.Usagef("--merge-key keeps the existing rows, so it cannot go with --delete-target-dir or --hive-overwrite")
	case c.Onto != "" && (!merging || c.Append || c.Catalog != nil):
		return fault.Usagef("--onto needs --merge-key and a plain --target-dir, without --append")
	}
	return nil
}

// Open implements stream.Sink.
func (s *Sink) Open(ctx context.Context, plan stream.Plan) (offsets.Position, error) {
	if s.job == nil {
		if _, err := s.Check(ctx, plan); err != nil {
			return offsets.Position{}, err
		}
	}
	return s.job.open(ctx)
}

// Write implements stream.Sink.
func (s *Sink) Write(_ context.Context, lane int, b *schemas.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	return s.job.write(lane, b)
}

// Commit implements stream.Sink. It also merges and compacts, when that is due.
func (s *Sink) Commit(ctx context.Context, p offsets.Position) error { return s.job.commit(ctx, p) }

// Finish implements stream.Sink.
func (s *Sink) Finish(ctx context.Context) error { return s.job.finish(ctx) }

// CheckOwner implements stream.Sink.
func (s *Sink) CheckOwner(context.Context) error {
	if f, following := s.job.(*follower); following {
		return f.owner.Check()
	}
	return nil
}

// Close implements stream.Sink.
func (s *Sink) Close() (err error) {
	if s.job != nil {
		err = s.job.close()
	}
	if s.target != nil {
		_ = s.target.dir.FS.Close() // what was committed does not depend on it
	}
	if s.config.Catalog != nil {
		err = errors.Join(err, s.config.Catalog.Close())
	}
	s.job, s.target = nil, nil
	return err
}
