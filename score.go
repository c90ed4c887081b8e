package mercer

import (
	"context"
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// fewClasses is the most classes for which [Scores] has a confusion table.
const fewClasses = 12

// Scores compare predictions with the targets that came with the rows. A figure that does not apply, or overflows, is nil.
type Scores struct {
	Rows     int  `json:"rows"`
	Dropped  int  `json:"dropped"` // not predicted because of a missing cell
	Scored   int  `json:"scored"`  // with a target
	Outliers *int `json:"outliers,omitempty"`

	Accuracy         *float64 `json:"accuracy,omitempty"`
	BalancedAccuracy *float64 `json:"balanced_accuracy,omitempty"`
	AUC              *float64 `json:"auc,omitempty"`      // for two classes
	LogLoss          *float64 `json:"log_loss,omitempty"` // if the model has probabilities
	Brier            *float64 `json:"brier,omitempty"`
	UnknownLabels    int      `json:"unknown_labels,omitempty"` // rows of a class that training did not have
	Classes          []string `json:"classes,omitempty"`
	Confusion        [][]int  `json:"confusion,omitempty"` // by true class and then by predicted, for up to 12 classes

	RMSE *float64 `json:"rmse,omitempty"`
	MAE  *float64 `json:"mae,omitempty"`
	R2   *float64 `json:"r2,omitempty"`
}

// Score predicts the rows, and compares the predictions with their targets.
func Score(ctx context.Context, m *model.Model, d Data) (*Scores, error) {
	return Predict(ctx, m, d, model.Options{}, nil)
}

// Predict is [Score] that also hands each batch of rows, with its predictions, to use. A file's columns
// are matched to the model's by name, and the memory does not grow with its length.
func Predict(ctx context.Context, m *model.Model, d Data, opts model.Options, use func(*data.Set, *model.Predictions) error) (*Scores, error) {
	if m == nil {
		return nil, errors.New("the model is nil")
	}
	if err := m.Check(opts); err != nil {
		return nil, err
	}
	d.opts.Schema = m.Schema()
	if most := batchRows(ctx, m, opts); d.opts.BatchRows <= 0 || d.opts.BatchRows > most {
		d.opts.BatchRows = most
	}
	s := scorer{model: m, tally: scoring.NewTally(m.Classes())}
	silent := resource.With(ctx, resource.Options{Progress: func(float64) {}}) // The file tells the progress.
	for set, err := range d.batches(ctx) {
		if err != nil {
			return nil, err
		}
		opts.Evidence = set.Target.Len() > 0
		p, err := m.Predict(silent, set.Rows, opts)
		if err != nil && s.rows > 0 && len(set.Lines) > 0 {
			return nil, fmt.Errorf("%s, counting from line %d: %w", d.path, set.Lines[0], err)
		} else if err != nil {
			return nil, d.named(err)
		}
		if use != nil {
			if err := use(set, p); err != nil {
				return nil, err
			}
		}
		s.add(set, p)
	}
	return s.scores(), nil
}

// batchRows bounds the numbers that a batch grows to, however few its file gives for a row.
func batchRows(ctx context.Context, m *model.Model, opts model.Options) int {
	numbers, each := min(1<<22, resource.Spare(ctx)/64), 4
	if opts.Decision || m.Classes() == nil {
		each += m.Outputs()
	}
	if fitted.Of(m).HasProbabilities() {
		each += len(m.Classes())
	}
	if !dataset.SchemaOf(m.Schema()).IsSparse() {
		each += m.Schema().Columns()
	}
	return max(1, int(numbers)/each)
}

// A scorer gathers [Scores] a batch at a time.
type scorer struct {
	model                   *model.Model
	rows, dropped, outliers int
	tally                   *scoring.Tally
}

func (s *scorer) add(set *data.Set, p *model.Predictions) {
	s.rows += set.Rows.Len() + len(set.Dropped)
	s.dropped += len(set.Dropped)
	for _, class := range p.Class {
		if fitted.Of(s.model).Readout == fitted.Inlier && class == 0 {
			s.outliers++
		}
	}
	if s.model.Summary().Method == string(PCA) {
		return
	}
	for i := range set.Target.Len() {
		if p.Class != nil {
			if label := set.Target.Label(i); label != "" {
				s.addClass(s.tally.Class(label), p, i)
			}
		} else if truth, ok := set.Target.Value(i); ok && s.model.Outputs() == 1 {
			s.tally.AddValue(truth, p.Values[i], 1)
		}
	}
}

func (s *scorer) addClass(truth int, p *model.Predictions, row int) {
	s.tally.AddClass(truth, p.Class[row], 1)
	if classes := len(p.Probabilities) / len(p.Class); classes > 0 {
		s.tally.AddProbabilities(truth, p.Probabilities[row*classes:][:classes], 1)
	}
	switch len(p.Values) / len(p.Class) {
	case 1:
		s.tally.AddDecision(truth, p.Values[row], 1)
	case 2:
		s.tally.AddDecision(truth, p.Values[2*row+1]-p.Values[2*row], 1)
	}
}

func (s *scorer) scores() *Scores {
	r, classes, unknown := &Scores{Rows: s.rows, Dropped: s.dropped}, s.model.Classes(), 0
	for predicted := range classes {
		unknown += int(s.tally.Count(len(classes), predicted))
	}
	if fitted.Of(s.model).Readout == fitted.Inlier {
		r.Outliers = &s.outliers
		if unknown > 0 {
			return r // The labels are not those of inliers and outliers.
		}
	}
	r.Scored, r.UnknownLabels = int(s.tally.Weight()), unknown
	r.Accuracy, r.BalancedAccuracy = s.figure(metrics.Accuracy), s.figure(metrics.BalancedAccuracy)
	r.AUC, r.LogLoss, r.Brier = s.figure(metrics.AUC), s.figure(scoring.LogLoss), s.figure(scoring.Brier)
	if r.RMSE = s.figure(metrics.RMSE); r.RMSE != nil {
		r.MAE, r.R2 = s.figure(metrics.MAE), s.figure(metrics.R2)
	}
	if r.Accuracy != nil && len(classes) <= fewClasses {
		r.Classes, r.Confusion = classes, make([][]int, len(classes))
		for truth := range classes {
			for predicted := range classes {
				r.Confusion[truth] = append(r.Confusion[truth], int(s.tally.Count(truth, predicted)))
			}
		}
	}
	return r
}

func (s *scorer) figure(m metrics.Metric) *float64 {
	if v, ok := s.tally.Score(m); ok {
		return &v
	}
	return nil
}
