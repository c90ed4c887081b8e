package neighbours_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

var formulas = []string{
	"laplace(gamma=0.7)", "rbf(gamma=0.3)", "matern(nu=0.8, length=2)", "exp(-manhattan/2)", "ntk(depth=2)", "s*rbf(gamma=1) + (1+t)^2",
	"sin(r)/r", "laplace(gamma=1)[1:2]*rbf(gamma=0.5)[3] + 0.3*linear[3] + same[1]", "laplace(gamma=1)[1/2, 2, 3/0.3]",
}

func resolved(formula string, x *data.Rows) *kernel.Kernel {
	return fittest.Must(kernel.MustParse(formula).For(x, nil))
}

// covariance returns K + ratio·W⁻¹.
func covariance(k *kernel.Kernel, x *data.Rows, ratio float64, weights []float64) *mat.SymDense {
	c := mat.NewSymDense(x.Len(), fittest.Gram(k, x, x).RawMatrix().Data)
	for i, w := range weights {
		c.SetSym(i, i, c.At(i, i)+ratio/w)
	}
	return c
}

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

// exactly returns the generalised least squares fit of y by a constant and a trend.
func exactly(c *mat.SymDense, y, trend []float64) neighbours.Conditioned {
	var factor mat.Cholesky
	factor.Factorize(c)
	n := len(y)
	h := mat.NewDense(2, n, slices.Concat(ones(n), trend))
	var solved, normal mat.Dense
	var beta, r, alpha mat.VecDense
	fittest.Must(0, factor.SolveTo(&solved, h.T()))
	normal.Mul(h, &solved)
	beta.MulVec(solved.T(), mat.NewVecDense(n, y))
	fittest.Must(0, beta.SolveVec(&normal, &beta))
	r.MulVec(h.T(), &beta)
	r.SubVec(mat.NewVecDense(n, y), &r)
	fittest.Must(0, factor.SolveVecTo(&alpha, &r))
	return neighbours.Conditioned{Beta: beta.RawVector().Data, Form: mat.Dot(&r, &alpha), LogDeterminant: factor.LogDet(), Count: float64(n)}
}

func figures(c *neighbours.Conditioned) []float64 {
	return append([]float64{c.Form, c.LogDeterminant, c.Count}, c.Beta...)
}

// repeating returns rows of which some repeat, with a target, a trend that differs between the repeats, and weights.
func repeating() (x *data.Rows, y, trend, weights []float64) {
	x = fittest.Normals(1, 37, 3)
	x = data.Concat(x, x.Slice(0, 4), x.Slice(2, 3))
	return x, fittest.Wave(x, 0.3), fittest.Normals(5, 1, x.Len()).Row(0).Value, fittest.Weights(x.Len())
}

func TestLikelihoodIsExactWhenEveryEarlierRowIsANeighbour(t *testing.T) {
	x, y, trend, weights := repeating()
	for _, formula := range formulas {
		k := resolved(formula, x)
		places := fittest.Must(neighbours.NewPlaces(t.Context(), k, x, dataset.RowsOf(x).Keys(0), weights, y, ones(len(y)), trend))
		if len(places.First) != 37 {
			t.Fatalf("%s: there are %d places", formula, len(places.First))
		}
		want := exactly(covariance(k, x, 0.1, weights), y, trend)
		fittest.Near(t, formula, figures(fittest.Must(places.Condition(t.Context(), fittest.Must(neighbours.NewPredictor(t.Context(), k, x.Select(places.First), nil)), 0.1, 100))), figures(&want), 1e-6)
	}
}

func TestSlopesAreThoseOfTheExactLikelihood(t *testing.T) {
	const ratio, amplitude, step = 0.1, 1.7, 1e-5
	x, y, trend, weights := repeating()
	at := func(gamma float64) *kernel.Kernel {
		return resolved(fmt.Sprintf("laplace(gamma=%v)[1:2] + %[1]v*rbf(gamma=1)", gamma), x)
	}
	exact := func(gamma, ratio float64) float64 {
		c := exactly(covariance(at(gamma), x, ratio, weights), y, trend)
		return -(c.Form/amplitude + c.LogDeterminant) / 2
	}
	places := fittest.Must(neighbours.NewPlaces(t.Context(), at(0.5), x, dataset.RowsOf(x).Keys(0), weights, y, ones(len(y)), trend))
	sample := fittest.Must(places.Sample(t.Context(), at(0.5), x.Select(places.First), 1000, 100))
	rows := x.Select(sample.Rows)
	_, slope, err := sample.Condition(t.Context(), at(0.5), rows, ratio)
	var slopes neighbours.Slopes
	fittest.Must(0, cmp.Or(err, slope(t.Context(), amplitude, &slopes)))
	above, below, byGamma := fittest.Gram(at(0.5+step), rows, rows), fittest.Gram(at(0.5-step), rows, rows), 0.0
	for p, w := range slopes.Weights {
		i, j := int(slopes.I[p]), int(slopes.J[p])
		byGamma += w * (above.At(i, j) - below.At(i, j)) / (2 * step)
	}
	fittest.Near(t, "slopes", []float64{byGamma, slopes.Ratio}, []float64{
		(exact(0.5+step, ratio) - exact(0.5-step, ratio)) / (2 * step), (exact(0.5, ratio+step) - exact(0.5, ratio-step)) / (2 * step),
	}, 1e-5)
}

