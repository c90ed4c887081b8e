package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/svm"
)

// A Metric is a way to score predictions. In each, a row of weight k counts k times.
// The empty one means [Accuracy] for classes and [RMSE] for numbers.
type Metric string

// The metrics.
const (
	Accuracy         Metric = "accuracy"
	BalancedAccuracy Metric = "balanced-accuracy" // the mean of the classes' recalls
	F1               Metric = "f1"                // the mean of the classes' F1 scores
	AUC              Metric = "auc"               // the area under the ROC curve, for two classes
	RMSE             Metric = "rmse"
	MAE              Metric = "mae"
	R2               Metric = "r2"
)

// Metrics lists them all.
func Metrics() []Metric { return []Metric{Accuracy, BalancedAccuracy, F1, AUC, RMSE, MAE, R2} }

// IsError reports whether less is better.
func (m Metric) IsError() bool { return m == RMSE || m == MAE }

// A Score says how well held-out rows were predicted.
type Score struct {
	Metric Metric `json:"metric"`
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
	metric  Metric
	counts  []float64
	classes []string
	class   []int
	values  []float64
}

func newTruth(set *data.Set, classifies bool, metric Metric) (t truth, err error) {
	if t.counts = set.Weights; t.counts == nil {
		t.counts = slices.Repeat([]float64{1}, set.Rows.Len())
	}
	suitable := []Metric{RMSE, MAE, R2}
	if classifies {
		suitable = []Metric{Accuracy, BalancedAccuracy, F1}
		if t.classes, t.class, err = set.Target.Classes(); len(t.classes) == 2 {
			suitable = append(suitable, AUC)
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
	if s.Value = stat.Mean(scores, nil); t.metric != AUC {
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
	weights := folds.Pick(t.counts, rows)
	switch {
	case t.metric == AUC:
		return areaUnderCurve(folds.Pick(o.Values, rows), folds.Pick(t.class, rows), weights)
	case t.class != nil:
		return t.measureClasses(o.Class, rows)
	}
	errors := make([]float64, len(rows))
	for i, row := range rows {
		errors[i] = math.Abs(o.Values[row] - t.values[row])
	}
	switch t.metric {
	case MAE:
		return stat.Mean(errors, weights)
	case R2:
		ratio := rootMeanSquare(errors, 0, weights) / deviation(folds.Pick(t.values, rows), weights)
		return 1 - ratio*ratio
	default:
		return rootMeanSquare(errors, 0, weights)
	}
}

func (t *truth) measureClasses(predicted, rows []int) float64 {
	type tally struct{ present, chosen, right float64 }
	tallies := make([]tally, len(t.classes))
	for _, row := range rows {
		w, class := t.counts[row], t.class[row]
		tallies[class].present += w
		if tallies[predicted[row]].chosen += w; predicted[row] == class {
			tallies[class].right += w
		}
	}
	var sum, count float64
	for _, c := range tallies {
		switch {
		case t.metric == Accuracy:
			sum, count = sum+c.right, count+c.present
		case t.metric == BalancedAccuracy && c.present > 0:
			sum, count = sum+c.right/c.present, count+1
		case t.metric == F1 && c.present+c.chosen > 0:
			sum, count = sum+2*c.right/(c.present+c.chosen), count+1
		}
	}
	return sum / count
}

// areaUnderCurve is the chance that a row of class 1 has a higher value than one of class 0, with half for a tie.
func areaUnderCurve(values []float64, class []int, weights []float64) float64 {
	order := folds.Every(len(values))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	var area float64
	var below, level [2]float64 // the weight of each class under the value at hand, and at it
	for at, i := range order {
		if level[class[i]] += weights[i]; at+1 == len(order) || values[order[at+1]] != values[i] {
			area += level[1] * (below[0] + level[0]/2)
			below, level = [2]float64{below[0] + level[0], below[1] + level[1]}, [2]float64{}
		}
	}
	return area / below[0] / below[1]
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
