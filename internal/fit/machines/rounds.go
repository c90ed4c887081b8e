package machines

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// outvoted marks a held-out row whose class has lost a vote. One that wins all its own votes has
// won outright, so only the outvoted rows are shown to the machines of the other classes.
const outvoted = -1

// run fills in the tallies. With many classes it takes a few kernels at a time, as their machines
// have to be kept until they have voted.
func (c *crossValidation) run(ctx context.Context) error {
	if len(c.paths) == 0 || len(c.pairs) == 0 {
		return nil
	}
	views, err := c.views(ctx)
	if err != nil {
		return err
	}
	size := len(c.paths)
	if len(c.pairs) > 1 {
		longest := slices.MaxFunc(c.paths, func(a, b *path) int { return len(a.tallies) - len(b.tallies) })
		bytes := int64(len(longest.tallies)) * int64(c.split.Count) * (c.coefficientBytes() + machineBytes/3*int64(len(c.pairs)))
		size = 1
		if c.paths[0].costly {
			size = int(max(1, min(int64(len(c.paths)), resource.Spare(ctx)/4/bytes)))
		}
		if err := resource.Take(ctx, "cross-validating so many classes, folds and costs", int64(size)*bytes); err != nil {
			return err
		}
	}
	c.pool = newCachePool(resource.Spare(ctx))
	for paths := range slices.Chunk(c.paths, size) {
		if err := c.round(ctx, views, paths); err != nil {
			return err
		}
	}
	return nil
}

func (c *crossValidation) round(ctx context.Context, views []*view, paths []*path) error {
	for _, p := range paths {
		for _, t := range p.tallies {
			for fold := 0; len(c.pairs) > 1 && fold < c.split.Count; fold++ {
				t.machines = append(t.machines, make([]*machine, len(c.pairs)))
			}
		}
	}
	err := parallel.For(ctx, len(views)*len(c.pairs), func(job int) error {
		return c.trainPair(ctx, views[job/len(c.pairs)], paths, job%len(c.pairs))
	})
	for _, p := range paths {
		if err != nil || len(c.pairs) == 1 {
			break
		}
		err = parallel.For(ctx, len(p.tallies), func(i int) error { return c.vote(ctx, views, p, p.tallies[i]) })
	}
	return err
}

// trainPair trains one machine of each trial on some paths, for each fold of a view.
func (c *crossValidation) trainPair(ctx context.Context, v *view, paths []*path, index int) error {
	paths = slices.DeleteFunc(slices.Clone(paths), func(p *path) bool { return v.kernels[p] == nil })
	if len(paths) == 0 {
		return nil
	}
	s := c.sample(index)
	split, uses := c.split.Select(s.rows), 0
	for _, p := range paths {
		if p.costly {
			uses += len(v.folds) * len(p.tallies)
		}
	}
	return c.pool.with(ctx, len(s.rows), c.x.Bytes()/int64(c.x.Len()), uses, len(paths), func(cache *cache) (err error) {
		if cache.rows, err = v.schema.Apply(c.x.Select(s.rows)); err != nil {
			return err
		}
		// Costly kernels take turns, as they share the cache's arrays, or else hold wide rows.
		turn := 1
		if uses > 0 {
			turn = len(paths)
		}
		return parallel.Ranges(ctx, len(paths), turn, func(from, to int) error {
			for _, p := range paths[from:to] {
				err := cache.withKernel(ctx, v.kernels[p], &c.Options, func(b *sources) error {
					return parallel.For(ctx, len(v.folds), func(i int) error {
						c.walk(ctx, b, p, s, split, v.folds[i], index)
						return nil
					})
				})
				if _, short := errors.AsType[*resource.MemoryError](err); short || ctx.Err() != nil {
					return cmp.Or(ctx.Err(), err)
				}
				err = renumber(err, s.rows)
				for _, t := range p.tallies {
					c.fail(t, v.folds[0], index, err)
				}
			}
			return nil
		})
	})
}

// looseTolerance is the share of the targets' spread beyond which a solution depends much on where its solver started.
const looseTolerance = 0.02

