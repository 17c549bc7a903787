// Package typed puts types on the standard library's containers of any, and
// on the values that drivers return, so that no type assertion can panic.
package typed

import (
	"fmt"
	"reflect"
	"sync"
)

// As is a type assertion that fails with an error.
func As[T any](value any) (T, error) {
	asserted, ok := value.(T)
	if !ok {
		return asserted, fmt.Errorf("internal error: expected %v, got %T", reflect.TypeFor[T](), value)
	}
	return asserted, nil
}

// Pool is a sync.Pool of T. T should be a pointer or an interface, since Put would copy anything else to the heap.
type Pool[T any] struct {
	New  func() T
	pool sync.Pool
}

// Get takes a value out of the pool, or makes one with New.
func (p *Pool[T]) Get() T {
	if value, ok := p.pool.Get().(T); ok {
		return value
	}
	return p.New()
}

// Put returns a value to the pool.
func (p *Pool[T]) Put(value T) { p.pool.Put(value) }

// Map is a sync.Map from K to V. The zero value is empty.
type Map[K comparable, V any] struct{ entries sync.Map }

// Load gives a key's value, or the zero value and false.
func (m *Map[K, V]) Load(key K) (V, bool) {
	stored, found := m.entries.Load(key)
	value, _ := stored.(V)
	return value, found
}

// LoadOrStore gives a key's value and true, or else stores value and gives that.
func (m *Map[K, V]) LoadOrStore(key K, value V) (V, bool) {
	stored, found := m.entries.LoadOrStore(key, value)
	actual, _ := stored.(V)
	return actual, found
}

// Store sets a key's value.
func (m *Map[K, V]) Store(key K, value V) { m.entries.Store(key, value) }

// Delete removes a key.
func (m *Map[K, V]) Delete(key K) { m.entries.Delete(key) }
