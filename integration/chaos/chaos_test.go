package chaos

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

var (
	faultCount = flag.Int("faults", 64, "least number of faults; each kind happens at least once")
	onClusters = flag.Bool("clusters", false, "run on three brokers and three DataNodes, with Hive and MariaDB among the targets")
	seed       = flag.Uint64("seed", 1, "chooses the faults and the writes; their timing is the machine's")
)

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it would report each connection that an outage breaks
	rig.Main(m)
}

func TestChaos(t *testing.T) {
	began := time.Now()
	if !*onClusters { // two cores cannot carry both
		rig.DetectRaces(t)
	}
	c := newPollingTrial(t)
	var stops []func()
	for i, shop := range c.shops {
		stops = append(stops, shop.work(t, *seed+uint64(i)<<32))
	}
	t.Logf("seed %d; the servers were ready after %v", *seed, time.Since(began).Round(time.Second))
	c.sufferAll(*faultCount, c.plannedOutages())
	for _, stop := range stops {
		stop()
	}
	c.calmNetwork()
	c.drain()
	c.reportFaults(*faultCount)
	c.compare()
	if *onClusters {
		c.compareHive()
	}
}

func newPollingTrial(t *testing.T) *trial {
	c := newTrial(t, rig.StartStack(t, append(servers(), "readers")...))
	c.root = testenv.HDFS(t)
	c.shops = []*shop{newShop(t, testenv.Postgres(t), testenv.MySQL(t)), newShop(t, testenv.MySQL(t), testenv.Postgres(t))}
	c.network = c.startNetwork(100)
	for _, s := range c.shops {
		var all []string
		for _, table := range tables {
			all = append(all, s.topic(table))
			rate := "5000" // makes a snapshot last through several faults
			if table == stock {
				rate = "100000" // and leaves time for many rounds of reconciling
			}
			c.cast(&c.sources, s, []string{s.topic(table)}, append([]string{"source", "--connect", s.URL, "--table", table.name,
				"--incremental", table.incremental, "--check-column", table.check, "--max-skew", maxSkew.String(),
				"--poll-interval", "250ms", "--partitions", "2", "-m", "2", "--max-rate", rate}, table.reconciling()...)...)
		}
		sink := []string{"sink", "--topic", strings.Join(all, ",")}
		files := []string{"--as-parquetfile", "--commit-interval", "1s"}
		c.cast(&c.history, s, all, slices.Concat(sink, files, []string{"--keep-history", "--warehouse-dir", c.root + "/" + s.Kind + "/history"})...)
		c.cast(&c.merged, s, all[:2], slices.Concat([]string{"sink", "--topic", strings.Join(all[:2], ",")}, files,
			[]string{"--partition-by", "region", "--warehouse-dir", c.root + "/" + s.Kind + "/merged"})...)
		if *onClusters {
			s.copies = append(s.copies, testenv.MariaDB(t))
			c.cast(&c.hive, s, []string{s.topic(stock)}, slices.Concat([]string{"sink", "--topic", s.topic(stock)}, files, []string{"--partition-by", "region",
				"--hive-import", "--hive-metastore", testenv.Metastore(t), "--hive-table", s.hiveTable(), "--external-table-dir", testenv.HDFS(t)})...)
		}
		for _, target := range s.copies {
			c.cast(&c.copies, s, all, slices.Concat(sink, []string{"--connect", target.URL})...)
		}
	}
	return c
}
