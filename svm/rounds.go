package svm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/model"
)

// doubtful marks a held-out row whose class has lost a vote. One that wins all its own votes has
// won outright, so only the doubtful rows are shown to the machines of the other classes.
const doubtful = -1

// run fills in the tallies. With many classes it takes a few kernels at a time, as their machines
// have to be kept until they have voted.
func (c *crossing) run(ctx context.Context) error {
	if len(c.paths) == 0 || len(c.pairs) == 0 {
		return nil
	}
	views, err := c.views()
	if err != nil {
		return err
	}
	size := len(c.paths)
	if len(c.pairs) > 1 {
		longest := slices.MaxFunc(c.paths, func(a, b *path) int { return len(a.tallies) - len(b.tallies) })
		bytes := int64(len(longest.tallies)) * int64(c.folds) * (c.bytes(0) / 3)
		if err := c.resources().Reserve("cross-validating so many classes, folds and costs", 2*c.x.Bytes()+bytes); err != nil {
			return err
		}
		if size = 1; c.paths[0].dear {
			size = int(max(1, min(int64(len(c.paths)), c.pantry.spare/4/bytes)))
		}
	}
	for paths := range slices.Chunk(c.paths, size) {
		if err := c.round(ctx, views, paths); err != nil {
			return err
		}
	}
	return nil
}

func (c *crossing) round(ctx context.Context, views []*view, paths []*path) error {
	for _, p := range paths {
		for _, t := range p.tallies {
			for fold := 0; len(c.pairs) > 1 && fold < c.folds; fold++ {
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
func (c *crossing) trainPair(ctx context.Context, v *view, paths []*path, index int) error {
	s := c.sample(index)
	split, uses := folds.Pick(c.split, s.rows), 0
	for _, p := range paths {
		if p.dear {
			uses += len(v.folds) * len(p.tallies)
		}
	}
	shelf, err := c.pantry.shelf(ctx, len(s.rows), c.x.Bytes()/int64(c.x.Len()), uses, len(paths))
	if err != nil {
		return err
	}
	defer shelf.release()
	if shelf.rows, err = v.schema.Apply(c.x.Select(s.rows)); err != nil {
		return err
	}
	// Dear kernels take turns, as they share the shelf's arrays, or else hold wide rows.
	turn := 1
	if uses > 0 {
		turn = len(paths)
	}
	return parallel.Ranges(ctx, len(paths), turn, func(from, to int) error {
		for _, p := range paths[from:to] {
			err := shelf.with(ctx, v.kernels[p], &c.Options, func(b *bench) error {
				return parallel.For(ctx, len(v.folds), func(i int) error {
					c.walk(ctx, b, p, s, split, v.folds[i], index)
					return nil
				})
			})
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err = renumber(err, s.rows)
			for _, t := range p.tallies {
				c.fail(t, v.folds[0], index, err)
			}
		}
		return nil
	})
}

// walk trains the trials of a path without one fold, each from the solution of one before it.
func (c *crossing) walk(ctx context.Context, b *bench, p *path, s *sample, split []int, fold, index int) {
	_, held := folds.Rows(split, fold)
	weights := folds.Without(s.weights, split, fold)
	negative, positive := sideWeights(s.targets, weights)
	var last, cheapest *machine // the latter had the lowest cost since the costs last fell
	for _, t := range p.tallies {
		set := newSetting(&t.Options, s.targets, weights)
		if last != nil && set.cost <= last.cost {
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
			if m, values, err = b.trial(ctx, set, s.targets, weights, last, held); err != nil {
				c.fail(t, fold, index, c.blame(index, renumber(err, s.rows)))
				continue
			}
			if last = m; cheapest == nil {
				cheapest = m
			}
			if c.reports != nil {
				c.reports[(t.index*c.folds+fold)*len(c.pairs)+index] = new(m.Report)
			}
		}
		if t.machines != nil {
			t.machines[fold][index] = m
		}
		c.record(t, s, held, values)
	}
}

func renumber(err error, rows []int) error {
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row, undefined.Column = rows[undefined.Row], rows[undefined.Column]
	}
	return err
}

// record notes a machine's values at held-out positions of its sample.
func (c *crossing) record(t *tally, s *sample, held []int, values []float64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, v := range values {
		row, later := s.rows[held[i]], v > 0 || v == 0 && c.Type != OneClass
		if t.Values == nil {
			if later != (s.targets[held[i]] > 0) {
				t.Class[row] = doubtful
			}
		} else if t.Values[row] = v; later && t.Class != nil {
			t.Class[row] = 1
		}
	}
	if c.solved++; c.Progress != nil {
		c.Progress(float64(c.solved) / float64(len(c.tallies)*c.folds*len(c.pairs)))
	}
}

// fail keeps the error of the first fold and machine, whatever the order in which they were trained.
func (c *crossing) fail(t *tally, fold, index int, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if place := fold*len(c.pairs) + index; err != nil && (t.Err == nil || place < t.failed) {
		t.Err, t.failed = err, place
	}
}

// vote settles the classes of a trial's rows, and lets go of its machines.
func (c *crossing) vote(ctx context.Context, views []*view, p *path, t *tally) error {
	defer func() { t.machines = nil }()
	doubts := make([][]int, c.folds)
	for class, rows := range c.members {
		for _, row := range rows {
			if t.Class[row] == doubtful {
				doubts[c.split[row]] = append(doubts[c.split[row]], row)
			}
			t.Class[row] = class
		}
	}
	for _, v := range views {
		for _, fold := range v.folds {
			if t.Err == nil && len(doubts[fold]) > 0 {
				t.Err = c.settle(ctx, v, p, t, fold, doubts[fold])
			}
		}
	}
	return ctx.Err()
}

func (c *crossing) settle(ctx context.Context, v *view, p *path, t *tally, fold int, rows []int) (err error) {
	parts, support := c.assemble(t.machines[fold])
	parts.Kernel, parts.Schema = v.kernels[p], v.schema
	if parts.Points, err = v.schema.Apply(c.x.Select(support)); err != nil {
		return err
	}
	m, err := model.New(parts)
	if err != nil {
		return err
	}
	predicted, err := m.Predict(ctx, c.x.Select(rows), model.Options{})
	for i := 0; err == nil && i < len(rows); i++ {
		t.Class[rows[i]] = predicted.Class[i]
	}
	return err
}
