package model

import (
	"sync"
	"sync/atomic"
)

// A lazy value is built by the first call that needs it, and again if that call failed.
type lazy[T any] struct {
	mutex sync.Mutex
	value atomic.Pointer[T]
}

func (l *lazy[T]) get(build func() (T, error)) (T, error) {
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
