package table

import (
	"fmt"
	"regexp"

	"github.com/ladle-cdc/ladle/schemas"
)

// timeType matches the types of times that are carried as text, such as MySQL's TIME, or that have no Kind of their own.
var timeType = regexp.MustCompile(`(?i)^(interval|time|timetz)\b`)

// checkUnits refuses another producer's number for a date, time or duration. PostgreSQL would take it for
// seconds and MySQL for the digits of hhmmss, whereas Debezium, for one, counts microseconds.
func (s *Sink) checkUnits() error {
	if s.plan.Table.Origin != "" {
		return nil
	}
	for i, c := range s.route.columns {
		isTime := c.Kind == schemas.Date || c.Kind == schemas.Time || c.Kind.IsTimestamp() || timeType.MatchString(c.SQLType)
		if !isTime || s.route.sources[i] < 0 {
			continue
		}
		switch s.plan.Table.Columns[s.route.sources[i]].Kind {
		case schemas.Int, schemas.Long, schemas.Float, schemas.Double, schemas.Decimal, schemas.Number:
			return fmt.Errorf("column %q of table %s has the type %s, and topic %s has a number there, whose unit Ladle does not know; "+
				"fill a table in which that column has a numeric type, or have the producer write text or an Avro logical type to a new topic",
				c.Name, s.route.target.Table.Name, c.SQLType, s.plan.Topic)
		}
	}
	return nil
}