// walk trains the trials of a path without one fold, each from the solution of one before it if that does not sway it.
func (c *crossValidation) walk(ctx context.Context, b *sources, p *path, s *sample, split folds.Split, fold, index int) {
	_, held := split.Rows(fold)
	weights := split.Without(s.weights, fold)
	negative, positive := sideWeights(s.targets, weights)
	spread := c.spread(weights)
	var last, cheapest *machine // the latter had the lowest cost since the costs last fell
	for _, t := range p.tallies {
		set := t.setting(spread)
		if !p.convex || set.tolerance > looseTolerance*set.unit {
			last = nil
		} else if last != nil && set.cost <= last.cost {
			last, cheapest = cheapest, nil
		}
		var m *machine
		var values []float64
		if c.Type.Classifies() && min(negative, positive) == 0 {
			m = &machine{raw: make([]float64, len(weights)), singleSuffices: true}
			m.Bias = float64(cmp.Compare(positive, negative)) // the class that is there wins
			values = slices.Repeat([]float64{m.Bias}, len(held))
		} else {
			var err error
			if m, values, err = b.train(ctx, set, s.targets, weights, last, held); err != nil {
				c.fail(t, fold, index, c.blame(index, renumber(err, s.rows)))
				continue
			}
			last = m
			if cheapest == nil {
				cheapest = m
			}
			if c.reports != nil {
				c.reports[(t.index*c.split.Count+fold)*len(c.pairs)+index] = new(m.Report)
			}
		}
		if t.machines != nil {
			t.machines[fold][index] = m
		}
		c.record(ctx, t, s, held, values)
	}
}

func renumber(err error, rows []int) error {
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row, undefined.Column = rows[undefined.Row], rows[undefined.Column]
	}
	return err
}

// record notes a machine's values at held-out positions of its sample.
func (c *crossValidation) record(ctx context.Context, t *tally, s *sample, held []int, values []float64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, v := range values {
		row, later := s.rows[held[i]], v > 0 || v == 0 && c.Type != OneClass
		if t.Values == nil {
			if later != (s.targets[held[i]] > 0) {
				t.Class[row] = outvoted
			}
			continue
		}
		t.Values[row] = v
		if later && t.Class != nil {
			t.Class[row] = 1
		}
	}
	c.solved++
	resource.Report(ctx, float64(c.solved)/float64(len(c.tallies)*c.split.Count*len(c.pairs)))
}

// fail keeps the error of the first fold and machine, whatever the order in which they were trained.
func (c *crossValidation) fail(t *tally, fold, index int, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if place := fold*len(c.pairs) + index; err != nil && (t.Err == nil || place < t.failed) {
		t.Err, t.failed = err, place
	}
}

// vote settles the classes of a trial's rows, and lets go of its machines.
func (c *crossValidation) vote(ctx context.Context, views []*view, p *path, t *tally) error {
	defer func() { t.machines = nil }()
	open := make([][]int, c.split.Count)
	for class, rows := range c.members {
		for _, row := range rows {
			if t.Class[row] == outvoted {
				open[c.split.Fold[row]] = append(open[c.split.Fold[row]], row)
			}
			t.Class[row] = class
		}
	}
	for _, v := range views {
		for _, fold := range v.folds {
			if t.Err == nil && v.kernels[p] != nil && len(open[fold]) > 0 {
				t.Err = c.settle(ctx, v, p, t, fold, open[fold])
			}
		}
	}
	return ctx.Err()
}

func (c *crossValidation) settle(ctx context.Context, v *view, p *path, t *tally, fold int, rows []int) (err error) {
	parts, support := c.assemble(t.machines[fold])
	parts.Kernel, parts.Schema = v.kernels[p], v.schema
	if parts.Points, err = v.schema.Apply(c.x.Select(support)); err != nil {
		return err
	}
	m, err := fitted.New[model.Model](parts)
	if err != nil {
		return err
	}
	predicted, err := m.Predict(resource.Quiet(ctx), c.x.Select(rows), model.Options{})
	for i := 0; err == nil && i < len(rows); i++ {
		t.Class[rows[i]] = predicted.Class[i]
	}
	return err
}
