package resource

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// A MemoryError reports a job that does not fit the memory budget. Its sizes are in bytes.
type MemoryError struct {
	Job          string // such as "scaling 9000 rows of 300 columns"
	Need, Budget int64  // Need includes what was in use already
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("%s needs about %d MB, which is over the budget of %d MB", e.Job, e.Need/1e6+1, e.Budget/1e6)
}

// A ledger counts the bytes in use against a budget, and against those of the ledgers around it.
type ledger struct {
	budget int64
	used   atomic.Int64
	outer  *ledger
}

func (l *ledger) add(bytes int64) {
	for ; l != nil; l = l.outer {
		l.used.Add(bytes)
	}
}

// tightest returns the ledger with the least to spare.
func (l *ledger) tightest() *ledger {
	if l == nil {
		return &ledger{budget: machineBudget()}
	}
	if l.outer != nil {
		if outer := l.outer.tightest(); outer.spare() < l.spare() {
			return outer
		}
	}
	return l
}

func (l *ledger) spare() int64 { return l.budget - l.used.Load() }

var machineBudget = sync.OnceValue(func() int64 {
	total := uint64(math.MaxInt)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil && bytes > 0 {
			total = min(total, bytes)
		}
	}
	return int64(total / 2)
})

// A scope remembers what was taken in it, and from which ledgers.
type scope struct {
	mutex sync.Mutex
	taken map[*ledger]int64
}

// Scope begins a piece of work, whose parts then share one thread limit and one budget.
// The memory that [Take] debits under the new context is credited by release.
func Scope(ctx context.Context) (scoped context.Context, release func()) {
	s := settingsOf(ctx)
	if s.ledger == nil {
		s.ledger = &ledger{budget: machineBudget()}
	}
	own := &scope{taken: map[*ledger]int64{}}
	s.scope = own
	return s.on(parallel.Limit(ctx, 0)), func() {
		own.mutex.Lock()
		defer own.mutex.Unlock()
		for l, bytes := range own.taken {
			l.add(-bytes)
		}
		clear(own.taken)
	}
}

// Take debits the bytes that a job is about to allocate, until the innermost [Scope] is released.
// If they do not fit it debits nothing and returns a [*MemoryError]. Outside a scope it only checks.
func Take(ctx context.Context, job string, bytes int64) error {
	s := settingsOf(ctx)
	if s.scope != nil {
		s.scope.mutex.Lock()
		defer s.scope.mutex.Unlock()
	}
	if l := s.ledger.tightest(); bytes > l.spare() {
		return &MemoryError{Job: job, Need: max(bytes, l.used.Load()+bytes), Budget: l.budget}
	}
	if s.scope != nil {
		s.ledger.add(bytes)
		s.scope.taken[s.ledger] += bytes
	}
	return nil
}

// Spare returns the bytes that [Take] would still grant. It may size a cache, but never choose a result.
func Spare(ctx context.Context) int64 { return max(0, settingsOf(ctx).ledger.tightest().spare()) }
