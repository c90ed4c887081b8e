package gp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/ridge"
)

func spread(t *testing.T, m *model.Model, x *data.Rows) *model.Predictions {
	return fittest.Must(m.Predict(t.Context(), x, model.Options{Std: true, Interval: 0.95}))
}

func TestALoadedModelFindsTheFactorThatItsFitKept(t *testing.T) {
	x, test := fittest.Normals(1, 210, 3), fittest.Normals(2, 20, 3)
	opts := gp.Options{Noise: new(0.1), Amplitude: new(2.0), Weights: fittest.Weights(210)}
	m := fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(fittest.Wave(x, 0.1)), opts))
	var file bytes.Buffer
	fittest.Must(m.WriteTo(&file))
	fittest.Near(t, "deviations", spread(t, fittest.Must(model.Read(&file)), test).Std, spread(t, m, test).Std, 0)
}

func TestMeanEqualsRidge(t *testing.T) {
	x, test, weights := fittest.Normals(1, 200, 3), fittest.Normals(2, 20, 3), fittest.Weights(200)
	y := data.Numbers(fittest.Wave(x, 0.1))
	for _, formula := range []string{"rbf", "laplace", "poly"} {
		for _, choice := range []basis.Choice{{}, {Size: 30}} {
			for _, noise := range []*float64{new(0.05), nil} {
				m := fittest.Must(gp.Fit(t.Context(), kernel.MustParse(formula), x, y, gp.Options{Noise: noise, Basis: choice, Weights: weights}))
				s := m.Summary().Settings
				r := fittest.Must(ridge.Fit(t.Context(), m.Kernel(), x, y, ridge.Options{Lambda: s["noise"] / s["amplitude"], Basis: choice, Weights: weights}))
				fittest.Near(t, formula+" on "+m.Summary().Basis, fittest.Values(t, m, test), fittest.Values(t, r, test), 1e-5)
			}
		}
	}
}

// design returns a column of ones and the first columns of some rows, or none for a count below 0.
func design(x *data.Rows, count int) *mat.Dense {
	h := mat.NewDense(x.Len(), max(1, 1+count), nil)
	for i := 0; count >= 0 && i < x.Len(); i++ {
		h.SetRow(i, append([]float64{1}, x.Row(i).Value[:count]...))
	}
	return h
}

