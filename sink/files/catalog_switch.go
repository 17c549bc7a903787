package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/dataset"
)

const (
	// repairTimeout bounds the repair of a late call, which goes on also if the job is told to stop.
	repairTimeout = 2 * time.Minute
	// maxOpenSwitches bounds the records that killed jobs leave.
	maxOpenSwitches = 100
	// emptyPartitionDir is where partitions wait, without rows, on either side of a switch.
	emptyPartitionDir = dataset.DataDir + "/empty"
)

// switcher makes the catalog calls of an import or a compaction that holds the table's lock.
//
// The job may stand still at any point, lose the lock, and make its call after others have
// changed the table. So each call is recorded first. The next holder of the lock decides
// whether it came in time, and keeps a note of where its partitions belong from then on.
// A late call is undone by its own job, or if that is killed by the next one.
type switcher struct {
	*catalogTable
	lock *dataset.Appender
	open []dataset.Switch
}

// tableDir is the table's own directory, above any fixed partition.
func (c *catalogTable) tableDir() dataset.Dir {
	if c.prefix == "" {
		return c.dir
	}
	return dataset.Dir{FS: c.dir.FS, Path: strings.TrimSuffix(c.dir.Path, "/"+c.prefix)}
}

func (c *catalogTable) covers(partition string) bool {
	return c.prefix == "" || strings.HasPrefix(partition+"/", c.prefix+"/")
}

// pathsOf spells some partitions' directories as a dataset.Switch does.
func (c *catalogTable) pathsOf(dirs map[string]string, partitions []string) map[string]string {
	paths := map[string]string{}
	for _, partition := range partitions {
		name := path.Join(c.prefix, partition)
		paths[name] = ""
		if dir, listed := dirs[partition]; listed {
			paths[name] = c.dir.Abs(dir)
		}
	}
	return paths
}

// withoutLateCalls gives the paths that the catalog would show if no call had come late.
// A missing partition may have been dropped by a user, so that alone shows only the call named own.
func (c *catalogTable) withoutLateCalls(shown map[string]string, open []dataset.Switch, own string) map[string]string {
	right, empty := maps.Clone(shown), c.tableDir().Abs(emptyPartitionDir)
	for _, call := range open {
		late := false
		for partition, to := range call.To {
			now := shown[partition]
			if now == empty {
				right[partition] = ""
			}
			made := now == to && (to != "" || call.ID == own) || now == empty && to == ""
			late = late || made && to != call.Keep[partition] && c.covers(partition)
		}
		if late && call.Outcome != "" {
			maps.Copy(right, call.Keep)
		}
	}
	maps.DeleteFunc(right, func(partition, dir string) bool { return dir == "" || !c.covers(partition) })
	return right
}

// newSwitcher comes first after the lock is taken. It settles the calls of earlier holders.
func (c *catalogTable) newSwitcher(ctx context.Context, lock *dataset.Appender) (*switcher, error) {
	s := &switcher{catalogTable: c, lock: lock}
	return s, s.settle(ctx, "")
}

func (s *switcher) settle(ctx context.Context, own string) (err error) {
	if s.open, err = s.tableDir().Switches(); err != nil || len(s.open) == 0 {
		return err
	}
	_, exists, err := s.Catalog.Locate(ctx)
	if err != nil {
		return err
	}
	if !exists { // the calls were for a table that has been dropped
		s.open = nil
		return s.lock.StoreSwitches(nil)
	}
	shown, err := s.shownPaths(ctx)
	if err != nil {
		return err
	}
	right := s.withoutLateCalls(shown, s.open, own)
	for i := range s.open {
		s.decide(&s.open[i], right)
	}
	wrong := map[string]string{}
	for _, call := range s.open {
		for partition := range call.To {
			if !s.covers(partition) {
				continue
			}
			call.Keep[partition] = right[partition]
			if shown[partition] != right[partition] {
				wrong[partition] = right[partition]
			}
		}
	}
	if err := s.lock.StoreSwitches(s.open); err != nil || len(wrong) == 0 {
		return err
	}
	return s.switchPaths(ctx, wrong, wrong)
}

// decide gives a call its outcome, if it has none and concerns this job. What a call that landed left undone is added to right.
func (s *switcher) decide(call *dataset.Switch, right map[string]string) {
	if call.Outcome != "" {
		return
	}
	for partition, to := range call.To {
		switch {
		case !s.covers(partition):
		case right[partition] == to && to != call.Keep[partition]:
			call.Outcome, call.Keep = dataset.Landed, maps.Clone(call.To)
			maps.Copy(right, call.To)
			return
		default:
			call.Outcome = dataset.Refused
		}
	}
}

// switchDirs gives those partitions their directories in to, and drops the ones that have none there.
func (s *switcher) switchDirs(ctx context.Context, from, to map[string]string, partitions []string) error {
	return s.switchPaths(ctx, s.pathsOf(from, partitions), s.pathsOf(to, partitions))
}

func (s *switcher) switchPaths(ctx context.Context, from, to map[string]string) error {
	if len(to) == 0 {
		return nil
	}
	locations := map[string]string{}
	for partition, dir := range to {
		locations[partition] = ""
		if dir != "" {
			locations[partition] = s.dir.FS.URL(dir)
		}
	}
	return s.record(ctx, from, to, func() error {
		return s.whileLocked(ctx, func() error {
			if !s.lock.Holds() { // the wait for the catalog's lock may have been long
				return s.errOvertaken()
			}
			return s.Catalog.SetLocations(ctx, locations)
		})
	})
}

