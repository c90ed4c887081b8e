// Package resource puts a thread limit, a memory budget and listeners for progress and notes on a context.
//
// Every long call in this module takes a context, and so obeys them: reading, checking, fitting and
// predicting. Threads and memory change how long a call takes, or whether it is refused, and never its result.
package resource

import (
	"context"
	"fmt"
	"sync"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Options are what [With] sets. A field that is zero keeps what the context has.
type Options struct {
	// Threads is the most that run at once. The default is one for each core.
	Threads int
	// Memory is the budget in bytes, which concurrent calls with the context share.
	// The default is half of what the machine or its control group has.
	Memory int64
	// Progress is told now and then what share of a call's work is done, by one goroutine at a time.
	Progress func(done float64)
	// Note hears of each guess, approximation or repair, in a sentence, from one goroutine at a time.
	Note func(string)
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
