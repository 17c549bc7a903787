package table

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/stream"
)

func beforeInsert(body string) string {
	return "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN " + body + "; END$$; " +
		"CREATE TRIGGER hook BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hook()"
}

func TestRowsOfTheTargetsChildrenStay(t *testing.T) {
	const audit = "CREATE TABLE child_log (id bigint); "
	for name, c := range map[string]struct{ key, hook string }{
		"with an index":    {key: "PRIMARY KEY"},
		"without":          {},
		"a plain trigger":  {"PRIMARY KEY", beforeInsert("NEW.v := lower(NEW.v); RETURN NEW")},
		"an audit trigger": {"", audit + beforeInsert("EXECUTE 'INSERT INTO child_log VALUES ($1)' USING NEW.id; RETURN NEW")},
		"a filter":         {"PRIMARY KEY", audit + beforeInsert("IF NEW.id > 0 THEN RETURN NEW; END IF; INSERT INTO child_log VALUES (NEW.id); RETURN NULL")},
		"an audit rule":    {"PRIMARY KEY", audit + "CREATE RULE log AS ON INSERT TO t DO ALSO INSERT INTO child_log VALUES (NEW.id)"},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, s server) {
				s.run("CREATE TABLE t (id bigint " + c.key + ", v text); CREATE TABLE child () INHERITS (t); " +
					"INSERT INTO child VALUES (1, 'x'), (2, 'y'), (3, 'z'); " + c.hook)
				want := func(own ...string) {
					t.Helper()
					s.want("SELECT * FROM child ORDER BY 1", "1|x", "2|y", "3|z")
					s.want("SELECT * FROM ONLY t ORDER BY 1", own...)
				}
				j := s.sink(Config{}, pairs, 1)
				must(t, j.send("1|a", "2|b"))
				must(t, j.send("1|c", "!2", "3|d"))
				want("1|c", "3|d")
				must(t, j.Close())

				replay := s.sink(Config{Replay: true}, pairs, 1)
				must(t, replay.send("1|e"))
				must(t, replay.Finish(t.Context()))
				want("1|e")

				repair, err := s.start(Config{Table: "t", UpdateKey: []string{"id"}, WithoutChildren: true}, stream.Plan{Table: pairs})
				must(t, err)
				must(t, repair.send("1|f"))
				must(t, repair.Finish(t.Context()))
				want("1|f")
			}, "postgres")
		})
	}
}

const parentAndChild = `CREATE TABLE t (id bigint PRIMARY KEY, v text); CREATE TABLE child () INHERITS (t); CREATE TABLE "Grand (child)" () INHERITS (child);
	CREATE FUNCTION store(r t) RETURNS boolean LANGUAGE sql AS 'INSERT INTO child VALUES (r.*) RETURNING true'; `

func TestRowsRoutedToAChildAreMatched(t *testing.T) {
	for name, hook := range map[string]string{
		"by name":        beforeInsert("INSERT INTO child VALUES (NEW.*); RETURN NULL"),
		"by a full name": beforeInsert(`insert into public."Grand (child)" values (NEW.*); return null`),
		"by dynamic SQL": beforeInsert("EXECUTE format('INSERT INTO %I SELECT $1.*', 'child') USING NEW; RETURN NULL"),
		"by a function":  beforeInsert("PERFORM store(NEW); RETURN NULL"),
		"through a rule": "CREATE RULE route AS ON INSERT TO t DO INSTEAD INSERT INTO child VALUES (NEW.*)",
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, s server) {
				s.run(parentAndChild + hook)
				j := s.sink(Config{}, pairs, 1)
				must(t, j.send("1|a", "2|b", "!3"))
				must(t, j.send("1|c", "!2"))
				s.want(all, "1|c")
			}, "postgres")
		})
	}
}

func TestUnrecognizedRoutingStopsTheSink(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run(parentAndChild + beforeInsert("IF store(NEW) THEN RETURN NULL; END IF; RETURN NEW"))
		j := s.sink(Config{}, pairs, 1)
		wantError(t, j.send("1|a"), "table t", "INHERITS child", "PERFORM")
		must(t, j.Close())
		s.want(all)
	}, "postgres")
}
