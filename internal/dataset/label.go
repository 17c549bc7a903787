package dataset

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/schemas"
)

// Label records what files cannot say of themselves. It is spelled in a name, so
// that every way of copying keeps it, and joining a directory's files adds nothing:
//
//	_ladle1~text~fields-09~zone-Asia@Shanghai   an empty file, for its directory and the partitions below
//	part-m-00000.ladle1~hive~zone-UTC.gz        a file of a Hive table, or with times that are not in UTC, for itself
type Label struct {
	Text *text.Options // the delimiters, escapes and NULL words; nil if not known
	Zone *schemas.Zone // nil if not known
}

const (
	labelVersion = 1
	// mostDialectBytes leaves room in a name for a zone, and for a part's own name and extension.
	mostDialectBytes = 160
)

var labelPattern = regexp.MustCompile(`(?:^_|\.)ladle(\d+)~([^.]+)`)

// dialectParts lists the options that a label holds, other than those that are a word alone.
func dialectParts(o *text.Options) (chars map[string]*string, nulls map[string]**string) {
	return map[string]*string{"fields": &o.Fields, "lines": &o.Lines, "quote": &o.Enclose, "escape": &o.Escape},
		map[string]**string{"null": &o.NullString, "nullother": &o.NullNonString}
}

// Dialect spells the text options. It is empty if they are not known, or their NULL words are too long for a name.
func (l Label) Dialect() string {
	if l.Text == nil {
		return ""
	}
	o, kind := *l.Text, "text"
	if o.Hive {
		o, kind = withoutHiveDefaults(o), "hive"
	}
	var parts []string
	chars, nulls := dialectParts(&o)
	for name, char := range chars {
		if *char != "" {
			parts = append(parts, fmt.Sprintf("~%s-%x", name, *char))
		}
	}
	for name, word := range nulls {
		if *word != nil {
			parts = append(parts, fmt.Sprintf("~%s-%x", name, **word))
		}
	}
	if o.MySQL {
		parts = append(parts, "~mysql")
	}
	if o.EncloseAll {
		parts = append(parts, "~quoteall")
	}
	slices.Sort(parts)
	if dialect := kind + strings.Join(parts, ""); len(dialect) <= mostDialectBytes {
		return dialect
	}
	return ""
}

func withoutHiveDefaults(o text.Options) text.Options {
	if o.Fields == "\x01" {
		o.Fields = ""
	}
	o.Escape = cmp.Or(o.Escape, text.None)
	if o.Escape == text.HiveOptions().Escape {
		o.Escape = ""
	}
	if o.NullString != nil && *o.NullString == `\N` {
		o.NullString = nil
	}
	o.NullNonString = nil // a table has one word
	return o
}

// String is empty for a label that says nothing.
func (l Label) String() string {
	var spelled string
	if dialect := l.Dialect(); dialect != "" {
		spelled = "~" + dialect
	}
	if l.Zone != nil {
		spelled += "~zone-" + strings.NewReplacer("/", "@", ":", "").Replace(l.Zone.String())
	}
	if spelled == "" {
		return ""
	}
	return "ladle" + strconv.Itoa(labelVersion) + spelled
}

// FileName is that of the empty file that labels a directory, or "".
func (l Label) FileName() string { return prefixed("_", l.String()) }

// Suffix goes between a data file's name and its extension.
func (l Label) Suffix() string { return prefixed(".", l.String()) }

func prefixed(prefix, name string) string {
	if name == "" {
		return ""
	}
	return prefix + name
}

// LabelSuffix is the Suffix in a data file's name, or "".
func LabelSuffix(name string) string { return labelPattern.FindString(name) }

// ParseLabel reads the label in a file's name, which may have none.
func ParseLabel(name string) (l Label, err error) {
	match := labelPattern.FindStringSubmatch(name)
	if match == nil {
		return l, nil
	}
	written, _ := strconv.Atoi(match[1]) // too many digits give the greatest int
	if err := formatversion.Check("the name "+name, written, labelVersion); err != nil {
		return l, err
	}
	for part := range strings.SplitSeq(match[2], "~") {
		if err := l.add(part); err != nil {
			return l, fmt.Errorf("the name %s should say how Ladle wrote the files, but %w; give the file its old name", name, err)
		}
	}
	if l.Text != nil && l.Text.Hive {
		l.Text.NullNonString = l.Text.NullString
	}
	return l, nil
}

