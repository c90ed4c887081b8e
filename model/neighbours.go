package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// Neighbours make a model condition each row on the points nearest to it, as a Gaussian process with some noise would.
// The points are distinct and in random order.
type Neighbours struct {
	Nearest int       // how many of the nearest points are taken, besides some from thinner samples
	Scales  []float64 // of each selection in the distance
	Noise   []float64 // for each point, beside the kernel's values
	// Values has the points' values for each output, less its bias and any trend. They take the place of the terms.
	// Without them, the neighbours give only the [Variance].
	Values [][]float64
	// Share is how much of a small variance is kept, where the terms predict better than the neighbours would.
	// A variance v under the prior's p counts as v·(Share + (1 − Share)·v/p).
	Share float64
}

func (n *Neighbours) clone() *Neighbours {
	if n == nil {
		return nil
	}
	return &Neighbours{n.Nearest, slices.Clone(n.Scales), slices.Clone(n.Noise), linalg.Clone(n.Values), n.Share}
}

// predicts reports whether the outputs come from the neighbours.
func (n *Neighbours) predicts() bool { return n != nil && len(n.Values) > 0 }

// neighbourSection has a payload with the number of neighbours, the share and the scales, then one with the noise, and then one for each output.
var neighbourSection = section{
	tag: "NEAR", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		if n := p.Neighbours; n != nil {
			for _, numbers := range slices.Concat([][]float64{append([]float64{float64(n.Nearest), n.Share}, n.Scales...), n.Noise}, n.Values) {
				emit(appendFloats(nil, numbers))
			}
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		numbers, err := decodeFloats(payload)
		switch n := d.Neighbours; {
		case err != nil || len(numbers) == 0 || n == nil && len(numbers) < 2:
			return errOddLength
		case n == nil:
			d.Neighbours = &Neighbours{Nearest: int(max(0, min(numbers[0], math.MaxInt32))), Share: numbers[1], Scales: numbers[2:]}
		case n.Noise == nil:
			n.Noise = numbers
		default:
			n.Values = append(n.Values, numbers)
		}
		return nil
	},
	check: func(p *Parts) error {
		n := p.Neighbours
		if n == nil {
			return nil
		}
		misfits := func(v []float64) bool { return len(v) != p.Points.Len() || !allFinite(v) }
		if p.Points.Len() == 0 || n.Nearest < 1 || n.Nearest > neighbours.MaxNearest || !(n.Share > 0 && n.Share <= 1) ||
			len(n.Scales) == 0 || !allFinite(n.Scales) || misfits(n.Noise) || slices.Min(n.Noise) < 0 || slices.ContainsFunc(n.Values, misfits) ||
			n.predicts() && (len(n.Values) != len(p.Bias) || len(p.Terms) > 0) {
			return errors.New("the neighbours do not fit the model")
		}
		return nil
	},
}

// local is the expansion of a model's neighbours.
type local struct {
	*neighbours.Predictor
	values [][]float64
}

func (l local) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	return l.Predict(ctx, dst, nil, x, l.values)
}

func (l local) EvaluateRow(dst []float64, row data.Row) error {
	return l.PredictRow(dst, row, l.values)
}

// nearest returns the search for neighbours, which the first call builds.
func (m *Model) nearest(ctx context.Context) (local, error) {
	return m.local.get(func() (local, error) {
		n := m.parts.Neighbours
		p, err := neighbours.NewPredictor(ctx, m.parts.Kernel, m.parts.Points, n.Scales)
		if err == nil {
			p.Noise, p.Nearest = n.Noise, n.Nearest
		}
		return local{p, n.Values}, err
	})
}

// localSpread returns, at amplitude 1, the variance that the neighbours leave at some scaled rows, the factor that
// each is kept by, and for each row how the uncertainty of the mean moves its prediction.
func (m *Model) localSpread(ctx context.Context, x *data.Rows) (variances, kept []float64, moves linalg.Matrix[float64], err error) {
	p := &m.parts
	l, err := m.nearest(ctx)
	count := len(p.Variance.Mean)
	if err := cmp.Or(err, resource.Take(ctx, "the deviations of these rows", 8*int64(count+2)*int64(x.Len()+p.Points.Len()))); err != nil {
		return nil, nil, moves, err
	}
	var buffer []float64
	mean := func(u []float64, rows *data.Rows, i int) float64 {
		return u[0] + p.Trend.sum(rows.RowIn(&buffer, i), u[1:])
	}
	atPoints, _ := m.meanAtPoints.get(func() ([][]float64, error) {
		values := linalg.Vectors(count, p.Points.Len())
		for q, v := range values {
			for j := range v {
				v[j] = mean(p.Variance.Mean[q], p.Points, j)
			}
		}
		return values, nil
	})
	variances, kept, moves = make([]float64, x.Len()), kernelmatrix.Diagonal(p.Kernel, x), linalg.NewMatrix[float64](x.Len(), count)
	err = l.Predict(ctx, moves.Data, variances, x, atPoints)
	for i, prior := range kept {
		kept[i] = p.Neighbours.Share + (1-p.Neighbours.Share)*min(1, variances[i]/max(prior, 0x1p-1000))
		for q, u := range p.Variance.Mean {
			moves.Row(i)[q] -= mean(u, x, i)
		}
	}
	return variances, kept, moves, err
}

// localVariances returns those of the function at some scaled rows.
func (m *Model) localVariances(ctx context.Context, x *data.Rows) ([]float64, error) {
	variances, kept, moves, err := m.localSpread(ctx, x)
	for i := 0; i < len(variances) && err == nil; i++ {
		variances[i] = m.parts.Variance.Amplitude * kept[i] * (variances[i] + linalg.Dot(moves.Row(i), moves.Row(i)))
		if !(variances[i] <= math.MaxFloat64) {
			err = fmt.Errorf("row %d: %w", i+1, errOverflow)
		}
	}
	return variances, err
}

// localCovariance returns that of the function between some scaled rows.
func (m *Model) localCovariance(ctx context.Context, x *data.Rows) ([]float64, error) {
	_, kept, moves, err := m.localSpread(ctx, x)
	if err != nil {
		return nil, err
	}
	l, _ := m.nearest(ctx) // It has been built.
	c, err := l.Covariance(ctx, x)
	for at := range c {
		i, j := at/x.Len(), at%x.Len()
		c[at] = m.parts.Variance.Amplitude * math.Sqrt(kept[i]*kept[j]) * (c[at] + linalg.Dot(moves.Row(i), moves.Row(j)))
	}
	return c, err
}
