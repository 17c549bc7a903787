package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/glob"
)

// locate shares one connection among the locations of a file system.
func (s *Source) locate(ctx context.Context, location string) (dataset.Dir, error) {
	for _, system := range s.systems {
		if rest, ok := strings.CutPrefix(location, system.URL("/")); ok {
			return dataset.Dir{FS: system, Path: path.Join("/", rest)}, nil
		}
	}
	system, name, err := s.config.Hadoop.Open(ctx, location)
	if err == nil {
		s.systems = append(s.systems, system)
	}
	return dataset.Dir{FS: system, Path: name}, err
}

// newFile names a local file as users do, without file://.
func newFile(system fs.FS, found dataset.File) *file {
	name := strings.TrimPrefix(system.URL(path.Join(path.Dir(found.Path), found.Name)), "file://")
	return &file{system: system, path: found.Path, name: name, size: found.Size}
}

func (s *Source) findInDir(ctx context.Context) error {
	dir, err := s.locate(ctx, s.config.Dir)
	if err != nil {
		return err
	}
	if dir, err = dir.Swapping(); err != nil {
		return err
	}
	matches, err := expand(dir.FS, dir.Path)
	if err != nil {
		return err
	}
	if len(matches) == 0 {
		return fmt.Errorf("%s does not exist; check the path, and start it with file:// or hdfs:// to choose the file system", dir)
	}
	for _, match := range matches {
		if err := s.findIn(dataset.Dir{FS: dir.FS, Path: match}); err != nil {
			return err
		}
	}
	return nil
}

// expand gives a path that exists, or else the visible ones that it matches as a pattern.
func expand(system fs.FS, pattern string) ([]string, error) {
	if _, err := system.Stat(pattern); !errors.Is(err, fs.ErrNotExist) {
		return []string{pattern}, err
	}
	if !glob.Is(pattern) {
		return nil, nil
	}
	parents, err := expand(system, path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, parent := range parents {
		if info, err := system.Stat(parent); err != nil {
			return nil, err
		} else if !info.IsDir {
			continue
		}
		entries, err := system.List(parent)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if glob.Match(path.Base(pattern), entry.Name) && entry.Name[0] != '_' && entry.Name[0] != '.' {
				matches = append(matches, path.Join(parent, entry.Name))
			}
		}
	}
	return matches, nil
}

// findIn adds a file, or the files in a directory.
func (s *Source) findIn(dir dataset.Dir) error {
	info, err := dir.FS.Stat(dir.Path)
	if err != nil {
		return err
	}
	home, err := keptHome(dir, info.IsDir)
	if err != nil {
		return err
	}
	if home.Path != "" {
		return s.findInKept(home, dir.Path)
	}
	found := []dataset.File{{Path: dir.Path, Name: info.Name, Size: info.Size}}
	if info.IsDir {
		if found, err = dir.Files(nil); err != nil {
			return err
		}
	}
	checked := map[string]bool{"": true}
	for _, data := range found {
		if strings.HasSuffix(data.Name, "._COPYING_") { // as hdfs dfs -put names a file until it is whole
			return fmt.Errorf("%s is still being copied; run again when it is whole, or delete it", dir.FS.URL(data.Path))
		}
		if data.Size == 0 {
			continue
		}
		f := newFile(dir.FS, data)
		f.spec = s.config.Format
		if f.partition, err = dataset.ParsePartition(data.Partition); err != nil {
			return fmt.Errorf("%s: %w; read that directory by itself, or move it away", dir, err)
		}
		for below := data.Partition; below != "." && !checked[below]; below = path.Dir(below) {
			checked[below] = true
			inner := dataset.Dir{FS: dir.FS, Path: dir.Abs(below)}
			if owned, err := inner.Owned(); err != nil || owned {
				return cmp.Or(err, fmt.Errorf("%s is kept by a ladle sink; read it by itself, or with a pattern such as %s/*", inner, dir))
			}
		}
		s.files = append(s.files, f)
	}
	return nil
}

func (s *Source) findInHive(ctx context.Context) error {
	homes := map[string]*keptFiles{} // by the parent of a location
	for _, location := range s.config.Hive.Dirs {
		dir, err := s.locate(ctx, location.Location)
		if err != nil {
			return err
		}
		parent := dir.FS.URL(path.Dir(dir.Path))
		kept, known := homes[parent]
		if !known {
			if kept, err = s.keeperOf(dir); err != nil {
				return err
			}
			homes[parent] = kept
		}
		found, err := dir.Files(nil) // as in Hive, a missing directory has no rows
		if err != nil {
			return err
		}
		for _, data := range found {
			if data.Size == 0 {
				continue
			}
			f := newFile(dir.FS, data)
			f.spec, f.partition, f.declared, f.label.Zone = location.Spec, location.Partition, location.Table, location.Zone
			f.unreadable = slices.Clone(location.Unreadable)
			if kept != nil {
				f.label.Zone = cmp.Or(f.label.Zone, keptZone(kept.Manifest))
			}
			s.files = append(s.files, f)
			if kept != nil {
				if err := kept.watch(f); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
