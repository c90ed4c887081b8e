package dual

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
)

// A coordinate is what coordinate descent needs of one variable, in one place.
type coordinate struct {
	beta, lower, upper float64
	linear, inverse    float64 // p, and the reciprocal of the curvature
	row, variable      int32
}

// coordinateDescent is for a linear kernel, where a step on one variable costs only a dot
// product (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008). The groups' sums are held by an
// augmented Lagrangian, and restored exactly at the end. It stops when the gap seems to be within the
// target, or for good when that has stopped falling, and leaves every row set aside.
func (r *run) coordinateDescent(ctx context.Context, target float64) error {
	r.used |= CoordinateDescent
	plane := r.matrix.Plane()
	defer plane.Release(r.Rows)
	for row, c := range r.coefficient {
		if c != 0 {
			plane.Add(r.Rows[row], c)
		}
	}
	penalty := r.typicalDiagonal() / 4
	all := make([]coordinate, len(r.beta))
	for v, beta := range r.beta {
		row := r.row(v)
		all[v] = coordinate{beta, r.Lower[v], r.Upper[v], r.linearScale * r.Linear[v], 1 / (r.scale[row]*r.scale[row] + penalty), int32(r.Rows[row]), int32(v)}
	}

	rng := rand.New(rand.NewPCG(1, uint64(len(all))))
	var excess [2]float64
	list, mark, since := all, math.Inf(1), 0
	for gap := math.Inf(1); gap > target && r.useCoordinates && ctx.Err() == nil; {
		rng.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		settled, least, greatest := gap/2, 0.0, 0.0
		kept := 0
		for i := range list {
			plane.Expect(int(list[min(i+2, len(list)-1)].row))
			list[kept], list[i] = list[i], list[kept]
			c := &list[kept]
			kept++
			group := r.group(int(c.variable))
			g := plane.At(int(c.row)) + c.linear - r.targetLevels[group] + penalty*excess[group]
			if g >= 0 && c.beta <= c.lower || g <= 0 && c.beta >= c.upper {
				if math.Abs(g) > settled {
					kept--
				}
				continue
			}
			least, greatest = min(least, g), max(greatest, g)
			beta := min(max(c.beta-g*c.inverse, c.lower), c.upper)
			plane.Add(int(c.row), beta-c.beta)
			excess[group], c.beta = excess[group]+(beta-c.beta), beta
		}
		list, gap = list[:kept], greatest-least
		for group, e := range excess {
			r.targetLevels[group] -= penalty * e
			gap += penalty * math.Abs(e)
		}
		since += len(list) + 16
		if gap < mark/2 {
			mark, since = gap, 0
		}
		r.useCoordinates = since <= 3*len(all)
	}

	for _, c := range all {
		r.beta[c.variable] = c.beta
	}
	r.adopt(excess)
	return ctx.Err()
}

// adopt takes over a β that was written in place, whose groups' sums are off by the given amounts. It leaves every row set aside.
func (r *run) adopt(excess [2]float64) {
	split := cmp.Or(r.Split, len(r.beta))
	for group, span := range [][2]int{{0, split}, {split, len(r.beta)}} {
		from, to := span[0], span[1]
		RestoreSum(r.beta[from:to], r.Lower[from:to], r.Upper[from:to], excess[group])
	}
	for v, beta := range r.beta {
		r.set(v, beta)
	}
	r.working = r.working[:0]
	r.restart(r.precision)
}

// typicalDiagonal returns the mean of K[i][i].
func (r *run) typicalDiagonal() (mean float64) {
	for _, scale := range r.scale {
		mean += scale * scale / float64(len(r.scale))
	}
	return mean
}
