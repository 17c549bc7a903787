package sqoop

import (
	"errors"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Sqoop's flags that have no effect here, or that are refused. docs/reference/sqoop.md
// gives the reason for each.

// refusals are the reasons that a refused tag names.
var refusals = map[string]string{
	"hbase":    "Ladle does not write to HBase; import into files or Hive, and bulk-load from there",
	"accumulo": "Ladle does not write to Accumulo; import into files or Hive, and bulk-load from there",
	"call":     "rows go to a table in bulk; export to a staging table, and call the procedure with 'ladle eval'",
	"alias":    "Hadoop's credential store needs Java; use --password-file, or set LADLE_PASSWORD",
	"boolean":  "booleans are written true and false; for other words, use a --query with CASE",
}

// Refusal says why a flag is not supported. It is empty for a flag that is.
func Refusal(flag *kong.Flag) string { return refusals[flag.Tag.Get("refused")] }

// RefuseFlags stops at the first flag that was given and is not supported.
func RefuseFlags(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag != nil && Refusal(step.Flag) != "" {
			return fault.Usagef("--%s is not supported: %s", step.Flag.Name, Refusal(step.Flag))
		}
	}
	return nil
}

// ClusterFlags tell Sqoop about Java and MapReduce.
type ClusterFlags struct {
	Driver                            string `hidden:""`
	ConnectionManager                 string `hidden:""`
	RelaxedIsolation                  bool   `hidden:""`
	MetadataTransactionIsolationLevel string `hidden:""`
	TemporaryRootdir                  string `hidden:""`
	HadoopMapredHome                  string `hidden:""`
	HadoopHome                        string `hidden:""`
	SkipDistCache                     bool   `hidden:""`
	OracleEscapingDisabled            string `hidden:""`
	ThrowOnError                      bool   `hidden:""`
	MapreduceJobName                  string `hidden:""`
	PasswordAlias                     string `hidden:"" refused:"alias"`
}

// GeneratedCodeFlags name and place the class that Sqoop generates.
type GeneratedCodeFlags struct {
	ClassName                string `hidden:""`
	PackageName              string `hidden:""`
	Outdir                   string `hidden:""`
	Bindir                   string `hidden:""`
	JarFile                  string `hidden:""`
	EscapeMappingColumnNames string `hidden:""`
}

// ImportTuningFlags work around limits that Ladle does not have.
type ImportTuningFlags struct {
	Direct               bool  `hidden:""`
	DirectSplitSize      int64 `hidden:""`
	FetchSize            int64 `hidden:""`
	InlineLobLimit       int64 `hidden:""`
	SplitLimit           int64 `hidden:""`
	AutoresetToOneMapper bool  `hidden:""`

	// These follow -- in Sqoop, for psql and mysqldump.
	BooleanTrueString   string   `hidden:"" refused:"boolean"`
	BooleanFalseString  string   `hidden:"" refused:"boolean"`
	SingleTransaction   bool     `hidden:""`
	SkipLockTables      bool     `hidden:""`
	LockTables          bool     `hidden:""`
	Quick               bool     `hidden:""`
	DefaultCharacterSet utf8Name `hidden:""`
}

// utf8Name is a MySQL character set, of which only Ladle's own is accepted.
type utf8Name string

func (utf8Name) UnmarshalText(name []byte) error {
	if !strings.HasPrefix(strings.ToLower(string(name)), "utf8") {
		return errors.New("text is always converted to UTF-8; remove the flag")
	}
	return nil
}

// ValidateFlags are --validate, and the Java classes that Sqoop lets a user choose for it.
type ValidateFlags struct {
	Validate                 bool   `help:"Count the rows on both sides, and fail if they differ."`
	Validator                string `hidden:""`
	ValidationThreshold      string `hidden:""`
	ValidationFailurehandler string `hidden:""`
}

// Check accepts only the classes that Sqoop itself uses.
func (f ValidateFlags) Check() error {
	for typed, own := range map[*string]string{
		&f.Validator: "RowCountValidator", &f.ValidationThreshold: "AbsoluteValidationThreshold",
		&f.ValidationFailurehandler: "AbortOnFailureHandler",
	} {
		if *typed != "" && *typed != "org.apache.sqoop.validation."+own {
			return fault.Usagef("Ladle cannot run the Java class %s; --validate alone compares the row counts", *typed)
		}
	}
	return nil
}

// OtherStoreFlags are those of HBase and Accumulo.
type OtherStoreFlags struct {
	HbaseTable           string `hidden:"" refused:"hbase"`
	ColumnFamily         string `hidden:"" refused:"hbase"`
	HbaseRowKey          string `hidden:"" refused:"hbase"`
	HbaseCreateTable     bool   `hidden:"" refused:"hbase"`
	HbaseBulkload        bool   `hidden:"" refused:"hbase"`
	AccumuloTable        string `hidden:"" refused:"accumulo"`
	AccumuloColumnFamily string `hidden:"" refused:"accumulo"`
	AccumuloRowKey       string `hidden:"" refused:"accumulo"`
	AccumuloVisibility   string `hidden:"" refused:"accumulo"`
	AccumuloCreateTable  bool   `hidden:"" refused:"accumulo"`
	AccumuloBatchSize    string `hidden:"" refused:"accumulo"`
	AccumuloMaxLatency   string `hidden:"" refused:"accumulo"`
	AccumuloZookeepers   string `hidden:"" refused:"accumulo"`
	AccumuloInstance     string `hidden:"" refused:"accumulo"`
	AccumuloUser         string `hidden:"" refused:"accumulo"`
	AccumuloPassword     string `hidden:"" refused:"accumulo"`
}
