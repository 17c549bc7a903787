package export

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestPsqlsCSV(t *testing.T) {
	t.Parallel()
	d := newTarget(t, "postgres")
	d.Exec(t, `CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN address AS inet;
		CREATE TABLE a (id int, note text, u uuid, j jsonb, m mood, ip address, span interval, list int[], r int4range, price money, raw bytea);
		INSERT INTO a (id) VALUES (0);
		INSERT INTO a SELECT n, (ARRAY['', NULL, 'null', 'a,"b"'])[n % 4 + 1], gen_random_uuid(), 'null', 'ok', '::1', '90 s', '{1,2}', '[1,3)', 1, ''
			FROM generate_series(1, 8) n;
		CREATE TABLE b (LIKE a)`)
	for name, c := range map[string]struct {
		order, options string
		flags          []string
	}{
		"NULL first": {order: "id", options: "CSV"},
		"NULL last":  {order: "id DESC", options: "CSV HEADER"},
		"semicolons": {"id", "CSV DELIMITER ';'", []string{"--input-fields-terminated-by", ";", "--input-optionally-enclosed-by", `"`}},
		"text": {"id", "", []string{"--input-fields-terminated-by", `\t`, "--input-escape-letters", "--input-optionally-enclosed-by", `\0`,
			"--input-null-string", `\\N`, "--input-null-non-string", `\\N`}},
	} {
		t.Run(name, func(t *testing.T) {
			d, file := target{d.Database, t}, filepath.Join(t.TempDir(), "a.csv")
			d.Exec(t, "TRUNCATE b")
			testenv.Output(t, "psql", d.URL, "-c", `\copy (SELECT * FROM a ORDER BY `+c.order+`) TO '`+file+`' `+c.options)
			rig.Must(t, d.args("b", file, c.flags...)...)
			d.want("SELECT b::text FROM b ORDER BY id", d.rows("SELECT a::text FROM a ORDER BY id")...)
		})
	}
}

func TestPsqlsNullTextIsToldFromEmptyText(t *testing.T) {
	t.Parallel()
	d := newTarget(t, "postgres")
	d.Exec(t, `CREATE TABLE a (id int, note text, raw bytea); CREATE TABLE b (LIKE a);
		INSERT INTO a VALUES (1, NULL, NULL), (2, 'null', ''), (3, '', '\x00')`)
	load := func(rows string, flags ...string) []string {
		file := filepath.Join(t.TempDir(), "a.csv")
		d.Exec(t, "TRUNCATE b")
		testenv.Output(t, "psql", d.URL, "-c", `\copy (SELECT * FROM a WHERE `+rows+`) TO '`+file+`' CSV`)
		return d.args("b", file, flags...)
	}
	rig.Must(t, load("true")...)
	d.want("SELECT b::text FROM b ORDER BY id", d.rows("SELECT a::text FROM a ORDER BY id")...)

	rig.Must(t, load("id < 3", "--input-null-string", "")...)
	d.want("SELECT b::text FROM b ORDER BY id", d.rows("SELECT a::text FROM a WHERE id < 3 ORDER BY id")...)
}

func TestEmptyFieldsOfMySQLsTypes(t *testing.T) {
	t.Parallel()
	d := newTarget(t, "mysql")
	d.Exec(t, "CREATE TABLE t (id int, j json, clock time, size enum('S'), blank enum('', 'S'))")
	rig.Must(t, d.args("t", files(t, "1,,,,\"\"\n"))...)
	d.want("SELECT * FROM t", "1|<NULL>|<NULL>|<NULL>|")
}

func TestFieldsAreSkipped(t *testing.T) {
	t.Parallel()
	d := newTarget(t, "postgres")
	d.Exec(t, "CREATE TABLE t (name text, city text)")
	for name, c := range map[string]struct {
		data  string
		flags []string
	}{
		"pandas' index":        {data: ",name,city\n0,Al,Rome\n\n1,Bo,Oslo\n"},
		"an index saved twice": {data: ",Unnamed: 0,name,city\n0,0,Al,Rome\n1,1,Bo,Oslo\n"},
		"R's row names":        {data: `"","name","city"` + "\n" + `"1","Al","Rome"` + "\n" + `"2","Bo","Oslo"` + "\n"},
		"an index and columns": {",city,name\n0,Rome,Al\n1,Oslo,Bo\n", []string{"--columns", "city,name", "--input-header"}},
		"by their places":      {"x,Al,\"y,y\",Rome,z\n\nx,Bo,y,Oslo,z\n", []string{"--input-skip-fields", "5,1,3"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := target{d.Database, t}
			d.Exec(t, "TRUNCATE t")
			rig.Must(t, d.args("t", files(t, c.data), c.flags...)...)
			d.want("SELECT * FROM t ORDER BY 1", "Al|Rome", "Bo|Oslo")
		})
	}
	fail(t, d.args("t", files(t, "Al,Rome\n"), "--input-skip-fields", "3"), "line 1", "too few fields")
}

func TestEmptyTextOfOtherProgramsStaysEmpty(t *testing.T) {
	t.Parallel()
	d := newTarget(t, "postgres")
	d.Exec(t, "CREATE TABLE t (id int, name text NOT NULL, city text, age int)")
	for name, data := range map[string]string{
		"000000_0":                 "1,,Rome,\n2,Bo,null,40\n",
		"part-00000-5e1f-c000.csv": "1,,Rome,\n2,Bo,null,40\n",
		"people.csv":               "id,name,city,age\n1,,Rome,\n2,Bo,null,40\n",
		"quoted names.csv":         "1,\"\",Rome,\n2,\"Bo\",null,40\n",
	} {
		file := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(file, []byte(data), 0o600))
		d.Exec(t, "TRUNCATE t")
		rig.Must(t, d.args("t", file)...)
		d.want("SELECT t::text FROM t ORDER BY id", `(1,"",Rome,)`, "(2,Bo,,40)")
	}
}
