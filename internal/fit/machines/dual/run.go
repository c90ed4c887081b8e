package dual

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// A run is the state of one problem while it is solved. Its rows count within the problem's.
type run struct {
	*Solver
	*Problem
	*workspace
	progress func(float64)

	beta           []float64 // for each variable
	coefficient    []float64 // for each row, the sum of its variables
	output         []float64 // for each row, (Kβ)[row]; it is out of date while the row is set aside
	noRise, noFall []float64 // for each variable, infinite if it is at that bound, else 0
	scale          []float64 // for each row, its scale of rounding
	largest        float64   // of scale
	maxChange      float64   // the most that one variable can change an output

	active     []int32 // the variables that are not set aside
	activeRows rowSet
	epochs     []epoch
	notedIn    []int32 // for each row, the number of epochs when its change was last noted

	precision gram.Precision // of the kernel values that steer
	narrow    bool           // they are float64, but a block of all the active rows stores them in float32
	allFree   bool           // nearly every variable is expected to be free
	// The error of output[row] is within scale[row]·(sharedError + rowError[row]).
	sharedError float64
	rowError    []float64

	linearScale    float64    // the factor on p, which is 1 except in the warm-up
	size           int        // of a working set, at least
	caching        bool       // the working set is all the active variables, however many
	working        []int      // the variables in the last one
	uncached       float64    // kernel rows computed for working sets that left some active variables out
	spent          float64    // kernel values computed for updates in this descent
	zigzags        bool       // the last working set took nearly a step or more for each variable that it moved
	pairsStall     bool       // steps on pairs have failed to solve a working set
	targetLevels   [2]float64 // the levels that coordinate descent last aimed at: minus its multipliers
	useCoordinates bool       // coordinate descent is worth trying
	held           int64      // bytes of the solver's memory
	shelf          shelf      // for its values in the solver's cache
	steps          int
	used           Technique
	confirmedGap   float64
}

// A workspace holds the arrays that a run overwrites in every round.
type workspace struct {
	single subproblem[float32]
	double subproblem[float64]
	// For each active variable, −g if it can rise and g if it can fall, or else −∞.
	rise, fall         []float64
	candidates, sample []candidate
	sums               []float64
	moved              rowSet
	moves              []float64
	marks              []bool  // all false between uses
	placeOf            []int32 // for each row; all 0 between uses
}

// A rowSet lists rows both within the problem and within the matrix.
type rowSet struct {
	local  []int32
	matrix []int
}

func (s *rowSet) clear() { s.local, s.matrix = s.local[:0], s.matrix[:0] }

func (r *run) addRow(s *rowSet, row int) {
	s.local, s.matrix = append(s.local, int32(row)), append(s.matrix, r.Rows[row])
}

func newRun(s *Solver, p *Problem, progress func(float64)) *run {
	n := len(p.Rows)
	r := &run{
		Solver: s, Problem: p, workspace: s.memory.workspace(), progress: progress,
		beta: slices.Clone(p.Start), coefficient: make([]float64, n), output: make([]float64, n),
		scale: make([]float64, n), rowError: make([]float64, n), notedIn: make([]int32, n),
		noRise: make([]float64, len(p.Start)), noFall: make([]float64, len(p.Start)), precision: gram.Single, linearScale: 1, size: leastSize,
	}
	if len(r.marks) < len(r.beta) {
		r.marks, r.placeOf = make([]bool, len(r.beta)), make([]int32, len(r.beta))
	}
	for row, i := range p.Rows {
		r.scale[row] = s.rounding.Scale[i]
		r.largest = max(r.largest, r.scale[row])
	}
	for v, beta := range r.beta {
		r.set(v, beta)
	}
	r.single.forget()
	r.double.forget()
	return r
}

func (r *run) row(v int) int {
	if v >= len(r.Rows) {
		return v - len(r.Rows)
	}
	return v
}

func (r *run) group(v int) int {
	if r.Split > 0 && v >= r.Split {
		return 1
	}
	return 0
}

func (r *run) set(v int, beta float64) {
	r.beta[v], r.noRise[v], r.noFall[v] = beta, 0, 0
	if beta >= r.Upper[v] {
		r.noRise[v] = math.Inf(1)
	}
	if beta <= r.Lower[v] {
		r.noFall[v] = math.Inf(1)
	}
	row := r.row(v)
	r.coefficient[row] = r.beta[row]
	if len(r.beta) > len(r.Rows) {
		r.coefficient[row] += r.beta[row+len(r.Rows)]
	}
}

