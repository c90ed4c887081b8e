// Package sheet lays out a model's predictions as the named columns of a table.
package sheet

import (
	"fmt"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
)

// A Column is one column of a table of predictions. It has either Text or Number.
type Column struct {
	Name   string
	Text   func(p *model.Predictions, row int) string
	Number func(p *model.Predictions, row int) float64
}

// Columns returns those that a model fills in under some options.
func Columns(m *model.Model, opts model.Options) []Column {
	var columns []Column
	classes, outputs := m.Classes(), m.Outputs()
	addOutputs := func(names []string) {
		for o, name := range names {
			columns = append(columns, Column{Name: name, Number: func(p *model.Predictions, row int) float64 { return p.Values[row*outputs+o] }})
		}
	}
	if classes == nil {
		addOutputs(outputNames(m, "prediction"))
	} else {
		columns = append(columns, Column{Name: "prediction", Text: func(p *model.Predictions, row int) string { return p.Labels[row] }})
	}
	if opts.Decision {
		addOutputs(outputNames(m, "decision"))
	}
	for c, class := range classes {
		if opts.Probability {
			columns = append(columns, Column{Name: "p_" + class, Number: func(p *model.Predictions, row int) float64 { return p.Probabilities[row*len(classes)+c] }})
		}
	}
	addNumbers := func(name string, of func(*model.Predictions) []float64) {
		columns = append(columns, Column{Name: name, Number: func(p *model.Predictions, row int) float64 { return of(p)[row] }})
	}
	if opts.Std {
		addNumbers("std", func(p *model.Predictions) []float64 { return p.Std })
	}
	if opts.Interval > 0 {
		addNumbers("lower", func(p *model.Predictions) []float64 { return p.Lower })
		addNumbers("upper", func(p *model.Predictions) []float64 { return p.Upper })
	}
	return columns
}

// outputNames names each output of a model: by the stem alone if there is one, else also by its classes or number.
func outputNames(m *model.Model, stem string) (names []string) {
	classes := m.Classes()
	switch {
	case m.Summary().Method == "pca" && stem == "prediction" && m.Names() != nil:
		return m.Names()
	case m.Outputs() == 1:
		return []string{stem}
	case fitted.Of(m).Readout == fitted.Votes:
		for i, earlier := range classes {
			for _, later := range classes[i+1:] {
				names = append(names, stem+"_"+earlier+"_"+later)
			}
		}
	case classes != nil || m.Names() != nil:
		for _, name := range append(classes, m.Names()...) {
			names = append(names, stem+"_"+name)
		}
	default:
		for o := range m.Outputs() {
			names = append(names, fmt.Sprintf("%s_%d", stem, o+1))
		}
	}
	return names
}

// BatchRows bounds the numbers that a batch grows to, however few its file gives for a row.
func BatchRows(m *model.Model, columns int) int {
	const numbers = 1 << 22
	each := columns
	if !dataset.SchemaOf(m.Schema()).IsSparse() {
		each += m.Schema().Columns()
	}
	return max(1, numbers/each)
}
