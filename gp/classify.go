package gp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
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
	var parts model.Parts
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
	for first := range members {
		for second := first + 1; second < len(members); second++ {
			pair, output := marginal.NewPair(members[first], members[second], p.Weights, p.opts.Mean), len(parts.Bias)
			weights, variance, value, err := fit(pair)
			if linalg.IsIndefinite(err) {
				return nil, marginal.NoCovariance(p.Kernel)
			} else if err != nil {
				return nil, err
			}
			if cut := len(members[first]); b == nil {
				parts.Terms = append(parts.Terms, gram.Term{Output: output, From: starts[first], Weights: weights[:cut]}, gram.Term{Output: output, From: starts[second], Weights: weights[cut:]})
			} else {
				parts.Terms = append(parts.Terms, gram.Term{Output: output, Weights: weights})
			}
			variance.Amplitude = p.Amplitude
			parts.Bias, parts.Latent = append(parts.Bias, pair.Mean), append(parts.Latent, variance)
			logLikelihood += value / float64(len(classes)-1)
			resource.Report(ctx, learningShare+(1-learningShare)*float64(output+1)/float64(outputs))
		}
	}
	parts.Readout, parts.Classes, parts.Summary = model.Votes, classes, p.summary(b, logLikelihood)
	parts.Summary.Solver, parts.Summary.Settings["amplitude"] = "Laplace's approximation", p.Amplitude
	parts.Calibration = &model.Calibration{Slopes: slices.Repeat([]float64{1}, outputs), Offsets: make([]float64, outputs)}
	return model.New(parts)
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

// A pairFitter returns the weights of a pair's latent function, its variance, and its log likelihood.
type pairFitter func(*marginal.Pair) ([]float64, *model.Variance, float64, error)

func (p *process) exactPairs(ctx context.Context) (pairFitter, error) {
	matrix, err := gram.New(ctx, p.Kernel, p.Rows)
	return func(pair *marginal.Pair) ([]float64, *model.Variance, float64, error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		factor, err := marginal.NewLower(ctx, len(pair.Rows))
		if err != nil {
			return nil, nil, 0, err
		}
		value, err := pair.FindMode(pair.Exact(ctx, factor, matrix, p.Ratio))
		v := &model.Variance{}
		for _, w := range pair.Curvature {
			v.Diagonal = append(v.Diagonal, p.Ratio/w)
		}
		floats.Scale(1/p.Ratio, pair.Coefficients)
		return pair.Coefficients, v, value, err
	}, err
}

// basisPairs confines each latent function to the orthonormal features Ψ of a basis.
func (p *process) basisPairs(ctx context.Context, b *functions.Basis) (pairFitter, error) {
	const chunk = 512
	size := b.Len()
	if err := solve.Take(ctx, b, solve.MomentsBytes(size)+linalg.LowerBytes[float64](size)+8*chunk*int64(size)); err != nil {
		return nil, err
	}
	f, err := solve.Orthonormal(ctx, b)
	factor, values := linalg.NewLower[float64](size), linalg.NewMatrix[float64](chunk, size)
	return func(pair *marginal.Pair) ([]float64, *model.Variance, float64, error) {
		if err := solve.Take(ctx, b, 4*int64(size)*int64(size)); err != nil {
			return nil, nil, 0, err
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
		value, err := pair.FindMode(marginal.Regression{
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
			return nil, nil, 0, err
		}
		return pair.Coefficients, &model.Variance{Diagonal: f.Jitter, Factor: factor.Packed()}, value, f.Expand(ctx, [][]float64{pair.Coefficients})
	}, err
}
