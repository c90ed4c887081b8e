package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Trial is one candidate in a cross-validation. A field that it leaves zero is that of the [Options].
type Trial struct {
	Kernel   *kernel.Kernel // nil stands for rbf
	Cost, Nu float64
	Epsilon  *float64
	// CostFactor and EpsilonFactor, if not 0, multiply a regression's default cost and epsilon, which each fold has its own of.
	CostFactor, EpsilonFactor float64
}

// An Outcome has, for each row, the prediction of a trial's model that was trained without the row's fold.
type Outcome struct {
	// Class is the position of each label among those of [data.Target.Classes], or for OneClass
	// 1 inside and 0 outside. It is nil for regression.
	Class []int
	// Values are the numbers predicted, or the decision values. They are nil for more than two classes.
	Values []float64
	// Err says why the trial has no predictions.
	Err error
}

// CrossPredict cross-validates some trials. The split gives each row's fold, counted from 0,
// or −1 for a row that is never held out. With [Options.Order], a fold is predicted from the lower ones only.
//
// Each fold's scaling and defaults come from the other folds alone. Trials and folds share dot
// products, kernel values and starting points, which change a solution only within its tolerance.
// [Options.Probability] is ignored.
func CrossPredict(ctx context.Context, trials []Trial, x *data.Rows, y data.Target, split []int, opts Options) ([]Outcome, error) {
	ctx, release := opts.scope(ctx)
	defer release()
	c, err := newCrossValidation(ctx, trials, x, y, split, opts)
	if err == nil {
		err = c.addKernels(ctx, trials)
	}
	if err != nil {
		return nil, err
	}
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	for i, r := range c.reports {
		if r != nil {
			c.report(i%len(c.pairs), *r)
		}
	}
	outcomes := make([]Outcome, len(trials))
	for i, t := range c.tallies {
		outcomes[i] = t.Outcome
		if t.Err != nil {
			outcomes[i] = Outcome{Err: t.Err}
		}
	}
	return outcomes, nil
}

// A crossValidation is one call of CrossPredict.
type crossValidation struct {
	*task
	x       *data.Rows
	y       data.Target
	split   folds.Split
	scaled  bool // the scaling depends on the rows that it is fitted to
	widths  bool // so does some kernel
	paths   []*path
	tallies []*tally
	reports []*Report // by trial, fold and machine, if they are wanted
	pool    *cachePool

	mutex  sync.Mutex // guards the tallies' errors and classes, and the count
	solved int
}

// A path is the trials of one kernel, in an order in which each is a good start for the next.
type path struct {
	kernel  *kernel.Kernel
	tallies []*tally
	// adapts tells that the kernel has a part in the scaling, by its selections or through learning, so that it cannot share one.
	adapts bool
	costly bool // its values take longer to compute than to read from memory
	convex bool // it is known to be conditionally valid, so that every start leads to the same optimum
}

// A tally gathers the predictions of one trial.
type tally struct {
	Options
	Outcome
	trial  Trial
	index  int
	failed int // the fold and machine of the error, of which the first counts
	// With more than two classes, machines has those of each fold until they have voted.
	machines [][]*machine
}

// setting returns the trial's for a fold.
func (t *tally) setting(spread robust.Spread) setting {
	s := newSetting(&t.Options, spread)
	s.epsilon *= cmp.Or(t.trial.EpsilonFactor, 1)
	return s.withCost(s.cost * cmp.Or(t.trial.CostFactor, 1))
}

func newCrossValidation(ctx context.Context, trials []Trial, x *data.Rows, y data.Target, split []int, opts Options) (*crossValidation, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	if x == nil || x.Len() < 2 || len(split) != x.Len() || slices.Min(split) < -1 || slices.Max(split) < 0 || slices.Max(split) >= x.Len() {
		return nil, errors.New("a cross-validation needs at least two rows, and for each a fold that is counted from 0")
	}
	if opts.Type != OneClass && y.Len() != x.Len() {
		return nil, fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
	}
	if err := dataset.CheckWeights(opts.Weights, x.Len()); err != nil {
		return nil, err
	}
	weights := opts.rowWeights(x.Len())
	t, err := newTask(ctx, y, weights, opts)
	if err != nil {
		return nil, err
	}
	c := &crossValidation{task: t, x: x, y: y, split: folds.Split{Fold: split, Count: slices.Max(split) + 1, Ordered: opts.Order != nil}}
	first := split[slices.IndexFunc(weights, func(w float64) bool { return w > 0 })]
	if c.split.Ordered {
		first = 0
	}
	if first >= 0 && slices.Max(c.split.Without(weights, first)) == 0 {
		return nil, errors.New("a fold leaves no row that has weight to train on")
	}
	needs := 2*x.Bytes() + 16*int64(len(trials))*int64(x.Len()) + t.runBytes()
	if err := resource.Take(ctx, fmt.Sprintf("cross-validating %d trials on %d rows", len(trials), x.Len()), needs); err != nil {
		return nil, err
	}
	if opts.LIBSVM != nil {
		c.reports = make([]*Report, len(trials)*c.split.Count*len(t.pairs))
	}
	return c, nil
}

