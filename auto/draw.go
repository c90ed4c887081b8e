package auto

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// clusters is the number of groups of near neighbours in a batch.
const clusters = 4

// draw picks the rows of a batch. Those of a rare class are likelier, so that it has some to learn from.
//
// Random rows lie much farther apart than the rows of a large table do. Later batches therefore also hold a few
// clusters of near neighbours, which show the kernel at the distances that it will predict from.
func (s *search) draw(ctx context.Context, h *hyperparameters, size int, done float64) ([]int, error) {
	n := len(s.weights)
	if size >= n {
		return folds.Every(n), nil
	}
	waits := make([]float64, n) // The shortest are a weighted sample without replacement (Efraimidis and Spirakis).
	for i := range waits {
		waits[i] = s.rng.ExpFloat64() / s.target.appeal(i)
	}
	if done > 0.3 && n > 6*size {
		distances, err := s.distances(ctx, h, least(waits, clusters))
		if err != nil {
			return nil, err
		}
		for _, from := range distances {
			for _, i := range least(from, size*6/10/clusters) {
				waits[i] = 0
			}
		}
	}
	return least(waits, size), nil
}

// least returns the positions of the smallest values.
func least(values []float64, count int) []int {
	const probes = 200
	// A bound from a sample spares sorting them all.
	sample := folds.Pick(values, folds.Spaced(len(values), probes))
	slices.Sort(sample)
	var positions []int
	for rank := 8 + 2*count*len(sample)/len(values); len(positions) < count; rank *= 2 {
		positions = positions[:0]
		for i, v := range values {
			if rank >= len(sample) || v <= sample[rank] {
				positions = append(positions, i)
			}
		}
	}
	order.By(positions, func(i *int) uint64 { return order.Key(values[*i]) })
	return positions[:count]
}

// distances returns the squared distance of each warped row from each of some, up to a constant. Each field has
// the largest of its scales.
func (s *search) distances(ctx context.Context, h *hyperparameters, centres []int) (distances [clusters][]float64, err error) {
	v := s.views[0]
	squares, pulls := make([]float64, v.Columns()), make([][clusters]float64, v.Columns())
	for j, f := range v.field {
		for t := range terms {
			scale := h.scale(t, f) / v.size[f]
			squares[j] = max(squares[j], scale*scale)
		}
	}
	for c, centre := range centres {
		row := v.RowIn(new([]float64), centre)
		for k, value := range row.Value {
			pulls[row.Column(k)][c] = 2 * squares[row.Column(k)] * value
		}
		distances[c] = make([]float64, v.Len())
	}
	return distances, parallel.Ranges(ctx, v.Len(), 2048, func(from, to int) error {
		var buffer []float64
		for i := from; i < to; i++ {
			var own, a, b, c, d float64 // in registers, which an array would not be
			row := v.RowIn(&buffer, i)
			for k, value := range row.Value {
				j := row.Column(k)
				pull := &pulls[j]
				own, a, b, c, d = own+squares[j]*value*value, a+pull[0]*value, b+pull[1]*value, c+pull[2]*value, d+pull[3]*value
			}
			pulled := [...]float64{a, b, c, d}
			for k := range clusters {
				distances[k][i] = own - pulled[k]
			}
		}
		return nil
	})
}
