package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// machineBytes is about what a machine takes, with its terms, beyond its coefficients.
const machineBytes = 1000

// A task is the targets of a fit. It needs one machine for each pair of classes, or else one in all.
type task struct {
	Options
	counts  []float64 // the weight of each row
	targets []float64 // for regression
	classes []string
	factors []float64 // the weight of each class
	members [][]int   // the rows of each class, or all rows
	pairs   [][2]int

	rows       *data.Rows    // scaled; nil for a matrix
	matrixRows []int         // for each row, its place in the matrix; nil if that is the same
	folding    folds.Options // for the calibration
}

// A sample is the rows that one machine is for. A classifier's targets are −1 and then 1.
type sample struct {
	rows                     []int
	targets, counts, weights []float64 // a weight is the count times that of the class
}

func newTask(ctx context.Context, y data.Target, weights []float64, opts Options) (t *task, err error) {
	t = &task{Options: opts, counts: weights}
	if t.Type.Classifies() {
		return t, t.setClasses(ctx, y)
	}
	t.members, t.factors, t.pairs = [][]int{folds.Every(len(weights))}, []float64{1}, [][2]int{{0, 0}}
	if t.Type == OneClass {
		return t, nil
	}
	if t.targets, err = y.Values(); err == nil && slices.Max(t.targets)-slices.Min(t.targets) > math.MaxFloat64/2 {
		err = fmt.Errorf("the targets span more than %g: scale them", math.MaxFloat64/2)
	}
	return t, err
}

func (t *task) setClasses(ctx context.Context, y data.Target) error {
	names, class, err := y.Classes()
	if err != nil {
		return err
	}
	count := int64(len(names))
	if err := resource.Take(ctx, fmt.Sprintf("a machine for each pair of %d classes", count), machineBytes*count*(count-1)/2); err != nil {
		return err
	}
	t.classes, t.members = names, make([][]int, len(names))
	if t.factors, err = classweight.Factors(names, class, t.counts, t.ClassWeights, t.Balanced); err != nil {
		return err
	}
	for i, c := range class {
		t.members[c] = append(t.members[c], i)
	}
	for a := range names {
		for b := a + 1; b < len(names); b++ {
			t.pairs = append(t.pairs, [2]int{a, b})
		}
	}
	return nil
}

// setFolds is given the task's scaled rows, if it has any, and which of the caller's n rows they are.
func (t *task) setFolds(rows *data.Rows, given []int, n int) error {
	how := folds.Options{Seed: t.Seed, Groups: t.Groups, Order: t.Order}
	if err := how.Check(n); err != nil {
		return err
	}
	t.rows, t.folding = rows, how.Select(given)
	if t.Probability && t.Type != OneClass && t.LIBSVM == nil && t.Order == nil {
		t.folding.Groups = folds.Join(t.folding.Groups, folds.Copies(rows, t.strata()))
	}
	return nil
}

// strata returns each row's target, or the position of its class.
func (t *task) strata() []float64 {
	if t.targets != nil {
		return t.targets
	}
	strata := make([]float64, len(t.counts))
	for class, rows := range t.members {
		for _, row := range rows {
			strata[row] = float64(class)
		}
	}
	return strata
}

// spread measures the targets of a regression. Other types have none.
func (t *task) spread(weights []float64) robust.Spread {
	if t.targets == nil {
		return robust.Spread{}
	}
	return robust.SpreadOf(t.targets, weights)
}

// sides returns the classes of a machine, or just 0 if it has none.
func (t *task) sides(machine int) []int { return slices.Compact(slices.Clone(t.pairs[machine][:])) }

func (t *task) sample(machine int) *sample {
	s, sides := &sample{}, t.sides(machine)
	for side, class := range sides {
		s.rows = append(s.rows, t.members[class]...)
		s.targets, s.weights = slices.Grow(s.targets, len(t.members[class])), slices.Grow(s.weights, len(t.members[class]))
		for _, row := range t.members[class] {
			target := 1.0
			if t.targets != nil {
				target = t.targets[row]
			} else if side+1 < len(sides) {
				target = -1
			}
			s.targets, s.weights = append(s.targets, target), append(s.weights, t.counts[row]*t.factors[class])
		}
	}
	s.counts = folds.Pick(t.counts, s.rows)
	return s
}