// addKernels sorts the trials into paths. A kernel that does not suit the rows fails its own trials only.
func (c *crossValidation) addKernels(ctx context.Context, trials []Trial) error {
	paths, faults := map[string]*path{}, map[string]error{}
	for i, trial := range trials {
		t := &tally{Options: c.Options, trial: trial, index: i}
		t.Cost, t.Nu, t.Epsilon = cmp.Or(trial.Cost, t.Cost), cmp.Or(trial.Nu, t.Nu), cmp.Or(trial.Epsilon, t.Epsilon)
		if err := t.check(); err != nil {
			return err
		}
		k := trial.Kernel
		if k == nil {
			k = kernel.MustParse("rbf")
		}
		name := k.String()
		if paths[name] == nil {
			paths[name] = &path{kernel: k}
			faults[name] = c.addPath(ctx, paths[name])
			if _, short := errors.AsType[*resource.MemoryError](faults[name]); short {
				return faults[name]
			}
		}
		t.Err = faults[name]
		if !c.Type.Regresses() {
			t.Class = make([]int, c.x.Len())
		}
		if len(c.pairs) <= 1 {
			t.Values = make([]float64, c.x.Len())
		}
		c.tallies, paths[name].tallies = append(c.tallies, t), append(paths[name].tallies, t)
	}
	for _, p := range c.paths {
		slices.SortStableFunc(p.tallies, func(a, b *tally) int {
			none := new(0.0)
			return cmp.Or(cmp.Compare(*cmp.Or(b.Epsilon, none), *cmp.Or(a.Epsilon, none)), cmp.Compare(b.trial.EpsilonFactor, a.trial.EpsilonFactor),
				cmp.Compare(b.Nu, a.Nu), cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.trial.CostFactor, b.trial.CostFactor))
		})
	}
	return ctx.Err()
}

// addPath adds a path if its kernel suits the rows.
func (c *crossValidation) addPath(ctx context.Context, path *path) error {
	ctx, release := resource.Scope(resource.Quiet(ctx))
	defer release()
	c.Scale = prepare.ScaleFor(path.kernel, dataset.RowsOf(c.x).Layout(), c.Scale)
	path.adapts = !expr.Of(path.kernel).IsPlain() || c.Scale >= data.ScaleLearn
	opts := c.preparation()
	if opts.Scale >= data.ScaleLearn {
		opts.Scale = data.ScaleStandard
	}
	p, err := prepare.New(ctx, path.kernel, c.x, opts)
	if err != nil {
		return err
	}
	scale := p.Schema.Scale()
	c.scaled = dataset.RowsOf(c.x).HasMissing() || scale == data.ScaleMinMax || scale == data.ScaleStandard && !dataset.SchemaOf(p.Schema).IsIdentity()
	c.widths = c.widths || lang.Free(path.kernel) != path.kernel
	path.costly = isCostly(ctx, p.Kernel, p.Rows)
	// A given matrix has no form, and only the guard speaks for it.
	path.convex = check.ValidByForm(ctx, p.Kernel, p.Rows, true) || expr.Of(p.Kernel).Uses(expr.Precomputed) && !c.AllowIndefinite
	c.paths = append(c.paths, path)
	return nil
}

// A view is a scaling of the rows and the kernels on them, with the folds that may be held out from it.
type view struct {
	schema  *data.Schema
	kernels map[*path]*kernel.Kernel
	folds   []int
}

// views returns one view for all folds, unless a scaling or a default has to be fitted to each.
// A kernel that adapts the scaling has views of its own.
func (c *crossValidation) views(ctx context.Context) (views []*view, err error) {
	shared := slices.DeleteFunc(slices.Clone(c.paths), func(p *path) bool { return p.adapts })
	var last *view
	for _, fold := range slices.Compact(slices.Sorted(slices.Values(c.split.Fold))) {
		switch {
		case fold < 0:
			continue
		case len(shared) == 0:
		case last != nil && !c.scaled && !c.widths:
			last.folds = append(last.folds, fold)
		default:
			if last, err = c.sharedView(shared, fold); err != nil {
				return nil, err
			}
			views = append(views, last)
		}
		for _, p := range c.paths {
			if p.adapts {
				views = append(views, c.ownView(ctx, p, fold))
			}
		}
	}
	return views, ctx.Err()
}

func (c *crossValidation) sharedView(paths []*path, fold int) (*view, error) {
	weights := c.split.Without(c.counts, fold)
	schema, rows, err := data.Fit(c.x, weights, c.Scale)
	if err != nil {
		return nil, err
	}
	v := &view{schema: c.schema(schema), kernels: map[*path]*kernel.Kernel{}, folds: []int{fold}}
	for _, p := range paths {
		if v.kernels[p], err = p.kernel.For(rows, weights); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// ownView prepares a path as [Fit] would without a fold. If that fails, so do the path's trials, and the view is empty.
func (c *crossValidation) ownView(ctx context.Context, own *path, fold int) *view {
	ctx, release := resource.Scope(resource.Quiet(ctx))
	defer release()
	opts := c.Options
	opts.Weights, opts.AllowIndefinite = c.split.Without(c.counts, fold), true // The kernel was tested on all rows.
	p, err := opts.prepare(ctx, own.kernel, c.x, c.y)
	if err != nil {
		for _, t := range own.tallies {
			c.fail(t, fold, 0, err)
		}
		return &view{}
	}
	return &view{schema: c.schema(p.Schema), kernels: map[*path]*kernel.Kernel{own: p.Kernel}, folds: []int{fold}}
}
