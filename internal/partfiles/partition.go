package partfiles

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// maxPartitions is how many partitions one commit may touch: eleven years of hours.
	maxPartitions = 100_000
	microsPerHour = 3600 * schemas.MicrosPerSecond
)

var termPattern = regexp.MustCompile(`^(?:([^=()]+?)\s*=\s*)?(\w+)\(\s*(.+?)\s*\)$`)

// ParseKey reads one term of --partition-by.
func ParseKey(term string, table *schemas.Table) (dataset.Key, error) {
	term = strings.TrimSpace(term)
	key, name := dataset.Key{}, term
	if match := termPattern.FindStringSubmatch(term); match != nil && table.Index(term) < 0 {
		key.Name, key.Unit, name = match[1], strings.ToLower(match[2]), match[3]
	}
	index, err := table.Find(name)
	if err != nil {
		return key, fault.Usagef("--partition-by %s: %w", term, err)
	}
	column := table.Columns[index]
	key.Column = column.Name
	switch key.Unit {
	case "":
		key.Name = column.Name
		return key, nil
	case "year", "month", "day", "hour":
	default:
		return key, fault.Usagef("--partition-by %s: there is no function %s; use year, month, day or hour", term, key.Unit)
	}
	if !column.Kind.IsTimestamp() && (column.Kind != schemas.Date || key.Unit == "hour") {
		return key, fault.Usagef("--partition-by %s: column %s is of type %s, which has no %s", term, column.Name, column.Type, key.Unit)
	}
	if key.Name == "" {
		key.Name = column.Name + "_" + key.Unit
	}
	return key, nil
}

// Partitioner finds the partitions of rows. Each goroutine needs its own.
type Partitioner interface {
	// Partition names the partition of row i. Only rows with the same name share a file.
	Partition(b *schemas.Batch, i int) (string, error)
}

// HivePartitioning names partitions as Hive names their directories, as in "dt=2024-03-01/region=eu".
type HivePartitioning struct {
	Table *schemas.Table
	Keys  []dataset.Key
	Zone  *schemas.Zone // in which an instant has its year, month, day and hour
	// Check, if set, may refuse the text of a value of Keys[key].
	Check func(key int, text string) error

	warnOfEmpty sync.Once
}

type hivePartitioner struct {
	*HivePartitioning
	columns []int
	values  []schemas.Value
	id      []byte
	scratch [48]byte          // for the text of a time
	known   map[string]string // from a cheap digest of the keys' values to the partition's name
}

// NewPartitioner makes one goroutine's Partitioner. Without keys, every row is in the partition "".
func (h *HivePartitioning) NewPartitioner() Partitioner {
	p := &hivePartitioner{HivePartitioning: h, values: make([]schemas.Value, len(h.Table.Columns)), known: map[string]string{}}
	for _, key := range h.Keys {
		p.columns = append(p.columns, h.Table.Index(key.Column))
	}
	return p
}

func (p *hivePartitioner) Partition(b *schemas.Batch, i int) (string, error) {
	if len(p.Keys) == 0 {
		return "", nil
	}
	if err := p.Table.Decode(b.Row(i), p.values); err != nil {
		return "", err
	}
	p.id = p.id[:0]
	for k, column := range p.columns {
		kind, v := p.Table.Columns[column].Kind, p.values[column]
		if unit := p.Keys[k].Unit; unit != "" && !v.Null {
			v = coarsen(kind, p.value(k), unit)
		}
		p.id = schemas.AppendValue(p.id, kind, v)
	}
	if name, ok := p.known[string(p.id)]; ok {
		return name, nil
	}
	var name []byte
	for k, key := range p.Keys {
		level, err := p.directoryName(k, p.Table.Columns[p.columns[k]].Type, p.value(k))
		if err != nil {
			return "", &schemas.ValueError{Table: p.Table.Name, Column: key.Column, Where: b.Where(i), Err: err}
		}
		name = append(append(name, '/'), level...)
	}
	if len(p.known) >= maxPartitions {
		clear(p.known)
	}
	partition := string(name[1:])
	p.known[string(p.id)] = partition
	return partition, nil
}

