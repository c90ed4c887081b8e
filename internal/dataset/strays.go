package dataset

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// A stray is a value such as −9999 or the date 9999-12-31: it is its column's least or greatest, at most strayShare of
// the rows have it, and it lies more than strayGap times the width of the other values away from them.
// Counted in the column's deviation, it would squeeze all of those into a point.
const strayShare, strayGap = 0.05, 10

// An ends describes a column in three parts, which merge exactly however far apart they lie.
type ends struct{ low, inner, high summary }

func (a ends) merged(b ends) ends {
	out := ends{inner: a.inner.merged(b.inner)}
	parts := [...]summary{a.low, a.high, b.low, b.high}
	all := parts[0].merged(parts[1]).merged(parts[2]).merged(parts[3])
	for _, part := range parts {
		switch part.mean {
		case all.low:
			out.low = out.low.merged(part)
		case all.high:
			out.high = out.high.merged(part)
		default:
			out.inner = out.inner.merged(part)
		}
	}
	return out
}

// core describes the column without its strays, and returns one of them if there are any.
func (a ends) core() (core summary, stray float64, ok bool) {
	most := strayShare * (a.low.weight + a.inner.weight + a.high.weight)
	isStray := func(end, rest summary) bool {
		width := rest.high - rest.low
		// Beside values that are nearly always the same, the exceptions are what the column has to say.
		varies := !rest.isRounding() && width > 0 && rest.deviation > width/20
		return varies && end.weight <= most && max(rest.low-end.mean, end.mean-rest.high) > strayGap*width
	}
	switch upper, lower := a.inner.merged(a.high), a.inner.merged(a.low); {
	case isStray(a.low, a.inner) && isStray(a.high, a.inner):
		return a.inner, a.low.mean, true
	case isStray(a.low, upper):
		return upper, a.low.mean, true
	case isStray(a.high, lower):
		return lower, a.high.mean, true
	}
	return summary{}, 0, false
}

// findEnds parts some columns of the rows, given the summaries of all.
func (x *Rows) findEnds(columns []int, summaries []summary, weights []float64) []ends {
	parts := make([]ends, len(columns))
	sums := make([]struct{ origin, sum, squares float64 }, len(columns)) // of the inner values, less the first
	for c, j := range columns {
		parts[c] = ends{low: constant(summaries[j].low, 0), high: constant(summaries[j].high, 0)}
	}
	var buffer []float64
	for i := 0; i < x.count && len(columns) > 0; i++ {
		row, w, complete := x.RowIn(&buffer, i), WeightOf(weights, i), x.MissingIn(i) == nil
		for c := 0; c < len(columns) && w > 0; c++ {
			p, s, v := &parts[c], &sums[c], row.At(columns[c])
			switch {
			case !complete && math.IsNaN(x.at(i, columns[c])):
			case v == p.low.mean:
				p.low.weight += w
			case v == p.high.mean:
				p.high.weight += w
			case p.inner.weight == 0:
				p.inner, s.origin = constant(v, w), v
			default:
				p.inner.low, p.inner.high, p.inner.weight = min(p.inner.low, v), max(p.inner.high, v), p.inner.weight+w
				s.sum, s.squares = s.sum+w*(v-s.origin), s.squares+w*(v-s.origin)*(v-s.origin)
			}
		}
	}
	for c, s := range sums {
		if inner := &parts[c].inner; inner.low < inner.high {
			offset := s.sum / inner.weight
			inner.mean, inner.binary = s.origin+offset, inner.low == 0 && inner.high == 1 && math.Abs(s.sum) == s.squares
			if variance := s.squares/inner.weight - offset*offset; variance > 0 && variance <= math.MaxFloat64 {
				inner.deviation = math.Sqrt(variance)
			} else { // The squares have left the range of float64, and the column is not judged.
				parts[c] = ends{}
			}
		}
	}
	return parts
}

// CoreVariances is [Rows.Variances] without each column's strays.
func (x *Rows) CoreVariances(weights []float64) []float64 {
	summaries, variances := x.summarize(weights), make([]float64, x.columns)
	var graded []int
	for j, c := range summaries {
		if variances[j] = c.deviation * c.deviation; !c.binary && (!x.IsSparse() || x.layout.hasStrays) {
			graded = append(graded, j)
		}
	}
	for c, parts := range x.findEnds(graded, summaries, weights) {
		if core, _, ok := parts.core(); ok {
			variances[graded[c]] = core.deviation * core.deviation
		}
	}
	return variances
}

// dropStrays takes them out of the columns' means and deviations, but not out of their ranges.
// It returns one for each column that has any.
func (t *Totals) dropStrays(columns []summary) map[int]float64 {
	strays := map[int]float64{}
	for c, j := range t.layout.withMedians()[:len(t.ends)] {
		if core, stray, ok := t.ends[c].core(); ok && t.layout.kind(j) != Latitude && t.layout.kind(j) != Longitude {
			core.low, core.high = columns[j].low, columns[j].high
			columns[j], strays[j] = core, stray
		}
	}
	if len(strays) == 0 {
		return nil
	}
	return strays
}

// Strays names the values that the scaling has left out of their columns' means and deviations.
func (s *Schema) Strays() (named []string) {
	for _, j := range slices.Sorted(maps.Keys(s.strays)) {
		value := fmt.Sprint(s.strays[j])
		if s.layout.kind(j) == Time {
			value = calendar.Format(s.strays[j], false)
		}
		named = append(named, value+" in "+s.describe(j))
	}
	return named
}
