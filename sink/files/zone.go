package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// existingRows is what is known of the rows that a target holds.
type existingRows struct {
	dataset.Label
	stays bool // there are rows, and the new ones join them
}

// writesWallTimes reports whether an instant goes where no zone is kept: into text, Hive's TIMESTAMP or a partition's name.
func (l *layout) writesWallTimes() bool {
	isInstant := func(t *schemas.Table, name string) bool {
		i := t.Index(name)
		return i >= 0 && t.Columns[i].Kind.IsZoned()
	}
	return slices.ContainsFunc(l.Columns, func(c schemas.Column) bool {
		return isInstant(l.Table, c.Name) && (c.Kind.IsZoned() && !l.spec.Kind.SelfDescribing() || schemas.NeedsZone(schemas.Timestamp, c.Kind))
	}) || slices.ContainsFunc(l.keys, func(k dataset.Key) bool { return k.Unit != "" && isInstant(l.whole, k.Column) })
}

// label chooses the layout's zone, and refuses files that could not be read like those that stay.
func (t *target) label(ctx context.Context, l *layout, stored *dataset.Manifest) error {
	l.zoneMatters = t.needsZone || l.writesWallTimes()
	matters, isText := l.zoneMatters, !l.spec.Kind.SelfDescribing()
	was, err := t.findExistingRows(ctx, l, stored)
	if err != nil {
		return err
	}
	wayToChange := "write to a new directory or table"
	if stored != nil {
		wayToChange = "rebuild it with ladle replay and the new zone" + remedy.ReplayEffect
	}
	switch {
	case was.stays && !matters:
		l.Zone = was.Zone
	case was.stays && was.Zone == nil:
		l.Zone, err = t.Zone.ForUnrecorded(t.String())
	case was.stays:
		l.Zone, err = t.Zone.ForExisting(was.Zone, t.String(), wayToChange)
	case matters:
		l.Zone, err = t.Zone.ForNew(was.Zone)
	case isText:
		l.Zone = t.Zone.Given()
	}
	if err != nil {
		return err
	}
	l.spec.Zone, l.label = l.Zone, dataset.Label{Zone: l.Zone}
	if isText {
		l.spec.Text.Zone = l.Zone.OrNil()
		if l.Format, err = l.spec.Format(); err != nil {
			return err
		}
	}
	if isText && !t.CopiesFields {
		l.label.Text = new(l.spec.Text)
	}
	return t.publisher.placeLabel(l, was, stored)
}

// findExistingRows lists files only where no manifest or catalog settles the matter.
func (t *target) findExistingRows(ctx context.Context, l *layout, stored *dataset.Manifest) (was existingRows, err error) {
	switch {
	case stored != nil:
		was.Zone, was.stays = stored.Format.Zone, true
		if was.Zone == nil && l.zoneMatters {
			was.Zone = schemas.UTC // as every sink was before zones were recorded
		}
		return was, nil
	case t.Replay:
		was.Zone = l.RecordedZone
		if replaced, _ := t.dir.Peek(); replaced != nil && l.zoneMatters { // a damaged manifest is one reason to replay
			was.Zone = cmp.Or(replaced.Format.Zone, schemas.UTC)
		}
	default:
		if was, err = t.publisher.existingRows(ctx, l); err != nil {
			return was, err
		}
	}
	if !was.stays && l.HasOtherPartitions != nil {
		if was.stays, err = l.HasOtherPartitions(ctx); err != nil {
			return was, err
		}
	}
	if was.stays && was.Zone == nil && l.MadeByLadle && l.zoneMatters {
		was.Zone = schemas.UTC
	}
	return was, nil
}

// rowsInFiles is what the existing files show. Their labels count only if no zone is recorded elsewhere.
func (t *target) rowsInFiles(ctx context.Context, recorded *schemas.Zone) (was existingRows, err error) {
	files, err := t.publisher.existingFiles(ctx)
	if err != nil {
		return was, err
	}
	files = slices.DeleteFunc(files, func(f dataset.File) bool { return f.Size == 0 })
	was.Zone, was.stays = recorded, len(files) > 0
	if recorded == nil {
		was.Label, err = t.dir.LabelOf(files)
	}
	return was, err
}

// extension ends the names of the layout's files.
func (l *layout) extension() string { return l.suffix + l.Format.Extension() }

// labelledExtension is the end of a file's name that a copy must keep.
func labelledExtension(name string) string {
	label := dataset.LabelSuffix(name)
	return label + path.Ext(strings.Replace(name, label, "", 1))
}

// readingZone is for files of other writers, such as Sqoop's Avro, whose times are all instants.
func (t *target) readingZone(l *layout) (*schemas.Zone, error) {
	if l.Zone != nil || !l.merges || !l.spec.Kind.SelfDescribing() {
		return l.Zone, nil
	}
	return t.Zone.ForReading()
}

// RequireZone says that the rows depend on a zone, whatever the format. It comes before Check.
func (s *Sink) RequireZone() { s.config.needsZone = true }

// Zone is the zone that the files are written in. It follows Check, and is nil where none matters.
func (s *Sink) Zone() *schemas.Zone {
	if im, ok := s.job.(*importer); ok {
		return im.layout.Zone
	}
	return nil
}