// The reference is equations 2.41 and 2.42 of Rasmussen and Williams.
func TestPosteriorMatchesTheTextbook(t *testing.T) {
	const n, noise = 50, 0.05
	x, test := fittest.Normals(1, n, 2), fittest.Normals(2, 8, 2)
	y := fittest.Wave(x, 0.1)
	for formula, choices := range map[string][]basis.Choice{"laplace(gamma=0.5)": {{}, {Points: x}}, "(1+t)^2": {{}}} {
		for columns, opts := range map[int]gp.Options{-1: {Mean: new(0.0)}, 0: {}, 2: {Trend: []string{"1", "2"}}} {
			k, h, hTest := kernel.MustParse(formula), design(x, columns), design(test, columns)
			a, cross, covariance := fittest.Gram(k, x, x), fittest.Gram(k, test, x), fittest.Gram(k, test, test)
			for i := range n {
				a.Set(i, i, a.At(i, i)+noise)
			}
			var inverse, explained, information, doubt, beta, left, added, r, mean, form mat.Dense
			fittest.Must(0, inverse.Inverse(a))
			explained.Product(cross, &inverse, cross.T())
			information.Product(h.T(), &inverse, h)
			doubt.CloneFrom(&information)
			if columns >= 0 {
				fittest.Must(0, doubt.Inverse(&information))
			}
			targets := mat.NewDense(n, 1, y)
			beta.Product(&doubt, h.T(), &inverse, targets)
			r.Mul(h, &beta)
			r.Sub(targets, &r)
			left.Product(cross, &inverse, h)
			left.Sub(hTest, &left)
			added.Product(&left, &doubt, left.T())
			covariance.Sub(covariance, &explained)
			covariance.Add(covariance, &added)
			mean.Product(cross, &inverse, &r)
			form.Product(r.T(), &inverse, &r)
			logDeterminant, _ := mat.LogDet(a)
			want := []float64{
				mean.At(3, 0) + mat.Dot(hTest.RowView(3), beta.ColView(0)), math.Sqrt(covariance.At(3, 3)),
				1.959963985 * math.Sqrt(covariance.At(3, 3)+noise), -(form.At(0, 0) + logDeterminant + n*math.Log(2*math.Pi)) / 2,
			}
			for _, opts.Basis = range choices {
				opts.Noise, opts.Amplitude = new(noise), new(1.0)
				m := fittest.Reloaded(t, fittest.Must(gp.Fit(t.Context(), k, x, data.Numbers(y), opts)))
				p, s := spread(t, m, test), m.Summary()
				name := fmt.Sprintf("%s with %d columns", s.Basis, columns)
				fittest.Near(t, name+", covariance", fittest.Must(m.Covariance(t.Context(), test, model.Options{})), covariance.RawMatrix().Data, 1e-6)
				fittest.Near(t, name, []float64{p.Values[3], p.Std[3], p.Upper[3] - p.Values[3], *s.LogLikelihood}, want, 1e-6)
				fittest.Near(t, name+", one row", []float64{fittest.Must(m.PredictRow(test.Row(3).Value)).Value}, want[:1], 1e-6)
				if columns > 0 {
					fittest.Near(t, name+", trend", []float64{s.Settings["intercept"], s.Trend["1"], s.Trend["2"]}, beta.RawMatrix().Data, 1e-6)
				}
			}
		}
	}
}

// priorDraw returns a draw with the amplitude 4, the kernel rbf(gamma=0.5), the mean 10 and the noise variance 0.04.
func priorDraw(rng *rand.Rand, x *data.Rows) []float64 {
	n, k := x.Len(), fittest.Gram(kernel.MustParse("4*rbf(gamma=0.5)"), x, x)
	z := mat.NewVecDense(n, nil)
	for i := range n {
		k.Set(i, i, k.At(i, i)+0.04)
		z.SetVec(i, rng.NormFloat64())
	}
	var factor mat.Cholesky
	var y mat.VecDense
	factor.Factorize(mat.NewSymDense(n, k.RawMatrix().Data))
	y.MulVec(factor.RawU().T(), z)
	floats.AddConst(10, y.RawVector().Data)
	return y.RawVector().Data
}

func TestIntervalsCoverDrawsFromThePrior(t *testing.T) {
	const draws, trained, tested = 12, 160, 100
	for _, choice := range []basis.Choice{{}, {Size: 60, Select: basis.Pivoted}} {
		rng, covered, noise := rand.New(rand.NewPCG(3, 4)), 0.0, 0.0
		for draw := range uint64(draws) {
			x := fittest.Normals(draw, trained+tested, 2)
			y := priorDraw(rng, x)
			m := fittest.Must(gp.Fit(t.Context(), nil, x.Slice(0, trained), data.Numbers(y[:trained]), gp.Options{Basis: choice}))
			p := spread(t, m, x.Slice(trained, x.Len()))
			for i, v := range y[trained:] {
				if p.Lower[i] <= v && v <= p.Upper[i] {
					covered += 1.0 / (draws * tested)
				}
			}
			noise += m.Summary().Settings["noise"] / draws
		}
		// The share's standard deviation is 0.0063 for independent rows, and somewhat more as they share each fit.
		fittest.Near(t, "coverage", []float64{covered}, []float64{0.95}, 0.025)
		fittest.Near(t, "noise", []float64{noise}, []float64{0.04}, 0.008)
		t.Logf("covered %.4f", covered)
	}
}

