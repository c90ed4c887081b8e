package ridge_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/ridge"
)

// bordered solves (K + λW⁻¹)α + b = y with Σα = 0 by LU, and returns the function at the test rows.
func bordered(k *kernel.Kernel, x, test *data.Rows, y, weights []float64, lambda float64) []float64 {
	n := x.Len()
	a := mat.NewDense(n+1, n+1, nil)
	a.Copy(fittest.Gram(k, x, x))
	for i, w := range weights {
		a.Set(i, i, a.At(i, i)+lambda/w)
		a.Set(i, n, 1)
		a.Set(n, i, 1)
	}
	var solution, values mat.VecDense
	fittest.Must(0, solution.SolveVec(a, mat.NewVecDense(n+1, append(slices.Clone(y), 0))))
	values.MulVec(fittest.Gram(k, test, x), solution.SliceVec(0, n))
	floats.AddConst(solution.AtVec(n), values.RawVector().Data)
	return values.RawVector().Data
}

func TestEverySolverMatchesTheBorderedSystem(t *testing.T) {
	test := fittest.Normals(2, 20, 3)
	for _, c := range []struct {
		formula, solver string
		rows            int
		memory          int64
		opts            ridge.Options
	}{
		{"rbf(gamma=0.5)", "Cholesky", 1, 0, ridge.Options{Lambda: 0.1}},
		{"rbf(gamma=0.5)", "Cholesky", 200, 0, ridge.Options{Lambda: 1e-5}},
		{"rbf(gamma=0.5)", "Cholesky", 510, 0, ridge.Options{Lambda: 0.1}},
		{"rbf(gamma=0.5)", "Cholesky", 510, 0, ridge.Options{Lambda: 5e-5}},
		{"rbf(gamma=0.5)", "conjugate gradients", 1800, 0, ridge.Options{Lambda: 0.1}},
		{"rbf(gamma=0.5)", "conjugate gradients", 1800, 0, ridge.Options{Lambda: 5e-5}},
		{"laplace(gamma=0.5)", "conjugate gradients", 510, 2_700_000, ridge.Options{Lambda: 0.1}},
		{"-r", "Cholesky", 60, 0, ridge.Options{Lambda: 0.1}},
		{"(1+t)^2", "Cholesky", 60, 0, ridge.Options{Lambda: 0.1}},
		{"2*t + 3", "Cholesky", 60, 0, ridge.Options{Lambda: 0.1}},
		{"tanh(t - 1)", "LU", 60, 0, ridge.Options{Lambda: 0.1, AllowIndefinite: true}},
	} {
		k, x := kernel.MustParse(c.formula), fittest.Normals(1, c.rows, 3)
		y := fittest.Wave(x, 0.1)
		c.opts.Weights = fittest.Weights(c.rows)
		m := fittest.Reloaded(t, fittest.Must(ridge.Fit(resource.With(t.Context(), resource.Options{Memory: c.memory}), k, x, data.Numbers(y), c.opts)))
		if s := m.Summary(); s.Solver != c.solver || !(*s.Residual <= 1e-8) {
			t.Errorf("%s on %d rows: %s left a residual of %g", c.formula, c.rows, s.Solver, *s.Residual)
		}
		fittest.Near(t, c.formula, fittest.Values(t, m, test), bordered(k, x, test, y, c.opts.Weights, c.opts.Lambda), 1e-6)
	}
}

func TestNoInterceptSolvesThePlainSystem(t *testing.T) {
	x, test := fittest.Normals(1, 60, 3), fittest.Normals(2, 20, 3)
	y := fittest.Wave(x, 0.1)
	for formula, choices := range map[string][]basis.Choice{"laplace(gamma=0.5)": {{}, {Points: x}}, "linear": {{}}, "(1+t)^2": {{}}} {
		k := kernel.MustParse(formula)
		a := fittest.Gram(k, x, x)
		for i := range y {
			a.Set(i, i, a.At(i, i)+0.3)
		}
		var alpha, want mat.VecDense
		fittest.Must(0, alpha.SolveVec(a, mat.NewVecDense(len(y), y)))
		want.MulVec(fittest.Gram(k, test, x), &alpha)
		for _, choice := range choices {
			m := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{Lambda: 0.3, NoIntercept: true, Basis: choice}))
			fittest.Near(t, formula+" on "+m.Summary().Basis, fittest.Values(t, m, test), want.RawVector().Data, 1e-8)
		}
	}
}

