package solve_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

func waves(rows, columns int, noise float64) solve.Batch {
	x := fittest.Normals(1, rows, columns)
	return solve.Batch{Rows: x, Targets: [][]float64{fittest.Wave(x, noise)}, Weights: fittest.Weights(rows)}
}

func TestNeighboursPreconditionARoughKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const lambda = 0.01
	k, rows := kernel.MustParse("laplace(gamma=1)"), waves(4000, 2, 0.1)
	for _, tolerance := range []float64{1e-3, 0} {
		ctx := t.Context()
		if tolerance == 0 { // Eight digits take longer than a factor of so few rows, unless that does not fit.
			ctx = resource.With(ctx, resource.Options{Memory: 20_000_000})
		}
		e := fittest.Must(solve.NewExact(ctx, k, rows.Rows, rows.Weights, solve.Options{Tolerance: tolerance}))
		s := fittest.Must(e.Solve(ctx, rows.Targets, lambda))
		if s.Solver != "conjugate gradients with nearest neighbours" {
			t.Fatalf("a tolerance of %g took %s", tolerance, s.Solver)
		}
		alpha, few := s.Coefficients[0], fittest.Gram(k, rows.Rows.Slice(0, 20), rows.Rows)
		for i := range 20 {
			// No row's residual exceeds the norm of all, which is the tolerance times about 100.
			fitted := floats.Dot(few.RawRowView(i), alpha) + s.Bias[0] + lambda*alpha[i]/rows.Weights[i]
			fittest.Near(t, "equation", []float64{fitted}, rows.Targets[0][i:i+1], 100*e.Tolerance)
		}
	}
}

func TestBlocksKeepTheErrorFalling(t *testing.T) {
	k, rows, test := kernel.MustParse("rbf(gamma=0.3)"), waves(900, 3, 0.5), fittest.Normals(2, 300, 3)
	miss := func(rows solve.Batch, blocks int) float64 {
		b := fittest.Must(solve.Blocks(t.Context(), k, rows, 300, 0.5, false, solve.Options{}))
		if b.Blocks != blocks {
			t.Fatalf("%d rows took %d blocks", len(rows.Weights), b.Blocks)
		}
		var values mat.VecDense
		values.MulVec(fittest.Gram(k, test, rows.Rows), mat.NewVecDense(len(rows.Weights), b.Coefficients[0]))
		floats.AddConst(b.Bias[0], values.RawVector().Data)
		return fittest.RMSE(values.RawVector().Data, fittest.Wave(test, 0))
	}
	one, more, all := miss(rows.Select(kernelmatrix.Span(0, 300)), 1), miss(rows.Select(kernelmatrix.Span(0, 301)), 2), miss(rows, 3)
	if math.Abs(more/one-1) > 0.02 || all > 0.9*one {
		t.Errorf("300, 301 and 900 rows miss by %g, %g and %g", one, more, all)
	}
}

func TestProbesFindWhatLeavingARowOutDoes(t *testing.T) {
	const lambda = 0.05
	k := kernel.MustParse("laplace(gamma=1)")
	// Each of 24 rows has a probe to itself, and more share one.
	for n, tolerance := range map[int]float64{24: 1e-5, 600: 0.15} {
		rows := waves(n, 3, 0.3)
		held := fittest.Must(solve.Blocks(t.Context(), k, rows, n, lambda, true, solve.Options{})).HeldOut
		// With C the inverse of the bordered system, a row that is left out is missed by (Cy)ᵢ/Cᵢᵢ.
		system, want := mat.NewDense(n+1, n+1, nil), slices.Clone(rows.Targets[0])
		system.Copy(fittest.Gram(k, rows.Rows, rows.Rows))
		for i, w := range rows.Weights {
			system.Set(i, i, system.At(i, i)+lambda/w)
			system.Set(i, n, 1)
			system.Set(n, i, 1)
		}
		var c mat.Dense
		fittest.Must(0, c.Inverse(system))
		for i := range want {
			want[i] -= floats.Dot(c.RawRowView(i)[:n], rows.Targets[0]) / c.At(i, i)
		}
		if got := fittest.RMSE(held.Predicted, want) / fittest.RMSE(want, rows.Targets[0]); len(held.Rows) != n || !(got < tolerance) {
			t.Errorf("%d of %d rows are off by %g of their errors", len(held.Rows), n, got)
		}
	}
}

// The budgets leave room for all that the solver wants, for a part of the matrix, and for little more than one strip.
func TestIncompleteFactorsMeetTheEquations(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	k, rows := kernel.MustParse("rbf(gamma=0.02)"), waves(2000, 8, 0.1)
	matrix := fittest.Gram(k, rows.Rows, rows.Rows)
	for _, c := range []struct {
		lambda float64
		opts   solve.Options
		memory int64
	}{
		{0.3, solve.Options{}, 0}, {0.1, solve.Options{NoIntercept: true}, 9_000_000}, {0.03, solve.Options{}, 6_000_000},
		{0.01, solve.Options{Tolerance: 1e-3}, 0}, {1e-4, solve.Options{}, 0}, {2e-6, solve.Options{}, 20_000_000},
		{0.3, solve.Options{Tolerance: 1e-2}, 0}, {1e-4, solve.Options{Tolerance: 1e-2}, 0},
	} {
		ctx := resource.With(t.Context(), resource.Options{Memory: c.memory})
		e := fittest.Must(solve.NewExact(ctx, k, rows.Rows, rows.Weights, c.opts))
		s := fittest.Must(e.Solve(ctx, rows.Targets, c.lambda))
		alpha, missed, spread := s.Coefficients[0], 0.0, 0.0
		for i, w := range rows.Weights {
			y := rows.Targets[0][i]
			missed += w * math.Pow(floats.Dot(matrix.RawRowView(i), alpha)+s.Bias[0]+c.lambda*alpha[i]/w-y, 2)
			spread += w * y * y
		}
		if got := math.Sqrt(missed / spread); s.Solver != "conjugate gradients" || !(got <= max(e.Tolerance, s.Residual)) || !(s.Residual < 100*e.Tolerance) {
			t.Errorf("%+v: %s leaves a residual of %g, and reports %g", c, s.Solver, got, s.Residual)
		}
	}
}

// A large λ is confirmed in float32, and a small one must not be.
func TestALooseSolutionReportsNoLessThanItsResidual(t *testing.T) {
	k, rows := kernel.MustParse("rbf(gamma=0.1)"), waves(600, 5, 0.3)
	matrix := fittest.Gram(k, rows.Rows, rows.Rows)
	centred := slices.Clone(rows.Targets[0])
	floats.AddConst(-floats.Dot(centred, rows.Weights)/floats.Sum(rows.Weights), centred)
	for _, lambda := range []float64{1, 1e-2, 1e-4, 1e-5, 1e-7} {
		e := fittest.Must(solve.NewExact(t.Context(), k, rows.Rows, rows.Weights, solve.Options{Tolerance: 1e-2}))
		s := fittest.Must(e.Solve(t.Context(), rows.Targets, lambda))
		alpha, missed, spread := s.Coefficients[0], 0.0, 0.0
		for i, w := range rows.Weights {
			missed += w * math.Pow(floats.Dot(matrix.RawRowView(i), alpha)+s.Bias[0]+lambda*alpha[i]/w-rows.Targets[0][i], 2)
			spread += w * centred[i] * centred[i]
		}
		if got := math.Sqrt(missed / spread); !(got <= s.Residual && s.Residual <= e.Tolerance) {
			t.Errorf("lambda %g leaves a residual of %g, and reports %g", lambda, got, s.Residual)
		}
	}
}
