package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/resource"
)

// score compares the predictions for the held-out rows with the constant guess. For classes they are probabilities.
// It returns nil if those rows do not define the metric.
func (v *validation) score(ctx context.Context, predicted []float64) *fitted.HeldOut {
	width := len(predicted) / len(v.held)
	for at := 0; v.priors != nil && at < len(v.held); at++ {
		guess := v.guesses[at*width:][:width]
		for k, share := range guess {
			guess[k] = math.Log(share) + v.priors[k]
		}
		softmax(guess)
	}
	s := &fitted.HeldOut{Metric: string(v.metric), Rows: len(v.held), Folds: len(v.folds), Better: v.beatsGuess(predicted)}
	if !s.Better {
		resource.Notef(ctx, "on held-out rows the model is no better than a constant guess: the columns may say nothing of the target, or the rows be too few")
	}
	var defined, guessDefined bool
	s.Score, defined = v.tally(predicted, 0, len(v.held))
	s.Constant, guessDefined = v.tally(v.guesses, 0, len(v.held))
	if !defined || !guessDefined {
		return nil
	}
	var scores []float64
	from := 0
	for _, f := range v.folds {
		if score, ok := v.tally(predicted, from, from+len(f.held)); ok {
			scores = append(scores, score)
		}
		from += len(f.held)
	}
	if len(scores) > 1 {
		s.Spread = stat.StdDev(scores, nil)
	}
	return s
}

// tally returns the metric over a range of the held-out rows.
func (v *validation) tally(predicted []float64, from, to int) (float64, bool) {
	t, tally, width := v.table, metrics.NewTally(v.table.labels), len(predicted)/len(v.held)
	for at := from; at < to; at++ {
		p, truth, w := predicted[at*width:][:width], t.y[v.held[at]], t.weights[v.held[at]]
		if t.labels == nil {
			tally.AddValue(truth, p[0], w)
			continue
		}
		tally.AddClass(int(truth), floats.MaxIdx(p), w)
		tally.AddProbabilities(int(truth), p, w)
		if width == 2 {
			tally.AddDecision(int(truth), p[1], w)
		}
	}
	return tally.Score(v.metric)
}

// beatsGuess reports whether the squared errors lie below those of the constant guess by more than chance explains.
// For classes that is the Brier score, which sees what accuracy cannot where one class has most of the rows.
func (v *validation) beatsGuess(predicted []float64) bool {
	const standardErrors = 1.5
	t, width := v.table, len(predicted)/len(v.held)
	weights, gains := folds.Pick(t.weights, v.held), make([]float64, len(v.held))
	for at, i := range v.held {
		truth := t.y[i : i+1]
		if t.labels != nil {
			truth = make([]float64, width)
			truth[int(t.y[i])] = 1
			weights[at] *= math.Exp(v.priors[int(t.y[i])] - slices.Max(v.priors))
		}
		guessed, missed := floats.Distance(truth, v.guesses[at*width:][:width], 2), floats.Distance(truth, predicted[at*width:][:width], 2)
		gains[at] = (guessed - missed) * (guessed + missed)
	}
	if largest := floats.Norm(gains, math.Inf(1)); largest > 0 {
		floats.Scale(1/largest, gains)
	}
	mean, deviation := stat.PopMeanStdDev(gains, weights)
	return mean > standardErrors*deviation*floats.Norm(weights, 2)/floats.Sum(weights)
}
