package table

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const anID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"

var respellings = map[string][]struct {
	sql       string
	spellings []string
}{
	"postgres": {
		{"citext", []string{"abc", "ABC", "Abc"}},
		{"uuid", []string{anID, strings.ToUpper(anID), strings.ReplaceAll(anID, "-", "")}},
		{"char(9)", []string{"abc", "abc ", "abc  "}},
	},
	"mysql":   {{"varchar(9) COLLATE utf8mb4_general_ci", []string{"abc", "ABC", "äbc "}}, {"char(9)", []string{"abc", "ABC", "abc "}}},
	"mariadb": {{"varchar(9)", []string{"abc", "ABC", "abc "}}, {"uuid", []string{anID, strings.ToUpper(anID), "6F" + anID[2:]}}},
	"sqlite":  {{"text COLLATE NOCASE", []string{"abc", "ABC", "Abc"}}},
}

// Each row is updated, respelled, and perhaps deleted. Only the records of one spelling keep their order, as in a topic.
func TestRespelledKeysInAnyOrder(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		if s.Kind == "postgres" {
			s.run("CREATE EXTENSION citext")
		}
		for i, c := range respellings[s.Kind] {
			name, random := fmt.Sprint("t", i), rand.New(rand.NewPCG(7, uint64(i)))
			s.run("CREATE TABLE " + name + " (n int, k " + c.sql + ", v int, PRIMARY KEY (n, k))")
			queues, live := make([][]string, len(c.spellings)), map[int]string{}
			for version := range 400 {
				n, spelling := random.IntN(60), random.IntN(len(c.spellings))
				for old, text := range c.spellings {
					if strings.HasPrefix(live[n], fmt.Sprint(old, "|")) && (old != spelling || version%3 == 0) {
						queues[old] = append(queues[old], fmt.Sprintf("!%d|%s", n, text))
						delete(live, n)
					}
				}
				if version%7 > 0 || live[n] != "" {
					queues[spelling] = append(queues[spelling], fmt.Sprintf("%d|%s|%d", n, c.spellings[spelling], version))
					live[n] = fmt.Sprint(spelling, "|", version)
				}
			}
			var records, want []string
			for len(slices.Concat(queues...)) > 0 {
				q := random.IntN(len(queues))
				run := min(random.IntN(60), len(queues[q]))
				records, queues[q] = append(records, queues[q][:run]...), queues[q][run:]
			}
			for _, n := range slices.Sorted(maps.Keys(live)) {
				want = append(want, fmt.Sprint(n, live[n][1:]))
			}
			keyed, query := shape("*n int", "*k string", "v int"), "SELECT n, v FROM "+name+" ORDER BY n"
			follow := func(records []string) {
				j := s.sink(Config{Table: name}, keyed, 1)
				for commit := range slices.Chunk(records, 45) {
					must(t, j.send(commit...))
				}
			}
			follow(records[:300])
			follow(records[300:])
			s.want(query, want...)

			j := s.sink(Config{Table: name, Replay: true}, keyed, 1)
			must(t, j.send(records[:len(records)-100]...))
			must(t, j.Finish(t.Context()))
			follow(records[len(records)-100:])
			s.want(query, want...)
		}
	})
}

func TestHiddenSpellingFollowsNewColumns(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run("CREATE TABLE t (k varchar(9) PRIMARY KEY, v varchar(2))")
		must(t, s.sink(Config{}, shape("*k string", "v string(2)"), 1).send("ABC|a", "abc|b"))
		j := s.sink(Config{}, shape("*k string", "v string(9)", "w int"), 1)
		must(t, j.send("ABC|longer|5"))
		must(t, j.send("abc|stale|1"))
		must(t, j.send("!abc"))
		s.want("SELECT * FROM t", "ABC|longer|5")
	}, "mysql", "mariadb")
}

// The sink does not know which spelling a row from before its time came from.
func TestDoubtfulDeleteStopsUntilAReplay(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		keyed := shape("*k string", "v int")
		for i, c := range []struct{ sql, plain, variant string }{{"uuid", anID, strings.ToUpper(anID)}, {"char(9)", "abc", "abc "}} {
			config := Config{Table: fmt.Sprint("t", i)}
			s.run(fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, v int); INSERT INTO %[1]s VALUES ('%[3]s', 1)", config.Table, c.sql, c.plain))
			records := []string{c.plain + "|2", "!" + c.variant} // the key has changed to its plain spelling
			j := s.sink(config, keyed, 1)
			must(t, j.send(records[0]))
			wantError(t, j.send(records[1]), c.plain, "ladle replay")
			must(t, j.Close())
			j = s.sink(config, keyed, 1)
			wantError(t, j.send(records[1]), c.plain, "ladle replay")
			must(t, j.Close())
			s.want("SELECT v FROM "+config.Table, "2")

			replay := s.sink(Config{Table: config.Table, Replay: true}, keyed, 1)
			must(t, replay.send(records...))
			must(t, replay.Finish(t.Context()))
			must(t, s.sink(config, keyed, 1).send(records[1]))
			s.want("SELECT v FROM "+config.Table, "2")
		}
	}, "postgres", "mariadb")
}

func TestKeysOfOneSpellingAreDeletedFromAFilledTable(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		for i, spell := range []func(string) string{strings.ToLower, strings.ToUpper} {
			name, old, added := fmt.Sprint("t", i), spell(anID), spell("a"+anID[1:])
			s.run(fmt.Sprintf("CREATE TABLE %s (k uuid PRIMARY KEY, v int); INSERT INTO %[1]s VALUES ('%s', 1)", name, anID))
			j := s.sink(Config{Table: name}, shape("*k string", "v int"), 1)
			must(t, j.send(added+"|2"))
			must(t, j.send("!"+old, "!"+added))
			s.want("SELECT v FROM " + name)
		}
	}, "postgres", "mariadb")
}
