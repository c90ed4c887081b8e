// Package resource puts a thread limit, a memory budget and listeners for progress and notes on a context.
//
// Every long call in this module takes a context, and so obeys them: reading, checking, fitting and
// predicting. Threads and memory change how long a call takes, or whether it is refused, and never its result.
package resource

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/resource"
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

// With returns a context that carries the options. A limit inside another obeys both.
func With(ctx context.Context, opts Options) context.Context {
	return resource.With(ctx, resource.Options(opts))
}

// A MemoryError reports a Job that does not fit the memory budget. Its Need, which includes what was
// in use already, and its Budget are in bytes.
type MemoryError = resource.MemoryError
