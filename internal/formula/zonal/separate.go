package zonal

import (
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/series"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// maxRadialTerms bounds the Taylor series on the ball.
const maxRadialTerms = 6000

// A powerSeries separates exp(−γ‖x‖²) f(x·y) exp(−γ‖y‖²). Its term of power m = n+2j has the weight a_m·mean(t^m P_n).
type powerSeries struct {
	*budget
	f, damping expr.Node
	dim        int
	tail       *Tail
	last       [2]int
	counts     []*big.Int

	p          ball.Prec
	a, moments []ball.Ball // moments[m] = ∫ u^(2m+d−1) exp(−2γu²) du over [0, 1]
	conversion *Conversion
}

func newPowerSeries(b *budget, k expr.Node, radius *big.Rat, dim, degree int) *powerSeries {
	f, damping := withoutGaussian(k)
	if f.Uses(expr.R, expr.S, expr.Theta) || damping.Sign() < 0 {
		return nil
	}
	gamma := expr.Rational(damping)
	if damping.Sign() > 0 {
		f = f.Times(expr.Unary(expr.Exp, two.Times(gamma).Times(dot)))
	}
	s := &powerSeries{budget: b, f: OnSphere(f, radius), damping: gamma.Times(expr.Rational(radius).To(two)), dim: dim}
	s.tail, s.last, s.counts = NewTail(s.f), combine(b.ctx, s.f, 64).lastDegrees(), Multiplicities(dim, degree)
	if !s.tail.From(maxRadialTerms/2).Less(s.tail.From(1).Scale(-64)) && !s.tail.From(maxRadialTerms/2).IsZero() {
		return nil
	}
	return s
}

// withoutGaussian writes k as rest·exp(−γr²).
func withoutGaussian(k expr.Node) (rest expr.Node, gamma *big.Rat) {
	switch k.Op() {
	case expr.Mul:
		a, x := withoutGaussian(k.A())
		if b, y := withoutGaussian(k.B()); a != k.A() || b != k.B() {
			return a.Times(b), x.Add(x, y)
		}
	case expr.Div:
		a, x := withoutGaussian(k.A())
		return a.Over(k.B()), x
	case expr.Exp:
		if c, _ := expr.Polynomial(k.A(), expr.Leaf(expr.R)); len(c) == 3 && c[1].Sign() == 0 {
			return expr.Unary(expr.Exp, expr.Rational(c[0])), new(big.Rat).Neg(c[2])
		}
	default:
	}
	return k, new(big.Rat)
}

func (s *powerSeries) terms(n int, p ball.Prec, depth int) (radialTerms, error) {
	if n > s.last[n%2] {
		return radialTerms{}, nil
	}
	for length := n + 32; length <= maxRadialTerms; length += length / 4 {
		if err := s.prepare(p, length+1); err != nil {
			return radialTerms{}, err
		}
		moments := s.moments
		t := radialTerms{damping: expr.ConstantBall(s.damping, p), gram: func(i, j int) ball.Ball { return moments[n+i+j] }}
		var size ball.Mag
		for m := n; m < length; m += 2 {
			w := p.Mul(s.a[m], s.conversion.Mean(n, (m-n)/2))
			t.weights, t.powers = append(t.weights, w), append(t.powers, ball.Int(m))
			size, t.rank = size.Add(p.Mul(w, moments[m]).AbsUpper()), t.rank+w.Sign()*w.Sign()
		}
		// The mean of t^m P_n is at most 1/N_n.
		if length <= s.last[n%2] {
			t.omitted = s.tail.From(length).Mul(moments[length].AbsUpper()).Div(ball.Dyadic(s.counts[n], 0).AbsLower())
		}
		if !size.Scale(-depth).Less(t.omitted) {
			return t, nil
		}
	}
	return radialTerms{}, ErrNotSeparable
}

// prepare makes sure of some Taylor coefficients and moments, with room to spare for the next degrees.
func (s *powerSeries) prepare(p ball.Prec, length int) error {
	if p <= s.p && length <= len(s.a) {
		return nil
	}
	s.p, length = max(p, s.p), max(length+length/2, len(s.a))
	taylor := series.Compile(s.f, expr.T, s.p).Taylor(half(0), length)
	s.a, s.conversion = taylor.Coefficients, NewConversion(s.p, s.dim, length)
	// By parts, (2m+d) I_m = exp(−2γ) + 4γ I_{m+1}. Run downwards from m > 4γ, each step halves the error.
	gamma := expr.ConstantBall(s.damping, s.p)
	start := length + int(s.p) + int(min(8*gamma.Float64(), math.MaxInt32/4))
	if err := s.spend(s.p, taylor.Work+4*start); err != nil {
		return err
	}
	s.moments = make([]ball.Ball, length)
	moment, edge := ball.Ball{}.Widen(unit), s.p.Exp(gamma.Scale(1).Neg())
	for m := start; m >= 0; m-- {
		moment = s.p.DivInt(s.p.Add(edge, s.p.Mul(gamma.Scale(2), moment)), 2*m+s.dim)
		if m < length {
			s.moments[m] = moment
		}
	}
	return nil
}

// A homogeneous separates Σ s^m f_m(t/s). Its term of power m has the weight μ_n(f_m).
type homogeneous struct {
	dim    int
	parts  []homogeneousPart
	bits   int // of the parts' coefficients
	expand func(f expr.Node, bits int) (*Expansion, error)
}

type homogeneousPart struct {
	power *big.Rat
	f     expr.Node
	b     []ball.Ball
}

func newHomogeneous(k expr.Node, radius *big.Rat, dim int, expand func(expr.Node, int) (*Expansion, error)) *homogeneous {
	h := &homogeneous{dim: dim, expand: expand}
	if !h.collect(k, one, maxTerms) {
		return nil
	}
	slices.SortFunc(h.parts, func(a, b homogeneousPart) int { return a.power.Cmp(b.power) })
	for i, part := range h.parts {
		h.parts[i].f = OnSphere(part.f, radius)
	}
	return h
}

// collect adds factor·k to the parts, looking a limited number of sums deep.
func (h *homogeneous) collect(k, factor expr.Node, levels int) bool {
	switch power := homogeneity(k); {
	case power != nil && power.Sign() >= 0:
		i := slices.IndexFunc(h.parts, func(p homogeneousPart) bool { return p.power.Cmp(power) == 0 })
		if i < 0 {
			i, h.parts = len(h.parts), append(h.parts, homogeneousPart{power: power, f: zero})
		}
		h.parts[i].f = h.parts[i].f.Plus(factor.Times(k))
		return true
	case levels == 0:
		return false
	case k.Op() == expr.Add:
		return h.collect(k.A(), factor, levels-1) && h.collect(k.B(), factor, levels/2)
	case k.Op() == expr.Sub:
		return h.collect(k.A(), factor, levels-1) && h.collect(k.B(), expr.Unary(expr.Neg, factor), levels/2)
	case k.Op() == expr.Mul && !k.A().Varies():
		return h.collect(k.B(), factor.Times(k.A()), levels-1)
	case k.Op() == expr.Div && !k.B().Varies():
		return h.collect(k.A(), factor.Over(k.B()), levels-1)
	}
	return false
}

// homogeneity returns the m for which k is s^m times a function of the angle, or nil if it sees none.
func homogeneity(root expr.Node) *big.Rat {
	return expr.Fold(root, func(n expr.Node, a, b *big.Rat) *big.Rat {
		switch op := n.Op(); {
		case !n.Varies() || op == expr.Theta:
			return half(0)
		case op == expr.T || op == expr.S:
			return half(2)
		case a == nil || op.Arity() == 2 && b == nil:
			return nil
		case a.Sign() == 0 && (b == nil || b.Sign() == 0), op == expr.Neg, op == expr.Abs:
			return a
		case op == expr.Sqrt:
			return new(big.Rat).Mul(a, half(1))
		case op == expr.Mul:
			return new(big.Rat).Add(a, b)
		case op == expr.Div:
			return new(big.Rat).Sub(a, b)
		case op == expr.Pow && n.B().Op() == expr.Const:
			return new(big.Rat).Mul(a, n.B().Rat())
		case op == expr.Pow || op.Arity() == 1:
			return nil
		case a.Cmp(b) == 0 || n.B() == zero:
			return a
		case n.A() == zero:
			return b
		}
		return nil
	})
}

func (h *homogeneous) terms(n int, p ball.Prec, depth int) (radialTerms, error) {
	if depth > h.bits {
		for i, part := range h.parts {
			x, err := h.expand(part.f, depth)
			if err != nil {
				return radialTerms{}, err
			}
			if x.Reached < len(x.B) || !slices.EqualFunc(x.B, x.Estimates, func(a, b ball.Ball) bool { return a.Radius() == b.Radius() }) {
				return radialTerms{}, ErrNotSeparable
			}
			h.parts[i].b = x.B
		}
		h.bits = depth
	}
	var t radialTerms
	count := ball.Dyadic(Multiplicities(h.dim, n)[n], 0)
	for _, part := range h.parts {
		t.weights, t.powers = append(t.weights, p.Div(part.b[n], count)), append(t.powers, p.Rat(part.power))
		t.rank += part.b[n].Sign() * part.b[n].Sign()
	}
	powers := t.powers
	t.gram = func(i, j int) ball.Ball {
		return p.Div(ball.Int(1), p.Add(p.Add(powers[i], powers[j]), ball.Int(h.dim)))
	}
	return t, nil
}
