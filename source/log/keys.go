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
