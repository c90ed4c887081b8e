package prove

import (
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// needs returns the formulas that must not be negative, and those that must not be zero, for n's operator to apply.
func (p *prover) needs(n expr.Node) (nonnegative, nonzero []expr.Node) {
	operand := []expr.Node{n.A()}
	switch n.Op() {
	case expr.Div:
		return nil, []expr.Node{n.B()}
	case expr.Sqrt:
		return operand, nil
	case expr.Log:
		return operand, operand
	case expr.Asin, expr.Acos:
		return []expr.Node{one.Minus(n.A()), one.Plus(n.A())}, nil
	case expr.Pow:
		if n.B().Varies() {
			return operand, operand
		}
		if power := p.Of(n.B()).Rat(); power == nil || !power.IsInt() {
			nonnegative = operand
		}
		if p.Signs(n.B()) != algebra.Positive {
			nonzero = operand
		}
	}
	return nonnegative, nonzero
}

// isDefined reports whether a formula is shown to have a value everywhere on the region, but for zeros of
// divisors that fill no open set. Whether those are poles is left to the rules.
func (p *prover) isDefined(root expr.Node) bool {
	nodes, isCosine := expr.Nodes(root), map[expr.Node]bool{}
	for _, n := range nodes {
		if n.Op() == expr.Asin || n.Op() == expr.Acos {
			isCosine[n.A()] = n.A().Varies() && n.A().Op().Arity() > 0
		}
	}
	for _, n := range nodes {
		if !p.defined[n] && !p.applies(n) {
			return false
		}
		p.defined[n] = true
		if isCosine[n] && p.prove(n, Valid) != nil {
			if p.isAtMostOne(n) {
				p.Assume(n, algebra.Closed(minusOne, one))
			} else if most, ok := p.bound(n); ok {
				p.Assume(n, algebra.Closed(neg(most), most))
			}
		}
	}
	return true
}

func (p *prover) applies(n expr.Node) bool {
	if n.Op() == expr.Param || n.Op() == expr.Sign || n.Op() == expr.Matern && (n.B().Varies() || p.Signs(n.B()) != algebra.Positive) {
		return false
	}
	if n.Op() == expr.Pow && n.B().Varies() { // 0^0 has a value, which need not be the limit
		return p.Signs(n.A()) == algebra.Positive && p.isAnalytic(p.Algebra, n.A())
	}
	nonnegative, nonzero := p.needs(n)
	for _, x := range nonnegative {
		if !p.IsNonnegative(x) && !p.signsInLengths(x).Nonnegative() && !p.isPositiveByBisection(x) && p.variogram(x, false) == nil {
			return false
		}
	}
	return !slices.ContainsFunc(nonzero, func(x expr.Node) bool { return !p.isRarelyZero(x) })
}

// isRarelyZero reports whether n vanishes on no open set of pairs of points.
func (p *prover) isRarelyZero(n expr.Node) bool {
	switch op := n.Op(); {
	case !n.Varies():
		return p.Signs(n).Nonzero()
	case p.shape == across && p.source(n) != several:
		sub, f, _ := p.alone(n)
		return p.Signs(n).Nonzero() || !n.Uses(expr.Same) && sub.isRarelyZero(f)
	case op.Arity() == 0, p.signsInLengths(n).Nonzero():
		return true
	case op == expr.Mul || op == expr.Div:
		return p.isRarelyZero(n.A()) && p.isRarelyZero(n.B())
	case op == expr.Neg || op == expr.Sqrt || op == expr.Pow || op == expr.Abs:
		return p.isRarelyZero(n.A())
	case p.isPositiveByBisection(n), p.variogram(n, true) != nil:
		return true
	case p.shape == across:
		return false
	case p.dim == 1 && n.Uses(expr.T): // on a line, the cosine stays at the ends of its range
		pole, _ := p.poleAtOrigin(n)
		return pole != nil
	}
	inside := ball.Float(0.3)
	at := expr.BallPoint{T: inside, R: inside, S: inside}
	if p.radius != missing {
		at.R = ball.Prec(64).Mul(inside, expr.ConstantBall(p.radius, 64))
		at.S = ball.Prec(64).PowInt(at.R, 2)
	}
	return p.isAnalytic(p.interior, n) && expr.CompileBall(n, 64).Eval(at).Sign() != 0
}

// isAnalytic reports whether no operator of a formula meets a pole, a branch point or a kink on the region of a.
func (p *prover) isAnalytic(a *algebra.Algebra, root expr.Node) bool {
	return !slices.ContainsFunc(expr.Nodes(root), func(n expr.Node) bool {
		effort.Spend(p.ctx, 5)
		if !n.Varies() {
			return false
		}
		positive, nonzero := p.needs(n)
		switch n.Op() {
		case expr.Abs, expr.Sign, expr.Matern:
			nonzero = []expr.Node{n.A()}
		case expr.Max, expr.Min:
			nonzero = []expr.Node{n.A().Minus(n.B())}
		}
		return slices.ContainsFunc(positive, func(x expr.Node) bool { return a.Signs(x) != algebra.Positive && !p.isPositiveByBisection(x) }) ||
			slices.ContainsFunc(nonzero, func(x expr.Node) bool { return !a.Signs(x).Nonzero() && !p.isPositiveByBisection(x) })
	})
}

// isPositiveByBisection covers −1 ≤ T ≤ 1 with balls on which n is positive.
func (p *prover) isPositiveByBisection(n expr.Node) bool {
	const prec = 64
	if p.level == quick || p.shape == anyReal || p.shape == across || n.Uses(expr.R, expr.S) {
		return false
	}
	program, tries := expr.CompileBall(n, prec), 200
	var positive func(centre, reach float64) bool
	positive = func(centre, reach float64) bool {
		zonal.SpendOnValues(p.ctx, program, prec, 2)
		tries--
		if tries < 0 || reach < 0x1p-40 || program.Eval(expr.BallPoint{T: ball.Float(centre)}).Sign() <= 0 {
			return false
		}
		return program.Eval(expr.BallPoint{T: ball.Float(centre).Widen(ball.MagOf(reach))}).Sign() > 0 ||
			positive(centre+reach/2, reach/2) && positive(centre-reach/2, reach/2)
	}
	return program.Eval(expr.BallPoint{T: ball.Int(1)}).Sign() > 0 && program.Eval(expr.BallPoint{T: ball.Int(-1)}).Sign() > 0 && positive(0, 1)
}
