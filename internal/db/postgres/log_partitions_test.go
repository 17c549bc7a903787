package postgres

import (
	"slices"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db/dbtest"
)

func TestOnlyNewEmptyPartitionsLeaveRowsAlone(t *testing.T) {
	f := newLog(t, partitioned+"INSERT INTO p VALUES (1, 'a'), (11, 'b')").start()
	const attach = "ALTER TABLE p ATTACH PARTITION "
	for _, step := range []struct {
		script   string
		keptRows bool
	}{
		{"CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30)", true},
		{"CREATE TABLE p4 (LIKE p); " + attach + "p4 FOR VALUES FROM (30) TO (40); CREATE TABLE p5 PARTITION OF p FOR VALUES FROM (40) TO (50)", true},
		{"CREATE TABLE p6 (LIKE p); INSERT INTO p6 VALUES (50, 'c'); " + attach + "p6 FOR VALUES FROM (50) TO (60)", false},
		{"DROP TABLE p6; CREATE TABLE p6 PARTITION OF p FOR VALUES FROM (50) TO (60)", false},
		{"CREATE TABLE p7 PARTITION OF p FOR VALUES FROM (60) TO (70); TRUNCATE p1", false},
		{"CREATE TABLE p8 PARTITION OF p FOR VALUES FROM (70) TO (80); INSERT INTO p VALUES (70, 'd'); COMMIT; TRUNCATE p8", false},
		{"CREATE TABLE p9 PARTITION OF p FOR VALUES FROM (80) TO (90); ALTER TABLE p ADD n int DEFAULT 1", false},
	} {
		before := f.include("p")
		f.exec(step.script)
		earlier, err := f.log.VersionsBeforeEmptyPartitions(t.Context(), before.ID)
		dbtest.Check(t, err)
		if slices.Contains(earlier, before.Version) != step.keptRows {
			t.Errorf("%s: version %s, and before its empty partitions %v", step.script, before.Version, earlier)
		}
	}
}
