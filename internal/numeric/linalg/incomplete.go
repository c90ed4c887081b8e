package linalg

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// StripWidth is the number of columns that an [Incomplete] factor gains at a time.
const StripWidth = 256

// An Incomplete factor L has LLᵀ ≈ A + D, for a positive semidefinite A and a positive diagonal D, and serves as a
// preconditioner. Its first columns are those of a pivoted Cholesky factor. The rows that are left are sorted into
// clusters, and what the first columns leave of the matrix is factored only within each cluster.
type Incomplete[T Float] struct {
	block    BlockFunc[T]
	harmless float64
	// These are in the order of elimination.
	order         []int
	noise, excess []float64 // D, and the diagonal of what is left of A over D

	strips   []*strip[T] // of whole columns
	clusters [][]*strip[T]
	updates  []update[T]
	// The latest strip took so much of the excess in all, and such a share of the average pivot.
	gain, share float64
}

// NewIncomplete returns a factor without columns, given the blocks and the diagonal of A, and D.
// Rounding a strip may move the preconditioned matrix by as much as is harmless.
func NewIncomplete[T Float](block BlockFunc[T], diagonal, noise []float64, harmless float64) *Incomplete[T] {
	f := &Incomplete[T]{block: block, harmless: harmless, noise: slices.Clone(noise), excess: floats.DivTo(make([]float64, len(noise)), diagonal, noise)}
	for i := range noise {
		f.order = append(f.order, i)
	}
	f.gain = floats.Sum(f.excess)
	return f
}

// Rank returns the number of whole columns so far.
func (f *Incomplete[T]) Rank() int { return min(len(f.order), StripWidth*len(f.strips)) }

// Coupling estimates the mean square of the correlation between two rows that are left, given the pivots so far.
func (f *Incomplete[T]) Coupling() float64 { return f.share / StripWidth }

// IsNarrow reports whether the next strip is rounded to 16 bits.
//
// That adds errors E to its rows, and so moves the preconditioned matrix by about ‖D^(−1/2)E‖, times the
// root of the ratio of all rows to the pivots. Later strips are smaller, and so are their errors.
func (f *Incomplete[T]) IsNarrow() bool {
	const variance = 1.0 / (12 * narrowLength * narrowLength)
	_, faster := simd.Halves(level)
	return faster && simd.Size[T]() == 4 && variance*f.gain*float64(len(f.order))/float64(f.Rank()+StripWidth) < f.harmless*f.harmless
}

// StripBytes returns the memory of the next strip.
func (f *Incomplete[T]) StripBytes() int64 {
	return int64(len(f.order)-f.Rank())*(StripWidth*f.entryBytes()+4) + StripWidth*StripWidth*f.entryBytes()
}

// FinishBytes returns the memory of the clusters, if they have a size.
func (f *Incomplete[T]) FinishBytes(size int) int64 {
	rest := len(f.order) - f.Rank()
	return int64(rest) * (int64(min(rest, size))*f.entryBytes()/2 + int64(StripWidth*simd.Size[T]()))
}

func (f *Incomplete[T]) entryBytes() int64 {
	if f.IsNarrow() {
		return 2
	}
	return int64(simd.Size[T]())
}

// Extend adds a strip of whole columns.
func (f *Incomplete[T]) Extend(ctx context.Context) error {
	top, n := f.Rank(), len(f.order)
	var pairs [][2]int
	for k, i := range choosePivots(f.excess[top:], len(f.strips)) {
		pairs = append(pairs, [2]int{top + k, top + i})
	}
	if err := f.swap(ctx, pairs); err != nil {
		return err
	}
	s := newStrip[T](top, n, f.IsNarrow())
	before := slices.Clone(f.excess[s.first:])
	err := f.eliminate(ctx, s, f.strips, f.updates)
	f.strips, f.updates = append(f.strips, s), append(f.updates, update[T]{})
	f.gain, f.share = 0, 0
	for i, after := range f.excess[s.first:] {
		f.gain += before[i] - after
		f.share += (before[i] - after) / (1 + before[i]) / float64(len(before))
	}
	return err
}

// choosePivots returns the ascending indices of a strip's pivots, at equal steps along the running sum of the roots
// of the excess. A row that several steps fall on hands the others to its successors.
func choosePivots(excess []float64, strip int) (pivots []int) {
	sums, total := make([]float64, len(excess)), 0.0
	for i, v := range excess {
		total += math.Sqrt(max(0, v))
		sums[i] = total
	}
	count := min(StripWidth, len(excess))
	_, start := math.Modf(math.Phi * float64(strip+1)) // In sorted rows, each strip's steps fall between the earlier ones.
	for i, sum := range sums {
		wanted := count - len(pivots)
		if wanted == len(sums)-i || wanted > 0 && sum > (float64(len(pivots))+start)*total/float64(count) {
			pivots = append(pivots, i)
		}
	}
	return pivots
}

// swap exchanges some pairs of the rows that are left.
func (f *Incomplete[T]) swap(ctx context.Context, pairs [][2]int) error {
	for _, pair := range pairs {
		i, j := pair[0], pair[1]
		f.order[i], f.order[j] = f.order[j], f.order[i]
		f.noise[i], f.noise[j] = f.noise[j], f.noise[i]
		f.excess[i], f.excess[j] = f.excess[j], f.excess[i]
	}
	return parallel.For(ctx, len(f.strips), func(k int) error {
		f.strips[k].swap(pairs)
		return nil
	})
}

