package marginal

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

const (
	// latentVariance is the size of the latent function with which the search starts.
	latentVariance = 10
	// maxPairs bounds the pairs of classes that the kernel is learned on.
	maxPairs = 400
)

// A Pair is the rows of two classes, with a latent function whose logistic is the probability of the second.
// Laplace's approximation puts a Gaussian at the function's mode (Rasmussen and Williams, section 3.4).
type Pair struct {
	Rows []int   // those of the first class, and then those of the second
	Mean float64 // of the function's prior
	// Coefficients give the function at the mode, and Curvature is minus the second derivative of each row's log likelihood there.
	Coefficients, Curvature []float64

	signs, weights []float64 // ±1 for the class, and how often each row counts
	latent         []float64 // the function at the rows, less the mean
}

// NewPair returns that of two lists of rows. Unless the mean is given, it is the classes' log odds.
func NewPair(first, second []int, weights []float64, mean *float64) *Pair {
	p := &Pair{Rows: slices.Concat(first, second)}
	p.signs = append(slices.Repeat([]float64{-1}, len(first)), slices.Repeat([]float64{1}, len(second))...)
	for _, i := range p.Rows {
		p.weights = append(p.weights, weights[i])
	}
	p.Mean = math.Log(floats.Sum(p.weights[len(first):])) - math.Log(floats.Sum(p.weights[:len(first)]))
	if mean != nil {
		p.Mean = *mean
	}
	return p
}

// A Regression makes the steps of Newton's method for a [Pair].
type Regression struct {
	// Factor takes in the pair's curvature W, and returns log det(I + W·covariance).
	Factor func() (float64, error)
	// Fit returns the posterior mean at the rows for targets whose precision is W, and its coefficients. It may spoil the targets.
	Fit func(targets []float64) (latent, coefficients []float64, err error)
	// Penalty returns minus the log prior of such a function.
	Penalty func(latent, coefficients []float64) float64
}

// Exact returns the regression with the covariance K/ratio, which leaves in factor the Cholesky factor of K + ratio/W.
func (p *Pair) Exact(ctx context.Context, factor *linalg.Lower[float64], matrix *gram.Matrix, ratio float64) Regression {
	block := func(dst linalg.Matrix[float64], rows, columns []int) error { // which come as ranges
		return gram.Block(ctx, matrix, dst.Data, dst.Stride, p.Rows[rows[0]:][:len(rows)], p.Rows[columns[0]:][:len(columns)])
	}
	return Regression{
		Factor: func() (float64, error) {
			fit, err := solve.Condition(ctx, factor, block, p.Curvature, ratio, nil, nil)
			if err != nil {
				return 0, err
			}
			for _, w := range p.Curvature {
				fit.LogDeterminant += math.Log(w / ratio)
			}
			return fit.LogDeterminant, nil
		},
		Fit: func(latent []float64) ([]float64, []float64, error) {
			coefficients := slices.Clone(latent)
			err := factor.Solve(ctx, [][]float64{coefficients})
			for i, w := range p.Curvature {
				coefficients[i] *= ratio
				latent[i] -= coefficients[i] / w
			}
			return latent, coefficients, err
		},
		Penalty: func(latent, coefficients []float64) float64 { return floats.Dot(latent, coefficients) / 2 },
	}
}

// FindMode climbs to the mode, from the latest if there is one, and returns the approximate log marginal likelihood (equation 3.32).
func (p *Pair) FindMode(r Regression) (float64, error) { return p.approachMode(r, exactMode) }

// A climb to the mode ends once no latent value moves by more than this, or for a rough likelihood by more than that.
const exactMode, roughMode = 2e-3, 0.3

func (p *Pair) approachMode(r Regression, tolerance float64) (float64, error) {
	// A factor serves for several steps, which cost far less than it does.
	const rounds, steps = 100, 12
	if p.latent == nil {
		p.latent, p.Curvature = make([]float64, len(p.Rows)), make([]float64, len(p.Rows))
	}
	var value, logDeterminant float64
	for round, move := 0, math.Inf(1); round < rounds && move > tolerance; round++ {
		for i, f := range p.latent {
			p.Curvature[i] = p.weights[i] * max(1e-12, logistic.At(p.Mean+f)*logistic.At(-p.Mean-f))
		}
		var err error
		logDeterminant, err = r.Factor()
		for step, last := 0, math.Inf(1); err == nil && step < steps && last > tolerance/10 && (step == 0 || move > tolerance); step++ {
			var latent, coefficients []float64
			if latent, coefficients, err = r.Fit(p.working()); err != nil {
				break
			}
			if round+step == 0 { // The old mode only said where to linearise. The climb starts from the prior's mean.
				p.latent, p.Coefficients = make([]float64, len(latent)), make([]float64, len(coefficients))
				value = p.logLikelihood(p.latent)
			}
			value, last = p.advance(r, latent, coefficients, value)
			if step == 0 {
				move = last
			}
		}
		if err != nil {
			p.latent = nil
			return 0, err
		}
	}
	return value - logDeterminant/2, nil
}

// logLikelihood returns that of the labels, given the latent values.
func (p *Pair) logLikelihood(latent []float64) (sum float64) {
	for i, f := range latent {
		sum += p.weights[i] * logistic.Log(p.signs[i]*(p.Mean+f))
	}
	return sum
}

// working returns the targets of the regression that makes a step.
func (p *Pair) working() []float64 {
	z := slices.Clone(p.latent)
	for i, f := range p.latent {
		z[i] += p.weights[i] * p.signs[i] * logistic.At(-p.signs[i]*(p.Mean+f)) / p.Curvature[i]
	}
	return z
}

