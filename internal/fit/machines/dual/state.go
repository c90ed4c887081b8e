package dual

import (
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// state holds the variables of a working set. Each group takes a range of places,
// padded for the vector scans with variables that cannot move.
// Its gradients only steer: the run sums its own anew from the moves.
type state[T gram.Float] struct {
	ranges [][2]int
	places []int  // of each member of the working set
	rows   rowSet // for each place

	beta, lower, upper []float64
	grad               []T        // less its group's shift, which keeps it small, and in units
	shift              [2]float64 // for each group
	unit               float64    // keeps the gradients within the range of float32
	diagonal           []T
	noRise, noFall     []T // barrier where the variable is at that bound, else 0
	barrier            T

	steps   int
	stalled bool
}

// set moves a variable, putting it exactly on a bound that it has reached.
func (s *state[T]) set(i int, beta float64) {
	s.noRise[i], s.noFall[i] = 0, 0
	if beta >= s.upper[i] {
		beta, s.noRise[i] = s.upper[i], s.barrier
	}
	if beta <= s.lower[i] {
		beta, s.noFall[i] = s.lower[i], s.barrier
	}
	s.beta[i] = beta
}

func (s *state[T]) isFree(i int) bool { return s.noRise[i] == 0 && s.noFall[i] == 0 }

// load copies the working set of a run, whose active variables have the given extremes.
func (s *state[T]) load(r *run, e extremes) {
	s.ranges, s.steps, s.stalled = s.ranges[:0], 0, false
	s.rows.clear()
	s.places = append(s.places[:0], r.working...)
	for group := range 1 + min(1, r.Split) {
		from := len(s.rows.local)
		for member, v := range r.working {
			if r.group(v) == group {
				s.places[member] = len(s.rows.local)
				r.addRow(&s.rows, r.row(v))
			}
		}
		for len(s.rows.local)%simd.ScanBlock != 0 {
			r.addRow(&s.rows, int(s.rows.local[from]))
		}
		if s.shift[group] = e[group].middle(); len(s.rows.local) > from {
			s.ranges = append(s.ranges, [2]int{from, len(s.rows.local)})
		}
	}
	n := len(s.rows.local)
	resizeToZeros(n, &s.beta, &s.lower, &s.upper)
	resizeToZeros(n, &s.grad, &s.diagonal, &s.noRise, &s.noFall)
	far := 1e290 // a gradient that is sure to keep its variable at its bound
	if s.unit = 1; simd.Size[T]() == 4 {
		s.unit, far = e.gap(), 1e6
	}
	s.barrier = T(1e10 * far)
	for member, v := range r.working {
		i, g := s.places[member], (r.gradient(v)-s.shift[r.group(v)])/s.unit
		if g > far {
			g = far
		} else if g < -far {
			g = -far
		}
		s.beta[i], s.lower[i], s.upper[i], s.grad[i] = r.beta[v], r.Lower[v], r.Upper[v], T(g)
	}
	for i, beta := range s.beta {
		s.set(i, beta)
	}
}

func resizeToZeros[T gram.Float](n int, arrays ...*[]T) {
	for _, array := range arrays {
		*array = simd.Resize(*array, n)
		clear(*array)
	}
}