// eliminate computes a strip from the matrix and the earlier strips, for each of which there is an update to work in.
func (f *Incomplete[T]) eliminate(ctx context.Context, s *strip[T], earlier []*strip[T], updates []update[T]) error {
	err := parallel.For(ctx, len(earlier), func(k int) error {
		updates[k].pack(earlier[k], s.top, s.first)
		return nil
	})
	// eachBand hands over the rows from first to last of what the earlier strips leave in this one's columns.
	eachBand := func(first, last int, use func(band Matrix[T], top int, work *scratch[T])) error {
		const bands = 4 // at least, and of equal heights
		height := simd.RoundUp(1+(last-first)/simd.RoundUp(1+(last-first)/taskRows, bands), simd.TileRows)
		return parallel.Ranges(ctx, last-first, height, func(from, to int) error {
			work := borrow[T]()
			defer work.release()
			work.rows.Resize(to-from, StripWidth)
			band := work.rows.Slice(0, to-from, 0, s.first-s.top)
			if err := f.block(band, f.order[first+from:first+to], f.order[s.top:s.first]); err != nil {
				return err
			}
			for k := range earlier {
				updates[k].apply(band, first+from, work)
			}
			use(band, first+from, work)
			return nil
		})
	}
	triangle := s.triangle
	if err == nil {
		err = eachBand(s.top, s.first, func(band Matrix[T], top int, _ *scratch[T]) {
			for i, row := range band.Vectors() {
				row[top-s.top+i] += T(f.noise[top+i])
				copy(triangle.Row(top-s.top+i), row)
			}
		})
	}
	if err != nil {
		return err
	}
	if row, pivot := factorBlock(triangle); row < triangle.Rows {
		return &PivotError{f.order[s.top+row], pivot}
	}
	for i := range triangle.Rows {
		for j, v := range triangle.Row(i)[:i] {
			triangle.Row(j)[i] = v
		}
	}
	return eachBand(s.first, s.end, func(band Matrix[T], top int, work *scratch[T]) {
		work.resize(StripWidth, band.Rows)
		work.divide(0, band, triangle)
		for i := top; i < top+band.Rows; i++ {
			row := band.Row(i - top)
			square := float64(Dot(row, row))
			f.excess[i] -= square / f.noise[i]
			s.store(i, row, square+0x1p-30*f.noise[i])
		}
	})
}

// Finish adds the columns of the rows that are left, in clusters of up to size rows, which is a multiple of [StripWidth].
// It follows at least one [Incomplete.Extend].
func (f *Incomplete[T]) Finish(ctx context.Context, size int) error {
	rank, n, narrow := f.Rank(), len(f.order), f.IsNarrow()
	updates := append(f.updates, make([]update[T], size/StripWidth)...)
	f.updates = nil
	err := f.cluster(ctx, size)
	for first := rank; first < n; first += size {
		all, end := slices.Clip(f.strips), min(n, first+size)
		for top := first; top < end && err == nil; top += StripWidth {
			s := newStrip[T](top, end, narrow)
			err = f.eliminate(ctx, s, all, updates)
			all = append(all, s)
		}
		f.clusters = append(f.clusters, all[len(f.strips):])
	}
	return err
}

// cluster sorts the rows that are left, so that each run of size has similar rows in the first strip.
func (f *Incomplete[T]) cluster(ctx context.Context, size int) error {
	rank := f.Rank()
	wanted := make([]keyed, len(f.order)-rank)
	for k := range wanted {
		wanted[k].row = rank + k
	}
	if err := bisect(ctx, f.strips[0], wanted, size); err != nil {
		return err
	}
	pairs := make([][2]int, len(wanted))
	for k, w := range wanted {
		for w.row < rank+k { // An earlier exchange has moved it.
			w.row = pairs[w.row-rank][1]
		}
		pairs[k] = [2]int{rank + k, w.row}
	}
	return f.swap(ctx, pairs)
}

type keyed struct {
	row int
	key float64
}

// bisect sorts some rows of a strip along their principal axis, and then each half, down to a size.
func bisect[T Float](ctx context.Context, s *strip[T], rows []keyed, size int) error {
	const sampled, rounds = 192, 8
	if len(rows) <= size {
		return nil
	}
	var buffer Matrix[T]
	row := func(k int) []T { return s.rows(&buffer, rows[k].row, rows[k].row+1).Row(0) }
	sample, minusMean := NewMatrix[float64](sampled, StripWidth), make([]float64, StripWidth)
	for k, v := range sample.Vectors() {
		Axpy(v, 1, row(k*len(rows)/sampled))
		Axpy(minusMean, -1.0/sampled, v)
	}
	sample.AddOuter(make([]float64, sampled), minusMean)
	axis := slices.Clone(sample.Row(0))
	for range rounds {
		along := make([]float64, sampled)
		sample.AddDots(along, axis)
		clear(axis)
		sample.AddRows(axis, along)
		floats.Scale(1/(floats.Norm(axis, 2)+0x1p-1000), axis)
	}
	rounded, _ := Rounded[T]([][]float64{axis})
	for k := range rows {
		rows[k].key = float64(Dot(row(k), rounded.Data))
	}
	slices.SortFunc(rows, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	middle := simd.RoundUp(len(rows)/2, size)
	halves := [][]keyed{rows[:middle], rows[middle:]}
	return parallel.For(ctx, 2, func(side int) error { return bisect(ctx, s, halves[side], size) })
}
