// Package scoring scores predictions against true targets.
//
// A [Tally] gathers predictions a row at a time, in memory that does not grow with their number.
// In every metric, a row of weight k counts k times.
package scoring

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/metrics"
)

// Metrics that are reported, but by which no model is chosen.
const (
	LogLoss            metrics.Metric = "log-loss"            // the mean of −ln P(true class), with P at least 1e-15
	Brier              metrics.Metric = "brier"               // the mean of Σ (P(class) − [class is true])², halved for two classes
	SquaredCorrelation metrics.Metric = "squared-correlation" // of the predictions with the targets
)

// For returns a metric if it can score a cross-validation of so many classes, or with 0 of a quantity.
// The empty one stands for accuracy or metrics.RMSE.
func For(m metrics.Metric, classes int) (metrics.Metric, error) {
	suitable := []metrics.Metric{metrics.RMSE, metrics.MAE, metrics.R2}
	if classes > 0 {
		suitable = []metrics.Metric{metrics.Accuracy, metrics.BalancedAccuracy, metrics.F1}
	}
	if classes == 2 {
		suitable = append(suitable, metrics.AUC)
	}
	if m != "" && !slices.Contains(suitable, m) {
		return m, fmt.Errorf("the metric %s does not suit this target and method: choose from %v", m, suitable)
	}
	return cmp.Or(m, suitable[0]), nil
}

// A Tally gathers predictions of classes or of a quantity. The zero value is ready for a quantity.
// A class is given by its position. The one just past the last stands for every true label that is none of them.
type Tally struct {
	classes   []string
	known     map[string]int // spellings met so far
	confusion [][]float64    // by true class and then by predicted; a row is nil until it is needed
	ranking   ranking

	logLoss, brier, absolute mean
	// Lengths are kept in place of sums of squares, and means are updated as Welford does,
	// so that neither a large offset nor an extreme unit costs accuracy.
	truth, predicted spread
	residual         float64 // the length of the errors
	correlation      float64
}

// NewTally returns an empty tally for a model's classes, which are nil for a quantity.
func NewTally(classes []string) *Tally {
	return &Tally{classes: classes, known: map[string]int{}, confusion: make([][]float64, len(classes)+1)}
}

// Class returns the position of a true label, however it is spelled.
func (t *Tally) Class(label string) int {
	class, ok := t.known[label]
	if ok {
		return class
	}
	if class = spelling.Find(t.classes, label); class < 0 {
		class = len(t.classes)
	}
	if len(t.known) < 4*dataset.MaxClasses {
		t.known[strings.Clone(label)] = class // A copy does not keep the label's batch alive.
	}
	return class
}

// AddClass counts a predicted class, for [metrics.Accuracy], [metrics.BalancedAccuracy] and [metrics.F1].
func (t *Tally) AddClass(truth, predicted int, weight float64) {
	if t.confusion[truth] == nil {
		t.confusion[truth] = make([]float64, len(t.classes))
	}
	t.confusion[truth][predicted] += weight
}

// AddDecision counts, for [metrics.AUC], a value that is larger where the second of two classes is likelier.
// It ignores a row of neither class. Beyond 250,000 rows the area is right to about 1e-4.
func (t *Tally) AddDecision(truth int, value, weight float64) {
	if len(t.classes) == 2 && truth < 2 {
		t.ranking.add(truth, value, weight)
	}
}

// AddProbabilities counts a probability for each class, for [LogLoss] and [Brier].
func (t *Tally) AddProbabilities(truth int, probabilities []float64, weight float64) {
	var right, squares float64
	for class, p := range probabilities {
		if class == truth {
			right = p
		} else {
			squares += p * p
		}
	}
	squares += (1 - right) * (1 - right)
	if len(t.classes) == 2 {
		squares /= 2
	}
	t.logLoss.add(-math.Log(max(right, 1e-15)), weight)
	t.brier.add(squares, weight)
}

// AddValue counts a predicted number, for [metrics.RMSE], [metrics.MAE], [metrics.R2] and [SquaredCorrelation].
func (t *Tally) AddValue(truth, predicted, weight float64) {
	t.absolute.add(math.Abs(truth-predicted), weight)
	t.residual = math.Hypot(t.residual, (truth-predicted)*math.Sqrt(weight))
	oldTruth, newTruth := t.truth.add(truth, weight)
	oldPredicted, newPredicted := t.predicted.add(predicted, weight)
	t.correlation = t.correlation*oldTruth*oldPredicted + newTruth*newPredicted
}

// Count returns the weight of the rows of one true class for which another was predicted.
func (t *Tally) Count(truth, predicted int) float64 {
	if t.confusion[truth] == nil {
		return 0
	}
	return t.confusion[truth][predicted]
}

// Weight returns that of all rows given to [Tally.AddClass] and [Tally.AddValue].
func (t *Tally) Weight() float64 {
	total := t.absolute.weight
	for _, row := range t.confusion {
		for _, w := range row {
			total += w
		}
	}
	return total
}

// Score returns a metric, and whether the rows define it and it is finite.
func (t *Tally) Score(m metrics.Metric) (score float64, ok bool) {
	score = math.NaN()
	switch m {
	case metrics.Accuracy, metrics.BalancedAccuracy, metrics.F1:
		score = t.classScore(m)
	case metrics.AUC:
		score = t.ranking.area()
	case LogLoss:
		score = t.logLoss.result()
	case Brier:
		score = t.brier.result()
	case metrics.RMSE:
		score = t.residual / math.Sqrt(t.absolute.weight)
	case metrics.MAE:
		score = t.absolute.result()
	case metrics.R2:
		ratio := t.residual / t.truth.length
		score = 1 - ratio*ratio
	case SquaredCorrelation:
		if t.truth.length > 0 && t.predicted.length > 0 {
			score = t.correlation * t.correlation
		}
	}
	return score, math.Abs(score) <= math.MaxFloat64
}

func (t *Tally) classScore(m metrics.Metric) float64 {
	present, chosen, right := make([]float64, len(t.confusion)), make([]float64, len(t.confusion)), make([]float64, len(t.confusion))
	for truth, row := range t.confusion {
		for predicted, w := range row {
			present[truth] += w
			chosen[predicted] += w
			if truth == predicted {
				right[truth] = w
			}
		}
	}
	var sum, count float64
	for c := range t.confusion {
		switch {
		case m == metrics.Accuracy:
			sum, count = sum+right[c], count+present[c]
		case m == metrics.BalancedAccuracy && present[c] > 0:
			sum, count = sum+right[c]/present[c], count+1
		case m == metrics.F1 && present[c]+chosen[c] > 0:
			sum, count = sum+2*right[c]/(present[c]+chosen[c]), count+1
		}
	}
	return sum / count
}

// A mean is a running weighted mean.
type mean struct{ value, weight float64 }

func (m *mean) add(v, weight float64) {
	if weight > 0 {
		m.weight += weight
		m.value += (v - m.value) * (weight / m.weight)
	}
}

func (m *mean) result() float64 {
	if m.weight == 0 {
		return math.NaN()
	}
	return m.value
}

// A spread is a running mean, and the length of the values less that mean.
type spread struct {
	mean
	length float64
}

// add returns the old length and the new value's part, each as a share of the new length.
func (s *spread) add(v, weight float64) (old, part float64) {
	if weight > 0 {
		part = (v - s.value) * math.Sqrt(weight*(s.weight/(s.weight+weight)))
	}
	s.mean.add(v, weight)
	old, s.length = s.length, math.Hypot(s.length, part)
	if s.length == 0 {
		return 0, 0
	}
	return old / s.length, part / s.length
}
