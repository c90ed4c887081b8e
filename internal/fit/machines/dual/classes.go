package dual

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A classBlock is the rounded block among the rows of one class, which all its pairs share.
type classBlock struct {
	rows   []int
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
	if second == nil || second == first {
		return gram.SymmetricRounded(ctx, s.matrix, dst, n, rows)
	}
	a, b := len(first.rows), len(second.rows)
	err := cmp.Or(s.copyClass(ctx, dst, n, first), gram.BlockRounded(ctx, s.matrix, dst[a*n:], n, rows[a:], first.rows), s.copyClass(ctx, dst[a*n+a:], n, second))
	if err == nil && a+b < n { // the padding
		err = gram.BlockRounded(ctx, s.matrix, dst[(a+b)*n+a:], n, rows[a+b:], rows[a:])
	}
	routines := simd.For[float32](level)
	routines.Transpose(dst[a:], n, dst[a*n:], n, n-a, a)
	if a+b < n {
		routines.Transpose(dst[a*n+a+b:], n, dst[(a+b)*n+a:], n, n-a-b, b)
	}
	return err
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
	if err := gram.SymmetricRounded(ctx, s.matrix, dst, stride, c.rows); err != nil || !s.allowance.take(4*int64(n)*int64(n)) {
		return err
	}
	c.values = simd.Make[float32](n * n)
	for i := range n {
		copy(c.values[i*n:][:n], dst[i*stride:])
	}
	return nil
}
