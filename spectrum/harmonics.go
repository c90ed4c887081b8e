package spectrum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// maxHarmonics bounds the number of functions in a [Harmonics].
const maxHarmonics = 1 << 24

// Harmonics are the real spherical harmonics of R^dim up to a degree, in ascending degree. They are
// orthonormal under the uniform probability measure, so those of degree n obey Σ_j Y_j(x) Y_j(y) = N_n P_n(x·y).
// Divided by the root of the [Area] they are those of eq 13 and 14. They are safe for concurrent use.
//
// They are built a coordinate at a time. A harmonic of degree l in the first k−1 coordinates gives one of
// degree l+m in the first k when multiplied by a Gegenbauer polynomial q_m in x_k, made homogeneous. As q_0 is
// a constant, the functions of fewer coordinates stay in place, and each value takes one product.
type Harmonics struct {
	dim    int
	starts []int  // of each degree, and the end
	steps  []step // for each k ≥ 3, n ≥ 1 and l < n, in that order
	circle []float64
}

// A step is q_m = a·x_k·q_{m−1} − b·(x_1²+…+x_k²)·q_{m−2} for m = n−l, scaled so that every function is final.
type step struct{ a, b float64 }

// NewHarmonics prepares the harmonics of R^dim from degree 0 to degree.
func NewHarmonics(dim, degree int) (*Harmonics, error) {
	if err := cmp.Or(checkDim(dim), checkDegree(degree)); err != nil {
		return nil, err
	}
	if count := zonal.CountHarmonics(dim, degree); count.Cmp(big.NewInt(maxHarmonics)) > 0 {
		return nil, fmt.Errorf("%d dimensions have %s harmonics up to degree %d, and the limit is %d: lower the degree",
			dim, ball.Dyadic(count, 0).Text(3), degree, maxHarmonics)
	}
	h := &Harmonics{dim: dim, starts: []int{0}, steps: make([]step, (dim-2)*degree*(degree+1)/2)}
	for n, count := range zonal.Multiplicities(dim, degree) {
		h.starts = append(h.starts, h.starts[n]+int(count.Int64()))
	}
	// rise(k, n) is the product of the q_0 of degree n for all later coordinates, over that of degree n−1.
	rise := func(k, n int) float64 { return math.Sqrt(float64(dim+2*n-2) / float64(k+2*n-2)) }
	steps := h.steps[:0]
	for k := 3; k <= dim; k++ {
		for n := 1; n <= degree; n++ {
			for l := range n {
				s := step{a: rise(k, n) / zonal.JacobiEntry(k+2*l, n-l)}
				if n-l > 1 {
					s.b = s.a * rise(k, n-1) * zonal.JacobiEntry(k+2*l, n-l-1)
				}
				steps = append(steps, s)
			}
		}
	}
	for n, scale := 1, math.Sqrt2; n <= degree; n++ {
		scale *= rise(2, n)
		h.circle = append(h.circle, scale)
	}
	return h, nil
}

// Len returns the number of harmonics.
func (h *Harmonics) Len() int { return h.starts[len(h.starts)-1] }

// Range returns the positions [from, to) of the harmonics of one degree.
func (h *Harmonics) Range(degree int) (from, to int) { return h.starts[degree], h.starts[degree+1] }

// Evaluate sets dst[i*Len()+j] to harmonic j at the direction of row i. No row may be zero.
func (h *Harmonics) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	size := h.Len()
	if x.Columns() != h.dim || len(dst) != x.Len()*size {
		return fmt.Errorf("%d rows of %d columns and room for %d values do not fit %d harmonics in %d dimensions",
			x.Len(), x.Columns(), len(dst), size, h.dim)
	}
	return parallel.Ranges(ctx, x.Len(), 1+(1<<16)/size, func(from, to int) error {
		evaluate := h.NewEvaluator()
		for i := from; i < to; i++ {
			if evaluate(dst[i*size:(i+1)*size], x.Row(i)) == 0 {
				return fmt.Errorf("row %d is zero, so it has no direction", i+1)
			}
		}
		return nil
	})
}

// An evaluator holds the working memory of one goroutine.
type evaluator struct {
	h      *Harmonics
	point  []float64
	states []state // for each degree l
}

type state struct {
	q, previous float64
	count       int // of the harmonics of degree l in the coordinates before this one
}

// NewEvaluator returns a function for one goroutine. Without allocating, it sets dst to the harmonics at the direction
// of a row, and returns the row's length. For a row of zeros it takes the first axis.
// It panics if dst is too short or the row has too many columns.
func (h *Harmonics) NewEvaluator() func(dst []float64, row data.Row) (length float64) {
	return (&evaluator{h, make([]float64, h.dim), make([]state, len(h.starts)-1)}).at
}

func (e *evaluator) at(dst []float64, row data.Row) (length float64) {
	clear(e.point)
	if length = floats.Norm(row.Value, 2); length == 0 {
		e.point[0], row = 1, data.Row{}
	}
	for k, v := range row.Value {
		e.point[row.Column(k)] = v / length
	}
	e.fill(dst)
	return length
}

func (e *evaluator) fill(y []float64) {
	x, states, starts, steps := e.point, e.states, e.h.starts, e.h.steps
	y[0], states[0].count = 1, 1
	power, z := complex(1, 0), complex(x[0], x[1])
	for i, scale := range e.h.circle {
		power *= z
		y[starts[i+1]], y[starts[i+1]+1], states[i+1].count = scale*real(power), scale*imag(power), 2
	}
	squares := x[0]*x[0] + x[1]*x[1]
	for _, xk := range x[2:] {
		squares += xk * xk
		for n := 1; n < len(states); n++ {
			states[n-1].q, states[n-1].previous = 1, 0
			extend(y, starts[n]+states[n].count, starts[:n], states[:n], steps[:n], xk, squares)
			steps = steps[n:]
		}
		for n := 1; n < len(states); n++ {
			states[n].count += states[n-1].count
		}
	}
}

// extend advances each lower degree's q, and writes its products with that degree's harmonics from y[at] on.
func extend(y []float64, at int, starts []int, states []state, steps []step, xk, squares float64) {
	for l := range states {
		s, from := &states[l], starts[l]
		q := steps[l].a*xk*s.q - steps[l].b*squares*s.previous
		s.q, s.previous = q, s.q
		if s.count == 2 {
			y[at], y[at+1] = q*y[from], q*y[from+1]
		} else {
			floats.ScaleTo(y[at:at+s.count], q, y[from:from+s.count])
		}
		at += s.count
	}
}
