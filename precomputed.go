package mercer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// With a precomputed kernel, each row that a learner sees is just its own number, and the kernel looks a pair
// up in the matrix. So folds, weights and bases need nothing special. The finished model is linear in a row of kernel values.

func isPrecomputed(k *kernel.Kernel) bool { return k != nil && expr.Of(k).Uses(expr.Precomputed) }

// takeMatrix makes the job's rows the values of its kernel, if that is precomputed, and then returns their schema.
func (j *job) takeMatrix(ctx context.Context, kernels ...*kernel.Kernel) (*data.Schema, error) {
	if !slices.ContainsFunc(kernels, isPrecomputed) {
		return nil, nil
	}
	x := j.Rows
	n := x.Len()
	switch {
	case len(kernels) > 1:
		return nil, errors.New("the rows are either kernel values or features, so precomputed cannot be compared with other kernels")
	case j.Scale > data.ScaleNone:
		return nil, errors.New("a kernel matrix has no columns to scale: leave the scaling out")
	case len(j.Trend) > 0 || j.Basis.Select == basis.Neighbours:
		return nil, errors.New("a kernel matrix has no features, which a trend and neighbours need")
	case j.BasisFile != "" || j.Basis.Points != nil:
		return nil, errors.New("a kernel matrix has no values at other points: give the basis as a number")
	case dataset.RowsOf(x).HasMissing() || len(j.Dropped) > 0:
		return nil, errors.New("a kernel matrix cannot have missing cells")
	case x.IsSparse() || slices.ContainsFunc(dataset.RowsOf(x).Layout().Columns, func(c dataset.Column) bool { return c.Kind == dataset.Indicator }):
		return nil, errors.New("a precomputed kernel takes a dense matrix of numbers, such as an NPY or CSV file")
	case x.Columns() != n:
		return nil, fmt.Errorf("a kernel matrix has a column for each row, but this has %d rows and, besides any target, %d columns", n, x.Columns())
	}
	if err := resource.Take(ctx, fmt.Sprintf("a kernel matrix of %d rows", n), x.Bytes()); err != nil {
		return nil, err
	}
	matrix, err := symmetric(ctx, x)
	if err != nil {
		return nil, err
	}
	schema, _, err := data.Fit(x, nil, data.ScaleNone)
	if err != nil {
		return nil, err
	}
	numbers := make([]float64, n)
	for i := range numbers {
		numbers[i] = float64(i)
	}
	j.Set = new(*j.Set)
	j.Rows, err = data.FromFlat(n, 1, numbers)
	j.Kernel, j.Scale, j.Basis.All = expr.With(kernels[0], expr.Lookup(matrix)), data.ScaleNone, j.Basis.Size == 0
	return dataset.Unsupervised(schema), err
}

// symmetric returns a square matrix as it is or, if its halves differ by more than float64's last bits, their mean.
func symmetric(ctx context.Context, x *data.Rows) (*expr.Matrix, error) {
	if row := dataset.RowsOf(x).SingleRow; row(0) != nil {
		return symmetricIn(ctx, &expr.Matrix{Len: x.Len(), Single: row}, row)
	}
	row := func(i int) []float64 { return x.Row(i).Value }
	return symmetricIn(ctx, &expr.Matrix{Len: x.Len(), Double: row}, row)
}

