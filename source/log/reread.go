package log

import (
	"context"
	"time"
)

// rereadWhenOwed reads the rows that the log gave in part, as soon as there are any.
func (m *member) rereadWhenOwed() error {
	for {
		if err := m.reread(); err != nil {
			return err
		}
		select {
		case <-m.life.Done():
			return context.Cause(m.life)
		case <-m.keysOwed:
		}
	}
}

// reread reads each key that is owed now.
func (m *member) reread() error {
	m.rereading.Lock()
	defer m.rereading.Unlock()
	s, began := m.session, time.Now()
	s.gate.RLock()
	claims := m.owed.Claims()
	s.gate.RUnlock()
	if len(claims) == 0 {
		return nil
	}
	if err := s.awaitVisible(m.life); err != nil {
		return err
	}
	keys := make([][]byte, len(claims))
	for i, claim := range claims {
		keys[i] = []byte(claim.Key)
	}
	if m.rereads == nil {
		m.rereads = newLookup(m)
	}
	err := m.rereads.run(keys, func(i int, found finding) (bool, error) {
		s.commits.within(0)
		hash, err := m.rereads.keys.hashValues(found.row)
		if err != nil {
			return false, err
		}
		isNew := m.owed.Resolve(claims[i], hash|1)
		switch {
		case !isNew || found.row != nil:
			return isNew, nil
		case m.config.NoDeletes && !found.flagged:
			return false, nil
		case m.published != nil:
			return m.published.has(hashOf(keys[i]))
		default:
			return true, nil
		}
	})
	if err != nil {
		return err
	}
	return s.exclusively(func() error {
		m.owedSince = latest(m.owedSince, began)
		return nil
	})
}
