package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// storedCost is the nanoseconds for a kernel value under which storing the whole matrix never pays.
const storedCost = 3

// storingPays judges whether to compute the whole matrix once, given the share of support vectors that a stage on one row in stride foretells.
// It counts kernel values for each entry of the matrix. Storing takes about half, and some time for the memory. Otherwise a support
// vector's row is computed about twice: more often if there are few rows, and less if pairs of classes share it.
func (r *run) storingPays(stride int, share float64) bool {
	stored, repeats := 0.55+1.5/r.matrix.EntryCost(gram.Single), 1.4+30/math.Sqrt(float64(len(r.Rows)))
	if len(r.classes) > 0 {
		repeats *= 0.75
	}
	return (stride <= 8 || len(r.Rows) >= 1000*stride) && share*repeats > stored && r.mayStore()
}

func (r *run) mayStore() bool {
	return r.linearScale == 1 && r.precision == gram.Single && entriesAreCostly(r.matrix) && len(r.Rows) > leastSize &&
		r.matrix.EntryCost(gram.Single) > storedCost && len(r.Rows) <= maxSize && 5*int64(len(r.Rows))*int64(len(r.Rows)) <= r.memory.bytes
}

// store gives the run a solver of its own, whose matrix holds the problem's block.
// It lowers the target to leave room for that block's rounding.
func (r *run) store(ctx context.Context, w *monitor, stride int) error {
	if err := r.hold(ctx, len(r.Rows)); err != nil {
		return err
	}
	matrix, relative, err := r.matrix.Cached(ctx, r.Rows, r.rounding.Scale)
	if err != nil {
		return err
	}
	if r.cache != nil {
		r.cache.pool.release(&r.shelf)
	}
	r.Solver = new(*r.Solver)
	r.single.forget()
	r.matrix, r.cache, r.storedError, r.caching, r.used = matrix, nil, relative, false, r.used|StoredMatrix
	if room := 3 * r.storedBound() * r.largest * float64(stride); room < r.Tolerance {
		w.target = min(w.target, max(r.Tolerance/5, r.Tolerance-room))
	}
	return nil
}

// storedBound is [run.errorOfSum] for an output that is summed afresh from the stored matrix.
func (r *run) storedBound() float64 {
	const nearest = 8 // rows whose entries may err as much as any in float32
	var total, largest float64
	for row, c := range r.coefficient {
		total, largest = total+math.Abs(c)*r.scale[row], max(largest, math.Abs(c)*r.scale[row])
	}
	return r.storedError*total + nearest*r.rounding.Relative[gram.Single]*largest
}

// refresh sums every output afresh from the stored matrix, if its error then leaves room in the tolerance.
func (r *run) refresh(ctx context.Context) error {
	bound := r.storedBound()
	if r.used&StoredMatrix == 0 || bound >= r.sharedError || 2*bound*r.largest > 0.8*r.Tolerance {
		return nil
	}
	err := r.recompute(ctx, gram.Single, r.activeRows)
	r.sharedError = bound
	clear(r.rowError)
	return err
}
