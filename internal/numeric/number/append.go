package number

import (
	"math"
	"strconv"
)

// Append appends the shortest decimal that reads back as v in a float of the given number of bits.
// It has an exponent only where v is very large or very small.
func Append(b []byte, v float64, bits int) []byte {
	format := byte('f')
	if size := math.Abs(v); size != 0 && size < 1e-4 || size >= 1e21 {
		format = 'e'
	}
	return strconv.AppendFloat(b, v, format, -1, max(bits, 32))
}
