package hive

import (
	"errors"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

func list(t *testing.T, location string) (names []string) {
	t.Helper()
	system, dir, err := fs.Hadoop{}.Open(t.Context(), location)
	kafkatest.Must(t, err)
	defer system.Close()
	entries, err := system.List(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		kafkatest.Must(t, err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func removeAll(t *testing.T, location string) {
	t.Helper()
	system, dir, err := fs.Hadoop{}.Open(t.Context(), location)
	kafkatest.Must(t, err)
	defer system.Close()
	kafkatest.Must(t, system.RemoveAll(dir))
}
