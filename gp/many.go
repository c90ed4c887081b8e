package gp

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

const (
	// The search starts on startingRows, and the way to fit is chosen on trialRows.
	startingRows, trialRows = 380, 100_000
	// The rounds of the search under the neighbours' likelihood take so many conditional densities.
	firstDensities, lastDensities = 1500, 6000
	// mostColumns is the most coordinates in which neighbours are sought for the deviations alone.
	mostColumns = 512
)

// A way is how many rows are fitted.
type way int

const (
	byNeighbours way = iota
	byInducingPoints
	// byExactMean solves for the mean as ridge does, and takes the deviations from neighbours.
	byExactMean
)

// hasMany reports whether neighbours were asked for, or the default has too many rows for an exact fit and can try them.
func (p *process) hasMany(ctx context.Context) bool {
	return p.Basis.Select == basis.Neighbours || p.IsOpen() && p.Len > exactRows &&
		neighbours.Columns(p.Kernel, p.Schema.Columns()) <= mostColumns && functions.Monomials(ctx, p.Kernel, p.Schema.Columns(), functions.DefaultSize) == nil
}

// collect returns up to some rows, and their keys.
func (p *process) collect(ctx context.Context, size int) (rows solve.Batch, keys []uint64, err error) {
	b, err := p.Collect(ctx, size, p.y)
	if err == nil {
		rows, err = b.Numbers()
	}
	if err == nil && p.Rows == nil && p.opts.Noise == nil { // Rows in memory have lost their copies.
		weights, _ := marginal.WithoutCopies(b.Raw, rows.Targets[0], rows.Weights)
		if b, err = prepare.NewBatch(p.Schema, b.Raw, b.Targets, weights); err == nil {
			rows, err = b.Numbers()
		}
	}
	if err != nil {
		return rows, nil, err
	}
	return rows, dataset.RowsOf(b.Raw).Keys(p.Seed), nil
}

// mostRows is the most that a way holds.
func (p *process) mostRows(w way) int {
	switch {
	case !p.IsOpen():
		return p.Len
	case w == byExactMean:
		return max(solve.BlockRows, min(solve.MostBlocked, p.MostCollected()))
	}
	return p.MostCollected()
}

// regressMany learns on a few rows, chooses the way, and learns on under the likelihood that suits it.
func (p *process) regressMany(ctx context.Context) (m *model.Model, err error) {
	opts := p.learning(ctx)
	opts.Rows = startingRows
	if p.Result, err = marginal.Learn(resource.Quiet(ctx), p.Problem, []data.Target{p.y}, opts); err != nil {
		return nil, err
	}
	trying, release := resource.Scope(resource.Stage(ctx, 0, 0.3))
	defer release()
	w, l, err := p.choose(trying)
	if w != byNeighbours || !p.IsGiven() || p.Len > min(trialRows, p.MostCollected()) { // Otherwise the trial's places are the final ones.
		l = nil
		release()
	}
	if err == nil && l == nil {
		err = p.refine(resource.Stage(ctx, 0.3, 0.6), w)
	}
	if err == nil {
		err = p.settle(ctx)
	}
	if err != nil {
		return nil, err
	}
	if w == byInducingPoints {
		return p.condition(resource.Stage(ctx, 0.6, 1))
	}
	return p.conditionLocally(resource.Stage(ctx, 0.6, 1), w, l)
}

// located is the places of some rows, whose values are the target and the columns of a design.
type located struct {
	*solve.Local
	design design
}

func (p *process) locate(ctx context.Context, k *kernel.Kernel, rows solve.Batch, keys []uint64) (*located, error) {
	if err := resource.Take(ctx, "the mean of these rows", 16*int64(len(keys))*int64(2+len(p.trend))); err != nil {
		return nil, err
	}
	d := p.newDesign(rows)
	rows.Targets = slices.Concat([][]float64{d.y}, d.columns)
	l, err := solve.NewLocal(ctx, k, rows, keys)
	return &located{l, d}, err
}