// value is what key k takes from the row last decoded.
func (p *hivePartitioner) value(k int) schemas.Value {
	v := p.values[p.columns[k]]
	if v.Null || p.Keys[k].Unit == "" {
		return v
	}
	return toWallTime(p.Table.Columns[p.columns[k]].Kind, v, p.Zone, p.scratch[:])
}

// coarsen gives a value that is equal only for times in the same unit, and mostly so.
func coarsen(kind schemas.Kind, v schemas.Value, unit string) schemas.Value {
	switch {
	case kind.IsText():
		if !bytes.HasSuffix(v.Bytes, []byte("BC")) {
			v.Bytes, _, _ = bytes.Cut(v.Bytes, []byte(":"))
		}
	case kind == schemas.Date || schemas.IsInfinite(kind, v):
	case unit == "hour":
		v.Int, _ = schemas.FloorDiv(v.Int, microsPerHour)
	default:
		v.Int, _ = schemas.FloorDiv(v.Int, schemas.MicrosPerDay)
	}
	return v
}

func (h *HivePartitioning) directoryName(k int, t schemas.Type, v schemas.Value) (string, error) {
	key, text := h.Keys[k], dataset.NullPartition
	if !v.Null {
		text = string(schemas.Formatter(t)(nil, v))
	}
	switch {
	case v.Null:
	case key.Unit != "":
		text = truncateTime(text, key.Unit)
	case text == dataset.NullPartition || text == dataset.EmptyPartition:
		return "", fmt.Errorf("%s stands for NULL or an empty value in a partition's name; choose another column for --partition-by", text)
	case text == "":
		text = dataset.EmptyPartition
		h.warnOfEmpty.Do(func() {
			slog.Warn("a partition's value cannot be empty, so Hive shows "+text+" in its place", "column", key.Column)
		})
	}
	if !v.Null && h.Check != nil {
		if err := h.Check(k, text); err != nil {
			return "", err
		}
	}
	name := dataset.AppendEscaped(append(dataset.AppendEscaped(nil, key.Name), '='), text)
	if len(name) > dataset.MaxNameBytes {
		return "", fmt.Errorf("%s is too long for a directory's name, which holds %d bytes; choose another column for --partition-by",
			schemas.Quote([]byte(text)), dataset.MaxNameBytes)
	}
	return string(name), nil
}

var timePattern = regexp.MustCompile(`^(\d+)(-\d\d)(-\d\d)(?: (\d\d))?.*?( BC)?$`)

// truncateTime turns a time's text into 2024, 2024-03, 2024-03-01 or 2024-03-01-09.
func truncateTime(text, unit string) string {
	match := timePattern.FindStringSubmatch(text)
	if match == nil {
		return text // infinity
	}
	match[4] = "-" + match[4]
	fields := map[string]int{"year": 1, "month": 2, "day": 3, "hour": 4}[unit]
	return strings.Join(match[1:1+fields], "") + match[5]
}

// toWallTime gives an instant as the zone's clocks show it, for the name of its partition.
func toWallTime(kind schemas.Kind, v schemas.Value, zone *schemas.Zone, scratch []byte) schemas.Value {
	switch {
	case zone.IsUTC() || !kind.IsZoned() || schemas.IsInfinite(kind, v):
	case !kind.IsText():
		seconds, _ := schemas.FloorDiv(v.Int, schemas.MicrosPerSecond)
		v.Int += zone.Offset(seconds) * schemas.MicrosPerSecond
	default:
		if m, err := schemas.ParseMoment(v.Bytes); err == nil {
			v.Bytes = schemas.AppendTimestampText(scratch[:0], m.Seconds+zone.Offset(m.Seconds), m.Nanos, false)
		}
	}
	return v
}
