package sqoop

import (
	"encoding/xml"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
)

// hadoopOptions are the options that every Hadoop program takes, each with a value.
var hadoopOptions = []string{"D", "conf", "fs", "jt", "files", "libjars", "archives"}

// Properties are Hadoop's settings by name.
type Properties map[string]string

// The properties that Ladle acts on.
const (
	PropertyDefaultFS       = "fs.defaultFS"
	PropertyMetastore       = "hive.metastore.uris"
	PropertyCompress        = "mapreduce.output.fileoutputformat.compress"
	PropertyCodec           = "mapreduce.output.fileoutputformat.compress.codec"
	PropertyParquetCodec    = "parquet.compression"
	PropertyAvroCodec       = "avro.output.codec"
	PropertyCheckpointBytes = "sqoop.mysql.export.checkpoint.bytes"
	PropertyCheckpointSleep = "sqoop.mysql.export.sleep.ms"
	PropertyPrecision       = "sqoop.avro.logical_types.decimal.default.precision"
	PropertyScale           = "sqoop.avro.logical_types.decimal.default.scale"
	PropertyParseErrors     = "pgbulkload.parse.errors"
	PropertyDuplicateErrors = "pgbulkload.duplicate.errors"
	PropertyConstraints     = "pgbulkload.check.constraints"
	PropertyFilter          = "pgbulkload.filter"
	PropertyFieldDelimiter  = "pgbulkload.input.field.delim"
	PropertyOracleZone      = "oracle.sessionTimeZone"
	PropertyNullString      = "pgbulkload.null.string"
)

// olderPropertyNames are the names that Hadoop 1 used.
var olderPropertyNames = map[string]string{
	"fs.default.name": PropertyDefaultFS, "mapred.output.compress": PropertyCompress,
	"mapred.output.compression.codec": PropertyCodec,
}

var actedOnProperties = []string{
	PropertyDefaultFS, PropertyMetastore, PropertyCompress, PropertyCodec, PropertyParquetCodec, PropertyAvroCodec,
	PropertyCheckpointBytes, PropertyCheckpointSleep, PropertyPrecision, PropertyScale, PropertyParseErrors,
	PropertyDuplicateErrors, PropertyConstraints, PropertyFilter, PropertyFieldDelimiter, PropertyNullString,
	PropertyOracleZone,
}

// harmlessProperties are those of Sqoop's own that cannot change the result. Any
// other might, so it is refused. Hadoop's and YARN's tune a cluster that is not
// used, and are accepted.
var harmlessProperties = []string{
	"pgbulkload.bin", "sqoop.export.records.per.statement", "sqoop.export.statements.per.transaction",
	"sqoop.avro.logical_types.decimal.enable", "sqoop.parquet.logical_types.decimal.enable",
	"sqoop.avro.decimal_padding.enable", "sqoop.throwOnError", "sqoop.metastore.client.record.password",
	"sqoop.metastore.client.enable.autoconnect",
}

func (p Properties) takeHadoopOption(option, value string) error {
	switch option {
	case "D":
		name, value, ok := strings.Cut(value, "=")
		if !ok {
			return fault.Usagef("-D takes NAME=VALUE")
		}
		return p.set(strings.TrimSpace(name), value)
	case "fs":
		return p.set(PropertyDefaultFS, value)
	case "conf":
		return p.load(value)
	}
	return nil // the rest ship files to MapReduce
}

func (p Properties) set(name, value string) error {
	if newer, ok := olderPropertyNames[name]; ok {
		name = newer
	}
	isSqoops := strings.HasPrefix(name, "sqoop.") || strings.HasPrefix(name, "pgbulkload.") || strings.HasPrefix(name, "oraoop.")
	known := slices.Contains(actedOnProperties, name) || slices.Contains(harmlessProperties, name) ||
		name+"="+value == "sqoop.bigdecimal.format.string=true"
	if isSqoops && !known || name == "mapreduce.output.basename" {
		return fault.Usagef("the property %s is not supported, and ignoring it could change the result; remove it", name)
	}
	p[name] = value
	return nil
}

func (p Properties) load(path string) error {
	text, err := settingsfile.ReadFile("-conf", path)
	if err != nil {
		return err
	}
	var file struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xml.Unmarshal([]byte(text), &file); err != nil {
		return fault.Usagef("-conf %s is not a Hadoop configuration file: %w", path, err)
	}
	for _, property := range file.Properties {
		if err := p.set(strings.TrimSpace(property.Name), property.Value); err != nil {
			return err
		}
	}
	return nil
}

// Number is a property that counts something, and zero when it is not set.
func (p Properties) Number(name string) (int64, error) {
	text, ok := p[name]
	if !ok {
		return 0, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 {
		return 0, fault.Usagef("%s is %q; it must be a whole number, zero or more", name, text)
	}
	return n, nil
}