func TestVarianceReturnsToThePriorAwayFromTheBasis(t *testing.T) {
	x, far := fittest.Normals(1, 500, 2), fittest.Must(data.FromSlices([][]float64{{100, 100}, {0, 0}}))
	y, opts := fittest.Wave(x, 0.1), gp.Options{Basis: basis.Choice{Size: 40}, Mean: new(3.0)}
	m := fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(y), opts))
	std, prior := spread(t, m, far).Std, math.Sqrt(m.Summary().Settings["amplitude"])
	if math.Abs(std[0]/prior-1) > 1e-9 || !(0 < std[1] && std[1] < 0.1) {
		t.Errorf("got %v, and the prior has %g", std, prior)
	}
	fittest.Near(t, "streamed", spread(t, fittest.Must(gp.FitStream(t.Context(), nil, fittest.Stream(x, y, 123), opts)), far).Std, std, 1e-4)
}

func TestLearnedScalesDiscountIrrelevantColumns(t *testing.T) {
	x, test := fittest.Normals(1, 200, 8), fittest.Normals(2, 200, 8)
	y, truth := data.Numbers(fittest.Wave(x, 0.1)), fittest.Wave(test, 0)
	plain := fittest.RMSE(fittest.Values(t, fittest.Must(gp.Fit(t.Context(), nil, x, y, gp.Options{})), test), truth)
	m := fittest.Reloaded(t, fittest.Must(gp.Fit(t.Context(), nil, x, y, gp.Options{Scale: data.ScaleLearn})))
	_, lengths := dataset.SchemaOf(m.Schema()).Scaling()
	if learned := fittest.RMSE(fittest.Values(t, m, test), truth); !(learned < plain/3) || slices.Min(lengths[2:]) < 5*slices.Max(lengths[:2]) {
		t.Errorf("the error is %g, against %g, with the lengths %.3g", learned, plain, lengths)
	}
}

func TestLearningFindsStructureThatASubsetMisses(t *testing.T) {
	const n = 900
	rng, inputs, y := rand.New(rand.NewPCG(5, 6)), make([]float64, n), make([]float64, n)
	for i := range inputs {
		inputs[i] = 1e4 * rng.Float64()
		y[i] = inputs[i]/3000 + math.Sin(inputs[i]/15) + 0.1*rng.NormFloat64()
	}
	for _, formula := range []string{"rbf(gamma=g)", "matern(nu=2.5, length=l)"} {
		m := fittest.Must(gp.Fit(t.Context(), kernel.MustParse(formula), fittest.Must(data.FromFlat(n, 1, inputs)), data.Numbers(y), gp.Options{}))
		fittest.Near(t, formula, []float64{m.Summary().Settings["noise"]}, []float64{0.01}, 0.004)
	}
}

func likelihood(t *testing.T, formula string, x *data.Rows, y []float64, opts gp.Options) float64 {
	return *fittest.Must(gp.Fit(t.Context(), kernel.MustParse(formula), x, data.Numbers(y), opts)).Summary().LogLikelihood
}

func TestNoModelEndsBelowOneThatItContains(t *testing.T) {
	for seed := range uint64(4) {
		x := fittest.Normals(seed, 30+20*int(seed), 3)
		y := fittest.Wave(x, 0.5/float64(1+seed))
		plain := likelihood(t, "rbf", x, y, gp.Options{})
		for what, gain := range map[string]float64{
			"a width":    plain - likelihood(t, "rbf(gamma=0.7)", x, y, gp.Options{}),
			"the noise":  plain - likelihood(t, "rbf", x, y, gp.Options{Noise: new(0.05)}),
			"amplitude":  plain - likelihood(t, "rbf", x, y, gp.Options{Amplitude: new(3.0)}),
			"scales":     likelihood(t, "rbf", x, y, gp.Options{Scale: data.ScaleLearn}) - likelihood(t, "rbf", x, y, gp.Options{Scale: data.ScaleStandard}),
			"more terms": likelihood(t, "rbf + a*laplace + b*linear", x, y, gp.Options{}) - plain,
		} {
			if !(gain > -0.05) { // A climb stops at a gain of 0.01.
				t.Errorf("seed %d: learning %s gains %.3f", seed, what, gain)
			}
		}
	}
}

