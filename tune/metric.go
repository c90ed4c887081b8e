package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/svm"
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
}

func newTruth(set *data.Set, classifies bool, metric metrics.Metric) (t truth, err error) {
	if t.counts = set.Weights; t.counts == nil {
		t.counts = slices.Repeat([]float64{1}, set.Rows.Len())
	}
	suitable := []metrics.Metric{metrics.RMSE, metrics.MAE, metrics.R2}
	if classifies {
		suitable = []metrics.Metric{metrics.Accuracy, metrics.BalancedAccuracy, metrics.F1}
		if t.classes, t.class, err = set.Target.Classes(); len(t.classes) == 2 {
			suitable = append(suitable, metrics.AUC)
		}
	} else {
		t.values, err = set.Target.Values()
	}
	if t.metric = cmp.Or(metric, suitable[0]); err == nil && !slices.Contains(suitable, t.metric) {
		err = fmt.Errorf("the metric %s does not suit this target and method: choose from %v", metric, suitable)
	}
	return t, err
}

// judge scores predictions, given the rows of each fold.
func (t *truth) judge(o *svm.Outcome, parts [][]int) (Score, error) {
	s := Score{Metric: t.metric, Folds: len(parts)}
	var scores []float64
	for _, rows := range parts {
		if v := t.measure(o, rows); isFinite(v) {
			scores = append(scores, v)
		}
	}
	if s.Value = stat.Mean(scores, nil); t.metric != metrics.AUC {
		s.Value = t.measure(o, folds.Every(len(t.counts)))
	}
	if !isFinite(s.Value) {
		return s, fmt.Errorf("the metric %s is undefined on these folds: choose another, or fewer folds", t.metric)
	}
	if len(scores) > 1 {
		s.Spread = deviation(scores, nil) * math.Sqrt(float64(len(scores))/float64(len(scores)-1))
	}
	return s, nil
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// measure is the metric on some rows. It is not finite where it is undefined.
func (t *truth) measure(o *svm.Outcome, rows []int) float64 {
	tally := metrics.NewTally(t.classes)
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

func deviation(values, weights []float64) float64 {
	if slices.Min(values) == slices.Max(values) {
		return 0
	}
	return rootMeanSquare(values, stat.Mean(values, weights), weights)
}

// rootMeanSquare of the distances from a centre divides by the largest, so that no square overflows or vanishes.
func rootMeanSquare(values []float64, centre float64, weights []float64) float64 {
	size := max(slices.Max(values)-centre, centre-slices.Min(values))
	if size == 0 {
		return 0
	}
	squares := make([]float64, len(values))
	for i, v := range values {
		squares[i] = (v - centre) / size * ((v - centre) / size)
	}
	return size * math.Sqrt(stat.Mean(squares, weights))
}
