package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

// releasedFlags gives each command's flags, as the help of the last release lists them.
func releasedFlags(t *testing.T) map[string][]string {
	content, err := os.ReadFile("testdata/released-flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	released := map[string][]string{}
	for line := range strings.Lines(string(content)) {
		words := strings.Fields(line)
		released[words[0]] = words[1:]
	}
	return released
}

func TestNoReleasedFlagHasGone(t *testing.T) {
	released, a := releasedFlags(t), newApp(t.Context(), io.Discard, io.Discard)
	model := a.newParser(new(globalFlags), []string{"completion"}).Model // it has the flags of every command
	for _, command := range model.Children {
		for _, name := range released[command.Name] {
			if sqoop.FindFlag(slices.Concat(model.Flags, command.Flags), name) == nil {
				t.Errorf("ladle %s has lost --%s", command.Name, name)
			}
		}
		delete(released, command.Name)
	}
	for name := range released {
		t.Errorf("ladle %s has gone", name)
	}
}

func TestNoReleasedKeyHasGone(t *testing.T) {
	released := releasedFlags(t)
	for command, layout := range map[string]string{"run": "%s: 1", "source": "sources: [{%s: 1}]", "sink": "sinks: [{%s: 1}]"} {
		for _, key := range released[command] {
			if len(key) == 1 || key == "help" || command != "run" && slices.Contains(released["run"], key) {
				continue
			}
			file := specfile.Parse("p.yaml", "version: 1\n"+fmt.Sprintf(layout, key), processFlags(), os.LookupEnv)
			if strings.Contains(fmt.Sprint(file.Err()), "is unknown here") {
				t.Error(file.Err())
			}
		}
	}
}