// Wiskott's eq 1 is g = w·Φ(x), and his eq 19 is g = Σ αⱼ k(xⱼ, x).
func TestPrimalAndKernelFormsAreOneFunction(t *testing.T) {
	x, test, opts := fittest.Normals(1, 50, 2), fittest.Normals(2, 20, 2), ridge.Options{Lambda: 0.5}
	y := data.Numbers(fittest.Wave(x, 0.1))
	byHand := func(x *data.Rows) *data.Rows {
		var phi [][]float64
		for i := range x.Len() {
			a, b := x.Row(i).Value[0], x.Row(i).Value[1]
			phi = append(phi, []float64{1, math.Sqrt2 * a, math.Sqrt2 * b, a * a, math.Sqrt2 * a * b, b * b})
		}
		return fittest.Must(data.FromSlices(phi))
	}
	written := fittest.Must(ridge.Fit(t.Context(), kernel.MustParse("linear"), byHand(x), y, opts))
	primal := fittest.Must(ridge.Fit(t.Context(), kernel.MustParse("(1+t)^2"), x, y, opts))
	dual := fittest.Must(ridge.Fit(t.Context(), kernel.MustParse("abs(1+t)^2"), x, y, opts))
	if p, d := *fitted.Of(primal), *fitted.Of(dual); p.Features == nil || p.Summary.Support != 6 || d.Features != nil || d.Summary.Support != 50 {
		t.Fatalf("the forms have %d and %d functions", p.Summary.Support, d.Summary.Support)
	}
	want := fittest.Values(t, written, byHand(test))
	fittest.Near(t, "primal", fittest.Values(t, primal, test), want, 1e-10)
	fittest.Near(t, "kernel form", fittest.Values(t, dual, test), want, 1e-8)
	fittest.Near(t, "one row", []float64{fittest.Must(primal.PredictRow(test.Row(0).Value)).Value}, want[:1], 1e-10)
	fittest.Near(t, "regulariser", []float64{*dual.Summary().Regulariser}, []float64{*primal.Summary().Regulariser}, 1e-7)
}

func TestBasisFitsMatchLeastSquares(t *testing.T) {
	k, test := kernel.MustParse("laplace(gamma=0.7)"), fittest.Normals(2, 20, 3)
	for how, size := range map[basis.Selection]int{basis.Uniform: 30, basis.Pivoted: 31} {
		const n, lambda = 150, 0.2
		x, weights := fittest.Normals(1, n, 3), fittest.Weights(n)
		y := fittest.Wave(x, 0.1)
		m := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{Lambda: lambda, Weights: weights, Basis: basis.Choice{Size: size, Select: how}}))
		// The penalty is λ‖Uα‖² for UᵀU = K on the points, so it is some more rows of a least-squares problem.
		z := fitted.Of(m).Points
		var factor mat.Cholesky
		factor.Factorize(mat.NewSymDense(size, fittest.Gram(k, z, z).RawMatrix().Data))
		a, b, values := mat.NewDense(n+size, size+1, nil), mat.NewVecDense(n+size, nil), fittest.Gram(k, x, z)
		for i, w := range weights {
			a.SetRow(i, floats.ScaleTo(make([]float64, size+1), math.Sqrt(w), append(mat.Row(nil, i, values), 1)))
			b.SetVec(i, math.Sqrt(w)*y[i])
		}
		a.Slice(n, n+size, 0, size).(*mat.Dense).Scale(math.Sqrt(lambda), factor.RawU())
		var solution, want mat.VecDense
		fittest.Must(0, solution.SolveVec(a, b))
		want.MulVec(fittest.Gram(k, test, z), solution.SliceVec(0, size))
		floats.AddConst(solution.AtVec(size), want.RawVector().Data)
		fittest.Near(t, m.Summary().Basis, fittest.Values(t, m, test), want.RawVector().Data, 1e-8)
		given := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{Lambda: lambda, Weights: weights, Basis: basis.Choice{Points: z}}))
		fittest.Near(t, "given points", fittest.Values(t, given, test), want.RawVector().Data, 1e-8)
	}
}

