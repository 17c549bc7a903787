package partfiles

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/schemas"
)

// limits bound the rows that wait for their partition's file, in bytes.
type limits struct {
	spool   int   // in memory, over all lanes
	spilled int64 // on the local disk, in one lane
	busy    int64 // of one partition, before it gets the lane's open file
}

func defaultLimits() limits { return limits{spool: 24 << 20, spilled: 2 << 30, busy: 4 << 20} }

// Router writes one goroutine's rows into the files of their partitions. It keeps
// one file open, for the busiest partition. Rows of the others wait in a spool,
// so that each partition gets one file however the rows are mixed.
type Router struct {
	stage       *Stage
	converter   *Converter
	partitioner Partitioner // nil without partitions
	spool       *Spool
	waiting     map[string]*Run // by partition
	open        *RollingWriter
	idle        int64 // bytes routed since the open partition last had a row
	batch       schemas.Batch
}

// NewRouter makes a router that is the stage's only lane.
func (s *Stage) NewRouter(layout *Layout) *Router { return s.newRouter(layout, 0, s.limits.spool) }

func (s *Stage) newRouter(layout *Layout, lane, spoolBytes int) *Router {
	r := &Router{
		stage: s, converter: layout.NewConverter(), spool: s.config.Memory.NewSpool(spoolBytes), waiting: map[string]*Run{},
		open: s.NewRollingWriter(layout.Format, layout.FileTable, ""), batch: schemas.Batch{Table: layout.FileTable},
	}
	r.open.lane = lane
	if layout.NewPartitioner != nil {
		r.partitioner = layout.NewPartitioner()
	}
	return r
}

// Write takes rows of the layout's Table.
func (r *Router) Write(b *schemas.Batch) error {
	converted, err := r.converter.Apply(b)
	if err != nil {
		return err
	}
	r.stage.config.Counts.Lossy.Add(int64(converted.Lossy - b.Lossy))
	if r.partitioner == nil {
		return r.open.Write(converted)
	}
	busy, err := r.route(b, converted)
	if err != nil {
		return err
	}
	r.idle += int64(len(converted.Data))
	if r.batch.Len() > 0 {
		r.idle = 0
	}
	if err := r.open.Write(&r.batch); err != nil {
		return err
	}
	switch limits := r.stage.limits; {
	case len(r.waiting) > maxPartitions:
		return fmt.Errorf("the rows fall into more than %d partitions; choose coarser keys for --partition-by", maxPartitions)
	case r.spool.size > limits.spilled:
		return r.Flush()
	case busy != "" && r.idle >= limits.busy:
		return r.SwitchTo(busy)
	}
	return nil
}

// route puts the open partition's rows in r.batch, and the others in the spool. It names a partition that has many waiting, if any.
func (r *Router) route(b, converted *schemas.Batch) (busy string, err error) {
	r.batch.Reset()
	var last string
	var waiting *Run
	for i := range b.Len() {
		partition, err := r.partitioner.Partition(b, i)
		if err != nil {
			return "", err
		}
		if partition == r.open.partition {
			r.batch.Data = append(r.batch.Data, converted.Row(i)...)
			r.batch.EndRow()
			continue
		}
		if waiting == nil || partition != last {
			last, waiting = partition, r.waiting[partition]
		}
		if waiting == nil {
			waiting = new(Run)
			r.waiting[partition] = waiting
		}
		if err := r.spool.Add(waiting, converted.Row(i)); err != nil {
			return "", err
		}
		if waiting.size >= r.stage.limits.busy {
			busy = partition
		}
	}
	return busy, nil
}

// SwitchTo gives a partition the open file, beginning with its waiting rows.
func (r *Router) SwitchTo(partition string) error {
	if partition == r.open.partition {
		return nil
	}
	if err := r.open.End(nil); err != nil {
		return err
	}
	waiting := r.waiting[partition]
	delete(r.waiting, partition)
	r.open.partition, r.idle = partition, 0
	return r.drain(cmp.Or(waiting, new(Run)), r.open)
}

// WriteStored takes rows of the layout's FileTable, such as those of a file that is being
// rewritten. They go to the partition of the SwitchTo just before.
func (r *Router) WriteStored(b *schemas.Batch) error { return r.open.Write(b) }

func (r *Router) drain(waiting *Run, to *RollingWriter) error {
	b := schemas.NewBatch(to.table)
	defer b.Release()
	err := r.spool.Drain(waiting, func(row []byte) error {
		b.Data = append(b.Data, row...)
		b.EndRow()
		if !b.Full() {
			return nil
		}
		defer b.Reset()
		return to.Write(b)
	})
	if err != nil {
		return err
	}
	return to.Write(b)
}

// Flush finishes the files of all rows so far. Small ones are written several at once.
func (r *Router) Flush() error {
	for partition, waiting := range r.waiting {
		if waiting.size > r.stage.limits.busy/4 {
			if err := r.SwitchTo(partition); err != nil {
				return err
			}
		}
	}
	if err := r.open.End(nil); err != nil {
		return err
	}
	group, failed := errgroup.WithContext(context.Background())
	for partition, waiting := range r.waiting {
		if failed.Err() != nil {
			break
		}
		r.stage.smallFiles <- struct{}{}
		group.Go(func() error {
			defer func() { <-r.stage.smallFiles }()
			small := r.stage.NewRollingWriter(r.open.format, r.open.table, partition)
			small.lane = r.open.lane
			return small.End(r.drain(waiting, small))
		})
	}
	defer r.Close()
	return group.Wait()
}

// Close drops the rows that are not in a finished file. The router may be used again.
func (r *Router) Close() {
	_ = r.open.End(context.Canceled) // which gives that error back
	r.open.partition = ""
	r.spool.Close()
	clear(r.waiting)
}
