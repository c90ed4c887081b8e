package dual

import "context"

// shrink follows a survey. It sets aside the variables that lie at a bound, with a gradient beyond
// the extremes so that no partner could move them, if they are more than the given share.
func (r *run) shrink(ctx context.Context, e extremes, share float64) error {
	settled := 0
	for group, span := range r.spans() {
		rise, fall := r.rise[span[0]:span[1]], r.fall[span[0]:span[1]]
		for i := range rise {
			settled += e[group].settles(rise[i], fall[i])
		}
	}
	if float64(settled) <= share*float64(len(r.active)) {
		return nil
	}
	kept := 0
	for i, v := range r.active {
		r.active[kept], r.rise[kept], r.fall[kept] = v, r.rise[i], r.fall[i]
		kept += 1 - e[r.group(int(v))].settles(r.rise[i], r.fall[i])
	}
	return r.activate(ctx, r.active[:kept])
}

// settles returns 1 for a settled variable and 0 for another, without a branch.
func (e extreme) settles(rise, fall float64) int {
	var stays, remains int
	if rise < -e.greatest {
		stays = 1
	}
	if fall < e.least {
		remains = 1
	}
	return stays & remains
}
