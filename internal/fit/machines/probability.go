package machines

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/calibrate"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// enoughHeldOut is the number of held-out rows on each side that fixes a sigmoid's two
// parameters to a few percent. No further folds are trained once it is reached.
const enoughHeldOut = 1000

// A calibration gathers what each machine of a task contributes to the model's.
type calibration struct {
	fitted.Calibration
	task      *task
	intervals *fitted.Intervals
	splits    [][]int // for each machine, if the caller chooses them
}

func (t *task) newCalibration() *calibration {
	if !t.Probability {
		return nil
	}
	c := &calibration{task: t}
	if t.Type.Classifies() {
		c.Slopes, c.Offsets = make([]float64, len(t.pairs)), make([]float64, len(t.pairs))
	}
	for i := 0; t.LIBSVM != nil && t.Type != OneClass && i < len(t.pairs); i++ {
		rows := 0
		for _, class := range t.sides(i) {
			rows += len(t.members[class])
		}
		c.splits = append(c.splits, t.LIBSVM.Split(rows))
	}
	return c
}

func (c *calibration) addTo(parts *fitted.Parts) {
	if c != nil && (c.task.Type != OneClass || c.Marks != nil) {
		parts.Calibration, parts.Intervals = &c.Calibration, c.intervals
	}
}

// fit calibrates one machine.
func (c *calibration) fit(ctx context.Context, index int, src *source, s *sample, m *machine) error {
	if m.kind == OneClass {
		outputs, err := m.at(ctx, src, folds.Every(len(s.rows)))
		// Rounding decides the side of a row on an exact boundary. So that it does not decide the marks, those take turns.
		side := math.SmallestNonzeroFloat64
		for i, output := range outputs {
			if m.exactBoundary && math.Abs(output) <= m.tolerance {
				side = -side
				outputs[i] = side
			}
		}
		c.Marks = densityMarks(outputs, s.counts)
		return err
	}
	p := &plan{weights: s.weights, outputs: make([]float64, len(s.rows))}
	if c.splits == nil {
		if err := p.planFolds(ctx, src, s, m, c.task); err != nil {
			return err
		}
	} else if split := c.splits[index]; len(split) == len(s.rows) {
		p.Split = folds.Split{Fold: split, Count: slices.Max(split) + 1}
	} else {
		return fmt.Errorf("a split of %d rows has %d entries", len(s.rows), len(split))
	}
	outputs, counts := p.outputs, make([]float64, len(s.rows))
	err := parallel.For(ctx, p.Count, func(fold int) error {
		_, held := p.Rows(fold)
		for _, i := range held {
			if p.weights[i] == 0 {
				counts[i] = s.counts[i]
			}
		}
		held = slices.DeleteFunc(held, func(i int) bool { return p.weights[i] == 0 })
		values, err := heldOutputs(ctx, src, s, m, p.Without(p.weights, fold), held, p.tolerance)
		if values == nil && err == nil && c.splits == nil && m.kind.Classifies() {
			// The fold holds a whole class. The machine's own outputs are then all that there is to go by.
			values, err = m.at(ctx, src, held)
		}
		for i, v := range values {
			outputs[held[i]], counts[held[i]] = v, s.counts[held[i]]
		}
		return err
	})
	switch {
	case m.kind.Regresses():
		c.Laplace, c.intervals = laplaceScale(outputs, s.targets, counts), calibrate.Intervals(c.task.rows, outputs, s.targets, counts)
	case c.splits == nil:
		pair := c.task.pairs[index]
		shift := math.Log(c.task.factors[pair[1]]) - math.Log(c.task.factors[pair[0]])
		c.Slopes[index], c.Offsets[index] = cautiousSigmoid(outputs, s.targets, counts, shift)
	default:
		c.Slopes[index], c.Offsets[index] = fitSigmoid(outputs, s.targets, counts, nil)
	}
	return err
}

// A plan says how a machine is retrained for its calibration.
type plan struct {
	folds.Split           // of which only the first Count folds are held out
	weights     []float64 // of the rows that may be trained on
	outputs     []float64 // of the other rows: the machine's own, as it would be the same without any of them
	tolerance   float64   // that will do, if it is more than the machine's
}

