// Package functions holds the functions that a model is a weighted sum of: a kernel's at some points, or its
// explicit features. It also finds points for them, by sampling and by pivoting.
package functions

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"sort"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// MaxSize is the most functions in any basis but that of all rows.
const MaxSize = 100_000

// A Basis is a list of functions of a scaled row. It is immutable and safe for concurrent use.
type Basis struct {
	kernel *kernel.Kernel

	points *data.Rows
	packed func() (*gram.Basis[float64], error)

	explicit   *Explicit
	features   *features.Map
	evaluators sync.Pool
}

// Explicit names the explicit features of a kernel. They are orthonormal in its function space.
type Explicit struct {
	Columns int `json:"columns"`
	// Harmonics are those up to Degree on the unit sphere. The other features are monomials.
	Harmonics bool `json:"harmonics,omitempty"`
	Degree    int  `json:"degree,omitempty"`
}

// OnPoints returns the functions k(zⱼ, ·) of some scaled points.
func OnPoints(k *kernel.Kernel, points *data.Rows) *Basis {
	return &Basis{kernel: k, points: points, packed: sync.OnceValues(func() (*gram.Basis[float64], error) {
		return gram.NewBasis[float64](parallel.Limit(context.Background(), 1), k, points)
	})}
}

// OnFeatures returns the explicit features of a kernel.
func OnFeatures(ctx context.Context, k *kernel.Kernel, e Explicit) (b *Basis, err error) {
	b = &Basis{kernel: k, explicit: &e}
	ctx = resource.With(ctx, resource.Options{Memory: 256 * MaxSize})
	if e.Harmonics {
		b.features, err = features.Harmonics(ctx, k, e.Columns, e.Degree)
	} else {
		b.features, err = features.Monomials(ctx, k, e.Columns)
	}
	if err != nil {
		return nil, err
	}
	b.evaluators.New = func() any { return b.features.NewEvaluator() }
	return b, nil
}

// Monomials returns the features of a polynomial kernel if it has at most size of them, and otherwise nil.
func Monomials(ctx context.Context, k *kernel.Kernel, columns, size int) *Basis {
	if count, err := features.CountMonomials(ctx, k, columns); err != nil || count.Cmp(big.NewInt(int64(size))) > 0 {
		return nil
	}
	b, _ := OnFeatures(ctx, k, Explicit{Columns: columns}) // Kernel values serve where features would overflow.
	return b
}

// Harmonics returns a kernel's eigenfunctions on the unit sphere in R^dim, for as many whole degrees
// from 0 as have at most size harmonics. It leaves out the degrees whose eigenvalue is zero.
func Harmonics(ctx context.Context, k *kernel.Kernel, dim, size int) (*Basis, error) {
	if dim < 2 {
		return nil, errors.New("eigenfunctions on a sphere need two or more columns")
	}
	degree := sort.Search(zonal.MaxDegree, func(n int) bool {
		return zonal.CountHarmonics(dim, n+1).Cmp(big.NewInt(int64(size))) > 0
	})
	if degree == 0 {
		return nil, fmt.Errorf("with %d columns, a basis of eigenfunctions needs a size of at least %d", dim, dim+1)
	}
	return OnFeatures(ctx, k, Explicit{dim, true, degree})
}

// Len returns the number of functions.
func (b *Basis) Len() int {
	if b.points == nil {
		return b.features.Len()
	}
	return b.points.Len()
}

// Kernel returns the kernel that the functions belong to.
func (b *Basis) Kernel() *kernel.Kernel { return b.kernel }

// Points returns the scaled points, or nil for explicit features.
func (b *Basis) Points() *data.Rows { return b.points }

// Explicit names the features, or returns nil for a basis of points.
func (b *Basis) Explicit() *Explicit {
	if b.explicit == nil {
		return nil
	}
	return new(*b.explicit)
}

// Evaluate sets dst[i*stride+j] to function j at the scaled row i. An error counts the rows from first.
func (b *Basis) Evaluate(ctx context.Context, dst []float64, stride int, x *data.Rows, first int) error {
	if b.points == nil {
		return parallel.Ranges(ctx, x.Len(), 1+(1<<16)/b.Len(), func(from, to int) error {
			var buffer []float64
			for i := from; i < to; i++ {
				if err := b.FeaturesAt(dst[i*stride:], x.RowIn(&buffer, i)); err != nil {
					return fmt.Errorf("row %d: %w", first+i+1, err)
				}
			}
			return nil
		})
	}
	packed, err := b.packed()
	if err == nil {
		err = packed.Block(ctx, dst, stride, x)
	}
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row += first
	}
	return err
}

// FeaturesAt sets the start of dst to the explicit features at one scaled row, without allocating.
// It panics for a basis of points.
func (b *Basis) FeaturesAt(dst []float64, row data.Row) error {
	// A column that training never saw is zero in every training row, so no weight falls on its features.
	if last := len(row.Value) - 1; last >= 0 && row.Column(last) >= b.explicit.Columns {
		row.Value = row.Value[:last]
		if row.Index != nil {
			row.Index = row.Index[:last]
		}
	}
	evaluate := b.evaluators.Get().(func([]float64, data.Row) error)
	defer b.evaluators.Put(evaluate)
	return evaluate(dst, row)
}
