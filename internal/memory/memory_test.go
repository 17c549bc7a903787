package memory

import (
	"runtime/debug"
	"testing"
)

func TestTheLimitGrowsWithJobsUnlessTheUserSetsIt(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	limit := func(jobs int) int64 {
		TuneCollector(jobs)
		return debug.SetMemoryLimit(-1)
	}
	t.Setenv("GOMEMLIMIT", "")
	none, many := limit(0), limit(1000)
	if none >= 256<<20 || many <= none {
		t.Errorf("the limit is %d without jobs, and %d with many", none, many)
	}
	t.Setenv("GOMEMLIMIT", "1GiB")
	if got := limit(0); got != many {
		t.Errorf("the user's limit was changed to %d", got)
	}
}