func TestKnownNoiseSuitsAnyUnit(t *testing.T) {
	x, test := fittest.Normals(1, 80, 2), fittest.Normals(2, 10, 2)
	var want []float64
	for _, unit := range []float64{1, 1e-6, 1e6} {
		y := fittest.Wave(x, 0.1)
		floats.Scale(unit, y)
		p := spread(t, fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(y), gp.Options{Noise: new(0.01 * unit * unit)})), test)
		got := slices.Concat(p.Values, p.Std)
		floats.Scale(1/unit, got)
		if want == nil {
			want = got
		}
		fittest.Near(t, fmt.Sprint("unit ", unit), got, want, 1e-5)
	}
}

func TestCopiesAreNoMeasurements(t *testing.T) {
	x := fittest.Normals(1, 100, 2)
	for _, step := range []float64{1e-9, 0.25} { // The coarse targets often tie.
		y := fittest.Wave(x, 0.3)
		for i := range y {
			y[i] = step * math.Round(y[i]/step)
		}
		once := fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(y), gp.Options{}))
		thrice := fittest.Must(gp.Fit(t.Context(), nil, data.Concat(x, x, x), data.Numbers(slices.Repeat(y, 3)), gp.Options{}))
		fittest.Near(t, "bounds", spread(t, thrice, x).Upper, spread(t, once, x).Upper, 1e-9)
	}
	// A tenth of 200 coins at one place are heads, and nine tenths at another.
	places, coins := make([]float64, 400), make([]float64, 400)
	for i := range places {
		if places[i] = float64(i % 2); (i%20 < 2) == (i%2 == 0) {
			coins[i] = 1
		}
	}
	x = fittest.Must(data.FromFlat(400, 1, places))
	fittest.Near(t, "shares", fittest.Values(t, fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(coins), gp.Options{})), x.Slice(0, 2)), []float64{0.1, 0.9}, 0.01)
}

func TestAFlatTargetLeavesUncertainty(t *testing.T) {
	far := fittest.Must(data.FromSlices([][]float64{{30, 30}}))
	for _, n := range []int{1, 40} {
		for _, opts := range []gp.Options{{}, {Noise: new(0.1)}, {Basis: basis.Choice{Size: 10}}} {
			m := fittest.Must(gp.Fit(t.Context(), nil, fittest.Normals(1, n, 2), data.Numbers(slices.Repeat([]float64{5}, n)), opts))
			if p := spread(t, m, far); p.Values[0] != 5 || !(p.Std[0] >= 5 && p.Std[0] < 10) {
				t.Errorf("%d rows: got %g ± %g", n, p.Values[0], p.Std[0])
			}
		}
	}
}

