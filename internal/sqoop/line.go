// Package sqoop holds what Ladle does to accept Apache Sqoop's scripts: its
// spellings of arguments, options files, Hadoop's properties, the flags that
// have no effect here, saved jobs, and the grid that eval prints.
//
// Invariant: no error repeats a value that might be a password, and no saved job
// holds one. See TestErrorsRepeatNoPassword and TestPasswordsAreNotSaved.
package sqoop

import (
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Line is a command line in the one spelling that kong takes: the command, then --flag or --flag=value.
type Line struct {
	Command    string
	Args       []string
	Extras     []string // what follows -- in 'ladle job'
	Properties Properties
}

// tools are Sqoop's commands, in which quotes and repeated flags mean what they do in Sqoop.
var tools = []string{"import", "import-all-tables", "export", "create-hive-table", "merge", "job", "eval", "list-databases", "list-tables"}

// Has reports whether a flag, such as "--table", was given.
func (line Line) Has(flag string) bool {
	return len(line.Values(flag)) > 0
}

// Values are those that a flag was given, in order. A flag without one has "true".
func (line Line) Values(flag string) (values []string) {
	for _, arg := range line.Args {
		if arg == flag {
			values = append(values, "true")
		} else if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// HelpCommand is what to type for the help of the line's command.
func (line Line) HelpCommand() string { return strings.TrimSpace("ladle help " + line.Command) }

// plainWord matches what an error may repeat. Anything else might be a password.
var plainWord = regexp.MustCompile(`^-{0,2}[A-Za-z][A-Za-z-]{0,40}$`)

// Translate reads arguments in Ladle's spelling or Sqoop's, after ExpandOptionsFiles. It
// refuses stray arguments, since kong would print them, and one may be a password.
func Translate(model *kong.Application, typed []string) (Line, error) {
	line := Line{Properties: Properties{}}
	if len(typed) == 0 || typed[0] == "help" {
		typed = append(slices.Clone(typed[min(1, len(typed)):]), "--help")
	}
	flags, previous, positionals := slices.Clone(model.Flags), "ladle", 0
	for len(typed) > 0 {
		arg := typed[0]
		typed = typed[1:]
		switch {
		case arg == "--" && line.Command == "job":
			line.Extras = typed
			return line, nil
		case arg == "--": // Sqoop's arguments for the connector are flags like any other
		case strings.HasPrefix(arg, "-"):
			var err error
			previous, typed, err = line.takeFlag(arg, typed, flags)
			if err != nil {
				return line, err
			}
		case line.Command == "":
			command, err := findCommand(model, arg)
			if err != nil {
				return line, err
			}
			line.Command = arg
			line.Args = slices.Insert(line.Args, 0, arg)
			flags = append(flags, command.Flags...)
			positionals = len(command.Positional)
		case positionals > 0:
			line.Args = append(line.Args, arg)
			positionals--
		default:
			return line, fault.Usagef("there is a stray argument after %s; put a value with spaces in quotes, "+
				"and join the items of a list with commas", previous)
		}
	}
	return line, nil
}

func findCommand(model *kong.Application, name string) (*kong.Node, error) {
	for _, command := range model.Children {
		if command.Name == name {
			return command, nil
		}
	}
	switch {
	case name == "codegen":
		return nil, fault.Usagef("there is no codegen, since Ladle needs no generated class; remove this step")
	case name == "metastore":
		return nil, fault.Usagef("there is no metastore server, since saved jobs are files; see 'ladle help job'")
	case !plainWord.MatchString(name):
		return nil, fault.Usagef("the first argument must be a command; see 'ladle help'")
	}
	return nil, fault.Usagef("there is no command %q; see 'ladle help'", name)
}
