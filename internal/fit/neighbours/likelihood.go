package neighbours

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Conditioned is the generalised least squares fit of the first vector of some places' values by the others.
type Conditioned struct {
	Beta []float64
	Axes [][]float64 // whose outer products add up to the covariance of Beta
	// Form is rᵀC⁻¹r for the residual r, and LogDeterminant that of the covariance C. Count is the number of rows.
	Form, LogDeterminant, Count float64
}

// A whitened fit has independent observations of unit variance.
type whitened struct {
	Conditioned
	vectors [][]float64
	used    int
}

// newWhitened makes room for some sets, and takes in the contrasts, each of which counts for a share of a row.
func (p *Places) newWhitened(sets int, ratio, share float64) *whitened {
	repeats := len(p.contrasts[0])
	w := &whitened{vectors: linalg.Vectors(len(p.Values), sets+repeats)}
	if repeats > 0 {
		w.Count, w.LogDeterminant = share*float64(repeats), share*(float64(repeats)*math.Log(ratio)+p.logContrast)
		for c, contrast := range p.contrasts {
			floats.ScaleTo(w.vectors[c][sets:], math.Sqrt(share/ratio), contrast)
		}
	}
	return w
}

// add takes in some sets, each of which counts for the share of a row that is given, or else for one.
func (w *whitened) add(ctx context.Context, c *covariance, s sets, noise []float64, values [][]float64, shares []float64) error {
	logs := make([]float64, s.len())
	if shares == nil {
		shares = slices.Repeat([]float64{1}, s.len())
	}
	err := c.eachFactor(ctx, s, noise, nil, func(i int, b *block, lane int) {
		root := math.Sqrt(shares[i])
		for c, v := range values {
			w.vectors[c][w.used+i] = root * b.combine(lane, b.whitening, v)
		}
		logs[i] = -2 * math.Log(b.reciprocal(lane))
	})
	w.used += s.len()
	w.Count += floats.Sum(shares)
	w.LogDeterminant += floats.Dot(shares, logs)
	return err
}

// fit leaves the whitened residual as the first vector.
func (w *whitened) fit() *Conditioned {
	y, columns := w.vectors[0], w.vectors[1:]
	inner, products := linalg.Vectors(len(columns), len(columns)), make([]float64, len(columns))
	for i, u := range columns {
		products[i] = linalg.Dot(u, y)
		for j, v := range columns[:i+1] {
			inner[i][j] = linalg.Dot(u, v)
			inner[j][i] = inner[i][j]
		}
	}
	w.Axes = linalg.Axes(inner)
	w.Beta = linalg.Project(w.Axes, products)
	for c, beta := range w.Beta {
		linalg.Axpy(y, -beta, columns[c])
	}
	w.Form = floats.Dot(w.vectors[0], w.vectors[0])
	return new(w.Conditioned)
}

// Condition fits the values with each place conditioned on count earlier ones. The predictor's points are the places' rows.
func (p *Places) Condition(ctx context.Context, near *Predictor, ratio float64, count int) (*Conditioned, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	c, n := near.covariance, near.Len()
	m, err := newMetric(ctx, c, near.Scales())
	if err := cmp.Or(err, resource.Take(ctx, job(n), 8*int64(n+len(p.contrasts[0]))*int64(2+len(p.Values)))); err != nil {
		return nil, err
	}
	w, noise := p.newWhitened(n, ratio, 1), Noise(ratio, p.Weights)
	m.whole = near.trees[0]
	err = m.eachEarlier(ctx, n, min(count, n-1), everyRow, func(s sets) error {
		resource.Report(ctx, float64(w.used)/float64(n))
		return w.add(ctx, c, s, noise, p.Values, nil)
	})
	if err != nil {
		return nil, err
	}
	return w.fit(), nil
}

// measure returns a kernel's covariance and metric on some rows, with the given scales unless they are nil.
func measure(ctx context.Context, k *kernel.Kernel, x *data.Rows, scales []float64) (*covariance, *metric, error) {
	c, err := newCovariance(ctx, k, x)
	if err != nil {
		return nil, nil, err
	}
	m, err := newMetric(ctx, c, scales)
	return c, m, err
}

// Residual returns the first vector of values less its fit.
func (p *Places) Residual(beta []float64) []float64 { return residual(p.Values, beta) }

func residual(values [][]float64, beta []float64) []float64 {
	r := slices.Clone(values[0])
	for c, v := range values[1:] {
		floats.AddScaled(r, -beta[c], v)
	}
	return r
}

// A Sample is some of the conditional densities of a likelihood, which stand for all while parameters are learned.
// It has those of the first places, which alone show the longest scales, and evenly spaced ones of the rest.
// Its neighbours stay as they are, so that it changes smoothly with the kernel.
type Sample struct {
	// Rows lists the rows, as they were given, that its densities involve. Weights are their places'.
	Rows    []int
	Weights []float64

	places *Places
	sets   sets
	shares []float64 // of each set
	share  float64   // of a contrast
	values [][]float64
}