func TestIteratingOnABasisMatchesTheSums(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	x, test := fittest.Normals(1, 15000, 3), fittest.Normals(2, 50, 3) // enough for iterating to pay with AVX2 too
	// The second λ needs orthonormal features.
	for _, opts := range []ridge.Options{{Lambda: 0.1}, {Lambda: 1e-5}, {Lambda: 0.1, NoIntercept: true}} {
		y, lambda := fittest.Wave(x, 0.1), opts.Lambda
		opts.Basis, opts.Weights = basis.Choice{Size: 2400}, fittest.Weights(x.Len())
		if opts.NoIntercept {
			floats.AddConst(5, y)
		}
		iterated := fittest.Must(ridge.Fit(t.Context(), nil, x, data.Numbers(y), opts))
		summed := fittest.Must(ridge.Path(t.Context(), nil, x, data.Numbers(y), []float64{lambda}, opts))[0]
		if s := iterated.Summary(); s.Solver != "conjugate gradients" || summed.Summary().Solver != "Cholesky" || !(*s.Residual <= 1e-8) {
			t.Fatalf("%s left a residual of %g", s.Solver, *s.Residual)
		}
		fittest.Near(t, fmt.Sprint("lambda ", lambda), fittest.Values(t, iterated, test), fittest.Values(t, summed, test), 1e-4)
	}
}

func TestRowOrderDoesNotMoveAFitOnASingularBasis(t *testing.T) {
	x, test := fittest.Normals(1, 2000, 2), fittest.Normals(2, 200, 2)
	y, order := data.Numbers(fittest.Wave(x, 0.1)), rand.New(rand.NewPCG(1, 2)).Perm(x.Len())
	for _, lambda := range []float64{0, 1e-7, 1e-4, 1e-2, 1} {
		k, opts := kernel.MustParse("rbf(gamma=0.5)"), ridge.Options{Lambda: lambda, Basis: basis.Choice{Size: 200}}
		fittest.Near(t, fmt.Sprint("lambda ", lambda), fittest.Values(t, fittest.Must(ridge.Fit(t.Context(), k, x.Select(order), y.Select(order), opts)), test),
			fittest.Values(t, fittest.Must(ridge.Fit(t.Context(), k, x, y, opts)), test), 1e-5)
	}
}

func TestSmallLambdaIsSolvedAsFarAsRoundingAllows(t *testing.T) {
	k, x := kernel.MustParse("rbf(gamma=0.5)"), fittest.Normals(1, 300, 2)
	y := fittest.Wave(x, 0.1)
	for _, lambda := range []float64{1e-6, 1e-8, 1e-10} {
		m := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{Lambda: lambda}))
		// The coefficients are about 0.1/λ, and a prediction sums 300 rounded products of them.
		fittest.Near(t, fmt.Sprint("lambda ", lambda), fittest.Values(t, m, x), bordered(k, x, x, y, slices.Repeat([]float64{1}, len(y)), lambda), 1e-13/lambda)
	}
}

// Along these λ the rounding of float64 rises from a small part of the tolerance to several times it.
func TestNoLambdaIsRefusedWhereRoundingNearsTheTolerance(t *testing.T) {
	k, x := kernel.MustParse("exp(-r^2/4000)"), fittest.Normals(1, 400, 10)
	y := data.Numbers(fittest.Wave(x, 0.1))
	for lambda := 3e-6; lambda > 1e-8; lambda *= 0.9 {
		if m, err := ridge.Fit(t.Context(), k, x, y, ridge.Options{Lambda: lambda}); err != nil || !(*m.Summary().Residual < 1e-5) {
			t.Errorf("lambda %g gives %v", lambda, err)
		}
	}
}

