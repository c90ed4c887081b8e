package dataset_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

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

func TestStraysAreLeftOutOfTheDefaultScalingOnly(t *testing.T) {
	const n = 100
	var values, ordinary []float64
	for i := range n {
		// The columns have one stray, a code on both sides, too many of a code, and a rare exception to a constant.
		row := []float64{float64(i), float64(i % 7), float64(i % 5), 0}
		for j, stray := range map[int]float64{0: 1e20, 1: float64(2*(i%2)-1) * 9999, 2: -9999, 3: 50} {
			if i == 13 || j == 1 && i%50 == 0 || j == 2 && i%10 == 0 {
				row[j] = stray
			}
		}
		if values = append(values, row...); i != 13 {
			ordinary = append(ordinary, row[0])
		}
	}
	x := must(dataset.WithLayout(must(data.FromFlat(n, 4, values)), dataset.Layout{
		Columns: []dataset.Column{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}, Scale: data.ScaleStandard,
	}))
	var totals, shard dataset.Totals
	for from := 0; from < n; from += 10 {
		var batch dataset.Totals
		err := batch.Add(dataset.RowsOf(x.Slice(from, from+10)), nil)
		if err := errors.Join(err, shard.UnmarshalBinary(must(batch.MarshalBinary())), totals.Merge(&shard)); err != nil {
			t.Fatal(err)
		}
	}
	whole, scaled, err := dataset.Fit(dataset.RowsOf(x), nil, data.ScaleDefault)
	if err != nil {
		t.Fatal(err)
	}
	mean, deviation := stat.PopMeanStdDev(ordinary, nil)
	for _, s := range []*dataset.Schema{whole, must(totals.Schema(data.ScaleDefault))} {
		shift, spread := s.Scaling()
		variances, _ := totals.Variances(s)
		if got := fmt.Sprint(s.Strays()); got != `[1e+20 in column "a" -9999 in column "b"]` ||
			!near([]float64{shift[0], spread[0]}, []float64{mean, deviation}) || !near(variances, scaled.Variances(nil)) {
			t.Errorf("%s are left out of %v and %v, which give the variances %v and %v", got, shift, spread, variances, scaled.Variances(nil))
		}
	}
	if shift, _ := must(totals.Schema(data.ScaleStandard)).Scaling(); !near([]float64{shift[0] / 1e18}, []float64{1}) {
		t.Errorf("the standard scaling has the mean %v", shift[0])
	}
}
