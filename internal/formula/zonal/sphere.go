// Package zonal expands a function of t = x·y on the unit sphere in Gegenbauer polynomials,
// k(t) = Σ b_n P_n(t), in ball arithmetic.
//
// Points lie in R^dim with dim ≥ 2, and P_n(1) = 1. With N_n the multiplicity of degree n,
// μ_n = b_n/N_n is the mean of k·P_n over the sphere.
package zonal

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// MaxDegree is the highest degree of a spectrum or of explicit features.
const MaxDegree = 1_000

var (
	dot  = expr.Leaf(expr.T)
	zero = expr.Int(0)
	one  = expr.Int(1)
	two  = expr.Int(2)
)

// OnSphere restricts a kernel to the sphere of the given radius. The result is a tree in T alone,
// which now stands for the cosine of the angle between the points.
func OnSphere(k expr.Node, radius *big.Rat) expr.Node { return Between(k, radius, radius) }

// Between is [OnSphere] for two points of different lengths.
func Between(k expr.Node, u, v *big.Rat) expr.Node {
	x, y := expr.Rational(u), expr.Rational(v)
	squared := x.Times(y)
	distance := x.Times(expr.Unary(expr.Sqrt, two.Minus(two.Times(dot))))
	if x != y {
		distance = expr.Unary(expr.Sqrt, x.To(two).Plus(y.To(two)).Minus(two.Times(squared).Times(dot)))
	}
	k = expr.Substitute(k, map[expr.Node]expr.Node{
		dot:                   squared.Times(dot),
		expr.Leaf(expr.S):     squared,
		expr.Leaf(expr.R):     distance,
		expr.Leaf(expr.Theta): expr.Unary(expr.Acos, dot),
	})
	cosine := squared.Times(dot).Over(squared)
	return expr.Simplify(expr.Rewrite(k, func(n expr.Node) expr.Node {
		switch {
		case n == cosine:
			return dot
		case n.Op() == expr.Mul && n.A() == n.B():
			return evenPower(n, n.A(), 2)
		case n.Op() == expr.Pow:
			if power, ok := n.B().Int(); ok && power%2 == 0 {
				return evenPower(n, n.A(), power)
			}
		}
		return n
	}))
}

// evenPower rewrites n = base^power without the absolute value or the distance that the power undoes.
func evenPower(n, base expr.Node, power int) expr.Node {
	factor := one
	for {
		switch op := base.Op(); {
		case op == expr.Neg:
			base = base.A()
		case op == expr.Mul && !base.A().Varies():
			factor, base = factor.Times(base.A()), base.B()
		case (op == expr.Mul || op == expr.Div) && !base.B().Varies():
			factor, base = expr.Binary(op, factor, base.B()), base.A()
		case op == expr.Abs:
			return factor.Times(base.A()).To(expr.Int(power))
		case op == expr.Sqrt && isEndFactor(base.A()):
			return factor.To(expr.Int(power)).Times(base.A().To(expr.Int(power / 2)))
		default:
			return n
		}
	}
}

// isEndFactor reports whether n is c(1−t)^i(1+t)^j with c > 0, and so is nowhere negative.
func isEndFactor(n expr.Node) bool {
	f, ok := factorEnds(n)
	return ok && len(f.rest) == 1 && f.rest[0].Sign() > 0
}

// An endFactors is the polynomial (1−t)^atOne (1+t)^atMinusOne · rest.
type endFactors struct {
	atOne, atMinusOne int
	rest              []*big.Rat
}

// factorEnds takes the roots ±1 out of n, if it is a polynomial of moderate degree with rational coefficients.
func factorEnds(n expr.Node) (endFactors, bool) {
	if shapeOf(n).degree > maxMultiplier {
		return endFactors{}, false
	}
	rest, ok := expr.Polynomial(n, dot)
	if !ok || len(rest) == 0 {
		return endFactors{}, false
	}
	f := endFactors{rest: rest}
	f.atOne, f.atMinusOne = f.removeRoot(big.NewRat(1, 1)), f.removeRoot(big.NewRat(-1, 1))
	return f, true
}

// removeRoot divides rest by 1 − root·t as often as it can, and returns how often.
func (f *endFactors) removeRoot(root *big.Rat) int {
	for count := 0; ; count++ {
		quotient, carry := make([]*big.Rat, len(f.rest)), new(big.Rat)
		for i, c := range f.rest {
			carry = new(big.Rat).Mul(carry, root)
			quotient[i] = carry.Add(carry, c)
		}
		if carry.Sign() != 0 {
			return count
		}
		f.rest = quotient[:len(quotient)-1]
	}
}

// Multiplicities returns N_0 to N_degree, the number of independent harmonics of each degree.
func Multiplicities(dim, degree int) []*big.Int {
	counts := []*big.Int{big.NewInt(1)}
	binomial := big.NewInt(1) // C(n+d−3, n−1)
	for n := 1; n <= degree; n++ {
		count := new(big.Int).Mul(binomial, big.NewInt(int64(2*n+dim-2)))
		counts = append(counts, count.Quo(count, big.NewInt(int64(n))))
		binomial.Quo(binomial.Mul(binomial, big.NewInt(int64(n+dim-2))), big.NewInt(int64(n)))
	}
	return counts
}

// CountHarmonics returns the number of harmonics of all degrees up to degree.
func CountHarmonics(dim, degree int) *big.Int { return Multiplicities(dim+1, degree)[degree] }

// Area returns 2π^(d/2)/Γ(d/2), the area of the unit sphere in R^dim.
func Area(p ball.Prec, dim int) ball.Ball {
	return p.Div((p+32).Pow((p+32).Pi(), p.Frac(dim, 2)).Scale(1), p.Gamma(half(dim)))
}

// density returns Γ(d/2)/(√π Γ((d−1)/2)), which makes sin^(d−2)θ dθ a probability measure on [0, π].
func density(p ball.Prec, dim int) ball.Ball {
	return p.Div(p.Gamma(half(dim)), p.Mul(p.Gamma(half(1)), p.Gamma(half(dim-1))))
}

func half(n int) *big.Rat { return big.NewRat(int64(n), 2) }

// Sole returns a kernel's tree without its brackets, if it is a formula in t, r, s and theta on one selection.
func Sole(k expr.Node) (expr.Node, error) {
	if count := len(expr.Selections(k)); count > 1 {
		return k, fmt.Errorf("the kernel has %d selections, but only one on the same columns throughout can be expanded", count)
	}
	if k = expr.Unselect(k); !k.IsPlain() {
		return k, errors.New("the kernel uses manhattan, chi2, overlap, same or a matrix, but only a formula in t, r, s and theta can be expanded")
	}
	return k, nil
}
