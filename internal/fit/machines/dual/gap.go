package dual

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// An extreme holds a group's least gradient that can rise, and its greatest that can fall.
// It also counts the free variables, and adds up their gradients.
type extreme struct {
	least, greatest float64
	free            int
	sum             float64
}

type extremes [2]extreme

func (e extremes) gap() float64 {
	return max(0, e[0].greatest-e[0].least, e[1].greatest-e[1].least)
}

// middle is the best guess at the level of the group's free variables.
func (e extreme) middle() float64 {
	switch up, down := e.least < math.Inf(1), e.greatest > math.Inf(-1); {
	case up && down:
		return e.least/2 + e.greatest/2
	case up:
		return e.least
	case down:
		return e.greatest
	}
	return 0
}

func (e extremes) free() int { return e[0].free + e[1].free }

// levels returns the mean gradient of each group's free variables, or the best guess if it has none.
func (e extremes) levels() (levels [2]float64) {
	for group, own := range e {
		if levels[group] = own.middle(); own.free > 0 {
			levels[group] = own.sum / float64(own.free)
		}
	}
	return levels
}

// spans returns where each group lies among the active variables, which are in order.
func (r *run) spans() [2][2]int {
	split := len(r.active)
	if r.Split > 0 {
		split, _ = slices.BinarySearch(r.active, int32(r.Split))
	}
	return [2][2]int{{0, split}, {split, len(r.active)}}
}

// scan fills rise and fall for the active variables, and returns their extremes.
// A pessimistic scan takes each gradient at the worst that rounding allows.
func (r *run) scan(pessimistic bool) (result extremes) {
	r.rise, r.fall = simd.Resize(r.rise, len(r.active)), simd.Resize(r.fall, len(r.active))
	output, linear, noRise, noFall := r.output, r.Linear, r.noRise, r.noFall
	for group, span := range r.spans() {
		active := r.active[span[0]:span[1]]
		rise, fall := r.rise[span[0]:][:len(active)], r.fall[span[0]:][:len(active)]
		mostRise, mostFall, free, sum := math.Inf(-1), math.Inf(-1), 0, 0.0
		for i, v := range active {
			row := int(v)
			if row >= len(output) {
				row -= len(output)
			}
			g := output[row] + r.linearScale*linear[v]
			up, down := -g-noRise[v], g-noFall[v]
			var isFree uint64 // The sums take no branch, which would be mispredicted.
			if math.Float64bits(noRise[v]+noFall[v]) == 0 {
				isFree = 1
			}
			free, sum = free+int(isFree), sum+math.Float64frombits(math.Float64bits(g)&-isFree)
			if pessimistic {
				up, down = up+r.errorBound(row), down+r.errorBound(row)
			}
			rise[i], fall[i] = up, down
			if up > mostRise {
				mostRise = up
			}
			if down > mostFall {
				mostFall = down
			}
		}
		result[group] = extreme{-mostRise, mostFall, free, sum}
	}
	return result
}

// levels scans for the levels of the groups, and the number of free variables.
func (r *run) levels() (levels [2]float64, free int) {
	e := r.scan(false)
	return e.levels(), e.free()
}