func TestMemoryDoesNotChangeTheModel(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	x, test := fittest.Normals(1, 2600, 3), fittest.Normals(2, 20, 3)
	y := data.Numbers(fittest.Wave(x, 0.5))
	ample := fittest.Must(ridge.Fit(t.Context(), nil, x, y, ridge.Options{}))
	tight := fittest.Must(ridge.Fit(resource.With(t.Context(), resource.Options{Memory: 16_000_000}), nil, x, y, ridge.Options{}))
	if slices.Equal(fittest.Values(t, tight, test), fittest.Values(t, ample, test)) {
		t.Error("the budget did not change the solver's path")
	}
	fittest.Near(t, "prediction", fittest.Values(t, tight, test), fittest.Values(t, ample, test), 1e-6)
}

func TestEigenfunctionsOfAPolynomialAreExact(t *testing.T) {
	k, x, test := kernel.MustParse("abs(1+t)^2 + t^3"), fittest.Normals(1, 80, 3), fittest.Normals(2, 20, 3)
	y, opts := data.Numbers(fittest.Wave(x, 0.1)), ridge.Options{Lambda: 0.1, Scale: data.ScaleUnit}
	exact := fittest.Must(ridge.Fit(t.Context(), k, x, y, opts))
	opts.Basis = basis.Choice{Size: 20, Select: basis.Eigenfunctions}
	harmonic := fittest.Reloaded(t, fittest.Must(ridge.Fit(t.Context(), kernel.MustParse("(1+t)^2 + t^3"), x, y, opts)))
	if got := harmonic.Summary().Basis; got != "16 eigenfunctions up to degree 3" {
		t.Error(got)
	}
	fittest.Near(t, "prediction", fittest.Values(t, harmonic, test), fittest.Values(t, exact, test), 1e-7)
}

func TestChosenLambdaHasTheLeastErrorWhenRowsAreLeftOut(t *testing.T) {
	k, x := kernel.MustParse("rbf(gamma=0.5)"), fittest.Normals(1, 30, 2)
	y := fittest.Wave(x, 0.3)
	missed := func(lambda float64) (sum float64) {
		for i := range y {
			weights := slices.Repeat([]float64{1}, len(y))
			weights[i] = 1e-8
			sum += math.Pow(bordered(k, x, x.Slice(i, i+1), y, weights, lambda)[0]-y[i], 2)
		}
		return sum
	}
	lambda := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{})).Summary().Settings["lambda"]
	if at, below, above := missed(lambda), missed(lambda/2), missed(lambda*2); at > below || at > above {
		t.Errorf("lambda %g misses by %g, and its neighbours by %g and %g", lambda, at, below, above)
	}
}

func TestChosenLambdaIsNearlyAsGoodAsTheBest(t *testing.T) {
	test := fittest.Normals(2, 500, 3)
	for how, c := range map[string]struct{ rows, basis int }{"a hold-out": {2501, 0}, "cross-validation": {900, 100}} {
		if testing.Short() && c.basis == 0 {
			continue
		}
		x, opts := fittest.Normals(1, c.rows, 3), ridge.Options{Basis: basis.Choice{Size: c.basis}}
		y, truth := data.Numbers(fittest.Wave(x, 0.5)), fittest.Wave(test, 0)
		var notes string
		ctx := resource.With(t.Context(), resource.Options{Note: func(note string) { notes += note }})
		got, best := fittest.RMSE(fittest.Values(t, fittest.Must(ridge.Fit(ctx, nil, x, y, opts)), test), truth), math.Inf(1)
		for _, m := range fittest.Must(ridge.Path(t.Context(), nil, x, y, floats.LogSpan(make([]float64, 11), 1e-4, 10), opts)) {
			best = min(best, fittest.RMSE(fittest.Values(t, m, test), truth))
		}
		if !strings.HasSuffix(notes, how) || !(got < 1.3*best) {
			t.Errorf("%s: the error is %g, and could be %g", notes, got, best)
		}
	}
}

func TestPathMatchesSeparateFits(t *testing.T) {
	x, test, lambdas := fittest.Normals(1, 520, 3), fittest.Normals(2, 20, 3), []float64{10, 1e-4, 0.1, 1e-3, 100, 0.1}
	y, opts := data.Numbers(fittest.Wave(x, 0.1)), ridge.Options{Weights: fittest.Weights(x.Len())}
	for i, m := range fittest.Must(ridge.Path(t.Context(), nil, x, y, lambdas, opts)) {
		opts.Lambda = lambdas[i]
		fittest.Near(t, fmt.Sprint("lambda ", opts.Lambda), fittest.Values(t, m, test), fittest.Values(t, fittest.Must(ridge.Fit(t.Context(), nil, x, y, opts)), test), 1e-3)
	}
}

