package table

import (
	"errors"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/sink/sinktest"
)

func TestConformance(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres", "mariadb"} {
		t.Run(kind, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Target { return conformanceTarget(t, newServer(t, kind)) })
		})
	}
}

func conformanceTarget(t *testing.T, s server) sinktest.Target {
	return sinktest.Target{
		SingleWriter: s.Kind == "sqlite",
		NewSink: func() stream.Sink {
			sink, err := New(Config{Database: s.ladle})
			must(t, err)
			return sink
		},
		Flush: func(sink stream.Sink) (err error) {
			for _, lane := range sink.(*Sink).lanes {
				err = errors.Join(err, lane.send(t.Context(), true), lane.wait(t.Context()))
			}
			return err
		},
		Read: func(columns []string) [][]string {
			rows := s.Strings(t, "SELECT "+strings.Join(columns, ", ")+" FROM items")
			for _, row := range rows {
				for i, value := range row {
					if value == testenv.Null {
						row[i] = sinktest.Null
					}
				}
			}
			return rows
		},
	}
}
