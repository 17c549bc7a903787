package plan

import (
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/target"
)

// Targets are the flags of every kind of target, for one command or one entry of a pipeline file.
type Targets struct {
	flags.Groups
	declared []declaredKind
}

type declaredKind struct {
	target.Registration
	kind   target.Kind
	groups []any // of the flags that it reads
}

// Declare adds the flags that the kinds have for a use, unless it has done so before.
func (t *Targets) Declare(use target.Use) {
	if t.declared != nil {
		return
	}
	for _, registered := range kinds {
		d := declaredKind{Registration: registered}
		d.groups = t.Collect(func() { d.kind = registered.New(use, &t.Groups) })
		if d.kind != nil {
			t.declared = append(t.declared, d)
		}
	}
}

// chosen lists the kinds that the flags name, the one that wins first.
func (t *Targets) chosen() (named []declaredKind) {
	for _, d := range slices.Backward(t.declared) {
		if d.kind.Chosen() {
			named = append(named, d)
		}
	}
	return named
}

// IsChosen reports whether the flags name a target.
func (t *Targets) IsChosen() bool { return len(t.chosen()) > 0 }

func (t *Targets) choice() declaredKind { return append(t.chosen(), t.declared[0])[0] }

// Kind is the kind that the flags name, or else the first, which an import takes by default.
func (t *Targets) Kind() target.Kind { return t.choice().kind }

// TargetFlags lists the flags of all kinds.
func (t *Targets) TargetFlags() flags.Set { return flagsOf(t.Plugins) }

func flagsOf(groups []any) flags.Set { return flags.Of(&flags.Groups{Plugins: groups}) }

// foreignFlags are those that another kind reads and this one does not.
func (d declaredKind) foreignFlags(other declaredKind) flags.Set {
	groups := slices.DeleteFunc(slices.Clone(other.groups), func(group any) bool { return slices.Contains(d.groups, group) })
	if len(groups) == 0 {
		return nil
	}
	return flagsOf(groups).Effective()
}

// ForeignFlags lists the flags that mean nothing to the kind which has the named
// flag. With an empty name, that is the first kind.
func (t *Targets) ForeignFlags(name string) (foreign flags.Set) {
	at := slices.IndexFunc(t.declared, func(d declaredKind) bool { return name == "" || flagsOf(d.groups).Has(name) })
	for _, other := range t.declared {
		foreign = append(foreign, t.declared[max(at, 0)].foreignFlags(other)...)
	}
	return foreign
}

// CheckForeign refuses the first flag that was given and is for another kind than the chosen one.
func (t *Targets) CheckForeign(env flags.Env) error {
	chosen := t.choice()
	for _, other := range t.declared {
		foreign := chosen.foreignFlags(other)
		switch at := slices.IndexFunc(env.Given, foreign.Has); {
		case at < 0:
		case other.Flag == "" || other.kind.Chosen():
			return fault.Usagef("--%s is for %s, and %s writes to %s; run a sink for each target", env.Given[at], other.Noun, chosen.Flag, chosen.Noun)
		default:
			return fault.Usagef("--%s is for %s; give %s, or remove it", env.Given[at], other.Noun, other.Flag)
		}
	}
	return nil
}

func (t *Targets) errNoTarget() error {
	var ways []string
	for _, d := range t.declared {
		ways = append(ways, d.SinkFlags)
	}
	return fault.Usagef("there is no target; give %s", alternatives(ways))
}

func alternatives(ways []string) string {
	last := len(ways) - 1
	if last == 0 {
		return ways[0]
	}
	return strings.Join(ways[:last], ", ") + ", or " + ways[last]
}