// advance moves towards a function as far as the log posterior gains, and returns that and the largest move that was proposed.
func (p *Pair) advance(r Regression, latent, coefficients []float64, before float64) (value, move float64) {
	move = floats.Distance(latent, p.latent, math.Inf(1))
	for range 30 {
		value = p.logLikelihood(latent) - r.Penalty(latent, coefficients)
		if value >= before {
			p.latent, p.Coefficients = latent, coefficients
			return value, move
		}
		for _, v := range [][2][]float64{{latent, p.latent}, {coefficients, p.Coefficients}} {
			floats.Add(v[0], v[1])
			floats.Scale(0.5, v[0])
		}
	}
	return before, 0 // Rounding hides any further gain.
}

// LeftOut returns the logit that a row's own class would have without the row, given the function's variance there.
// It divides the row's term out of the Gaussian (Vehtari and others, "Bayesian leave-one-out cross-validation approximations
// for Gaussian latent variable models"). Only a part of the variance may depend on the rows, and the rest is missed.
func (p *Pair) LeftOut(i int, variance, missed float64) float64 {
	variance = max(0, variance) / max(1e-9, 1-p.Curvature[i]*variance)
	margin := p.signs[i] * (p.Mean + p.latent[i])
	return logistic.Moderated(margin-variance*p.weights[i]*logistic.At(-margin), variance+missed)
}

// addSensitivity adds to a lower triangle a share of the derivative by each entry of K, given the inverse of
// K + ratio/Curvature. It counts the move of the mode (equations 5.22 to 5.24), and returns that share of the derivative by the ratio.
func (p *Pair) addSensitivity(ctx context.Context, sum, inverse *linalg.Lower[float64], ratio, share float64) (slope float64, err error) {
	a, pull, u := p.Coefficients, make([]float64, len(p.Rows)), make([]float64, len(p.Rows))
	for i, w := range p.Curvature {
		variance := (1 - ratio*inverse.Row(i)[i]/w) / w
		pull[i] = -ratio * variance * (0.5 - logistic.At(p.Mean+p.latent[i]))
		slope += w * variance / 2
	}
	if err := inverse.MulVec(ctx, [][]float64{u}, [][]float64{pull}); err != nil {
		return 0, err
	}
	for i, at := range p.Rows {
		row := inverse.Row(i)
		floats.Scale(-share, row)
		linalg.Axpy(row, share*(a[i]+u[i])/ratio, a)
		linalg.Axpy(row, share*a[i]/ratio, u)
		row[i] /= 2
		own := sum.Row(at)
		for j, other := range p.Rows[:i+1] {
			if other <= at {
				own[other] += row[j]
			} else {
				sum.Row(other)[at] += row[j]
			}
		}
	}
	// The ratio divides all of K, and K/ratio times the coefficients is the latent function.
	return share * (slope - floats.Dot(a, p.latent)/2 - floats.Dot(u, p.latent)) / ratio, nil
}

// Laplace is the likelihood of classes. With more than two it adds up those of the pairs of classes, so that each row counts once.
// The amplitude is 1/ratio. The mean, if it is nil, is each pair's log odds.
func Laplace(mean *float64) Factory {
	return func(ctx context.Context, rows Sample) (Likelihood, error) {
		pairs, share := somePairs(rows, mean)
		sum, err := NewLower(ctx, rows.Rows.Len())
		factors := make([]*linalg.Lower[float64], len(pairs))
		for i := 0; i < len(pairs) && err == nil; i++ {
			factors[i], err = NewLower(ctx, len(pairs[i].Rows))
		}
		return func(ctx context.Context, c Covariance) (float64, func(context.Context, *Gradient) error, error) {
			matrix, err := gram.New(ctx, c.Kernel, rows.Rows)
			if err != nil {
				return 0, nil, err
			}
			values, tolerance := make([]float64, len(pairs)), exactMode
			if c.Rough {
				tolerance = roughMode
			}
			err = parallel.For(ctx, len(pairs), func(i int) (err error) {
				values[i], err = pairs[i].approachMode(pairs[i].Exact(ctx, factors[i], matrix, c.Ratio), tolerance)
				return err
			})
			return share * floats.Sum(values), func(ctx context.Context, g *Gradient) error {
				err := cmp.Or(sum.Clear(ctx), parallel.For(ctx, len(pairs), func(i int) error { return factors[i].Invert(ctx) }))
				for i := 0; i < len(pairs) && err == nil; i++ {
					var slope float64
					slope, err = pairs[i].addSensitivity(ctx, sum, factors[i], c.Ratio, share)
					g.Ratio += slope
				}
				return cmp.Or(err, g.AddMatrix(ctx, sum))
			}, err
		}, err
	}
}

// somePairs returns all pairs of classes or a random few, and the share that each has in the likelihood.
func somePairs(rows Sample, mean *float64) (pairs []*Pair, share float64) {
	members := byClass(rows.Targets[0])
	var all [][2]int
	for b := range members {
		for a := range b {
			all = append(all, [2]int{a, b})
		}
	}
	rand.New(rand.NewPCG(0, 6)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, pair := range all[:min(len(all), maxPairs)] {
		pairs = append(pairs, NewPair(members[pair[0]], members[pair[1]], rows.Weights, mean))
	}
	return pairs, float64(len(members)) / 2 / float64(max(1, len(pairs)))
}
