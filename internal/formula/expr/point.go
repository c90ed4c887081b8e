package expr

import (
	"math"
	"slices"
)

// unitSlack is how far from 1 rounding can take the squared length of a unit vector.
const unitSlack = 0x1p-44

// A Point holds the variables of a kernel at one pair of vectors.
type Point struct {
	T, R, S, Theta, Cosine float64
	Sum                    float64 // whichever other variable was measured
}

// Of returns the value of a variable.
func (p Point) Of(op Op) float64 {
	switch op {
	case T:
		return p.T
	case R:
		return p.R
	case S:
		return p.S
	case Theta:
		return p.Theta
	default:
		return p.Sum
	}
}

// Measure returns a point that holds a variable for the vectors x and y, which have the same length.
func Measure(leaf Node, x, y []float64) Point {
	switch op := leaf.Op(); {
	case op <= Theta:
		return Between(x, y)
	case op != Precomputed:
		return Point{Sum: Sum(op, x, y)}
	case leaf.Matrix().Has(x) && leaf.Matrix().Has(y):
		return Point{Sum: leaf.Matrix().At(int(x[0]), int(y[0]))}
	}
	return Point{Sum: math.NaN()}
}

// Sum returns T, the square of R, Manhattan, Chi2, Overlap or Same for two vectors.
// Chi2 and Overlap are NaN if a value is negative.
func Sum(op Op, x, y []float64) (sum float64) {
	switch y = y[:len(x)]; op {
	case T:
		for i, u := range x {
			sum += u * y[i]
		}
	case R:
		for i, u := range x {
			sum += (u - y[i]) * (u - y[i])
		}
	case Manhattan:
		for i, u := range x {
			sum += math.Abs(u - y[i])
		}
	case Same:
		if slices.Equal(x, y) {
			return 1
		}
	default:
		for i, u := range x {
			switch v := y[i]; {
			case u < 0 || v < 0:
				return math.NaN()
			case op == Overlap:
				sum += min(u, v)
			case u != v:
				sum += (u - v) * ((u - v) / (u + v))
			}
		}
	}
	return sum
}

// Between measures the vectors x and y, which have the same length.
//
// The angle stays accurate near 0 and π. A zero vector is taken to be at right angles to every
// vector but itself, which keeps a valid kernel of the angle valid. Vectors whose lengths are
// 1 up to rounding count as lying on the unit sphere, so there S is 1 and |T| is at most 1.
func Between(x, y []float64) Point {
	var xx, yy, xy, squared float64
	for i, u := range x {
		v := y[i]
		xx += u * u
		yy += v * v
		xy += u * v
		squared += (u - v) * (u - v)
	}
	normX, normY := math.Sqrt(xx), math.Sqrt(yy)
	p := Point{T: xy, R: math.Sqrt(squared), S: normX * normY}
	switch {
	case xx == 0 && yy == 0:
		p.Cosine = 1
		return p
	case xx == 0 || yy == 0:
		p.Theta = math.Pi / 2
		return p
	}
	// Kahan's formula: with unit vectors, θ = 2 atan(‖x−y‖ / ‖x+y‖).
	var difference, sum float64
	overX, overY := 1/normX, 1/normY
	for i := range x {
		u, v := float64(x[i]*overX), float64(y[i]*overY) // the conversions forbid fusing
		difference += (u - v) * (u - v)
		sum += (u + v) * (u + v)
	}
	p.Theta = 2 * math.Atan2(math.Sqrt(difference), math.Sqrt(sum))
	p.Cosine = xy / p.S
	if math.Abs(p.Cosine) > 0.5 {
		p.Cosine = math.Copysign(1-min(difference, sum)/2, xy)
	}
	if math.Abs(xx-1) <= unitSlack && math.Abs(yy-1) <= unitSlack {
		p.S, p.T = 1, p.Cosine
	}
	if math.Abs(p.Cosine) == 1 || p.S < math.Abs(p.T) {
		p.S = math.Abs(p.T)
	}
	return p
}

// OnSphere returns the point at which two unit vectors have the dot product t.
func OnSphere(t float64) Point {
	return Point{T: t, R: math.Sqrt(2 - 2*t), S: 1, Theta: acos(t), Cosine: t}
}

// OnDiagonal returns the point at which x = y, given ‖x‖².
func OnDiagonal(square float64) Point {
	if math.Abs(square-1) <= unitSlack {
		square = 1
	}
	return Point{T: square, S: square, Cosine: 1}
}
