package marginal

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// scaleRows is the most rows that scales are learned on for another learner.
	scaleRows = 2000
	// labelNoise is the noise of a class's indicator, as a share of its variance. If it were learned, close rows
	// with equal labels would bring it to 0, and the scales would shrink to fit each label.
	labelNoise = 0.3
)

// LearnScales settles a problem on the scales or the rotation that its scaling asks for, if it does, and on the widths
// that its kernel omits. They are those of a Gaussian process on a sample of the rows. Classes are regressed as 0 and 1.
func LearnScales(ctx context.Context, p *prepare.Problem, targets []data.Target, classes bool) error {
	if !dataset.IsLearned(p.Schema.Scale()) {
		return nil
	}
	opts := Options{Likelihood: Exact, Rows: scaleRows, DropCopies: true, Classes: classes, advisory: true}
	if classes {
		opts.Likelihood, opts.Noise = indicators, new(labelNoise)
	}
	r, err := Learn(resource.Quiet(ctx), p, targets, opts)
	if err != nil {
		return p.Renumber(err)
	}
	return r.Settle(ctx, p)
}

// standIn returns the space itself if its kernel is a covariance on some rows. Otherwise, as for −r or sigmoid,
// it returns one with the usual widths, whose scales are those of a Gaussian kernel on the same selections.
func (s *space) standIn(ctx context.Context, rows solve.Batch) (*space, error) {
	few, k := first(rows, 200), s.at(s.tree, s.origin)
	l, err := kernelmatrix.Of(ctx, k, few.Rows)
	if err == nil {
		l.AddDiagonal(1e-8*Size(k, few.Rows, few.Weights), slices.Repeat([]float64{1}, l.Len()))
		err = l.Cholesky(ctx)
	}
	if !linalg.IsIndefinite(err) { // The search reports any other fault.
		return s, nil
	}
	if k, err = s.given.Bind(s.roundedValues(s.origin)); err != nil {
		return nil, err
	}
	tree := expr.Int(1)
	for _, on := range expr.Selections(s.tree) {
		tree = tree.Times(expr.Unary(expr.Exp, expr.Variable(expr.R, on).To(expr.Int(2)).Over(expr.Int(-8))))
	}
	return newSpace(ctx, k, tree, s.schema, rows, s.Options)
}

// indicators is the likelihood of a regression on each class's indicator. One serves for two classes, and a hundred for more.
func indicators(ctx context.Context, rows Sample) (Likelihood, error) {
	members := byClass(rows.Targets[0])
	if len(members) == 2 {
		members = members[1:]
	}
	rows.Targets = linalg.Vectors(min(len(members), 100), rows.Rows.Len())
	variance := 0.0
	for c, y := range rows.Targets {
		for _, i := range members[c] {
			y[i] = 1
		}
		variance += stat.PopVariance(y, rows.Weights) / float64(len(rows.Targets))
	}
	for _, y := range rows.Targets {
		floats.Scale(1/math.Sqrt(cmp.Or(variance, 1)), y)
	}
	return Exact(ctx, rows)
}
