package svm

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/svm/internal/dual"
)

const (
	// dearCost is the nanoseconds for a kernel value above which it pays to store it.
	dearCost = 1
	// leastUses is the number of fits that together compute about as many values as a matrix has.
	leastUses = 4
	// storedNoise is the most that rounding stored values to float32 may change a decision value.
	storedNoise = 0.01
)

// isDear estimates the cost of a kernel's values from a few of the rows.
func isDear(ctx context.Context, k *kernel.Kernel, x *data.Rows) bool {
	m, err := gram.New(ctx, k, x.Select(folds.Spaced(x.Len(), 512)), gram.Options{})
	return err == nil && !m.IsLinear() && m.EntryCost(gram.Single) > dearCost
}

// A pantry shares the spare memory among the samples that are worked on at once. What one may take
// depends on the budget alone, and it waits for its turn, so that no result depends on the threads.
type pantry struct {
	spare            int64
	shelves, solvers *semaphore.Weighted // with half and a quarter of it
	arrays           sync.Pool           // of *[]float32, as fresh pages are slow to touch
}

func newPantry(spare int64) *pantry {
	p := &pantry{spare: spare, shelves: semaphore.NewWeighted(spare / 2), solvers: semaphore.NewWeighted(spare / 4)}
	p.arrays.New = func() any { return new([]float32) }
	return p
}

// A shelf holds the rows of a sample and, where that pays, their whole kernel matrix. Kernels that
// are functions of the same variable are then worked out from a stored matrix of that variable.
type shelf struct {
	*pantry
	rows           *data.Rows
	held           int64
	values, inputs *[]float32 // nil unless they are stored
	variable       expr.Node  // whose values the inputs hold
}

// shelf waits for the memory for n rows, which the given number of fits use with dear kernels.
func (p *pantry) shelf(ctx context.Context, n int, rowBytes int64, uses, kernels int) (*shelf, error) {
	s := &shelf{pantry: p, held: min(p.spare/2, 3*int64(n)*rowBytes)}
	matrices, each := int64(0), 4*int64(n)*int64(n)
	if uses >= leastUses {
		matrices = min((p.spare/2-s.held)/each, int64(kernels), 2)
	}
	s.held += matrices * each
	if err := p.shelves.Acquire(ctx, s.held); err != nil {
		return nil, err
	}
	for _, array := range []**[]float32{&s.values, &s.inputs}[:matrices] {
		*array = p.arrays.Get().(*[]float32)
		**array = simd.Resize(**array, simd.RoundUp(n*n, simd.Block))
	}
	return s, nil
}

func (s *shelf) release() {
	for _, array := range []*[]float32{s.values, s.inputs} {
		if array != nil {
			s.arrays.Put(array)
		}
	}
	s.shelves.Release(s.held)
}

// A bench has the sources for one kernel on a shelf's rows.
type bench struct {
	computed, stored *source // the latter may be nil
}

// with sets up the bench of a kernel for the length of a call.
func (s *shelf) with(ctx context.Context, k *kernel.Kernel, opts *Options, use func(*bench) error) error {
	n, side := s.rows.Len(), int64(min(2*s.rows.Len(), simd.MaxScan))
	bytes := opts.cache(min(s.spare/4, max(s.spare/32, 256<<20), 32*side*side))
	if err := s.solvers.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer s.solvers.Release(bytes)
	open := func(matrix *gram.Matrix, err error) (*source, error) {
		if err != nil {
			return nil, err
		}
		solver, err := dual.NewSolver(ctx, matrix, bytes)
		return &source{matrix, solver, folds.Every(n)}, err
	}
	var b bench
	var err error
	if b.computed, err = open(gram.New(ctx, k, s.rows, opts.resources())); err != nil {
		return err
	}
	// A kernel that cannot be stored, as it overflows float32, may still be computed.
	if s.values != nil && (s.derive(ctx, k, opts) || gram.Symmetric(ctx, b.computed.matrix, *s.values, n, nil) == nil) {
		if b.stored, err = open(gram.Precomputed(n, (*s.values)[:n*n], opts.resources())); err != nil {
			return err
		}
	}
	return use(&b)
}

// derive fills in the values of a kernel from those of its only variable, and reports whether it could.
func (s *shelf) derive(ctx context.Context, k *kernel.Kernel, opts *Options) bool {
	tree, n := k.Tree(), s.rows.Len()
	used := slices.DeleteFunc([]expr.Op{expr.T, expr.R, expr.S, expr.Theta}, func(op expr.Op) bool { return !tree.Uses(op) })
	if s.inputs == nil || len(used) != 1 {
		return false
	}
	variable := expr.Leaf(used[0])
	if variable != s.variable {
		s.variable = expr.Node{}
		m, err := gram.New(ctx, kernel.FromTree(variable), s.rows, opts.resources())
		if err != nil || gram.Symmetric(ctx, m, *s.inputs, n, nil) != nil {
			return false
		}
		s.variable = variable
	}
	routines := simd.For[float32](simd.Best())
	program := vector.Compile(expr.Substitute(tree, map[expr.Node]expr.Node{variable: expr.Leaf(expr.T)}), routines)
	const piece = 16 * simd.Block
	input := program.Slot(vector.Dot)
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

// trial trains a machine and evaluates it at the held-out positions:
// from the stored values if float32 is precise enough for its coefficients.
func (b *bench) trial(ctx context.Context, set setting, targets, weights []float64, near *machine, held []int) (*machine, []float64, error) {
	noise := func(coefficients []float64) float64 {
		return b.computed.solver.SingleError(b.computed.rows, coefficients)
	}
	if b.stored != nil && set.box*noise(weights) <= 100*storedNoise {
		if m, err := set.train(ctx, b.stored, targets, weights, near, nil); err == nil {
			if near = m; noise(m.raw)*m.unit/set.unit <= storedNoise {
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
