package sqoop

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// option is one flag as it was typed.
type option struct {
	flag     *kong.Flag // nil if it is unknown, or one of Hadoop's
	name     string
	spelled  string // the name with its dashes, for messages
	value    string
	hasValue bool
}

func readOption(arg string, flags []*kong.Flag) option {
	var o option
	bare := strings.TrimLeft(arg, "-")
	o.name, o.value, o.hasValue = strings.Cut(bare, "=")
	o.flag = FindFlag(flags, o.name)
	if o.flag == nil && hasAttachedValue(arg) {
		o.name, o.value, o.hasValue = arg[1:2], arg[2:], true
		o.flag = FindFlag(flags, o.name)
	}
	negated := FindFlag(flags, strings.TrimPrefix(o.name, "no-"))
	if o.flag == nil && negated != nil && negated.Tag.Negatable != "" {
		o.flag, o.value, o.hasValue = negated, "false", true
	}
	o.spelled = strings.TrimSuffix(arg, bare) + o.name
	return o
}

// hasAttachedValue is true for -Dk=v and -m4.
func hasAttachedValue(arg string) bool {
	return len(arg) > 2 && (arg[1] == 'D' || arg[1] == 'm' && strings.Trim(arg[2:], "0123456789") == "")
}

// takeFlag adds one flag with its value, and returns its name and the arguments after it.
func (line *Line) takeFlag(arg string, rest []string, flags []*kong.Flag) (string, []string, error) {
	o := readOption(arg, flags)
	isHadoops := slices.Contains(hadoopOptions, o.name)
	if o.flag == nil && !isHadoops {
		if !plainWord.MatchString(o.spelled) || strings.HasPrefix(o.spelled, "-P") || strings.HasPrefix(o.spelled, "-p") {
			return "", nil, fault.Usagef("a flag that starts with %.2s is unknown; see '%s'", arg, line.HelpCommand())
		}
		line.Args = append(line.Args, "--"+o.name) // kong suggests the nearest
		return o.spelled, nil, nil
	}
	if !o.hasValue && (isHadoops || !o.flag.IsBool()) {
		if len(rest) == 0 || strings.HasPrefix(rest[0], "--") && FindFlag(flags, rest[0][2:]) != nil {
			return "", nil, fault.Usagef("%s needs a value", o.spelled)
		}
		o.value, o.hasValue = rest[0], true
		rest = rest[1:]
	}
	if slices.Contains(tools, line.Command) && o.name != "table" && o.name != "password" {
		o.value = unquote(o.value, `"`)
	}
	if isHadoops {
		return o.spelled, rest, line.Properties.takeHadoopOption(o.name, o.value)
	}
	return o.spelled, rest, line.add(o)
}

func (line *Line) add(o option) error {
	if err := o.checkValue(); err != nil {
		return err
	}
	arg := "--" + o.flag.Name
	isSqoops, repeated := slices.Contains(tools, line.Command), line.Has(arg)
	if o.hasValue {
		arg += "=" + o.value
	}
	switch {
	case repeated && !isSqoops && slices.Contains(neverTwice, o.flag.Name):
		return fault.Usagef("%s is given twice; give it once", o.spelled)
	case repeated && isSqoops && !o.flag.IsSlice():
		if o.hasValue && !slices.Contains(line.Args, arg) {
			slog.Warn("a flag is given twice; its first value is used, as in Sqoop", "flag", o.spelled)
		}
	default:
		line.Args = append(line.Args, arg)
	}
	return nil
}

// CheckValue refuses a value from a file that a command line would refuse before parsing it.
func CheckValue(flag *kong.Flag, value string) error {
	return option{flag: flag, spelled: "--" + flag.Name, value: value, hasValue: true}.checkValue()
}

func (o option) checkValue() error {
	switch {
	case !o.hasValue:
		return nil
	case strings.TrimSpace(o.value) == "" && slices.Contains(neverBlank, o.flag.Name), o.value == "" && isDelimiter(o.flag):
		return fault.Usagef("the value of %s is empty; set the variable that should hold it, or leave the flag out", o.spelled)
	case o.flag.Name == "where" && unquote(o.value, "'") != o.value: // MySQL and SQLite would take it for false
		return fault.Usagef("the value of %s is a text in single quotes, not a condition; remove the quotes that the shell left", o.spelled)
	}
	return nil
}

// isDelimiter reports whether a flag takes one character of a text format, which may be a space.
func isDelimiter(flag *kong.Flag) bool {
	return slices.Contains(delimiters, strings.TrimPrefix(flag.Name, "input-"))
}

var delimiters = []string{"fields-terminated-by", "lines-terminated-by", "enclosed-by", "optionally-enclosed-by", "escaped-by"}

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

// FindFlag ignores the number of dashes, as Sqoop does.
func FindFlag(flags []*kong.Flag, name string) *kong.Flag {
	for _, flag := range flags {
		if flag.Name == name || slices.Contains(flag.Aliases, name) || flag.Short != 0 && string(flag.Short) == name {
			return flag
		}
	}
	return nil
}
