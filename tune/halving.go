package tune

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	leastSample = 600 // rows in a round on a sample
	leastKept   = 4   // cells after such a round
	finalists   = 3   // cells that go on from one fold to all
)

// A halving scores cells by successive halving (Jamieson and Talwalkar, 2016). Rounds on a sixteenth and on a quarter
// of the rows each keep the best third, and the last fold of all rows then picks the finalists. More rows can favour other
// values than a sample does, so it ends with a local search, which gives the neighbours of the best cell another chance.
type halving struct {
	*validation
	grids []*Grid
	// first has the predictions for the last fold of each cell that got so far, and their score.
	first map[*Cell]*attempt
}

type attempt struct {
	machines.Outcome
	Score
}

// loss ranks a failure last.
func (a *attempt) loss() float64 {
	if a.Err != nil {
		return math.Inf(1)
	}
	return a.Score.loss()
}

// halves reports whether dropping cells can save much.
func (v *validation) halves(cells []*Cell) bool {
	return v.Rows.Len() >= 4*leastSample && len(cells) > 2*finalists && v.split.Count > 1
}

func (v *validation) halve(ctx context.Context, grids []*Grid, all []*Cell) (err error) {
	h, cells := &halving{v, grids, map[*Cell]*attempt{}}, all
	for _, c := range cells {
		c.Dropped = true
	}
	for i, share := range []int{16, 4} {
		if v.Rows.Len() >= share*leastSample {
			if cells, err = h.onSample(resource.Stage(ctx, 0.15*float64(i), 0.15*float64(i+1)), cells, share); err != nil {
				return err
			}
		}
	}
	if err := h.onLastFold(resource.Stage(ctx, 0.3, 0.5), cells); err != nil {
		return err
	}
	if err := h.finish(resource.Stage(ctx, 0.5, 0.85), h.leaders(cells, h.first, finalists)); err != nil {
		return err
	}
	ctx = resource.Stage(ctx, 0.85, 0.85)
	for {
		best := bestOf(all)
		if best == nil { // What did well on part of the rows fails on all, so nothing can be ruled out.
			return v.score(ctx, all)
		}
		near := h.neighbours(best)
		if err := h.onLastFold(ctx, near); err != nil {
			return err
		}
		// One fold cannot tell apart two scores that differ by much less than the folds do.
		near = slices.DeleteFunc(near, func(c *Cell) bool { return h.first[c].loss() > h.first[best].loss()+best.Spread/2 })
		if len(near) == 0 {
			estimate(all)
			return nil
		}
		if err := h.finish(ctx, near); err != nil {
			return err
		}
	}
}

// onSample returns the cells that do best on one row in so many. Each kernel keeps one at least.
func (h *halving) onSample(ctx context.Context, cells []*Cell, share int) ([]*Cell, error) {
	sample, err := h.deal(nil, folds.Options{Count: share})
	if err != nil {
		return nil, err
	}
	_, rows := sample.Rows(0)
	attempts, err := h.try(ctx, cells, rows, h.split.Select(rows))
	if err != nil || !slices.ContainsFunc(cells, func(c *Cell) bool { return attempts[c].Err == nil }) {
		return cells, ctx.Err() // A sample can be unfit where all rows are not.
	}
	kept := h.leaders(cells, attempts, max(leastKept, (len(cells)+2)/3))
	for _, g := range h.grids {
		own := slices.DeleteFunc(slices.Clone(g.Cells), func(c *Cell) bool { return attempts[c] == nil })
		kept = append(kept, h.leaders(own, attempts, 1)...)
	}
	compare(cells, attempts)
	return slices.DeleteFunc(slices.Clone(cells), func(c *Cell) bool { return !slices.Contains(kept, c) }), nil
}

// leaders returns the given number of best cells, and those that cost nothing more, in their order.
func (h *halving) leaders(cells []*Cell, attempts map[*Cell]*attempt, count int) []*Cell {
	ranked := slices.Clone(cells)
	slices.SortStableFunc(ranked, func(a, b *Cell) int { return cmp.Compare(attempts[a].loss(), attempts[b].loss()) })
	return h.including(cells, ranked[:min(count, len(ranked))])
}

// including returns those of the cells that are chosen, or that share the work of a chosen one.
func (h *halving) including(cells, chosen []*Cell) []*Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c *Cell) bool {
		return !slices.ContainsFunc(chosen, func(o *Cell) bool { return o == c || h.settingsAreFree && o.Kernel == c.Kernel })
	})
}

// compare notes how far each cell lies behind the leader of a round.
func compare(cells []*Cell, attempts map[*Cell]*attempt) {
	leader := slices.MinFunc(cells, func(a, b *Cell) int { return cmp.Compare(attempts[a].loss(), attempts[b].loss()) })
	for _, c := range cells {
		if c.Dropped {
			c.Err, c.leader, c.Score = attempts[c].Err, leader, attempts[c].Score
			c.Value, c.Spread = c.Value-attempts[leader].Value, 0
		}
	}
}

