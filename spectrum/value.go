package spectrum

import (
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Value is a real number with an error bound. It may lie far outside the range of float64.
// The zero Value is exactly 0.
type Value struct {
	x         ball.Ball
	digits    int  // asked for
	estimated bool // the radius of x is a guess
}

// guardBits keeps the error of a value well below its last digit.
const guardBits = 10

func bitsFor(digits int) int { return int(math.Ceil(float64(digits)*math.Log2(10))) + guardBits }

// working returns a precision at which a few more operations cost no digit.
func working(digits int) ball.Prec { return ball.Prec(bitsFor(digits) + 64) }

func (v Value) times(factor ball.Ball) Value {
	v.x = working(v.digits).Mul(v.x, factor)
	return v
}

// Digits returns how many significant digits are right, up to the number that was asked for.
// It is 0 for a value that is zero or cannot be told from it.
func (v Value) Digits() int {
	if v.x.Sign() == 0 {
		return 0
	}
	return int(max(0, min(float64(v.digits), (v.x.Accuracy()-2)*math.Log10(2))))
}

// Certified reports whether the value is proved to be zero, or proved to have the digits that it shows.
func (v Value) Certified() bool { return !v.estimated && (v.x.IsZero() || v.Digits() > 0) }

// Sign returns 1 or −1, or 0 for a value that is zero or cannot be told from it.
func (v Value) Sign() int { return v.x.Sign() * min(1, v.Digits()) }

// String returns the digits that are right, to within one unit of the last, as in 1.25e-435.
// A value that cannot be told from zero is "0".
func (v Value) String() string {
	if v.Sign() == 0 {
		return "0"
	}
	return v.x.Text(v.Digits())
}

// MarshalText returns [Value.String], so that JSON holds a value as a decimal string.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Float64 returns the nearest float64, which is 0 or infinite outside that type's range.
func (v Value) Float64() float64 { return v.shown().Float64() }

// UpperBound returns a bound on the absolute value, also for one that cannot be told from zero.
func (v Value) UpperBound() float64 { return v.x.AbsUpper().Float64() }

// BigFloat returns the value at the precision to which it was computed.
func (v Value) BigFloat() *big.Float { return v.shown().BigFloat() }

// Log10 returns the logarithm of the absolute value, which is −Inf where [Value.Sign] is 0.
func (v Value) Log10() float64 { return logOf(v.shown()) / math.Ln10 }

func (v Value) shown() ball.Ball {
	if v.Sign() == 0 {
		return ball.Ball{}
	}
	return v.x.Mid()
}

// logOf returns the natural logarithm of the size of a ball's midpoint.
func logOf(x ball.Ball) float64 {
	if x.Mid().IsZero() {
		return math.Inf(-1)
	}
	return x.Mid().AbsUpper().Log2() * math.Ln2
}
