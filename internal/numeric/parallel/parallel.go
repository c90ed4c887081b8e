// Package parallel runs loops on a number of threads that nested loops share.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

type budgetKey struct{}

// A budget counts the threads that no loop is using, besides the caller's own.
type budget struct {
	threads int
	idle    atomic.Int32
	outer   *budget // which each thread is also taken from
	crew
}

// Limit returns a context whose loops together use at most the given number of threads, or all
// the processor's if that is 0. A limit that the context already has holds as well.
func Limit(ctx context.Context, threads int) context.Context {
	outer, _ := ctx.Value(budgetKey{}).(*budget)
	b := &budget{threads: runtime.GOMAXPROCS(0), outer: outer}
	if outer != nil && (threads <= 0 || threads >= outer.threads) {
		return ctx
	}
	if threads > 0 {
		b.threads = min(b.threads, threads)
	}
	b.promised = make(chan *loop, b.threads)
	b.idle.Store(int32(b.threads - 1))
	return context.WithValue(ctx, budgetKey{}, b)
}

// Threads returns the limit of a context.
func Threads(ctx context.Context) int { return Limit(ctx, 0).Value(budgetKey{}).(*budget).threads }

func (b *budget) take() bool {
	if !takeOne(&b.idle) {
		return false
	}
	if b.outer == nil || b.outer.take() {
		return true
	}
	b.idle.Add(1)
	return false
}

func (b *budget) give(threads int32) {
	for ; b != nil; b = b.outer {
		b.idle.Add(threads)
	}
}

// For calls task(0) to task(n−1) on the caller's thread and on those that are idle.
// It stops early when ctx ends or a task fails, and returns the error of the lowest failing task.
func For(ctx context.Context, n int, task func(i int) error) error {
	if n == 1 && ctx.Err() == nil {
		return task(0)
	}
	l := &loop{ctx: ctx, n: n, task: task, budget: Limit(ctx, 0).Value(budgetKey{}).(*budget)}
	l.work()
	ended := func() bool {
		if l.unstarted.Load() > 0 {
			l.budget.give(l.unstarted.Swap(0))
		}
		return l.running.Load() == 0
	}
	if !ended() && !spinUntil(ended) {
		l.budget.give(1) // a long task can use this thread meanwhile
		l.helpers.Wait()
		l.budget.give(-1)
	}
	return l.err
}

type loop struct {
	ctx     context.Context
	n       int
	task    func(int) error
	budget  *budget
	next    atomic.Int64
	running atomic.Int32 // helpers that may be inside a task
	// unstarted counts threads taken for helpers that have not begun. If the loop ends first,
	// it returns them without waiting.
	unstarted atomic.Int32
	helpers   sync.WaitGroup

	mutex  sync.Mutex
	err    error
	failed int
}

func (l *loop) work() {
	for {
		i := int(l.next.Add(1)) - 1
		if i >= l.n {
			return
		}
		if i+1 < l.n && l.budget.take() {
			l.unstarted.Add(1)
			l.helpers.Add(1)
			l.budget.start(l)
		}
		err := l.ctx.Err()
		if err == nil {
			err = l.task(i)
		}
		if err != nil {
			l.fail(i, err)
		}
	}
}

func (l *loop) help() {
	defer l.helpers.Done()
	l.running.Add(1)
	defer l.running.Add(-1)
	if takeOne(&l.unstarted) {
		l.work()
		l.budget.give(1)
	}
}

func (l *loop) fail(i int, err error) {
	l.next.Store(int64(l.n))
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.err == nil || i < l.failed {
		l.err, l.failed = err, i
	}
}

// Ranges is [For] over the ranges [from, to) that cut n items into pieces of the given size.
func Ranges(ctx context.Context, n, size int, task func(from, to int) error) error {
	return For(ctx, (n+size-1)/size, func(i int) error { return task(i*size, min(n, (i+1)*size)) })
}
