package specfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/internal/secrets"
)

// NamesBrokers reports whether the file has a cluster, and so needs no embedded broker.
func (f *File) NamesBrokers() bool {
	return slices.ContainsFunc(f.sections(), func(s section) bool {
		return s.values.Find("brokers") != nil || s.values.Find("kafka-config") != nil
	})
}

// BrokerData is the embedded broker's directory. Given is --broker-data.
func (f *File) BrokerData(given string) string {
	name := strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
	return flags.Rebase(cmp.Or(given, name+".broker"), f.Directory())
}

// ErrNeverRun means that the embedded broker has no directory. It follows the file's name.
var ErrNeverRun = errors.New("names no brokers and has not run yet, so there are no topics; start it with 'ladle run'")

// visitBroker reaches the embedded broker, and starts it if no 'ladle run' has.
func (f *File) visitBroker() (address string, release func(), err error) {
	var given string
	if v := f.Process.Find("broker-data"); v != nil && v.Broken {
		return "", nil, f.Err()
	} else if v != nil {
		given = v.Values[0]
	}
	address, release, err = broker.Visit(f.BrokerData(given))
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s %w", f.Path, ErrNeverRun)
	}
	return address, release, err
}

// ReservePassword keeps LADLE_PASSWORD to the database that it is for, also in a command that
// opens only some: those that the file gives it to, or else the first without a password.
func (f *File) ReservePassword(reader *secrets.Reader) {
	for _, s := range f.sections() {
		if given := s.values.Find("password"); given != nil && slices.Contains(given.Values, os.Getenv(flags.PasswordVariable)) {
			_ = os.Unsetenv(flags.PasswordVariable)
		}
		hasOwn := slices.ContainsFunc([]string{"password", "password-file", "ask-password", "connection-param-file"},
			func(key string) bool { return s.values.Find(key) != nil })
		if config, ok := s.database(); ok && !hasOwn && config.Kind != "sqlite" && config.Password == "" {
			reader.Reserve(flags.PasswordVariable, config.Address())
		}
	}
}

// CheckUsable is for a command that takes only some of the file's settings. The other
// keys may have problems, such as a password that only the service is given.
func (f *File) CheckUsable() error {
	if sections := f.sections(); len(sections) == 0 || sections[0].doubtful && !f.NamesBrokers() {
		return f.Err()
	}
	return nil
}

// Supply gives a command's flags those of the values that were not typed, and adds them to env.Given.
func (f *File) Supply(command flags.Set, env *flags.Env, values pipelinefile.Values) error {
	values = values.Keep(func(v pipelinefile.Value) bool {
		return command.Has(v.Key) && !slices.ContainsFunc(command, func(given *kong.Flag) bool {
			return (given.Name == v.Key || flags.AreRivals(given, v.Flag)) && env.Has(given.Name)
		})
	})
	if values.AnyBroken() {
		return f.Err()
	}
	env.Given = slices.Concat(env.Given, values.Keys())
	return values.From(f.Directory(), env.Hadoop).Apply(command)
}

// Complete is Supply for a command with --pipeline, which also gets the embedded broker's
// address if it needs one. Release, unless nil, stops that broker.
func (f *File) Complete(command flags.Set, env *flags.Env, values pipelinefile.Values) (release func(), err error) {
	if values.Find("connect") != nil {
		f.ReservePassword(env.Secrets)
	}
	if err := f.Supply(command, env, values); err != nil || f.NamesBrokers() || env.Has("brokers") {
		return nil, err
	}
	address, release, err := f.visitBroker()
	if err != nil {
		return nil, err
	}
	brokers := pipelinefile.Value{Setting: pipelinefile.Setting{Key: "brokers", Values: []string{address}}, Flag: command.Find("brokers")}
	return release, f.Supply(command, env, pipelinefile.Values{brokers})
}

// KafkaValues are those of the first entry with the brokers that were typed, or that all entries have.
func (f *File) KafkaValues(typed []string) (pipelinefile.Values, error) {
	sections := f.sections()
	has := func(s section, brokers []string) bool { return slices.Equal(s.values.List("brokers"), brokers) }
	at := slices.IndexFunc(sections, func(s section) bool { return len(typed) > 0 && has(s, typed) })
	if at < 0 && slices.ContainsFunc(sections, func(s section) bool { return !has(s, sections[0].values.List("brokers")) }) {
		return nil, fault.Usagef("the entries of %s have different brokers; give --brokers as one of them does", f.Path)
	}
	known := flags.Of(new(flags.Kafka))
	return sections[max(at, 0)].values.Keep(func(v pipelinefile.Value) bool { return known.Has(v.Key) }), nil
}
