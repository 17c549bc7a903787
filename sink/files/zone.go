package files

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/schemas"
)

// past is what is known of the rows that a target holds.
type past struct {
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
	matters, isText := t.needsZone || l.writesWallTimes(), !l.spec.Kind.SelfDescribing()
	was, err := t.lookBack(ctx, l, stored, matters)
	if err != nil {
		return err
	}
	wayToChange := "write to a new directory or table"
	if stored != nil {
		wayToChange = "rebuild it with ladle replay and the new zone"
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
	if t.Catalog != nil || l.spec.Text.Hive { // such files are often copied alone, and Sqoop's scripts do not depend on their names
		l.suffix = l.label.Suffix()
	}
	joinsImport := t.Catalog == nil && stored == nil && was.stays
	if joinsImport && was.Text == nil { // the flags may not be those of the files that stay
		l.label.Text = nil
	}
	if l.suffix == "" && matters && !l.Zone.IsUTC() { // a copy of the file alone would otherwise pass for UTC
		l.suffix = l.label.Suffix()
	}
	if !joinsImport {
		return nil
	}
	return t.checkLabel(was.Label, l.label)
}

func (t *target) checkLabel(was, now dataset.Label) error {
	if _, err := was.Join(now); err != nil {
		return fmt.Errorf("%s holds files that were written with other format flags or in another zone (%s, and now %s), so no reader "+
			"could take both; give the same flags as before, or choose another directory", t, was, now)
	}
	return nil
}

// lookBack lists files only where no manifest or catalog settles the matter.
func (t *target) lookBack(ctx context.Context, l *layout, stored *dataset.Manifest, matters bool) (was past, err error) {
	was.Zone = l.RecordedZone
	switch {
	case stored != nil:
		if was.Zone, was.stays = stored.Format.Zone, true; was.Zone == nil && matters {
			was.Zone = schemas.UTC // as every sink was before zones were recorded
		}
		return was, nil
	case t.Replay:
		if replaced, _ := t.dir.Peek(); replaced != nil && matters { // a damaged manifest is one reason to replay
			was.Zone = cmp.Or(replaced.Format.Zone, schemas.UTC)
		}
	case t.Catalog == nil && (t.DeleteTargetDir || t.Onto != ""):
	case t.Catalog != nil && !matters && t.Zone.Given() == nil, was.Zone != nil && (t.Zone.Flag == nil || t.Zone.Flag.Equal(was.Zone)):
		was.stays = true
		return was, nil
	case !t.Overwrite && (t.tableExists || !t.DeleteTargetDir):
		files, err := t.existingFiles(ctx)
		if err != nil {
			return was, err
		}
		files = slices.DeleteFunc(files, func(f dataset.File) bool { return f.Size == 0 })
		if was.stays = len(files) > 0; was.Zone == nil {
			if was.Label, err = t.dir.LabelOf(files); err != nil {
				return was, err
			}
		}
	}
	if !was.stays && l.HasOtherPartitions != nil {
		if was.stays, err = l.HasOtherPartitions(ctx); err != nil {
			return was, err
		}
	}
	if was.stays && was.Zone == nil && l.MadeByLadle && matters {
		was.Zone = schemas.UTC
	}
	return was, nil
}

// labelMove adds the label of a plain directory to an append, which holds the lock.
func (im *importer) labelMove(ctx context.Context) ([]dataset.Move, error) {
	name := im.layout.label.FileName()
	if im.Catalog != nil {
		return nil, nil
	}
	was, names, err := im.dir.OwnLabel()
	if err != nil || slices.Contains(names, name) {
		return nil, err
	}
	var move dataset.Move
	if conflict := im.checkLabel(was, im.layout.label); conflict != nil {
		files, err := im.existingFiles(ctx)
		if err != nil || slices.ContainsFunc(files, func(f dataset.File) bool { return f.Size > 0 }) {
			return nil, cmp.Or(err, conflict) // another append came first
		}
		move.Remove = names // their files are gone
	}
	if name == "" {
		return nil, nil
	}
	move.Add = []dataset.Staged{{From: "label", Name: name}}
	return []dataset.Move{move}, fs.WriteFile(im.dir.FS, im.appender.Path(move.Add[0].From), nil)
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