func symmetricIn[T linalg.Float](ctx context.Context, m *expr.Matrix, row func(int) []T) (*expr.Matrix, error) {
	const tolerance, lastBits = 1e-3, 0x1p-48 // A solver's own rounding hides the latter.
	n := m.Len
	bands := make([]asymmetry[T], (n+mirroredRows-1)/mirroredRows)
	err := eachMirrored(ctx, n, row, true, func(i, left int, own, mirrored []T) { bands[i/mirroredRows].add(i, left, own, mirrored) })
	worst := slices.MaxFunc(bands, func(a, b asymmetry[T]) int { return cmp.Compare(a.gap, b.gap) })
	largest := float64(slices.MaxFunc(bands, func(a, b asymmetry[T]) int { return cmp.Compare(a.largest, b.largest) }).largest)
	if err != nil || float64(worst.gap) <= lastBits*largest {
		return m, err
	}
	if i, j := worst.row, worst.column; float64(worst.gap) > tolerance*largest {
		return nil, fmt.Errorf("the kernel matrix is not symmetric: row %d has %v in column %d, and row %[3]d has %[4]v in column %[1]d",
			i+1, m.At(i, j), j+1, m.At(j, i))
	}
	if err := resource.Take(ctx, "making the kernel matrix symmetric", 8*int64(n)*int64(n)); err != nil {
		return nil, err
	}
	mean := linalg.NewMatrix[float64](n, n)
	return &expr.Matrix{Len: n, Double: mean.Row}, eachMirrored(ctx, n, row, false, func(i, left int, own, mirrored []T) {
		dst := mean.Row(i)[left:][:len(own)]
		for j, v := range own {
			dst[j] = float64(v)/2 + float64(mirrored[j])/2
		}
	})
}

// An asymmetry has the largest of some entries, and the one that differs the most from its mirror image.
type asymmetry[T linalg.Float] struct {
	largest, gap T
	row, column  int
}

// add takes in a piece of row i from [eachMirrored], and spoils its mirror image.
func (a *asymmetry[T]) add(i, left int, own, mirrored []T) {
	bulk := len(own) & -simd.Block
	simd.For[T](simd.Best()).Maps[simd.Add](mirrored[:bulk], own, mirrored, simd.Local(&[4]T{1, 0, -1, 0}), nil, 0)
	for j := bulk; j < len(own); j++ {
		mirrored[j] -= own[j]
	}
	a.largest, _ = linalg.Largest(own, a.largest)
	if gap, j := linalg.Largest(mirrored[:len(own)], a.gap); j >= 0 {
		a.gap, a.row, a.column = gap, i, left+j
	}
}

// mirroredRows are the rows that one goroutine of [eachMirrored] takes.
const mirroredRows = 192

// eachMirrored hands over the entries of each row i a piece at a time, from the column left on, beside the same
// piece of column i. If lower is set, it stops at the diagonal.
func eachMirrored[T linalg.Float](ctx context.Context, n int, row func(int) []T, lower bool, use func(i, left int, own, mirrored []T)) error {
	const side = mirroredRows
	return parallel.Ranges(ctx, n, side, func(top, bottom int) error {
		mirrored, some := linalg.NewMatrix[T](side, side+simd.SumBlock), make([][]T, simd.MostInterleaved)
		for left := 0; left < n && (!lower || left < bottom); left += side {
			width := min(side, n-left)
			for first := 0; first < width; first += len(some) {
				count := min(len(some), width-first)
				for j := range count {
					some[j] = row(left + first + j)[top:bottom]
				}
				simd.For[T](simd.Best()).Interleave(mirrored.Data[first:], mirrored.Stride, some[:count])
			}
			for i := top; i < bottom; i++ {
				count := width
				if lower {
					count = min(width, i+1-left)
				}
				use(i, left, row(i)[left:][:count], mirrored.Row(i-top))
			}
		}
		return nil
	})
}

// onValues turns a model on the numbers of rows into one that takes their kernel values. Without a matrix it does nothing.
// A new row's value with itself is not among those, so a Gaussian process loses its deviations.
func onValues(m *model.Model, matrix *data.Schema) (_ *model.Model, err error) {
	if matrix == nil {
		return m, nil
	}
	p := *fitted.Of(m)
	starts, picks := []int{0}, []int32{}
	for i := range p.Points.Len() {
		starts, picks = append(starts, i+1), append(picks, int32(p.Points.Row(i).Value[0]))
	}
	if p.Points, err = data.FromCSR(matrix.Columns(), starts, picks, slices.Repeat([]float64{1}, len(picks))); err != nil {
		return nil, err
	}
	p.Kernel, p.Schema, p.Summary.Precomputed = kernel.MustParse("linear"), matrix, true
	p.Precision, p.SingleError, p.Variance, p.Latent = gram.Double, 0, nil, nil
	return fitted.New[model.Model](p)
}
