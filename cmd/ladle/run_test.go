package main

import (
	"os"
	"testing"

	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

func TestMistakesAtTheTopLevelHaveTheirLines(t *testing.T) {
	file := specfile.Parse("p.yaml", "version: 1\nlisten: web\nlog-level: loud\nlog-format: xml\nsinks: [{topic: a, target-dir: a}]", processFlags(), os.LookupEnv)
	checkProcess(file)
	for i, line := range []int{2, 3, 4} {
		if len(file.Problems) != 3 || file.Problems[i].Line != line {
			t.Fatalf("got %v", file.Problems)
		}
	}
}
