package run

import (
	"slices"
	"testing"

	"github.com/ladle-cdc/ladle/internal/kafka"
)

func TestEndedJobThatHasMovedIsNotAskedFor(t *testing.T) {
	m := newMember(kafka.Config{}, kafka.Group{Name: "group"})
	defer m.client.Close()
	m.subscriptions["failed"], m.subscriptions["waiting"] = &subscription{key: "failed", assigned: true, ended: true}, &subscription{key: "waiting"}
	if claim, _ := m.claim(true); len(claim.Tasks) != 2 || !slices.Equal(claim.Ended, []string{"failed"}) {
		t.Errorf("before it moves, the claim is %+v", claim)
	}
	m.assign(nil) // as after a pause
	if claim, rejoin := m.claim(false); !rejoin || !slices.Equal(claim.Tasks, []string{"waiting"}) {
		t.Errorf("after it has moved, the claim is %+v", claim)
	}
}
