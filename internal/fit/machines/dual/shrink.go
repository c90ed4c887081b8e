package dual

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// An epoch starts when some rows are set aside. To bring their outputs up to date,
// only the rows that have moved since need to be summed over.
type epoch struct {
	aside       []int32
	sharedError float64  // at its start
	changes     []change // one for each row that moved during it
}

type change struct {
	row    int32
	before float64 // the coefficient
}

// note records the coefficient that a row had before it changed.
func (r *run) note(row int, before float64) {
	if n := int32(len(r.epochs)); n > 0 && r.notedIn[row] != n {
		e := &r.epochs[n-1]
		r.notedIn[row], e.changes = n, append(e.changes, change{int32(row), before})
	}
}

// upTo returns the numbers from 0 to n−1.
func upTo(n int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

// activate makes the given variables, which are in order, the active ones.
// It sets aside the rows that they do not need, and recalls those that they do.
func (r *run) activate(ctx context.Context, variables []int32) (err error) {
	missing := 0
	for _, v := range variables {
		if row := r.row(int(v)); !r.marks[row] {
			r.marks[row] = true
			missing++
		}
	}
	var aside []int32
	for _, row := range r.activeRows.local {
		if r.marks[row] {
			missing--
		} else {
			aside = append(aside, row)
		}
	}
	if missing > 0 {
		err = r.unshrink(ctx)
	}
	if missing > 0 || len(variables) > len(r.active) {
		r.uncached, r.caching = 0, false
	}
	r.active = variables
	r.activeRows.clear()
	for _, v := range variables {
		if row := r.row(int(v)); r.marks[row] {
			r.marks[row] = false
			r.addRow(&r.activeRows, row)
		}
	}
	if len(aside) > 0 {
		r.epochs = append(r.epochs, epoch{aside: aside, sharedError: r.sharedError})
	} else if len(r.activeRows.local) == len(r.Rows) {
		r.epochs = nil
		clear(r.notedIn)
	}
	return err
}

// unshrink brings up to date the outputs of the marked rows that are set aside.
func (r *run) unshrink(ctx context.Context) error {
	support := r.support()
	var changed []int32
	var wanted, anew rowSet
	then, listed := slices.Clone(r.coefficient), make([]bool, len(r.Rows))
	for i := range slices.Backward(r.epochs) {
		e := &r.epochs[i]
		for _, c := range e.changes {
			then[c.row] = c.before
			if !listed[c.row] {
				listed[c.row], changed = true, append(changed, c.row)
			}
		}
		wanted.clear()
		into := &wanted
		if 8*len(changed) >= 7*support { // one sum from nothing serves all such epochs
			into = &anew
		}
		e.aside = slices.DeleteFunc(e.aside, func(row int32) bool {
			if r.marks[row] {
				r.addRow(into, int(row))
			}
			return r.marks[row]
		})
		if len(wanted.local) == 0 {
			continue
		}
		r.moved.clear()
		r.moves = r.moves[:0]
		for _, row := range changed {
			if move := r.coefficient[row] - then[row]; move != 0 {
				r.addRow(&r.moved, int(row))
				r.moves = append(r.moves, move)
			}
		}
		rowError := r.errorOfSum(r.precision, r.moved, r.moves) - (r.sharedError - e.sharedError)
		for _, row := range wanted.local {
			r.rowError[row] += rowError
		}
		if err := r.addProduct(ctx, r.precision, wanted, r.moved, r.moves); err != nil {
			return err
		}
	}
	return r.recompute(ctx, r.precision, anew)
}

// restart sets every row aside with no output, and goes on in the given precision.
func (r *run) restart(precision gram.Precision) {
	r.precision, r.active, r.sharedError, r.narrow = precision, nil, 0, false
	r.single.forget()
	r.activeRows.clear()
	clear(r.output)
	clear(r.rowError)
	clear(r.notedIn)
	first := epoch{aside: upTo(len(r.Rows))}
	for row, c := range r.coefficient {
		if c != 0 {
			first.changes = append(first.changes, change{row: int32(row)})
		}
	}
	// The second epoch keeps later changes from hiding those zeros.
	r.epochs = []epoch{first, {}}
}

// unshrinkingIsCheap reports whether recalling every row would cost little beside the descent so far.
func (r *run) unshrinkingIsCheap() bool {
	since, cost := 0, 0.0
	for _, e := range slices.Backward(r.epochs) {
		since = max(since, len(e.changes))
		cost += float64(since) * float64(len(e.aside))
	}
	return cost > 0 && r.spent > 3*cost
}

// shrink follows a scan. It sets aside the variables that lie at a bound, with a gradient beyond
// the extremes so that no partner could move them, if they are more than the given share.
func (r *run) shrink(ctx context.Context, e extremes, share float64) error {
	if r.zigzags && len(r.working) < len(r.active) {
		// Many rounds lie ahead, whose extremes are set by a few outliers. A variable that is set aside too soon costs less than those rounds.
		const reach = 0.6
		for group, level := range e.levels() {
			e[group].least, e[group].greatest = level+reach*(e[group].least-level), level+reach*(e[group].greatest-level)
		}
	}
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
