package filestarget

import (
	"cmp"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/sink/files"
)

// Flags describe a target of part-files, with or without Hive.
type Flags struct {
	directoryFlags
	flags.Partitioning
	flags.Format
	hiveFlags
	flags.TableDirectory
	flags.Hive
	hcatalogFlags
}

type directoryFlags struct {
	TargetDir    string `group:"Files" xor:"directory" target:"chooses" path:"hadoop" placeholder:"PATH" help:"Directory of the files: a path, hdfs://... or file://..."`
	WarehouseDir string `group:"Files" xor:"directory" target:"chooses" path:"hadoop" placeholder:"PATH" help:"Parent of a directory for each table."`
}

type hiveFlags struct {
	HiveImport      bool          `group:"Hive" target:"chooses" rival:"hive" help:"Keep the files as a Hive table."`
	CreateHiveTable bool          `group:"Hive" help:"Fail if the Hive table exists."`
	MapColumnHive   string        `group:"Hive" placeholder:"COLUMN=TYPE,..." help:"Give columns another Hive type, checked for each value."`
	RetainReplaced  time.Duration `group:"Hive" placeholder:"TIME" help:"How long replaced files stay for running queries (6h)."`
}

type hcatalogFlags struct {
	CreateHcatalogTable        bool   `group:"Hive" help:"Create the --hcatalog-table, and fail if it exists."`
	DropAndCreateHcatalogTable bool   `group:"Hive" help:"Replace the --hcatalog-table, definition and rows."`
	HcatalogStorageStanza      string `group:"Hive" placeholder:"SQL" help:"Storage of a new --hcatalog-table, as in 'stored as parquet'."`
}

// declare adds the parts of Flags one by one, so that another kind can share those
// of package flags. The result reads their values.
func declare(g *flags.Groups) func() Flags {
	directory, partitioning, format := flags.Group[directoryFlags](g), flags.Group[flags.Partitioning](g), flags.Group[flags.Format](g)
	hive, tableDirectory := flags.Group[hiveFlags](g), flags.Group[flags.TableDirectory](g)
	hiveTable, hcatalog := flags.Group[flags.Hive](g), flags.Group[hcatalogFlags](g)
	return func() Flags {
		return Flags{*directory, *partitioning, *format, *hive, *tableDirectory, *hiveTable, *hcatalog}
	}
}

// ToHive reports whether the target is a Hive table.
func (f Flags) ToHive() bool { return f.HiveImport || f.HcatalogTable != "" }

// FixedName is the name that the flags give the target whatever the table, if they do.
func (f Flags) FixedName() string {
	return cmp.Or(f.TargetDir, f.HiveTable, f.HcatalogTable, f.ExternalTableDir)
}

func (f Flags) check() error {
	namesHive := f.HiveTable != "" || f.HiveDatabase != "" || f.CreateHiveTable || f.ExternalTableDir != "" ||
		f.HivePartitionKey != "" || f.MapColumnHive != ""
	namesHCatalog := f.HcatalogDatabase != "" || f.CreateHcatalogTable || f.DropAndCreateHcatalogTable ||
		f.HcatalogStorageStanza != "" || len(f.HcatalogPartitionKeys) > 0
	switch {
	case f.HiveImport && f.HcatalogTable != "":
		return fault.Usagef("--hive-import and --hcatalog-table both name the target; give one")
	case namesHive && !f.ToHive():
		return fault.Usagef("the Hive flags have no effect without --hive-import; add it, or remove them")
	case namesHCatalog && !f.ToHive():
		return fault.Usagef("the HCatalog flags have no effect without --hcatalog-table; add it, or remove them")
	}
	return nil
}

// Partition is the keys to which Hive's flags give fixed values.
func Partition(f flags.Hive) (fixed []files.KeyValue, err error) {
	keys, values, err := f.Partition()
	for i, key := range keys {
		fixed = append(fixed, files.KeyValue{Key: key, Value: values[i]})
	}
	return fixed, err
}

// Config completes the settings of the target for the table of that name.
func (f Flags) Config(env flags.Env, config files.Config, name string) (_ files.Config, hive files.HiveConfig, err error) {
	if err := f.check(); err != nil {
		return config, hive, err
	}
	config.PartitionBy, config.FileSize, config.RetainReplaced = f.PartitionBy, int64(f.FileSize), f.RetainReplaced
	config.Memory, config.Hadoop = env.FileMemory, env.Hadoop
	if config.Partition, err = Partition(f.Hive); err != nil {
		return config, hive, err
	}
	spec, err := f.Spec(env.Properties)
	if err != nil {
		return config, hive, err
	}
	if f.ToHive() {
		creates := f.CreateHcatalogTable || f.DropAndCreateHcatalogTable
		return config, files.HiveConfig{
			Metastore: f.Metastore(env), Database: f.DatabaseName(), Table: cmp.Or(f.TableName(), name),
			Format: spec, StorageStanza: f.HcatalogStorageStanza, ExternalTableDir: f.ExternalTableDir, MapColumnHive: f.MapColumnHive,
			MustCreate: f.CreateHiveTable || f.CreateHcatalogTable, MustExist: f.HcatalogTable != "" && !creates,
			DropAndCreate: f.DropAndCreateHcatalogTable,
		}, nil
	}
	config.TargetDir = f.directory(name)
	config.FormatUnnamed = spec.Kind == ""
	config.Format, err = spec.Format()
	return config, hive, err
}

// directory is where the files of a table go, without Hive.
func (f Flags) directory(name string) string {
	if f.WarehouseDir != "" {
		return strings.TrimSuffix(f.WarehouseDir, "/") + "/" + DirectoryName(name)
	}
	return cmp.Or(f.TargetDir, DirectoryName(name))
}

// sinkConfig is Config, with the Hive table attached if there is one.
func (f Flags) sinkConfig(env flags.Env, config files.Config, name string) (files.Config, error) {
	config, hive, err := f.Config(env, config, name)
	if err != nil || !f.ToHive() {
		return config, err
	}
	return files.WithHive(config, hive)
}

// DirectoryName keeps a table's name from leading anywhere but into one directory.
func DirectoryName(name string) string {
	name = strings.NewReplacer("%", "%25", "/", "%2F", ":", "%3A", `\`, "%5C").Replace(name)
	if strings.HasPrefix(name, ".") {
		return "%2E" + name[1:]
	}
	return name
}
