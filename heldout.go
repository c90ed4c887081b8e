package mercer

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/calibrate"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/model"
)

const (
	// quickRows can be refitted ten times in a moment.
	quickRows = 2500
	// wantedHeldOut rows fix a coverage of 90% to one point. No further folds are trained once they are scored.
	wantedHeldOut = 1000
	// rowsPerPoint is the number of rows for each of a model's points from which on it cannot fit their noise.
	rowsPerPoint = 20
)

// calibrateRidge gives a ridge model probabilities, or intervals for new groups or times, from refits with its λ that each leave out a fold.
func calibrateRidge(ctx context.Context, j *job, m *model.Model) (*model.Model, error) {
	regresses := fitted.Of(m).Readout == fitted.Values
	if regresses && m.Outputs() > 1 && j.Probability {
		return nil, errors.New("intervals are for one target, and there are several")
	}
	// Ridge's own intervals leave out one row at a time, which would flatter it on groups or times.
	related := j.folding.Groups != nil || j.folding.Order != nil
	if regresses && !(related && m.Outputs() == 1) || !regresses && !j.Probability {
		return m, nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	h := &heldOut{job: j, model: m, classes: m.Classes()}
	if err := h.gather(resource.Quiet(ctx)); err != nil {
		return nil, err
	}
	parts := *fitted.Of(m)
	switch {
	case len(h.weights) == 0:
	case regresses:
		var x *data.Rows
		if h.rows != nil {
			x = data.Concat(h.rows...)
		}
		parts.Intervals = calibrate.Intervals(x, h.outputs, h.truths, h.weights)
	default:
		factors, err := classweight.Factors(h.classes, h.class, h.weights, classweight.Among(data.Labels(h.classes), j.ClassWeights), j.Balanced)
		if err != nil {
			return nil, err
		}
		for i, class := range h.class {
			h.weights[i] *= factors[class]
		}
		parts.Calibration = calibrate.Classes(h.outputs, h.class, h.weights)
	}
	if j.Probability && parts.Intervals == nil && parts.Calibration == nil {
		resource.Notef(ctx, "too few rows can be held out, so the model has no probabilities or intervals")
	}
	return fitted.New[model.Model](parts)
}

// A heldOut gathers a model's outputs for rows that it was refitted without.
type heldOut struct {
	*job
	model   *model.Model
	classes []string // the model's

	rows                     []*data.Rows // scaled; nil if they are too wide to matter
	outputs, truths, weights []float64
	class                    []int
}

// A fold tells, for each row of a batch, whether it is trained on and whether it is scored.
type fold func(*data.Set) func(row int) (trained, scored bool)

// byKey returns the fold whose rows have their hashes in a range within [0, 1), so that copies of a row lie in the same one.
func (h *heldOut) byKey(from, to float64) fold {
	return func(set *data.Set) func(int) (bool, bool) {
		keys := dataset.RowsOf(set.Rows).Keys(h.Seed + 0xca11b)
		return func(row int) (trained, scored bool) {
			at := float64(keys[row]>>11) / (1 << 53)
			return at < from || at >= to, at >= from && at < to
		}
	}
}

func (h *heldOut) gather(ctx context.Context) error {
	summary := h.model.Summary()
	n := float64(summary.Rows)
	if h.folding.Groups != nil || h.folding.Order != nil {
		split, err := folds.New(nil, make([]int, h.Rows.Len()), h.folding)
		for f := split.Count - 1; f >= 0 && err == nil; f-- {
			err = h.refit(ctx, func(*data.Set) func(int) (bool, bool) {
				return func(row int) (bool, bool) { return split.Trains(row, f), split.Fold[row] == f }
			})
		}
		if split.Count == 0 { // The rows are all of one group or time.
			return nil
		}
		return err
	}
	if summary.Rows >= rowsPerPoint*summary.Support {
		return h.ownRows(ctx, n)
	}
	share := 0.1
	if summary.Rows > quickRows {
		share = min(0.2, 1.5*wantedHeldOut/n)
	}
	for f := 0.0; (f+0.5)*share < 1 && len(h.weights) < wantedHeldOut; f++ {
		if err := h.refit(ctx, h.byKey(f*share, (f+1)*share)); err != nil {
			return err
		}
	}
	return nil
}

// ownRows takes the model's own outputs on a sample.
func (h *heldOut) ownRows(ctx context.Context, rows float64) error {
	// Rows that are equal are no copies here, so the sample is by position.
	stride, seen := max(1, rows/calibrate.EnoughRows), 0.0
	return h.score(ctx, h.model, func(*data.Set) func(int) (bool, bool) {
		return func(int) (bool, bool) {
			seen++
			return true, math.Mod(seen*math.Phi, 1)*stride < 1
		}
	})
}

func (h *heldOut) batches(schema *data.Schema) iter.Seq2[*data.Set, error] {
	if h.stream != nil {
		return h.stream(schema)
	}
	return func(yield func(*data.Set, error) bool) { yield(h.Set, nil) }
}

// without returns a batch whose rows have no weight unless the fold trains on them.
func without(set *data.Set, f fold) *data.Set {
	out, role := *set, f(set)
	out.Weights = make([]float64, set.Rows.Len())
	for row := range out.Weights {
		if trained, _ := role(row); trained {
			out.Weights[row] = dataset.WeightOf(set.Weights, row)
		}
	}
	return &out
}

// refit trains without a fold and scores it. It passes over one whose other rows cannot be fitted.
func (h *heldOut) refit(ctx context.Context, f fold) error {
	again, summary := *h.job, h.model.Summary()
	again.Lambda = summary.Settings["lambda"]
	if summary.Rows > 4*quickRows && 2*summary.Support <= summary.Rows && again.Basis.Size == 0 && again.Basis.Points == nil && !again.Basis.All {
		again.Basis.Size = summary.Support // Fewer rows must not change the default to an exact fit.
	}
	if h.stream == nil {
		again.Set = without(h.Set, f)
	} else {
		again.stream = func(schema *data.Schema) iter.Seq2[*data.Set, error] {
			return func(yield func(*data.Set, error) bool) {
				for set, err := range h.stream(schema) {
					if err == nil {
						set = without(set, f)
					}
					if !yield(set, err) {
						return
					}
				}
			}
		}
	}
	m, err := h.method.fit(ctx, &again)
	if err == nil {
		err = h.score(ctx, m, f)
	}
	if _, short := errors.AsType[*resource.MemoryError](err); short || h.stream != nil {
		return err
	}
	return ctx.Err()
}

// score adds a model's outputs for the rows that a fold scores.
func (h *heldOut) score(ctx context.Context, m *model.Model, f fold) error {
	for set, err := range h.batches(h.model.Schema()) {
		if err != nil {
			return err
		}
		role := f(set)
		held := slices.DeleteFunc(folds.Every(set.Rows.Len()), func(row int) bool {
			_, scored := role(row)
			return !scored || dataset.WeightOf(set.Weights, row) == 0
		})
		held = folds.Pick(held, folds.Spaced(len(held), 2*calibrate.EnoughRows))
		if len(held) == 0 {
			continue
		}
		x := set.Rows.Select(held)
		p, err := m.Predict(ctx, x, model.Options{Decision: true})
		if err == nil && h.classes == nil && h.model.Schema().Columns() <= calibrate.MostCoordinates {
			x, err = h.model.Schema().Apply(x)
			h.rows = append(h.rows, x)
		}
		if err != nil {
			return err
		}
		known := m.Classes()
		for i, row := range held {
			h.add(set, row, known, p.Values[i*m.Outputs():][:m.Outputs()])
		}
	}
	return nil
}

// add takes a row's outputs from a model that may lack some of the classes. Those get the −1 of a class that a row is not of.
func (h *heldOut) add(set *data.Set, row int, known []string, outputs []float64) {
	classes := h.classes
	h.weights = append(h.weights, dataset.WeightOf(set.Weights, row))
	if classes == nil {
		truth, _ := set.Target.Value(row)
		h.truths = append(h.truths, truth)
	} else {
		h.class = append(h.class, spelling.Find(classes, set.Target.Label(row)))
	}
	if len(known) == len(classes) {
		h.outputs = append(h.outputs, outputs...)
		return
	}
	if len(known) == 2 {
		outputs = []float64{-outputs[0], outputs[0]}
	}
	all := slices.Repeat([]float64{-1}, len(classes))
	for c, label := range known {
		all[spelling.Find(classes, label)] = outputs[c]
	}
	h.outputs = append(h.outputs, all...)
}
