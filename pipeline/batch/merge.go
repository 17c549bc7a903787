package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/schemas"
	sinkfiles "github.com/ladle-cdc/ladle/sink/files"
	"github.com/ladle-cdc/ladle/source/files"
)

// MergeSpec says which two directories to combine.
type MergeSpec struct {
	NewData   string     `required:"" path:"local" placeholder:"PATH" help:"Directory whose rows win."`
	Onto      string     `required:"" path:"local" placeholder:"PATH" help:"Directory with the older rows."`
	TargetDir string     `required:"" path:"hadoop" placeholder:"PATH" help:"New directory for the result."`
	MergeKey  flags.List `required:"" placeholder:"A,B" help:"Columns that identify a row."`
	JarFile   string     `path:"local" placeholder:"PATH" help:"For text: BINDIR/CLASS.jar, from the import's --bindir and --class-name."`
	Columns   flags.List `placeholder:"A,B" help:"Or, for text: the names of its fields."`
	ClassName string     `hidden:""`
	flags.Delimiters
	InputHiveText *bool `help:"Files with no record of Ladle's have a Hive table's escapes."`
	flags.Zone
}

// Merge combines two directories into one row for each key.
func (s Session) Merge(ctx context.Context, c *MergeSpec) error {
	// One lane keeps the files' order, so that the last of a key's rows wins.
	read := files.Config{Dir: c.NewData, Hadoop: s.Env.Hadoop, Lanes: 1}
	described, err := sqoop.ReadRecord(c.JarFile)
	switch {
	case err != nil:
		return err
	case described != nil && len(c.Columns) == 0:
		read.Table, read.Format = described.Table, described.Format
	default:
		read.Table = textColumns(c.Columns)
	}
	hasFlags := c.Delimiters != (flags.Delimiters{})
	if hasFlags {
		if read.Format.Text, err = c.Options("--"); err != nil {
			return err
		}
	}
	var stated *text.Options
	if hasFlags || c.InputHiveText != nil || described != nil && len(c.Columns) == 0 {
		stated = new(flags.WithHiveText(read.Format.Text, c.InputHiveText))
	}
	label, isRecorded, err := c.sharedLabel(ctx, s.Env, stated)
	if err != nil {
		return err
	}
	if label.Text != nil {
		read.Format.Text = read.Format.Text.WrittenAs(*label.Text)
	}
	read.Zone.Default = label.Zone
	read.Format.Text.Header = new(false) // an import writes none
	spec, err := formatOf(ctx, read)
	if err != nil {
		return err
	}
	if spec.Kind.SelfDescribing() {
		read.Table = nil
	}
	source, err := files.New(read)
	if err != nil {
		return err
	}
	write := sinkfiles.Config{
		TargetDir: c.TargetDir, Onto: c.Onto, MergeKey: c.MergeKey, Zone: read.Zone, Hadoop: s.Env.Hadoop, Memory: s.Env.FileMemory,
	}
	write.CopiesFields = !isRecorded && !read.Format.Text.Hive
	if write.Format, err = spec.Format(); err != nil {
		return err
	}
	var sink *sinkfiles.Sink
	return s.execute(run.Task{Job: &pipeline.Job{
		Name:      c.TargetDir,
		NewSource: func() stream.Source { return source },
		NewSink: func() stream.Sink {
			sink = sinkfiles.New(write)
			if label.Zone != nil { // the fields' types may not show which are instants
				sink.RequireZone()
			}
			return sink
		},
	}, Complete: func(summary *run.Summary) error {
		summary.Bytes = sink.FileBytes()
		return nil
	}})
}

// formatOf looks at the new files, whose format the result takes.
func formatOf(ctx context.Context, read files.Config) (choose.Spec, error) {
	source, err := files.New(read)
	if err != nil {
		return choose.Spec{}, err
	}
	defer source.Close()
	if _, err = source.Open(ctx); err != nil && read.Table == nil && !fault.IsTransient(err) && !errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; for text, list the fields with --columns, or give --jar-file BINDIR/CLASS.jar "+
			"after an import with --bindir BINDIR", err)
	}
	return source.Format(), err
}

// textColumns takes every field as it is written, which a merge then keeps to the byte.
func textColumns(names []string) *schemas.Table {
	if len(names) == 0 {
		return nil
	}
	t := &schemas.Table{Name: "--columns"}
	for _, name := range names {
		t.Columns = append(t.Columns, schemas.Column{Name: name, Type: schemas.Type{Kind: schemas.String}})
	}
	return t
}
