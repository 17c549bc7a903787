package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
)

// newAppender makes a job on a fixed partition of a catalog's table take turns with those on the whole.
func (c *catalogTable) newAppender() (*dataset.Appender, error) {
	a, err := c.dir.NewAppender()
	if err != nil {
		return a, err
	}
	a.InCatalog = true
	if c.prefix != "" {
		a.Within = c.tableDir().Path
	}
	return a, nil
}

// extend prepares the catalog's partitions to gain files, and adds the missing ones to dirs.
func (s *switcher) extend(ctx context.Context, dirs map[string]string, partitions []string) (err error) {
	from, locations := s.pathsOf(dirs, partitions), map[string]string{}
	for _, partition := range partitions {
		name := path.Join(s.prefix, partition)
		if _, listed := dirs[partition]; listed {
			locations[name] = ""
			continue
		}
		if dirs[partition], err = s.dirForNew(partition); err != nil {
			return err
		}
		if err := s.dir.FS.MkdirAll(s.dir.Abs(dirs[partition])); err != nil {
			return err
		}
		locations[name] = s.url(dirs[partition])
	}
	if len(locations) == 0 {
		return nil
	}
	// To drop their statistics, it writes the partitions back as it read them.
	return s.record(ctx, from, s.pathsOf(dirs, partitions), func() error { return s.Catalog.Extend(ctx, locations) })
}

// carryOver follows a switch. It appends to the table the files that came late into the
// directories that it left: from Hive's own INSERT, which takes no lock, or from an
// append that took the lock over while this process stood still.
func (c *catalogTable) carryOver(ctx context.Context, left map[string]string, known []dataset.File) error {
	a, err := c.newAppender()
	if err != nil {
		return err
	}
	var retired []string
	noneLate := false
	err = a.Commit(ctx, func() (moves []dataset.Move, err error) {
		calls, err := c.newSwitcher(ctx, a)
		if err != nil {
			return nil, err
		}
		dirs, err := c.dirs(ctx)
		if err != nil {
			return nil, err
		}
		late, err := c.lateFiles(left, dirs, known)
		if err != nil {
			return nil, err
		}
		noneLate = len(late) == 0
		if err := calls.extend(ctx, dirs, slices.Collect(maps.Keys(late))); err != nil {
			return nil, err
		}
		copies := newStage(c.target, nil, func(name string) (string, error) { return a.Path(name), nil })
		for partition, files := range late {
			move := dataset.Move{Dir: dirs[partition]}
			first, err := c.dir.NextPart(move.Dir)
			if err != nil {
				return nil, err
			}
			for i, file := range files {
				name, err := copies.copyOf(file)
				if err != nil {
					return nil, err
				}
				move.Add = append(move.Add, dataset.Staged{From: name, Name: dataset.PartName("m", first+i, labelledExtension(file.Name))})
			}
			moves, retired = append(moves, move), append(retired, left[partition])
		}
		return moves, nil
	})
	closed := a.Close() // if the lock stays, the next job takes it over
	if err != nil && !noneLate {
		// As text, since a transient error would run the job again.
		return errors.New(fmt.Sprint(c, " was switched, but it may lack rows that another job added just then; check it with ladle verify: ",
			errors.Join(err, closed)))
	}
	_ = c.dir.Retire(retired, c.RetainReplaced) // or else they only take space
	return nil
}

// lateFiles lists, by partition, the unknown files in those directories that are no longer in use.
func (c *catalogTable) lateFiles(left, inUse map[string]string, known []dataset.File) (map[string][]dataset.File, error) {
	left = maps.Clone(left)
	maps.DeleteFunc(left, func(partition, dir string) bool {
		current, listed := inUse[partition]
		return listed && current == dir
	})
	files, err := c.dir.FilesIn(left)
	seen, late := map[string]bool{}, map[string][]dataset.File{}
	for _, file := range known {
		seen[file.Path] = true
	}
	for _, file := range files {
		if !seen[file.Path] {
			late[file.Partition] = append(late[file.Partition], file)
		}
	}
	return late, err
}
