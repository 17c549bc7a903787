package status

import (
	"strings"
	"testing"
)

func TestOnlyJobsThatHaveEndedAreRetired(t *testing.T) {
	sink := func(target, group string, running bool) Job {
		return Job{State: State{Name: Name{Topic: "t", Target: target, Group: group}}, Running: running}
	}
	tables := []Table{{Topic: "t", Sinks: []Job{sink("shared", "old", false), sink("shared", "new", true), sink("busy", "", true)}}}
	if names, err := Retired(tables, "shared"); len(names) != 1 || names[0].Group != "old" || err != nil {
		t.Errorf("got %v, %v", names, err)
	}
	for target, want := range map[string]string{"": "still runs", "busy": "still runs", "other": "no sink"} {
		if _, err := Retired(tables, target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the target %q gave %v", target, err)
		}
	}
}
