// Package number reads decimal numbers, with the same result as [strconv.ParseFloat] but faster.
// Unlike that, it takes no NaN, infinity, hexadecimal or underscore. It also writes and rounds them.
package number

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"
)

// Parse returns the finite number that the whole of text spells.
func Parse(text string) (float64, bool) {
	v, end := Scan(unsafe.Slice(unsafe.StringData(text), len(text)), 0, '.')
	return v, end == len(text) && end > 0
}

// NoMark is the decimal mark of numbers that have no fraction. Being a digit, it never follows the last one.
const NoMark = '0'

// maxDigits is the most digits that always fit in 64 bits.
const maxDigits = 19

var (
	// fives are the powers of five that fit in 64 bits.
	fives = func() (powers [28]uint64) {
		for p, v := 0, uint64(1); p < len(powers); p, v = p+1, 5*v {
			powers[p] = v
		}
		return powers
	}()
	integerPowers = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}
	// exactPowers are the powers of ten that float64 holds exactly.
	exactPowers = [...]float64{
		1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
		1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
	}
)

// Scan reads the finite number that starts at b[start] and uses the given decimal mark.
// It returns the position after it, which is start if there is none.
//
// When the digits and the power of ten are both exact in float64, one multiplication or division
// rounds correctly (Clinger, "How to read floating point numbers accurately", 1990).
func Scan(b []byte, start int, mark byte) (v float64, end int) {
	if start >= len(b) {
		return 0, start
	}
	// Signs come at random, so they are handled without a branch.
	negative := flag(b[start] == '-')
	i := start + negative + flag(b[start] == '+')

	var mantissa uint64
	first := i
	for ; i < len(b) && b[i]-'0' <= 9; i++ {
		mantissa = 10*mantissa + uint64(b[i]-'0')
	}
	digits, exponent := i-first, 0
	if i < len(b) && b[i] == mark {
		i++
		first = i
		for n := 8; n == 8; i += n {
			word := load(b, i)
			n = LeadingDigits(word)
			mantissa = mantissa*integerPowers[n] + Value(word, n)
		}
		digits, exponent = digits+i-first, first-i
	}
	if digits == 0 {
		return 0, start
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		var power int
		power, i = scanExponent(b, i)
		exponent += power
	}
	sign := [2]float64{1, -1}[negative&1]
	if digits > maxDigits || mantissa > 1<<53 || exponent < -22 || exponent > 22 {
		if -len(fives) < exponent && exponent < 0 && mantissa != 0 && digits-leadingZeros(b[start:i], digits) <= maxDigits {
			return sign * divide(mantissa, -exponent), i
		}
		return scanSlowly(b, start, i, mark)
	}
	v = float64(int64(mantissa)) * sign
	if exponent < 0 {
		return v / exactPowers[-exponent], i
	}
	return v * exactPowers[exponent], i
}

// leadingZeros counts the zeros before the first other digit of a number that is not 0, if its digits are too many.
func leadingZeros(text []byte, digits int) (zeros int) {
	for i := 0; digits > maxDigits && text[i]-'1' > 8; i++ {
		zeros += flag(text[i] == '0')
	}
	return zeros
}

// divide returns mantissa / 10ᵖ, rounded correctly. It divides by 5ᵖ in 128 bits, to a quotient of
// 62 or 63 bits whose last also records any remainder; converting that rounds once.
func divide(mantissa uint64, p int) float64 {
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(fives[p])
	mantissa <<= up
	quotient, remainder := bits.Div64(mantissa>>2, mantissa<<62, fives[p]<<down)
	const bias, fractionBits = 1023, 52
	return float64(int64(quotient)|int64(flag(remainder != 0))) * math.Float64frombits(uint64(bias+down-up-62-p)<<fractionBits)
}

// scanExponent reads the power that follows the letter at b[start]; a very large one saturates.
func scanExponent(b []byte, start int) (power, end int) {
	i, sign := start+1, 1
	if i < len(b) && (b[i] == '-' || b[i] == '+') {
		sign = 1 - 2*flag(b[i] == '-')
		i++
	}
	for end = i; end < len(b) && b[end]-'0' <= 9; end++ {
		power = min(10*power+int(b[end]-'0'), 1e6)
	}
	if end == i {
		return 0, start
	}
	return sign * power, end
}

func scanSlowly(b []byte, start, end int, mark byte) (float64, int) {
	text := unsafe.String(&b[start], end-start) // ParseFloat keeps no reference to it.
	if mark != '.' {
		text = strings.Replace(text, string(mark), ".", 1)
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, start
	}
	return v, end
}

// load returns the eight bytes from b[i] as a little-endian word, with zeros past the end of b.
func load(b []byte, i int) uint64 {
	if i+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[i:])
	}
	var tail [8]byte
	copy(tail[:], b[i:])
	return binary.LittleEndian.Uint64(tail[:])
}

// LeadingDigits counts the digits with which eight bytes, read as a little-endian word, begin.
func LeadingDigits(word uint64) int { return bits.TrailingZeros64(NonDigits(word)) / 8 }

// NonDigits has the top bit set in each byte of word that is not a digit. It is right up to the
// first byte that is not ASCII.
func NonDigits(word uint64) uint64 {
	// A digit becomes 0 to 9; any other byte has its top bit set before or after adding 0x76.
	x := word ^ 0x3030303030303030
	return (x | (x + 0x7676767676767676)) & 0x8080808080808080
}

// Value returns the number that the first n bytes of word spell, all of which are digits.
// It joins neighbours into pairs, fours and eights, with one multiplication each.
func Value(word uint64, n int) uint64 {
	return Fours(word<<uint(64-8*n)) * (10000<<32 + 1) >> 32
}

// Fours turns each half of word, which holds four digits or zero bytes, into the number that it spells.
func Fours(word uint64) uint64 {
	word = word & 0x0f0f0f0f0f0f0f0f * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	return word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
