package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/schemas"
)

// applyLabels lets the records of how files were written take the place of the flags.
func (s *Source) applyLabels() error {
	known, flag := dataset.Labels{}, s.config.Zone.Flag
	var otherText, otherZone *file
	for _, f := range s.files {
		if f.label.Zone == nil || dataset.LabelSuffix(f.name) != "" {
			label, err := known.Of(dataset.Dir{FS: f.system}, dataset.File{Path: f.path, Name: path.Base(f.name)})
			if err != nil {
				return err
			}
			f.label = label.Or(f.label)
		}
		if f.label.Text != nil && f.declared == nil { // else a manifest or the metastore has the last word
			if f.spec.Text.Contradicts(*f.label.Text) {
				otherText = f
			}
			f.spec.Text = f.spec.Text.WrittenAs(*f.label.Text)
		}
		if flag != nil && f.label.Zone != nil && !flag.Equal(f.label.Zone) {
			otherZone = f
		}
	}
	if otherText != nil {
		slog.Warn("the file is read as Ladle wrote it, and not by the delimiter and NULL flags", "file", otherText.name, "record", otherText.label.String())
	}
	if otherZone != nil {
		slog.Warn("the file is read in the zone that Ladle wrote it in, and not in that of --time-zone", "file", otherZone.name, "zone", otherZone.label.Zone.String())
	}
	return nil
}

// keptZone is the zone that a sink writes in, or nil where it has needed none.
func keptZone(m *dataset.Manifest) *schemas.Zone {
	hasInstants := slices.ContainsFunc(m.Table.Columns, func(c schemas.Column) bool { return c.Kind.IsZoned() })
	if m.Format.Zone == nil && hasInstants && (m.Catalog != "" || !m.Format.Kind.SelfDescribing()) {
		return schemas.UTC // as every sink was before zones were recorded
	}
	return m.Format.Zone
}

// zoneOf may give a schemas.UnknownZone.
func (s *Source) zoneOf(f *file) (*schemas.Zone, error) {
	if f.label.Zone != nil {
		return f.label.Zone, nil
	}
	return s.unrecordedZone()
}

// setZone gives a file's reader the zone to take its times in.
func (s *Source) setZone(f *file) error {
	f.zone = func() *schemas.Zone {
		zone, err := s.zoneOf(f)
		if err != nil {
			return schemas.UnknownZone(fmt.Errorf("%w, and the session's cannot be read: %w", schemas.ErrUnknownZone, err))
		}
		return zone
	}
	zone := cmp.Or(f.label.Zone, s.config.Zone.Given())
	columns := cmp.Or(f.declared, s.config.Table)
	if columns != nil && !f.spec.Kind.SelfDescribing() && slices.ContainsFunc(columns.Columns, func(c schemas.Column) bool { return c.Kind.IsTimestamp() }) {
		var err error
		if zone, err = s.zoneOf(f); err != nil {
			return err
		}
	}
	f.spec.Text.Zone = zone.OrNil()
	return nil
}

// rezone gives a file's column the target's type where a zone other than UTC lies between the
// two. The fitter then converts it, since the files may differ in their zones.
func (sh *shaper) rezone(l *layout, place int, c schemas.Column, f *file) (schemas.Column, error) {
	target := cmp.Or(sh.Target, sh.Table)
	if target == nil || !schemas.NeedsZone(c.Kind, target.Columns[place].Kind) {
		return c, nil
	}
	zone, err := sh.zoneOf(f)
	if err != nil || zone.IsUTC() {
		return c, err
	}
	if err := zone.Err(); err != nil && c.Kind != schemas.String { // strings may all have their offsets
		return c, fmt.Errorf("column %s is %s in %s and %s in %s, but %w", c.Name, c.Type, f.name, target.Columns[place].Type, target.Name, err)
	}
	l.zone = zone
	return schemas.Column{Name: c.Name, Type: target.Columns[place].Type}, nil
}

// unlessZoneless keeps a missing zone from passing for a fault of each row.
func unlessZoneless(reject func(*schemas.BadRow) error) func(*schemas.BadRow) error {
	if reject == nil {
		return nil
	}
	return func(row *schemas.BadRow) error {
		if errors.Is(row, schemas.ErrUnknownZone) {
			return row
		}
		return reject(row)
	}
}

// LabelOf is what is recorded of all the files in a directory, a file or a pattern, and whether they hold anything.
func LabelOf(ctx context.Context, hadoop fs.Hadoop, dir string) (label dataset.Label, hasFiles bool, err error) {
	s := &Source{config: Config{Dir: dir, Hadoop: hadoop, AsTheyAre: true}}
	defer s.Close()
	if err := s.findInDir(ctx); err != nil {
		return label, false, err
	}
	if err := s.applyLabels(); err != nil {
		return label, false, err
	}
	for _, f := range s.files {
		if f.declared != nil && !f.spec.Kind.SelfDescribing() {
			f.label.Text = &f.spec.Text
		}
		if label, err = label.Join(f.label); err != nil {
			return label, true, fmt.Errorf("%s: %w", dir, err)
		}
	}
	return label, len(s.files) > 0, nil
}
