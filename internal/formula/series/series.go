// Package series expands a formula of one variable in a power series with ball coefficients,
// and bounds the terms that it leaves out.
package series

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Program is a tree prepared for expansion in one of its variables.
type Program struct {
	steps     []expr.BallStep
	exponents []int // for each step that is a positive integer, its value
	variable  expr.Node
	prec      ball.Prec
}

// Compile prepares root for expansion in one variable on every feature. The others are indeterminate.
func Compile(root expr.Node, variable expr.Op, prec ball.Prec) *Program {
	p := &Program{steps: expr.CompileBall(root, prec).Steps(), variable: expr.Leaf(variable), prec: prec}
	for _, step := range p.steps {
		n, _ := step.Node.Int()
		p.exponents = append(p.exponents, max(n, 0))
	}
	return p
}

// A Series holds the leading coefficients of a power series.
type Series struct {
	// Coefficients are indeterminate from where the formula is not known to be smooth.
	Coefficients []ball.Ball
	// Exact holds those that are known as rationals, and nil for the others.
	Exact []*big.Rat
	// Work counts the products of coefficients that it took.
	Work int
}

const (
	// exactTerms is the number of leading coefficients that are also computed as rationals.
	exactTerms = 24
	// maxRemoved bounds the total order of the zeros that cancel in quotients.
	maxRemoved = 64
)

// Taylor returns the first coefficients of the expansion about a point.
// A quotient whose two sides vanish there together takes its limit.
func (p *Program) Taylor(at *big.Rat, terms int) Series {
	run := p.expand(p.prec.Rat(at), at, terms)
	last := len(p.steps) - 1
	s := Series{Coefficients: make([]ball.Ball, terms), Exact: make([]*big.Rat, terms), Work: run.ring.work}
	for k := range terms {
		c := run.ring.at(run.values[last], k)
		if k > 0 && !s.Coefficients[k-1].IsFinite() {
			c = ball.Indeterminate()
		}
		switch s.Coefficients[k] = c; {
		case c.IsZero():
			s.Exact[k] = new(big.Rat)
		case c.IsFinite() && k < run.exactRing.terms:
			s.Exact[k] = run.exactRing.at(run.exact[last], k)
		}
	}
	return s
}

// An expansion holds the series of every step.
type expansion struct {
	ring      ring[ball.Ball]
	exactRing ring[*big.Rat]
	values    [][]ball.Ball
	exact     [][]*big.Rat
}

// expand finds the series of each step, with enough spare terms to make up for removed zeros.
// Given the centre as a rational, it runs exact arithmetic alongside, which tells it the zeros that balls cannot.
func (p *Program) expand(at ball.Ball, exactly *big.Rat, terms int) *expansion {
	// With too few terms, a divisor that vanishes to some order looks like zero itself.
	for spare := 0; ; spare = max(2, 4*spare) {
		run := p.run(at, exactly, terms+spare)
		root := run.values[len(p.steps)-1]
		if spare >= maxRemoved || run.ring.at(root, terms-1).IsFinite() || !run.dividesByZero(p.steps) {
			return run
		}
	}
}

func (e *expansion) dividesByZero(steps []expr.BallStep) bool {
	return slices.ContainsFunc(steps, func(s expr.BallStep) bool { return s.Op == expr.Div && e.values[s.B][0].IsZero() })
}

func (p *Program) run(at ball.Ball, exactly *big.Rat, terms int) *expansion {
	e := &expansion{
		ring:      ring[ball.Ball]{field: balls{p.prec}, terms: terms},
		exactRing: ring[*big.Rat]{field: rationals{}, terms: min(terms, exactTerms)},
		values:    make([][]ball.Ball, len(p.steps)),
		exact:     make([][]*big.Rat, len(p.steps)),
	}
	for i := range p.steps {
		switch step := &p.steps[i]; {
		case !step.Varies:
			e.values[i] = []ball.Ball{step.Value}
		case step.Node == p.variable:
			e.values[i] = []ball.Ball{at, ball.Int(1)}
		case step.Op.Arity() == 0:
			e.values[i] = slices.Repeat([]ball.Ball{ball.Indeterminate()}, terms)
		default:
			e.values[i] = e.ring.step(step, e.values[step.A], e.values[step.B], p.exponents[step.B])
		}
		if exactly != nil {
			p.sharpen(e, i, exactly)
		}
	}
	return e
}

// sharpen computes step i in rationals, and replaces each ball whose exact value it finds.
func (p *Program) sharpen(e *expansion, i int, at *big.Rat) {
	switch step := &p.steps[i]; {
	case step.Op == expr.Const:
		e.exact[i] = []*big.Rat{short(step.Node.Rat())}
	case step.Node == p.variable:
		e.exact[i] = []*big.Rat{at, big.NewRat(1, 1)}
	case step.Op.Arity() == 0:
		e.exact[i] = make([]*big.Rat, 1)
	default:
		e.exact[i] = e.exactRing.step(step, e.exact[step.A], e.exact[step.B], p.exponents[step.B])
		if !step.Varies {
			e.exact[i] = e.exact[i][:1]
		}
	}
	values, exact := slices.Clone(e.values[i]), slices.Clone(e.exact[i])
	for k := range min(len(values), e.exactRing.terms) {
		if k == len(exact) {
			exact = append(exact, new(big.Rat))
		}
		switch {
		case !values[k].IsFinite():
			exact[k] = nil
		case values[k].IsZero():
			exact[k] = new(big.Rat)
		case exact[k] != nil:
			values[k] = p.prec.Rat(exact[k])
		}
	}
	exact = exact[:min(len(exact), len(values))]
	e.values[i], e.exact[i] = values, exact
}
