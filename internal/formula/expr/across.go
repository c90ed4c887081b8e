package expr

import (
	"math"
	"slices"
)

// Across returns the value where each variable sees the two vectors that rows returns for it.
func (f *Float) Across(rows func(leaf Node) (x, y []float64)) float64 {
	values := map[Node]Node{}
	for _, leaf := range Variables(f.limits.root) {
		x, y := rows(leaf)
		p := Between(x, y)
		v := map[Op]float64{T: p.T, R: p.R, S: p.S, Theta: p.Theta}
		for i := range x {
			v[Manhattan], v[Overlap] = v[Manhattan]+math.Abs(x[i]-y[i]), v[Overlap]+min(x[i], y[i])
			if x[i] != y[i] {
				v[Chi2] += (x[i] - y[i]) * (x[i] - y[i]) / (x[i] + y[i])
			}
		}
		if slices.Equal(x, y) {
			v[Same] = 1
		}
		values[leaf] = Decimal(v[leaf.Op()])
	}
	return Substitute(f.limits.root, values).Value()
}