func TestWeightsAreCopiesAndThreadsChangeNothing(t *testing.T) {
	x, test, weights := fittest.Normals(1, 800, 2), fittest.Normals(2, 20, 2), fittest.Weights(800)
	floats.AddConst(-1, weights)
	y, copies := data.Numbers(fittest.Wave(x, 0.1)), fittest.Copies(weights)
	for _, choice := range []basis.Choice{{}, {Size: 40}} {
		k, opts := kernel.MustParse("rbf"), ridge.Options{Basis: choice, Scale: data.ScaleStandard}
		copied := fittest.Must(ridge.Fit(t.Context(), k, x.Select(copies), y.Select(copies), opts))
		opts.Weights = weights
		weighted := fittest.Values(t, fittest.Must(ridge.Fit(t.Context(), k, x, y, opts)), test)
		fittest.Near(t, "copies", fittest.Values(t, copied, test), weighted, 1e-5)
		alone := resource.With(t.Context(), resource.Options{Threads: 1})
		fittest.Near(t, "one thread", fittest.Values(t, fittest.Must(ridge.Fit(alone, k, x, y, opts)), test), weighted, 0)
	}
}

func TestClassesAndSeveralTargets(t *testing.T) {
	x, opts := fittest.Normals(1, 90, 2), ridge.Options{Lambda: 0.01}
	for _, names := range [][]string{{"no", "yes"}, {"a", "b", "c"}} {
		labels, signs := make([]string, x.Len()), make([]float64, x.Len())
		for i := range labels {
			class := min(len(names)-1, max(0, int(math.Floor(x.Row(i).Value[0]+1))))
			if labels[i], signs[i] = names[class], -1; class == len(names)-1 {
				signs[i] = 1
			}
		}
		k := kernel.MustParse("laplace")
		m := fittest.Must(ridge.Fit(t.Context(), k, x, data.Labels(labels), opts))
		if got := fittest.Must(m.Predict(t.Context(), x, model.Options{})).Labels; !slices.Equal(got, labels) {
			t.Errorf("got the labels %v", got)
		}
		both := fittest.Values(t, fittest.Must(ridge.FitMany(t.Context(), k, x, []data.Target{data.Numbers(fittest.Wave(x, 0)), data.Numbers(signs)}, opts)), x)
		fittest.Near(t, "the last class", fittest.Values(t, m, x)[m.Outputs()-1:][:1], both[1:2], 1e-8)
	}
}