// Sample returns about size densities, each conditioned on count neighbours under a kernel on the places' rows x.
func (p *Places) Sample(ctx context.Context, k *kernel.Kernel, x *data.Rows, size, count int) (*Sample, error) {
	const pairBytes = 24
	count = min(count, x.Len()-1)
	if err := resource.Take(ctx, job(x.Len()), int64(min(size, x.Len()))*int64(simd.Triangle(count+1))*pairBytes); err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	_, m, err := measure(ctx, k, x, nil)
	if err != nil {
		return nil, err
	}
	first := size / 5
	spacing := max(1, (x.Len()-first+size-first-1)/(size-first))
	s := &Sample{places: p, share: 1 / float64(spacing), values: make([][]float64, len(p.Values))}
	if s.sets, err = m.earlier(ctx, x.Len(), count, func(row int) bool { return row < first || row%spacing == 0 }); err != nil {
		return nil, err
	}
	for i := range s.sets.len() {
		s.shares = append(s.shares, 1)
		if int(s.sets.set(i)[count]) < first {
			s.shares[i] = s.share
		}
	}
	numbers := map[int32]int32{absent: absent}
	for at, id := range s.sets.ids {
		if _, known := numbers[id]; !known {
			numbers[id], s.Rows, s.Weights = int32(len(s.Rows)), append(s.Rows, p.First[id]), append(s.Weights, p.Weights[id])
			for c, v := range p.Values {
				s.values[c] = append(s.values[c], v[id])
			}
		}
		s.sets.ids[at] = numbers[id]
	}
	return s, nil
}

// Pairs returns the number of entries of the kernel matrix that the densities involve, with repeats.
func (s *Sample) Pairs() int { return s.sets.len() * simd.Triangle(s.sets.size) }

// Entries sets dst to a kernel's values at the pairs of [Slopes], or to 0 where it has none.
func (s *Sample) Entries(ctx context.Context, dst []float64, k *kernel.Kernel, x *data.Rows) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	c, err := newCovariance(ctx, k, x)
	if err != nil {
		return err
	}
	pairs := simd.Triangle(s.sets.size)
	return c.eachBlock(ctx, s.sets, func(b *block, first, count int) error {
		for lane := range count {
			own := dst[(first+lane)*pairs:][:pairs]
			for at := range own {
				own[at] = b.matrix[at*simd.Lanes+lane]
			}
			for at := 0; !b.finite && at < pairs; at++ {
				if !(math.Abs(own[at]) <= math.MaxFloat64) {
					own[at] = 0
				}
			}
		}
		return nil
	})
}

// Slopes are the derivatives of a log likelihood by the noise ratio and by entries of the kernel matrix.
// Pair p is the entry of rows I[p] and J[p], and stands for both of its places in the matrix.
type Slopes struct {
	Ratio   float64
	I, J    []int32
	Weights []float64
}

// Condition fits the values under a kernel on the sample's rows x. It also returns a function that sets
// the slopes of the log likelihood at an amplitude, using their memory again.
func (s *Sample) Condition(ctx context.Context, k *kernel.Kernel, x *data.Rows, ratio float64) (*Conditioned, func(context.Context, float64, *Slopes) error, error) {
	c, err := newCovariance(ctx, k, x)
	if err != nil {
		return nil, nil, err
	}
	w, noise := s.places.newWhitened(s.sets.len(), ratio, s.share), Noise(ratio, s.Weights)
	if err := w.add(ctx, c, s.sets, noise, s.values, s.shares); err != nil {
		return nil, nil, err
	}
	fit := w.fit()
	return fit, func(ctx context.Context, amplitude float64, slopes *Slopes) error {
		err := s.slopes(ctx, c, noise, residual(s.values, fit.Beta), amplitude, slopes)
		if contrasts := w.vectors[0][s.sets.len():]; len(contrasts) > 0 {
			slopes.Ratio += (floats.Dot(contrasts, contrasts)/amplitude - s.share*float64(len(contrasts))) / (2 * ratio)
		}
		return err
	}, nil
}

// slopes uses that a set with the whitening u has the whitened residual z = uᵀr, and that with a = C⁻¹r on the
// neighbours alone, its log density changes with the set's covariance S by
//
//	(z²/amplitude − 1)/2 · uᵀ dS u + z/amplitude · aᵀ dS u
//
// The mean is at its best, so its own change adds nothing.
func (s *Sample) slopes(ctx context.Context, c *covariance, noise, r []float64, amplitude float64, out *Slopes) error {
	size, pairs := s.sets.size, simd.Triangle(s.sets.size)
	n := s.sets.len() * pairs
	out.I, out.J, out.Weights = slices.Grow(out.I[:0], n)[:n], slices.Grow(out.J[:0], n)[:n], slices.Grow(out.Weights[:0], n)[:n]
	byRatio := make([]float64, s.sets.len())
	err := c.eachFactor(ctx, s.sets, noise, r, func(set int, b *block, lane int) {
		z, ids := b.combine(lane, b.whitening, r), b.ids[lane]
		// The derivative is vᵀ dS u.
		b.widened = slices.Grow(b.widened[:0], 2*size)[:2*size]
		u, v := b.widened[:size], b.widened[size:]
		for i := range u {
			u[i] = b.whitening[i*simd.Lanes+lane]
			v[i] = s.shares[set] * ((z*z/amplitude-1)/2*u[i] + z/amplitude*b.spare()[i*simd.Lanes+lane])
		}
		at := set * pairs
		for i, id := range ids {
			rows, columns, weights := out.I[at:][:i+1], out.J[at:][:i+1], out.Weights[at:][:i+1]
			for j := range weights {
				rows[j], columns[j], weights[j] = max(0, id), max(0, ids[j]), v[i]*u[j]+v[j]*u[i]
			}
			weights[i] /= 2
			byRatio[set] += weights[i] / s.Weights[max(0, id)]
			at += i + 1
		}
	})
	out.Ratio = floats.Sum(byRatio)
	return err
}
