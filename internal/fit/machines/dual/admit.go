package dual

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Most variables of a large working set never leave their bound, and their rows are never needed.
// So they wait behind barriers, with their gradients kept up to date, until they are among the worst violators.

// open sets up the block of a working set that has changed. It computes all its rows at once if most are sure to be needed.
func (p *subproblem[T]) open(ctx context.Context, r *run) error {
	if slices.Equal(p.rows.local, p.columns.local) {
		return nil
	}
	p.isPacked = false
	if len(r.working) < len(r.active) || len(p.rows.local) <= 2*firstSample && r.support() == 0 {
		if p.reset(p.rows); r.used&StoredMatrix != 0 && r.precision == gram.Single {
			return nil // a row is read as cheaply later
		}
		return p.fill(ctx, r)
	}
	if len(p.columns.local) > 0 || cap(p.earlier.values) > cap(p.values) {
		p.block, p.earlier = p.earlier, p.block
	}
	p.reset(p.rows)
	if err := p.inherit(ctx, r, &p.earlier, p.isFree); err != nil || p.held() > 0 || !r.allFree {
		return err
	}
	return p.fill(ctx, r)
}

// forget drops the blocks, but keeps their memory.
func (p *subproblem[T]) forget() {
	p.columns.clear()
	p.earlier.columns.clear()
}

// start fetches the rows of the free variables, and has the others wait unless their rows are at hand.
func (p *subproblem[T]) start(ctx context.Context, r *run) error {
	if err := p.open(ctx, r); err != nil {
		return err
	}
	p.entering, p.waiting = p.entering[:0], [2][2][]int32{}
	for k, span := range p.ranges {
		for i := span[0]; i < span[1]; i++ {
			switch {
			case p.has(i):
				p.diagonal[i] = p.row(i)[i]
			case p.isFree(i):
				p.entering = append(p.entering, i)
			case p.noRise[i] == 0:
				p.waiting[k][0], p.noRise[i] = append(p.waiting[k][0], int32(i)), p.barrier
			case p.noFall[i] == 0:
				p.waiting[k][1], p.noFall[i] = append(p.waiting[k][1], int32(i)), p.barrier
			}
		}
	}
	return p.enter(ctx, r)
}

// enter fetches the rows of the entering variables, and lets them move.
func (p *subproblem[T]) enter(ctx context.Context, r *run) error {
	if len(p.entering) == 0 {
		return nil
	}
	if !p.isPacked {
		if err := p.packed.Set(ctx, r.matrix, p.columns.matrix, r.memory.packedBytes()); err != nil {
			return err
		}
		p.isPacked = true
	}
	dst, rows := p.values[p.held()*len(p.slots):], make([]int, len(p.entering))
	for k, i := range p.entering {
		rows[k] = p.columns.matrix[i]
		p.add(i)
	}
	if err := p.packed.Block(ctx, dst, len(p.slots), rows); err != nil {
		return err
	}
	for _, i := range p.entering {
		p.diagonal[i] = p.row(i)[i]
		p.set(i, p.beta[i])
	}
	return nil
}

// admitAll ends all waiting.
func (p *subproblem[T]) admitAll(ctx context.Context, r *run) error {
	p.entering, p.waiting = p.entering[:0], [2][2][]int32{}
	for i := range p.slots {
		if !p.has(i) {
			p.entering = append(p.entering, i)
		}
	}
	return p.enter(ctx, r)
}

// admit lets in the worst of the waiting variables that violate by more than the tolerance, and than any that can move.
// It returns their number. If that is 0, the gap over all is within the tolerance once the gap over those that can move is.
func (p *subproblem[T]) admit(ctx context.Context, r *run, tolerance float64) (int, error) {
	p.entering = p.entering[:0]
	share := 3
	if entriesAreCostly(r.matrix) {
		share = 6
	}
	batch := simd.RoundUp(max(24, p.held()/share), simd.TileRows)
	for k, span := range p.ranges {
		waiting := &p.waiting[k]
		if len(waiting[0])+len(waiting[1]) == 0 {
			continue
		}
		lists := p.violators(r, waiting, p.worstMoving(span), tolerance)
		for side, list := range lists {
			for _, c := range best(list, max(batch/2, batch-len(lists[1-side]))) {
				p.entering, waiting[side][c.variable] = append(p.entering, int(waiting[side][c.variable])), -1
			}
			kept := 0
			for _, i := range waiting[side] {
				if waiting[side][kept] = i; i >= 0 {
					kept++
				}
			}
			waiting[side] = waiting[side][:kept]
		}
	}
	return len(p.entering), p.enter(ctx, r)
}

// worstMoving returns the greatest merits, for rising and for falling, among the variables of a range that can move.
// A merit is −g for rising and g for falling, so that a pair violates by the sum of its merits.
func (p *subproblem[T]) worstMoving(span [2]int) [2]float64 {
	rise, fall := -p.barrier, -p.barrier
	for _, i := range p.holders {
		if int(i) < span[0] || int(i) >= span[1] {
			continue
		}
		if up := -p.grad[i] - p.noRise[i]; up > rise {
			rise = up
		}
		if down := p.grad[i] - p.noFall[i]; down > fall {
			fall = down
		}
	}
	return [2]float64{float64(rise), float64(fall)}
}

// violators lists, by their places among the waiting of each side, those with more merit than any that can move,
// and that violate by more than the tolerance with the worst of the other side. The lists are in the run's memory.
func (p *subproblem[T]) violators(r *run, waiting *[2][]int32, moving [2]float64, tolerance float64) [2][]candidate {
	worst, lists := moving, [2][]candidate{r.candidates[:0], r.sample[:0]}
	for side, sign := range [2]float64{-1, 1} {
		list, count, floor, most := slices.Grow(lists[side], len(waiting[side]))[:len(waiting[side])], 0, moving[side], moving[side]
		for at, i := range waiting[side] {
			merit := sign * float64(p.grad[i])
			if list[count] = (candidate{merit, int32(at)}); merit > floor {
				count++
			}
			if merit > most {
				most = merit
			}
		}
		lists[side], worst[side] = list[:count], most
	}
	r.candidates, r.sample = lists[0], lists[1]
	for side, list := range lists {
		count := 0
		for _, c := range list {
			if list[count] = c; c.merit+worst[1-side] > tolerance {
				count++
			}
		}
		lists[side] = list[:count]
	}
	return lists
}
