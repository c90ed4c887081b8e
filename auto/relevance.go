package auto

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// effects returns, for each field, how far the fit to the last batch moves when a row takes that field from
// another row, as a mean square. That is Sobol's total effect, which a length alone does not tell.
func (b *batch[T]) effects(ctx context.Context, h *hyperparameters) ([]float64, error) {
	const mostRows, mostProducts = 200, 1e8
	n, effects := b.alpha.Rows, make([]float64, len(h.effects))
	count := min(n, mostRows, max(8, int(mostProducts/float64(len(effects)*n*(b.clouds[0].points.Columns+8)))))
	alpha := linalg.NewMatrix[float64](b.alpha.Columns, n)
	linalg.Transpose(alpha, 1, b.alpha)
	plain := b.outputs(h, alpha.Vectors(), count, -1)
	return effects, parallel.For(ctx, len(effects), func(f int) error {
		for o, moved := range b.outputs(h, alpha.Vectors(), count, f) {
			effects[f] += math.Pow(floats.Distance(moved, plain[o], 2), 2) / float64(count)
		}
		return nil
	})
}

// outputs evaluates the fit at some rows of the batch, with one field swapped or, for −1, none.
func (b *batch[T]) outputs(h *hyperparameters, alpha [][]float64, count, swapped int) [][]float64 {
	n, width := b.alpha.Rows, simd.RoundUp(b.alpha.Rows, simd.Block)
	sums, bands := linalg.Vectors(len(alpha), count), linalg.NewMatrix[T](3, bandRows*width)
	for t := range terms {
		c := &b.clouds[t]
		queries := linalg.NewMatrix[T](count, c.points.Columns)
		for i := range count {
			own := i * n / count
			copy(queries.Row(i), c.points.Row(own))
			for j, f := range c.fields {
				if f == swapped {
					queries.Row(i)[j] = c.points.Row((own + n/2 + i) % n)[j]
				}
			}
		}
		term := linalg.Vectors(len(alpha), count)
		for top := 0; top < count; top += bandRows {
			c.evaluate(bands.Row(0), bands.Row(1), bands.Row(2), queries, top)
			values := linalg.Matrix[T]{Rows: min(bandRows, count-top), Columns: n, Stride: width, Data: bands.Row(0)}
			values.AddProducts(linalg.Parts(term, top, count), alpha)
		}
		for o := range sums {
			floats.AddScaled(sums[o], h.amplitude(t), term[o])
		}
	}
	return sums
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
