package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// A Record is one row of a table, by the names of its columns. A cell is a number, a text, a bool or a
// time.Time, and nil or NaN if it is missing. A text is read as a file's cell is, so it may spell any of these.
type Record map[string]any

// An Answer is a model's result for a [Record], with whatever the options asked for.
type Answer struct {
	Prediction
	Values            []float64          // all outputs, of which Value is the first
	Probabilities     map[string]float64 // by label
	Std, Lower, Upper float64
}

// PredictRecord is [Model.Predict] for one row of a table like that of training. Other columns are ignored.
func (m *Model) PredictRecord(ctx context.Context, record Record, opts Options) (Answer, error) {
	if dataset.SchemaOf(m.Schema()).Layout().Columns == nil {
		return Answer{}, errors.New("the model's columns have no names: predict a row or a sparse row")
	}
	var columns []frame.Column
	for _, name := range slices.Sorted(maps.Keys(record)) {
		var text string
		switch cell := record[name].(type) {
		case nil:
		case time.Time:
			text = cell.Format(time.RFC3339Nano)
		case float32:
			text = fmt.Sprint(float64(cell))
		default:
			text = fmt.Sprint(cell)
		}
		columns = append(columns, frame.Column{Name: name, Texts: []string{strings.TrimSpace(text)}})
	}
	set, err := frame.Read(ctx, columns, data.ReadOptions{Schema: m.Schema()})
	if err != nil {
		return Answer{}, err
	}
	opts.Decision = true
	p, err := m.Predict(ctx, set.Rows, opts)
	if err != nil {
		return Answer{}, err
	}
	a := Answer{Values: p.Values, Std: first(p.Std), Lower: first(p.Lower), Upper: first(p.Upper)}
	a.Prediction = Prediction{Label: first(p.Labels), Class: first(p.Class), Value: first(p.Values)}
	if p.Probabilities != nil {
		a.Probabilities = map[string]float64{}
		for c, label := range m.parts().Classes {
			a.Probabilities[label] = p.Probabilities[c]
		}
	}
	return a, nil
}

func first[T any](values []T) (v T) {
	if len(values) > 0 {
		return values[0]
	}
	return v
}
