package main

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// commandLine is what was typed, with Sqoop's spellings turned into kong's.
type commandLine struct {
	command    string
	isSqoops   bool // the command is one of Sqoop's tools
	args       []string
	extras     []string
	properties properties
	parser     *kong.Kong
	parsed     *kong.Context
}

func (line *commandLine) has(flag string) bool {
	return slices.ContainsFunc(line.args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}

// givenIn names a flag that was given from one of the help's groups, if any was.
func (line *commandLine) givenIn(groups ...string) string {
	for _, step := range line.parsed.Path {
		if step.Flag != nil && step.Flag.Group != nil && slices.Contains(groups, step.Flag.Group.Key) {
			return step.Flag.Name
		}
	}
	return ""
}

func (line *commandLine) helpCommand() string { return strings.TrimSpace("ladle help " + line.command) }

var plainWord = regexp.MustCompile(`^-{0,2}[A-Za-z][A-Za-z-]{0,40}$`)

// readCommandLine also refuses stray arguments, since kong would print them,
// and one may be a password.
func (a *app) readCommandLine(typed []string) (line commandLine, err error) {
	if typed, err = expandOptionsFiles(typed); err != nil {
		return line, err
	}
	line.parser, line.properties = a.newParser(typed), properties{}
	model := line.parser.Model
	if len(typed) == 0 || typed[0] == "help" {
		typed = append(slices.Clone(typed[min(1, len(typed)):]), "--help")
	}
	flags, previous, positionals := slices.Clone(model.Flags), "ladle", 0
	for len(typed) > 0 {
		arg := typed[0]
		typed = typed[1:]
		switch {
		case arg == "--" && line.command == "job":
			line.extras, typed = typed, nil
		case arg == "--": // Sqoop's arguments for the connector are flags like any other
		case !strings.HasPrefix(arg, "-") && line.command == "":
			command, err := findCommand(model, arg)
			if err != nil {
				return line, err
			}
			line.isSqoops = command.Group != nil && command.Group.Key == sqoopsTools
			line.command, line.args, flags = arg, slices.Insert(line.args, 0, arg), append(flags, command.Flags...)
			positionals = len(command.Positional)
		case !strings.HasPrefix(arg, "-") && positionals > 0:
			line.args, positionals = append(line.args, arg), positionals-1
		case !strings.HasPrefix(arg, "-"):
			return line, fault.Usagef("there is a stray argument after %s; put a value with spaces in quotes, "+
				"and join the items of a list with commas", previous)
		default:
			if previous, typed, err = line.takeFlag(arg, typed, flags); err != nil {
				return line, err
			}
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

// takeFlag adds one flag with its value, and returns its name and the arguments after it.
func (line *commandLine) takeFlag(arg string, rest []string, flags []*kong.Flag) (_ string, _ []string, err error) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	flag := findFlag(flags, name)
	if flag == nil && len(arg) > 2 && (arg[1] == 'D' || arg[1] == 'm' && strings.Trim(arg[2:], "0123456789") == "") {
		name, value, hasValue = arg[1:2], arg[2:], true // -Dk=v and -m4
		flag = findFlag(flags, name)
	}
	if negated := findFlag(flags, strings.TrimPrefix(name, "no-")); flag == nil && negated != nil && negated.Tag.Negatable != "" {
		flag, value, hasValue = negated, "false", true
	}
	spelled := arg[:len(arg)-len(strings.TrimLeft(arg, "-"))] + name
	isHadoops := slices.Contains(hadoopOptions, name)
	if flag == nil && !isHadoops {
		if !plainWord.MatchString(spelled) || strings.HasPrefix(spelled, "-P") || strings.HasPrefix(spelled, "-p") {
			return "", nil, fault.Usagef("a flag that starts with %.2s is unknown; see '%s'", arg, line.helpCommand())
		}
		line.args = append(line.args, "--"+name) // kong suggests the nearest
		return spelled, nil, nil
	}
	if !hasValue && (isHadoops || !flag.IsBool()) {
		if len(rest) == 0 || strings.HasPrefix(rest[0], "--") && findFlag(flags, rest[0][2:]) != nil {
			return "", nil, fault.Usagef("%s needs a value", spelled)
		}
		value, hasValue, rest = rest[0], true, rest[1:]
	}
	if line.isSqoops && name != "table" && name != "password" {
		value = unquote(value, `"`)
	}
	switch {
	case isHadoops:
		err = line.properties.takeHadoopOption(name, value)
	case hasValue && strings.TrimSpace(value) == "" && slices.Contains(neverBlank, flag.Name), hasValue && value == "" && flag.PlaceHolder == "CHAR":
		err = fault.Usagef("the value of %s is empty; set the variable that should hold it, or leave the flag out", spelled)
	case flag.Name == "where" && unquote(value, "'") != value: // MySQL and SQLite would take it for false
		err = fault.Usagef("the value of %s is a text in single quotes, not a condition; remove the quotes that the shell left", spelled)
	case !line.isSqoops && slices.Contains(neverTwice, flag.Name) && line.has("--"+flag.Name):
		err = fault.Usagef("%s is given twice; give it once", spelled)
	case line.isSqoops && !flag.IsSlice() && line.has("--"+flag.Name):
		if hasValue && !slices.Contains(line.args, "--"+flag.Name+"="+value) {
			slog.Warn("a flag is given twice; its first value is used, as in Sqoop", "flag", spelled)
		}
	case hasValue:
		line.args = append(line.args, fmt.Sprintf("--%s=%s", flag.Name, value))
	default:
		line.args = append(line.args, "--"+flag.Name)
	}
	return spelled, rest, err
}

// neverBlank are the flags whose default would hide a script's unset variable,
// by importing rows again or by writing to another place.
var neverBlank = []string{
	"last-value", "incremental", "merge-key", "update-key", "columns", "boundary-query", "staging-table", "schema", "schema-registry",
	"target-dir", "warehouse-dir", "external-table-dir", "hive-database", "hive-table", "hive-partition-key", "hive-partition-value",
	"hcatalog-database", "hcatalog-table", "hcatalog-partition-keys", "hcatalog-partition-values", "keytab", "principal",
}

// neverTwice are the flags of which Ladle's own commands will not pick one value out of two.
var neverTwice = []string{"where", "query", "boundary-query", "password", "password-file"}

// unquote removes a pair of quotes that no shell did. Sqoop does so for double quotes only.
func unquote(value, quote string) string {
	if len(value) > 1 && strings.HasPrefix(value, quote) && strings.Index(value[1:], quote) == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}

// findFlag ignores the number of dashes, as Sqoop does.
func findFlag(flags []*kong.Flag, name string) *kong.Flag {
	for _, flag := range flags {
		if flag.Name == name || slices.Contains(flag.Aliases, name) || flag.Short != 0 && string(flag.Short) == name {
			return flag
		}
	}
	return nil
}

// refuseFlags stops at any flag that was given and has a refused tag, which holds the reason.
func refuseFlags(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Tag.Has("refused") {
			return fault.Usagef("--%s is not supported: %s", step.Flag.Name, refusals[step.Flag.Tag.Get("refused")])
		}
	}
	return nil
}

// list is names joined by commas, in one flag or several, with any spaces around them.
type list []string

func (l *list) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("list", &text); err != nil {
		return err
	}
	*l = append(*l, splitList(text)...)
	return nil
}

func splitList(text string) (items []string) {
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && (depth <= 0 || i == len(text)): // not the comma of decimal(10,2)
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

// pairs reads a list of NAME=VALUE.
func (l list) pairs(flag string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, item := range l {
		at := strings.LastIndexByte(item, '=')
		if at <= 0 {
			return nil, fault.Usagef("%s takes NAME=TYPE, and %q is not that", flag, item)
		}
		pairs[strings.TrimSpace(item[:at])] = strings.ReplaceAll(strings.TrimSpace(item[at+1:]), "%2C", ",")
	}
	return pairs, nil
}
