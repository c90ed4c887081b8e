package machines

import (
	"context"
	"errors"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// costlyEntry is the nanoseconds for a kernel value above which it pays to store it.
	costlyEntry = 1
	// leastUses is the number of fits that together compute about as many values as a matrix has.
	leastUses = 4
	// storedNoise is the most that rounding stored values to float32 may change a decision value.
	storedNoise = 0.01
)

// isCostly estimates the cost of a kernel's values from a few of the rows.
func isCostly(ctx context.Context, k *kernel.Kernel, x *data.Rows) bool {
	m, err := gram.New(ctx, k, x.Select(folds.Spaced(x.Len(), 512)))
	return err == nil && !m.IsLinear() && m.EntryCost(gram.Single) > costlyEntry
}

// A cachePool shares the spare memory among the samples that are worked on at once. What one may take
// depends on the budget alone, and it waits for its turn, so that no result depends on the threads.
type cachePool struct {
	spare           int64
	caches, solvers *semaphore.Weighted // with half and a quarter of it
	arrays          sync.Pool           // of *[]float32, as fresh pages are slow to touch
}

func newCachePool(spare int64) *cachePool {
	p := &cachePool{spare: spare, caches: semaphore.NewWeighted(spare / 2), solvers: semaphore.NewWeighted(spare / 4)}
	p.arrays.New = func() any { return new([]float32) }
	return p
}

// A cache holds the rows of a sample and, where that pays, their whole kernel matrix. Kernels that
// are functions of the same variable are then worked out from a stored matrix of that variable.
type cache struct {
	*cachePool
	rows           *data.Rows
	values, inputs *[]float32 // nil unless they are stored
	variable       expr.Node  // whose values the inputs hold
}

// with waits for the memory for n rows, which the given number of fits use with costly kernels, and lends it to a call.
func (p *cachePool) with(ctx context.Context, n int, rowBytes int64, uses, kernels int, use func(*cache) error) error {
	c, bytes := &cache{cachePool: p}, min(p.spare/2, 3*int64(n)*rowBytes)
	matrices, each := int64(0), 4*int64(n)*int64(n)
	if uses >= leastUses {
		matrices = min((p.spare/2-bytes)/each, int64(kernels), 2)
	}
	bytes += matrices * each
	if err := p.caches.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer p.caches.Release(bytes)
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, "storing a kernel matrix", matrices*each); err != nil {
		return err
	}
	for _, array := range []**[]float32{&c.values, &c.inputs}[:matrices] {
		*array = p.arrays.Get().(*[]float32)
		defer p.arrays.Put(*array)
		**array = simd.Resize(**array, simd.RoundUp(n*n, simd.Block))
	}
	return use(c)
}

// sources are those for one kernel on a cache's rows.
type sources struct {
	computed, stored *source // the latter may be nil
}

// withKernel lends the sources of a kernel to a call.
func (s *cache) withKernel(ctx context.Context, k *kernel.Kernel, opts *Options, use func(*sources) error) error {
	n := s.rows.Len()
	bytes := opts.cache(min(s.spare/4, max(s.spare/32, 256<<20), 2*dual.MostBytes(2*n)))
	if err := s.solvers.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer s.solvers.Release(bytes)
	ctx, release := resource.Scope(ctx)
	defer release()
	open := func(matrix *gram.Matrix, err error) (*source, error) {
		if err != nil {
			return nil, err
		}
		rows := folds.Every(n)
		solver, err := dual.NewSolver(ctx, matrix, [][]int{rows}, bytes)
		return &source{matrix: matrix, solver: solver, rows: rows}, err
	}
	var b sources
	var err error
	if b.computed, err = open(gram.New(ctx, k, s.rows)); err != nil {
		return err
	}
	// A kernel that cannot be stored, as it overflows float32, may still be computed.
	if s.values != nil && (s.derive(ctx, k) || gram.Symmetric(ctx, b.computed.matrix, *s.values, n, nil) == nil) {
		if b.stored, err = open(gram.Precomputed(n, (*s.values)[:n*n])); err != nil {
			return err
		}
	}
	return use(&b)
}

// derive fills in the values of a kernel from those of its only variable, and reports whether it could.
func (s *cache) derive(ctx context.Context, k *kernel.Kernel) bool {
	tree, n := expr.Of(k), s.rows.Len()
	used := expr.Variables(tree)
	if s.inputs == nil || len(used) != 1 || !tree.IsPlain() {
		return false
	}
	variable := used[0]
	if variable != s.variable {
		s.variable = expr.Node{}
		m, err := gram.New(ctx, expr.With(k, variable), s.rows)
		if err != nil || gram.Symmetric(ctx, m, *s.inputs, n, nil) != nil {
			return false
		}
		s.variable = variable
	}
	routines := simd.For[float32](simd.Best())
	program := vector.Compile(routines, expr.Substitute(tree, map[expr.Node]expr.Node{variable: expr.Leaf(expr.T)}))
	const piece = 16 * simd.Block
	input := program.Slot(expr.Leaf(expr.T))
	return input >= 0 && parallel.Ranges(ctx, n*n, 1024*piece, func(from, to int) error {
		slots := make([][]float32, program.Slots())
		for i := range slots {
			slots[i] = simd.Make[float32](piece)
		}
		for ; from < to; from += piece {
			count := copy(slots[input], (*s.inputs)[from:to])
			values := program.Run(slots, piece)[:count]
			if routines.FirstOutside(values, -math.MaxFloat32, math.MaxFloat32) < count {
				return errNotFinite
			}
			copy((*s.values)[from:], values)
		}
		return nil
	}) == nil
}

var errNotFinite = errors.New("a kernel value is not finite")

// train trains a machine and evaluates it at the held-out positions:
// from the stored values if float32 is precise enough for its coefficients.
func (b *sources) train(ctx context.Context, set setting, targets, weights []float64, near *machine, held []int) (*machine, []float64, error) {
	noise := func(coefficients []float64) float64 {
		return b.computed.solver.SingleError(b.computed.rows, coefficients)
	}
	if b.stored != nil && set.box*noise(weights) <= 100*storedNoise {
		if m, err := set.train(ctx, b.stored, targets, weights, near, nil); err == nil {
			near = m
			if noise(m.raw)*m.unit/set.unit <= storedNoise {
				values, err := m.at(ctx, b.stored, held)
				return m, values, err
			}
		}
	}
	m, err := set.train(ctx, b.computed, targets, weights, near, nil)
	if err != nil {
		return nil, nil, err
	}
	values, err := m.at(ctx, b.computed, held)
	return m, values, err
}
