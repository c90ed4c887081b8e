package parallel

import (
	"runtime"
	"sync/atomic"
)

// A crew is the goroutines that linger after helping with a loop. Waking a thread takes longer than many
// loops do, and a solver starts its next one soon.
type crew struct {
	lingering atomic.Int32 // to which no loop has been promised
	promised  chan *loop
}

// start has another goroutine help with a loop: one that lingers, or else a new one.
func (c *crew) start(l *loop) {
	if takeOne(&c.lingering) {
		c.promised <- l
		return
	}
	go func() {
		for ; l != nil; l = c.linger() {
			l.help()
		}
	}()
}

// linger returns the next loop to help with, or nil if none comes soon.
func (c *crew) linger() (l *loop) {
	c.lingering.Add(1)
	arrived := func() bool {
		select {
		case l = <-c.promised:
		default:
		}
		return l != nil
	}
	if spinUntil(arrived) || takeOne(&c.lingering) {
		return l
	}
	return <-c.promised
}

// spinUntil reports whether done became true within about half a millisecond. It lets others run meanwhile.
// It counts its tries, as the clock of a test may stand still.
func spinUntil(done func() bool) bool {
	const pauses, tries = 32, 4096
	for range pauses {
		for range tries {
			if done() {
				return true
			}
		}
		yieldCore()
		runtime.Gosched()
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
