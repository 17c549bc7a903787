package table

import "github.com/ladle-cdc/ladle/schemas"

// ConvertsZones reports whether a --map-* flag turns an instant into a wall-clock time, or the reverse. It follows Open.
func (s *Source) ConvertsZones() bool {
	for i, c := range s.Read.Columns {
		if schemas.NeedsZone(c.Kind, s.Out.Columns[i].Kind) {
			return true
		}
	}
	return false
}

// ConvertIn sets the zone of those conversions, which is otherwise UTC. It comes between Open and Run.
func (s *Source) ConvertIn(zone *schemas.Zone) { s.Zone = zone }
