package auto

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/calibrate"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// enoughHeld rows place a 90% interval's coverage to within a point. More than mostHeld of a fold add only time.
const enoughHeld, mostHeld = 1100, 20_000

// manyRows are so many that those held out are under a tenth.
const manyRows = 12_000

// A validation learns and fits without some rows, and predicts those. It gives the score and the calibration,
// and the mean of its folds' kernels is the final one.
type validation struct {
	table  *table
	metric metrics.Metric
	priors []float64 // what the class weights add to each logit
	folds  []fold
	// With many rows, the fit without one small fold is as good as one to all, and is kept as the final one.
	isFinal bool
	last    *fit

	// For the held-out rows of one fold after another:
	held    []int
	outputs []float64 // a quantity's prediction, or the outputs for the classes
	guesses []float64 // the mean of the training rows, or each class's share of them
}

type fold struct{ kept, held []int }

func newValidation(t *table, opts Options) (v *validation, err error) {
	v = &validation{table: t, metric: opts.Metric}
	if opts.Balanced && opts.Classify {
		v.metric = cmp.Or(v.metric, metrics.BalancedAccuracy)
	}
	if v.metric, err = scoring.For(v.metric, len(t.labels)); err != nil {
		return nil, err
	}
	if v.priors, err = classPriors(t, opts); err != nil || t.len() < 2 && opts.Folds == 0 {
		return v, err
	}
	v.isFinal = t.len() > manyRows && opts.Folds == 0 && opts.Order == nil && opts.Groups == nil
	if v.isFinal {
		t.split.Count = min(t.len()/enoughHeld-1, 100)
	}
	split, err := folds.New(t.rows, t.y, t.split)
	count := 0
	// The last folds come first: in order of time, they are the ones that are predicted from the most rows.
	for f := split.Count - 1; f >= 0 && (opts.Folds != 0 || count < enoughHeld && !(v.isFinal && count > 0)); f-- {
		kept, held := split.Rows(f)
		if v.isFinal {
			kept, held = t.keepRare(kept, held)
		}
		if v.isFinal && len(held) > t.len()/10 { // as copies can make it
			v.isFinal = false
		}
		held = folds.Pick(held, folds.Spaced(len(held), mostHeld))
		v.folds, count = append(v.folds, fold{kept, held}), count+len(held)
	}
	return v, err
}

func classPriors(t *table, opts Options) ([]float64, error) {
	if t.labels == nil {
		if opts.Balanced || len(opts.ClassWeights) > 0 {
			return nil, errors.New("the target is a quantity, and has no classes to weight")
		}
		return nil, nil
	}
	priors, err := classweight.Factors(t.labels, t.class(), t.weights, opts.ClassWeights, opts.Balanced)
	for k, factor := range priors {
		priors[k] = math.Log(factor)
	}
	return priors, err
}

// constantGuess returns the mean of a quantity, or each class's share.
func (t *table) constantGuess() []float64 {
	if t.labels == nil {
		return []float64{stat.Mean(t.y, t.weights)}
	}
	return newClasses(t.class(), len(t.labels), t.weights).shares
}

// run predicts each fold, and returns the mean of what the folds learned.
func (v *validation) run(ctx context.Context, opts Options) (*hyperparameters, error) {
	if v.folds == nil {
		return learn(ctx, v.table, opts)
	}
	const learning = 0.7 // of the work
	learned, count := make([]*hyperparameters, len(v.folds)), float64(len(v.folds))
	stages := resource.Concurrent(resource.Silent(resource.Stage(ctx, 0, learning)), len(v.folds))
	err := parallel.For(ctx, len(v.folds), func(f int) (err error) {
		own := opts
		own.Seed += uint64(f)
		learned[f], err = learn(stages[f], v.table.pick(v.folds[f].kept), own)
		return err
	})
	for f := 0; f < len(v.folds) && err == nil; f++ {
		stage := resource.Stage(resource.Stage(ctx, learning, 1), float64(f)/count, float64(f+1)/count)
		err = v.predict(resource.Silent(stage), v.folds[f], learned[f], opts)
	}
	if err != nil {
		return nil, err
	}
	return average(learned), nil
}

func (v *validation) predict(ctx context.Context, f fold, h *hyperparameters, opts Options) error {
	kept := v.table.pick(f.kept)
	regression, err := solve(ctx, kept, h, opts)
	if err != nil {
		return err
	}
	p, err := regression.Predict(resource.Quiet(ctx), v.table.rows.Select(f.held), model.Options{})
	if err != nil {
		return err
	}
	if q, ok := regression.target.(*quantity); ok {
		link := q.link(regression.power, 1, 0)
		for i := range p.Values {
			link.Apply(p.Values[i : i+1])
		}
	}
	v.last = regression
	v.held, v.outputs = append(v.held, f.held...), append(v.outputs, p.Values...)
	v.guesses = append(v.guesses, slices.Repeat(kept.constantGuess(), len(f.held))...)
	return nil
}

