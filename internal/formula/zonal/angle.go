package zonal

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/series"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

var angle = expr.Leaf(expr.Theta)

// InAngle rewrites a tree in T as a tree in Theta, for 0 ≤ θ ≤ π. The roots that make a kernel singular at
// t = ±1, such as acos t and √(1−t), become analytic functions of θ, and 1 ∓ t no longer cancels.
func InAngle(k expr.Node) expr.Node {
	pi := expr.Leaf(expr.Pi)
	return expr.Fold(k, func(n, a, b expr.Node) expr.Node {
		switch op := n.Op(); {
		case n == dot:
			return expr.Unary(expr.Cos, angle)
		case !n.Varies():
			return n
		case op == expr.Acos && n.A() == dot:
			return angle
		case op == expr.Acos && n.A() == expr.Unary(expr.Neg, dot):
			return pi.Minus(angle)
		case op == expr.Asin && n.A() == dot:
			return pi.Over(two).Minus(angle)
		case op == expr.Sqrt:
			return factoredPower(n.A(), expr.Rational(half(1)), expr.Unary(op, a))
		case op == expr.Pow && !b.Varies():
			return factoredPower(n.A(), b, a.To(b))
		case op == expr.Log || op == expr.Abs:
			return expr.Unary(op, factoredPower(n.A(), one, a))
		case op == expr.Div:
			return a.Over(factoredPower(n.B(), one, b))
		case op == expr.Gegenbauer:
			dim, coefficients := n.Series()
			return expr.Series(dim, coefficients, a)
		case op.Arity() == 1:
			return expr.Unary(op, a)
		default:
			return expr.Binary(op, a, b)
		}
	})
}

// AtPole encloses the value of a tree in T at t = 1, or its limit there if that is a quotient of analytic
// functions of the angle. It is indeterminate otherwise.
func AtPole(k expr.Node, p ball.Prec) ball.Ball {
	k = InAngle(k)
	var value ball.Ball
	// Each nested root of a rounded zero halves the bits that are right.
	for q := p + 32; q < maxPrecision; q *= 4 {
		if value = expr.CompileBall(k, q).Eval(expr.BallPoint{}); !value.IsFinite() {
			value = series.Compile(k, expr.Theta, q).Taylor(half(0), 1).Coefficients[0]
		}
		if value.IsFinite() && value.Accuracy() > float64(p) || q > 8*p && value.Sign() == 0 {
			break
		}
	}
	return value
}

// factoredPower returns base^exponent in θ, by 1−t = 2 sin²(θ/2) and 1+t = 2 cos²(θ/2),
// if base is a polynomial with a root at ±1. Otherwise it returns plain.
func factoredPower(base, exponent, plain expr.Node) expr.Node {
	f, _ := factorEnds(base)
	if f.atOne+f.atMinusOne == 0 {
		return plain
	}
	power := func(op expr.Op, x expr.Node, roots int) expr.Node {
		return expr.Unary(op, x).To(expr.Int(2 * roots).Times(exponent))
	}
	both, halved := min(f.atOne, f.atMinusOne), angle.Over(two)
	rest := two.To(expr.Int(f.atOne + f.atMinusOne - 2*both)).Times(expr.Horner(f.rest, expr.Unary(expr.Cos, angle)))
	return rest.To(exponent).Times(power(expr.Sin, angle, both)).
		Times(power(expr.Sin, halved, f.atOne-both)).Times(power(expr.Cos, halved, f.atMinusOne-both))
}

// A span is an interval of θ/π, with exact ends.
type span struct{ lo, hi ball.Ball }

// exact is a precision at which sums of the ends of spans are not rounded.
const exact ball.Prec = 1 << 20

var wholeSpan = span{ball.Int(0), ball.Int(1)}

func (s span) middle() ball.Ball    { return exact.Add(s.lo, s.hi).Scale(-1) }
func (s span) halfWidth() ball.Ball { return exact.Sub(s.hi, s.lo).Scale(-1) }
func (s span) halves() []span       { return []span{{s.lo, s.middle()}, {s.middle(), s.hi}} }

// depth returns about how many bisections make a span this narrow.
func (s span) depth() int { return max(0, int(-s.halfWidth().AbsUpper().Log2())) }

// angles returns the middle and the half-width in θ.
func (s span) angles(p ball.Prec) (middle, halfWidth ball.Ball) {
	return p.Mul(p.Pi(), s.middle()), p.Mul(p.Pi(), s.halfWidth())
}

func (s span) enclosure(p ball.Prec) ball.Ball {
	middle, halfWidth := s.angles(p)
	return middle.Widen(halfWidth.AbsUpper())
}

func compare(a, b ball.Ball) int { return exact.Sub(a, b).Sign() }

// A piece is a span, and a tree in Theta that equals the kernel on it.
type piece struct {
	span
	k expr.Node
}

// A stretch is a span on which a function has the given sign, or 0 if that is not known.
type stretch struct {
	span
	sign int
}

// maxUndecided bounds the spans at one depth of a bisection that are still in doubt.
const maxUndecided = 128