// largestSample bounds the rows of a machine.
func (t *task) largestSample() int {
	return min(len(t.counts), 2*len(slices.MaxFunc(t.members, func(a, b []int) int { return len(a) - len(b) })))
}

// runBytes estimates the memory for solving one machine, without a cache.
func (t *task) runBytes() int64 {
	const perRow, perRun = 500, 4 << 20
	return perRow*int64(t.largestSample()) + perRun
}

// coefficientBytes estimates the memory for one set of coefficients of all machines.
func (t *task) coefficientBytes() int64 { return 8 * int64(len(t.counts)) * int64(len(t.members)) }

// newSolver debits the memory for training. The size of the cache does not depend on the threads, as it can change a solution.
func (t *task) newSolver(ctx context.Context, matrix *gram.Matrix) (*dual.Solver, error) {
	threads, variables := int64(parallel.Threads(ctx)), t.largestSample()
	if t.Type.Regresses() {
		variables *= 2
	}
	needed := 3*t.coefficientBytes() + t.runBytes()
	cache := t.cache(resource.Spare(ctx) - needed)
	needed += (min(threads, int64(len(t.pairs))) - 1) * t.runBytes()
	job := fmt.Sprintf("training on %d rows", len(t.counts))
	if err := resource.Take(ctx, job, needed); err != nil {
		return nil, err
	}
	if err := resource.Take(ctx, job, min(cache, threads*dual.MostBytes(variables)+dual.MostCacheBytes(matrix, t.largestSample()), resource.Spare(ctx))); err != nil {
		return nil, err
	}
	classes := make([][]int, len(t.members))
	for class, rows := range t.members {
		classes[class] = t.inMatrix(rows)
	}
	return dual.NewSolver(ctx, matrix, classes, cache)
}

// inMatrix returns the places of some of the task's rows in its matrix.
func (t *task) inMatrix(rows []int) []int {
	if t.matrixRows == nil {
		return rows
	}
	return folds.Pick(t.matrixRows, rows)
}

// blame names the classes of the machine whose training failed.
func (t *task) blame(machine int, err error) error {
	if err == nil || !t.Type.Classifies() || t.LIBSVM != nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || gram.IsUndefined(err) {
		return err
	}
	return fmt.Errorf("classes %s and %s: %w", t.classes[t.pairs[machine][0]], t.classes[t.pairs[machine][1]], err)
}

// A meter adds up the progress of equal parts of some work.
type meter struct {
	mutex  sync.Mutex
	shares []float64
	done   float64
}

func (m *meter) set(ctx context.Context, part int, share float64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if share > m.shares[part] {
		m.done, m.shares[part] = m.done+(share-m.shares[part])/float64(len(m.shares)), share
		resource.Report(ctx, m.done)
	}
}

// fit trains the machines in parallel, and joins them into the parts of a model whose points are
// the support rows that it returns. Threads that run out of machines help with the last ones.
func (t *task) fit(ctx context.Context, matrix *gram.Matrix) (parts fitted.Parts, support []int, err error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	solver, err := t.newSolver(ctx, matrix)
	if err != nil {
		return parts, nil, err
	}
	var equals []int
	if !matrix.IsLinear() { // whose solver takes no longer over a row than finding its equals does
		if equals, err = folds.Equals(ctx, t.rows); err != nil {
			return parts, nil, err
		}
	}
	machines, calibration := make([]*machine, len(t.pairs)), t.newCalibration()
	meter, setting := &meter{shares: make([]float64, len(t.pairs))}, newSetting(&t.Options, t.spread(t.counts))
	solved := make([]atomic.Int32, len(t.members)) // machines of each class
	err = parallel.For(ctx, len(t.pairs), func(i int) (err error) {
		defer meter.set(ctx, i, 1)
		s := t.sample(i)
		src := &source{matrix, solver, t.inMatrix(s.rows), copiesIn(s, equals)}
		progress := func(share float64) { meter.set(ctx, i, share) }
		machines[i], err = setting.train(ctx, src, s.targets, s.weights, nil, progress)
		if err == nil && calibration != nil {
			err = calibration.fit(ctx, i, src, s, machines[i])
		}
		for _, class := range t.sides(i) {
			if int(solved[class].Add(1)) == len(t.members)-1 {
				solver.Retire(class)
			}
		}
		return t.blame(i, err)
	})
	if err != nil {
		return parts, nil, err
	}
	parts, support = t.assemble(machines)
	for i, m := range machines {
		t.report(i, m.Report)
		parts.Summary.Steps = append(parts.Summary.Steps, m.Steps)
	}
	calibration.addTo(&parts)
	return parts, support, nil
}

