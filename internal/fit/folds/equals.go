package folds

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Equals returns for each row the first that equals it, or −1 if no other does. It returns nil if a sample shows too few such rows to matter.
func Equals(ctx context.Context, x *data.Rows) ([]int, error) {
	if x == nil {
		return nil, nil
	}
	// If a share s of n rows repeat others, a sample of k has at least s·k²/n that do.
	sample := Spaced(x.Len(), int(12*math.Sqrt(float64(x.Len()))))
	if _, repeats, err := equalsAmong(ctx, x, sample); err != nil || repeats < 4 {
		return nil, err
	}
	equals, _, err := equalsAmong(ctx, x, Every(x.Len()))
	return equals, err
}

func equalsAmong(ctx context.Context, x *data.Rows, rows []int) (equals []int, repeats int, err error) {
	hashes := make([]uint64, len(rows))
	err = parallel.Ranges(ctx, len(rows), 256, func(from, to int) error {
		var buffer []float64
		for i := from; i < to; i++ {
			hashes[i] = hash(x.RowIn(&buffer, rows[i]))
		}
		return nil
	})
	var buffers [2][]float64
	first := make(map[uint64]int, len(rows))
	equals = slices.Repeat([]int{-1}, len(rows))
	for i, row := range rows {
		earlier, seen := first[hashes[i]]
		if !seen {
			first[hashes[i]] = i
		} else if a, b := x.RowIn(&buffers[0], rows[earlier]), x.RowIn(&buffers[1], row); slices.Equal(a.Value, b.Value) && slices.Equal(a.Index, b.Index) {
			equals[i], equals[earlier] = earlier, earlier
			repeats++
		}
	}
	return equals, repeats, err
}