// planFolds plans stratified folds with no more work than a calibration's few parameters need.
func (p *plan) planFolds(ctx context.Context, src *source, s *sample, m *machine, t *task) (err error) {
	n := len(s.rows)
	if p.Split, err = folds.New(nil, s.targets, t.folding.Select(s.rows)); err != nil { // The rows are all of one group or time.
		p.Split = folds.Split{Fold: make([]int, n), Count: 1}
	}
	independent := t.Groups == nil && t.Order == nil
	needed := func(scarce int) int {
		if !independent {
			return p.Count
		}
		return min(p.Count, 1+enoughHeldOut*p.Count/max(1, scarce))
	}
	if m.kind.Regresses() {
		p.Count, p.tolerance = needed(n/3), m.Epsilon/10
		return nil
	}
	negatives := slices.Index(s.targets, 1)
	p.Count = needed(min(negatives, n-negatives))

	// The outputs need to be right to a tenth of the margin, or of their spread if that is less.
	few := folds.Spaced(n, 64)
	outputs, err := m.at(ctx, src, few)
	if err != nil {
		return err
	}
	p.tolerance = min(1, (slices.Max(outputs)-slices.Min(outputs))/2) / 10

	// Only a row near the margin can take the place of a support vector that is held out.
	reserves := 32 + m.Support/4
	// A copy of a support vector is held out with it, and so changes the machine as well.
	copies, supports := t.folding.Select(s.rows).Groups, map[int]bool{}
	for i, group := range copies {
		supports[group] = supports[group] || m.raw[i] != 0
	}
	others := slices.DeleteFunc(folds.Every(n), func(i int) bool { return m.raw[i] != 0 || copies != nil && supports[copies[i]] })
	if len(others) <= 2*reserves || !independent {
		return nil
	}
	margins, err := m.at(ctx, src, others)
	for at, i := range others {
		margins[at] *= s.targets[i]
	}
	sorted := slices.Clone(margins)
	slices.Sort(sorted)
	p.weights = slices.Clone(s.weights)
	for at, i := range others {
		if margins[at] > sorted[reserves] {
			p.weights[i], p.outputs[i] = 0, margins[at]*s.targets[i]
		}
	}
	return err
}

// heldOutputs retrains a machine with other weights and evaluates it at the held-out positions.
// It returns no values if those weights leave nothing to learn from.
func heldOutputs(ctx context.Context, src *source, s *sample, whole *machine, weights []float64, held []int, tolerance float64) ([]float64, error) {
	negative, positive := sideWeights(s.targets, weights)
	if len(held) == 0 || negative+positive == 0 || whole.kind.Classifies() && min(negative, positive) == 0 {
		return nil, nil
	}
	start, set := whole, whole.setting
	if set.kind == NuSVC {
		// At this cost SVC has the same solution, and unlike NuSVC it has one for any subset of the rows.
		set.kind, set.unit = SVC, 1
		set = set.withCost(whole.Cost)
		start = &machine{setting: set, raw: slices.Clone(whole.raw)}
		for i := range start.raw {
			start.raw[i] *= whole.unit
		}
	}
	set.tolerance = max(set.tolerance, tolerance)
	m, err := set.train(ctx, src, s.targets, weights, start, nil)
	if err != nil {
		return nil, err
	}
	return m.at(ctx, src, held)
}

// laplaceScale is the mean absolute error, less the errors beyond five standard deviations of the
// Laplace distribution that has that mean, as in LIBSVM.
func laplaceScale(outputs, targets, counts []float64) float64 {
	meanWithin := func(limit float64) float64 {
		var mean, total float64
		for i, w := range counts {
			if size := math.Abs(outputs[i] - targets[i]); w > 0 && size <= limit {
				total += w
				mean += (size - mean) * (w / total)
			}
		}
		return mean
	}
	return meanWithin(5 * math.Sqrt2 * meanWithin(math.MaxFloat64))
}

// densityMarks cuts the negative outputs into fifths, and the others too, and returns the middle of
// each fifth, as LIBSVM does. It returns nil if either side has fewer than five rows.
func densityMarks(outputs, counts []float64) []float64 {
	const half = fitted.MarkCount / 2
	negative, positive := sideWeights(outputs, counts)
	if negative < half || positive < half {
		return nil
	}
	sorted := robust.Sort(outputs, counts)
	var cuts [fitted.MarkCount + 1]float64
	for i := range half {
		cuts[i] = min(0, sorted.At(1+math.Floor(float64(i)*negative/half)))
		cuts[half+1+i] = max(0, sorted.At(negative+math.Floor(float64(i+1)*positive/half)))
	}
	marks := make([]float64, fitted.MarkCount)
	for i := range marks {
		marks[i] = cuts[i]/2 + cuts[i+1]/2
	}
	return marks
}
