package gram

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// stored is a source that holds its symmetric matrix.
type stored[T Float] struct {
	values   []T
	n        int
	routines *simd.Routines[T]
	offset   T // that each value lacks
}

func gather[D, T Float](ctx context.Context, s *stored[T], dst []D, stride int, rows, columns indices) error {
	return parallel.Ranges(ctx, rows.len(), max(1, encodeValues/max(1, columns.len())), func(from, to int) error {
		for i := from; i < to; i++ {
			row, out := s.values[rows.at(i)*s.n:][:s.n], dst[i*stride:][:columns.len()]
			if columns.list == nil {
				for j, v := range row[columns.from:columns.to] {
					out[j] = D(v + s.offset)
				}
				continue
			}
			for j, column := range columns.list[columns.from:columns.to] {
				out[j] = D(row[column] + s.offset)
			}
		}
		return nil
	})
}

func (s *stored[T]) block32(ctx context.Context, dst []float32, stride int, rows, columns indices) error {
	return gather(ctx, s, dst, stride, rows, columns)
}

func (s *stored[T]) block64(ctx context.Context, dst []float64, stride int, rows, columns indices) error {
	return gather(ctx, s, dst, stride, rows, columns)
}

// multiply adds up whole rows, which by symmetry are the columns asked for.
func (s *stored[T]) multiply(ctx context.Context, _ Precision, dst []float64, rows, columns indices, v [][]float64) error {
	sums := make([]float64, s.n)
	for output, weights := range v {
		err := parallel.Ranges(ctx, s.n, 2048, func(from, to int) error {
			clear(sums[from:to])
			for j, weight := range weights {
				s.routines.Axpy(sums[from:to], weight, s.values[columns.at(j)*s.n+from:])
			}
			return nil
		})
		if err != nil {
			return err
		}
		shared := float64(s.offset) * floats.Sum(weights)
		for i := range rows.len() {
			dst[i*len(v)+output] += sums[rows.at(i)] + shared
		}
	}
	return nil
}

func (s *stored[T]) diagonal(i int) float64 { return float64(s.values[i*s.n+i]) }

func (s *stored[T]) entryCost(Precision) float64 { return 0.05 * float64(simd.Size[T]()) }
