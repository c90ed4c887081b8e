package tune

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/metrics"
)

// A Score says how well held-out rows were predicted.
type Score struct {
	Metric metrics.Metric `json:"metric"`
	// Value is the metric over all rows. For AUC, whose values are comparable only within a fold,
	// it is the mean over the folds that have both classes.
	Value float64 `json:"score"`
	// Spread is the standard deviation of the folds' own scores, where those are defined.
	Spread float64 `json:"spread"`
	Folds  int     `json:"folds"`
}

func (s Score) loss() float64 {
	if s.Metric.IsError() {
		return s.Value
	}
	return -s.Value
}

// A truth is the targets that predictions are held against.
type truth struct {
	metric  metrics.Metric
	counts  []float64
	classes []string
	class   []int
	values  []float64
	spread  robust.Spread // of the values
}

func newTruth(set *data.Set, classifies bool, metric metrics.Metric) (t truth, err error) {
	t.counts = set.Weights
	if t.counts == nil {
		t.counts = slices.Repeat([]float64{1}, set.Rows.Len())
	}
	if classifies {
		t.classes, t.class, err = set.Target.Classes()
	} else if t.values, err = set.Target.Values(); err == nil {
		t.spread = robust.SpreadOf(t.values, t.counts)
	}
	if err == nil {
		t.metric, err = scoring.For(metric, len(t.classes))
	}
	return t, err
}

// judge scores predictions, given the rows of each fold.
func (t *truth) judge(o *machines.Outcome, parts [][]int) (Score, error) {
	s := Score{Metric: t.metric, Folds: len(parts)}
	var scores []float64
	for _, rows := range parts {
		if v := t.measure(o, rows); number.IsFinite(v) {
			scores = append(scores, v)
		}
	}
	mean := stat.Mean(scores, nil)
	s.Value = mean
	if t.metric != metrics.AUC {
		s.Value = t.measure(o, slices.Concat(parts...))
	}
	if !number.IsFinite(s.Value) {
		return s, fmt.Errorf("the metric %s is undefined on these folds: choose another, or fewer folds", t.metric)
	}
	if len(scores) > 1 {
		floats.AddConst(-mean, scores)
		s.Spread = floats.Norm(scores, 2) / math.Sqrt(float64(len(scores)-1))
	}
	return s, nil
}

func (t *truth) newTally() *scoring.Tally { return scoring.NewTally(t.classes) }

// measure is the metric on some rows. It is not finite where it is undefined.
func (t *truth) measure(o *machines.Outcome, rows []int) float64 {
	tally := t.newTally()
	for _, row := range rows {
		switch {
		case t.metric == metrics.AUC:
			tally.AddDecision(t.class[row], o.Values[row], t.counts[row])
		case t.class != nil:
			tally.AddClass(t.class[row], o.Class[row], t.counts[row])
		default:
			tally.AddValue(t.values[row], o.Values[row], t.counts[row])
		}
	}
	score, _ := tally.Score(t.metric)
	return score
}