// earlier is how many earlier rows the likelihood conditions each row on.
func (p *process) earlier() int { return cmp.Or(p.Basis.Size, neighbours.Earlier) }

// choose takes the first way that predicts as well as the exact process would: a few neighbours, inducing points,
// more neighbours, and otherwise the exact mean. It judges by the variances that each leaves, on a sample of the rows.
// It also returns that sample's places, if it tried them.
func (p *process) choose(ctx context.Context) (_ way, l *located, err error) {
	rows, keys, err := p.collect(ctx, min(trialRows, p.MostCollected()))
	if err != nil {
		return 0, nil, err
	}
	asked, narrow := !p.IsOpen(), neighbours.Columns(p.Kernel, p.Schema.Columns()) <= solve.LocalColumns
	if asked || narrow {
		if err := p.RefineLocally(ctx, rows, keys, min(p.earlier(), 2*neighbours.Earlier), true, firstDensities); err != nil || asked {
			return byNeighbours, nil, err
		}
	}
	k, ratio := p.Current()
	ratio += marginal.Floor(marginal.Size(k, rows.Rows.Slice(0, 1), rows.Weights[:1]), exactRows)
	enough := false
	if narrow {
		if l, err = p.locate(ctx, k, rows, keys); err == nil {
			enough, err = l.Choose(ctx, ratio, exactRows)
		}
		if err != nil || enough && l.Nearest <= 2*solve.FewNearest {
			return byNeighbours, l, err
		}
	}
	switch b, err := p.Lossless(ctx, k, rows, ratio); {
	case b != nil || err != nil:
		return byInducingPoints, l, err
	case enough:
		return byNeighbours, l, nil
	}
	return byExactMean, l, nil
}

func (p *process) refine(ctx context.Context, w way) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	rows, keys, err := p.collect(ctx, map[way]int{byNeighbours: p.mostRows(w), byInducingPoints: mostLearningRows, byExactMean: exactRows}[w])
	switch {
	case err != nil:
		return err
	case w == byNeighbours:
		// More neighbours make each density dearer, but all of a few rows are taken.
		size := max(firstDensities, lastDensities*neighbours.Earlier*neighbours.Earlier/max(neighbours.Earlier*neighbours.Earlier, p.earlier()*p.earlier()))
		return p.RefineLocally(ctx, rows, keys, min(p.earlier(), 2*neighbours.Earlier), false, size)
	case p.hasShapes():
		resource.Notef(ctx, "the kernel's parameters are learned on %d of the %d rows", len(keys), p.Len)
	}
	return p.Refine(ctx, rows.Select(rand.New(rand.NewPCG(p.Seed, 9)).Perm(len(keys))))
}