func (r *run) gradient(v int) float64 { return r.output[r.row(v)] + r.linearScale*r.Linear[v] }
func (r *run) canRise(v int) bool     { return r.noRise[v] == 0 }
func (r *run) canFall(v int) bool     { return r.noFall[v] == 0 }
func (r *run) isFree(v int) bool      { return r.canRise(v) && r.canFall(v) }

func (r *run) solve(ctx context.Context) error {
	for v := range r.beta {
		r.maxChange = max(r.maxChange, (r.Upper[v]-r.Lower[v])*r.scale[r.row(v)]*r.largest)
	}
	// With steps as long as the box allows, float32 must at least tell the gradient's sign.
	r.active = upTo(len(r.beta))
	if r.suitsSingle() && r.rounding.Relative[gram.Single]*r.maxChange < 10*r.Tolerance+0.01*r.scan(false).gap() {
		if err := r.iterate(ctx, gram.Single); !gram.IsUndefined(err) || r.precision == gram.Double {
			return err
		}
	}
	return r.iterate(ctx, gram.Double)
}

func (r *run) suitsSingle() bool {
	return 1/singleRange < r.largest*r.largest && r.largest*r.largest < singleRange
}

// iterate solves until the gap over all variables is confirmed.
func (r *run) iterate(ctx context.Context, precision gram.Precision) error {
	w := &monitor{target: 0.9 * r.Tolerance}
	// Coordinate descent takes no care over rounding, so it is kept from extreme sizes.
	r.linearScale, r.useCoordinates = 1, r.matrix.IsLinear() && len(r.beta) > leastSize && 0 < r.largest && r.maxChange < 1e12
	r.restart(precision)
	var err error
	switch {
	case r.useCoordinates && r.primalPays():
		r.useCoordinates = false
		err = r.activate(ctx, upTo(len(r.beta)))
		if err == nil && r.scan(false).gap() > w.target {
			err = cmp.Or(r.solvePrimal(ctx, w.target), r.activate(ctx, upTo(len(r.beta))))
		}
	case r.support() == 0:
		err = r.warmUp(ctx, w)
	default:
		if r.storingPays(1, float64(r.support())/float64(len(r.Rows))) {
			err = r.store(ctx, w, 1)
		}
		err = cmp.Or(err, r.activate(ctx, upTo(len(r.beta))))
		r.targetLevels, _ = r.levels()
	}
	if err != nil {
		return err
	}
	w.final = true
	for attempt := 0; ; attempt++ {
		if err := r.converge(ctx, w, w.target); err != nil {
			return err
		}
		if err := r.confirm(ctx); err != nil || r.confirmedGap <= r.Tolerance {
			return err
		}
		if attempt == maxAttempts || !w.allowFor(r.scan(false).gap(), r.confirmedGap, r.Tolerance) {
			return r.failure(r.confirmedGap)
		}
	}
}

// converge solves for the active variables, and recalls the others, until the gap over all is within the target.
func (r *run) converge(ctx context.Context, w *monitor, target float64) error {
	for attempt := 0; ; attempt++ {
		var err error
		if r.useCoordinates && attempt < 2 {
			err = r.coordinateDescent(ctx, target/2)
		} else {
			err = r.descend(ctx, w, target)
		}
		if err == nil {
			err = r.activate(ctx, upTo(len(r.beta)))
		}
		gap := r.scan(false).gap()
		if err != nil || gap <= target {
			return err
		}
		if attempt == maxAttempts {
			return r.failure(gap)
		}
	}
}

// descend solves working sets until the gap over the active variables is within the target.
// A long final descent pauses earlier, so as not to run to its end on what may be the wrong variables.
func (r *run) descend(ctx context.Context, w *monitor, target float64) error {
	w.markGap, r.spent = math.Inf(1), 0
	for widest := 0.0; ; {
		e := r.scan(false)
		gap := e.gap()
		widest = max(widest, gap)
		if gap <= target || w.final && gap < widest/20 && r.unshrinkingIsCheap() {
			return nil
		}
		if err := r.selectWorkingSet(ctx, e, target); err != nil {
			return err
		}
		outcome, err := r.solveWorkingSet(ctx, e, target)
		if err == nil {
			err = r.adapt(ctx, w, gap, outcome)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) failure(gap float64) error {
	return &ConvergenceError{Gap: gap, Tolerance: r.Tolerance, LargestKernel: r.largest * r.largest}
}

// support counts the rows that have a coefficient.
func (r *run) support() (count int) {
	for _, c := range r.coefficient {
		if c != 0 {
			count++
		}
	}
	return count
}
