package number

import (
	"math"
	"math/big"
	"strconv"
)

// IsFinite reports whether v is neither infinite nor NaN.
func IsFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// Round returns v to some significant digits.
func Round(v float64, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
	return v
}

// Decimal returns the shortest decimal that rounds to v, so 0.1 is exactly one tenth. It is nil unless v is finite.
func Decimal(v float64) *big.Rat {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(v, 'g', -1, 64))
	return exact
}
