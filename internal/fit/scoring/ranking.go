package scoring

import (
	"cmp"
	"slices"
)

// mostLevels bounds the decision values that a ranking keeps apart.
const mostLevels = 1 << 18

// A ranking holds decision values with the weight of each of two classes at them.
type ranking struct {
	levels []level
	total  [2]float64
}

type level struct {
	value   float64
	weights [2]float64
}

func (r *ranking) add(class int, value, weight float64) {
	if len(r.levels) == mostLevels {
		r.merge(8.0 / mostLevels)
	}
	l := level{value: value}
	l.weights[class] = weight
	r.total[class] += weight
	r.levels = append(r.levels, l)
}

// merge sorts the levels and joins the equal ones. It also joins neighbours that together hold
// less than the given share of each class, which then count as ties.
func (r *ranking) merge(share float64) {
	slices.SortFunc(r.levels, func(a, b level) int { return cmp.Compare(a.value, b.value) })
	merged := r.levels[:min(1, len(r.levels))]
	for _, l := range r.levels[len(merged):] {
		last := &merged[len(merged)-1]
		sum := [2]float64{last.weights[0] + l.weights[0], last.weights[1] + l.weights[1]}
		if l.value == last.value || sum[0] <= share*r.total[0] && sum[1] <= share*r.total[1] {
			last.weights = sum
		} else {
			merged = append(merged, l)
		}
	}
	r.levels = merged
}

// area is the chance that a row of class 1 has a higher value than one of class 0, with half for a tie.
func (r *ranking) area() float64 {
	r.merge(0)
	var area, below float64
	for _, l := range r.levels {
		area += l.weights[1] * (below + l.weights[0]/2)
		below += l.weights[0]
	}
	return area / r.total[0] / r.total[1]
}
