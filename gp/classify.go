package gp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// maxClasses bounds the classes, each pair of which has a process.
const maxClasses = 100

// classify learns the kernel for classes, and returns their model.
func (p *process) classify(ctx context.Context) (*model.Model, error) {
	y, err := p.Target(p.y)
	if err != nil {
		return nil, err
	}
	classes, class, err := y.Classes()
	if err != nil {
		return nil, err
	}
	if len(classes) < 2 || len(classes) > maxClasses {
		return nil, fmt.Errorf("a Gaussian process tells 2 to %d classes apart, and the target has %d", maxClasses, len(classes))
	}
	members := make([][]int, len(classes))
	for i, c := range class {
		members[c] = append(members[c], i)
	}
	p.limitExact(ctx, members)
	learning := p.learning(ctx)
	learning.Rows, learning.Classes, learning.Likelihood = min(learning.Rows, mostLearningRows), true, marginal.Laplace(p.opts.Mean)
	learning.Noise, learning.Mean = new(1.0), nil
	if err := p.learn(ctx, learning); err != nil {
		return nil, err
	}
	b, err := p.ChooseBasis(ctx)
	if err != nil {
		return nil, err
	}
	var fit pairFitter
	var parts fitted.Parts
	if b == nil {
		parts = prepare.Parts(p.Kernel, p.Schema, functions.OnPoints(p.Kernel, p.Rows.Select(slices.Concat(members...))), nil, nil)
		fit, err = p.exactPairs(ctx)
	} else {
		parts = prepare.Parts(p.Kernel, p.Schema, b, nil, nil)
		fit, err = p.basisPairs(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	starts := []int{0}
	for c, rows := range members {
		starts = append(starts, starts[c]+len(rows))
	}
	outputs, logLikelihood := len(classes)*(len(classes)-1)/2, 0.0
	var leftOut []float64
	for first := range members {
		for second := first + 1; second < len(members); second++ {
			pair, output := marginal.NewPair(members[first], members[second], p.Weights, p.opts.Mean), len(parts.Bias)
			latent, err := fit(pair)
			if linalg.IsIndefinite(err) {
				return nil, marginal.NoCovariance(p.Kernel)
			} else if err != nil {
				return nil, err
			}
			weights, cut := latent.weights, len(members[first])
			if b == nil {
				parts.Terms = append(parts.Terms, gram.Term{Output: output, From: starts[first], Weights: weights[:cut]}, gram.Term{Output: output, From: starts[second], Weights: weights[cut:]})
			} else {
				parts.Terms = append(parts.Terms, gram.Term{Output: output, Weights: weights})
			}
			latent.variance.Amplitude, leftOut = p.Amplitude, append(leftOut, latent.leftOut...)
			parts.Bias, parts.Latent = append(parts.Bias, pair.Mean), append(parts.Latent, &latent.variance)
			logLikelihood += latent.logLikelihood / float64(len(classes)-1)
			resource.Report(ctx, learningShare+(1-learningShare)*float64(output+1)/float64(outputs))
		}
	}
	parts.Readout, parts.Classes, parts.Summary = fitted.Votes, classes, p.summary(b, logLikelihood)
	parts.Summary.Solver, parts.Summary.Settings["amplitude"] = "Laplace's approximation", p.Amplitude
	slope := 1.0
	if p.opts.Amplitude == nil {
		slope = sharpening(leftOut, p.Len)
		parts.Summary.Settings["sharpening"] = slope
	}
	parts.Calibration = &fitted.Calibration{Slopes: slices.Repeat([]float64{slope}, outputs), Offsets: make([]float64, outputs)}
	return fitted.New[model.Model](parts)
}

// limitExact chooses a basis if the options do not, and the pairs' factorisations would take too long.
func (p *process) limitExact(ctx context.Context, members [][]int) {
	const mostCubes, operations = 1.5e12, 1e11
	cubes := 0.0
	for c, rows := range members {
		for _, others := range members[:c] {
			cubes += math.Pow(float64(len(rows)+len(others)), 3)
		}
	}
	p.ExactRows = p.Len
	if cubes > mostCubes && p.IsExact() && !p.Basis.All && p.Basis.Size == 0 {
		p.Basis.Size = 100 * max(3, int(math.Sqrt(operations/float64(p.Len)/float64(len(members)-1))/100))
		resource.Notef(ctx, "%d rows are too many for an exact fit by default, so this is an approximation on %d inducing points", p.Len, p.Basis.Size)
	}
}

// sharpening returns the factor on the logits that best predicts rows that are left out. Where classes barely overlap, the
// posterior is skewed and its mode lies far nearer to 0 than its mean, so Laplace's probabilities are too near ½.
// One made-up error among the rows keeps the factor finite.
func sharpening(leftOut []float64, rows int) float64 {
	doubt := 1 / float64(rows+2)
	slope, _ := solve.Minimise(func(slope float64) (loss float64, _ error) { // which has no error to pass on
		for _, logit := range leftOut {
			loss -= (1-doubt)*logistic.Log(slope*logit) + doubt*logistic.Log(-slope*logit)
		}
		return loss, nil
	}, 1, 1, 16, math.Sqrt2)
	return slope
}

// A latent is the posterior of a pair's function.
type latent struct {
	weights       []float64
	variance      fitted.Variance
	logLikelihood float64
	leftOut       []float64 // of some rows; see [marginal.Pair.LeftOut]
}

type pairFitter func(*marginal.Pair) (latent, error)

func (p *process) exactPairs(ctx context.Context) (pairFitter, error) {
	matrix, err := gram.New(ctx, p.Kernel, p.Rows)
	return func(pair *marginal.Pair) (l latent, err error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		factor, err := marginal.NewLower(ctx, len(pair.Rows))
		if err != nil {
			return l, err
		}
		if l.logLikelihood, err = pair.FindMode(pair.Exact(ctx, factor, matrix, p.Ratio)); err != nil {
			return l, err
		}
		inverse, err := factor.InverseDiagonal(ctx)
		for i, w := range pair.Curvature {
			l.weights, l.variance.Diagonal = append(l.weights, pair.Coefficients[i]/p.Ratio), append(l.variance.Diagonal, p.Ratio/w)
			l.leftOut = append(l.leftOut, pair.LeftOut(i, (1-p.Ratio*inverse[i]/w)/w, 0))
		}
		return l, err
	}, err
}

// basisPairs confines each latent function to the orthonormal features Ψ of a basis.
func (p *process) basisPairs(ctx context.Context, b *functions.Basis) (pairFitter, error) {
	const chunk, leftOutRows = 512, 2000
	size := b.Len()
	if err := solve.Take(ctx, b, solve.MomentsBytes(size)+linalg.LowerBytes[float64](size)+8*chunk*int64(size)); err != nil {
		return nil, err
	}
	f, err := solve.Orthonormal(ctx, b)
	factor, values := linalg.NewLower[float64](size), linalg.NewMatrix[float64](chunk, size)
	return func(pair *marginal.Pair) (l latent, err error) {
		if err := solve.Take(ctx, b, 4*int64(size)*int64(size)); err != nil {
			return l, err
		}
		x := p.Rows.Select(pair.Rows)
		each := func(use func(values linalg.Matrix[float64], from, to int) error) (err error) {
			for from := 0; from < x.Len() && err == nil; from += chunk {
				to := min(x.Len(), from+chunk)
				if err = b.Evaluate(ctx, values.Data, values.Stride, x.Slice(from, to), from); err == nil {
					err = use(values.Band(0, to-from), from, to)
				}
			}
			return err
		}
		l.logLikelihood, err = pair.FindMode(marginal.Regression{
			Factor: func() (float64, error) {
				m := solve.NewMoments(size)
				if err := m.Add(resource.Quiet(ctx), f, solve.Batch{Rows: x, Weights: pair.Curvature}); err != nil {
					return 0, err
				}
				_, err := linalg.Jitter(1e-15, 1e-6, func(jitter float64) error { return factorPrecision(ctx, factor, m, p.Ratio, jitter) })
				return factor.LogDeterminant(), err
			},
			Fit: func(z []float64) (latent, coefficients []float64, err error) {
				floats.Mul(z, pair.Curvature)
				c, latent := linalg.Vectors(1, size), make([]float64, len(z))
				err = each(func(values linalg.Matrix[float64], from, to int) error {
					return values.MulVecTransposed(ctx, c, 1/p.Ratio, [][]float64{z[from:to]})
				})
				if err == nil && f.Factor != nil {
					err = f.Factor.Forward(ctx, c)
				}
				err = errors.Join(err, factor.Solve(ctx, c))
				weights := linalg.Clone(c)
				return latent, c[0], errors.Join(err, f.Expand(ctx, weights), each(func(values linalg.Matrix[float64], from, to int) error {
					return values.MulVec(ctx, [][]float64{latent[from:to]}, weights)
				}))
			},
			Penalty: func(_, coefficients []float64) float64 { return p.Ratio * floats.Dot(coefficients, coefficients) / 2 },
		})
		if err != nil {
			return l, err
		}
		l.weights, l.variance = pair.Coefficients, fitted.Variance{Diagonal: f.Jitter, Factor: factor.Packed()}
		some := folds.Spaced(x.Len(), min(x.Len(), leftOutRows))
		x = x.Select(some)
		missed := kernelmatrix.Diagonal(p.Kernel, x)
		err = each(func(psi linalg.Matrix[float64], from, _ int) (err error) {
			if f.Factor != nil {
				err = f.Factor.ForwardRows(ctx, psi)
			}
			for i, row := range psi.Vectors() {
				missed[from+i] = max(0, missed[from+i]-linalg.Dot(row, row))
			}
			err = errors.Join(err, factor.ForwardRows(ctx, psi))
			for i, row := range psi.Vectors() {
				l.leftOut = append(l.leftOut, pair.LeftOut(some[from+i], linalg.Dot(row, row)/p.Ratio, missed[from+i]/p.Ratio))
			}
			return err
		})
		return l, errors.Join(err, f.Expand(ctx, [][]float64{l.weights}))
	}, err
}
