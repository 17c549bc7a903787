// Package lineitem makes the benchmark table on real servers, and takes digests
// of its copies with programs that Ladle does not contain: the databases' own
// clients, and DuckDB. The table has 17 columns shaped like TPC-H's lineitem,
// about 150 bytes a row as text.
package lineitem

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
)

var (
	//go:embed postgres.sql
	postgresTable string
	//go:embed mysql.sql
	mysqlTable string
	//go:embed fill.sql
	postgresFill string
	//go:embed digest.py
	digestScript string
)

// Server is one database, reached through its own command-line client.
type Server struct {
	Kind string // "postgres", "mysql" or "mariadb"
	URL  string
}

// Client is the command that runs statements and prints rows with tabs.
func (s Server) Client(statements ...string) *exec.Cmd {
	if s.Kind == "postgres" {
		args := []string{"-XqAt", "-F", "\t", "-v", "ON_ERROR_STOP=1", s.URL}
		for _, statement := range statements {
			args = append(args, "-c", statement)
		}
		return exec.Command("psql", args...)
	}
	u, _ := url.Parse(s.URL) // it comes from integration/stack
	password, _ := u.User.Password()
	cmd := exec.Command(s.Kind, "--no-defaults", "--quick", "--batch", "--skip-column-names", "--local-infile", "--default-character-set=utf8mb4",
		"-h", u.Hostname(), "-P", u.Port(), "-u", u.User.Username(), "-e", strings.Join(statements, ";"), u.Path[1:])
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+password)
	return cmd
}

// Run runs statements, and returns what they print.
func (s Server) Run(statements ...string) (string, error) { return Output(s.Client(statements...)) }

// Output runs a command. Its error has what the command wrote to standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd.Args[0], err, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Create makes an empty table with only its primary key, in place of any other.
func (s Server) Create(table string) error {
	definition := mysqlTable
	if s.Kind == "postgres" {
		definition = postgresTable
	}
	definition = strings.TrimSuffix(strings.TrimSpace(strings.Replace(definition, "lineitem", table, 1)), ";")
	_, err := s.Run("DROP TABLE IF EXISTS "+table, definition)
	return err
}

// Generate makes the table lineitem in PostgreSQL, always with the same rows.
func (s Server) Generate(rows int) error {
	if err := s.Create("lineitem"); err != nil {
		return err
	}
	_, err := s.Run(strings.Split(strings.Replace(postgresFill, ":rows", fmt.Sprint(rows), 1), ";\n")...)
	return err
}

// Load is the client's quickest statement for a file that Dump wrote from PostgreSQL.
func (s Server) Load(table, file string) (string, error) {
	switch s.Kind {
	case "postgres":
		return fmt.Sprintf(`\copy %s FROM '%s'`, table, file), nil
	case "mariadb":
		return fmt.Sprintf("LOAD DATA LOCAL INFILE '%s' INTO TABLE %s", file, table), nil
	}
	// MySQL 8 refuses LOAD DATA LOCAL by default, which leaves long INSERT statements.
	script := file + "." + table + ".sql"
	if _, err := os.Stat(script); err == nil {
		return "source " + script, nil
	}
	return "source " + script, writeInserts(table, file, script)
}

func writeInserts(table, file, script string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	target, err := os.Create(script)
	if err != nil {
		return err
	}
	defer target.Close()
	const rowsPerStatement = 5000
	out, lines := bufio.NewWriter(target), bufio.NewScanner(in)
	fmt.Fprint(out, "BEGIN")
	for n := 0; lines.Scan(); n++ {
		lead := ","
		if n%rowsPerStatement == 0 {
			lead = ";\nINSERT INTO " + table + " VALUES "
		}
		// The generated text has no quotes or backslashes of its own.
		fmt.Fprint(out, lead, strings.ReplaceAll("('"+strings.ReplaceAll(lines.Text(), "\t", "','")+"')", `'\N'`, "NULL"))
	}
	fmt.Fprintln(out, ";\nCOMMIT;")
	return errors.Join(lines.Err(), out.Flush())
}

// Fill makes the table lineitem in MySQL or MariaDB from PostgreSQL's dump.
func (s Server) Fill(file string) error {
	if err := s.Create("lineitem"); err != nil {
		return err
	}
	load, err := s.Load("lineitem", file)
	if err == nil {
		_, err = s.Run(load)
	}
	if err == nil {
		_, err = s.Run("CREATE INDEX updated_at ON lineitem (updated_at)", "ANALYZE TABLE lineitem")
	}
	return err
}

// Dump writes a query's rows to a file, with tabs between the fields.
func (s Server) Dump(query, file string) error {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	defer out.Close()
	if s.Kind == "postgres" {
		query = "COPY (" + query + ") TO STDOUT"
	}
	cmd := s.Client(query)
	cmd.Stdout = out
	_, err = Output(cmd)
	return err
}

// Digest is the number of rows in files, and a sum of hashes over every value.
// The format is tsv for a Dump, csv for Ladle's default text, or parquet.
func Digest(format, glob string) (string, error) { return DigestAs(nil, format, glob) }

// DigestAs is Digest for any table, given each column's name and its type in DuckDB.
// It also reads JSON lines, in the formats tail, debezium and debezium-changes.
func DigestAs(columns [][2]string, format, glob string) (string, error) {
	args := []string{"-c", digestScript, format, glob}
	if columns != nil {
		var members []string // in order, which a map would lose
		for _, c := range columns {
			members = append(members, fmt.Sprintf("%q: %q", c[0], c[1]))
		}
		args = append(args, "{"+strings.Join(members, ", ")+"}")
	}
	return Output(exec.Command(os.Getenv("LADLE_TEST_PYTHON"), args...))
}

// DigestTable is the Digest of a table, by way of a scratch file.
func (s Server) DigestTable(table, scratch string) (string, error) {
	defer os.Remove(scratch)
	if err := s.Dump("SELECT * FROM "+table, scratch); err != nil {
		return "", err
	}
	return Digest("tsv", scratch)
}
