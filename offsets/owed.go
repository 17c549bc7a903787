package offsets

import (
	"bytes"
	"iter"
	"slices"
)

// Owed holds the keys whose latest rows the log gave only in part, until they are read from the table.
//
// A read may already show a change that the log gives only afterwards. Such a key stays owed,
// with the hash of what was published, so that the next read does not publish that version again.
// The zero value is empty.
type Owed struct{ keys map[string]*owedState }

type owedState struct {
	changes int64
	sent    uint64
}

// Claim is a key as it was owed before a read.
type Claim struct {
	Key     string
	state   *owedState
	changes int64
}

// Len is the number of keys.
func (o *Owed) Len() int { return len(o.keys) }

// Add notes a change that the log gave in part.
func (o *Owed) Add(key []byte) {
	state := o.keys[string(key)]
	if state == nil {
		if o.keys == nil {
			o.keys = map[string]*owedState{}
		}
		state = new(owedState)
		o.keys[string(key)] = state
	}
	state.changes++
}

// Settle notes a change that the log gave whole. A read that is under way no longer counts for the key.
func (o *Owed) Settle(key []byte) { delete(o.keys, string(key)) }

// Clear forgets all keys, for a round to find them.
func (o *Owed) Clear() { o.keys = nil }

// Claims lists the keys. It must come before the wait that precedes their read.
func (o *Owed) Claims() []Claim {
	claims := make([]Claim, 0, len(o.keys))
	for key, state := range o.keys {
		claims = append(claims, Claim{key, state, state.changes})
	}
	return claims
}

// Keys passes each key.
func (o *Owed) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for key := range o.keys {
			if !yield([]byte(key)) {
				return
			}
		}
	}
}

// Resolve takes the hash of what a read found, which is never zero, once the stream
// has passed the read's fence. It reports whether that must be published.
func (o *Owed) Resolve(c Claim, found uint64) bool {
	if o.keys[c.Key] != c.state {
		return false
	}
	isNew := c.state.sent != found
	c.state.sent = found
	if c.state.changes == c.changes {
		delete(o.keys, c.Key)
	}
	return isNew
}

// Stored is the form in a position. Equal sets give equal lists.
func (o *Owed) Stored() []OwedKey {
	var stored []OwedKey
	for key, state := range o.keys {
		stored = append(stored, OwedKey{Key: []byte(key), Sent: state.sent})
	}
	slices.SortFunc(stored, func(a, b OwedKey) int { return bytes.Compare(a.Key, b.Key) })
	return stored
}

// Restore adds the keys of a position.
func (o *Owed) Restore(stored []OwedKey) {
	for _, owed := range stored {
		o.Add(owed.Key)
		o.keys[string(owed.Key)].sent = owed.Sent
	}
}
