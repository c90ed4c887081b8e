package gp_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

func sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }

// The reference is Newton's method on dense matrices, and equations 3.21, 3.24, 3.25 and 3.32 of Rasmussen and Williams.
func TestTwoClassesMatchTheTextbook(t *testing.T) {
	const n = 60
	x, test, k := fittest.Normals(1, n, 2), fittest.Normals(2, 5, 2), kernel.MustParse("4*laplace(gamma=0.5)")
	y := fittest.Wave(x, 0.7)
	for i := range y {
		y[i] = max(0, min(1, math.Ceil(y[i]-3.5)))
	}
	prior, f, slope := fittest.Gram(k, x, x), mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
	var inverse mat.Dense
	var likelihood float64
	for range 20 {
		a, z := mat.DenseCopyOf(prior), mat.NewVecDense(n, nil)
		likelihood = 0
		for i := range n {
			p := sigmoid(f.AtVec(i))
			slope.SetVec(i, y[i]-p)
			a.Set(i, i, a.At(i, i)+1/(p*(1-p)))
			z.SetVec(i, f.AtVec(i)+(y[i]-p)/(p*(1-p)))
			likelihood += math.Log(1-math.Abs(y[i]-p)) - (y[i]-p)*f.AtVec(i)/2 - math.Log(p*(1-p))/2
		}
		logDeterminant, _ := mat.LogDet(a)
		likelihood -= logDeterminant / 2
		fittest.Must(0, inverse.Inverse(a))
		z.MulVec(&inverse, z)
		f.MulVec(prior, z)
	}
	var want []float64
	for i, cross := 0, fittest.Gram(k, test, x); i < test.Len(); i++ {
		row, p := cross.RowView(i), 0.0
		for z := -8.0; z < 8; z += 0.01 {
			p += 0.01 * math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) * sigmoid(mat.Dot(row, slope)+z*math.Sqrt(4-mat.Inner(row, &inverse, row)))
		}
		want = append(want, 1-p, p)
	}
	for _, choice := range []basis.Choice{{}, {Points: x}} {
		opts := gp.Options{Classify: true, Mean: new(0.0), Amplitude: new(4.0), Basis: choice}
		m := fittest.Reloaded(t, fittest.Must(gp.Fit(t.Context(), kernel.MustParse("laplace(gamma=0.5)"), x, data.Numbers(y), opts)))
		// The mode is found to 2e-3.
		fittest.Near(t, m.Summary().Basis, fittest.Must(m.Predict(t.Context(), test, model.Options{Probability: true})).Probabilities, want, 1e-3)
		fittest.Near(t, "likelihood", []float64{*m.Summary().LogLikelihood}, []float64{likelihood}, 0.01)
	}
}

func TestManyClassesComeNearTheBestLogLoss(t *testing.T) {
	const classes, trained, tested = 4, 240, 600
	x, rng := fittest.Normals(1, trained+tested, 2), rand.New(rand.NewPCG(1, 2))
	labels, class, best := make([]string, x.Len()), make([]int, x.Len()), 0.0
	for i := range labels {
		// The largest of the logits with Gumbel noise is a draw from their softmax.
		v, sum := x.Row(i).Value, 0.0
		logits, drawn := [classes]float64{5 * v[0], -5 * v[0], 5 * v[1], -5 * v[1]}, make([]float64, classes)
		for c, logit := range logits {
			drawn[c], sum = logit-math.Log(rng.ExpFloat64()), sum+math.Exp(logit)
		}
		class[i] = slices.Index(drawn, slices.Max(drawn))
		labels[i] = fmt.Sprint("class ", class[i])
		if i >= trained {
			best += (math.Log(sum) - logits[class[i]]) / tested
		}
	}
	for _, choice := range []basis.Choice{{}, {Size: 30}} {
		m := fittest.Must(gp.Fit(t.Context(), nil, x.Slice(0, trained), data.Labels(labels[:trained]), gp.Options{Basis: choice}))
		p, loss := fittest.Must(m.Predict(t.Context(), x.Slice(trained, x.Len()), model.Options{Probability: true})), 0.0
		for i, c := range class[trained:] {
			loss -= math.Log(p.Probabilities[i*classes+c]) / tested
		}
		if !(loss < best+0.06) {
			t.Errorf("%s: the log loss is %.3f, and that of the true probabilities %.3f", m.Summary().Basis, loss, best)
		}
	}
}
