// Package definite looks for a direction in which a symmetric matrix is negative by more than rounding explains.
package definite

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// A Matrix is square and finite. Each entry may be wrong by Absolute, plus Relative times the
// geometric mean of the largest entries of its row and its column.
type Matrix struct {
	linalg.Matrix[float64]
	Relative, Absolute float64
}

// A Direction gives weights to some rows. The largest is 1.
type Direction struct {
	Rows    []int
	Weights []float64
	Form    float64 // c′Kc
}

// An Outcome says what a search found.
type Outcome uint8

// The outcomes.
const (
	Semidefinite Outcome = iota // no eigenvalue is further below zero than rounding usually takes it
	Doubtful                    // one is, but rounding at its worst could be the cause
	Indefinite
)

// noise returns a number for each row, whose products bound the errors of the entries and of a sum over a row.
func (m Matrix) noise() []float64 {
	noise := make([]float64, m.Rows)
	for i := range noise {
		largest := 0x1p-900
		for _, v := range m.Row(i) {
			if v = math.Abs(v); v > largest {
				largest = v
			}
		}
		noise[i] = math.Sqrt(m.Absolute + (m.Relative+float64(m.Rows)*0x1p-52)*largest)
	}
	return noise
}

// Symmetrise replaces a matrix that is symmetric up to its errors by its symmetric part.
// It leaves any other unchanged, and returns the row and column of the largest difference.
func (m Matrix) Symmetrise() (row, column int, ok bool) {
	noise, worst := m.noise(), 0.0
	for i := range m.Rows {
		for j, v := range m.Row(i)[:i] {
			if gap := math.Abs(v - m.Row(j)[i]); gap > worst && gap > 2*noise[i]*noise[j] {
				row, column, worst = j, i, gap
			}
		}
	}
	for i := 0; i < m.Rows && worst == 0; i++ {
		for j, v := range m.Row(i)[:i] {
			m.Row(i)[j] = v/2 + m.Row(j)[i]/2
			m.Row(j)[i] = m.Row(i)[j]
		}
	}
	return row, column, worst == 0
}

// Search examines a symmetric matrix and, if it is indefinite, returns a direction with few rows that shows it.
// With centred set, it considers only weights that sum to zero.
func (m Matrix) Search(ctx context.Context, centred bool) (Outcome, *Direction, error) {
	s := searcher{m.Matrix, m.noise()}
	if !centred {
		return s.search(ctx)
	}
	if m.Rows < 2 {
		return Semidefinite, nil, nil
	}
	outcome, d, err := s.anchored().search(ctx)
	if d != nil {
		for i := range d.Rows {
			d.Rows[i]++
		}
		d = s.direction(append(d.Rows, 0), append(d.Weights, -floats.Sum(d.Weights)))
	}
	return outcome, d, err
}

// IsSemidefinite is Search without the evidence.
func (m Matrix) IsSemidefinite(ctx context.Context, centred bool) bool {
	s := searcher{m.Matrix, m.noise()}
	if centred {
		s = s.anchored()
	}
	return s.factor(s.all(), s.Rows, s.usualShift()).Cholesky(ctx) == nil
}

// A searcher holds a matrix whose entry i, j may be wrong by noise[i]·noise[j].
type searcher struct {
	linalg.Matrix[float64]
	noise []float64
}

// anchored returns the matrix of the differences between the first row and each other.
func (s searcher) anchored() searcher {
	n, first := s.Rows-1, s.Row(0)
	a := searcher{linalg.NewMatrix[float64](n, n), make([]float64, n)}
	for i := range n {
		a.noise[i] = s.noise[i+1] + s.noise[0]
		floats.SubTo(a.Row(i), s.Row(i + 1)[1:], first[1:])
		floats.AddConst(first[0]-first[i+1], a.Row(i))
	}
	return a
}

func (s searcher) search(ctx context.Context) (Outcome, *Direction, error) {
	all, n := s.all(), float64(s.Rows)
	for i := range all {
		if s.Row(i)[i] < -s.noise[i]*s.noise[i] {
			return Indefinite, s.direction([]int{i}, []float64{1}), nil
		}
	}
	d, err := s.breakdown(ctx, all, s.usualShift())
	if d == nil {
		return Semidefinite, nil, err
	}
	if pair := s.worstPair(); s.isReal(pair) {
		return Indefinite, pair, nil
	}
	if !s.isReal(d) {
		if d, err = s.breakdown(ctx, all, 2*n); !s.isReal(d) {
			return Doubtful, nil, err
		}
	}
	return Indefinite, s.simplified(ctx, d), nil
}

