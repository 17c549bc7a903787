package files

import "testing"

func TestAdoptNeverRepeatsRows(t *testing.T) {
	rows, appendOnly := []string{"1|eu|1", "2|us|2"}, tableOf(orderColumns, false)
	t.Run("a directory", func(t *testing.T) {
		config := Config{TargetDir: t.TempDir() + "/t"}
		ok(t, importRows(config, nil, rows...))
		config.Adopt = true
		refused(t, follow(config, appendOnly, rows...), "ladle replay --adopt")
		same(t, lines(t, config.TargetDir), asLines(rows...))

		later := newAttempt(config, appendOnly, nil)
		later.plan.Partial = true
		ok(t, later.run([]string{"3|eu|3"}, 1))
		same(t, lines(t, config.TargetDir), asLines("1|eu|1", "2|us|2", "3|eu|3"))
	})
	t.Run("files without rows", func(t *testing.T) {
		config := Config{TargetDir: t.TempDir() + "/t", Format: parquetFormat()}
		ok(t, importRows(config, nil))
		config.Adopt = true
		ok(t, follow(config, appendOnly, rows...))
		same(t, stored(t, config.TargetDir), rows)
	})
	for _, name := range []string{"a catalog's partitions", "directories that the catalog does not list"} {
		t.Run(name, func(t *testing.T) {
			dir := "file://" + t.TempDir() + "/t"
			c := newFakeTable(dir)
			c.sameNames = true
			if name == "a catalog's partitions" {
				ok(t, importRows(c.config(nil, "region"), nil, rows...))
			} else {
				ok(t, importRows(c.config(nil, "region"), nil))
				plain := byRegion(dir)
				plain.Format, plain.Append = parquetFormat(), true
				ok(t, importRows(plain, nil, rows...))
			}
			config := c.config(nil, "region")
			config.Adopt = true
			refused(t, follow(config, appendOnly, rows...), "ladle replay --adopt")
		})
	}
}
