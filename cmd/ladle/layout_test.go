package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers gives each top-level directory its height. A package imports only its
// own directory and lower ones, so sources and sinks never import each other.
var layers = map[string]int{"cmd": 5, "pipeline": 4, "source": 3, "sink": 3, "internal": 2, "offsets": 1, "schemas": 0}

// sharedByAll are the packages under internal that offsets and schemas may use too.
var sharedByAll = []string{"internal/clock", "internal/formatversion", "internal/typed"}

func mayImport(from, to string) bool {
	fromTop, _, _ := strings.Cut(from, "/")
	toTop, _, _ := strings.Cut(to, "/")
	toLayer, known := layers[toTop]
	switch {
	case !known || isTestHelper(to):
		return false
	case fromTop == "source" && toTop == "source", fromTop == "sink" && toTop == "sink":
		return strings.HasPrefix(to, from+"/") || strings.HasPrefix(from, to+"/")
	case from == "pipeline" && toTop != "internal": // one job knows no kind of source or sink
		return toLayer < layers["internal"]
	}
	return fromTop == toTop || toLayer < layers[fromTop] || slices.Contains(sharedByAll, to)
}

func isTestHelper(dir string) bool {
	return strings.HasSuffix(dir, "test") || strings.HasPrefix(dir, "internal/testenv")
}

func TestImportsPointDownTheLayout(t *testing.T) {
	const module = "github.com/ladle-cdc/ladle/"
	root, checked := os.DirFS("../.."), 0
	check := func(file string, _ fs.DirEntry, err error) error {
		dir := path.Dir(file)
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") || isTestHelper(dir) {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", file), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if !ours {
				continue
			}
			checked++
			if !mayImport(dir, imported) {
				t.Errorf("%s imports %s, against the layout in docs/architecture.md", file, imported)
			}
		}
		return nil
	}
	for top := range layers {
		if err := fs.WalkDir(root, top, check); err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Fatal("found no import to check")
	}
}
