package model

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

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
	return m.local.Get(func() (local, error) {
		n := m.parts().Neighbours
		p, err := neighbours.NewPredictor(ctx, m.parts().Kernel, m.parts().Points, n.Scales)
		if err == nil {
			p.Noise, p.Nearest = n.Noise, n.Nearest
		}
		return local{p, n.Values}, err
	})
}

// localSpread returns, at amplitude 1, the variance that the neighbours leave at some scaled rows, the factor that
// each is kept by, and for each row how the uncertainty of the mean moves its prediction. If dst is not nil, it gets the predictions.
func (m *Model) localSpread(ctx context.Context, dst []float64, x *data.Rows) (variances, kept []float64, moves linalg.Matrix[float64], err error) {
	p := m.parts()
	l, err := m.nearest(ctx)
	count := len(p.Variance.Mean)
	if err := cmp.Or(err, resource.Take(ctx, "the deviations of these rows", 8*int64(count+3)*int64(x.Len()+p.Points.Len()))); err != nil {
		return nil, nil, moves, err
	}
	var buffer []float64
	mean := func(u []float64, rows *data.Rows, i int) float64 {
		return u[0] + p.Trend.Sum(rows.RowIn(&buffer, i), u[1:])
	}
	atPoints, _ := m.meanAtPoints.Get(func() ([][]float64, error) {
		values := linalg.Vectors(count, p.Points.Len())
		for q, v := range values {
			for j := range v {
				v[j] = mean(p.Variance.Mean[q], p.Points, j)
			}
		}
		return values, nil
	})
	variances, kept, moves = make([]float64, x.Len()), kernelmatrix.Diagonal(p.Kernel, x), linalg.NewMatrix[float64](x.Len(), count+len(l.values))
	err = l.Predict(ctx, moves.Data, variances, x, slices.Concat(atPoints, l.values))
	for i := 0; dst != nil && i < x.Len(); i++ {
		dst[i] = moves.Row(i)[count]
	}
	moves.Columns = count
	for i, prior := range kept {
		kept[i] = p.Neighbours.Share + (1-p.Neighbours.Share)*min(1, variances[i]/max(prior, 0x1p-1000))
		for q, u := range p.Variance.Mean {
			moves.Row(i)[q] -= mean(u, x, i)
		}
	}
	return variances, kept, moves, err
}

// localVariances returns those of the function at some scaled rows.
func (m *Model) localVariances(ctx context.Context, dst []float64, x *data.Rows) ([]float64, error) {
	variances, kept, moves, err := m.localSpread(ctx, dst, x)
	for i := 0; i < len(variances) && err == nil; i++ {
		variances[i] = m.parts().Variance.Amplitude * kept[i] * (variances[i] + linalg.Dot(moves.Row(i), moves.Row(i)))
		if !(variances[i] <= math.MaxFloat64) {
			err = fmt.Errorf("row %d: %w", i+1, errOverflow)
		}
	}
	return variances, err
}

// withVariances is the expansion of a process's neighbours that also keeps the variances, which the same factors give.
type withVariances struct {
	expansion
	model     *Model
	variances *[]float64
}

func (w withVariances) Evaluate(ctx context.Context, dst []float64, x *data.Rows) (err error) {
	*w.variances, err = w.model.localVariances(ctx, dst, x)
	return err
}

// localCovariance returns that of the function between some scaled rows.
func (m *Model) localCovariance(ctx context.Context, x *data.Rows) ([]float64, error) {
	_, kept, moves, err := m.localSpread(ctx, nil, x)
	if err != nil {
		return nil, err
	}
	l, _ := m.nearest(ctx) // It has been built.
	c, err := l.Covariance(ctx, x)
	for at := range c {
		i, j := at/x.Len(), at%x.Len()
		c[at] = m.parts().Variance.Amplitude * math.Sqrt(kept[i]*kept[j]) * (c[at] + linalg.Dot(moves.Row(i), moves.Row(j)))
	}
	return c, err
}
