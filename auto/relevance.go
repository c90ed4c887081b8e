package auto

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// effects returns, for each field, how far the fit to the last batch moves when a row takes that field from
// another row, as a mean square. That is Sobol's total effect, which a length alone does not tell.
func (b *batch) effects(ctx context.Context, fields int, h *hyperparameters) ([]float64, error) {
	const mostRows, mostProducts = 200, 1e8
	n, effects := b.alpha.Rows, make([]float64, fields)
	count := min(n, mostRows, max(8, int(mostProducts/float64(fields*n*(b.points[0].Columns()+8)))))
	// outputs evaluates the fit at some rows of the batch, with one field swapped or, for −1, none.
	outputs := func(swapped int) (linalg.Matrix[float64], error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		sums, values, all := linalg.NewMatrix[float64](count, b.alpha.Columns), linalg.NewMatrix[float64](count, n), kernelmatrix.Span(0, n+count)
		for t, term := range terms {
			x, rows := b.points[t], make([][]float64, count)
			for i := range rows {
				own := i * n / count
				rows[i] = append(rows[i], x.Row(own).Value...)
				for j, f := range b.fields[t] {
					if f == swapped {
						rows[i][j] = x.Row((own + n/2 + i) % n).Value[j]
					}
				}
			}
			queries, err := data.FromSlices(rows)
			if err != nil {
				return sums, err
			}
			matrix, err := gram.New(ctx, term.value, data.Concat(x, queries))
			if err == nil {
				err = kernelmatrix.Blocks[float64](ctx, matrix)(values, all[n:], all[:n])
			}
			for _, row := range values.Vectors() {
				floats.Scale(h.amplitude(t), row)
			}
			if err == nil {
				err = linalg.Mul(ctx, sums, values, b.alpha)
			}
			if err != nil {
				return sums, err
			}
		}
		return sums, nil
	}
	plain, err := outputs(-1)
	for f := 0; f < fields && err == nil; f++ {
		var moved linalg.Matrix[float64]
		moved, err = outputs(f)
		for i, row := range moved.Vectors() {
			effects[f] += math.Pow(floats.Distance(row, plain.Row(i), 2), 2) / float64(count)
		}
	}
	return effects, err
}

// relevance returns each of the table's columns with its share of the effects.
func (d *design) relevance(h *hyperparameters) map[string]float64 {
	const none = 1e-12 // of the target's variance
	shares, total := map[string]float64{}, max(floats.Sum(h.effects), none)
	for f, field := range d.fields {
		shares[field.name] += h.effects[f] / total
	}
	return shares
}
