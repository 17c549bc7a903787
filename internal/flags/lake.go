package flags

import (
	"cmp"
	"context"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/schemas"
)

// Partitioning says how a table's rows are spread over files.
type Partitioning struct {
	PartitionBy List `group:"Files" placeholder:"TERM,..." help:"Partition by columns, or by year, month, day or hour of one, as in 'dt=day(created_at)'."`
	FileSize    Size `group:"Files" placeholder:"SIZE" help:"Size at which a new file is begun (256MiB)."`
}

// TableDirectory places a table that a catalog does not have yet.
type TableDirectory struct {
	ExternalTableDir string `group:"Hive" target:"locates" path:"hadoop" placeholder:"PATH" help:"Directory of a new Hive table."`
}

// ImportMode says what an import does with the rows that its target has.
type ImportMode struct {
	Append          bool `group:"Files" help:"Add to the files in the directory."`
	DeleteTargetDir bool `group:"Files" help:"Replace the directory, once the new files are whole."`
}

// Hive names a Hive table, and perhaps one partition of it.
type Hive struct {
	HiveMetastore           List   `group:"Hive" target:"locates" placeholder:"URL,..." help:"thrift://HOST:PORT (from hive-site.xml)."`
	HiveDatabase            string `group:"Hive" target:"locates" placeholder:"NAME" help:"Hive database (default)."`
	HiveTable               string `group:"Hive" target:"locates" placeholder:"NAME" help:"Hive table, or DATABASE.TABLE (the source table's name)."`
	HivePartitionKey        string `group:"Hive" target:"locates" placeholder:"NAME" help:"Partition key with one value for all rows."`
	HivePartitionValue      string `group:"Hive" target:"locates" text:"" placeholder:"TEXT" help:"Its value."`
	HcatalogDatabase        string `group:"Hive" target:"locates" placeholder:"NAME" help:"Database of the --hcatalog-table (default)."`
	HcatalogTable           string `group:"Hive" target:"chooses" rival:"hive" placeholder:"NAME" help:"Hive table that exists."`
	HcatalogPartitionKeys   List   `group:"Hive" target:"locates" placeholder:"A,B" help:"Several such keys."`
	HcatalogPartitionValues List   `group:"Hive" target:"locates" placeholder:"X,Y" help:"Their values."`
	HiveHome                string `group:"Hive" target:"locates" path:"local" placeholder:"DIR" help:"Directory with conf/hive-site.xml."`
	HcatalogHome            string `hidden:""`
}

// DatabaseName is empty for the default.
func (f Hive) DatabaseName() string { return cmp.Or(f.HcatalogDatabase, f.HiveDatabase) }

// TableName is empty if no flag gives it.
func (f Hive) TableName() string { return cmp.Or(f.HcatalogTable, f.HiveTable) }

// Metastore says where the metastore is.
func (f Hive) Metastore(env Env) metastore.Config {
	uris := cmp.Or(strings.Join(f.HiveMetastore, ","), env.Properties[sqoop.PropertyMetastore])
	return metastore.Config{URIs: uris, Home: f.HiveHome, Login: env.Hadoop.Login}
}

// Partition is the keys with fixed values.
func (f Hive) Partition() (keys, values []string, err error) {
	keys, values = f.HcatalogPartitionKeys, f.HcatalogPartitionValues
	switch {
	case len(keys) != len(values):
		return nil, nil, fault.Usagef("--hcatalog-partition-keys has %d names and --hcatalog-partition-values has %d values; give a value for each",
			len(keys), len(values))
	case (f.HivePartitionKey == "") != (f.HivePartitionValue == ""):
		return nil, nil, fault.Usagef("--hive-partition-key and --hive-partition-value go together; give both")
	case f.HivePartitionKey != "" && len(keys) > 0:
		return nil, nil, fault.Usagef("give --hive-partition-key or --hcatalog-partition-keys, not both")
	case f.HivePartitionKey != "":
		return []string{f.HivePartitionKey}, []string{f.HivePartitionValue}, nil
	}
	return keys, values, nil
}

// Directories asks the metastore for the table's columns, and for the directories of the chosen partitions.
func (f Hive) Directories(ctx context.Context, env Env) (*schemas.Table, []metastore.Directory, error) {
	name, err := metastore.ParseName(f.DatabaseName(), f.TableName())
	if err != nil {
		return nil, nil, err
	}
	keys, values, err := f.Partition()
	if err != nil {
		return nil, nil, err
	}
	return metastore.Directories(ctx, f.Metastore(env), name, keys, values)
}
