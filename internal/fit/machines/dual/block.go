package dual

import (
	"cmp"
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A block is the kernel matrix among the places of a working set. It holds only the rows that it was asked for.
type block[T gram.Float] struct {
	columns rowSet // the row of each place
	values  []T
	slots   []int32 // for each place, where among the values its row lies, or −1
	holders []int32 // the place of each row among the values
}

func (b *block[T]) held() int          { return len(b.holders) }
func (b *block[T]) has(place int) bool { return b.slots[place] >= 0 }
func (b *block[T]) row(place int) []T  { return b.slot(int(b.slots[place])) }
func (b *block[T]) slot(i int) []T     { return b.values[i*len(b.slots):][:len(b.slots)] }

// reset empties the block, and gives it other places.
func (b *block[T]) reset(columns rowSet) {
	n := len(columns.local)
	b.columns = rowSet{append(b.columns.local[:0], columns.local...), append(b.columns.matrix[:0], columns.matrix...)}
	b.values, b.slots, b.holders = simd.Resize(b.values, n*n), append(b.slots[:0], slices.Repeat([]int32{-1}, n)...), b.holders[:0]
}

// add makes room for the row of a place.
func (b *block[T]) add(place int) {
	b.slots[place], b.holders = int32(b.held()), append(b.holders, int32(place))
}

// placesOf returns for each row a place that it has in the block, with its values if possible, or −1. It counts the latter.
func (b *block[T]) placesOf(r *run, rows []int32) (places []int32, missing int) {
	for place, row := range b.columns.local {
		if r.placeOf[row] == 0 || b.has(place) {
			r.placeOf[row] = int32(place) + 1
		}
	}
	places = make([]int32, len(rows))
	for i, row := range rows {
		if places[i] = r.placeOf[row] - 1; places[i] < 0 {
			missing++
		}
	}
	for _, row := range b.columns.local {
		r.placeOf[row] = 0
	}
	return places, missing
}

// fill computes every row of an empty block, by symmetry where that pays.
func (b *block[T]) fill(ctx context.Context, r *run) error {
	for place := range b.slots {
		b.add(place)
	}
	if single, ok := any(b.values).([]float32); ok && r.precision == gram.Double {
		return r.fillRounded(ctx, single, b.columns.matrix)
	}
	return gram.Symmetric(ctx, r.matrix, b.values, b.held(), b.columns.matrix)
}

// inherit gives an empty block the wanted rows that an earlier one holds, and computes only their new columns.
// It does nothing unless that is faster than computing them anew.
func (b *block[T]) inherit(ctx context.Context, r *run, earlier *block[T], wanted func(place int) bool) error {
	const gatherCost = 0.3 // nanoseconds, about
	places, missing := earlier.placesOf(r, b.columns.local)
	n := len(places)
	if missing > 0 && r.narrow || r.matrix.EntryCost(r.precision)*float64(n-missing) <= gatherCost*float64(n) {
		return nil
	}
	var heirs, rows, added, columns []int
	for i, place := range places {
		if place < 0 {
			added, columns, places[i] = append(added, i), append(columns, b.columns.matrix[i]), 0
		} else if earlier.has(int(place)) && (missing == 0 || wanted(i)) {
			heirs, rows = append(heirs, i), append(rows, b.columns.matrix[i])
			b.add(i)
		}
	}
	if missing > 0 && len(rows) > 0 {
		var err error
		if single, ok := any(b.values).([]float32); ok && r.used&RowCache != 0 && r.cache != nil {
			err = r.cache.block(ctx, &r.shelf, single, n, rows, columns) // The look at the new rows has just computed these.
		} else {
			err = gram.Block(ctx, r.matrix, b.values, n, rows, columns)
		}
		if err != nil {
			return err
		}
	}
	return parallel.Ranges(ctx, len(heirs), 1+(1<<17)/n, func(from, to int) error {
		computed := make([]T, missing)
		for _, i := range heirs[from:to] {
			source, row := earlier.row(int(places[i])), b.row(i)[:len(places)]
			copy(computed, row)
			for j, place := range places {
				row[j] = source[place]
			}
			for k, j := range added {
				row[j] = computed[k]
			}
		}
		return nil
	})
}

// addProduct adds to the rows' outputs the part of K[rows][columns]·weights that the block holds, and returns the rest of the columns and weights.
func (b *block[T]) addProduct(ctx context.Context, r *run, rows, columns rowSet, weights []float64) (rest rowSet, restWeights []float64, err error) {
	places, missing := b.placesOf(r, rows.local)
	if missing > 0 || 4*(len(places)+simd.ScanBlock) < len(b.slots) {
		return columns, weights, nil
	}
	sources, _ := b.placesOf(r, columns.local)
	for j, place := range sources {
		if place < 0 || !b.has(int(place)) {
			r.addRow(&rest, int(columns.local[j]))
			sources[j], restWeights = -1, append(restWeights, weights[j])
		}
	}
	sums, routines := make([]float64, len(b.slots)), simd.For[T](level)
	err = parallel.Ranges(ctx, len(sums), 4096, func(from, to int) error {
		sum := routines.RowSum(sums[from:to])
		for j, place := range sources {
			if place >= 0 {
				sum.Add(weights[j], b.row(int(place))[from:])
			}
		}
		sum.Flush()
		return nil
	})
	r.sums = simd.Resize(r.sums, len(places))
	for i, place := range places {
		r.sums[i] = sums[place]
	}
	return rest, restWeights, cmp.Or(err, r.addSums(rows))
}