// apply is Catalog.Apply, which writes back the location that it read of a table without partitions.
func (s *switcher) apply(ctx context.Context, l Layout, dirs map[string]string) error {
	apply := func() error { return s.Catalog.Apply(ctx, l) }
	if _, exists := dirs[""]; !exists || s.prefix != "" {
		return apply()
	}
	paths := s.pathsOf(dirs, []string{""})
	return s.record(ctx, paths, paths, apply)
}

// record makes a call that leaves partitions at the paths in to.
func (s *switcher) record(ctx context.Context, from, to map[string]string, do func() error) error {
	call := dataset.Switch{ID: dataset.NewID(), To: to, Keep: from}
	s.open = s.open[max(len(s.open)-maxOpenSwitches, 0):]
	if err := s.lock.StoreSwitches(append(slices.Clone(s.open), call)); err != nil {
		if !s.lock.Holds() {
			return s.errOvertaken()
		}
		return err
	}
	err := do()
	if err == nil {
		for _, other := range s.open {
			for partition := range other.To {
				if dir, moved := to[partition]; moved {
					other.Keep[partition] = dir
				}
			}
		}
		if s.lock.StoreSwitches(s.open) == nil {
			return nil
		}
	}
	if s.lock.Holds() {
		return err // the record stays, for the next holder to settle
	}
	return s.repair(ctx, call)
}

// repair follows a call during which the lock was lost. It fails unless the call came in time.
func (s *switcher) repair(ctx context.Context, call dataset.Switch) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), repairTimeout)
	defer cancel()
	_ = s.lock.Close()    // the lock of a fixed partition may be left, and another job waiting for it
	_ = s.Catalog.Close() // the connection may have timed out
	outcome, err := s.settleOwn(ctx, call)
	switch {
	case err != nil:
		// As text, since a transient error would run the job again.
		return errors.New(fmt.Sprint("this job lost its turn while it switched ", s.target, ", and could not check the result; "+
			"run ladle compact on the table, which undoes a late switch, and then ladle verify: ", err))
	case outcome != dataset.Landed:
		return s.errOvertaken()
	}
	return nil
}

func (s *switcher) settleOwn(ctx context.Context, call dataset.Switch) (outcome dataset.Outcome, err error) {
	if owned, err := s.dir.Owned(); owned || err != nil {
		return dataset.Refused, errors.Join(err, s.restoreForSink(ctx, call))
	}
	lock, err := s.newAppender()
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }() // if the lock stays, the next job takes it over
	if err := lock.Lock(ctx); err != nil {
		return "", err
	}
	again := &switcher{catalogTable: s.catalogTable, lock: lock}
	if err := again.settle(ctx, call.ID); err != nil {
		return "", err
	}
	i := slices.IndexFunc(again.open, func(other dataset.Switch) bool { return other.ID == call.ID })
	if i < 0 {
		return dataset.Refused, nil
	}
	outcome = again.open[i].Outcome
	_ = lock.StoreSwitches(slices.Delete(again.open, i, i+1)) // a record that stays does no harm
	return outcome, nil
}

// restoreForSink undoes a call on a table that a sink has adopted meanwhile.
func (s *switcher) restoreForSink(ctx context.Context, call dataset.Switch) error {
	told, named := &dataset.Manifest{Dirs: map[string]string{}}, []string{}
	for name, dir := range call.To {
		partition := s.partitionOf(name)
		named = append(named, partition)
		if dir != "" {
			told.Dirs[partition] = s.dir.Rel(dir)
		}
	}
	return s.followOwner(told, named, func(newer *dataset.Manifest) error { return s.point(ctx, newer.Dirs, named, named) })
}

// settleSwitches settles what killed jobs left, for a job that may find nothing else to do.
func (c *catalogTable) settleSwitches(ctx context.Context) error {
	if open, err := c.tableDir().Switches(); err != nil || len(open) == 0 {
		return err
	}
	lock, err := c.newAppender()
	if err != nil {
		return err
	}
	err = lock.Lock(ctx)
	if err == nil {
		_, err = c.newSwitcher(ctx, lock)
	}
	return errors.Join(err, lock.Close())
}

// whileLocked makes a call under the catalog's own lock.
func (c *catalogTable) whileLocked(ctx context.Context, call func() error) error {
	unlock, err := c.Catalog.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return call()
}

// followOwner passes the owner's manifest to tell, until it says of those partitions what the catalog was last told.
func (c *catalogTable) followOwner(told *dataset.Manifest, named []string, tell func(*dataset.Manifest) error) error {
	for {
		newer, err := c.dir.Peek()
		if newer == nil || err != nil {
			return err
		}
		moved := func(partition string) bool {
			was, listed := told.Dirs[partition]
			is, kept := newer.Dirs[partition]
			return was != is || listed != kept
		}
		if !slices.ContainsFunc(named, moved) && newer.Live == told.Live {
			return nil
		}
		if err := tell(newer); err != nil {
			return err
		}
		told = newer
	}
}
