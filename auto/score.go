package auto

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/internal/resource"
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
		logistic.Softmax(guess)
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
	t, tally, width := v.table, scoring.NewTally(v.table.labels), len(predicted)/len(v.held)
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
// For classes it takes the log loss, which sees what accuracy cannot where one class has most of the rows.
func (v *validation) beatsGuess(predicted []float64) bool {
	const standardErrors = 1
	t, width := v.table, len(predicted)/len(v.held)
	weights, gains := folds.Pick(t.weights, v.held), make([]float64, len(v.held))
	unit := cmp.Or(slices.Max(t.y)-slices.Min(t.y), 1)
	for at, i := range v.held {
		if k := int(t.y[i]); t.labels != nil {
			const least = 1e-6 // for a class that the fold's training rows lacked
			weights[at] *= math.Exp(v.priors[k] - slices.Max(v.priors))
			gains[at] = math.Log(max(predicted[at*width+k], least) / max(v.guesses[at*width+k], least))
			continue
		}
		guessed, missed := (v.guesses[at]-t.y[i])/unit, (predicted[at]-t.y[i])/unit
		gains[at] = guessed*guessed - missed*missed
	}
	mean, deviation := stat.PopMeanStdDev(gains, weights)
	return mean > standardErrors*deviation*floats.Norm(weights, 2)/floats.Sum(weights)
}
