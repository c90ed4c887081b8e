// Package lazy holds values that are built on first use, by a step that can fail.
package lazy

import (
	"sync"
	"sync/atomic"
)

// A Value is built by the first call that needs it, and again if that call failed. It is safe for concurrent use.
type Value[T any] struct {
	mutex sync.Mutex
	value atomic.Pointer[T]
}

// Get returns the value, and calls build if there is none yet.
func (l *Value[T]) Get(build func() (T, error)) (T, error) {
	if v := l.value.Load(); v != nil {
		return *v, nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if v := l.value.Load(); v != nil {
		return *v, nil
	}
	v, err := build()
	if err == nil {
		l.value.Store(&v)
	}
	return v, err
}

// Set gives it a value that needs no building.
func (l *Value[T]) Set(v T) { l.value.Store(&v) }

// IsBuilt reports whether [Value.Get] would return at once.
func (l *Value[T]) IsBuilt() bool { return l.value.Load() != nil }
