package dual

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A classBlock is the rounded block among the rows of one class, which all its pairs share.
type classBlock struct {
	rows   []int
	packed lazy.Value[*gram.Columns[float64]]
	mutex  sync.Mutex
	values []float32 // nil until a run has computed them, and for as long as there is no room
}

// fillRounded is [gram.SymmetricRounded] for the rows of a working set. If those are two whole classes, it computes only the values between them.
func (s *Solver) fillRounded(ctx context.Context, dst []float32, rows []int) error {
	n := len(rows)
	find := func(rows []int) *classBlock {
		if c := s.classes[rows[0]]; c != nil && len(c.rows) <= len(rows) && slices.Equal(c.rows, rows[:len(c.rows)]) {
			return c
		}
		return nil
	}
	var first, second *classBlock
	if first = find(rows); first != nil && len(first.rows) < n {
		second = find(rows[len(first.rows):])
	}
	isOther := func(row int) bool { return row != rows[0] } // than the padding
	if second == nil || second == first || slices.ContainsFunc(rows[len(first.rows)+len(second.rows):], isOther) {
		return gram.SymmetricRounded(ctx, s.matrix, dst, n, rows)
	}
	a, b := len(first.rows), len(second.rows)
	err := cmp.Or(s.copyClass(ctx, dst, n, first), s.fillAgainst(ctx, dst[a*n:], n, second.rows, first), s.copyClass(ctx, dst[a*n+a:], n, second))
	simd.For[float32](level).Transpose(dst[a:], n, dst[a*n:], n, b, a)
	for i := range n {
		row := dst[i*n:][:n]
		if i >= a+b {
			copy(row, dst)
		}
		for j := a + b; j < n; j++ {
			row[j] = row[0]
		}
	}
	return err
}

// fillAgainst computes the rounded block between some rows and a class, whose columns it packs only once.
func (s *Solver) fillAgainst(ctx context.Context, dst []float32, stride int, rows []int, c *classBlock) error {
	packed, err := c.packed.Get(func() (*gram.Columns[float64], error) { return packWithin[float64](ctx, s.matrix, c.rows, s.allowance) })
	if err != nil {
		return err
	}
	return gram.BlockRounded(ctx, packed, dst, stride, rows)
}

func (s *Solver) copyClass(ctx context.Context, dst []float32, stride int, c *classBlock) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	n := len(c.rows)
	if c.values != nil {
		for i := range n {
			copy(dst[i*stride:][:n], c.values[i*n:])
		}
		return nil
	}
	if err := s.fillAgainst(ctx, dst, stride, c.rows, c); err != nil || !s.allowance.TryAcquire(4*int64(n)*int64(n)) {
		return err
	}
	c.values = simd.Make[float32](n * n)
	for i := range n {
		copy(c.values[i*n:][:n], dst[i*stride:])
	}
	return nil
}
