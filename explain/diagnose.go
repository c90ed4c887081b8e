package explain

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

var lossNames = map[metrics.Metric]string{metrics.RMSE: "rmse", scoring.LogLoss: "log_loss", metrics.Accuracy: "error_rate", "": "change"}

// diagnose predicts the rows as they are, and compares that with their targets.
func (s *study) diagnose(ctx context.Context, r *Report) (err error) {
	s.responses = make([][]float64, len(s.names))
	r.Loss = lossNames[s.loss]
	r.Baseline, err = s.lossOf(ctx, nil, make([]int, s.x.Len()), func(_ int, p *model.Predictions) {
		s.predicted = append(s.predicted, p.Class...)
		for c := range s.responses {
			for i := range rowsIn(s.m, p) {
				s.responses[c] = append(s.responses[c], s.read(p, i, c))
			}
		}
	})
	if err != nil || s.loss == "" {
		return err
	}
	classes := s.m.Classes()
	if classes == nil {
		r.Residuals = &Series{s.names[0], s.responses[0], floats.SubTo(make([]float64, len(s.truth)), s.truth, s.responses[0])}
		return nil
	}
	for c, scores := range s.responses {
		class := len(classes) - len(s.responses) + c
		if curve := s.roc(scores, class); curve != nil && (len(classes) == 2 || s.opts.Probability) {
			r.ROC = append(r.ROC, *curve)
		}
	}
	if s.opts.Probability {
		r.Calibration = s.calibration()
	}
	return nil
}

// roc returns the corners of one class's curve, or nil if no row is of it or all are.
func (s *study) roc(scores []float64, class int) *Series {
	scores, isOf := slices.Clone(scores), make([]bool, len(scores))
	for i, truth := range s.truth {
		isOf[i] = int(truth) == class
	}
	if !slices.Contains(isOf, true) || !slices.Contains(isOf, false) {
		return nil
	}
	stat.SortWeightedLabeled(scores, isOf, nil)
	found, mistaken, _ := stat.ROC(nil, scores, isOf, nil)
	curve := &Series{Name: s.m.Classes()[class]}
	for i := range found {
		if i == 0 || i == len(found)-1 || found[i-1] != found[i+1] && mistaken[i-1] != mistaken[i+1] {
			curve.X, curve.Y = append(curve.X, mistaken[i]), append(curve.Y, found[i])
		}
	}
	return curve
}

// calibration groups the rows by tenths of probability. A group of few rows, whose share is mostly chance, joins the next.
func (s *study) calibration() *Series {
	const groups, leastRows = 10, 20
	var counts, claimed, realised [groups]float64
	curve := &Series{Name: "the predicted class"}
	for i, truth := range s.truth {
		class, probability := s.predicted[i], s.responses[0][i]
		if len(s.responses) == 1 {
			class, curve.Name = 1, s.m.Classes()[1]
		} else {
			probability = s.responses[class][i]
		}
		g := min(int(probability*groups), groups-1)
		counts[g], claimed[g], realised[g] = counts[g]+1, claimed[g]+probability, realised[g]+indicator(int(truth) == class)
	}
	for from, to := 0, 1; to <= groups; to++ {
		rows, rest := floats.Sum(counts[from:to]), floats.Sum(counts[to:])
		if rows > 0 && (rest == 0 || rows >= leastRows && rest >= leastRows) {
			curve.X, curve.Y = append(curve.X, floats.Sum(claimed[from:to])/rows), append(curve.Y, floats.Sum(realised[from:to])/rows)
			from = to
		}
	}
	return curve
}
