package status

import (
	"fmt"
)

// Retired picks the jobs that Forget may drop: all of the tables', or the sinks of one target. It refuses one that still runs.
func Retired(tables []Table, target string) ([]Name, error) {
	var names []Name
	var running error
	for _, table := range tables {
		for _, job := range table.Jobs() {
			if target != "" && job.Target != target {
				continue
			}
			if job.Running {
				running = fmt.Errorf("%s still runs in process %s; stop it first, or name a retired sink with --target", job.Describe(), job.Process)
			} else {
				names = append(names, job.Name)
			}
		}
	}
	if running != nil && (target == "" || len(names) == 0) { // a retired sink may have the target of a running one
		return nil, running
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no sink of that --topic has the --target %q; give it as ladle status shows it", target)
	}
	return names, nil
}