func TestFewNeighboursComeCloseOnAField(t *testing.T) {
	// The second selection hardly matters, and a search that ignored that would find far worse neighbours.
	wide := fittest.Normals(1, 400, 8)
	k, y, weights := resolved("laplace(gamma=1)[1:2]*rbf(gamma=1e-6)[3:8]", wide), fittest.Wave(wide, 0.1), fittest.Weights(400)
	trend := fittest.Normals(5, 1, 400).Row(0).Value
	places := fittest.Must(neighbours.NewPlaces(t.Context(), k, wide, dataset.RowsOf(wide).Keys(0), weights, y, ones(len(y)), trend))
	got, want := fittest.Must(places.Condition(t.Context(), fittest.Must(neighbours.NewPredictor(t.Context(), k, wide.Select(places.First), nil)), 0.01, 20)), exactly(covariance(k, wide, 0.01, weights), y, trend)
	fittest.Near(t, "log determinant", []float64{got.LogDeterminant}, []float64{want.LogDeterminant}, 1)
}

func TestInverseIsExactWhenEveryEarlierRowIsANeighbour(t *testing.T) {
	x, _, v, weights := repeating()
	k, order := resolved(formulas[0], x), rand.New(rand.NewPCG(1, 2)).Perm(x.Len())
	inverse := fittest.Must(neighbours.NewInverse(t.Context(), k, x, order, neighbours.Noise(0.01, weights), 100))
	var image mat.VecDense
	image.MulVec(covariance(k, x, 0.01, weights), mat.NewVecDense(len(v), v))
	fittest.Must(0, inverse.Apply(t.Context(), [][]float64{image.RawVector().Data}))
	fittest.Near(t, "inverse", image.RawVector().Data, v, 1e-8)
}

func TestPredictionsAreExactWhenEveryPointIsANeighbour(t *testing.T) {
	x, test, weights := fittest.Normals(1, 45, 3), fittest.Normals(2, 11, 3), fittest.Weights(45)
	y := fittest.Wave(x, 0.1)
	for _, formula := range formulas {
		k := resolved(formula, x)
		var gain, mean, explained mat.Dense
		cross, want := fittest.Gram(k, x, test), fittest.Gram(k, test, test)
		fittest.Must(0, gain.Solve(covariance(k, x, 0.1, weights), cross))
		mean.Mul(mat.NewDense(1, len(y), y), &gain)
		explained.Mul(cross.T(), &gain)
		want.Sub(want, &explained)

		p := fittest.Must(neighbours.NewPredictor(t.Context(), k, x, nil))
		p.Noise, p.Nearest = neighbours.Noise(0.1, weights), 45
		means, variances := make([]float64, test.Len()), make([]float64, test.Len())
		fittest.Must(0, p.Predict(t.Context(), means, variances, test, [][]float64{y}))
		fittest.Near(t, formula+", mean", means, mean.RawRowView(0), 1e-7)
		for i, v := range variances {
			fittest.Near(t, formula+", variance", []float64{v}, []float64{want.At(i, i)}, 1e-7)
		}
		fittest.Near(t, formula+", covariance", fittest.Must(p.Covariance(t.Context(), test)), want.RawMatrix().Data, 1e-7)
	}
}

func TestARowIsPredictedAlikeInAnyBatch(t *testing.T) {
	x, test := fittest.Normals(1, 3000, 3), fittest.Normals(2, 21, 3)
	values, alone := [][]float64{fittest.Wave(x, 0.1)}, make([]float64, 1)
	p := fittest.Must(neighbours.NewPredictor(t.Context(), resolved(formulas[7], x), x, nil))
	p.Noise, p.Nearest = neighbours.Noise(0.1, fittest.Weights(x.Len())), 10
	means := make([]float64, test.Len())
	fittest.Must(0, p.Predict(t.Context(), means, nil, test, values))
	for i := range means {
		fittest.Must(0, p.PredictRow(alone, test.Row(i), values))
		fittest.Near(t, "one row", alone, means[i:i+1], 0)
	}
}

func TestAnInvalidKernelIsAnError(t *testing.T) {
	x := fittest.Normals(1, 50, 2)
	k, y, weights := kernel.MustParse("1 - r^4"), fittest.Wave(x, 0), fittest.Weights(50)
	places := fittest.Must(neighbours.NewPlaces(t.Context(), k, x, dataset.RowsOf(x).Keys(0), weights, y))
	if _, err := places.Condition(t.Context(), fittest.Must(neighbours.NewPredictor(t.Context(), k, x.Select(places.First), nil)), 0.01, 10); !linalg.IsIndefinite(err) {
		t.Errorf("the likelihood gave %v", err)
	}
	p := fittest.Must(neighbours.NewPredictor(t.Context(), k, x, nil))
	p.Noise, p.Nearest = neighbours.Noise(0.01, weights), 10
	var invalid *neighbours.InvalidError
	if _, _, err := p.LeaveOut(t.Context(), []int{3, 4}, nil); !errors.As(err, &invalid) {
		t.Errorf("a prediction gave %v", err)
	}
}
