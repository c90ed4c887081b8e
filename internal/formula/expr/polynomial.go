package expr

import (
	"math/big"
	"slices"
)

// Limits on the polynomials that [Polynomial] expands.
const (
	maxDegree = 2048
	// maxWork counts products of coefficients, weighted by their length in words.
	maxWork = 1 << 23
)

// Polynomial expands root as a polynomial in the node x, with exact coefficients from degree 0
// and no trailing zeros. A quotient counts when it leaves no remainder, as in (1−t^5)/(1−t).
// It reports false when root is no such polynomial, or is too large to expand quickly.
func Polynomial(root, x Node) ([]*big.Rat, bool) {
	p := (&expansion{}).polynomials(root, x, nil)
	return p, p != nil
}

// Simplify replaces each quotient of polynomials in a variable or t/s that leaves no remainder
// by its value, which has neither the 0/0 nor the cancellation around it.
func Simplify(root Node) Node {
	var unknowns []Node // of the divisors
	for _, n := range Nodes(root) {
		if n.Op() != Div || n.IsCosine() || !n.B().Varies() {
			continue
		}
		for _, x := range Nodes(n.B()) {
			if (x.Op().IsVariable() || x.IsCosine()) && !slices.Contains(unknowns, x) {
				unknowns = append(unknowns, x)
			}
		}
	}
	for _, x := range unknowns {
		quotients := map[Node]Node{}
		(&expansion{}).polynomials(root, x, func(n Node, p polynomial) {
			if n.Op() == Div && n != x && n.B().Varies() {
				quotients[n] = Horner(p, x)
			}
		})
		root = Substitute(root, quotients)
	}
	return root
}

// Horner returns Σ coefficients[n]·xⁿ.
func Horner(coefficients []*big.Rat, x Node) Node {
	sum := zero
	for n := len(coefficients) - 1; n >= 0; n-- {
		sum = Rational(coefficients[n]).Plus(x.Times(sum))
	}
	return sum
}

// A polynomial is empty when it is zero, and nil when it is not a polynomial.
// Its coefficients are shared, and so never changed.
type polynomial []*big.Rat

// An expansion does polynomial arithmetic until its work passes maxWork.
type expansion struct{ work int }

// polynomials expands root in x, and reports to found each node that is a polynomial.
func (e *expansion) polynomials(root, x Node, found func(Node, polynomial)) polynomial {
	return Fold(root, func(n Node, a, b polynomial) polynomial {
		p := e.apply(n, x, a, b)
		if e.work > maxWork {
			return nil
		}
		if p != nil && found != nil {
			found(n, p)
		}
		return p
	})
}

func (e *expansion) apply(n, x Node, a, b polynomial) polynomial {
	switch {
	case n == x:
		return polynomial{new(big.Rat), big.NewRat(1, 1)}
	case n.Op() == Const:
		return polynomial{n.Rat()}.trim()
	case a == nil || n.Op().Arity() == 2 && b == nil:
		return nil
	}
	switch n.Op() {
	case Neg:
		return e.addScaled(polynomial{}, big.NewRat(-1, 1), a)
	case Add:
		return e.addScaled(a, big.NewRat(1, 1), b)
	case Sub:
		return e.addScaled(a, big.NewRat(-1, 1), b)
	case Mul:
		return e.multiply(a, b)
	case Div:
		return e.divide(a, b)
	case Pow:
		return e.power(a, n.B())
	case Gegenbauer:
		return e.series(n, a)
	default:
		return nil
	}
}

func (p polynomial) trim() polynomial {
	for len(p) > 0 && p[len(p)-1].Sign() == 0 {
		p = p[:len(p)-1]
	}
	return p
}

// accumulate sets sum[i] += c·p[i], leaving the old coefficients unchanged.
func (e *expansion) accumulate(sum polynomial, c *big.Rat, p polynomial) {
	for i, v := range p {
		if c.Sign() == 0 || e.work > maxWork {
			return
		}
		if v.Sign() != 0 {
			size := bits(c) + bits(v) + bits(sum[i])
			e.work += 8 + size/12 + (size>>8)*(size>>8) // reducing a fraction takes quadratic time
			term := new(big.Rat).Mul(c, v)
			sum[i] = term.Add(term, sum[i])
		}
	}
}

// padded returns a copy of p with at least n coefficients.
func (p polynomial) padded(n int) polynomial {
	wider := append(make(polynomial, 0, n), p...)
	for nought := new(big.Rat); len(wider) < n; {
		wider = append(wider, nought)
	}
	return wider
}

func (e *expansion) addScaled(a polynomial, c *big.Rat, b polynomial) polynomial {
	if a == nil || b == nil {
		return nil
	}
	sum := a.padded(len(b))
	e.accumulate(sum, c, b)
	return sum.trim()
}

func (e *expansion) multiply(a, b polynomial) polynomial {
	if a == nil || b == nil || len(a)+len(b)-2 > maxDegree {
		return nil
	}
	product := polynomial{}.padded(len(a) + len(b))
	for i, c := range a {
		e.accumulate(product[i:], c, b)
	}
	return product.trim()
}

func (e *expansion) divide(a, b polynomial) polynomial {
	if len(b) == 0 {
		return nil
	}
	remainder, quotient := a.padded(0), polynomial{}.padded(max(0, len(a)-len(b)+1))
	for i := len(quotient) - 1; i >= 0; i-- {
		quotient[i] = new(big.Rat).Quo(remainder[i+len(b)-1], b[len(b)-1])
		e.accumulate(remainder[i:], new(big.Rat).Neg(quotient[i]), b)
	}
	if len(remainder.trim()) > 0 {
		return nil
	}
	return quotient
}

func (e *expansion) power(a polynomial, exponent Node) polynomial {
	n, ok := exponent.Int()
	if !ok || n < 0 || max(1, len(a)-1)*n > maxDegree {
		return nil
	}
	result := polynomial{big.NewRat(1, 1)}
	for range n {
		result = e.multiply(a, result)
	}
	return result
}

// series sums a Gegenbauer node by (n+d−2) P_{n+1} = (2n+d−2) x P_n − n P_{n−1}.
func (e *expansion) series(node Node, x polynomial) polynomial {
	dim, b := node.Series()
	previous, current := polynomial{big.NewRat(1, 1)}, x
	sum := e.addScaled(polynomial{}, b[0], previous)
	for n := 1; n < len(b) && e.work <= maxWork; n++ {
		sum = e.addScaled(sum, b[n], current)
		next := e.addScaled(polynomial{}, big.NewRat(int64(2*n+dim-2), int64(n+dim-2)), e.multiply(x, current))
		previous, current = current, e.addScaled(next, big.NewRat(int64(-n), int64(n+dim-2)), previous)
	}
	return sum
}
