package tabletarget

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/db/pool"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/sink/table"
)

// databases are those that the sinks of one process write to.
type databases struct {
	pools   pool.Set
	byLogin map[flags.Database]*database // so that an entry's overrides do not ask for its password again
	byPool  map[*pool.Pool]*database
}

type database struct {
	*pool.Pool
	process     *target.Process
	connections *table.Connections
}

func (d *databases) reserve(ctx context.Context, env flags.Env, process *target.Process, login flags.Database) (*database, error) {
	if known := d.byLogin[login]; known != nil {
		return known, nil
	}
	config, err := login.Config(ctx, env, 0)
	if err != nil {
		return nil, err
	}
	if d.byLogin == nil {
		d.byLogin, d.byPool = map[flags.Database]*database{}, map[*pool.Pool]*database{}
	}
	shared := d.pools.Share(config, login.MaxConnections != 0)
	if d.byPool[shared] == nil {
		d.byPool[shared] = &database{Pool: shared, process: process}
	}
	d.byLogin[login] = d.byPool[shared]
	return d.byLogin[login], nil
}

// forRows is how many connections may write, since one is the catalog's.
func (d *database) forRows() int { return d.Config.Connections() - 1 }

// connect sizes the pool for up to four topics that write at once, unless the user has.
func (d *database) connect(ctx context.Context, load target.Load) error {
	return d.Open(func() (db.Database, error) {
		if !d.Limited {
			d.Config.MaxConnections = max(d.Config.MaxConnections, max(load.Workers, 4)*min(load.Topics, 4)+2)
		}
		d.connections = table.NewConnections(d.forRows())
		config, err := d.creatable()
		if err != nil {
			return nil, err
		}
		opened, err := connect.Open(ctx, config)
		if err == nil {
			d.process.OnClose(opened.Close)
		}
		return opened, err
	})
}

// creatable lets a sink make its SQLite file. A dry run checks against an empty one elsewhere.
func (d *database) creatable() (db.Config, error) {
	config := d.Config
	config.Create = !d.process.DryRun
	if config.Create || !isNewSQLiteFile(config) {
		return config, nil
	}
	scratch, err := os.MkdirTemp("", "ladle-")
	if err != nil {
		return config, err
	}
	d.process.OnClose(func() error { return os.RemoveAll(scratch) })
	slog.Info("the SQLite file would be created", "path", config.Database)
	config.Database, config.Create = filepath.Join(scratch, filepath.Base(config.Database)), true
	return config, nil
}

// isNewSQLiteFile reports whether the file is missing from a directory that exists.
func isNewSQLiteFile(c db.Config) bool {
	_, fileErr := os.Stat(c.Database)
	_, directoryErr := os.Stat(filepath.Dir(c.Database))
	return c.Kind == "sqlite" && c.Database != ":memory:" && errors.Is(fileErr, os.ErrNotExist) && directoryErr == nil
}
