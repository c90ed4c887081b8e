package gram

import (
	"context"
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

// encodeValues is about how many values one task encodes.
const encodeValues = 1 << 16

// points are a kernel and a set of rows, stored in their coding.
type points struct {
	*coding
	kernel *kernel.Kernel
	scalar *expr.Float
	level  simd.Level
	rows   *data.Rows
	stats  []stat
	words  []uint32 // depth for each row, if storage is narrow
	// general takes the rows that a narrow coding cannot.
	general *coding
}

var errNotNarrow = errors.New("a row does not fit the narrow coding")

// newPoints stores the rows in the fastest coding that holds them exactly.
func newPoints(ctx context.Context, k *kernel.Kernel, x *data.Rows, level simd.Level) (*points, error) {
	if err := k.CheckBound(); err != nil {
		return nil, err
	}
	tree := k.Tree()
	// The cosine of short rows needs their dot product to its own relative accuracy, which centring spoils.
	mayCentre := tree.Uses(expr.R) && !tree.Uses(expr.Theta) && !slices.Contains(expr.Nodes(tree), expr.Cosine())
	codings := profileOf(x).codings(x, level, mayCentre)
	base := points{kernel: k, scalar: expr.NewFloat(tree), level: level, rows: x, general: codings[len(codings)-1]}
	for i := 0; ; i++ {
		if p, err := base.in(ctx, codings[i]); !errors.Is(err, errNotNarrow) {
			return p, err
		}
	}
}

// in returns the same rows in another coding.
func (p points) in(ctx context.Context, c *coding) (*points, error) {
	p.coding, p.stats, p.words = c, make([]stat, p.rows.Len()), nil
	if c.storage == narrowStorage {
		// Most rows that are not narrow show it at once, before any memory is taken.
		if _, ok := newEncoder(c, p.level).packRow(p.rows, 0, make([]uint32, c.depth)); !ok {
			return nil, errNotNarrow
		}
		p.words = simd.Make[uint32](p.rows.Len() * c.depth)
	}
	return &p, p.eachRow(ctx, func(e *encoder, i int) (ok bool) {
		if c.storage == narrowStorage {
			p.stats[i], ok = e.packRow(p.rows, i, p.words[i*c.depth:][:c.depth])
			return ok
		}
		p.stats[i], _ = e.measure(p.rows.RowIn(&e.widened, i))
		return true
	})
}

func (p *points) eachRow(ctx context.Context, fits func(e *encoder, i int) bool) error {
	size := max(16, encodeValues/max(1, p.depth*max(1, len(p.narrow.Shifts))))
	return parallel.Ranges(ctx, p.rows.Len(), size, func(from, to int) error {
		e := newEncoder(p.coding, p.level)
		for i := from; i < to; i++ {
			if !fits(e, i) {
				return errNotNarrow
			}
		}
		return nil
	})
}

// farthest returns the row that lies farthest from the centre, whose distances have the most rounding.
func (p *points) farthest() (row int) {
	for i := range p.stats {
		if p.stats[i].square > p.stats[row].square {
			row = i
		}
	}
	return row
}

// sharesRows reports whether float64 products can read the rows where they are.
func (p *points) sharesRows() bool { return p.centre == nil && !p.rows.IsSparse() }

// bytes returns the memory that the coded rows take once both precisions are in use.
func (p *points) bytes() int64 {
	each := 4 * p.depth
	if p.storage == floatStorage && !p.sharesRows() {
		each += 8 * p.depth
	}
	return int64(p.rows.Len()) * int64(each+32)
}

// widensEach reports whether float64 products widen compact rows each time that they use them.
// That costs less than a copy of many, which a few products would not repay.
func (p *points) widensEach() bool {
	const many = 1 << 22
	return p.sharesRows() && p.rows.IsCompact() && p.rows.Entries() > many
}

// floatRows returns a function that gives row i in float storage, for which it may use a buffer.
func floatRows[T Float](ctx context.Context, p *points) (func(buffer *[]T, i int) []T, error) {
	var shared any = func(_ *[]float64, i int) []float64 { return p.rows.Row(i).Value }
	if simd.Size[T]() == 4 && p.rows.SingleRow(0) != nil {
		shared = func(_ *[]float32, i int) []float32 { return p.rows.SingleRow(i) }
	} else if p.widensEach() {
		shared = func(buffer *[]float64, i int) []float64 { return p.rows.RowIn(buffer, i).Value }
	}
	if row, ok := shared.(func(*[]T, int) []T); ok && p.sharesRows() {
		return row, nil
	}
	depth := p.depth
	values := simd.Make[T](p.rows.Len() * depth)
	row := func(_ *[]T, i int) []T { return values[i*depth:][:depth] }
	return row, p.eachRow(ctx, func(e *encoder, i int) bool {
		_, x := e.measure(p.rows.RowIn(&e.widened, i))
		round(row(nil, i), x)
		return true
	})
}

func round[T Float](dst []T, x []float64) {
	for j, v := range x[:len(dst)] {
		dst[j] = T(v)
	}
}

// A pair lays two rows side by side, whatever their storage. It serves one goroutine.
type pair struct{ x, y []float64 }

// between measures two rows in float64, directly from their values.
func (p *pair) between(a, b data.Row) expr.Point {
	if a.Index == nil && b.Index == nil && len(a.Value) == len(b.Value) {
		return expr.Between(a.Value, b.Value)
	}
	p.x, p.y = p.x[:0], p.y[:0]
	for i, j := 0, 0; i < len(a.Value) || j < len(b.Value); {
		takeA := j == len(b.Value) || i < len(a.Value) && a.Column(i) <= b.Column(j)
		takeB := i == len(a.Value) || j < len(b.Value) && b.Column(j) <= a.Column(i)
		var u, v float64
		if takeA {
			u, i = a.Value[i], i+1
		}
		if takeB {
			v, j = b.Value[j], j+1
		}
		p.x, p.y = append(p.x, u), append(p.y, v)
	}
	return expr.Between(p.x, p.y)
}
