package ridge

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/model"
)

// A local fit solves for each new row on the training rows nearest to it, about the mean of all.
type local struct {
	*solve.Local
	rows   solve.Batch
	means  []float64
	lambda float64
	how    string // λ was chosen, if it was
}

// newLocal chooses λ if it is 0, and the number of neighbours unless that is given. It reports whether they lose nothing.
func (t *training) newLocal(ctx context.Context, lambda float64) (l *local, enough bool, err error) {
	size := t.Len
	if t.IsOpen() {
		size = t.MostCollected()
	}
	rows, raw, err := t.collect(ctx, size)
	if err != nil {
		return nil, false, err
	}
	l = &local{rows: rows, means: make([]float64, len(rows.Targets)), lambda: lambda}
	if l.Local, err = solve.NewLocal(ctx, t.Kernel, rows, dataset.RowsOf(raw).Keys(t.Seed)); err != nil {
		return nil, false, err
	}
	for c := 0; c < len(l.means) && !t.opts.NoIntercept; c++ {
		l.means[c] = stat.Mean(l.Values[c], l.Weights)
		floats.AddConst(-l.means[c], l.Values[c])
	}
	l.Nearest = t.Basis.Size
	if lambda == 0 {
		l.how = solve.LeaveOneOut
		l.lambda, err = l.ChooseLambda(ctx)
	}
	if err == nil && l.Nearest == 0 {
		enough, err = l.Choose(ctx, l.lambda, solve.BlockRows)
	}
	return l, enough, err
}

func (t *training) localModel(ctx context.Context, l *local, intervals bool) (*model.Model, error) {
	l.Noise = neighbours.Noise(l.lambda, l.Weights)
	held, err := l.HeldOut(ctx)
	if invalid, ok := errors.AsType[*neighbours.InvalidError](err); ok {
		invalid.Row = t.Given(l.First[invalid.Row])
	}
	if err != nil {
		return nil, err
	}
	noteLambda(ctx, l.lambda, l.how)
	t.form.basis, t.form.Basis = functions.OnPoints(t.Kernel, l.Points), t.Among(l.Describe(), len(l.rows.Weights))
	parts, err := t.form.parts(&solve.Solution{Bias: l.means, Lambda: l.lambda, Solver: "Cholesky", Residual: math.NaN(), Regulariser: math.NaN()}, t.Len)
	parts.Neighbours = &fitted.Neighbours{Nearest: l.Nearest, Scales: l.Scales(), Noise: l.Noise, Values: l.Values, Share: 1}
	if intervals {
		floats.AddConst(l.means[0], held.Predicted)
		parts.Intervals = newIntervals(l.rows, held)
	}
	return newModel(parts, err)
}
