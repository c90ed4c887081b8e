package kpca

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestAnApproximationSavesProducts(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const n, count = 1400, 6
	ctx, k, x, weights := t.Context(), kernel.MustParse("rbf(gamma=0.2)"), fittest.Normals(1, n, 5), fittest.Weights(n)
	c := &centred{matrix: fittest.Must(gram.New(ctx, k, x)), total: floats.Sum(weights)}
	for _, w := range weights {
		c.roots = append(c.roots, math.Sqrt(w))
	}
	dense := fittest.Gram(k, x, x)
	search := func(guided bool) (values []float64, products int) {
		s := newSearch(&prepare.Problem{}, count, n)
		if guided {
			fittest.Must(0, c.approximate(ctx, s))
		}
		a := fittest.Must(s.finish(ctx, c.around(func(dst, x linalg.Matrix[float64]) error {
			products++
			mat.NewDense(x.Rows, n, dst.Data[:x.Rows*n]).Mul(mat.NewDense(x.Rows, n, x.Data[:x.Rows*n]), dense)
			return nil
		})))
		return a.values, products
	}
	want, plain := search(false)
	got, guided := search(true)
	fittest.Near(t, "eigenvalues", got, want, 1e-8)
	if 3*guided > 2*plain {
		t.Errorf("the search takes %d products with the approximation, and %d without", guided, plain)
	}
}
