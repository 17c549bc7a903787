package pipelinefile

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// Value is a key of a pipeline file, with the flag that it stands for.
type Value struct {
	Setting
	Flag *kong.Flag
	// Off means blank or false, which takes back an inherited value.
	Off bool
	// Broken means that a problem with the value has been reported.
	Broken bool
}

// NewValue checks a value as the flag's own parser does.
func NewValue(typed Setting, flag *kong.Flag) (Value, error) {
	v := Value{Setting: typed, Flag: flag, Off: len(typed.Values) == 0}
	err := v.check()
	v.Broken = err != nil
	return v, err
}

func (v *Value) check() error {
	switch {
	case v.Problem != "":
		return errors.New(v.Problem)
	case v.Flag.Tag.Has("refused"):
		return errors.New(sqoop.Refusal(v.Flag))
	case v.NullWord && !v.Flag.Tag.Has("text"):
		return errors.New("null may be a name or may mean none; put it in quotes, or leave the value blank")
	case v.IsList && !flags.IsList(v.Flag):
		return errors.New("it takes one value, not a list; put a value that starts with [ in single quotes")
	}
	for _, item := range v.Values {
		if err := sqoop.CheckValue(v.Flag, item); err != nil {
			return err
		}
		if flags.IsList(v.Flag) && strings.TrimSpace(item) == "" {
			return errors.New("the value is empty; set the variable that should hold it, or leave the key out")
		}
		parsed := reflect.New(v.Flag.Target.Type()).Elem()
		if err := decode(v.Flag, item, parsed); err != nil {
			return v.explain(err, item)
		}
		v.Off = parsed.Kind() == reflect.Bool && !parsed.Bool() && !v.Flag.HasDefault
	}
	return nil
}

func decode(flag *kong.Flag, item string, into reflect.Value) error {
	return flag.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: item}), into)
}

func (v *Value) explain(err error, item string) error {
	switch field := v.Flag.Target; {
	case v.Flag.IsBool():
		return errors.New("it must be true or false")
	case field.Type() == reflect.TypeFor[time.Duration]():
		return errors.New("it must be a time with its unit, such as 500ms, 30s, 10m or 24h")
	case field.CanInt() && field.Type() != reflect.TypeFor[flags.Size]():
		return errors.New("it must be a whole number, in digits only")
	case v.FromVariable && item != "":
		return errors.New("the variable's value does not suit it")
	}
	return errors.New(strings.TrimPrefix(err.Error(), "--"+v.Key+": "))
}

// Values are in the order in which they were inherited.
type Values []Value

// Find is nil if the key is not given.
func (s Values) Find(key string) *Value {
	if at := slices.IndexFunc(s, func(v Value) bool { return v.Key == key }); at >= 0 {
		return &s[at]
	}
	return nil
}

// Keep gives a copy with only the wanted values.
func (s Values) Keep(wanted func(Value) bool) Values {
	return slices.DeleteFunc(slices.Clone(s), func(v Value) bool { return !wanted(v) })
}

// Sound leaves out the values that have a problem.
func (s Values) Sound() Values { return s.Keep(func(v Value) bool { return !v.Broken }) }

// AnyBroken reports whether a value has a problem.
func (s Values) AnyBroken() bool {
	return slices.ContainsFunc(s, func(v Value) bool { return v.Broken })
}

// Keys lists the keys.
func (s Values) Keys() (keys []string) {
	for _, v := range s {
		keys = append(keys, v.Key)
	}
	return keys
}

// With lays inner values over these. Each replaces its own key, and those
// that cannot go with it, as one format does another.
func (s Values) With(inner Values) Values {
	kept := s.Keep(func(outer Value) bool {
		return !slices.ContainsFunc(inner, func(in Value) bool {
			return in.Key == outer.Key || !in.Off && flags.AreRivals(in.Flag, outer.Flag)
		})
	})
	return append(kept, inner.Keep(func(in Value) bool { return !in.Off })...)
}

// List is the items of a list flag.
func (s Values) List(key string) []string {
	switch v := s.Find(key); {
	case v == nil || v.Broken:
		return nil
	case v.IsList:
		return v.Values
	default:
		return flags.SplitList(v.Values[0])
	}
}

// From gives a copy in which relative paths, also that of a SQLite database, start from a directory.
func (s Values) From(directory string, hadoop fs.Hadoop) Values {
	rebase := func(path string) string { return flags.Rebase(path, directory) }
	s = slices.Clone(s)
	for i, v := range s {
		switch {
		case v.Broken:
		case v.Key == "connect":
			s[i].Values = []string{flags.MoveSQLite(v.Values[0], rebase)}
		case flags.IsLocalPath(v.Flag, v.Values[0], hadoop):
			s[i].Values = []string{rebase(v.Values[0])}
		}
	}
	return s
}

// Fill gives a new struct of flags its defaults, and then the values.
func (s Values) Fill(spec any) error {
	set := flags.Of(spec)
	for _, flag := range set {
		if err := flag.Reset(); err != nil {
			return err
		}
	}
	return s.Apply(set)
}

// Apply stores each value in the field of its flag, if the set has one. An item
// of a YAML list stays whole, commas and all.
func (s Values) Apply(set flags.Set) error {
	exclusive := map[string]string{} // the first flag of each xor tag
	for _, flag := range set {
		v := s.Find(flag.Name)
		if v == nil {
			continue
		}
		for _, tag := range flag.Xor {
			if other := exclusive[tag]; other != "" {
				return fault.Usagef("--%s and --%s can't be used together", other, flag.Name)
			}
			exclusive[tag] = flag.Name
		}
		if err := v.store(flag); err != nil {
			return fault.Usagef("%w", err)
		}
	}
	return nil
}

func (v *Value) store(flag *kong.Flag) error {
	if flag.Target.Type() == reflect.TypeFor[flags.List]() && v.IsList {
		flag.Target.Set(reflect.ValueOf(flags.List(slices.Clone(v.Values))))
		return nil
	}
	for _, item := range v.Values {
		if err := decode(flag, item, flag.Target); err != nil {
			return err
		}
	}
	return nil
}

// Suggest finds the key that was meant, also from a flag's dashes, its letter or another style of name.
func Suggest(known flags.Set, typed string) string {
	typed = strings.ReplaceAll(strings.TrimLeft(typed, "-"), "_", "-")
	if flag := sqoop.FindFlag(known, typed); flag != nil {
		return flag.Name
	}
	names := slices.Clone(ShapeKeys)
	for _, flag := range known {
		if !flag.Hidden { // a suggestion is a part of help
			names = append(names, flag.Name)
		}
	}
	if near := flags.Nearest(typed, names); near != "" || len(typed) < 4 {
		return near
	}
	if at := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, typed) }); at >= 0 {
		return names[at]
	}
	return ""
}
