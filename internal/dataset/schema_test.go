package dataset_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fit(x *data.Rows, weights []float64, scale data.Scale) (*data.Schema, *data.Rows) {
	schema, scaled, err := data.Fit(x, weights, scale)
	return must(schema, err), scaled
}

func spread[R data.Row | dataset.Row](row R, columns int) []float64 {
	r := data.Row(row)
	out := make([]float64, columns)
	for k, v := range r.Value {
		out[r.Column(k)] = v
	}
	return out
}

func flat(x *data.Rows) (all []float64) {
	for i := range x.Len() {
		all = append(all, spread(x.Row(i), x.Columns())...)
	}
	return all
}

// near allows for a few dozen roundings of numbers near 1.
func near(got, want []float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-13*(1+math.Abs(b)) })
}

func sparseOf(rows [][]float64) *data.Rows {
	sparse := make([]data.SparseRow, len(rows))
	for i, row := range rows {
		for j, v := range row {
			sparse[i] = data.SparseRow{Index: append(sparse[i].Index, uint64(j+1)), Value: append(sparse[i].Value, v)}
		}
	}
	return must(data.FromSparse(sparse))
}

func randomRows(rng *rand.Rand, n, columns int) [][]float64 {
	rows := make([][]float64, n)
	for i := range rows {
		for range columns {
			rows[i] = append(rows[i], float64(rng.IntN(2))*rng.NormFloat64())
		}
	}
	return rows
}

var scales = []data.Scale{data.ScaleNone, data.ScaleStandard, data.ScaleMinMax, data.ScaleUnit}

func TestScalingsByHand(t *testing.T) {
	// The columns: a quantity, 0/1, a constant.
	rows := [][]float64{{0, 1, 4}, {3, 0, 4}}
	for scale, want := range map[data.Scale][]float64{
		data.ScaleDefault:  {0, 1, 4, 3, 0, 4},
		data.ScaleStandard: {-1, 1, 0, 1, 0, 0},
		data.ScaleMinMax:   {0, 1, 0, 1, 0, 0},
		data.ScaleUnit:     {0, 1 / math.Sqrt(17), 4 / math.Sqrt(17), 0.6, 0, 0.8},
	} {
		for _, x := range []*data.Rows{must(data.FromSlices(rows)), sparseOf(rows)} {
			if _, scaled := fit(x, nil, scale); !near(flat(scaled), want) {
				t.Errorf("%v, sparse %v: got %v, want %v", scale, x.IsSparse(), flat(scaled), want)
			}
			if v := floats.Sum(dataset.RowsOf(x).Variances([]float64{1, 3})); !near([]float64{v}, []float64{10 * 3.0 / 16}) {
				t.Errorf("V = %v", v)
			}
		}
	}
}

func TestWeightsAreCopies(t *testing.T) {
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), 30, 5)
	rows[0][0] = 1e9 // of weight 0
	var weights []float64
	var copies []int
	for i := range rows {
		weights, copies = append(weights, float64(i%3)), append(copies, slices.Repeat([]int{i}, i%3)...)
	}
	for _, x := range []*data.Rows{must(data.FromSlices(rows)), sparseOf(rows)} {
		for _, scale := range scales {
			_, weighted := fit(x, weights, scale)
			_, repeated := fit(x.Select(copies), nil, scale)
			if !near(flat(weighted.Select(copies)), flat(repeated)) || !near(dataset.RowsOf(weighted).Variances(weights), dataset.RowsOf(repeated).Variances(nil)) {
				t.Errorf("%v, sparse %v: weights and copies differ", scale, x.IsSparse())
			}
		}
	}
}

func TestScalingIgnoresTheUnit(t *testing.T) {
	for _, unit := range []float64{1e-300, 1e-150, 1e150, 1e300} {
		for _, scale := range scales[1:] {
			_, want := fit(must(data.FromSlices([][]float64{{2, -3}, {5, 4}, {0, 0}})), nil, scale)
			_, got := fit(must(data.FromSlices([][]float64{{2 * unit, -3 * unit}, {5 * unit, 4 * unit}, {0, 0}})), nil, scale)
			if !near(flat(got), flat(want)) {
				t.Errorf("%v in units of %g: got %v, want %v", scale, unit, flat(got), flat(want))
			}
		}
	}
}

