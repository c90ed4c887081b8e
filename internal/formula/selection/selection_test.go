package selection_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/kernel"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// adapt fits a formula of one variable to some rows, and returns a function that projects later ones.
func adapt(formula string, x *data.Rows, weights []float64, scale data.Scale) (func(*data.Rows) [][]float64, error) {
	schema, scaled, err := data.Fit(x, weights, scale)
	if err != nil {
		return nil, err
	}
	k, schema, err := lang.Adapt(kernel.MustParse(formula), schema, scaled, weights)
	if err != nil {
		return nil, err
	}
	// What a model file holds is enough.
	k = must(lang.Resolve(kernel.MustParse(k.String()), must(dataset.DecodeSchema[data.Schema](must(dataset.SchemaOf(schema).AppendBinary(nil))))))
	p := must(selection.Of(k, expr.Variables(expr.Of(k))[0]))
	return func(x *data.Rows) (dense [][]float64) {
		projected := must(p.Rows(must(selection.Schema(k).Apply(x))))
		for i := range projected.Len() {
			row, values := projected.Row(i), make([]float64, projected.Columns())
			for at, v := range row.Value {
				values[row.Column(at)] = v
			}
			dense = append(dense, values)
		}
		return dense
	}, nil
}

func nonzero(row []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(row), func(v float64) bool { return math.Abs(v) < 1e-12 })
}

func TestEntriesOfATable(t *testing.T) {
	read := func(a, lat []float64, town, shop []string, schema *data.Schema) *data.Rows {
		return must(frame.Read(t.Context(), []frame.Column{
			{Name: "y", Numbers: a}, {Name: "Net Mass", Numbers: a}, {Name: "town", Texts: town}, {Name: "shop", Texts: shop},
			{Name: "lat", Numbers: lat}, {Name: "lon", Numbers: lat},
		}, data.ReadOptions{Target: "y", LatLon: []string{"lat", "lon"}, Schema: schema, KeepAll: true})).Rows
	}
	x := read([]float64{1, 5, 1, 5}, []float64{0, 10, 20, 30}, []string{"a", "b", "a", "b"}, []string{"p", "p", "q", "q"}, nil)
	schema, _, _ := data.Fit(x, nil, data.ScaleDefault)
	later := read([]float64{9}, []float64{45}, []string{"new"}, []string{"q"}, schema)
	for formula, want := range map[string][]float64{
		`t["net mass"]`:        {3},
		"t[2/3, scaled(2)/2]":  {3, 1.5},
		"chi2[2]":              {4.5},
		"periodic(1)[2]":       {9},
		"t[town/2]":            {0.5},
		"t[shop] + t[town]":    {1},
		"t[...] + t[2:3, 5:6]": {1},
		"t[3:4]":               {1, 1},
		"t[lat, lon]":          {0.5, 0.5, math.Sqrt(0.5)},
		"t[lat/2, lon/2]":      {0.25, 0.25, math.Sqrt(0.125)},
	} {
		project, err := adapt(formula, x, nil, data.ScaleDefault)
		if err != nil {
			t.Errorf("%s: %v", formula, err)
		} else if got := nonzero(project(later)[0]); len(got) != len(want) || !floats.EqualApprox(got, want, 1e-14) {
			t.Errorf("%s gives %v, want %v", formula, got, want)
		}
	}
	for formula, want := range map[string]string{
		"t[y]": "the target", "t[lat]": "select both", "t[lat/2, lon]": "same unit", "t[town - shop]": "cannot be added",
		"t[towm]": "did you mean town?", "t[7]": "from 1 to 6", "t[2*1e400]": "no finite value",
	} {
		if _, err := adapt(formula, x, nil, data.ScaleDefault); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", formula, err, want)
		}
	}
	if _, err := adapt("t[2/3]", x, nil, data.ScaleUnit); !strings.Contains(fmt.Sprint(err), "own values are lost") {
		t.Errorf("own values of unit rows: %v", err)
	}
}

// Whether training saw an index or not, a selection holds just the values at its own.
func TestRangesOfSparseRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(count int, step uint64) (rows []data.SparseRow) {
		for range count {
			var row data.SparseRow
			for index := step; index <= 120; index += step {
				if rng.IntN(3) == 0 {
					row.Index, row.Value = append(row.Index, index), append(row.Value, 1+rng.Float64())
				}
			}
			rows = append(rows, row)
		}
		return rows
	}
	x, later := must(data.FromSparse(draw(40, 2))), draw(8, 1)
	for formula, holds := range map[string]func(index uint64) bool{
		"manhattan":                   func(uint64) bool { return true },
		"r[3:9] + r[5:40]":            func(i uint64) bool { return 3 <= i && i <= 9 },
		"r[7, 20:99]":                 func(i uint64) bool { return i == 7 || 20 <= i && i <= 99 },
		"r[...] + r[1:10] + r[101:] ": func(i uint64) bool { return 10 < i && i <= 100 },
	} {
		for i, got := range must(adapt(formula, x, nil, data.ScaleNone))(must(data.FromSparse(later))) {
			var want []float64
			for at, index := range later[i].Index {
				if holds(index) {
					want = append(want, later[i].Value[at])
				}
			}
			if got = nonzero(got); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("%s, row %d: got %v, want %v", formula, i, got, want)
			}
		}
	}
}

func TestWarpsSpreadASkewedColumn(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{60, 3000} {
		var rows, copies [][]float64
		var weights []float64
		for i := range n {
			row := []float64{math.Exp(2 * rng.NormFloat64()), float64(i % 2)}
			rows, weights, copies = append(rows, row), append(weights, float64(1+i%3)), append(copies, slices.Repeat([][]float64{row}, 1+i%3)...)
		}
		rng.Shuffle(len(copies), func(i, j int) { copies[i], copies[j] = copies[j], copies[i] })
		x := must(data.FromSlices(copies))
		project := must(adapt("r[warp(1:2)/2]", must(data.FromSlices(rows)), weights, data.ScaleStandard))
		got, fromCopies := project(x), must(adapt("r[warp(1:2)/2]", x, nil, data.ScaleStandard))(x)

		// The definition, which the polyline meets at its knots and follows closely between them.
		var raw, want, warped []float64
		for i, row := range copies {
			raw, warped = append(raw, row[0]), append(warped, 2*got[i][0])
			if !floats.EqualApprox(got[i], fromCopies[i], 1e-9) || got[i][1] != row[1]/2 {
				t.Fatalf("n=%d: %v becomes %v by weights and %v by copies", n, row, got[i], fromCopies[i])
			}
		}
		sorted := slices.Sorted(slices.Values(raw))
		mean, deviation := stat.PopMeanStdDev(raw, nil)
		for _, v := range raw {
			below, _ := slices.BinarySearch(sorted, v)
			upTo, _ := slices.BinarySearch(sorted, math.Nextafter(v, math.Inf(1)))
			want = append(want, math.Sqrt(12)*float64(below+upTo)/2/float64(len(raw))+math.Asinh((v-mean)/deviation))
		}
		mean, deviation = stat.PopMeanStdDev(want, nil)
		floats.AddConst(-mean, want)
		floats.Scale(1/deviation, want)
		if miss := floats.Distance(warped, want, math.Inf(1)); !(miss < map[int]float64{60: 1e-9, 3000: 0.05}[n]) {
			t.Errorf("n=%d: the warp is off by %g", n, miss)
		}
		if far := project(must(data.FromSlices([][]float64{{1e9, 0}}))); 2*far[0][0] != slices.Max(warped) {
			t.Errorf("n=%d: a far value becomes %v", n, far)
		}
	}
}
