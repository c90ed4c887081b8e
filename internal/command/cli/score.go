package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// fewClasses is the most classes for which a confusion table is shown.
const fewClasses = 12

// A score compares a model's predictions with the targets that come with the rows.
type score struct {
	model                   *model.Model
	rows, dropped, outliers int
	tally                   *metrics.Tally
}

func newScore(m *model.Model) *score {
	return &score{model: m, tally: metrics.NewTally(m.Classes())}
}

func (s *score) add(set *data.Set, p *model.Predictions) {
	s.rows, s.dropped = s.rows+set.Rows.Len()+len(set.Dropped), s.dropped+len(set.Dropped)
	for _, class := range p.Class {
		if s.model.Readout() == model.Inlier && class == 0 {
			s.outliers++
		}
	}
	if s.model.Summary().Method == "pca" {
		return
	}
	for i := range set.Target.Len() {
		if p.Class != nil {
			if label := set.Target.Label(i); label != "" {
				s.tally.AddClass(s.tally.Class(label), p.Class[i], 1)
			}
		} else if truth, ok := set.Target.Value(i); ok && s.model.Outputs() == 1 {
			s.tally.AddValue(truth, p.Values[i], 1)
		}
	}
}

// A predictReport is the result of predict. A figure that does not apply, or overflows, is nil.
type predictReport struct {
	Rows     int  `json:"rows"`
	Dropped  int  `json:"dropped"` // left blank because of a missing cell
	Scored   int  `json:"scored"`  // with a target
	Outliers *int `json:"outliers,omitempty"`

	Accuracy         *float64 `json:"accuracy,omitempty"`
	BalancedAccuracy *float64 `json:"balanced_accuracy,omitempty"`
	UnknownLabels    int      `json:"unknown_labels,omitempty"` // rows of a class that training did not have
	Classes          []string `json:"classes,omitempty"`
	Confusion        [][]int  `json:"confusion,omitempty"` // by true class, then by predicted

	RMSE *float64 `json:"rmse,omitempty"`
	MAE  *float64 `json:"mae,omitempty"`
	R2   *float64 `json:"r2,omitempty"`
}

func (s *score) report() predictReport {
	r := predictReport{Rows: s.rows, Dropped: s.dropped}
	classes := s.model.Classes()
	unknown := 0
	for predicted := range classes {
		unknown += int(s.tally.Count(len(classes), predicted))
	}
	if s.model.Readout() == model.Inlier {
		if r.Outliers = &s.outliers; unknown > 0 {
			return r // The labels are not those of inliers and outliers.
		}
	}
	figure := func(m metrics.Metric) *float64 {
		if v, ok := s.tally.Score(m); ok {
			return &v
		}
		return nil
	}
	r.Scored, r.UnknownLabels = int(s.tally.Weight()), unknown
	r.Accuracy, r.BalancedAccuracy = figure(metrics.Accuracy), figure(metrics.BalancedAccuracy)
	if r.RMSE = figure(metrics.RMSE); r.RMSE != nil {
		r.MAE, r.R2 = figure(metrics.MAE), figure(metrics.R2)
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

func (r predictReport) write(w io.Writer) {
	fmt.Fprintf(w, "rows\t%d", r.Rows)
	if r.Dropped > 0 {
		fmt.Fprintf(w, ", %d left blank for a missing cell", r.Dropped)
	}
	if r.Scored > 0 && r.Scored < r.Rows {
		fmt.Fprintf(w, ", %d scored against a target", r.Scored)
	}
	fmt.Fprintln(w)
	if r.Outliers != nil {
		fmt.Fprintf(w, "outliers\t%d\n", *r.Outliers)
	}
	if r.Accuracy != nil {
		fmt.Fprintf(w, "accuracy\t%.2f%%, or %.2f%% with classes weighted equally\n", 100**r.Accuracy, 100**r.BalancedAccuracy)
	}
	if r.UnknownLabels > 0 {
		fmt.Fprintf(w, "unknown\t%s with a label that training did not have, counted as wrong\n", count(r.UnknownLabels, "row"))
	}
	if r.RMSE != nil {
		fmt.Fprintf(w, "RMSE\t%.6g\nMAE\t%.6g\n", *r.RMSE, *r.MAE)
	}
	if r.R2 != nil {
		fmt.Fprintf(w, "R²\t%.6g\n", *r.R2)
	}
	if r.Confusion != nil {
		names := make([]string, len(r.Classes))
		for c, class := range r.Classes {
			names[c] = printable(class)
		}
		fmt.Fprintf(w, "\ntrue \\ predicted\t%s\n", strings.Join(names, "\t"))
		for truth, row := range r.Confusion {
			fmt.Fprint(w, names[truth])
			for _, n := range row {
				fmt.Fprintf(w, "\t%d", n)
			}
			fmt.Fprintln(w)
		}
	}
}