func (t *task) report(machine int, r Report) {
	if t.LIBSVM != nil {
		r.Classes = t.pairs[machine]
		t.LIBSVM.Reports = append(t.LIBSVM.Reports, r)
	}
}

// assemble groups the support rows by class, so that a machine has one term for each of its classes.
func (t *task) assemble(machines []*machine) (parts fitted.Parts, support []int) {
	used := make([]bool, len(t.counts))
	t.eachSide(machines, func(_, class int, raw []float64) {
		for i, row := range t.members[class] {
			used[row] = used[row] || raw[i] != 0
		}
	})
	starts := []int{0}
	for _, rows := range t.members {
		support = append(support, slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return !used[row] })...)
		starts = append(starts, len(support))
	}
	parts = fitted.Parts{Readout: fitted.Values, Classes: t.classes, Precision: gram.Single}
	t.eachSide(machines, func(output, class int, raw []float64) {
		term := gram.Term{Output: output, From: starts[class], Weights: make([]float64, 0, starts[class+1]-starts[class])}
		for i, row := range t.members[class] {
			if used[row] {
				term.Weights = append(term.Weights, raw[i]*machines[output].unit)
			}
		}
		parts.Terms = append(parts.Terms, term)
	})
	var objective, gap, regulariser, singleError float64
	for _, m := range machines {
		parts.Bias = append(parts.Bias, m.Bias)
		objective, gap, regulariser = objective+m.Objective, max(gap, m.gap), regulariser+m.regulariser
		singleError = max(singleError, m.singleError)
		if !m.singleSuffices {
			parts.Precision = gram.Double
		}
	}
	if t.Type.Classifies() {
		parts.Readout = fitted.Votes
		if parts.Precision == gram.Double && singleError < 1 {
			parts.SingleError = singleError
		}
	} else if t.Type == OneClass {
		parts.Readout, parts.Classes = fitted.Inlier, []string{"-1", "1"}
	}
	parts.Summary = model.Summary{
		Method: t.Type.String(), Rows: len(t.counts), Settings: t.settings(machines),
		Objective: ifFinite(objective), Gap: &gap, Regulariser: ifFinite(regulariser),
	}
	return parts, support
}

// eachSide visits the coefficients that each machine has for the members of each of its classes.
func (t *task) eachSide(machines []*machine, visit func(machine, class int, raw []float64)) {
	for i, m := range machines {
		raw := m.raw
		for _, class := range t.sides(i) {
			visit(i, class, raw)
			raw = raw[len(t.members[class]):]
		}
	}
}

// ifFinite leaves out a figure that overflows, as the square of a huge target does.
func ifFinite(v float64) *float64 {
	if math.Abs(v) <= math.MaxFloat64 {
		return &v
	}
	return nil
}

func (t *task) settings(machines []*machine) map[string]float64 {
	s := newSetting(&t.Options, robust.Spread{})
	if len(machines) > 0 {
		s = slices.MaxFunc(machines, func(a, b *machine) int { return cmp.Compare(a.cost, b.cost) }).setting
	}
	settings := map[string]float64{"tolerance": s.tolerance}
	if s.kind.HasCost() {
		settings["cost"] = min(s.cost, math.MaxFloat64)
	}
	if s.kind.HasNu() {
		settings["nu"] = s.nu
	}
	if s.kind.Regresses() {
		settings["epsilon"] = machines[0].Epsilon
	}
	return settings
}
