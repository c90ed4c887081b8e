package mercerbeam

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/command/sheet"
	"github.com/mercer-kernels/mercer/model"
)

// ScoreOptions adjust [Score]. The zero value predicts, with each row's place as its key.
type ScoreOptions struct {
	Read    file.Options // whose IDs name the columns of keys
	Predict model.Options
	Limits
}

// Scores are the results for a batch of one file's rows, in their order.
// Each file ends with one more that has no columns, so that a later step can tell that it has seen everything.
type Scores struct {
	Files       int // how many are scored in all
	File, Batch int // the file's position among those given and the batch's in the file, from 0
	// Columns are the keys, and then what "mercer predict" writes. Without a column of keys in the
	// file, a key is its path, a colon, and the row's number from 1.
	Columns []Column
}

// A Column has either a text or a number for each row. Those of a row that was dropped are "" and NaN.
type Column struct {
	Name    string
	Texts   []string
	Numbers []float64
}

// Score applies a collection of one [*model.Model] to the rows of some files, and returns a collection of [Scores].
func Score(s beam.Scope, fitted beam.PCollection, files []string, opts ScoreOptions) (beam.PCollection, error) {
	if err := checkReading(opts.Read); err != nil {
		return beam.PCollection{}, err
	}
	s = s.Scope("mercer.Score")
	return beam.ParDo(s, &scoreFn{opts, len(files)}, distribute(s, files), beam.SideInput{Input: fitted}), nil
}

type scoreFn struct {
	ScoreOptions
	Files int
}

func (f *scoreFn) ProcessElement(ctx context.Context, in shard, fitted []*model.Model, emit func(Scores)) error {
	if len(fitted) == 0 {
		return nil
	} else if len(fitted) > 1 {
		return fmt.Errorf("the collection has %d models, and must have one", len(fitted))
	}
	m := fitted[0]
	if err := m.Check(f.Predict); err != nil {
		return err
	}
	columns, opts, batch, rows := sheet.Columns(m, f.Predict), f.Read, 0, 0
	opts.Schema, ctx = m.Schema(), f.on(ctx, in.Path+": ")
	if most := sheet.BatchRows(m, len(columns)); opts.BatchRows <= 0 || opts.BatchRows > most {
		opts.BatchRows = most
	}
	err := readBatches(ctx, in.Path, opts, func(set *data.Set) error {
		results, err := m.Predict(ctx, set.Rows, f.Predict)
		if err != nil {
			return err
		}
		scores := Scores{f.Files, in.Index, batch, nil}
		for _, id := range set.IDs {
			scores.Columns = append(scores.Columns, Column{Name: id.Name, Texts: id.Cells})
		}
		if set.IDs == nil {
			keys := Column{Name: "key"}
			for range set.FileRows() {
				rows++
				keys.Texts = append(keys.Texts, in.Path+":"+strconv.Itoa(rows))
			}
			scores.Columns = []Column{keys}
		}
		for _, c := range columns {
			scores.Columns = append(scores.Columns, fill(c, set, results))
		}
		emit(scores)
		batch++
		return nil
	})
	if err == nil {
		emit(Scores{f.Files, in.Index, batch, nil})
	}
	return err
}

func fill(from sheet.Column, set *data.Set, results *model.Predictions) Column {
	c := Column{Name: from.Name}
	for _, row := range set.FileRows() {
		switch {
		case from.Text != nil && row < 0:
			c.Texts = append(c.Texts, "")
		case from.Text != nil:
			c.Texts = append(c.Texts, from.Text(results, row))
		case row < 0:
			c.Numbers = append(c.Numbers, math.NaN())
		default:
			c.Numbers = append(c.Numbers, from.Number(results, row))
		}
	}
	return c
}
