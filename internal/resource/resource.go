// Package resource is the working side of the public package of that name. Whoever allocates debits the ledger that
// a context carries, and whoever works long reports to its listeners.
package resource

import (
	"context"
	"fmt"
	"sync"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Options are described in the public package.
type Options struct {
	Threads  int
	Memory   int64
	Progress func(done float64)
	Note     func(string)
}

// settings are what a context carries.
type settings struct {
	ledger   *ledger
	scope    *scope
	progress func(done float64)
	note     func(string)
}

type settingsKey struct{}

func settingsOf(ctx context.Context) settings {
	s, _ := ctx.Value(settingsKey{}).(settings)
	return s
}

func (s settings) on(ctx context.Context) context.Context {
	return context.WithValue(ctx, settingsKey{}, s)
}

// With returns a context that carries the options. A limit inside another obeys both.
func With(ctx context.Context, opts Options) context.Context {
	s := settingsOf(ctx)
	if opts.Memory != 0 {
		s.ledger = &ledger{budget: opts.Memory, outer: s.ledger}
	}
	if opts.Progress != nil {
		s.progress = serial(opts.Progress)
	}
	if opts.Note != nil {
		s.note = serial(opts.Note)
	}
	return s.on(parallel.Limit(ctx, opts.Threads))
}

func serial[T any](listen func(T)) func(T) {
	var mutex sync.Mutex
	return func(v T) {
		mutex.Lock()
		defer mutex.Unlock()
		listen(v)
	}
}

// Notef passes a sentence to the context's Note, if it has one.
func Notef(ctx context.Context, format string, args ...any) {
	if note := settingsOf(ctx).note; note != nil {
		note(fmt.Sprintf(format, args...))
	}
}

// Report tells the context's Progress, if it has one, what share of the work is done.
func Report(ctx context.Context, done float64) {
	if progress := settingsOf(ctx).progress; progress != nil {
		progress(max(0, min(1, done)))
	}
}

// Stage returns the context for a step that takes the work from one share to another.
func Stage(ctx context.Context, from, to float64) context.Context {
	s := settingsOf(ctx)
	if whole := s.progress; whole != nil {
		s.progress = func(done float64) { whole(from + done*(to-from)) }
	}
	return s.on(ctx)
}

// Quiet returns the context for a trial, whose notes and progress are of no interest.
func Quiet(ctx context.Context) context.Context {
	s := settingsOf(ctx)
	s.progress, s.note = nil, nil
	return s.on(ctx)
}

// Silent returns the context for a step whose progress counts, but whose notes are of no interest.
func Silent(ctx context.Context) context.Context {
	s := settingsOf(ctx)
	s.note = nil
	return s.on(ctx)
}

// Concurrent returns a context for each of some equal steps that may run at once. Their mean progress is reported.
func Concurrent(ctx context.Context, steps int) []context.Context {
	var mutex sync.Mutex
	contexts, shares, total := make([]context.Context, steps), make([]float64, steps), 0.0
	for i := range contexts {
		s := settingsOf(ctx)
		s.progress = func(done float64) {
			mutex.Lock()
			defer mutex.Unlock()
			total, shares[i] = total+done-shares[i], done
			Report(ctx, total/float64(steps))
		}
		contexts[i] = s.on(ctx)
	}
	return contexts
}
