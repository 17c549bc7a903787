package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// The flags of Sqoop 1.4.7. One that takes a value ends in =.
const (
	sqoopConnecting = `-D= -conf= -fs= -jt= -files= -libjars= -archives= --options-file= --connect= --username= --password= -P
		--password-file= --password-alias= --driver= --connection-manager= --connection-param-file= --relaxed-isolation
		--metadata-transaction-isolation-level= --temporary-rootdir= --hadoop-mapred-home= --hadoop-home= --skip-dist-cache
		--oracle-escaping-disabled= --throw-on-error --verbose --help --schema= --table-hints= --identity-insert --non-resilient `
	sqoopDelimiters = `--fields-terminated-by= --lines-terminated-by= --enclosed-by= --optionally-enclosed-by= --escaped-by= --mysql-delimiters `
	sqoopText       = sqoopDelimiters + `--null-string= --null-non-string= --input-fields-terminated-by= --input-lines-terminated-by=
		--input-enclosed-by= --input-optionally-enclosed-by= --input-escaped-by= --input-null-string= --input-null-non-string= `
	sqoopCode      = `--map-column-java= --escape-mapping-column-names= --class-name= --package-name= --outdir= --bindir= --jar-file= `
	sqoopValidate  = `--validate --validator= --validation-threshold= --validation-failurehandler= `
	sqoopPartition = `--hive-home= --hive-partition-key= --hive-partition-value= --map-column-hive= `
	sqoopHive      = sqoopPartition + `--hive-import --hive-database= --hive-table= --hive-overwrite --create-hive-table --external-table-dir=
		--hive-drop-import-delims --hive-delims-replacement= `
	sqoopHCatalog  = `--hcatalog-table= --hcatalog-database= --hcatalog-home= --hcatalog-partition-keys= --hcatalog-partition-values= `
	sqoopImporting = sqoopConnecting + sqoopText + sqoopCode + sqoopHive + sqoopHCatalog + `-m= --num-mappers= --autoreset-to-one-mapper
		--warehouse-dir= --as-textfile --as-avrodatafile --as-sequencefile --as-parquetfile -z --compress --compression-codec= --fetch-size=
		--inline-lob-limit= --direct --direct-split-size= --mapreduce-job-name= --boolean-true-string= --boolean-false-string=
		--single-transaction --lock-tables --skip-lock-tables --quick --default-character-set=
		--create-hcatalog-table --drop-and-create-hcatalog-table --hcatalog-storage-stanza=
		--hbase-table= --column-family= --hbase-row-key= --hbase-create-table --hbase-bulkload
		--accumulo-table= --accumulo-column-family= --accumulo-row-key= --accumulo-visibility= --accumulo-create-table --accumulo-batch-size=
		--accumulo-max-latency= --accumulo-zookeepers= --accumulo-instance= --accumulo-user= --accumulo-password= `
)

var sqoopTools = map[string]string{
	"import": sqoopImporting + sqoopValidate + `--table= --columns= --where= -e= --query= --split-by= --boundary-query= --split-limit=
		--target-dir= --delete-target-dir --append --incremental= --check-column= --last-value= --merge-key=`,
	"import-all-tables": sqoopImporting + "--exclude-tables=",
	"export": sqoopConnecting + sqoopText + sqoopCode + sqoopValidate + sqoopHCatalog + sqoopPartition + `--export-dir= --table= --columns=
		-m= --num-mappers= --update-key= --update-mode= --staging-table= --clear-staging-table --batch --call= --direct --mapreduce-job-name=`,
	"create-hive-table": sqoopConnecting + sqoopHive + sqoopDelimiters + "--table=",
	"eval":              sqoopConnecting + "-e= --query=",
	"list-tables":       sqoopConnecting,
	"list-databases":    sqoopConnecting,
	"job":               "--create= --exec= --show= --list --delete= --meta-connect= --verbose --help",
	"merge --new-data=a --onto=b --target-dir=c --merge-key=d": `--new-data= --onto= --target-dir= --merge-key= --jar-file= --class-name=
		--verbose --help`,
}

// documentedFlags maps each flag in the manual's tables to its status.
func documentedFlags(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/reference/sqoop.md")
	if err != nil {
		t.Fatal(err)
	}
	statuses := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| (Works|Accepted|Refused) \\|").FindAllStringSubmatch(string(page), -1) {
		for flag := range strings.SplitSeq(row[1], "`, `") {
			statuses[flag] = row[2]
		}
	}
	return statuses
}

func TestEverySqoopFlagIsParsedAndDocumented(t *testing.T) {
	settings := filepath.Join(t.TempDir(), "settings")
	if err := errors.Join(os.WriteFile(settings, nil, 0o600), os.WriteFile(settings+".xml", []byte("<configuration/>"), 0o600)); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{"-D": "k=v", "-conf": settings + ".xml", "--options-file": settings, "--default-character-set": "utf8"}
	statuses, unlisted := documentedFlags(t), documentedFlags(t)
	a := &app{stdout: io.Discard, stderr: io.Discard}
	for tool, flags := range sqoopTools {
		commands := a.newParser(new(globalFlags), strings.Fields(tool)).Model.Children
		command := commands[slices.IndexFunc(commands, func(c *kong.Node) bool { return c.Name == strings.Fields(tool)[0] })]
		for flag := range strings.FieldsSeq(flags) {
			flag, takesValue := strings.CutSuffix(flag, "=")
			known := sqoop.FindFlag(command.Flags, strings.TrimLeft(flag, "-"))
			if statuses[flag] != "" && unlisted[flag] == "" && known != nil && known.IsBool() != takesValue &&
				known.Tag.Has("refused") == (statuses[flag] == "Refused") {
				continue // as in the tool for which it was parsed, which is slow
			}
			args := append(strings.Fields(tool), flag)
			if takesValue {
				args = append(args, cmp.Or(values[flag], "1"))
			}
			_, err := a.parse(args)
			switch delete(unlisted, flag); {
			case statuses[flag] == "":
				t.Errorf("%s is not in the manual", flag)
			case statuses[flag] == "Refused":
				if !fault.IsUsage(err) || !regexp.MustCompile(flag+" is not supported: .+; .+").MatchString(err.Error()) {
					t.Errorf("%s: want a refusal with its reason and way out, got %v", args, err)
				}
			case err != nil && !errors.Is(err, errHelpShown):
				t.Errorf("%s: %v", args, err)
			}
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("the manual has flags that Sqoop lacks: %v", unlisted)
	}
}