func (s searcher) all() []int {
	rows := make([]int, s.Rows)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

// usualShift covers independent errors, which move an eigenvalue by about 2√n times their size. At worst that is n times.
func (s searcher) usualShift() float64 { return min(4*math.Sqrt(float64(s.Rows)), 2*float64(s.Rows)) }

// factor returns the first of the given rows, ready to be factored, with shift·noise² added to the diagonal.
func (s searcher) factor(rows []int, size int, shift float64) *linalg.Lower[float64] {
	lower := linalg.NewLower[float64](size)
	for i, row := range rows[:size] {
		from, to := s.Row(row), lower.Row(i)
		for j, column := range rows[:i+1] {
			to[j] = from[column]
		}
		to[i] += shift * s.noise[row] * s.noise[row]
	}
	return lower
}

// breakdown returns the direction in which the Cholesky factor of the shifted rows first fails, if any.
func (s searcher) breakdown(ctx context.Context, rows []int, shift float64) (*Direction, error) {
	last := -1
	for size := len(rows); ; size = last {
		factor := s.factor(rows, size, shift)
		err := factor.Cholesky(ctx)
		if pivot, ok := errors.AsType[*linalg.PivotError](err); ok {
			if last = pivot.Row; last == 0 {
				return s.direction(rows[:1], []float64{1}), nil
			}
			continue
		}
		if err != nil || last < 0 {
			return nil, err
		}
		weights := make([]float64, last)
		for j, column := range rows[:last] {
			weights[j] = -s.Row(rows[last])[column]
		}
		if err := factor.Solve(ctx, [][]float64{weights}); err != nil {
			return nil, err
		}
		return s.direction(rows[:last+1], append(weights, 1)), nil
	}
}

// direction sorts the rows by the size of their weights, and evaluates the form.
func (s searcher) direction(rows []int, weights []float64) *Direction {
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(math.Abs(weights[j]), math.Abs(weights[i])) })
	d := &Direction{}
	for _, i := range order {
		d.Rows, d.Weights = append(d.Rows, rows[i]), append(d.Weights, weights[i]/weights[order[0]])
	}
	for i, row := range d.Rows {
		sum, entries := 0.0, s.Row(row)
		for j, column := range d.Rows {
			sum += d.Weights[j] * entries[column]
		}
		d.Form += d.Weights[i] * sum
	}
	return d
}

// isReal reports whether the form is negative whatever the errors of the entries are.
func (s searcher) isReal(d *Direction) bool {
	if d == nil {
		return false
	}
	reach := 0.0
	for i, row := range d.Rows {
		reach += math.Abs(d.Weights[i]) * s.noise[row]
	}
	return d.Form < -reach*reach
}

// worstPair returns the two rows that most offend against K[i][j]² ≤ K[i][i]·K[j][j], or nil.
func (s searcher) worstPair() *Direction {
	roots := make([]float64, s.Rows)
	worst, first, second := 1.0, 0, 0
	for i := range roots {
		roots[i] = math.Sqrt(max(s.Row(i)[i], 0)) + s.noise[i]
		for j, v := range s.Row(i)[:i] {
			if math.Abs(v) > worst*roots[i]*roots[j] {
				worst, first, second = math.Abs(v)/(roots[i]*roots[j]), j, i
			}
		}
	}
	if first == second {
		return nil
	}
	return s.direction([]int{first, second}, []float64{roots[second], -math.Copysign(roots[first], s.Row(first)[second])})
}

// simplified drops the rows that a fault does without, and then deepens it.
func (s searcher) simplified(ctx context.Context, d *Direction) *Direction {
	const rounds, maxEigen = 6, 96
	for range rounds {
		shorter, _ := s.breakdown(ctx, d.Rows, 2*float64(s.Rows))
		if !s.isReal(shorter) {
			break
		}
		d = shorter
		if len(d.Rows) <= 3 {
			break
		}
	}
	n := len(d.Rows)
	if n > maxEigen {
		return d
	}
	block := linalg.NewMatrix[float64](n, n)
	for i, row := range d.Rows {
		for j, column := range d.Rows {
			block.Row(i)[j] = s.Row(row)[column]
		}
	}
	if _, vectors, err := linalg.Eigen(block, true); err == nil {
		if lowest := s.direction(d.Rows, vectors.Row(0)); s.isReal(lowest) {
			return lowest
		}
	}
	return d
}
