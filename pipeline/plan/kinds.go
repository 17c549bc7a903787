package plan

import (
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/sink/files/filestarget"
	"github.com/ladle-cdc/ladle/sink/table/tabletarget"
)

// kinds are the kinds of target. Where flags name two, the later one is chosen, and the other's flags are refused.
var kinds = []target.Registration{
	filestarget.Registration,
	tabletarget.Registration,
}
