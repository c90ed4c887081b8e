package dual

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// An extreme holds a group's least gradient that can rise, and its greatest that can fall.
type extreme struct{ least, greatest float64 }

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
		mostRise, mostFall := math.Inf(-1), math.Inf(-1)
		for i, v := range active {
			row := int(v)
			if row >= len(output) {
				row -= len(output)
			}
			g := output[row] + r.linearScale*linear[v]
			up, down := -g-noRise[v], g-noFall[v]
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
		result[group] = extreme{-mostRise, mostFall}
	}
	return result
}

// levels returns the mean gradient of each group's free variables, or the best guess if it has none,
// and how many are free.
func (r *run) levels() (levels [2]float64, free int) {
	e := r.scan(false)
	for group, span := range r.spans() {
		sum, count := 0.0, 0
		for _, v := range r.active[span[0]:span[1]] {
			if r.isFree(int(v)) {
				sum, count = sum+r.gradient(int(v)), count+1
			}
		}
		levels[group] = e[group].middle()
		if count > 0 {
			levels[group] = sum / float64(count)
		}
		free += count
	}
	return levels, free
}
