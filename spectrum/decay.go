package spectrum

import (
	"fmt"
	"math"
)

const unknown, finite, power, geometric, faster = "unknown", "finite", "power", "geometric", "faster"

// A Decay describes how the size of b_n falls over some degrees. It is a fit, and proves nothing of later ones.
type Decay struct {
	// Law is "power" for n^−Exponent, as with a kink or a root; "geometric" for Ratio^n, as for an analytic kernel;
	// "faster" than that; "finite" for a polynomial; or "unknown" if the degrees at hand have not begun to fall.
	Law      string  `json:"law"`
	From     int     `json:"from"`
	To       int     `json:"to"`
	Exponent float64 `json:"exponent,omitzero"` // of the power of n that passes through both ends
	Ratio    float64 `json:"ratio,omitzero"`    // of the geometric sequence that does
}

// Decay fits the upper envelope of the coefficients, at about a quarter, a half and all of the last degree.
func (s *Sphere) Decay() Decay {
	last := len(s.Degrees) - 1
	size := func(n int) float64 { return logOf(s.Degrees[n].Coefficient.shown()) }
	peak := func(from int) int {
		for n := from + 1; n <= last; n++ {
			if size(n) > size(from) {
				from = n
			}
		}
		return from
	}
	if s.Tail.x.IsZero() {
		for last > 0 && math.IsInf(size(last), -1) {
			last--
		}
		return Decay{Law: finite, To: last}
	}
	// The last point keeps clear of the end, where coefficients that oscillate may be in a trough.
	a, b, c := peak(last/4), peak(last/2), peak(max(0, last-1-last/8))
	if a < 2 || a == b || b == c || math.IsInf(size(c), -1) {
		return Decay{Law: unknown, To: last}
	}
	exponent := func(m, n int) float64 { return (size(m) - size(n)) / math.Log(float64(n)/float64(m)) }
	ratio := func(m, n int) float64 { return math.Exp((size(n) - size(m)) / float64(n-m)) }
	d := Decay{Law: geometric, From: b, To: c, Exponent: exponent(b, c), Ratio: ratio(b, c)}
	// From one interval to the next, a power keeps its exponent, a geometric sequence doubles it and
	// keeps its ratio, and 1/n! halves that ratio.
	if d.Exponent < 1.4*exponent(a, b) {
		d.Law = power
	} else if d.Ratio < 0.75*ratio(a, b) {
		d.Law = faster
	}
	return d
}

// String describes the decay in a phrase.
func (d Decay) String() string {
	span := fmt.Sprintf("from degree %d to %d", d.From, d.To)
	switch d.Law {
	case finite:
		return fmt.Sprintf("nothing beyond degree %d", d.To)
	case power:
		return fmt.Sprintf("a power law, like n^-%.3g %s", d.Exponent, span)
	case geometric:
		return fmt.Sprintf("geometric, by a factor of %.3g a degree %s", d.Ratio, span)
	case faster:
		return fmt.Sprintf("faster than geometric, by a factor of %.3g a degree %s", d.Ratio, span)
	default:
		return fmt.Sprintf("not clear by degree %d", d.To)
	}
}
