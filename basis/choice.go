package basis

import (
	"context"
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// DefaultSize is the most functions in a basis whose size was not given.
	DefaultSize = 4000
	// MaxSize is the most functions in any basis but that of all rows.
	MaxSize = 100_000
	// oversampling is how many rows are drawn for each that pivoting keeps.
	oversampling = 3
)

// A Choice says which basis a learner should use. At most one of All, Size and Points is set.
// With none, the learner is exact while that is affordable, and otherwise chooses a size and says so.
type Choice struct {
	All    bool       // every row, so that the fit is exact
	Size   int        // this many functions, or fewer if the data has no more that are independent
	Points *data.Rows `json:"-"` // these points, unscaled and with the columns of the training rows
	Select Selection  // how the functions of a basis of some size are found
}

// A Selection is a way to find a basis of a given size.
type Selection uint8

// The selections.
const (
	// Uniform draws distinct rows with equal chances, whatever their weights.
	Uniform Selection = iota
	// Pivoted draws three times as many, and keeps those that randomly pivoted Cholesky takes.
	// It spreads the points out, and stops where the rest add nothing.
	Pivoted
	// Eigenfunctions takes the kernel's own on the unit sphere, in whole degrees from 0. Rows must have length 1.
	Eigenfunctions
)

// Check returns an error if the choice contradicts itself.
func (c Choice) Check() error {
	switch {
	case c.Size < 0 || c.Size > MaxSize:
		return fmt.Errorf("the basis has %d functions, but must have 1 to %d", c.Size, MaxSize)
	case c.Points != nil && (c.Points.Len() == 0 || c.Points.Len() > MaxSize):
		return fmt.Errorf("the basis has %d points, but must have 1 to %d", c.Points.Len(), MaxSize)
	case c.Select > Eigenfunctions:
		return fmt.Errorf("there is no selection %d", c.Select)
	case c.All && (c.Size > 0 || c.Points != nil), c.Size > 0 && c.Points != nil:
		return errors.New("the basis is all rows, a number of them, or given points: choose one")
	case c.Select != Uniform && (c.All || c.Points != nil):
		return errors.New("--select finds a basis of a given size: leave it out, or give --basis a number")
	}
	return nil
}

// Candidates returns how many rows [Select] should be given for a basis of some size.
func (s Selection) Candidates(size int) int {
	if s == Pivoted {
		return oversampling * size
	}
	return size
}

// Select finds a basis of at most the given size, from distinct scaled rows in random order, as a [Sample] gives them.
func Select(ctx context.Context, k *kernel.Kernel, candidates *data.Rows, size int, how Selection, seed uint64, opts gram.Options) (*Basis, error) {
	ctx = parallel.Limit(ctx, opts.Threads)
	candidates = candidates.Slice(0, min(candidates.Len(), how.Candidates(size)))
	switch how {
	case Eigenfunctions:
		return Harmonics(ctx, k, candidates.Columns(), size)
	case Uniform:
		return OnPoints(k, candidates), nil
	default:
	}
	size = min(size, candidates.Len())
	if err := opts.Reserve(fmt.Sprintf("choosing %d basis rows by pivoting", size), 8*int64(size+128)*int64(candidates.Len())); err != nil {
		return nil, err
	}
	m, err := gram.New(ctx, k, candidates, opts)
	if err != nil {
		return nil, err
	}
	diagonal := kernelmatrix.Diagonal(k, candidates)
	rough, err := kernelmatrix.Pivoted(ctx, diagonal, kernelmatrix.Blocks[float32](ctx, m), size, seed)
	if err == nil && len(rough.Pivots) == size {
		return OnPoints(k, candidates.Select(rough.Pivots)), nil
	}
	fine, err := kernelmatrix.Pivoted(ctx, diagonal, kernelmatrix.Blocks[float64](ctx, m), size, seed)
	if err != nil {
		return nil, err
	}
	if len(fine.Pivots) == 0 {
		return nil, fmt.Errorf("kernel %s is not positive at any row with itself, so pivoting has nothing to choose: use --select uniform", k)
	}
	return OnPoints(k, candidates.Select(fine.Pivots)), nil
}
