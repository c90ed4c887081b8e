package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A cycle is a parameter whose values are the periods that the target shows along a column.
type cycle struct {
	name   string
	schema *data.Schema
	column *selection.Projection
}

// periods returns the strongest in the target of some rows, or in its first class.
func (c *cycle) periods(set *data.Set, classifies bool) ([]float64, error) {
	const most = 4
	x, err := c.schema.Apply(set.Rows)
	if err == nil {
		x, err = c.column.Rows(x)
	}
	if err != nil {
		return nil, err
	}
	var y []float64
	if classifies {
		var classes []int
		_, classes, err = set.Target.Classes()
		for _, class := range classes {
			y = append(y, float64(min(class, 1)))
		}
	} else {
		y, err = set.Target.Values()
	}
	if err != nil {
		return nil, err
	}
	found := marginal.Periods(marginal.Design(x, []int{0})[0], y)
	if len(found) == 0 {
		return nil, fmt.Errorf("the data shows no period: give the values of %s", c.name)
	}
	found = found[:min(most, len(found))]
	for i, period := range found {
		found[i] = number.Round(period, 6)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// outcomes predicts the held-out rows for each cell. A period that was found in all targets gives way, in each fold,
// to the nearest of those that its training rows show. Otherwise it would be fitted to the rows that score it.
func (v *validation) outcomes(ctx context.Context, cells []*Cell) ([]machines.Outcome, error) {
	if !slices.ContainsFunc(cells, func(c *Cell) bool { return c.grid != nil && c.grid.cycles != nil }) {
		return v.predict(ctx, v, cells)
	}
	all, count := make([]machines.Outcome, len(cells)), float64(v.split.Count)
	for fold := range v.split.Count {
		kept, held := v.split.Rows(fold)
		if held == nil || kept == nil {
			continue
		}
		// The rows that an order bars from training form a later fold.
		one := *v
		one.split = folds.Split{Fold: slices.Repeat([]int{1}, v.Rows.Len()), Count: 1, Ordered: v.split.Ordered}
		scatter(one.split.Fold, kept, slices.Repeat([]int{-1}, len(kept)))
		scatter(one.split.Fold, held, make([]int, len(held)))
		own := v.withPeriodsOf(v.subset(kept), cells)
		outcomes, err := v.predict(resource.Stage(ctx, float64(fold)/count, float64(fold+1)/count), &one, own)
		if err != nil {
			return nil, err
		}
		for i, o := range outcomes {
			all[i].Err = cmp.Or(all[i].Err, own[i].Err, o.Err)
			all[i].Class, all[i].Values = merged(all[i].Class, o.Class, held), merged(all[i].Values, o.Values, held)
		}
	}
	return all, nil
}

// merged adds a fold's predictions to those of the earlier ones.
func merged[T any](earlier, fold []T, held []int) []T {
	if earlier == nil {
		return fold
	}
	scatter(earlier, held, folds.Pick(fold, held))
	return earlier
}

// withPeriodsOf returns copies of the cells, whose kernels have the periods of some rows. One that cannot has an error.
func (v *validation) withPeriodsOf(set *data.Set, cells []*Cell) (own []*Cell) {
	found := map[*cycle][]float64{}
	rebound := func(c *Cell) (_ *kernel.Kernel, err error) {
		values := maps.Clone(c.Values)
		maps.DeleteFunc(values, func(name string, _ float64) bool { return v.setting(name) != nil })
		for _, cycle := range c.grid.cycles {
			if found[cycle] == nil {
				if found[cycle], err = cycle.periods(set, v.classifies); err != nil {
					return c.Kernel, err
				}
			}
			off := func(period float64) float64 { return math.Abs(1/period - 1/c.Values[cycle.name]) }
			values[cycle.name] = slices.MinFunc(found[cycle], func(a, b float64) int { return cmp.Compare(off(a), off(b)) })
		}
		k, err := c.grid.Kernel.Bind(values)
		return cmp.Or(k, c.Kernel), err
	}
	for i, c := range cells {
		copied := *c
		if i > 0 && c.Kernel == cells[i-1].Kernel { // Such cells share their work.
			copied.Kernel, copied.Err = own[i-1].Kernel, own[i-1].Err
		} else {
			copied.Kernel, copied.Err = rebound(c)
		}
		own = append(own, &copied)
	}
	return own
}