// estimate gives each dropped cell the score of its round's leader, less the distance by which it lay behind.
func estimate(cells []*Cell) {
	best := bestOf(cells)
	var settle func(c *Cell) float64
	settle = func(c *Cell) float64 {
		if leader := c.leader; c.Dropped && leader != nil {
			c.leader = nil
			if leader == c || leader.Err != nil {
				leader = best
			}
			c.Value += settle(leader)
		}
		return c.Value
	}
	for _, c := range cells {
		settle(c)
	}
}

// onLastFold predicts that fold, which under an order is the one with the most rows before it, for the cells that have not yet.
func (h *halving) onLastFold(ctx context.Context, cells []*Cell) error {
	cells = slices.DeleteFunc(slices.Clone(cells), func(c *Cell) bool { return h.first[c] != nil })
	if len(cells) == 0 {
		return nil
	}
	split := folds.Split{Fold: slices.Repeat([]int{-1}, h.Rows.Len()), Count: 1, Ordered: h.split.Ordered}
	_, held := h.split.Rows(h.split.Count - 1)
	for _, row := range held {
		split.Fold[row] = 0
	}
	attempts, err := h.try(ctx, cells, nil, split)
	if err != nil {
		return err
	}
	maps.Copy(h.first, attempts)
	var tried []*Cell
	for _, g := range h.grids {
		tried = append(tried, slices.DeleteFunc(slices.Clone(g.Cells), func(c *Cell) bool { return h.first[c] == nil })...)
	}
	compare(tried, h.first)
	return nil
}

// finish predicts the other folds, and gives the cells their scores.
func (h *halving) finish(ctx context.Context, cells []*Cell) error {
	last := h.split.Count - 1
	kept, held := h.split.Rows(last)
	split := folds.Split{Fold: slices.Clone(h.split.Fold), Count: last, Ordered: h.split.Ordered}
	for _, row := range held {
		split.Fold[row] = -1
	}
	if split.Ordered {
		split = split.Select(kept)
	} else {
		kept = nil
	}
	attempts, err := h.try(ctx, cells, kept, split)
	if err != nil {
		return err
	}
	parts := partsOf(h.split, nil)
	for _, c := range cells {
		o, first := attempts[c].Outcome, h.first[c].Outcome
		if o.Class == nil && o.Values == nil || first.Class == nil && first.Values == nil {
			c.Dropped, c.Err = false, cmp.Or(o.Err, first.Err)
			continue
		}
		scatter(o.Class, held, folds.Pick(first.Class, held))
		scatter(o.Values, held, folds.Pick(first.Values, held))
		c.Dropped = false
		c.Score, c.Err = h.judge(&o, parts)
	}
	return nil
}

// neighbours lists the dropped cells that lie one step from a cell along an axis.
func (h *halving) neighbours(of *Cell) []*Cell {
	g := gridOf(h.grids, of)
	dropped := slices.DeleteFunc(slices.Clone(g.Cells), func(c *Cell) bool { return !c.Dropped })
	return h.including(dropped, slices.DeleteFunc(slices.Clone(dropped), func(c *Cell) bool {
		steps := 0
		for _, a := range g.Axes {
			d := slices.Index(a.Values, c.Values[a.Name]) - slices.Index(a.Values, of.Values[a.Name])
			steps += max(d, -d)
		}
		return steps != 1
	}))
}

// try cross-validates some cells on some rows, of which nil means all. The outcomes are numbered as for all rows and classes.
// One that has predictions but no score keeps them, beside its error.
func (h *halving) try(ctx context.Context, cells []*Cell, rows []int, split folds.Split) (map[*Cell]*attempt, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	part := *h.validation
	part.split = split
	if rows != nil {
		part.Set, part.how = h.subset(rows), h.how.Select(rows)
		if h.classes != nil {
			part.classes, _, _ = part.Target.Classes()
		}
	}
	outcomes, err := part.outcomes(ctx, cells)
	if err != nil {
		return nil, err
	}
	attempts, parts := map[*Cell]*attempt{}, partsOf(split, rows)
	for i, c := range cells {
		a := &attempt{Outcome: machines.Outcome{Err: outcomes[i].Err}}
		if a.Err == nil {
			a.Outcome = h.widen(outcomes[i], part.classes, rows)
			a.Score, a.Err = h.judge(&a.Outcome, parts)
		}
		attempts[c] = a
	}
	return attempts, nil
}

// widen renumbers an outcome for some rows, which may lack classes.
func (h *halving) widen(o machines.Outcome, classes []string, rows []int) machines.Outcome {
	if rows == nil {
		return o
	}
	wide, tally := machines.Outcome{}, h.newTally()
	if h.classifies {
		wide.Class = make([]int, h.Rows.Len())
		for i, class := range o.Class {
			wide.Class[rows[i]] = tally.Class(classes[class])
		}
	}
	if o.Values != nil {
		wide.Values = make([]float64, h.Rows.Len())
		scatter(wide.Values, rows, o.Values)
	}
	return wide
}

// scatter writes values to their rows, unless there are none.
func scatter[T any](dst []T, rows []int, values []T) {
	for i := 0; dst != nil && i < len(values); i++ {
		dst[rows[i]] = values[i]
	}
}
