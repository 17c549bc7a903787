package files

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/schemas"
)

// HiveConfig names a Hive table, and says how to create it.
type HiveConfig struct {
	Metastore metastore.Config
	Database  string // --hive-database or --hcatalog-database
	Table     string // --hive-table or --hcatalog-table: TABLE or DATABASE.TABLE

	// Format is what the format flags asked for. An existing table has its own.
	Format           choose.Spec
	StorageStanza    string // --hcatalog-storage-stanza
	ExternalTableDir string // --external-table-dir
	MapColumnHive    string // --map-column-hive, as typed

	MustCreate    bool // --create-hive-table or --create-hcatalog-table: an existing table is an error
	MustExist     bool // --hcatalog-table without a flag that creates it
	DropAndCreate bool // --drop-and-create-hcatalog-table
}

// WithHive makes a Hive table the target of a sink. It does no I/O. All the
// attempts of one job should share the result, so that they know what they created.
func WithHive(config Config, hive HiveConfig) (Config, error) {
	catalog, err := newHiveCatalog(hive)
	if err != nil {
		return config, err
	}
	catalog.imports, catalog.fixed = config.Overwrite && !config.Replay, config.Partition
	catalog.hadoop = config.Hadoop
	config.Catalog, config.Format = catalog, nil
	config.Overwrite = config.Overwrite || hive.DropAndCreate
	return config, nil
}

func newHiveCatalog(config HiveConfig) (h *hiveCatalog, err error) {
	if config.MustCreate && config.DropAndCreate {
		return nil, fault.Usagef("--create-hcatalog-table and --drop-and-create-hcatalog-table exclude each other; give one")
	}
	h = &hiveCatalog{HiveConfig: config}
	if h.name, err = metastore.ParseName(config.Database, config.Table); err != nil {
		return nil, err
	}
	if h.overrides, err = metastore.ParseOverrides(config.MapColumnHive); err != nil {
		return nil, err
	}
	if config.StorageStanza != "" {
		if h.Format, h.properties, err = metastore.ParseStanza(config.StorageStanza, config.Format); err != nil {
			return nil, err
		}
	}
	h.storage, err = metastore.NewStorage(h.Format)
	return h, err
}

// CreateHiveTable creates the table that a job with those settings would write
// to. It leaves an existing one as it is, and reports whether it created one.
func CreateHiveTable(ctx context.Context, config Config, hive HiveConfig, source *schemas.Table) (created bool, err error) {
	h, table, err := defineHiveTable(config, hive, source)
	if err != nil {
		return false, err
	}
	defer h.Close()
	if table.Location, _, err = h.Locate(ctx); err != nil {
		return false, err
	}
	if err = h.client.Create(ctx, table); errors.Is(err, metastore.ErrExists) {
		if hive.MustCreate {
			return false, h.errExists()
		}
		return false, nil
	}
	return err == nil, err
}

// HiveTableStatement is the CREATE TABLE that does what CreateHiveTable would. It asks no server.
func HiveTableStatement(config Config, hive HiveConfig, source *schemas.Table) (string, error) {
	_, table, err := defineHiveTable(config, hive, source)
	if err != nil {
		return "", err
	}
	table.Location = strings.TrimSuffix(hive.ExternalTableDir, "/")
	return table.CreateStatement(!hive.MustCreate), nil
}

func defineHiveTable(config Config, hive HiveConfig, source *schemas.Table) (*hiveCatalog, *metastore.Table, error) {
	hive.Table = cmp.Or(hive.Table, source.Name)
	h, err := newHiveCatalog(hive)
	if err != nil {
		return nil, nil, err
	}
	l := &layout{Layout: Layout{Table: source.Clone(), PartitionBy: config.PartitionBy, Fixed: config.Partition}}
	if config.KeepHistory {
		l.Table.Columns = append(l.Table.Columns, HistoryColumns...)
	}
	if err := l.partition(); err != nil {
		return nil, nil, err
	}
	table := h.newTable("")
	_, err = h.fit(table, l.Layout)
	return h, table, err
}
