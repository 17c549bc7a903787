package batch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/source/files"
)

// sharedLabel is how both of a merge's directories were written. Their records say, or else the
// flags. A merge may not know which fields are times or binary, so it cannot convert either.
// isRecorded says that the text options come from a record, and so are complete.
func (c *MergeSpec) sharedLabel(ctx context.Context, env flags.Env, stated *text.Options) (shared dataset.Label, isRecorded bool, err error) {
	choice, err := c.Choice(env)
	if err != nil {
		return shared, false, err
	}
	var recorded dataset.Label
	labels := map[string]dataset.Label{}
	for _, dir := range []string{c.NewData, c.Onto} {
		label, hasFiles, err := files.LabelOf(ctx, env.Hadoop, dir)
		if err != nil {
			return shared, false, err
		}
		if hasFiles {
			labels[dir], recorded = label, recorded.Or(label)
		}
	}
	for dir, label := range labels {
		if labels[dir], err = completeLabel(dir, label, recorded, stated, choice); err != nil {
			return shared, false, err
		}
	}
	if shared, err = labels[c.NewData].Join(labels[c.Onto]); err != nil {
		return shared, false, fmt.Errorf("%s and %s were written with other format flags or in other zones (%s and %s), and a merge copies "+
			"fields as they are; import one of them again as the other was", c.NewData, c.Onto, labels[c.NewData], labels[c.Onto])
	}
	return shared, recorded.Text != nil, nil
}

// completeLabel fills in what a directory does not record, given what either does.
func completeLabel(dir string, own, either dataset.Label, stated *text.Options, choice timezone.Choice) (_ dataset.Label, err error) {
	if own.Text == nil && stated == nil && either.Text != nil && either.Text.Hive {
		return own, fmt.Errorf("%s has no record of how it was written, and the other directory has the escapes of a Hive table; "+
			"if Ladle or Hive wrote both for such a table, give --input-hive-text", dir)
	}
	own.Text = cmp.Or(own.Text, stated, either.Text)
	if own.Zone == nil && either.Zone != nil {
		own.Zone, err = choice.ForUnrecorded(dir)
	}
	if own.Zone == nil {
		own.Zone = choice.Given()
	}
	return own, err
}
