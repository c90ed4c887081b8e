package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
)

// A source gives the kernel values among the rows of a sample.
type source struct {
	matrix *gram.Matrix
	solver *dual.Solver
	rows   []int // of the matrix, for each position in the sample
	copies copies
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
	mean, unit    float64
	box           float64 // the bound on a variable of weight 1
	exactBoundary bool    // OneClass is to put it where LIBSVM does
}

// newSetting is given the spread of a regression's targets, and otherwise the zero value.
func newSetting(opts *Options, spread robust.Spread) setting {
	s := setting{kind: opts.Type, nu: cmp.Or(opts.Nu, 0.5), mean: spread.Mean, unit: cmp.Or(spread.Core, 1), box: 1, exactBoundary: opts.LIBSVM != nil}
	s.tolerance, s.epsilon = cmp.Or(opts.Tolerance, 0.001*s.unit), *cmp.Or(opts.Epsilon, new(0.1*s.unit))
	return s.withCost(cmp.Or(opts.Cost, spread.Deviation, 1))
}

func (s setting) withCost(cost float64) setting {
	s.cost = cost
	if s.kind.HasCost() {
		s.box = cost / s.unit
	}
	return s
}

// largestKernel returns about the largest kernel value among the sample's rows.
func (src *source) largestKernel() (largest float64) {
	for _, row := range src.rows {
		largest = max(largest, src.solver.Scale(row))
	}
	return largest * largest
}

var errNoHardMargin = errors.New("the rows leave no hard margin: give a finite cost")

// trainHard raises the cost until no variable is at its bound, from where on it changes nothing.
func (s setting) trainHard(ctx context.Context, src *source, targets, weights []float64) (m *machine, err error) {
	first := s.unit / cmp.Or(src.largestKernel(), 1) / slices.Max(weights)
	for factor := 1e3; factor <= 1e12; factor *= 1e3 {
		m, err = s.withCost(factor*first).train(ctx, src, targets, weights, nil, nil)
		if _, failed := errors.AsType[*ConvergenceError](err); failed {
			break
		}
		if err != nil {
			return nil, err
		}
		if m.Bounded == 0 {
			m.Nu = 0
			return m, nil
		}
	}
	return nil, errNoHardMargin
}

// solve gives the solver's error its public type.
func (src *source) solve(ctx context.Context, p *dual.Problem, progress func(float64)) (*dual.Solution, error) {
	solved, err := src.solver.Solve(ctx, p, progress)
	if failure, ok := errors.AsType[*dual.ConvergenceError](err); ok {
		return nil, (*ConvergenceError)(failure)
	}
	return solved, err
}

// train solves the dual problem on the positions of positive weight, starting near another machine
// of the same sample if one is given. The dual's variables carry their sign, so that they are the
// coefficients themselves: for a classifier, β = yα.
func (s setting) train(ctx context.Context, src *source, targets, weights []float64, near *machine, progress func(float64)) (*machine, error) {
	if math.IsInf(s.cost, 1) {
		return s.trainHard(ctx, src, targets, weights)
	}
	merged := src.copies.merge(weights)
	p, positions, err := s.problem(targets, merged, src.largestKernel())
	if err != nil {
		return nil, err
	}
	p.Rows = folds.Pick(src.rows, positions)
	if near != nil {
		startNear(p, folds.Pick(src.copies.merge(near.raw), positions), near.growth(s))
	}
	solved, err := src.solve(ctx, p, progress)
	if err != nil {
		return nil, err
	}
	m := &machine{setting: s, raw: make([]float64, len(weights)), Report: Report{used: solved.Used}}
	if s.kind == NuSVC {
		if solved, err = s.refineMargin(ctx, src, p, solved); err != nil {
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
	if s.kind == OneClass && !s.exactBoundary {
		// A row that is not at its upper bound lies within the gap of the boundary, and must count as inside.
		m.Bias += solved.Gap + p.Tolerance/2
	}
	for v := 0; s.kind.Regresses() && v < len(p.Linear); v++ { // what problem took off a stray target
		sign := float64(2*(v/len(positions)) - 1)
		m.Objective += solved.Beta[v] * (s.linear(sign, targets[positions[v%len(positions)]]) - p.Linear[v]) * m.unit * m.unit
	}
	for i, c := range solved.Coefficients {
		m.raw[positions[i]] = c
	}
	m.raw = src.copies.spread(m.raw, weights, merged, s.box)
	var used, room float64
	for i, c := range m.raw {
		bound := s.box * weights[i]
		used, room = used+math.Abs(c), room+bound
		if c != 0 {
			m.Support++
		}
		if c != 0 && math.Abs(c) >= bound {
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
func (s setting) refineMargin(ctx context.Context, src *source, p *dual.Problem, solved *dual.Solution) (*dual.Solution, error) {
	failure := fmt.Errorf("the classes overlap too much to have a margin at nu = %v: raise nu, or use a narrower kernel", s.nu)
	for first := p.Tolerance; !(margin(solved) > 0 && solved.Gap <= s.tolerance*margin(solved)); {
		p.Start, p.Tolerance = solved.Beta, min(p.Tolerance/2, 0.9*s.tolerance*max(margin(solved), p.Tolerance))
		if margin(solved) > 1000*solved.Gap {
			failure = fmt.Errorf("the margin at nu = %v is too thin for a tolerance of %v: raise either", s.nu, s.tolerance)
		}
		if p.Tolerance < max(1e-12*first, solved.LeastGap) {
			return nil, failure
		}
		steps := solved.Steps
		var err error
		if solved, err = src.solve(ctx, p, nil); err != nil {
			if _, ok := errors.AsType[*ConvergenceError](err); ok {
				err = failure
			}
			return nil, err
		}
		solved.Steps += steps
	}
	return solved, nil
}
