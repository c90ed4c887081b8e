package series

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A ring does arithmetic on power series cut after a number of terms. A series is the slice of its
// coefficients, never empty and without trailing zeros, so a function of a short polynomial takes linear time.
type ring[T any] struct {
	field[T]
	terms int
	work  int // products of coefficients so far
}

func (r *ring[T]) at(a []T, k int) T {
	if k < len(a) {
		return a[k]
	}
	return r.integer(0)
}

func (r *ring[T]) constant(v int) []T { return []T{r.integer(v)} }

// build returns the series whose first n coefficients are given by term, which sees those before.
func (r *ring[T]) build(n int, term func(before []T, k int) T) []T {
	n = max(1, min(n, r.terms))
	c := make([]T, 0, n)
	for k := range n {
		c = append(c, term(c, k))
	}
	r.work += 4 * n
	for len(c) > 1 && r.isZero(c[len(c)-1]) {
		c = c[:len(c)-1]
	}
	return c
}

// recur returns the series that starts with first and goes on by next.
func (r *ring[T]) recur(first T, next func(before []T, k int) T) []T {
	return r.build(r.terms, func(before []T, k int) T {
		if k == 0 {
			return first
		}
		return next(before, k)
	})
}

// product returns coefficient k of a·b.
func (r *ring[T]) product(a, b []T, k int) T {
	from, to := max(0, k-len(b)+1), min(len(a), k+1)
	if from >= to {
		return r.integer(0)
	}
	r.work += to - from
	return r.Convolve(a[from:to], b, k-from)
}

func (r *ring[T]) add(a, b []T) []T {
	return r.build(max(len(a), len(b)), func(_ []T, k int) T { return r.Add(r.at(a, k), r.at(b, k)) })
}

func (r *ring[T]) sub(a, b []T) []T {
	return r.build(max(len(a), len(b)), func(_ []T, k int) T { return r.Sub(r.at(a, k), r.at(b, k)) })
}

func (r *ring[T]) mul(a, b []T) []T {
	return r.build(len(a)+len(b)-1, func(_ []T, k int) T { return r.product(a, b, k) })
}

func (r *ring[T]) times(c T, a []T) []T { return r.mul([]T{c}, a) }

func (r *ring[T]) div(a, b []T) []T {
	n := r.terms
	if len(b) == 1 && r.sign(b[0]) != 0 {
		n = len(a)
	}
	return r.build(n, func(q []T, k int) T { return r.Div(r.Sub(r.at(a, k), r.product(b[1:], q, k-1)), b[0]) })
}

// commonZeros returns the number of leading coefficients that are exactly zero in both a and b.
func (r *ring[T]) commonZeros(a, b []T) int {
	v := 0
	for v < len(b)-1 && r.isZero(b[v]) && r.isZero(r.at(a, v)) {
		v++
	}
	return v
}

// lower divides by x^v, which leaves the last v coefficients unknown.
func (r *ring[T]) lower(a []T, v int) []T {
	if v == 0 {
		return a
	}
	return r.build(r.terms, func(_ []T, k int) T {
		if k+v >= r.terms {
			return r.unknown()
		}
		return r.at(a, k+v)
	})
}

func (r *ring[T]) derivative(a []T) []T {
	return r.build(len(a)-1, func(_ []T, k int) T { return r.Mul(r.at(a, k+1), r.integer(k+1)) })
}

// integral returns the series with the constant term first and the derivative a.
func (r *ring[T]) integral(first T, a []T) []T {
	return r.recur(first, func(_ []T, k int) T { return r.Div(r.at(a, k-1), r.integer(k)) })
}

// value returns a function of one operand at the centre.
func (r *ring[T]) value(op expr.Op, a []T) T { return r.apply(op, a[0], r.integer(0)) }

// exp solves y′ = a′y.
func (r *ring[T]) exp(a []T) []T {
	da := r.derivative(a)
	return r.recur(r.value(expr.Exp, a), func(y []T, k int) T { return r.Div(r.product(da, y, k-1), r.integer(k)) })
}

func (r *ring[T]) log(a []T) []T { return r.integral(r.value(expr.Log, a), r.div(r.derivative(a), a)) }

// pow solves a·y′ = p·a′·y.
func (r *ring[T]) pow(a []T, p T) []T {
	da := r.derivative(a)
	var dy []T
	return r.recur(r.apply(expr.Pow, a[0], p), func(y []T, k int) T {
		dy = append(dy, r.Div(r.Sub(r.Mul(p, r.product(da, y, k-1)), r.product(a[1:], dy, k-2)), a[0]))
		return r.Div(dy[k-1], r.integer(k))
	})
}

func (r *ring[T]) powInt(a []T, n int) []T {
	switch {
	case n == 1:
		return a
	case n%2 == 1:
		return r.mul(a, r.powInt(a, n-1))
	}
	return r.powInt(r.mul(a, a), n/2)
}

// pair solves y′ = a′z and z′ = ±a′y, which covers sin and cos, and sinh and cosh.
func (r *ring[T]) pair(a []T, odd, even expr.Op, sign int) (y, z []T) {
	da := r.derivative(a)
	z = []T{r.value(even, a)}
	y = r.recur(r.value(odd, a), func(y []T, k int) T {
		z = append(z, r.Div(r.product(da, y, k-1), r.integer(sign*k)))
		return r.Div(r.product(da, z, k-1), r.integer(k))
	})
	return y, z
}

