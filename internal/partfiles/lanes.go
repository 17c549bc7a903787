package partfiles

import "golang.org/x/sync/errgroup"

// Lanes has a Router for each goroutine that writes.
type Lanes []*Router

// NewLanes makes at least one lane. They share one allowance for the rows that wait.
func (s *Stage) NewLanes(layout *Layout, count int) Lanes {
	lanes := make(Lanes, max(count, 1))
	for i := range lanes {
		lanes[i] = s.newRouter(layout, i, s.limits.spool/len(lanes))
	}
	return lanes
}

// Flush finishes the files of every lane, which Stage.Take then lists. No Write may run meanwhile.
func (lanes Lanes) Flush() error {
	var group errgroup.Group
	for _, router := range lanes {
		group.Go(router.Flush)
	}
	return group.Wait()
}

// Close drops the rows that are not in a finished file.
func (lanes Lanes) Close() {
	for _, router := range lanes {
		router.Close()
	}
}
