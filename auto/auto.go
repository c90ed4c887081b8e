// Package auto learns a kernel for a table, and fits a model with it.
//
// It finds which columns matter and on what scale (automatic relevance determination), how much of the function is
// rough and how much smooth, how noisy the target is, and whether that is better seen on a logarithmic scale.
// The result is kernel ridge regression with an ordinary, valid formula. A classifier has calibrated probabilities,
// and a regressor prediction intervals. The file docs/auto.md describes the method.
package auto

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

// Options adjust [Fit]. The zero value regresses.
type Options struct {
	Classify bool
	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	// ClassWeights multiplies the probability of a class, and Balanced does so by the inverse of its share of the rows.
	ClassWeights map[string]float64
	Balanced     bool
	// Scale is standard by default. It hardly matters, as each column's scale is learned.
	Scale data.Scale
	Seed  uint64

	// Folds is the number of folds of the held-out score. If it is 0, only as many of five are scored as it takes
	// to hold out 1,100 rows. Rows with the same number in Groups stay in one fold. With a time for each row
	// in Order, a fold is predicted from earlier rows only.
	Folds  int
	Groups []int
	Order  []float64
	Metric metrics.Metric // by default accuracy, balanced accuracy if Balanced is set, or RMSE
}

// Fit learns a kernel from the rows x and their targets y, and returns their model. Its summary has each
// column's relevance, and the score on rows that were held out from the learning as well as from the fit.
func Fit(ctx context.Context, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	isTable := x != nil && dataset.RowsOf(x).Layout().Scale == data.ScaleStandard
	if opts.Scale == data.ScaleDefault && !isTable || opts.Scale >= data.ScaleLearn {
		opts.Scale = data.ScaleStandard
	}
	t, err := newTable(ctx, x, y, opts)
	if err != nil {
		return nil, err
	}
	v, err := newValidation(t, opts)
	if err != nil {
		return nil, err
	}
	validated := 0.75 // of the work
	if v.isFinal {
		validated = 1
	}
	h, err := v.run(resource.Stage(ctx, 0, validated), opts)
	if err != nil {
		return nil, err
	}
	f := v.last
	if !v.isFinal {
		if f, err = solve(resource.Stage(ctx, validated, 1), t, h, opts); err != nil {
			return nil, err
		}
	}
	parts := *fitted.Of(f)
	if err := v.finish(ctx, &parts, f); err != nil {
		return nil, err
	}
	parts.Summary.Method, parts.Summary.Relevance, parts.Summary.Rows = "auto", f.relevance, t.given
	if v.isFinal {
		parts.Summary.Rows -= len(v.held)
	}
	return fitted.New[model.Model](parts)
}

// exactRows is the most that are always fitted exactly. Beyond it, ridge chooses how.
const exactRows = 50_000

// A fit is the regression of a table's outputs with a learned kernel.
type fit struct {
	*model.Model
	target    target
	power     float64
	relevance map[string]float64
}

func solve(ctx context.Context, t *table, h *hyperparameters, opts Options) (*fit, error) {
	f := &fit{target: t.newTarget(), power: h.roundedPower()}
	measuring, release := resource.Scope(ctx)
	sample := t.forLearning()
	d, err := newDesign(measuring, sample.rows, sample.weights, opts.Scale)
	release()
	if err != nil {
		return nil, err
	}
	k, lambda, err := d.formula(h)
	if err != nil {
		return nil, err
	}
	f.relevance = d.relevance(h)
	rows := f.target.encode(f.power, folds.Every(t.len()))
	columns := linalg.NewMatrix[float64](rows.Columns, rows.Rows)
	linalg.Transpose(columns, 1, rows)
	var outputs []data.Target
	for _, values := range columns.Vectors() {
		outputs = append(outputs, data.Numbers(slices.Clip(values)))
	}
	// A residual that is a small part of the noise changes nothing that rows could measure.
	tolerance := min(max(0.2*math.Sqrt(h.noise()), 1e-4), 0.01)
	// Each term is valid, so the rows need not test their sum.
	f.Model, err = ridge.FitMany(ctx, k, t.rows, outputs, ridge.Options{
		Basis:  basis.Choice{All: t.len() <= exactRows},
		Lambda: lambda * t.meanWeight(), Tolerance: tolerance, Weights: t.weights, Scale: opts.Scale, AllowIndefinite: true, Seed: opts.Seed,
	})
	return f, err
}