func TestShardsMergeIntoTheWhole(t *testing.T) {
	x, test := fittest.Normals(1, 900, 3), fittest.Normals(2, 20, 3)
	y := fittest.Wave(x, 0.1)
	for formula, lambda := range map[string]float64{"rbf": 0, "laplace": 0.1, "poly": 0} {
		k, opts := kernel.MustParse(formula), ridge.Options{Lambda: lambda, Basis: basis.Choice{Size: 50}, Scale: data.ScaleStandard, Seed: 7}
		survey, stream := basis.NewSurvey(opts.Basis, opts.Seed), fittest.Stream(x, y, 400)
		for set, err := range stream(nil) {
			fittest.Must(0, err)
			shard, restored := basis.NewSurvey(opts.Basis, opts.Seed), new(basis.Survey)
			fittest.Must(0, shard.Add(set.Rows, set.Target, nil))
			fittest.Must(0, errors.Join(restored.UnmarshalBinary(fittest.Must(shard.MarshalBinary())), restored.Merge(survey)))
			survey = restored
		}
		sums := fittest.Must(ridge.NewSums(t.Context(), k, survey, opts))
		for set, err := range stream(nil) {
			fittest.Must(0, err)
			shard, restored := sums.Empty(), new(ridge.Sums)
			fittest.Must(0, shard.Add(t.Context(), set.Rows, nil, set.Target))
			saved := fittest.Must(shard.MarshalBinary())
			fittest.Must(0, errors.Join(restored.UnmarshalBinary(saved), sums.Merge(restored)))
			if saved[len(saved)/2]++; restored.UnmarshalBinary(saved) == nil {
				t.Error("damaged sums were read")
			}
		}
		want := fittest.Values(t, fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), opts)), test)
		fittest.Near(t, formula+" in shards", fittest.Values(t, fittest.Must(sums.Solve(t.Context(), ridge.Options{})), test), want, 1e-5)
		fittest.Near(t, formula+" streamed", fittest.Values(t, fittest.Must(ridge.FitStream(t.Context(), k, stream, opts)), test), want, 1e-5)
		if opts.Seed++; sums.Rows() != x.Len() || sums.Merge(fittest.Must(ridge.NewSums(t.Context(), k, survey, opts))) == nil {
			t.Errorf("%s: sums of %d rows merged with others of another seed", formula, sums.Rows())
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	x := fittest.Normals(1, 300, 2)
	y := data.Numbers(fittest.Wave(x, 1))
	for want, opts := range map[string]ridge.Options{
		"raise lambda":        {Lambda: 1e-15},
		"must be positive":    {Lambda: math.NaN()},
		"choose one":          {Basis: basis.Choice{All: true, Size: 3}},
		"length":              {Basis: basis.Choice{Size: 9, Select: basis.Eigenfunctions}},
		"points of the basis": {Basis: basis.Choice{Points: fittest.Normals(1, 5, 3)}},
		"the tolerance":       {Tolerance: 1},
	} {
		if _, err := ridge.Fit(t.Context(), nil, x, y, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := ridge.Fit(resource.With(ctx, resource.Options{Progress: func(float64) { cancel() }}), nil, x, y, ridge.Options{Lambda: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
	var memory *resource.MemoryError
	if _, err := ridge.Fit(resource.With(t.Context(), resource.Options{Memory: 100_000}), nil, x, y, ridge.Options{Basis: basis.Choice{Size: 200}}); !errors.As(err, &memory) {
		t.Errorf("got %v with too little memory", err)
	}
}

func TestNilArgumentsAreErrors(t *testing.T) {
	ctx, x, opts := t.Context(), fittest.Normals(1, 5, 2), ridge.Options{Lambda: 1}
	y, survey := data.Numbers(fittest.Wave(x, 1)), basis.NewSurvey(opts.Basis, 0)
	fittest.Must(0, survey.Add(x, y, nil))
	sums := fittest.Must(ridge.NewSums(ctx, nil, survey, opts))
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		second(ridge.Fit(ctx, nil, nil, y, opts)), second(ridge.Fit(ctx, nil, x, data.Target{}, opts)), second(ridge.FitMany(ctx, nil, x, nil, opts)),
		second(ridge.FitStream(ctx, nil, nil, opts)), second(ridge.NewSums(ctx, nil, nil, opts)), second(ridge.NewSums(ctx, nil, new(basis.Survey), opts)),
		survey.Add(nil, y, nil), survey.Merge(nil), new(basis.Survey).Add(x, y, nil), sums.Add(ctx, nil, nil, y), sums.Merge(nil),
		new(ridge.Sums).Add(ctx, x, nil, y), second(new(ridge.Sums).Solve(ctx, opts)), second(new(ridge.Sums).MarshalBinary()),
	} {
		if err == nil {
			t.Errorf("call %d gave no error", i)
		}
	}
}

func BenchmarkFit(b *testing.B) {
	for _, c := range [][2]int{{10_000, 10_000}, {40_000, 4000}, {200_000, 500}} {
		x := fittest.Normals(1, c[0], 8)
		y := data.Numbers(fittest.Wave(x, 0.1))
		b.Run(fmt.Sprintf("rows=%d/basis=%d", c[0], c[1]), func(b *testing.B) {
			for b.Loop() {
				fittest.Must(ridge.Fit(b.Context(), nil, x, y, ridge.Options{Lambda: 0.01, Basis: basis.Choice{Size: c[1]}}))
			}
		})
	}
}
