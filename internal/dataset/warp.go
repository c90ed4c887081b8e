package dataset

import (
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/order"
)

const (
	// A warp has a knot at every value if there are few, and otherwise at quantiles and at even steps of asinh.
	fewValues, quantileKnots, evenKnots = 100, 64, 32
	// warpedTogether bounds the columns that are copied out of the rows at once.
	warpedTogether = 16
)

// A warp is a rising polyline that is constant beyond its ends. Without knots it is the identity.
type warp struct{ knots, values []float64 }

// Warp returns the polyline that takes scaled coordinate j to a nearly uniform one of mean 0 and variance 1, and
// is constant beyond its ends. It has no knots for a coordinate that is best left as it is, such as a category's.
// It reports false unless [Warped] has fitted it. The slices must not be changed.
func (s *Schema) Warp(j int) (knots, values []float64, ok bool) {
	w, ok := s.warps[j]
	return w.knots, w.values, ok || !s.takesWarp(j)
}

func (s *Schema) takesWarp(j int) bool {
	kind := s.layout.kind(j)
	return j < s.inputs && kind != Embedding && kind != Latitude && kind != Longitude && kind != Indicator &&
		(s.layout.Columns == nil || s.layout.Columns[j].Category == "")
}

// Warped returns a schema that has a warp for each of some coordinates. Those that it lacks are fitted to
// the scaled rows, where a row of weight k counts k times and nil weights are all 1.
func Warped[S ~schemaFields, R ~rowsFields](schema *S, coordinates []int, rows *R, weights []float64) *S {
	s, x := SchemaOf(schema), RowsOf(rows)
	coordinates = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(coordinates))), func(j int) bool {
		_, _, ok := s.Warp(j)
		return ok
	})
	if len(coordinates) == 0 {
		return schema
	}
	out := *s
	out.warps = map[int]warp{}
	maps.Copy(out.warps, s.warps)
	var buffer []float64
	for some := range slices.Chunk(coordinates, warpedTogether) {
		columns := make([][]weighted, len(some))
		for c := range columns {
			columns[c] = make([]weighted, 0, x.Len())
		}
		for i := range x.Len() {
			row, w := x.RowIn(&buffer, i), WeightOf(weights, i)
			for c := 0; c < len(some) && w > 0; c++ {
				columns[c] = append(columns[c], weighted{row.At(some[c]), w})
			}
		}
		for c, j := range some {
			out.warps[j] = fitWarp(columns[c])
		}
	}
	return recast[S](&out)
}

type weighted struct{ value, weight float64 }

// standardiser returns the map to mean 0 and variance 1 for some ascending values that are not all equal.
func standardiser(column []weighted) func(float64) float64 {
	var total, mean, variance float64
	unit := column[len(column)-1].value/2 - column[0].value/2 // so that no square overflows
	for _, c := range column {
		total += c.weight
	}
	for _, c := range column {
		mean += c.weight / total * c.value
	}
	for _, c := range column {
		apart := (c.value - mean) / unit
		variance += c.weight / total * (apart * apart)
	}
	deviation := math.Sqrt(variance)
	return func(v float64) float64 { return (v - mean) / unit / deviation }
}

// fitWarp averages two maps of variance near 1: the mid-rank, which spreads crowded values, and the
// asinh of the standard score, which keeps gaps and tails.
func fitWarp(column []weighted) (w warp) {
	order.By(column, func(c *weighted) uint64 { return order.Key(c.value) })
	distinct, total := column[:0], 0.0
	for _, c := range column {
		if last := len(distinct) - 1; last >= 0 && distinct[last].value == c.value {
			distinct[last].weight += c.weight
		} else {
			distinct = append(distinct, c)
		}
		total += c.weight
	}
	last := len(distinct) - 1
	if last < 1 || last == 1 && distinct[0].value == 0 && distinct[1].value == 1 {
		return w
	}
	score := standardiser(distinct)
	low, high := math.Asinh(score(distinct[0].value)), math.Asinh(score(distinct[last].value))
	below, step := 0.0, 0
	for i, c := range distinct {
		even := math.Asinh(score(c.value))
		nextStep := int((even - low) / (high - low) * evenKnots)
		holdsQuantile := int(below*quantileKnots/total) < int((below+c.weight)*quantileKnots/total)
		if last < fewValues || i == 0 || i == last || nextStep > step || holdsQuantile {
			w.knots, w.values = append(w.knots, c.value), append(w.values, math.Sqrt(12)*((below+c.weight/2)/total-0.5)+even)
		}
		below, step = below+c.weight, nextStep
	}
	for i, k := 0, 0; i <= last; i++ {
		if distinct[i].value > w.knots[k+1] {
			k++
		}
		distinct[i].value = w.values[k] + (distinct[i].value-w.knots[k])/(w.knots[k+1]-w.knots[k])*(w.values[k+1]-w.values[k])
	}
	score = standardiser(distinct)
	for k, v := range w.values {
		w.values[k] = score(v)
	}
	return w
}

func (s *Schema) appendWarps(b []byte) []byte {
	for _, j := range slices.Sorted(maps.Keys(s.warps)) {
		b = appendNumbers(appendNumbers(appendCount(b, j), s.warps[j].knots), s.warps[j].values)
	}
	return b
}

// warps reads to the end.
func (d *decoder) warps(inputs int) map[int]warp {
	if len(d.rest) == 0 {
		return nil
	}
	warps := map[int]warp{}
	for len(d.rest) > 0 && !d.bad {
		j, w := d.upTo(inputs-1), warp{d.numbers(), d.numbers()}
		d.require(len(w.knots) == len(w.values) && len(w.knots) != 1 && slices.IsSorted(w.knots) && len(slices.Compact(slices.Clone(w.knots))) == len(w.knots))
		warps[j] = w
	}
	return warps
}
