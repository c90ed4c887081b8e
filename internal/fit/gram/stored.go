package gram

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// stored is a source that reads a symmetric matrix of n rows.
type stored[T Float] struct {
	row      func(i int) []T
	n        int
	routines *simd.Routines[T]
	offset   T     // that each value lacks
	places   []int // in that matrix, of each of the source's rows; nil if they are the same
}

// rowsOf returns the rows of a square whose values lie one after another.
func rowsOf[T Float](n int, values []T) func(i int) []T {
	return func(i int) []T { return values[i*n:][:n] }
}

// lookedUp returns the matrix of the kernel precomputed, or nil for any other.
func lookedUp(p *points) source {
	leaf := expr.Of(p.kernel)
	if leaf.Op() != expr.Precomputed {
		return nil
	}
	matrix, places := leaf.Matrix(), make([]int, p.count)
	for i, s := range p.views[0].stats {
		places[i] = int(s.length)
	}
	if matrix.Single != nil {
		return &stored[float32]{row: matrix.Single, n: matrix.Len, routines: simd.For[float32](p.level), places: places}
	}
	return &stored[float64]{row: matrix.Double, n: matrix.Len, routines: simd.For[float64](p.level), places: places}
}

func (s *stored[T]) placesOf(rows indices) indices {
	if s.places == nil {
		return rows
	}
	places := make([]int, rows.len())
	for i := range places {
		places[i] = s.places[rows.at(i)]
	}
	return listed(places, 0)
}

func gather[D, T Float](ctx context.Context, s *stored[T], dst []D, stride int, rows, columns indices) error {
	rows, columns = s.placesOf(rows), s.placesOf(columns)
	return parallel.Ranges(ctx, rows.len(), max(1, encodeValues/8/max(1, columns.len())), func(from, to int) error {
		for i := from; i < to; i++ {
			row, out := s.row(rows.at(i)), dst[i*stride:][:columns.len()]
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

// multiply adds up the rows that by symmetry are the columns asked for. It reads them whole, unless few entries are wanted.
func (s *stored[T]) multiply(ctx context.Context, _ Precision, dst []float64, rows, columns indices, v [][]float64) error {
	rows, columns = s.placesOf(rows), s.placesOf(columns)
	picks, sums := 32*rows.len() < s.n, make([]float64, s.n)
	for output, weights := range v {
		if picks {
			s.sumEntries(sums, rows, columns, weights)
		} else if err := s.sumRows(ctx, sums, columns, weights); err != nil {
			return err
		}
		shared := float64(s.offset) * floats.Sum(weights)
		for i := range rows.len() {
			at := i
			if !picks {
				at = rows.at(i)
			}
			dst[i*len(v)+output] += sums[at] + shared
		}
	}
	return ctx.Err()
}

func (s *stored[T]) sumRows(ctx context.Context, sums []float64, rows indices, weights []float64) error {
	return parallel.Ranges(ctx, s.n, max(2048, simd.RoundUp(s.n/parallel.Threads(ctx)+1, simd.Block)), func(from, to int) error {
		clear(sums[from:to])
		sum := s.routines.RowSum(sums[from:to])
		for j, weight := range weights {
			sum.Add(weight, s.row(rows.at(j))[from:])
		}
		sum.Flush()
		return nil
	})
}

// sumEntries is [stored.sumRows] for some entries of each row.
func (s *stored[T]) sumEntries(sums []float64, entries, rows indices, weights []float64) {
	clear(sums[:entries.len()])
	for j, weight := range weights {
		row := s.row(rows.at(j))
		for i := range entries.len() {
			sums[i] += weight * float64(row[entries.at(i)])
		}
	}
}

func (s *stored[T]) diagonal(i int) float64 {
	if s.places != nil {
		i = s.places[i]
	}
	return float64(s.row(i)[i])
}

func (s *stored[T]) entryCost(Precision) float64 { return 0.05 * float64(simd.Size[T]()) }
