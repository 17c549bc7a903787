package files

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// StagesInTable reports whether dir, which Sqoop would delete and fill for Hive to
// load, is the directory of the table in config, or of its fixed partition. Deleting
// it then amounts to replacing their rows. Any other directory is left alone: Ladle
// writes straight to the table, so what lies there is someone else's.
func StagesInTable(ctx context.Context, config Config, dir string) (bool, error) {
	table, staging := New(config), New(Config{TargetDir: dir, Hadoop: config.Hadoop})
	defer table.Close()
	defer staging.Close()
	if err := table.locate(ctx); err != nil {
		return false, err
	}
	if err := staging.locate(ctx); err != nil {
		return false, err
	}
	here, there := staging.target.dir, table.target.dir
	if (here.FS == fs.Local()) != (there.FS == fs.Local()) {
		return false, nil
	}
	herePath, therePath := realPath(here)+"/", realPath(there)+"/"
	if herePath == therePath && here.FS.URL("") == there.FS.URL("") {
		return true, nil
	}
	// Whatever the hosts, since a cluster may go by two names.
	if strings.HasPrefix(herePath, therePath) || strings.HasPrefix(therePath, herePath) {
		return false, fault.Usagef("--delete-target-dir names %s, which may hold some or all of the %s; "+
			"leave the flag out, and replace rows with --hive-overwrite", here, table.target)
	}
	return false, nil
}

func realPath(dir dataset.Dir) string {
	if dir.FS == fs.Local() {
		if resolved, err := filepath.EvalSymlinks(dir.Path); err == nil {
			return filepath.ToSlash(resolved)
		}
	}
	return dir.Path
}