// tanh solves y′ = a′(1 − y²), starting from 1/cosh², which does not cancel where tanh is near 1.
func (r *ring[T]) tanh(a []T) []T {
	da, cosh := r.derivative(a), r.value(expr.Cosh, a)
	slope := []T{r.Div(r.integer(1), r.Mul(cosh, cosh))}
	return r.recur(r.value(expr.Tanh, a), func(y []T, k int) T {
		if k > 1 {
			slope = append(slope, r.Sub(r.integer(0), r.product(y, y, k-1)))
		}
		return r.Div(r.product(da, slope, k-1), r.integer(k))
	})
}

// matern solves y′ = a′z and z′ = a′y + (2ν−1)·z·a′/a, which is Bessel's equation. It is not smooth at 0.
func (r *ring[T]) matern(a []T, nu T) []T {
	da, twice := r.derivative(a), r.Add(nu, nu)
	damping := r.times(r.Sub(twice, r.integer(1)), r.div(da, a))
	first := r.apply(expr.Matern, a[0], nu)
	z := []T{r.Div(r.Mul(twice, r.Sub(first, r.apply(expr.Matern, a[0], r.Add(nu, r.integer(1))))), a[0])}
	return r.recur(first, func(y []T, k int) T {
		z = append(z, r.Div(r.Add(r.product(da, y, k-1), r.product(damping, z, k-1)), r.integer(k)))
		return r.Div(r.product(da, z, k-1), r.integer(k))
	})
}

func (r *ring[T]) half(n int) T { return r.Div(r.integer(n), r.integer(2)) }

// slope returns f′(a) for the functions that are integrals of simpler ones.
func (r *ring[T]) slope(op expr.Op, a []T) []T {
	one, square := r.constant(1), r.mul(a, a)
	switch op {
	case expr.Atan:
		return r.div(one, r.add(one, square))
	case expr.Erf:
		factor := r.Div(r.integer(2), r.value(expr.Sqrt, []T{r.pi()}))
		return r.times(factor, r.exp(r.times(r.integer(-1), square)))
	case expr.Asin:
		return r.pow(r.sub(one, square), r.half(-1))
	default:
		return r.times(r.integer(-1), r.slope(expr.Asin, a))
	}
}

func (r *ring[T]) gegenbauer(step *expr.BallStep, x []T) []T {
	b := r.weights(step)
	previous, current := r.constant(1), x
	sum := []T{b[0]}
	for n := 1; n < len(b); n++ {
		sum = r.add(sum, r.times(b[n], current))
		next := r.sub(r.times(r.integer(2*n+step.Dim-2), r.mul(x, current)), r.times(r.integer(n), previous))
		previous, current = current, r.div(next, r.constant(n+step.Dim-2))
	}
	return sum
}

// branch returns ifPositive or ifNegative by the sign of test, and an unknown series if that is in doubt.
func (r *ring[T]) branch(test T, ifPositive, ifNegative []T) []T {
	switch r.sign(test) {
	case 1:
		return ifPositive
	case -1:
		return ifNegative
	}
	return slices.Repeat([]T{r.unknown()}, r.terms)
}

// step applies an operator. For a power, exponent is the second operand if that is a positive integer, and otherwise 0.
func (r *ring[T]) step(step *expr.BallStep, a, b []T, exponent int) []T {
	switch op := step.Op; op {
	case expr.Add:
		return r.add(a, b)
	case expr.Sub:
		return r.sub(a, b)
	case expr.Neg:
		return r.times(r.integer(-1), a)
	case expr.Mul:
		return r.mul(a, b)
	case expr.Div:
		v := r.commonZeros(a, b)
		return r.div(r.lower(a, v), r.lower(b, v))
	case expr.Pow:
		return r.power(a, b, exponent)
	case expr.Sqrt:
		return r.pow(a, r.half(1))
	case expr.Exp:
		return r.exp(a)
	case expr.Log:
		return r.log(a)
	case expr.Sin, expr.Cos:
		sin, cos := r.pair(a, expr.Sin, expr.Cos, -1)
		return choose(op == expr.Sin, sin, cos)
	case expr.Sinh, expr.Cosh:
		sinh, cosh := r.pair(a, expr.Sinh, expr.Cosh, 1)
		return choose(op == expr.Sinh, sinh, cosh)
	case expr.Tanh:
		return r.tanh(a)
	case expr.Atan, expr.Asin, expr.Acos, expr.Erf:
		return r.integral(r.value(op, a), r.mul(r.derivative(a), r.slope(op, a)))
	case expr.Matern:
		return r.matern(a, b[0])
	case expr.Abs:
		return r.branch(a[0], a, r.times(r.integer(-1), a))
	case expr.Sign:
		return r.branch(a[0], r.constant(1), r.constant(-1))
	case expr.Max:
		return r.branch(r.Sub(a[0], b[0]), a, b)
	case expr.Min:
		return r.branch(r.Sub(a[0], b[0]), b, a)
	default:
		return r.gegenbauer(step, a)
	}
}

func (r *ring[T]) power(a, b []T, exponent int) []T {
	switch {
	case len(b) > 1:
		return r.exp(r.mul(b, r.log(a)))
	case exponent > 0 && (exponent <= 64 || r.sign(a[0]) == 0):
		return r.powInt(a, exponent)
	}
	return r.pow(a, b[0])
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
