package kafka

import (
	"crypto/rand"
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
	processName string
	owners      atomic.Int64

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
		schemaIDs: map[string][]int{}, processName: rand.Text(),
	}
}

// ProcessName is random, and the same for the clients that have one Shared.
func (c *Client) ProcessName() string { return c.shared.processName }

// NextOwnerNumber numbers the process's claims on topics and streams, so that it can tell the later of two.
func (c *Client) NextOwnerNumber() int64 { return c.shared.owners.Add(1) }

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
