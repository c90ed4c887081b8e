// Package dual solves the quadratic programme behind every kind of support vector machine:
//
//	minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper,
//
// with the sum of β held fixed over each of one or two groups of variables.
//
// With the gradient g = Kβ + p, β is optimal when no variable that can fall has a larger g than
// one of its group that can rise. The largest such difference is the gap, which is LIBSVM's
// stopping rule (Chang and Lin, 2011).
//
// The solver repeatedly picks a working set of the worst violators and solves for those alone
// (Joachims, 1999), so that all its kernel values come as matrix products. Inside a working set it
// takes steps on pairs of variables (Fan, Chen and Lin, 2005), and Newton steps where those stall.
// It starts on a growing sample of the rows, and shrinks the problem by the variables that have settled at a bound.
// A working set of all the active variables computes the kernel rows only of those that move.
// A linear kernel starts with Newton steps on its weights, or if it has many columns with coordinate descent.
package dual

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"
	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// A Problem is one quadratic programme.
type Problem struct {
	// Rows are rows of the matrix. There are as many variables, or twice as many:
	// variable v belongs to Rows[v % len(Rows)].
	Rows                 []int
	Linear, Lower, Upper []float64 // p and the bounds, which differ
	Start                []float64 // a feasible β, which sets the sums
	Split                int       // if not 0, the variables from here on are the second group
	Tolerance            float64   // on the gap
}

// A Solution is a β whose gap is within the tolerance.
type Solution struct {
	Beta         []float64
	Coefficients []float64  // for each row, the sum of its variables
	Levels       [2]float64 // for each group, the gradient of its free variables, or the middle of what its bounded ones allow
	Objective    float64
	Quadratic    float64 // βᵀKβ
	Gap          float64 // with an allowance for rounding
	LeastGap     float64 // that the rounding of float64 would let a solution like this one confirm
	Steps        int     // on pairs of variables, or on the weights
	Used         Technique
}

// A Technique is a set of the ways in which the solver can save work.
type Technique uint

// The techniques.
const (
	Sampling          Technique = 1 << iota // solving first on a growing sample of the rows
	SmallCostFirst                          // solving first for a smaller cost
	Decomposition                           // working sets that leave out some active variables
	Neighbourhoods                          // such working sets of rows that lie close together
	RowCache                                // kernel rows kept for the rows that are set aside
	CachedBlock                             // one stored block for all active variables, though they are many
	RoundedBlock                            // that block computed in float64 and stored in float32
	StoredMatrix                            // every kernel value computed once, for wide rows
	CoordinateDescent                       // for a linear kernel
	PrimalNewton                            // for a linear kernel on few columns
	NewtonSteps                             // on the free variables
)

// A Solver solves problems on the rows of one matrix. It is safe for concurrent use.
type Solver struct {
	matrix    *gram.Matrix
	rounding  gram.Rounding
	memory    *memory
	cache     *cache              // nil unless kernel values are costly
	classes   map[int]*classBlock // by their first rows, if there are several pairs
	allowance *semaphore.Weighted // the bytes for those two, whose contents change no result
	// storedError is the relative error of an entry in a product, once a run has stored its matrix.
	storedError float64
}

// NewSolver returns a solver whose problems together take at most about the given number of bytes.
// That budget can change a solution within its tolerance. The thread count never changes one.
// The classes list the rows of the matrix, of which a problem takes one or two.
func NewSolver(ctx context.Context, m *gram.Matrix, classes [][]int, bytes int64) (*Solver, error) {
	rounding, err := m.Rounding(ctx)
	if err != nil {
		return nil, err
	}
	share := min(bytes/3, MostCacheBytes(m, m.Len()))
	s := &Solver{matrix: m, rounding: rounding, memory: newMemory(bytes - share), allowance: semaphore.NewWeighted(share), classes: map[int]*classBlock{}}
	if keepingPays(m) {
		s.cache = newCache(m, classes, s.allowance)
	}
	for _, rows := range classes {
		if len(rows) > 0 && len(classes) > 2 {
			s.classes[rows[0]] = &classBlock{rows: rows}
		}
	}
	return s, nil
}

// A ConvergenceError reports that the gap could not be brought within the tolerance.
type ConvergenceError struct {
	Gap, Tolerance float64
	LargestKernel  float64
}

func (e *ConvergenceError) Error() string { return "the solver does not converge" }

// Solve solves a problem, which it does not change. If progress is not nil,
// it is called now and then with an estimate of the share of the work that is done.
func (s *Solver) Solve(ctx context.Context, p *Problem, progress func(done float64)) (*Solution, error) {
	r := newRun(s, p, progress)
	defer r.release()
	if err := r.solve(ctx); err != nil {
		return nil, err
	}
	return r.solution(), nil
}

// Retire frees what is kept for a class, once every problem that takes it is solved.
func (s *Solver) Retire(class int) {
	if s.cache != nil {
		s.cache.pool.release(&s.cache.shared[class])
	}
}

// SingleError estimates the error that float32 kernel values give Σ coefficients[i]·k(rows[i], x)
// for an x like those rows. The errors of different entries are taken as independent.
func (s *Solver) SingleError(rows []int, coefficients []float64) float64 {
	var largest, squares float64
	for i, c := range coefficients {
		scale := s.rounding.Scale[rows[i]]
		largest, squares = max(largest, scale), squares+c*c*scale*scale
	}
	return s.rounding.Relative[gram.Single] * largest * math.Sqrt(squares)
}

// Scale returns s with |k(row, x)| of at most about s·Scale(x).
func (s *Solver) Scale(row int) float64 { return s.rounding.Scale[row] }

// solution reads the result off a finished run.
func (r *run) solution() *Solution {
	s := &Solution{Beta: r.beta, Coefficients: r.coefficient, Gap: r.confirmedGap, Steps: r.steps, Used: r.used}
	total, size, freeScale := floats.Norm(r.beta, 1), 0.0, 0.0
	for v, beta := range r.beta {
		output, scale := r.output[r.row(v)], r.scale[r.row(v)]
		size += math.Abs(beta) * scale
		s.Quadratic += beta * output
		s.Objective += beta * (output/2 + r.Linear[v])
		// The rounding of the sum can keep a variable from its bound. As the only free one, it would put the level at an end of its range.
		if rounding := min(1e-12*total, 1e-6*(r.Upper[v]-r.Lower[v])); beta-r.Lower[v] <= rounding {
			r.noFall[v] = math.Inf(1)
		} else if r.Upper[v]-beta <= rounding {
			r.noRise[v] = math.Inf(1)
		} else {
			freeScale = max(freeScale, scale)
		}
	}
	s.LeastGap = r.rounding.Relative[gram.Double] * size * freeScale
	s.Levels, _ = r.levels()
	return s
}
