package flags

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/secrets"
)

func TestClustersOfAProcessShareTheirState(t *testing.T) {
	env := Env{Process: NewProcess(secrets.NewReader(nil, nil))}
	for _, broker := range []string{"a.example:9092", "b.example:9092", "a.example:9092"} {
		cluster, err := Kafka{Brokers: List{broker}}.Cluster(t.Context(), env)
		if err != nil || cluster.Shared == nil || cluster.Shared != env.kafka {
			t.Errorf("%s has the state %p, and the process %p: %v", broker, cluster.Shared, env.kafka, err)
		}
	}
}
