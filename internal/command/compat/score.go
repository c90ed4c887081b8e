package compat

import (
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/metrics"
)

// A score gathers LIBSVM's figures for some predictions, which are numbers even for a classifier.
type score struct {
	scoring.Tally
	rows, correct int
}

func (s *score) add(truths, guesses []float64) {
	s.rows += len(truths)
	for i, truth := range truths {
		s.AddValue(truth, guesses[i], 1)
		if guesses[i] == truth {
			s.correct++
		}
	}
}

func (s *score) percent() string { return short(100 * float64(s.correct) / float64(s.rows)) }

func (s *score) meanSquare() string {
	rmse, _ := s.Score(metrics.RMSE)
	return short(rmse * rmse)
}

func (s *score) correlation() string {
	squared, _ := s.Score(scoring.SquaredCorrelation)
	return short(squared)
}
