package status

import (
	"errors"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// ErrAlert tells a failed check from a failure to check.
var ErrAlert = errors.New("not all tables are up to date")

// Alert names each job that has failed or is too far behind.
func Alert(tables []Table, maxLag time.Duration) error {
	problems := []error{ErrAlert}
	for _, table := range tables {
		for _, job := range table.Jobs() {
			switch {
			case job.Phase == stream.Failed:
				problems = append(problems, fmt.Errorf("%s has failed", job.Describe()))
			case job.Phase == NotFollowed:
				problems = append(problems, fmt.Errorf("%s is run by no process", job.Describe()))
			case job.Lag != nil && job.Lag.Duration() > maxLag && job.OwedRound != nil:
				problems = append(problems, fmt.Errorf("%s is %s behind, until it has been compared with its topic, because %s",
					job.Describe(), roughly(job.Lag.Duration()), job.OwedRound.Cause))
			case job.Lag == nil && job.Phase != stream.Starting:
				problems = append(problems, fmt.Errorf("%s is %s, and its lag is not known", job.Describe(), job.Phase))
			case job.Lag != nil && job.Lag.Duration() > maxLag:
				problems = append(problems, fmt.Errorf("%s is %s behind", job.Describe(), roughly(job.Lag.Duration())))
			}
		}
	}
	if len(problems) == 1 {
		return nil
	}
	return errors.Join(problems...)
}
