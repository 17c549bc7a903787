package partfiles

import (
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/schemas"
)

// Layout says how rows become the contents of data files.
type Layout struct {
	Format format.Format
	// Table describes the rows that are written, and FileTable those in the files. Each
	// column of FileTable is filled from the column of exactly that name, or with NULL.
	Table, FileTable *schemas.Table
	// Zone relates instants to wall-clock times, where the two tables differ in that.
	Zone *schemas.Zone
	// Round lets numbers be rounded into columns that are floats.
	Round bool
	// NewCheck, if set, gives each goroutine a function that may refuse rows of FileTable.
	NewCheck func() func(*schemas.Batch) error
	// NewPartitioner is nil for a table without partitions. Its rows are those of Table.
	NewPartitioner func() Partitioner
}

// Converter turns rows of a layout's Table into rows of its FileTable. Each goroutine needs its own.
type Converter struct {
	projection *schemas.Projection
	check      func(*schemas.Batch) error
}

// NewConverter makes one goroutine's Converter.
func (l *Layout) NewConverter() *Converter {
	c := &Converter{projection: schemas.NewProjection(l.Table, l.FileTable).In(l.Zone)}
	c.projection.Round = l.Round
	if l.NewCheck != nil {
		c.check = l.NewCheck()
	}
	return c
}

// Apply gives a batch that lasts until the next call.
func (c *Converter) Apply(b *schemas.Batch) (*schemas.Batch, error) {
	converted, err := c.projection.Apply(b)
	if err == nil && c.check != nil {
		err = c.check(converted)
	}
	return converted, err
}
