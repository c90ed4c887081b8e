package dual

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// leastPackedBytes are what any product takes for its packed columns.
const leastPackedBytes = 4 << 20

// memory shares a budget among the runs of a solver. What a run may take depends on the budget
// alone, and it waits for its turn, so that its result does not depend on the runs beside it.
type memory struct {
	bytes int64
	free  *semaphore.Weighted

	mutex sync.Mutex
	idle  []*workspace // kept from one run to the next, as fresh pages are slow to touch
}

func newMemory(bytes int64) *memory {
	return &memory{bytes: bytes, free: semaphore.NewWeighted(bytes)}
}

func (m *memory) workspace() *workspace {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if last := len(m.idle) - 1; last >= 0 {
		w := m.idle[last]
		m.idle = slices.Delete(m.idle, last, last+1)
		return w
	}
	return new(workspace)
}

// blockBytes is the memory for a working set: its block, the last one, and in float64 a factor.
func blockBytes(size int, precision gram.Precision) int64 {
	entry := int64(4 + 4)
	if precision == gram.Double {
		entry = 8 + 8 + 8
	}
	return int64(size) * int64(size) * entry
}

// MostBytes returns the most of a solver's budget that a problem with so many variables can use.
func MostBytes(variables int) int64 {
	if variables <= ordinarySize {
		return 0
	}
	return blockBytes(min(variables, maxSize), gram.Double)
}

// affords reports whether a working set fits. An ordinary one does, whatever the budget.
func (r *run) affords(size int, precision gram.Precision) bool {
	return size <= ordinarySize || size <= maxSize && blockBytes(size, precision) <= r.memory.bytes
}

// packedBytes bounds the packed columns that a working set keeps.
func (m *memory) packedBytes() int64 { return max(leastPackedBytes, min(256<<20, m.bytes/32)) }

// hold takes from the budget what a working set needs beyond the ordinary.
// It lets go of the old amount first, so that no two runs wait for each other.
func (r *run) hold(ctx context.Context, size int) error {
	bytes := min(blockBytes(size, r.precision), r.memory.bytes)
	if size <= ordinarySize || bytes <= r.held {
		return nil
	}
	r.memory.free.Release(r.held)
	r.held = 0
	if err := r.memory.free.Acquire(ctx, bytes); err != nil {
		return err
	}
	r.held = bytes
	return nil
}

func (r *run) release() {
	if r.cache != nil {
		r.cache.pool.release(&r.shelf)
	}
	if m := r.memory; r.held <= m.bytes/16 { // an idle workspace is not counted, so keep only small ones
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.idle = append(m.idle, r.workspace)
	}
	r.memory.free.Release(r.held)
}
