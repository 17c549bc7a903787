package log

import (
	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/schemas"
)

// keyHash stands for a key's bytes.
type keyHash = xxh3.Uint128

func hashOf(key []byte) keyHash { return xxh3.Hash128(key) }

// keyCoder goes between a table's rows and their keys, as the topic has them. Each goroutine needs its own.
type keyCoder struct {
	table     *schemas.Table
	tombstone *schemas.Projection
	values    []schemas.Value
	last      []byte
	value     []byte
}

func newKeyCoder(table *schemas.Table) *keyCoder {
	return &keyCoder{table: table, tombstone: schemas.NewProjection(table.KeyTable(), table), values: make([]schemas.Value, len(table.Columns))}
}

// key lasts until the next call.
func (k *keyCoder) key(row []byte) ([]byte, error) {
	if err := k.table.Decode(row, k.values); err != nil {
		return nil, err
	}
	k.last = k.table.AppendKey(k.last[:0], k.values)
	return k.last, nil
}

// hashValues tells a row's versions apart, and is zero for no row. It outlasts a change
// of schema that moves columns or adds empty ones, after which the row is no new version.
func (k *keyCoder) hashValues(row []byte) (sum uint64, _ error) {
	if row == nil {
		return 0, nil
	}
	if err := k.table.Decode(row, k.values); err != nil {
		return 0, err
	}
	for i, column := range k.table.Columns {
		if !k.values[i].Null {
			k.value = schemas.AppendValue(k.value[:0], column.Kind, k.values[i])
			sum += xxh3.HashSeed(k.value, xxh3.HashString(column.Name))
		}
	}
	return sum, nil
}

func (k *keyCoder) appendTombstone(dst, key []byte) ([]byte, error) {
	return k.tombstone.AppendRow(dst, key)
}

// putAll records the keys of a batch in a set, a tombstone's as absent if deletesCount.
func (k *keyCoder) putAll(set *keySet, b *schemas.Batch, deletesCount bool) error {
	for i := range b.Len() {
		key, err := k.key(b.Row(i))
		if err != nil {
			return err
		}
		if err := set.put(hashOf(key), !deletesCount || !b.IsDeleted(i)); err != nil {
			return err
		}
	}
	return nil
}
