package flags

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/schemas"
)

// ZoneVariable holds the default of --time-zone.
const ZoneVariable = "LADLE_TIME_ZONE"

// Zone is for times that are stored without one.
type Zone struct {
	TimeZone *schemas.Zone `placeholder:"ZONE" help:"Zone of the times that are stored without one, such as Asia/Shanghai or UTC (LADLE_TIME_ZONE)."`
}

// Choice is what the flag and the variable say.
func (f Zone) Choice(env Env) (choice timezone.Choice, err error) {
	choice.Flag = f.TimeZone
	if env.Saved != nil && env.Saved.PredatesZones() {
		if !choice.Flag.IsUTC() {
			return choice, fault.Usagef("job %s was saved without a zone, so its times are in UTC; for another zone, "+
				"create it again with --time-zone and a new target", env.Saved.Name)
		}
		choice.Default = schemas.UTC
		return choice, nil
	}
	if name := strings.TrimSpace(os.Getenv(ZoneVariable)); name != "" {
		if choice.Default, err = schemas.LoadZone(name); err != nil {
			return choice, fault.Usagef("%s: %w", ZoneVariable, err)
		}
	}
	return choice, nil
}

// AssumeZone is for Sqoop's tools, whose users expect local time. It asks the database at most once.
func AssumeZone(ctx context.Context, database db.Database) func() (*schemas.Zone, error) {
	return sync.OnceValues(func() (*schemas.Zone, error) {
		session, err := db.SessionZone(ctx, database)
		return timezone.Assume(timezone.Machine(), session), err
	})
}