func TestABudgetRefusesButChangesNothing(t *testing.T) {
	x := fittest.Normals(1, 700, 2)
	y, k, opts := data.Numbers(fittest.Wave(x, 0.1)), kernel.MustParse("rbf(gamma=1)"), gp.Options{Noise: new(0.01), Amplitude: new(1.0)}
	within := func(bytes int64) context.Context { return resource.With(t.Context(), resource.Options{Memory: bytes}) }
	m := fittest.Must(gp.Fit(t.Context(), k, x, y, opts))
	_, fitErr := gp.Fit(within(2e6), k, x, y, opts)
	_, predictErr := m.Predict(within(2e6), x, model.Options{Std: true})
	for _, err := range []error{fitErr, predictErr} {
		if _, ok := errors.AsType[*resource.MemoryError](err); !ok {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	small := fittest.Must(fittest.Must(gp.Fit(within(7e6), k, x, y, opts)).Predict(within(7e6), x, model.Options{Std: true}))
	fittest.Near(t, "deviations", small.Std, spread(t, m, x).Std, 0)
}

func TestNilArgumentsAreErrors(t *testing.T) {
	x := fittest.Normals(1, 5, 2)
	m := fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(fittest.Wave(x, 0.1)), gp.Options{}))
	for i, err := range []error{
		second(gp.Fit(t.Context(), nil, nil, data.Target{}, gp.Options{})), second(gp.Fit(t.Context(), nil, x, data.Target{}, gp.Options{})),
		second(gp.FitStream(t.Context(), nil, nil, gp.Options{})), second(m.Covariance(t.Context(), nil, model.Options{})),
		second(gp.Sample(t.Context(), nil, x, 1, 0)), second(gp.Sample(t.Context(), m, nil, 1, 0)),
	} {
		if err == nil {
			t.Errorf("call %d succeeded", i+1)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestJitterIsReported(t *testing.T) {
	x := fittest.Normals(1, 60, 2)
	x = data.Concat(x, x)
	var note string
	ctx := resource.With(t.Context(), resource.Options{Note: func(s string) { note = s }})
	m := fittest.Must(gp.Fit(ctx, nil, x, data.Numbers(fittest.Wave(x, 0)), gp.Options{Noise: new(0.0)}))
	if m.Summary().Jitter == nil || !strings.Contains(note, "jitter") {
		t.Errorf("the note is %q", note)
	}
	fittest.Near(t, "interpolation", fittest.Values(t, m, x), fittest.Wave(x, 0), 1e-4)
}

func TestSamplesHaveThePosteriorMoments(t *testing.T) {
	const count = 20_000
	x, test := fittest.Normals(1, 10, 2), fittest.Normals(2, 3, 2)
	test = data.Concat(test, test.Slice(0, 1)) // which makes the covariance singular
	m := fittest.Must(gp.Fit(t.Context(), nil, x, data.Numbers(fittest.Wave(x, 0.1)), gp.Options{Noise: new(0.1), Amplitude: new(1.0)}))
	samples := mat.NewDense(count, test.Len(), slices.Concat(fittest.Must(gp.Sample(t.Context(), m, test, count, 1))...))
	var covariance mat.SymDense
	stat.CovarianceMatrix(&covariance, samples, nil)
	// The variances are below 1, so either estimate has a standard deviation below √(2/count).
	fittest.Near(t, "covariance", mat.DenseCopyOf(&covariance).RawMatrix().Data, fittest.Must(m.Covariance(t.Context(), test, model.Options{})), 0.03)
	fittest.Near(t, "mean", []float64{stat.Mean(mat.Col(nil, 1, samples), nil)}, fittest.Values(t, m, test)[1:2], 0.03)
}

func BenchmarkFit(b *testing.B) {
	x := fittest.Normals(1, 3000, 8)
	y := data.Numbers(fittest.Wave(x, 0.1))
	for _, scale := range []data.Scale{data.ScaleNone, data.ScaleLearn} {
		b.Run(scale.String(), func(b *testing.B) {
			for b.Loop() {
				fittest.Must(gp.Fit(b.Context(), nil, x, y, gp.Options{Scale: scale}))
			}
		})
	}
}

func ExampleFit() {
	ctx := context.Background()
	x, _ := data.FromSlices([][]float64{{-1}, {1}})
	m, err := gp.Fit(ctx, kernel.MustParse("rbf(gamma=1)"), x, data.Numbers([]float64{3, 5}), gp.Options{Noise: new(0.01), Amplitude: new(1.0)})
	if err != nil {
		log.Fatal(err)
	}
	at, _ := data.FromSlices([][]float64{{1}, {10}})
	p, _ := m.Predict(ctx, at, model.Options{Std: true})
	fmt.Printf("%.2f ± %.2f\n", p.Values, p.Std)
	// Output: [4.99 4.00] ± [0.10 1.23]
}
