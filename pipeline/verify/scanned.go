package verify

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/source/files"
	"github.com/ladle-cdc/ladle/source/table"
)

// errMoved has a reading start again.
var errMoved = target.ErrMoved

// NewTarget gives the reader of a copy that a kind of target has found. The zone is for files that record none.
func NewTarget(found target.Copy, workers int, zone timezone.Choice) Target {
	switch {
	case found.Table != nil:
		return &Table{Database: found.Table.Database, Name: found.Table.Name, Workers: workers}
	case found.Files == nil:
		return Scanned{found.Reader}
	}
	reader := &Files{Config: files.Config{Dir: found.Files.Dir, Hadoop: found.Files.Hadoop, Lanes: workers, Zone: zone}}
	reader.Config.Format.Text = found.Files.Text
	if found.Files.Hive != nil {
		reader.Hive = func(ctx context.Context) (*files.HiveTable, error) {
			columns, directories, err := found.Files.Hive(ctx)
			return &files.HiveTable{Table: columns, Dirs: directories}, err
		}
	}
	return Scanned{reader}
}

// Scanned is a copy that can only be read whole, such as Files.
type Scanned struct{ target.Reader }

func (s Scanned) open(ctx context.Context, _ table.Config, candidates []*schemas.Table) (shape, error) {
	found, err := s.Open(ctx, candidates)
	return shape{Input: found.Input, name: found.Name, others: found.Others, zone: found.Zone}, err
}

func (s Scanned) progress(ctx context.Context) (progress, error) {
	now, err := s.Progress(ctx)
	return progress{fixed: now.Fixed, stored: now.Stored, uncommitted: now.Uncommitted}, err
}

func (s Scanned) read(ctx context.Context, r request) (carry bool, err error) {
	return s.Read(ctx, r.changes, r.newLane)
}
