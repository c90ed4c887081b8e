package gram

import (
	"context"
	"math"
	"math/bits"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// condensed returns sparse rows that have the same dot products and distances, up to rounding.
// All the columns that only one row uses become a single column for that row.
// In text those are most of them.
func condensed(ctx context.Context, x *data.Rows) (*data.Rows, error) {
	// Bits for a million columns stay in the processor's cache, where a count for each would not.
	type word struct {
		used, shared uint64
		before       int32 // the shared columns in earlier words
	}
	words := make([]word, x.Columns()/64+1)
	for i := range x.Len() {
		for _, column := range x.Row(i).Index {
			w, bit := &words[column>>6], uint64(1)<<(column&63)
			w.used, w.shared = w.used|bit, w.shared|w.used&bit
		}
	}
	shared, private := 0, 0
	for k, w := range words {
		words[k].before = int32(shared)
		shared, private = shared+bits.OnesCount64(w.shared), private+bits.OnesCount64(w.used&^w.shared)
	}
	if private <= x.Len()+dataset.RowsOf(x).Entries()/16 {
		return x, nil
	}
	starts := make([]int, x.Len()+1)
	for i := range x.Len() {
		count := uint64(1)
		for _, column := range x.Row(i).Index {
			count += words[column>>6].shared >> (column & 63) & 1
		}
		starts[i+1] = starts[i] + int(count)
	}
	indices, values := pages.Make[int32](starts[x.Len()]), pages.Make[float64](starts[x.Len()])
	err := parallel.Ranges(ctx, x.Len(), 512, func(from, to int) error {
		for i := from; i < to; i++ {
			row, at, square := x.Row(i), starts[i], 0.0
			for k, column := range row.Index { // A private entry is overwritten by the next, which spares a branch.
				w, v := &words[column>>6], row.Value[k]
				isShared := w.shared >> (column & 63) & 1
				indices[at], values[at] = w.before+int32(bits.OnesCount64(w.shared&(1<<(column&63)-1))), v
				at, square = at+int(isShared), square+math.Float64frombits(math.Float64bits(v*v)&(isShared-1))
			}
			indices[at], values[at] = int32(shared+i), min(math.Sqrt(square), math.MaxFloat64)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data.FromCSR(shared+x.Len(), starts, indices, values)
}
