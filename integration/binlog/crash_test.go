package binlog

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// MariaDB leaves in its binlog a transaction that a crash has cut off. MySQL removes it.
func TestSlowTransactionThatWasCutOffIsAGap(t *testing.T) {
	rig.Slow(t)
	s := start(t, "mariadb")
	s.exec(table)
	for i, bytesOfLastEvent := range []int64{0, 5} {
		stream := s.follow()
		from := stop(t, stream)
		s.insert(i)
		file := s.Strings(t, "SHOW MASTER STATUS")[0][0]
		events := s.Strings(t, "SHOW BINLOG EVENTS IN '"+file+"'")
		var commitAt int64
		for _, event := range events {
			if event[2] == "Xid" {
				commitAt, _ = strconv.ParseInt(event[1], 10, 64)
			}
		}
		path := filepath.Join(filepath.Dir(s.Strings(t, "SELECT @@log_bin_basename")[0][0]), file)
		s.exec("FLUSH BINARY LOGS")
		dbtest.Check(t, os.Truncate(path, commitAt+bytesOfLastEvent))

		// One process tries again, as its jobs do after a transient error.
		for attempt := range 3 {
			reader, gap, err := stream.Log.Open(t.Context(), from)
			dbtest.Check(t, err)
			dbtest.Equal(t, "whether there is a gap", gap != "", attempt == 2)
			for deadline := time.Now().Add(time.Minute); gap == "" && err == nil && time.Now().Before(deadline); {
				_, err = reader.Next(deadline)
			}
			dbtest.Check(t, reader.Close())
			if gap == "" && !fault.IsTransient(err) {
				t.Fatalf("with %d bytes of the commit, reading gave %v", bytesOfLastEvent, err)
			}
		}
	}
}
