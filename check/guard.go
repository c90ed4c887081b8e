package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/prove"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// An IndefiniteError reports that a learner refused a kernel, which is not positive semidefinite on the training rows.
type IndefiniteError struct {
	Kernel  string
	Witness Witness
	// Centred is set if the weights sum to zero, so that the kernel is not even conditionally valid.
	Centred bool
}

func (e *IndefiniteError) Error() string {
	fault := "not valid"
	if e.Centred {
		fault = "not valid, not even conditionally,"
	}
	return fmt.Sprintf("kernel %s is %s on this data, as %s: choose another kernel, or allow an indefinite one", e.Kernel, fault, e.Witness.fault())
}

// Guard is the short check that every learner makes before it trains. It returns nil at once for a kernel
// whose form proves it valid. For any other it factors the matrix of a sample of the rows, and returns
// an [*IndefiniteError] if that refutes the kernel, or a [*gram.UndefinedError]. With conditional set,
// it accepts a kernel that is only conditionally valid. Unlike [Rows], it can miss a fault.
func Guard(ctx context.Context, k *kernel.Kernel, x *data.Rows, conditional bool) error {
	// The sample grows with the rows, so that its factor stays a small part of a fit that reads the whole matrix.
	const leastSample, mostSample, candidates, margin = 40, 384, 4, 1e-10
	if expr.Of(k).Uses(expr.Precomputed) {
		return guardMatrix(ctx, k, x, spread(min(mostSample, x.Len()), x.Len()), conditional)
	}
	ctx = effort.Metered(ctx)
	k, err := k.For(x, nil)
	if err != nil || ValidByForm(ctx, k, x, conditional) {
		return err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	count := min(max(x.Len()/24, leastSample), mostSample)
	pool := spread(candidates*count, x.Len())
	if len(pool) < x.Len() {
		x = x.Select(pool)
	}
	b, err := sample(ctx, k, x, count)
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row, undefined.Column = pool[undefined.Row], pool[undefined.Column]
	}
	if err != nil {
		return err
	}
	_, d, err := b.search(ctx, margin, conditional)
	if d == nil {
		return err
	}
	for i, row := range d.Rows {
		d.Rows[i] = pool[row]
	}
	return &IndefiniteError{Kernel: k.String(), Witness: *witnessOn(d), Centred: conditional}
}

// ValidByForm is the first step of [Guard]. It reports whether the form of a kernel's formula proves it valid on rows
// like these, or with conditional set, conditionally valid. False refutes nothing.
func ValidByForm(ctx context.Context, k *kernel.Kernel, x *data.Rows, conditional bool) bool {
	k, err := k.For(x, nil)
	if err != nil || expr.Of(k).Uses(expr.Precomputed) {
		return false
	}
	tree, goal, prover := expr.Of(k), prove.Valid, prove.NewQuickSearch(effort.Metered(ctx))
	if conditional {
		goal = prove.Conditional
	}
	return tree.IsPlain() && prover.InSpace(tree, 0, nil, goal) != nil || prover.Across(tree, dimensionsOf(k, x), goal) != nil
}

// sample takes half of its rows from all over, and half from near the first, where a kernel of short reach shows its faults.
func sample(ctx context.Context, k *kernel.Kernel, x *data.Rows, count int) (*block, error) {
	m, err := gram.New(ctx, k, x)
	if err != nil {
		return nil, err
	}
	if count >= x.Len() {
		return newBlock(ctx, k, x, m, spread(count, x.Len()))
	}
	apart := make([]float64, x.Len()) // from the first row in the kernel's own space, squared and up to a constant
	if err := gram.Block(ctx, m, apart, len(apart), []int{0}, nil); err != nil {
		return nil, err
	}
	for i := range apart {
		apart[i] = m.Diagonal(i) - 2*apart[i]
	}
	for _, i := range spread(count/2, x.Len()) {
		apart[i] = math.Inf(-1)
	}
	rows := spread(x.Len(), x.Len())
	slices.SortFunc(rows, func(i, j int) int { return cmp.Compare(apart[i], apart[j]) })
	return newBlock(ctx, k, x, m, rows[:count])
}
