package dataset_test

import (
	"errors"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

func TestTotalsOfBatchesMatchTheWhole(t *testing.T) {
	made := func(x *data.Rows, err error) *data.Rows {
		if err != nil {
			t.Fatal(err)
		}
		return x
	}
	table := func(categories []string, rows ...[]float64) *data.Rows {
		var columns []dataset.Column
		for _, c := range categories {
			columns = append(columns, dataset.Column{Name: "colour", Kind: dataset.Indicator, Category: c})
		}
		return made(dataset.WithLayout(made(data.FromSlices(rows)), dataset.Layout{Columns: append(columns, dataset.Column{Name: "size"})}))
	}
	sparse := []data.SparseRow{
		{Index: []uint64{2, 9}, Value: []float64{1, 5}}, {Index: []uint64{9}, Value: []float64{7}}, {Index: []uint64{4, 9, 11}, Value: []float64{3, -1, 2}},
	}
	for name, c := range map[string][3]*data.Rows{
		"indices": {made(data.FromSparse(sparse[:2])), made(data.FromSparse(sparse[2:])), made(data.FromSparse(sparse))},
		"categories": {
			table([]string{"b", "c"}, []float64{1, 0, 1e9 + 1}, []float64{0, 1, 1e9 + 4}), table([]string{"a"}, []float64{1, 1e9}),
			table([]string{"a", "b", "c"}, []float64{0, 1, 0, 1e9 + 1}, []float64{0, 0, 1, 1e9 + 4}, []float64{1, 0, 0, 1e9}),
		},
	} {
		weights := []float64{1, 2, 5}
		var totals, second, restored dataset.Totals
		err := errors.Join(totals.Add(dataset.RowsOf(c[0]), weights[:2]), second.Add(dataset.RowsOf(c[1]), weights[2:]))
		saved, _ := second.MarshalBinary()
		if err := errors.Join(err, restored.UnmarshalBinary(saved), totals.Merge(&restored)); err != nil {
			t.Fatal(name, err)
		}
		got, gotErr := totals.Schema(data.ScaleStandard)
		want, scaled, err := data.Fit(c[2], weights, data.ScaleStandard)
		if err := errors.Join(gotErr, err); err != nil {
			t.Fatal(name, err)
		}
		variances, _ := totals.Variances(got)
		gotShift, gotSpread := got.Scaling()
		shift, spread := dataset.SchemaOf(want).Scaling()
		if !floats.EqualApprox(slices.Concat(gotShift, gotSpread, variances), slices.Concat(shift, spread, dataset.RowsOf(scaled).Variances(weights)), 1e-7) {
			t.Errorf("%s: got %v / %v, want %v / %v", name, gotShift, gotSpread, shift, spread)
		}
		if keys := slices.Concat(dataset.RowsOf(c[0]).Keys(1), dataset.RowsOf(c[1]).Keys(1)); !slices.Equal(keys, dataset.RowsOf(c[2]).Keys(1)) || keys[0] == keys[1] {
			t.Errorf("%s: keys %v in batches and %v whole", name, keys, dataset.RowsOf(c[2]).Keys(1))
		}
		if totals.Add(dataset.RowsOf(made(data.FromFlat(1, 1, []float64{1}))), nil) == nil {
			t.Errorf("%s: other columns were accepted", name)
		}
	}
}
