package svm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/svm/internal/dual"
)

// A source gives the kernel values among the rows of a sample.
type source struct {
	matrix *gram.Matrix
	solver *dual.Solver
	rows   []int // of the matrix, for each position in the sample
}

// A machine is one function Σ unit·raw[i]·k(xᵢ, x) + bias over the positions i of a sample.
type machine struct {
	setting
	raw    []float64 // as the solver has them
	Report           // with the bias

	gap, regulariser float64
	singleError      float64 // that float32 kernel values give a decision value
	singleSuffices   bool    // float32 kernel values keep its error well within the tolerance
}

// A setting is the options with their defaults filled in from the rows that one machine is trained on.
type setting struct {
	kind                         Type
	cost, nu, epsilon, tolerance float64
	// Regression is solved for (target − mean)/unit, so that the target's units and offset change nothing.
	// For NuSVC, unit is the reciprocal of the margin once that is known.
	mean, unit float64
	box        float64 // the bound on a variable of weight 1
}

func newSetting(opts *Options, targets, weights []float64) setting {
	s := setting{kind: opts.Type, nu: cmp.Or(opts.Nu, 0.5), unit: 1, box: 1}
	if s.kind.Regresses() {
		s.mean, s.unit = moments(targets, weights)
	}
	s.cost, s.tolerance = cmp.Or(opts.Cost, s.unit), cmp.Or(opts.Tolerance, 0.001*s.unit)
	s.epsilon = *cmp.Or(opts.Epsilon, new(0.1*s.unit))
	if s.kind.HasCost() {
		s.box = s.cost / s.unit
	}
	return s
}

// moments returns the weighted mean and standard deviation, with 1 in place of a deviation of 0.
func moments(values, weights []float64) (mean, deviation float64) {
	origin := values[slices.IndexFunc(weights, func(w float64) bool { return w > 0 })]
	total, size, variance := 0.0, 0.0, 0.0
	for i, w := range weights {
		if total += w; w > 0 {
			size = max(size, math.Abs(values[i]-origin))
		}
	}
	if size == 0 {
		return origin, 1
	}
	for i, w := range weights {
		mean += (values[i] - origin) * (w / total)
	}
	mean += origin
	for i, w := range weights {
		if w > 0 {
			variance += (values[i] - mean) / size * (values[i] - mean) / size * (w / total)
		}
	}
	return mean, cmp.Or(size*math.Sqrt(variance), size)
}

// train solves the dual problem on the positions of positive weight, starting near another machine
// of the same sample if one is given. The dual's variables carry their sign, so that they are the
// coefficients themselves: for a classifier, β = yα.
func (s setting) train(ctx context.Context, src *source, targets, weights []float64, near *machine, progress func(float64)) (*machine, error) {
	p, positions, err := s.problem(targets, weights)
	if err != nil {
		return nil, err
	}
	if p.Rows = folds.Pick(src.rows, positions); near != nil {
		startNear(p, folds.Pick(near.raw, positions), near.growth(s))
	}
	solved, err := src.solver.Solve(ctx, p, progress)
	if err != nil {
		return nil, err
	}
	m := &machine{setting: s, raw: make([]float64, len(weights))}
	if s.kind == NuSVC {
		if solved, err = s.refineMargin(ctx, src.solver, p, solved); err != nil {
			return nil, err
		}
		m.unit = 1 / margin(solved)
	}
	// With one group the decision value is 0 at its level, and with two it is 0 between their levels.
	m.Bias, m.Epsilon = -solved.Levels[0], s.epsilon
	if p.Split > 0 {
		m.Bias, m.Epsilon = -(solved.Levels[0]+solved.Levels[1])/2, max(0, -margin(solved))*m.unit
	}
	m.Bias, m.Steps, m.Cost = m.Bias*m.unit+s.mean, solved.Steps, s.box*m.unit
	m.Objective, m.regulariser, m.gap = solved.Objective*m.unit*m.unit, solved.Quadratic/2*m.unit*m.unit, solved.Gap*m.unit
	rounding := src.solver.SingleError(p.Rows, solved.Coefficients)
	m.singleError, m.singleSuffices = rounding*m.unit, rounding <= p.Tolerance/2
	var used, room float64
	for i, c := range solved.Coefficients {
		bound := s.box * weights[positions[i]]
		m.raw[positions[i]], used, room = c, used+math.Abs(c), room+bound
		if c != 0 {
			m.Support++
		}
		if math.Abs(c) >= bound {
			m.Bounded++
		}
	}
	m.Nu = used / room
	return m, nil
}

// support lists the positions whose coefficient is not 0, and those coefficients.
func (m *machine) support() (positions []int, coefficients []float64) {
	positions, coefficients = make([]int, 0, m.Support), make([]float64, 0, m.Support)
	for i, c := range m.raw {
		if c != 0 {
			positions, coefficients = append(positions, i), append(coefficients, c*m.unit)
		}
	}
	return positions, coefficients
}

