package main

import (
	"os"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/schemas"
)

const zoneVariable = "LADLE_TIME_ZONE"

type zoneFlag struct {
	TimeZone *schemas.Zone `placeholder:"ZONE" help:"Zone of the times that are stored without one, such as Asia/Shanghai or UTC (LADLE_TIME_ZONE)."`
}

// zone is what the flag and the variable say.
func (f zoneFlag) zone(a *app) (choice timezone.Choice, err error) {
	choice.Flag = f.TimeZone
	if a.saved != nil && a.saved.PredatesZones() {
		if !choice.Flag.IsUTC() {
			return choice, fault.Usagef("job %s was saved without a zone, so its times are in UTC; for another zone, "+
				"create it again with --time-zone and a new target", a.saved.Name)
		}
		choice.Default = schemas.UTC
		return choice, nil
	}
	if name := strings.TrimSpace(os.Getenv(zoneVariable)); name != "" {
		if choice.Default, err = schemas.LoadZone(name); err != nil {
			return choice, fault.Usagef("%s: %w", zoneVariable, err)
		}
	}
	return choice, nil
}

// assumeZone is for Sqoop's tools, whose users expect local time. It asks the database at most once.
func assumeZone(a *app, database db.Database) func() (*schemas.Zone, error) {
	return sync.OnceValues(func() (*schemas.Zone, error) {
		session, err := db.SessionZone(a.ctx, database)
		return timezone.Assume(timezone.Machine(), session), err
	})
}
