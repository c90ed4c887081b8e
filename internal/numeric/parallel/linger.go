package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// patience is how long a thread spins before it sleeps. Waking one takes longer than many loops do,
// and a solver starts its next loop soon.
const patience = 500 * time.Microsecond

var (
	// lingering counts the goroutines that have finished a loop, and to which none has been promised.
	lingering atomic.Int32
	promised  = make(chan *loop, 1024)
)

// start has another goroutine help with a loop: one that lingers, or else a new one.
func start(l *loop) {
	if takeOne(&lingering) {
		promised <- l
		return
	}
	go func() {
		for ; l != nil; l = linger() {
			l.help()
		}
	}()
}

// linger returns the next loop to help with, or nil if none comes soon.
func linger() (l *loop) {
	lingering.Add(1)
	arrived := func() bool {
		select {
		case l = <-promised:
		default:
		}
		return l != nil
	}
	if spinUntil(arrived) || takeOne(&lingering) {
		return l
	}
	return <-promised
}

// spinUntil reports whether done became true within the patience. It lets other goroutines run meanwhile.
func spinUntil(done func() bool) bool {
	for since := time.Now(); time.Since(since) < patience; runtime.Gosched() {
		for range 1 << 12 {
			if done() {
				return true
			}
		}
		yieldCore()
	}
	return false
}

// takeOne lowers a count if it is positive, and reports whether it was.
func takeOne(count *atomic.Int32) bool {
	for {
		n := count.Load()
		if n <= 0 {
			return false
		}
		if count.CompareAndSwap(n, n-1) {
			return true
		}
	}
}