func (l *Label) add(part string) (err error) {
	key, value, _ := strings.Cut(part, "-")
	switch {
	case key == "zone":
		l.Zone, err = schemas.LoadZone(strings.ReplaceAll(value, "@", "/"))
		return err
	case part == "text":
		l.Text = new(text.Options)
		return nil
	case part == "hive":
		l.Text = new(text.HiveOptions())
		return nil
	}
	decoded, err := hex.DecodeString(value)
	if l.Text == nil || err != nil {
		return fmt.Errorf("%q is not known", part)
	}
	switch chars, nulls := dialectParts(l.Text); {
	case part == "mysql":
		l.Text.MySQL = true
	case part == "quoteall":
		l.Text.EncloseAll = true
	case chars[key] != nil:
		*chars[key] = string(decoded)
	case nulls[key] != nil:
		*nulls[key] = new(string(decoded))
	default:
		return fmt.Errorf("%q is not known", part)
	}
	return nil
}

// Or fills in from another label what this one does not say.
func (l Label) Or(other Label) Label {
	return Label{Text: cmp.Or(l.Text, other.Text), Zone: cmp.Or(l.Zone, other.Zone)}
}

// Join is Or for the labels of files that are to be read alike. It refuses two that disagree.
func (l Label) Join(other Label) (Label, error) {
	if l.Text != nil && other.Text != nil && l.Dialect() != other.Dialect() || l.Zone != nil && other.Zone != nil && !l.Zone.Equal(other.Zone) {
		return l, fmt.Errorf("its files were written in two ways (%s and %s); keep each kind in a directory of its own", l, other)
	}
	return l.Or(other), nil
}

// OwnLabel is what the label files in the directory itself say. It also gives their names.
func (d Dir) OwnLabel() (label Label, names []string, err error) {
	entries, err := d.list("")
	for _, entry := range entries {
		if entry.IsDir || !isHidden(entry) || entry.Name[0] == '.' { // such as Hadoop's checksum of a labelled file
			continue
		}
		found, err := ParseLabel(entry.Name)
		if err == nil {
			label, err = label.Join(found)
		}
		if err != nil {
			return label, nil, fmt.Errorf("%s: %w", d, err)
		}
		if found != (Label{}) {
			names = append(names, entry.Name)
		}
	}
	return label, names, err
}

// Labels finds the labels of files, and lists each directory once.
type Labels map[string]Label

// Of is a file's own label, or else that of its directory, or of the one whose partition that is.
func (known Labels) Of(d Dir, file File) (Label, error) {
	own, err := ParseLabel(file.Name)
	if err != nil || own != (Label{}) {
		return own, err
	}
	label, err := known.ofDir(Dir{d.FS, path.Dir(file.Path)})
	if !strings.HasPrefix(file.Name, "part-") { // someone else put it there
		label.Text = nil
	}
	return label, err
}

func (known Labels) ofDir(d Dir) (Label, error) {
	if label, ok := known[d.String()]; ok {
		return label, nil
	}
	label, _, err := d.OwnLabel()
	if err == nil && label == (Label{}) && strings.Contains(path.Base(d.Path), "=") {
		label, err = known.ofDir(Dir{d.FS, path.Dir(d.Path)})
	}
	if errors.Is(err, os.ErrPermission) { // a file may be readable where its directory is not
		err = nil
	}
	known[d.String()] = label
	return label, err
}

// LabelOf is what the labels of some files agree on.
func (d Dir) LabelOf(files []File) (all Label, err error) {
	known := Labels{}
	for _, file := range files {
		label, err := known.Of(d, file)
		if err != nil {
			return all, err
		}
		if all, err = all.Join(label); err != nil {
			return all, fmt.Errorf("%s: %w", d, err)
		}
	}
	return all, nil
}

// InZone is a format whose files Dir.Read converts in that zone, where they have instants and the table has none, or the reverse.
type InZone struct {
	format.Format
	Zone *schemas.Zone
}