func withNames(x *data.Rows, names ...string) (*data.Rows, error) {
	var layout dataset.Layout
	for _, name := range names {
		layout.Columns = append(layout.Columns, dataset.Column{Name: name})
	}
	return dataset.WithLayout(x, layout)
}

func TestMatching(t *testing.T) {
	positional := must(data.FromSlices([][]float64{{1, 2}}))
	named := must(withNames(positional, "a", "Net Size"))
	sparse := func(index ...uint64) *data.Rows {
		return must(data.FromSparse([]data.SparseRow{{Index: index, Value: []float64{3, 5, 4}[:len(index)]}}))
	}
	wide := must(data.FromSlices([][]float64{{7, 8, 9}}))
	for name, c := range map[string]struct {
		trained, given *data.Rows
		want           string
	}{
		"by name":            {named, must(withNames(wide, " net size", "z", "a")), "[9 7]"},
		"a name is missing":  {named, must(withNames(wide, "a", "b", "c")), `"Net Size" is missing`},
		"by position":        {named, positional, "[1 2]"},
		"too many positions": {named, wide, "3 columns but the training rows had 2"},
		"unseen indices":     {sparse(2, 1<<40), sparse(1, 1<<40, 1<<50), "[0 5 5]"},
		"indices from 1":     {positional, sparse(2), "[0 3]"},
		"index 0":            {positional, sparse(0), "from 1 to 2"},
		"positions from 1":   {sparse(1, 3), wide, "[7 9 8]"},
		"positions from 0":   {sparse(0, 2), wide, "[7 9 8]"},
	} {
		schema, _ := fit(c.trained, nil, data.ScaleNone)
		x, err := schema.Apply(c.given)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(flat(x))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestSingleRowsMatchBatchesWithoutAllocating(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	rows, fresh := randomRows(rng, 20, 4), randomRows(rng, 10, 4)
	for _, x := range []*data.Rows{must(data.FromSlices(rows)), sparseOf(rows)} {
		for _, scale := range scales {
			schema, _ := fit(x, nil, scale)
			batch := must(schema.Apply(must(data.FromSlices(fresh))))
			var scratch dataset.Scratch
			for i, row := range fresh {
				sparse := data.SparseRow{Index: []uint64{1, 2, 3, 4}, Value: row}
				want := spread(batch.Row(i), 4)
				if !slices.Equal(spread(must(dataset.SchemaOf(schema).ApplyRow(row, &scratch)), 4), want) || !slices.Equal(spread(must(dataset.SchemaOf(schema).ApplySparse(sparse, &scratch)), 4), want) {
					t.Fatalf("%v, sparse %v: row %d differs", scale, x.IsSparse(), i)
				}
				if n := testing.AllocsPerRun(2, func() {
					must(dataset.SchemaOf(schema).ApplyRow(row, &scratch))
					must(dataset.SchemaOf(schema).ApplySparse(sparse, &scratch))
				}); n > 0 {
					t.Fatalf("%v: %v allocations", scale, n)
				}
			}
		}
	}
}

func TestUnchangedRowsAreNotCopied(t *testing.T) {
	x := must(data.FromSlices([][]float64{{1, 0}, {0, 1}}))
	if _, scaled := fit(x, nil, data.ScaleStandard); &scaled.Row(0).Value[0] != &x.Row(0).Value[0] {
		t.Error("copied")
	}
}

func placed(rows [][]float64, columns ...dataset.Column) *data.Rows {
	place := []dataset.Column{{Name: "lon", Kind: dataset.Longitude}, {Name: "lat", Kind: dataset.Latitude}}
	return must(dataset.WithLayout(must(data.FromSlices(rows)), dataset.Layout{Columns: append(place, columns...)}))
}

func TestLatLonAndStretching(t *testing.T) {
	x := placed([][]float64{{90, 0}, {0, 30}})
	schema, scaled := fit(x, nil, data.ScaleStandard)
	if want := []float64{1, 0, 0, 0, math.Sqrt(0.75), 0.5}; !near(flat(scaled), want) {
		t.Errorf("got %v, want %v", flat(scaled), want)
	}
	stretched := must(must(dataset.Stretched(schema, []float64{2, 1, 4})).Apply(x))
	if want := []float64{2, 0, 0, 0, math.Sqrt(0.75), 2}; !near(flat(stretched), want) {
		t.Errorf("got %v, want %v", flat(stretched), want)
	}
	if _, err := dataset.SchemaOf(schema).ApplyRow([]float64{0, 91}, nil); err == nil {
		t.Error("latitude 91 was accepted")
	}
}

// Two rows lie 2 apart in a standardised column, and so should lie √8 apart in a place.
func TestAPlaceCountsAsTwoColumnsInAnyRegion(t *testing.T) {
	for _, size := range []float64{1e-5, 0.01, 1, 40} {
		_, scaled := fit(placed([][]float64{{11, 48, 5}, {11 + size, 48 - size, 7}}, dataset.Column{Name: "h"}), nil, data.ScaleStandard)
		if got := floats.Distance(scaled.Row(0).Value, scaled.Row(1).Value, 2); !(math.Abs(got*got-12) < 1e-6) {
			t.Errorf("%g degrees: the squared distance is %v", size, got*got)
		}
	}
}

func TestConstantColumnsAreIgnoredUnlessUnsupervised(t *testing.T) {
	tenth := 0.1
	single := float64(math.Nextafter32(1, 2))
	x := must(data.FromSlices([][]float64{{1, 202301, 0, 1, 0.3, 1}, {3, 202301, 0, 1, tenth + 0.2, single}}))
	for scale, want := range map[data.Scale][]float64{data.ScaleStandard: {1, 0, 0, 1, 0, 0}, data.ScaleMinMax: {1, 0, 0, 0, 0, 0}} {
		fitted, _ := fit(x, nil, scale)
		schema, fresh := must(dataset.DecodeSchema[data.Schema](must(dataset.SchemaOf(fitted).AppendBinary(nil)))), []float64{3, 202307, 1, 0, 0.5, 2}
		if got := must(dataset.SchemaOf(schema).ApplyRow(fresh, nil)).Value; !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", scale, got, want)
		}
		if got := must(dataset.SchemaOf(dataset.Unsupervised(schema)).ApplyRow(fresh, nil)).Value; got[1] != 6 || !near(got[4:5], []float64{0.2}) {
			t.Errorf("%v, unsupervised: got %v", scale, got)
		}
	}
	if _, scaled := fit(must(data.FromSlices([][]float64{{1e15}, {1e15 + 2}})), nil, data.ScaleStandard); !near(flat(scaled), []float64{-1, 1}) {
		t.Errorf("large whole numbers became %v", flat(scaled))
	}
}

func TestHeldOutRowsHaveNoPartInAFill(t *testing.T) {
	x := must(dataset.WithMissing(must(data.FromSlices([][]float64{{1}, {0}, {3}, {100}, {0}})), [][]int32{nil, {0}, nil, nil, {0}}))
	_, weighted := fit(x, []float64{1, 1, 1, 0, 0}, data.ScaleNone)
	schema, _ := fit(x.Select([]int{0, 1, 2}), nil, data.ScaleNone)
	held := must(schema.Apply(must(dataset.DecodeRows[data.Rows](must(dataset.RowsOf(x.Slice(3, 5)).AppendBinary(nil))))))
	if got := fmt.Sprint(flat(weighted), flat(held)); got != "[1 2 3 100 2] [100 2]" {
		t.Errorf("got %s", got)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	x := must(data.FromSlices([][]float64{{1}, {2}}))
	weigh := func(w ...float64) error { _, _, err := data.Fit(x, w, 0); return err }
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"rows[1] has 2 values":   second(data.FromSlices([][]float64{{1}, {2, 3}})),
		"element [1][0] is NaN":  second(data.FromFlat(2, 1, []float64{1, math.NaN()})),
		"do not make":            second(data.FromFlat(1<<62, 4, nil)),
		"index 2 follows 2":      second(data.FromSparse([]data.SparseRow{{Index: []uint64{2, 2}, Value: []float64{1, 1}}})),
		"2 names for 1":          second(withNames(x, "a", "b")),
		"weight of row 2":        weigh(1, -1),
		"every weight is 0":      weigh(0, 0),
		"matrix is nil":          second(data.FromMatrix((*mat.Dense)(nil))),
		"rows are nil":           second(new(data.Schema).Apply(nil)),
		"indices ascend":         second(data.FromCSR(3, []int{0, 2}, []int32{2, 1}, []float64{1, 1})),
		"element [1][0] is +Inf": second(data.FromBlocks(1, []float32{1}, []float32{float32(math.Inf(1))})),
		"1 weights for 2":        weigh(1),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func sameRows(a, b *data.Rows) bool {
	same := a.Len() == b.Len() && a.Columns() == b.Columns() && reflect.DeepEqual(dataset.RowsOf(a).Layout(), dataset.RowsOf(b).Layout())
	var buffer []float64
	for i := 0; same && i < a.Len(); i++ {
		same = reflect.DeepEqual(a.RowIn(&buffer, i), b.Row(i)) && reflect.DeepEqual(a.Select([]int{i}).Row(0), b.Row(i))
	}
	return same
}

func encodings() (rows, schemas [][]byte) {
	table := must(dataset.WithLayout(must(data.FromSlices([][]float64{{0.1, 1}, {7, 0}})), dataset.Layout{
		Columns: []dataset.Column{{Name: "a"}, {Name: "c", Kind: dataset.Indicator, Category: "p"}},
		Header:  []string{"a", "c", "y"}, Target: "y", Missing: data.MissingMean, Scale: data.ScaleStandard,
	}))
	for _, x := range []*data.Rows{
		table, must(data.FromSlices([][]float64{{0, 255}})), must(data.FromSlices([][]float64{{256, -0.5}})),
		must(data.FromSparse([]data.SparseRow{{}, {Index: []uint64{0, 1 << 63}, Value: []float64{1e300, 2}}})),
	} {
		schema, _ := fit(x, nil, data.ScaleDefault)
		rows, schemas = append(rows, must(dataset.RowsOf(x).AppendBinary(nil))), append(schemas, must(dataset.SchemaOf(schema).AppendBinary(nil)))
		if !sameRows(must(dataset.DecodeRows[data.Rows](rows[len(rows)-1])), x) || !reflect.DeepEqual(must(dataset.DecodeSchema[data.Schema](schemas[len(schemas)-1])), schema) {
			panic(fmt.Sprintf("%+v does not come back", x))
		}
	}
	return rows, schemas
}

func TestBinaryFormsAreCompactAndChecked(t *testing.T) {
	rows, schemas := encodings()
	for k := range rows {
		for n := range len(rows[k]) {
			if _, err := dataset.DecodeRows[data.Rows](rows[k][:n]); err == nil {
				t.Errorf("rows %d: %d bytes were enough", k, n)
			}
		}
		for n := range len(schemas[k]) {
			if _, err := dataset.DecodeSchema[data.Schema](schemas[k][:n]); err == nil {
				t.Errorf("schema %d: %d bytes were enough", k, n)
			}
		}
	}
	if got := len(rows[2]) - len(rows[1]); got != 2*(4-1) {
		t.Errorf("two float32 values take %d bytes more than two bytes", got)
	}
}

func FuzzDecode(f *testing.F) {
	rows, schemas := encodings()
	for k := range rows {
		f.Add(rows[k], schemas[k])
	}
	f.Fuzz(func(t *testing.T, rows, schema []byte) {
		x, rowsErr := dataset.DecodeRows[data.Rows](rows)
		s, schemaErr := dataset.DecodeSchema[data.Schema](schema)
		if rowsErr != nil || schemaErr != nil || x.Len() > 1000 || x.Columns() > 1000 || dataset.SchemaOf(s).Inputs() > 1000 {
			return
		}
		if scaled, err := s.Apply(x); err == nil {
			if _, err := dataset.DecodeRows[data.Rows](must(dataset.RowsOf(scaled).AppendBinary(nil))); err != nil {
				t.Fatalf("the scaled rows break their invariants: %v", err)
			}
		}
	})
}
