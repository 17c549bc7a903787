package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// setting is a key of a pipeline file, with the flag that it stands for.
type setting struct {
	pipelinefile.Setting
	flag *kong.Flag
	// off means blank or false, which takes back an inherited value.
	off bool
	// broken means that a problem with the value has been reported.
	broken bool
}

// keys are the flags of one command, which are all that defines a file's keys.
type keys []*kong.Flag

func keysOf(command any) keys {
	return slices.DeleteFunc(kong.Must(command).Model.Flags, func(flag *kong.Flag) bool { return flag.Name == "help" })
}

func (k keys) find(name string) *kong.Flag {
	if at := slices.IndexFunc(k, func(flag *kong.Flag) bool { return flag.Name == name }); at >= 0 {
		return k[at]
	}
	return nil
}

func (k keys) without(others keys) keys {
	return slices.DeleteFunc(slices.Clone(k), func(flag *kong.Flag) bool { return others.find(flag.Name) != nil })
}

// suggest finds the key that was meant, also from a flag's dashes, its letter or another style of name.
func (k keys) suggest(typed string) string {
	typed = strings.ReplaceAll(strings.TrimLeft(typed, "-"), "_", "-")
	if flag := findFlag(k, typed); flag != nil {
		return flag.Name
	}
	names := slices.Clone(pipelinefile.ShapeKeys)
	for _, flag := range k {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	}
	if near := nearest(typed, names); near != "" || len(typed) < 4 {
		return near
	}
	if at := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, typed) }); at >= 0 {
		return names[at]
	}
	return ""
}

func isList(flag *kong.Flag) bool { return flag.Target.Kind() == reflect.Slice }

func groupOf(flag *kong.Flag) string {
	if flag.Group == nil {
		return ""
	}
	return flag.Group.Key
}

// newSetting checks a value as the flag's own parser does.
func newSetting(typed pipelinefile.Setting, flag *kong.Flag) (setting, error) {
	s := setting{Setting: typed, flag: flag, off: len(typed.Values) == 0}
	err := s.checkValues()
	s.broken = err != nil
	return s, err
}

func (s *setting) checkValues() error {
	switch isText := s.flag.PlaceHolder == "TEXT" || s.flag.PlaceHolder == "CHAR"; {
	case s.Problem != "":
		return errors.New(s.Problem)
	case s.flag.Tag.Has("refused"):
		return errors.New(sqoop.Refusal(s.flag))
	case s.NullWord && !isText:
		return errors.New("null may be a name or may mean none; put it in quotes, or leave the value blank")
	case s.IsList && !isList(s.flag):
		return errors.New("it takes one value, not a list; put a value that starts with [ in single quotes")
	}
	for _, value := range s.Values {
		if err := sqoop.CheckValue(s.flag, value); err != nil {
			return err
		}
		if isList(s.flag) && strings.TrimSpace(value) == "" {
			return errors.New("the value is empty; set the variable that should hold it, or leave the key out")
		}
		parsed := reflect.New(s.flag.Target.Type()).Elem()
		if err := s.flag.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value}), parsed); err != nil {
			return s.explain(err, value)
		}
		s.off = parsed.Kind() == reflect.Bool && !parsed.Bool() && !s.flag.HasDefault
	}
	return nil
}

func (s *setting) explain(err error, value string) error {
	switch {
	case s.flag.IsBool():
		return errors.New("it must be true or false")
	case s.flag.PlaceHolder == "TIME":
		return errors.New("it must be a time with its unit, such as 500ms, 30s, 10m or 24h")
	case s.flag.Target.CanInt() && s.flag.PlaceHolder != "SIZE":
		return errors.New("it must be a whole number, in digits only")
	case s.FromVariable && value != "":
		return errors.New("the variable's value does not suit it")
	}
	return errors.New(strings.TrimPrefix(err.Error(), "--"+s.Key+": "))
}

// settings are in the order in which they were inherited.
type settings []setting

func (s settings) find(key string) *setting {
	if at := slices.IndexFunc(s, func(one setting) bool { return one.Key == key }); at >= 0 {
		return &s[at]
	}
	return nil
}

func (s settings) keep(wanted func(setting) bool) settings {
	return slices.DeleteFunc(slices.Clone(s), func(one setting) bool { return !wanted(one) })
}

// with lays inner settings over these. Each replaces its own key, and those
// that cannot go with it, as one format does another.
func (s settings) with(inner settings) settings {
	kept := s.keep(func(outer setting) bool {
		return !slices.ContainsFunc(inner, func(in setting) bool {
			return in.Key == outer.Key || !in.off && areRivals(in.flag, outer.flag)
		})
	})
	return append(kept, inner.keep(func(in setting) bool { return !in.off })...)
}

// rivals are the flags that exclude each other without an xor tag.
var rivals = [][]string{{"password", "password-file", "ask-password"}, {"topic", "topic-prefix"}, {"hive-import", "hcatalog-table"}}

func areRivals(a, b *kong.Flag) bool {
	return slices.ContainsFunc(a.Xor, func(set string) bool { return slices.Contains(b.Xor, set) }) ||
		slices.ContainsFunc(rivals, func(set []string) bool { return slices.Contains(set, a.Name) && slices.Contains(set, b.Name) })
}

// args spells the settings as a command line.
func (s settings) args() (args []string) {
	for _, one := range s {
		for _, value := range one.Values {
			args = append(args, fmt.Sprintf("--%s=%s", one.Key, value))
		}
	}
	return args
}

// parseInto fills a command's flags as a command line does, except that each
// item of a YAML list stays whole, commas and all.
func (s settings) parseInto(command any, p properties) (line commandLine, err error) {
	line = commandLine{args: s.args(), properties: p, parser: kong.Must(command)}
	if line.parsed, err = line.parser.Parse(line.args); err != nil {
		return line, err
	}
	for _, flag := range line.parser.Model.Flags {
		if one := s.find(flag.Name); one != nil && one.IsList && flag.Target.Type() == reflect.TypeFor[list]() {
			flag.Target.Set(reflect.ValueOf(list(one.Values)))
		}
	}
	return line, nil
}

var flagInMessage = regexp.MustCompile(`--([a-z][a-z-]*)`)

// lineOf is that of the first flag in a message that the file gives.
func (s settings) lineOf(err error, otherwise int) (line int) {
	for _, match := range flagInMessage.FindAllStringSubmatch(err.Error(), -1) {
		if one := s.find(match[1]); one != nil {
			line = cmp.Or(line, one.Line)
		}
	}
	return cmp.Or(line, otherwise)
}

// echoes reports whether a mistake may only follow from a key or value that has been reported.
func (s settings) echoes(err error, doubtful bool) bool {
	return slices.ContainsFunc(flagInMessage.FindAllStringSubmatch(err.Error(), -1), func(match []string) bool {
		one := s.find(match[1])
		return one == nil && doubtful || one != nil && one.broken
	})
}
