package gram

import (
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

// condensed returns rows that have the same dot products and distances, up to rounding.
// If x is sparse, all the columns that only one row uses become a single column for that row.
// In text those are most of them.
func condensed(x *data.Rows) *data.Rows {
	if !x.IsSparse() {
		return x
	}
	places := pages.Make[int32](x.Columns())
	for i := range x.Len() {
		for _, column := range x.Row(i).Index {
			places[column]++
		}
	}
	shared, private := 0, 0
	for column, users := range places {
		if places[column] = -1; users > 1 {
			places[column], shared = int32(shared), shared+1
		} else {
			private += int(users)
		}
	}
	if private <= x.Len()+dataset.RowsOf(x).Entries()/16 {
		return x
	}
	entries := dataset.RowsOf(x).Entries() - private + x.Len()
	starts, indices, values := make([]int, 1, x.Len()+1), pages.Make[int32](entries)[:0], pages.Make[float64](entries)[:0]
	for i := range x.Len() {
		row, square := x.Row(i), 0.0
		for k, v := range row.Value {
			if place := places[row.Index[k]]; place >= 0 {
				indices, values = append(indices, place), append(values, v)
			} else {
				square += v * v
			}
		}
		indices, values = append(indices, int32(shared+i)), append(values, min(math.Sqrt(square), math.MaxFloat64))
		starts = append(starts, len(values))
	}
	out, _ := data.FromCSR(shared+x.Len(), starts, indices, values) // There are fewer columns than before.
	return out
}
