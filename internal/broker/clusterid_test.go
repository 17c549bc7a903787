package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func (s *session) clusterID() string {
	s.t.Helper()
	id, err := s.client.ClusterID(s.t.Context())
	must(s.t, err)
	return id
}

func TestEachDirectoryHasALastingClusterID(t *testing.T) {
	seen := map[string]bool{"kfake": true}
	for _, isOld := range []bool{false, false, true, true} {
		dir := t.TempDir()
		if isOld { // as the first release made it
			cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(dir))
			must(t, err)
			cluster.Close()
		}
		first := start(t, dir)
		id, killed := first.clusterID(), first.afterKill()
		must(t, first.Close())
		if restarted := start(t, dir); seen[id] || killed.clusterID() != id || restarted.clusterID() != id {
			t.Fatalf("id %q, after a kill %q and after a stop %q; the others have %v", id, killed.clusterID(), restarted.clusterID(), seen)
		}
		seen[id] = true
	}
}
