// Package tune chooses a kernel and its settings by cross-validation.
//
// [Search] scores the cells of a grid on the same stratified folds, drops hopeless ones early, and refits the best on all rows.
// [Validate] scores one choice. In both, a fold's scaling and defaults come from the other folds alone.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// maxCells bounds the cells of a search.
const maxCells = 10_000

// Options adjust a cross-validation. The zero value is ready to use.
type Options struct {
	Folds  int            // 0 means 5, or the number of rows if that is less
	Metric metrics.Metric // empty means accuracy for classes, and RMSE for numbers
	Seed   uint64         // for the folds
	// Groups, if not nil, has a number for each row, and rows with the same one stay in one fold.
	Groups []int
	// Order, if not nil, has a time for each row, and each fold is predicted from earlier rows only.
	Order []float64
	// Exhaustive makes [Search] score every cell on all rows, where it would drop the hopeless ones early.
	Exhaustive bool
}

// A Space is what [Search] tries. The zero value searches the width of rbf and the learner's main setting.
type Space struct {
	Kernels []*kernel.Kernel // none means rbf
	// Axes name parameters of the kernels, an argument that one omits, or the learner's cost, nu,
	// epsilon or lambda. A parameter that has no value is searched even if it is not named.
	// With no axes, so are the omitted widths, and the learner's main setting unless it is given.
	Axes []Axis
}

// An Axis is a name and the values to try for it. If there are none, they are chosen to suit the data.
type Axis struct {
	Name   string    `json:"name"`
	Values []float64 `json:"values"`
}

// A Grid is the search for one kernel.
type Grid struct {
	Kernel *kernel.Kernel // with its parameters free
	Axes   []Axis         // with ascending values
	Cells  []*Cell        // the last axis changes fastest

	cycles []*cycle
}

// A Cell is one value from each axis of a grid.
type Cell struct {
	Kernel *kernel.Kernel // with those of the values that are its own
	Values map[string]float64
	Score
	Err error // why it has no score
	// Dropped marks a cell that fell behind on part of the rows. Its score is then an estimate, without a spread.
	Dropped bool

	grid     *Grid
	settings map[string]float64 // those of the values that are the learner's
	edges    []Edge
	leader   *Cell // of the last round that a dropped cell was in
}

// An Edge is an end of an axis.
type Edge struct {
	Name    string  `json:"name"`
	Value   float64 `json:"value"`
	Highest bool    `json:"highest"`
}

// A Result is the outcome of a [Search].
type Result struct {
	Grids []*Grid
	// Best has the best score. It was chosen for that, which makes its score a little optimistic.
	Best *Cell
	// Edges lists the axes at whose end the best cell lies and beats its neighbour,
	// so that a better one may lie beyond.
	Edges []Edge
	Model *model.Model // the best cell's, trained on all rows
}

// Search cross-validates each cell of a space, and refits the best. A cell that cannot be trained has
// an error in place of a score; the search fails only if all do.
func Search(ctx context.Context, l Learner, space Space, x *data.Rows, y data.Target, opts Options) (*Result, error) {
	const refitShare = 0.05
	ctx = resource.With(ctx, resource.Options{Memory: l.memory})
	v, err := newValidation(l, x, y, opts)
	if err != nil {
		return nil, err
	}
	r := &Result{}
	if r.Grids, err = v.grids(ctx, space); err != nil {
		return nil, err
	}
	var cells []*Cell
	for _, g := range r.Grids {
		cells = append(cells, g.Cells...)
	}
	if scoring := resource.Stage(ctx, 0, 1-refitShare); opts.Exhaustive || !v.halves(cells) {
		err = v.score(scoring, cells)
	} else {
		err = v.halve(scoring, r.Grids, cells)
	}
	if err != nil {
		return nil, err
	}
	if r.Best = bestOf(cells); r.Best == nil {
		return nil, fmt.Errorf("no cell of the grid can be trained; for the first: %w", cells[0].Err)
	}
	r.Edges = slices.DeleteFunc(slices.Clone(r.Best.edges), r.isLevel)
	if r.Model, err = l.fit(resource.Stage(ctx, 1-refitShare, 1), r.Best, v); err != nil {
		return nil, err
	}
	return r, nil
}

// bestOf returns the best cell that has a full score, or nil. Of equal ones, one inside the grid wins, and then the one with the lowest values.
func bestOf(cells []*Cell) *Cell {
	scored := slices.DeleteFunc(slices.Clone(cells), func(c *Cell) bool { return c.Err != nil || c.Dropped })
	if len(scored) == 0 {
		return nil
	}
	return slices.MinFunc(scored, func(a, b *Cell) int { return cmp.Or(cmp.Compare(a.loss(), b.loss()), len(a.edges)-len(b.edges)) })
}

