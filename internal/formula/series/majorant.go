package series

import (
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Disc bounds a formula f(c+z) = Σ f_k z^k around a centre c.
type Disc struct {
	Centre ball.Ball // f_0
	// Spread bounds Σ_{k≥1} |f_k| r^k for each radius r that was asked for. Where it is finite, the series
	// is analytic for |z| ≤ r and equals the formula on the real points among them.
	Spread []ball.Mag
	Work   int // products of coefficients
}

// Bound bounds the series about a point on discs of ascending radii.
//
// Each operator bounds its spread by those of its operands (the method of majorants). That alone
// misses cancellation, so the first terms are then counted at their true size: more terms cost more and see more of it.
func (p *Program) Bound(at ball.Ball, terms int, radii []ball.Mag) Disc {
	var exactly *big.Rat
	if at.IsZero() {
		exactly = new(big.Rat)
	}
	run := p.expand(at, exactly, terms)
	m := majorants{ring: &run.ring, radii: radii, terms: terms}
	bounds := make([]majorant, len(p.steps))
	for i := range p.steps {
		step := &p.steps[i]
		switch bounds[i].series = run.values[i]; {
		case !step.Varies:
			bounds[i].spread = make([]ball.Mag, len(radii))
		case step.Node == p.variable:
			bounds[i].spread = radii
		case step.Op.Arity() == 0:
			bounds[i].spread = m.each(func(int) ball.Mag { return infinite })
		default:
			bounds[i] = m.tighten(run.values[i], m.step(step, run.values[i][0], bounds[step.A], bounds[step.B], p.exponents[step.B]))
		}
	}
	root := bounds[len(bounds)-1]
	return Disc{Centre: root.series[0], Spread: root.spread, Work: run.ring.work + len(p.steps)*len(radii)*terms/4}
}

type majorant struct {
	series []ball.Ball
	spread []ball.Mag
}

type majorants struct {
	ring  *ring[ball.Ball]
	radii []ball.Mag
	terms int
}

var (
	one      = ball.Pow2(0)
	infinite = ball.MagOf(math.Inf(1))
)

func (m majorants) each(f func(j int) ball.Mag) []ball.Mag {
	spread := make([]ball.Mag, len(m.radii))
	for j := range spread {
		spread[j] = f(j)
	}
	return spread
}

// tighten improves a spread by the K coefficients at hand: for R ≥ r the terms from K on sum to at most spread(R)·(r/R)^K.
func (m majorants) tighten(series []ball.Ball, crude []ball.Mag) majorant {
	var sizes []ball.Mag
	for k := 0; k < m.terms && m.ring.at(series, k).IsFinite(); k++ {
		sizes = append(sizes, m.ring.at(series, k).AbsUpper())
	}
	spread, tail := make([]ball.Mag, len(crude)), infinite
	for j := len(crude) - 1; j >= 0 && len(sizes) > 0; j-- {
		if !tail.IsInf() {
			tail = tail.Mul(m.radii[j].Div(m.radii[j+1]).Pow(len(sizes)))
		}
		tail = tail.Min(crude[j])
		var head ball.Mag
		for k := len(sizes) - 1; k > 0; k-- {
			head = head.Add(sizes[k]).Mul(m.radii[j])
		}
		spread[j] = crude[j].Min(head.Add(tail))
	}
	if len(sizes) == 0 {
		spread = m.each(func(int) ball.Mag { return infinite })
	}
	return majorant{series, spread}
}

// step bounds the spread of an operator whose value at the centre is given.
func (m majorants) step(step *expr.BallStep, value ball.Ball, a, b majorant, exponent int) []ball.Mag {
	x, y := a.series[0], b.series[0]
	switch step.Op {
	case expr.Neg:
		return a.spread
	case expr.Add, expr.Sub:
		return m.sum(a, b)
	case expr.Mul:
		return m.each(func(j int) ball.Mag { return productSpread(x.AbsUpper(), a.spread[j], y.AbsUpper(), b.spread[j]) })
	case expr.Div:
		return m.quotient(a, b)
	case expr.Pow:
		return m.power(value, a, b, exponent)
	case expr.Abs, expr.Sign:
		return m.unswitched(a, a)
	case expr.Max, expr.Min:
		difference := m.tighten(m.ring.sub(a.series, b.series), m.sum(a, b))
		return m.unswitched(difference, choose((difference.series[0].Sign() > 0) == (step.Op == expr.Max), a, b))
	default:
		bound := functionSpread(step, x, value)
		return m.each(func(j int) ball.Mag { return bound(a.spread[j]) })
	}
}

func (m majorants) sum(a, b majorant) []ball.Mag {
	return m.each(func(j int) ball.Mag { return a.spread[j].Add(b.spread[j]) })
}

// unswitched returns the spread of the chosen branch on the discs where test keeps its sign.
func (m majorants) unswitched(test, chosen majorant) []ball.Mag {
	return m.each(func(j int) ball.Mag {
		return choose(test.spread[j].Less(test.series[0].AbsLower()), chosen.spread[j], infinite)
	})
}

func productSpread(x, dx, y, dy ball.Mag) ball.Mag { return x.Add(dx).Mul(dy).Add(y.Mul(dx)) }

// logSpread bounds −log(1 − d/|x|) by d/(|x| − d).
func logSpread(x ball.Ball, d ball.Mag) ball.Mag { return d.Div(x.AbsLower().SubDown(d)) }

// expm1 bounds e^d − 1.
func expm1(d ball.Mag) ball.Mag { return d.Min(one).Mul(d.Exp()) }

func (m majorants) quotient(a, b majorant) []ball.Mag {
	if v := m.ring.commonZeros(a.series, b.series); v > 0 {
		lower := func(f majorant) majorant {
			return m.tighten(m.ring.lower(f.series, v), m.each(func(j int) ball.Mag { return f.spread[j].Mul(one.Div(m.radii[j]).Pow(v)) }))
		}
		a, b = lower(a), lower(b)
	}
	x, y := a.series[0], b.series[0]
	inverse := one.Div(y.AbsLower())
	return m.each(func(j int) ball.Mag {
		return productSpread(x.AbsUpper(), a.spread[j], inverse, inverse.Mul(logSpread(y, b.spread[j])))
	})
}

func (m majorants) power(value ball.Ball, a, b majorant, exponent int) []ball.Mag {
	x, y, size := a.series[0], b.series[0], value.AbsUpper()
	return m.each(func(j int) ball.Mag {
		d := a.spread[j]
		switch {
		case exponent > 0:
			return d.Mul(ball.MagOf(float64(exponent))).Mul(x.AbsUpper().Add(d).Pow(exponent - 1))
		case !d.Less(x.AbsLower()):
			return infinite
		case !b.spread[j].IsZero() || !y.AbsUpper().Less(ball.Pow2(20)):
			return size.Mul(expm1(productSpread(y.AbsUpper(), b.spread[j], ball.Prec(32).Log(x).AbsUpper(), logSpread(x, d))))
		}
		// With u = d/|x| and n = ⌈|y|⌉, the binomial series is below (1+u)^n for y > 0, and below (1−u)^-n always.
		u, n := d.Div(x.AbsLower()), int(math.Ceil(y.AbsUpper().Float64()))
		growth := choose(y.Sign() > 0, one.Add(u).Pow(n-1), one.Div(one.SubDown(u)).Pow(n+1))
		return size.Mul(u).Mul(ball.MagOf(float64(n))).Mul(growth)
	})
}

// functionSpread returns a bound on Σ_{k≥1} |f^(k)(x)/k!| d^k as a function of d. Most are d times a majorant of f′.
func functionSpread(step *expr.BallStep, x, value ball.Ball) func(d ball.Mag) ball.Mag {
	const p ball.Prec = 64
	// poles serves an f′ that is majorised by (1 − d/R)^-2, with R² = x² + height².
	poles := func(height float64) func(ball.Mag) ball.Mag {
		reach := p.Add(p.PowInt(x, 2), ball.Float(height*height)).AbsLower().SqrtDown()
		return func(d ball.Mag) ball.Mag { return d.Mul(reach.Div(reach.SubDown(d)).Pow(2)) }
	}
	switch step.Op {
	case expr.Exp:
		return func(d ball.Mag) ball.Mag { return value.AbsUpper().Mul(expm1(d)) }
	case expr.Sin, expr.Cos:
		return expm1
	case expr.Sinh, expr.Cosh:
		return func(d ball.Mag) ball.Mag { return value.AbsUpper().Add(one).Mul(expm1(d)) }
	case expr.Log:
		return func(d ball.Mag) ball.Mag { return logSpread(x, d) }
	case expr.Sqrt:
		return func(d ball.Mag) ball.Mag {
			return choose(d.Less(x.AbsLower()), value.AbsUpper().Mul(d).Div(x.AbsLower()), infinite)
		}
	case expr.Atan:
		return poles(1)
	case expr.Tanh:
		return poles(1.57) // tanh′ z = −Σ (z − iπ(k+½))^-2 over the integers k, and Σ (π(k+½))^-2 = 1
	case expr.Asin, expr.Acos:
		gap := p.Sub(ball.Int(1), x.Abs()).AbsLower()
		// The majorant of the derivative is ((1−|x|−d)(1+|x|−d))^-½, and the second factor is at least 1−d and 2|x|.
		return func(d ball.Mag) ball.Mag {
			return d.Div(gap.SubDown(d).SqrtDown()).Div(one.SubDown(d).Max(x.AbsLower().Scale(1).Min(one)).SqrtDown())
		}
	case expr.Matern:
		// As a mixture of Gaussians it is at most 1 where Re u² ≥ 0, so Cauchy's estimate holds out to |x|/√2.
		reach := x.AbsLower().Mul(ball.MagOf(0.707))
		return func(d ball.Mag) ball.Mag { return d.Div(reach.SubDown(d)) }
	case expr.Erf:
		return func(d ball.Mag) ball.Mag { return d.Scale(1).Mul(d.Mul(x.AbsUpper().Scale(1).Add(d)).Exp()) }
	default:
		return func(d ball.Mag) ball.Mag { return gegenbauerSpread(step.Series, x, d) }
	}
}

// gegenbauerSpread uses that every derivative of P_n is largest, on [−y, y] with y ≥ 1, at y,
// where P_n′(y) ≤ n² (y + √(y²−1))^n.
func gegenbauerSpread(b []ball.Ball, x ball.Ball, d ball.Mag) ball.Mag {
	const p ball.Prec = 64
	y := x.AbsUpper().Max(one).Add(d)
	growth := y.Add(p.Sub(y.Mul(y).Ball(), ball.Int(1)).AbsUpper().Sqrt())
	var sum ball.Mag
	for n := len(b) - 1; n > 0; n-- {
		sum = sum.Add(b[n].AbsUpper().Mul(ball.MagOf(float64(n * n)))).Mul(growth)
	}
	return sum.Mul(d)
}
