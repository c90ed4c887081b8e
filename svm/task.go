package svm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/svm/internal/dual"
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

	matrixRows []int // for each row, its place in the matrix; nil if that is the same
	held       int64 // memory that the caller keeps meanwhile
}

// A sample is the rows that one machine is for. A classifier's targets are −1 and then 1.
type sample struct {
	rows                     []int
	targets, counts, weights []float64 // a weight is the count times that of the class
}

func newTask(y data.Target, weights []float64, opts Options) (t *task, err error) {
	t = &task{Options: opts, counts: weights}
	if t.Type.Classifies() {
		return t, t.setClasses(y)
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

func (t *task) setClasses(y data.Target) error {
	names, class, err := y.Classes()
	if err != nil {
		return err
	}
	count := int64(len(names))
	if err := t.resources().Reserve(fmt.Sprintf("a machine for each pair of %d classes", count), machineBytes*count*(count-1)/2); err != nil {
		return err
	}
	t.classes, t.members, t.factors = names, make([][]int, len(names)), slices.Repeat([]float64{1}, len(names))
	for _, label := range slices.Sorted(maps.Keys(t.ClassWeights)) {
		c, w := data.FindClass(names, label), t.ClassWeights[label]
		if c < 0 {
			return fmt.Errorf("there is a class weight for %q, but no row has that label", label)
		}
		if !(w > 0 && w <= math.MaxFloat64) {
			return fmt.Errorf("the weight of class %q is %v, but must be positive", label, w)
		}
		t.factors[c] *= w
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

// sides returns the classes of a machine, or just 0 if it has none.
func (t *task) sides(machine int) []int { return slices.Compact(slices.Clone(t.pairs[machine][:])) }

func (t *task) sample(machine int) *sample {
	s, sides := &sample{}, t.sides(machine)
	for side, class := range sides {
		s.rows = append(s.rows, t.members[class]...)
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

// runBytes estimates the memory for solving one machine.
func (t *task) runBytes() int64 {
	const perRow, perRun = 500, 4 << 20
	largest := len(slices.MaxFunc(t.members, func(a, b []int) int { return len(a) - len(b) }))
	return perRow*int64(min(len(t.counts), 2*largest)) + perRun
}

// bytes estimates the memory for the machines' coefficients, and for solving some of them at once.
func (t *task) bytes(threads int) int64 {
	return t.held + 24*int64(len(t.counts))*int64(len(t.members)) + machineBytes*int64(len(t.pairs)) + int64(min(threads, len(t.pairs)))*t.runBytes()
}

// blame names the classes of the machine whose training failed.
func (t *task) blame(machine int, err error) error {
	if err == nil || !t.Type.Classifies() || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || gram.IsUndefined(err) {
		return err
	}
	return fmt.Errorf("classes %s and %s: %w", t.classes[t.pairs[machine][0]], t.classes[t.pairs[machine][1]], err)
}

// A meter adds up the progress of equal parts of some work.
type meter struct {
	tell   func(float64)
	mutex  sync.Mutex
	shares []float64
	done   float64
}

func (m *meter) set(part int, share float64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.tell != nil && share > m.shares[part] {
		m.done, m.shares[part] = m.done+(share-m.shares[part])/float64(len(m.shares)), share
		m.tell(min(m.done, 1))
	}
}

// fit trains the machines in parallel, and joins them into the parts of a model whose points are
// the support rows that it returns. Threads that run out of machines help with the last ones.
func (t *task) fit(ctx context.Context, matrix *gram.Matrix, job string) (parts model.Parts, support []int, err error) {
	resources := t.resources()
	if err := resources.Reserve(job, matrix.Bytes()+t.bytes(parallel.Threads(ctx))); err != nil {
		return parts, nil, err
	}
	solver, err := dual.NewSolver(ctx, matrix, t.cache(resources.Budget()-matrix.Bytes()-t.bytes(1)))
	if err != nil {
		return parts, nil, err
	}
	machines, calibration := make([]*machine, len(t.pairs)), t.newCalibration()
	meter := &meter{tell: t.Progress, shares: make([]float64, len(t.pairs))}
	err = parallel.For(ctx, len(t.pairs), func(i int) (err error) {
		defer meter.set(i, 1)
		s := t.sample(i)
		src := &source{matrix, solver, s.rows}
		if t.matrixRows != nil {
			src.rows = folds.Pick(t.matrixRows, s.rows)
		}
		progress := func(share float64) { meter.set(i, share) }
		machines[i], err = newSetting(&t.Options, s.targets, s.weights).train(ctx, src, s.targets, s.weights, nil, progress)
		if err == nil && calibration != nil {
			err = calibration.fit(ctx, i, src, s, machines[i])
		}
		return t.blame(i, err)
	})
	if err != nil {
		return parts, nil, err
	}
	for i, m := range machines {
		t.report(0, i, m.Report)
	}
	parts, support = t.assemble(machines)
	parts.Calibration = calibration.result()
	return parts, support, nil
}

func (t *task) report(fold, machine int, r Report) {
	if t.Report != nil {
		r.Fold, r.Classes = fold, t.pairs[machine]
		t.Report(r)
	}
}

// assemble groups the support rows by class, so that a machine has one term for each of its classes.
func (t *task) assemble(machines []*machine) (parts model.Parts, support []int) {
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
	parts = model.Parts{Readout: model.Values, Classes: t.classes, Precision: gram.Single}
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
		if singleError = max(singleError, m.singleError); !m.singleSuffices {
			parts.Precision = gram.Double
		}
	}
	if t.Type.Classifies() {
		if parts.Readout = model.Votes; parts.Precision == gram.Double && singleError < 1 {
			parts.SingleError = singleError
		}
	} else if t.Type == OneClass {
		parts.Readout, parts.Classes = model.Inlier, []string{"-1", "1"}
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
	s := newSetting(&t.Options, t.targets, t.counts)
	settings := map[string]float64{"tolerance": s.tolerance}
	if s.kind.HasCost() {
		settings["cost"] = s.cost
	}
	if s.kind.HasNu() {
		settings["nu"] = s.nu
	}
	if s.kind.Regresses() {
		settings["epsilon"] = machines[0].Epsilon
	}
	return settings
}