func gridOf(grids []*Grid, c *Cell) *Grid {
	return grids[slices.IndexFunc(grids, func(g *Grid) bool { return slices.Contains(g.Cells, c) })]
}

// isLevel reports whether the best score is also reached one step in from an edge, so that it has stopped improving.
func (r *Result) isLevel(e Edge) bool {
	g := gridOf(r.Grids, r.Best)
	values, inner := g.Axes[slices.IndexFunc(g.Axes, func(a Axis) bool { return a.Name == e.Name })].Values, maps.Clone(r.Best.Values)
	inner[e.Name] = values[1]
	if e.Highest {
		inner[e.Name] = values[len(values)-2]
	}
	return slices.ContainsFunc(g.Cells, func(c *Cell) bool {
		return c.Err == nil && maps.Equal(c.Values, inner) && math.Abs(c.Value-r.Best.Value) <= 1e-4*math.Abs(r.Best.Value)
	})
}

// Validate cross-validates a learner as it is, with one kernel. A nil kernel stands for rbf.
func Validate(ctx context.Context, l Learner, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (Score, error) {
	v, err := newValidation(l, x, y, opts)
	if err != nil {
		return Score{}, err
	}
	cell := &Cell{Kernel: k}
	if err := v.score(ctx, []*Cell{cell}); err != nil {
		return Score{}, err
	}
	return cell.Score, cell.Err
}

// A validation is the rows of positive weight, and their folds.
type validation struct {
	Learner
	*data.Set
	truth
	how      folds.Options
	split    folds.Split
	relative map[string]bool // the settings whose values are multiples of the target's spread
}

func newValidation(l Learner, x *data.Rows, y data.Target, opts Options) (v *validation, err error) {
	switch {
	case l.fit == nil:
		return nil, cmp.Or(l.err, errors.New("there is no learner"))
	case x == nil || x.Len() == 0:
		return nil, errors.New("there are no rows to train on")
	case y.Len() != x.Len():
		return nil, fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
	}
	how := folds.Options{Count: opts.Folds, Seed: opts.Seed, Groups: opts.Groups, Order: opts.Order}
	if err := cmp.Or(dataset.CheckWeights(l.weights, x.Len()), how.Check(x.Len())); err != nil {
		return nil, err
	}
	if _, err := y.Values(); err != nil && l.ifText {
		l.classifies = true
	}
	v = &validation{Learner: l, Set: &data.Set{Rows: x, Target: y, Weights: l.weights}, how: how, relative: map[string]bool{}}
	if slices.Contains(l.weights, 0) {
		kept := slices.DeleteFunc(folds.Every(x.Len()), func(row int) bool { return l.weights[row] == 0 })
		v.Set, v.how = v.subset(kept), how.Select(kept)
	}
	if v.truth, err = newTruth(v.Set, l.classifies, opts.Metric); err != nil {
		return nil, err
	}
	v.split, err = v.deal(v.Rows, v.how)
	return v, err
}

// deal splits the rows by their targets. It keeps copies together unless x is nil.
func (v *validation) deal(x *data.Rows, how folds.Options) (folds.Split, error) {
	if v.classifies {
		return folds.New(x, v.class, how)
	}
	return folds.New(x, v.values, how)
}

// partsOf lists the rows of each fold that has any, for a split of the given rows, of which nil means all.
func partsOf(split folds.Split, rows []int) [][]int {
	parts := make([][]int, split.Count)
	for row, fold := range split.Fold {
		if rows != nil {
			row = rows[row]
		}
		if fold >= 0 {
			parts[fold] = append(parts[fold], row)
		}
	}
	return slices.DeleteFunc(parts, func(part []int) bool { return part == nil })
}

func (v *validation) subset(rows []int) *data.Set {
	return &data.Set{Rows: v.Rows.Select(rows), Target: v.Target.Select(rows), Weights: folds.Pick(v.Weights, rows)}
}

// score gives each cell its score or its error.
func (v *validation) score(ctx context.Context, cells []*Cell) error {
	outcomes, err := v.outcomes(ctx, cells)
	if err != nil {
		return err
	}
	parts := partsOf(v.split, nil)
	return parallel.For(ctx, len(cells), func(i int) error {
		cells[i].Dropped, cells[i].Err = false, outcomes[i].Err
		if cells[i].Err == nil {
			cells[i].Score, cells[i].Err = v.judge(&outcomes[i], parts)
		}
		return nil
	})
}