// splitAtKinks cuts a piece where abs, max and min switch, and replaces each by the branch that holds.
// Each kink is left inside a sliver about 2^-bits wide, where the tree stays as it was.
func (e *expander) splitAtKinks(whole piece, bits int) ([]piece, error) {
	nodes := expr.Nodes(whole.k)
	i := slices.IndexFunc(nodes, func(n expr.Node) bool {
		return n.Varies() && slices.Contains([]expr.Op{expr.Abs, expr.Sign, expr.Max, expr.Min}, n.Op())
	})
	if i < 0 {
		return []piece{whole}, nil
	}
	test, branches := switchOf(nodes[i])
	stretches := []stretch{{whole.span, 1}}
	if nodes[i].A() != nodes[i].B() {
		finder := newSignFinder(test, bits)
		SpendOnValues(e.ctx, finder.slope, finder.p, 64)
		stretches = finder.stretches(whole.span)
		if err := e.spend(finder.p, finder.work); err != nil {
			return nil, err
		}
	}
	var pieces []piece
	for _, s := range stretches {
		if s.sign == 0 {
			pieces = append(pieces, piece{s.span, whole.k})
			continue
		}
		more, err := e.splitAtKinks(piece{s.span, takeBranch(whole.k, nodes[i], branches[s.sign])}, bits)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, more...)
	}
	return pieces, nil
}

// switchOf returns the function whose sign chooses the value of n, and that value for each sign.
func switchOf(n expr.Node) (test expr.Node, branches map[int]expr.Node) {
	switch a, b := n.A(), n.B(); n.Op() {
	case expr.Abs:
		return a, map[int]expr.Node{1: a, -1: expr.Unary(expr.Neg, a)}
	case expr.Sign:
		return a, map[int]expr.Node{1: one, -1: expr.Int(-1)}
	case expr.Max:
		return a.Minus(b), map[int]expr.Node{1: a, -1: b}
	default:
		return a.Minus(b), map[int]expr.Node{1: b, -1: a}
	}
}

func takeBranch(k, kink, branch expr.Node) expr.Node {
	return expr.Substitute(k, map[expr.Node]expr.Node{kink: branch})
}

// A signFinder finds where a function of θ is positive and where it is negative.
type signFinder struct {
	value, slope *expr.BallProgram
	p            ball.Prec
	bits, work   int
}

func newSignFinder(f expr.Node, bits int) *signFinder {
	p := ball.Prec(bits + 64)
	return &signFinder{value: expr.CompileBall(f, p), slope: expr.CompileBall(expr.Derivative(f, angle), p), p: p, bits: bits}
}

func (f *signFinder) eval(program *expr.BallProgram, theta ball.Ball) ball.Ball {
	f.work += evaluationWork(program, f.p)
	return program.Eval(expr.BallPoint{Theta: theta})
}

func (f *signFinder) stretches(whole span) []stretch {
	var found []stretch
	for level := []span{whole}; len(level) > 0; {
		var next []span
		for _, s := range level {
			if sign := f.eval(f.value, s.enclosure(f.p)).Sign(); sign != 0 || len(level) > 2*maxUndecided || s.depth() > f.bits {
				found = append(found, stretch{s, sign})
			} else if parts := f.aroundRoot(s); parts != nil {
				found = append(found, parts...)
			} else {
				next = append(next, s.halves()...)
			}
		}
		level = next
	}
	slices.SortFunc(found, func(a, b stretch) int { return compare(a.lo, b.lo) })
	merged := found[:1]
	for _, s := range found[1:] {
		if last := &merged[len(merged)-1]; last.sign == s.sign {
			last.hi = s.hi
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// aroundRoot settles a span near which the function is monotonic, by Newton's method. It returns nil if it cannot.
func (f *signFinder) aroundRoot(s span) []stretch {
	p, reach := f.p, s.halfWidth().Scale(2)
	near := span{exact.Sub(s.middle(), reach), exact.Add(s.middle(), reach)}
	slope := f.eval(f.slope, near.enclosure(p))
	if slope.Accuracy() < 2 || !slope.IsFinite() || slope.Sign() == 0 {
		return nil
	}
	root := s.middle()
	at := func(u ball.Ball) ball.Ball { return p.Mul(p.Pi(), u) }
	for correct := 1; correct < 4*f.bits; correct *= 2 {
		root = p.Sub(root, p.Div(f.eval(f.value, at(root)), p.Mul(p.Pi(), f.eval(f.slope, at(root))))).Mid()
	}
	root = ball.Dyadic(root.Fixed(f.bits+8), -f.bits-8)
	margin := ball.Int(1).Scale(-f.bits)
	before, after, sign := exact.Sub(root, margin), exact.Add(root, margin), slope.Sign()
	if compare(before, near.lo) < 0 || compare(after, near.hi) > 0 ||
		f.eval(f.value, at(before)).Sign() != -sign || f.eval(f.value, at(after)).Sign() != sign {
		return nil
	}
	clip := func(u ball.Ball) ball.Ball { return exact.Min(exact.Max(u, s.lo), s.hi) }
	before, after = clip(before), clip(after)
	parts := []stretch{{span{s.lo, before}, -sign}, {span{before, after}, 0}, {span{after, s.hi}, sign}}
	return slices.DeleteFunc(parts, func(s stretch) bool { return s.halfWidth().IsZero() })
}
