package kafka

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/typed"
)

// Shared is what all the clients of a process have in common: connections, limits,
// and what they have learned. It outlasts them, since each attempt of a job has
// a new client. Make one with NewShared, and put it in every Config.
type Shared struct {
	poolsLock sync.Mutex
	pools     map[poolKey]*pool

	// followers keep many tables from each reading the whole of a log.
	followers typed.Map[logName, *follower]
	quotas    typed.Map[quotaKey, *quota]
	// creations bounds the partitions that are being created. Asked for hundreds of topics, a busy broker
	// shows the last only after the retries have timed out, and it refuses a request of over 10,000 partitions.
	creations *semaphore.Weighted
	readings  atomic.Int64 // the calls of Read that are under way

	schemaIDsLock sync.Mutex
	schemaIDs     map[string][]int // by topic id
}

// NewShared does no I/O, and the result needs no closing.
func NewShared() *Shared {
	return &Shared{
		pools: map[poolKey]*pool{}, creations: semaphore.NewWeighted(mostNewPartitions),
		schemaIDs: map[string][]int{},
	}
}

// NoteSchemaIDs adds to the schema registry's ids that readers have seen in a topic's records, and gives them
// all. A subject need not list them, and the attempt after a change of schema must still know them.
func (c *Client) NoteSchemaIDs(topic *Topic, ids ...int) []int {
	s := c.shared
	s.schemaIDsLock.Lock()
	defer s.schemaIDsLock.Unlock()
	seen := s.schemaIDs[topic.ID()]
	for _, id := range ids {
		if !slices.Contains(seen, id) {
			seen = append(seen, id)
		}
	}
	s.schemaIDs[topic.ID()] = seen
	return slices.Clone(seen)
}
