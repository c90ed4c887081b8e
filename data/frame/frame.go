// Package frame makes a table of columns that are in memory. It chooses the target, encodes text and
// deals with missing cells just as the readers of files do, and links none of them.
package frame

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A Column has a value for each row in one of its three lists.
type Column struct {
	Name    string      // if no column has a name, they are known by their numbers from 1
	Numbers []float64   // NaN is a missing cell
	Texts   []string    // "" is a missing cell, and so are "NA" and its like
	Times   []time.Time // the zero time is a missing cell
}

// Read makes a set of the columns, whose values it copies.
func Read(ctx context.Context, columns []Column, opts data.ReadOptions) (*data.Set, error) {
	source, rows := table.Source{Scale: data.ScaleStandard, Place: "row"}, 0
	source.Headerless = !slices.ContainsFunc(columns, func(c Column) bool { return c.Name != "" })
	for f, c := range columns {
		field, n := table.Field{Name: c.Name}, max(len(c.Numbers), len(c.Texts), len(c.Times))
		if c.Name == "" {
			field.Name = strconv.Itoa(f + 1)
		}
		if f == 0 {
			rows = n
		}
		if n != rows || n != len(c.Numbers)+len(c.Texts)+len(c.Times) {
			return nil, fmt.Errorf("column %s does not have one list of %d values, as the first has", chunk.Quote(field.Name), rows)
		}
		if len(c.Numbers) == 0 {
			field.Type = table.Text
		}
		source.Fields = append(source.Fields, field)
	}
	if rows == 0 {
		return nil, chunk.ErrNoRows
	}
	plan, err := table.NewPlan(source, opts)
	if err != nil {
		return nil, err
	}
	return chunk.First(plan.Sets(ctx, func(yield func(*table.Block, error) bool) {
		var spare []float64
		var text []byte
		for from, step := 0, max(1, chunk.Size/8/len(columns)); from < rows; from += step {
			block := plan.NewBlock(min(step, rows-from), spare)
			for i := from; i < min(from+step, rows); i++ {
				block.Next(i + 1)
				for f := range columns {
					text = columns[f].set(plan, block, f, i, text[:0])
				}
			}
			if spare = block.Pack(); !yield(block, ctx.Err()) {
				return
			}
		}
	}, false))
}

// set hands row i of the column to a block as field f. It returns the buffer text.
func (c *Column) set(plan *table.Plan, block *table.Block, f, i int, text []byte) []byte {
	switch {
	case len(c.Texts) > 0:
		text = append(text, c.Texts[i]...)
	case len(c.Times) > 0:
		if !c.Times[i].IsZero() {
			text = c.Times[i].AppendFormat(text, time.RFC3339Nano)
		}
	case !plan.WantsText(f) && !plan.Roles[f].IsID:
		block.SetNumber(f, c.Numbers[i])
		return text
	case !math.IsNaN(c.Numbers[i]):
		text = number.Append(text, c.Numbers[i], 64)
	}
	block.SetID(f, text)
	block.SetText(f, text)
	return text
}
