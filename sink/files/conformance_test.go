package files

import (
	"bytes"
	iofs "io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/colinmarc/hdfs/v2"
	"github.com/linkedin/goavro/v2"

	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/sink/sinktest"
)

func TestConformanceOfADirectory(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		config := Config{TargetDir: filepath.Join(t.TempDir(), "items"), Format: must(choose.Spec{Kind: choose.Avro}.Format())}
		return sinktest.Target{
			NewSink: func() stream.Sink { return New(config) },
			Read:    func(columns []string) [][]string { return readAvroFiles(t, config.TargetDir, columns) },
		}
	})
}

func TestConformanceOfAHiveTable(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		w := &warehouse{Database: metastoretest.NewDatabase(t, testenv.Metastore(t))}
		return sinktest.Target{
			NewSink: func() stream.Sink {
				return New(w.config(t, Config{}, HiveConfig{Table: "items", Format: choose.Spec{Kind: choose.Text}}))
			},
			Read: func(columns []string) [][]string { return readHiveText(t, w.Database, "items", columns) },
		}
	})
}

// hadoopReads reports whether Hadoop's input formats would take an entry of a directory.
func hadoopReads(name string) bool { return name[0] != '_' && name[0] != '.' }

func readAvroFiles(t *testing.T, dir string, columns []string) (rows [][]string) {
	for _, entry := range must(os.ReadDir(dir)) {
		if !hadoopReads(entry.Name()) {
			continue
		}
		records := must(goavro.NewOCFReader(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, entry.Name()))))))
		for records.Scan() {
			rows = append(rows, sinktest.AvroRow(must(records.Read()), columns))
		}
		ok(t, records.Err())
	}
	return rows
}

// readHiveText does what Hive does: it asks the metastore for the table's directory and columns, and splits the lines.
func readHiveText(t *testing.T, database *metastoretest.Database, name string, columns []string) (rows [][]string) {
	storage := must(database.Raw.GetTableReq(t.Context(), &hms.GetTableRequest{DbName: database.Name, TblName: name})).Table.Sd
	location := must(url.Parse(storage.Location))
	client := must(hdfs.New(location.Host))
	defer client.Close()
	files := slices.DeleteFunc(must(client.ReadDir(location.Path)), func(file iofs.FileInfo) bool { return !hadoopReads(file.Name()) })
	for _, file := range files {
		for line := range strings.Lines(string(must(client.ReadFile(path.Join(location.Path, file.Name()))))) {
			fields, row := strings.Split(strings.TrimSuffix(line, "\n"), "\x01"), slices.Repeat([]string{sinktest.Null}, len(columns))
			for i, field := range fields {
				if at := slices.Index(columns, storage.Cols[i].Name); at >= 0 && field != `\N` {
					row[at] = field
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