// conditionLocally returns a model whose deviations come from neighbours, and its mean too unless that is exact.
// It finds the places if they are nil.
func (p *process) conditionLocally(ctx context.Context, w way, l *located) (*model.Model, error) {
	if l == nil {
		rows, keys, err := p.collect(ctx, p.mostRows(w))
		if err == nil {
			l, err = p.locate(ctx, p.Kernel, rows, keys)
		}
		if err != nil {
			return nil, err
		}
	}
	d, few := l.design, min(l.Len(), startingRows)
	size := marginal.Size(p.Kernel, l.Points.Slice(0, few), l.Weights[:few])
	ratio := max(p.Ratio, marginal.Floor(size, startingRows))
	c, err := l.Condition(resource.Stage(ctx, 0, map[way]float64{byNeighbours: 1}[w]), l.Predictor, ratio, p.earlier())
	if linalg.IsIndefinite(err) {
		return nil, marginal.NoCovariance(p.Kernel)
	}
	l.Noise, l.Nearest = neighbours.Noise(ratio, l.Weights), p.Basis.Size
	if err == nil && l.Nearest == 0 {
		_, err = l.Choose(ctx, ratio, exactRows)
	}
	if err != nil {
		return nil, err
	}
	post := &posterior{basis: functions.OnPoints(p.Kernel, l.Points), fit: d.fit(c.Beta, nil), regulariser: math.NaN()}
	for _, axis := range c.Axes {
		post.errors = append(post.errors, d.restored(axis, nil))
	}
	form := c.Form*d.unit*d.unit + p.fixMean(post)
	if p.opts.Mean != nil {
		c.Beta[0] = (*p.opts.Mean - d.mean) / d.unit
	}
	residual := l.Residual(c.Beta)
	floats.Scale(d.unit, residual)
	post.variance.Amplitude, post.logLikelihood = marginal.Profile(p.Amplitude, form, c.LogDeterminant, c.Count)
	near, name := &fitted.Neighbours{Nearest: l.Nearest, Scales: l.Scales(), Noise: l.Noise, Values: [][]float64{residual}, Share: 1}, l.Describe()
	var exact *solve.Blocked
	if w == byExactMean {
		if exact, err = p.exactMean(ctx, l.Local, ratio, post, near); err != nil {
			return nil, err
		}
		name = exact.Describe(solve.BlockRows) + ", with deviations from " + name
	}
	post.variance.Noise = post.variance.Amplitude * ratio
	if ratio > p.Ratio && !p.given.LearnsRatio() {
		post.jitter = (ratio - p.Ratio) / size
		noteJitter(ctx, (ratio-p.Ratio)*post.variance.Amplitude)
	}
	parts, err := p.parts(post, nil)
	if err != nil {
		return nil, err
	}
	parts.Neighbours, parts.Summary.Basis = near, p.Among(name, p.mostRows(w))
	if exact != nil {
		parts.Summary.Solver, parts.Summary.Residual = exact.Solver, prepare.Figure(exact.Residual)
	} else {
		parts.Terms = nil
	}
	if p.IsOpen() {
		p.NoteChoice(ctx, parts.Summary.Basis)
	}
	return fitted.New[model.Model](parts)
}

// exactMean replaces the neighbours' values by the weights of an exact fit to them. It predicts better than the neighbours
// would, so their variances are lowered until they match its errors on rows that are left out.
func (p *process) exactMean(ctx context.Context, l *solve.Local, ratio float64, post *posterior, near *fitted.Neighbours) (*solve.Blocked, error) {
	const shares = 200 // that are tried
	y := near.Values[0]
	b, err := solve.Blocks(ctx, p.Kernel, solve.Batch{Rows: l.Points, Targets: near.Values, Weights: l.Weights}, solve.BlockRows, ratio, true,
		solve.Options{Seed: p.Seed, NoIntercept: p.opts.Mean != nil})
	if err != nil {
		return nil, err
	}
	post.fit[0] += b.Bias[0]
	post.fit, near.Values = append(post.fit, b.Coefficients[0]...), nil
	post.logLikelihood, post.regulariser = math.NaN(), b.Regulariser
	if p.Amplitude == 0 {
		post.variance.Amplitude = floats.Dot(y, b.Coefficients[0]) / float64(min(len(y), solve.BlockRows))
	}
	held := b.HeldOut
	_, variances, err := l.LeaveOut(ctx, held.Rows, nil)
	priors := kernelmatrix.Diagonal(p.Kernel, l.Points.Select(held.Rows))
	// The share is the least at which 90% intervals hold as many of those errors. A mean square would follow the few
	// rows whose leverage is too near 1 for the probes.
	least := sort.Search(shares-1, func(step int) bool {
		share, inside := float64(step+1)/shares, 0
		for at, i := range held.Rows {
			v, miss := variances[at], (y[i]-held.Predicted[at])/1.645
			if miss*miss <= post.variance.Amplitude*(v*(share+(1-share)*v/max(priors[at], v, 0x1p-1000))+l.Noise[i]) {
				inside++
			}
		}
		return 10*inside >= 9*len(held.Rows)
	})
	near.Share = float64(least+1) / shares
	return b, err
}
