package files

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// replay builds a plain dataset in a staging directory, from a topic's beginning, and then switches to it.
type replay struct {
	*target
	plan     stream.Plan
	layout   *layout
	staging  *dataset.StagingDir
	builder  *follower
	replaces *dataset.Manifest // as last checked
}

func (r *replay) check(ctx context.Context) (string, error) {
	if r.plan.Partial {
		return "", fmt.Errorf("topic %s began at a --last-value, so it lacks the older rows, and cannot replace %s; "+
			"publish the table to a new topic without --last-value, and replay that", r.plan.Topic, r.target)
	}
	if err := r.checkTarget(ctx); err != nil {
		return "", err
	}
	var err error
	if r.layout, err = r.newLayout(ctx, r.plan.Table, nil, Layout{Live: true, Replace: true}); err != nil {
		return "", err
	}
	return fmt.Sprintf("rebuild %s and then switch to it: %s", r.target, r.layout.summary()), nil
}

func (r *replay) checkTarget(ctx context.Context) error {
	if _, err := r.checkPlace(); err != nil {
		return err
	}
	current, err := r.dir.Swapping()
	if err != nil {
		return err
	}
	stored, err := current.Peek()
	r.replaces = stored
	if err := r.publisher.checkReplay(stored); err != nil {
		return err
	}
	switch {
	case errors.Is(err, dataset.ErrDamaged):
		return r.checkUnknownHistory()
	case stored != nil && r.FormatUnnamed && stored.Format.Kind != choose.Text:
		return fmt.Errorf("%s holds %s files; give %s to keep that format, or %s to change it",
			r.target, stored.Format.Kind, stored.Format.Kind.Flag(), choose.Text.Flag())
	case err != nil:
		return err
	case stored != nil:
		return r.checkHistory(stored)
	}
	if err := r.checkUnowned(current); err != nil {
		return err
	}
	files, err := r.publisher.existingFiles(ctx)
	if len(files) > 0 && !r.Adopt && !r.DeleteTargetDir && !r.Overwrite {
		return fmt.Errorf("%s holds files that no ladle sink wrote, such as %s; add --adopt to replace them, or choose another directory",
			r.target, path.Join(files[0].Partition, files[0].Name))
	}
	return err
}

func (r *replay) open(ctx context.Context) (_ offsets.Position, err error) {
	if r.staging, err = r.publisher.newStagingDir(); err != nil {
		return offsets.Position{}, err
	}
	plain := &target{Config: r.Config, dir: r.staging.Dir, counts: r.counts}
	plain.Catalog = nil
	plain.publisher = &plainDirectory{target: plain, hidden: true}
	r.builder = newFollower(plain, r.plan)
	r.builder.layout = r.layout
	if r.builder.owner, _, err = plain.dir.Take(ctx, dataset.Absent); err != nil {
		return offsets.Position{}, err
	}
	return offsets.Position{}, r.builder.begin(ctx, false)
}

func (r *replay) write(lane int, b *schemas.Batch) error { return r.builder.write(lane, b) }

// commit leaves all merging to the end, since nobody reads the files before.
func (r *replay) commit(ctx context.Context, p offsets.Position) error {
	added, err := r.builder.store(ctx, p)
	if err == nil {
		err = r.builder.maintain(ctx, added, false)
	}
	return r.builder.explain(err)
}

func (r *replay) finish(ctx context.Context) error {
	if err := r.builder.finish(ctx); err != nil {
		return err
	}
	if err := r.checkHistoryRead(r.replaces); err != nil {
		return err
	}
	if err := r.keepSchema(ctx); err != nil {
		return err
	}
	return r.publisher.publishReplay(ctx, r)
}

// keepSchema gives a table that has no rows one empty file, as an import does.
func (r *replay) keepSchema(ctx context.Context) error {
	b := r.builder
	if files, err := b.dir.Files(b.manifest); err != nil || len(files)+len(r.layout.keys) > 0 {
		return err
	}
	if err := b.stage.addEmptyFile(); err != nil {
		return err
	}
	_, err := b.store(ctx, b.manifest.Position)
	return err
}

func (r *replay) close() error {
	if r.builder != nil {
		r.builder.lanes.close()
	}
	if r.staging == nil {
		return nil
	}
	return r.staging.Close()
}
