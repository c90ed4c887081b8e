package neighbours

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// Earlier is how many earlier rows a likelihood usually conditions each row on.
const Earlier = 30

// sets hold the numbers of some rows. Each set has a row's nearest earlier rows, and last the row itself.
type sets struct {
	size int
	ids  []int32
}

func (s sets) len() int          { return len(s.ids) / s.size }
func (s sets) set(i int) []int32 { return s.ids[i*s.size:][:s.size] }

// eachEarlier hands over the sets of the rows that wanted accepts, many at a time, in memory that it uses again.
//
// A row is sought in the tree of a prefix in which a good share of the rows are earlier.
// The rows come in the order of that tree, so that successive sets share most of their memory.
func (m *metric) eachEarlier(ctx context.Context, rows, count int, wanted func(row int) bool, use func(sets) error) error {
	const shrink, leastTree, chunk = 3, 256, 1 << 15
	s := sets{size: count + 1}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, job(rows), 4*int64(rows+min(rows, chunk)*s.size)); err != nil {
		return err
	}
	between := func(first, last int) error {
		ctx, release := resource.Scope(ctx)
		defer release()
		t, err := m.tree(ctx, last)
		if err != nil {
			return err
		}
		own := slices.DeleteFunc(slices.Clone(t.ids), func(id int32) bool { return int(id) < first || !wanted(int(id)) })
		for part := range slices.Chunk(own, chunk) {
			s.ids = slices.Grow(s.ids[:0], len(part)*s.size)[:len(part)*s.size]
			err := parallel.Ranges(ctx, len(part), 256, func(from, to int) error {
				var search search
				for i := from; i < to; i++ {
					set := s.set(i)
					for at := len(search.nearest(set[:0], t, m.row(int(part[i])), count, part[i], absent)); at < count; at++ {
						set[at] = absent
					}
					set[count] = part[i]
				}
				return nil
			})
			if err != nil {
				return err
			}
			if err := use(s); err != nil {
				return err
			}
		}
		return nil
	}
	for last := rows; last > 0; {
		first := last / shrink
		if last <= leastTree {
			first = 0
		}
		if err := between(first, last); err != nil {
			return err
		}
		last = first
	}
	return nil
}

// earlier returns the sets of the rows that wanted accepts.
func (m *metric) earlier(ctx context.Context, rows, count int, wanted func(row int) bool) (sets, error) {
	all := sets{size: count + 1}
	err := m.eachEarlier(ctx, rows, count, wanted, func(s sets) error {
		all.ids = append(all.ids, s.ids...)
		return nil
	})
	return all, err
}

func everyRow(int) bool { return true }

// eachBlock evaluates the matrix of each set, and calls use with a block whose first lanes have count sets from first on.
func (c *covariance) eachBlock(ctx context.Context, s sets, use func(b *block, first, count int) error) error {
	return parallel.Ranges(ctx, s.len(), 16*simd.Lanes, func(from, to int) (err error) {
		b := c.blocks.Get().(*block)
		defer c.blocks.Put(b)
		for first := from; first < to && err == nil; first += simd.Lanes {
			b.reset(s.size, nil)
			for lane := range simd.Lanes {
				b.gather(lane, s.set(min(first+lane, to-1)))
			}
			b.evaluate()
			err = use(b, first, min(simd.Lanes, to-first))
		}
		return err
	})
}

// eachFactor factors the matrix of each set, and calls use with its number and its lane of a block.
// If along is not nil, the block's spare row becomes C⁻¹v, for those values v and the covariance C of all but the last row.
// A set whose matrix is not positive definite gives a [*linalg.PivotError].
func (c *covariance) eachFactor(ctx context.Context, s sets, noise, along []float64, use func(i int, b *block, lane int)) error {
	return c.eachBlock(ctx, s, func(b *block, first, count int) error {
		b.addNoise(noise)
		for lane := 0; along != nil && lane < simd.Lanes; lane++ {
			spare := b.spare()
			for at, id := range b.ids[lane] {
				spare[at*simd.Lanes+lane] = along[max(0, id)]
			}
		}
		b.factor()
		if along != nil {
			clear(simd.Entry(b.spare(), s.size-1)[:])
			b.backward(b.spare(), s.size-1)
		}
		for lane := range count {
			if reciprocal := b.reciprocal(lane); !(reciprocal > 0 && reciprocal <= math.MaxFloat64) {
				return &linalg.PivotError{Row: int(b.ids[lane][s.size-1]), Pivot: math.NaN()}
			}
			use(first+lane, b, lane)
		}
		return nil
	})
}

// reciprocal returns 1/σ for the conditional deviation σ of a lane's last row.
func (b *block) reciprocal(lane int) float64 { return simd.Entry(b.whitening, b.size-1)[lane] }