// at evaluates the machine at some positions of its sample.
func (m *machine) at(ctx context.Context, src *source, positions []int) ([]float64, error) {
	values := slices.Repeat([]float64{m.Bias}, len(positions))
	support, coefficients := m.support()
	if len(support) == 0 || len(positions) == 0 {
		return values, nil
	}
	precision := gram.Double
	if m.singleSuffices {
		precision = gram.Single
	}
	return values, src.matrix.Multiply(ctx, precision, values, folds.Pick(src.rows, positions), folds.Pick(src.rows, support), coefficients)
}

// margin is half the distance between the levels of two groups: ρ for NuSVC, and −epsilon for NuSVR.
func margin(s *dual.Solution) float64 { return (s.Levels[1] - s.Levels[0]) / 2 }

// refineMargin solves on until the gap is within the tolerance once the solution is divided by its margin.
func (s setting) refineMargin(ctx context.Context, solver *dual.Solver, p *dual.Problem, solved *dual.Solution) (*dual.Solution, error) {
	noMargin := fmt.Errorf("the classes overlap too much to have a margin at nu = %v: raise --nu, or use a narrower kernel", s.nu)
	for first := p.Tolerance; !(margin(solved) > 0 && solved.Gap <= s.tolerance*margin(solved)); {
		p.Start, p.Tolerance = solved.Beta, min(p.Tolerance/2, 0.9*s.tolerance*max(margin(solved), p.Tolerance))
		if p.Tolerance < 1e-12*first {
			return nil, noMargin
		}
		steps := solved.Steps
		var err error
		if solved, err = solver.Solve(ctx, p, nil); err != nil {
			if _, ok := errors.AsType[*ConvergenceError](err); ok {
				err = noMargin
			}
			return nil, err
		}
		solved.Steps += steps
	}
	return solved, nil
}

// An InfeasibleError reports a nu that the sizes of two classes rule out.
type InfeasibleError struct {
	Nu, Most float64
}

func (e *InfeasibleError) Error() string {
	return fmt.Sprintf("nu = %v is infeasible: with so few rows in one class it can be at most %.4g", e.Nu, e.Most)
}

// sideWeights adds up the weights of the negative targets, and of the others.
func sideWeights(targets, weights []float64) (negative, positive float64) {
	for i, w := range weights {
		if targets[i] < 0 {
			negative += w
		} else {
			positive += w
		}
	}
	return negative, positive
}

// problem states the dual but for its rows, whose positions it returns.
// In each, the variables of a negative side come first.
//
//	SVC       p = −y,       0 ≤ yβ ≤ C·w,  Σβ = 0
//	NuSVC     p = 0,        0 ≤ yβ ≤ w,    Σ|β| = ν·Σw/2 in each class
//	OneClass  p = 0,        0 ≤ β ≤ w,     Σβ = ν·Σw
//	SVR       p = ±ε − z,   0 ≤ ±β ≤ C·w,  Σβ = 0, with a variable of each sign for each row
//	NuSVR     p = −z,       0 ≤ ±β ≤ C·w,  Σ|β| = C·ν·Σw/2 for each sign
func (s setting) problem(targets, weights []float64) (*dual.Problem, []int, error) {
	positions, negatives := make([]int, 0, len(weights)), 0
	for i, w := range weights {
		if w > 0 {
			if positions = append(positions, i); targets[i] < 0 {
				negatives++
			}
		}
	}
	p := &dual.Problem{Tolerance: s.tolerance / s.unit}
	negative, positive := sideWeights(targets, weights)
	budget := 0.0
	if s.kind.HasNu() {
		budget = s.box * s.nu * (negative + positive) / 2
	}
	sides := [2][]int{positions[:negatives], positions[negatives:]}
	switch smaller := min(negative, positive); {
	case s.kind.Regresses():
		sides = [2][]int{positions, positions}
	case s.kind == OneClass:
		// A gradient is about as large as the sum of the variables, so the tolerance must not exceed that.
		budget *= 2
		p.Tolerance *= min(1, budget)
	case budget > smaller*(1+1e-12):
		return nil, nil, &InfeasibleError{s.nu, s.nu * smaller / budget}
	}
	if s.kind.HasNu() {
		p.Split = len(sides[0])
	}
	for _, array := range []*[]float64{&p.Linear, &p.Lower, &p.Upper, &p.Start} {
		*array = make([]float64, 0, len(sides[0])+len(sides[1]))
	}
	for side, sign := range []float64{-1, 1} {
		left := budget // fills the first variables
		for _, i := range sides[side] {
			bound := s.box * weights[i]
			start := min(left, bound)
			left -= start
			p.Linear, p.Start = append(p.Linear, s.linear(sign, targets[i])), append(p.Start, sign*start)
			p.Lower, p.Upper = append(p.Lower, min(0, sign*bound)), append(p.Upper, max(0, sign*bound))
		}
	}
	return p, positions, nil
}

func (s setting) linear(sign, target float64) float64 {
	switch s.kind {
	case SVC:
		return -sign
	case SVR:
		return (sign*s.epsilon - (target - s.mean)) / s.unit
	case NuSVR:
		return -(target - s.mean) / s.unit
	default:
		return 0
	}
}
