package worker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// Rows come as a dense or a sparse matrix "x", or as the fields "column 0", "column 1", ….
// With "names", they are a table.

func (r message) isTable() bool { return r["names"] != nil && r["starts"] == nil }

func (r message) matrix() (*data.Rows, error) {
	columns := int(r.number("columns"))
	if narrow := array[int32](r, "starts"); narrow != nil {
		starts := make([]int, len(narrow))
		for i, start := range narrow {
			starts[i] = int(start)
		}
		return data.FromCSR(columns, starts, array[int32](r, "indices"), array[float64](r, "x"))
	}
	switch x := r["x"].(type) {
	case []float32:
		return data.FromBlocks(columns, x)
	case []byte:
		return data.FromBlocks(columns, x)
	}
	return data.FromBlocks(columns, array[float64](r, "x"))
}

func (r message) table() ([]frame.Column, error) {
	names := array[string](r, "names")
	if r["x"] != nil && int(r.number("columns")) != len(names) {
		return nil, fmt.Errorf("there are %v columns for %d names", r.number("columns"), len(names))
	}
	columns := make([]frame.Column, len(names))
	for j, name := range names {
		c := &columns[j]
		switch c.Name = name; x := r["x"].(type) {
		case []float64:
			c.Numbers = every(x, j, len(names))
		case []float32:
			c.Numbers = every(x, j, len(names))
		case []byte:
			c.Numbers = every(x, j, len(names))
		default:
			field := "column " + strconv.Itoa(j)
			c.Numbers, c.Texts = array[float64](r, field), array[string](r, field)
		}
	}
	return columns, nil
}

// every returns one column of a matrix.
func every[T byte | float32 | float64](x []T, column, columns int) []float64 {
	values := make([]float64, len(x)/columns)
	for i := range values {
		values[i] = float64(x[i*columns+column])
	}
	return values
}

// withColumn adds numbers to a table, under a name that no column has yet, which it returns.
// A table without names keeps none.
func withColumn(table *[]frame.Column, name string, values []float64) string {
	if !slices.ContainsFunc(*table, func(c frame.Column) bool { return c.Name != "" }) {
		*table = append(*table, frame.Column{Numbers: values})
		return strconv.Itoa(len(*table))
	}
	for strings.EqualFold(name, "none") || slices.ContainsFunc(*table, func(c frame.Column) bool { return spelling.NameKey(c.Name) == spelling.NameKey(name) }) {
		name += "_"
	}
	*table = append(*table, frame.Column{Name: name, Numbers: values})
	return name
}

// gammaOf returns scikit-learn's default: one over the number of columns, and for the rule "scale"
// also over the variance of all the matrix's entries.
func gammaOf(ctx context.Context, x *data.Rows, rule string) float64 {
	entries, columns := float64(x.Len())*float64(x.Columns()), float64(x.Columns())
	if rule != "scale" {
		return 1 / columns
	}
	// The squares are those within each row, and those of the rows' means.
	means, within := make([]float64, x.Len()), make([]float64, x.Len())
	_ = parallel.Ranges(ctx, x.Len(), 256, func(from, to int) error { // The fit reports an ended context.
		var buffer, centred []float64
		for i := from; i < to; i++ {
			centred = append(centred[:0], x.RowIn(&buffer, i).Value...)
			means[i] = floats.Sum(centred) / columns
			floats.AddConst(-means[i], centred)
			within[i] = linalg.Dot(centred, centred) + (columns-float64(len(centred)))*means[i]*means[i]
		}
		return nil
	})
	floats.AddConst(-stat.Mean(means, nil), means)
	squares := floats.Sum(within) + columns*floats.Dot(means, means)
	if squares == 0 {
		return 1
	}
	return min(entries/squares/columns, math.MaxFloat64)
}
