package series

import (
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A field is the arithmetic of coefficients. It has a value for "unknown", which spreads.
type field[T any] interface {
	Add(a, b T) T
	Sub(a, b T) T
	Mul(a, b T) T
	Div(a, b T) T
	// Convolve returns Σ a[i]·b[n−i] over the length of a.
	Convolve(a, b []T, n int) T

	integer(v int) T
	unknown() T
	pi() T
	isZero(a T) bool
	// sign is 0 unless the sign is certain.
	sign(a T) int
	apply(op expr.Op, a, b T) T
	// weights returns the coefficients of a Gegenbauer step.
	weights(step *expr.BallStep) []T
}

type balls struct{ ball.Prec }

func (balls) integer(v int) ball.Ball                 { return ball.Int(v) }
func (balls) unknown() ball.Ball                      { return ball.Indeterminate() }
func (f balls) pi() ball.Ball                         { return f.Pi() }
func (balls) isZero(a ball.Ball) bool                 { return a.IsZero() }
func (balls) sign(a ball.Ball) int                    { return a.Sign() }
func (balls) weights(step *expr.BallStep) []ball.Ball { return step.Series }

func (f balls) apply(op expr.Op, a, b ball.Ball) ball.Ball {
	return (&expr.BallStep{Op: op}).Apply(f.Prec, a, b)
}

// rationals holds nil for a number that is irrational, too long, or not known to be neither.
// Zero times such a number is zero, so its results hold only where the balls are finite.
type rationals struct{}

// maxRationalBits keeps exact arithmetic cheap.
const maxRationalBits = 4096

func rational(op func(z, a, b *big.Rat) *big.Rat, a, b *big.Rat) *big.Rat {
	if a == nil || b == nil {
		return nil
	}
	return short(op(new(big.Rat), a, b))
}

func short(v *big.Rat) *big.Rat {
	if v.Num().BitLen()+v.Denom().BitLen() > maxRationalBits {
		return nil
	}
	return v
}

func (rationals) Add(a, b *big.Rat) *big.Rat { return rational((*big.Rat).Add, a, b) }
func (rationals) Sub(a, b *big.Rat) *big.Rat { return rational((*big.Rat).Sub, a, b) }

func (f rationals) Mul(a, b *big.Rat) *big.Rat {
	if f.isZero(a) || f.isZero(b) {
		return new(big.Rat)
	}
	return rational((*big.Rat).Mul, a, b)
}

func (f rationals) Div(a, b *big.Rat) *big.Rat {
	switch {
	case f.isZero(b):
		return nil
	case f.isZero(a):
		return a
	}
	return rational((*big.Rat).Quo, a, b)
}

func (f rationals) Convolve(a, b []*big.Rat, n int) *big.Rat {
	sum := new(big.Rat)
	for i := 0; i < len(a) && sum != nil; i++ {
		if !f.isZero(a[i]) && !f.isZero(b[n-i]) {
			sum = f.Add(sum, f.Mul(a[i], b[n-i]))
		}
	}
	return sum
}

func (rationals) integer(v int) *big.Rat { return big.NewRat(int64(v), 1) }
func (rationals) unknown() *big.Rat      { return nil }
func (rationals) pi() *big.Rat           { return nil }
func (rationals) isZero(a *big.Rat) bool { return a != nil && a.Sign() == 0 }

func (rationals) sign(a *big.Rat) int {
	if a == nil {
		return 0
	}
	return a.Sign()
}

func (rationals) weights(step *expr.BallStep) []*big.Rat {
	_, b := step.Node.Series()
	return b
}

// apply takes a function's value to be rational when ball arithmetic finds it exactly, as with
// exp(0), log(1) and 9^(1/2). A power is taken of the numerator and the denominator apart.
func (f rationals) apply(op expr.Op, a, b *big.Rat) *big.Rat {
	if a == nil || op.Arity() == 2 && b == nil {
		return nil
	}
	const p ball.Prec = 256
	exactly := func(x *big.Rat) *big.Rat {
		var exponent ball.Ball
		if b != nil {
			exponent = p.Rat(b)
		}
		value := balls{p}.apply(op, p.Rat(x), exponent)
		if size := value.AbsUpper().Log2(); !value.IsExact() || !value.IsZero() && max(size, -size) > maxRationalBits {
			return nil
		}
		v, _ := value.BigFloat().Rat(nil)
		return v
	}
	if op == expr.Pow || op == expr.Sqrt {
		return rational((*big.Rat).Quo, exactly(new(big.Rat).SetInt(a.Num())), exactly(new(big.Rat).SetInt(a.Denom())))
	}
	return exactly(a)
}