// finish makes the regression of the outputs a calibrated model of the target.
func (v *validation) finish(ctx context.Context, parts *fitted.Parts, f *fit) error {
	t, weights := v.table, folds.Pick(v.table.weights, v.held)
	var predicted []float64
	if q, ok := f.target.(*quantity); ok {
		slope, offset := v.correction(q, f.power, weights)
		parts.Link = q.link(f.power, slope, offset)
		parts.Summary.Settings["power"] = f.power
		predicted = v.crossFitted(weights, func(weights []float64) func([]float64) []float64 {
			slope, offset := v.correction(q, f.power, weights)
			return func(p []float64) []float64 { return []float64{slope*p[0] + offset} }
		})
		scaled, err := parts.Schema.Apply(t.rows.Select(v.held))
		if err != nil {
			return err
		}
		parts.Intervals = calibrate.Intervals(scaled, predicted, folds.Pick(t.y, v.held), weights)
	} else {
		parts.Link, parts.Classes, parts.Readout = v.logits(weights), t.labels, fitted.Largest
		if len(t.labels) == 2 {
			parts.Readout = fitted.Votes
		}
		outputs := len(parts.Bias)
		parts.Calibration = &fitted.Calibration{Slopes: slices.Repeat([]float64{1}, outputs), Offsets: make([]float64, outputs)}
		predicted = v.crossFitted(weights, func(weights []float64) func([]float64) []float64 {
			link := v.logits(weights)
			return func(g []float64) []float64 {
				p := append(make([]float64, len(t.labels)-outputs), g...)
				link.Apply(p[len(p)-outputs:])
				logistic.Softmax(p)
				return p
			}
		})
	}
	if v.held != nil {
		parts.Summary.HeldOut = v.score(ctx, predicted)
	}
	return nil
}

// correction returns the line that takes the held-out predictions of a quantity closest to their targets, among those
// that are plausible. It stretches them from the origin so as to be right on average, as those from a logarithm are
// geometric means (Duan's smearing). It then draws them towards that average, by as much as they surely overreach.
func (v *validation) correction(q *quantity, power float64, weights []float64) (slope, offset float64) {
	var truths, predictions []float64 // in units from the origin
	for at, i := range v.held {
		truths, predictions = append(truths, (v.table.y[i]-q.origin)/q.unit), append(predictions, (v.outputs[at]-q.origin)/q.unit)
	}
	mean, stretch := stat.Mean(predictions, weights), 1.0
	if power < 1 && mean > 0 {
		stretch = stat.Mean(truths, weights) / mean
	}
	var products, squares, scatter float64
	for at, p := range predictions {
		products += weights[at] * stretch * (p - mean) * (truths[at] - stretch*mean)
		squares += weights[at] * math.Pow(stretch*(p-mean), 2)
	}
	if !(squares > 0) {
		return 1, 0
	}
	for at, p := range predictions {
		scatter += math.Pow(weights[at]*stretch*(p-mean)*(truths[at]-stretch*mean-products/squares*stretch*(p-mean)), 2)
	}
	kept := min(max((products+math.Sqrt(scatter))/squares, 0), 1) // the least squares slope, plus its standard error
	slope = kept * stretch
	return slope, q.origin*(1-slope) + q.unit*(1-kept)*stretch*mean
}

// logits returns the map from the outputs for the classes to their logits.
func (v *validation) logits(weights []float64) *fitted.Link {
	c := calibrate.Classes(v.outputs, folds.Pick(v.table.class(), v.held), weights)
	if len(c.Offsets) == 1 {
		c.Offsets[0] += v.priors[1] - v.priors[0]
	} else {
		floats.Add(c.Offsets, v.priors)
	}
	return &fitted.Link{Slopes: c.Slopes, Offsets: c.Offsets, Curve: c.Link}
}

// crossFitted maps the outputs of each half of the held-out rows by a calibration that was fitted to the other half.
func (v *validation) crossFitted(weights []float64, calibrated func(weights []float64) func(outputs []float64) []float64) (mapped []float64) {
	var maps [2]func([]float64) []float64
	for half := range maps {
		others := slices.Clone(weights)
		for at := half; at < len(others) && len(others) > 1; at += 2 {
			others[at] = 0
		}
		maps[half] = calibrated(others)
	}
	for at := range v.held {
		width := len(v.outputs) / len(v.held)
		mapped = append(mapped, maps[at%2](v.outputs[at*width:][:width])...)
	}
	return mapped
}
