package gram

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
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
	// copied says for each precision whether rows in float storage are converted once, and not at each use.
	copied [2]bool
}

var errNotNarrow = errors.New("a row does not fit the narrow coding")

// bound fills the widths that a kernel omits from the rows, and makes sure that it then has no parameter.
func bound(k *kernel.Kernel, x *data.Rows) (*kernel.Kernel, error) {
	k, err := k.For(x, nil)
	if err != nil {
		return nil, err
	}
	return k, k.CheckBound()
}

// newPoints stores the rows in the fastest coding that holds them exactly.
func newPoints(ctx context.Context, k *kernel.Kernel, x *data.Rows, level simd.Level) (*points, error) {
	k, err := bound(k, x)
	if err != nil {
		return nil, err
	}
	tree := expr.Of(k)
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
	bytes := 32 * int64(p.rows.Len())
	if c.storage == narrowStorage {
		// Most rows that are not narrow show it at once, before any memory is taken.
		if _, ok := newEncoder(c, p.level).packRow(p.rows, 0, make([]uint32, c.depth)); !ok {
			return nil, errNotNarrow
		}
		bytes += 4 * int64(p.rows.Len()) * int64(c.depth)
	}
	// A coding that fails on a later row must leave nothing debited.
	trial, release := resource.Scope(ctx)
	err := p.take(trial, bytes)
	release()
	if err != nil {
		return nil, err
	}
	p.coding, p.stats, p.words = c, make([]stat, p.rows.Len()), nil
	if c.storage == narrowStorage {
		p.words = simd.Make[uint32](p.rows.Len() * c.depth)
	}
	err = p.eachRow(ctx, func(e *encoder, i int) (ok bool) {
		if c.storage == narrowStorage {
			p.stats[i], ok = e.packRow(p.rows, i, p.words[i*c.depth:][:c.depth])
			return ok
		}
		p.stats[i], _ = e.measure(p.rows.RowIn(&e.widened, i))
		return true
	})
	if err != nil {
		return nil, err
	}
	return &p, p.take(ctx, bytes)
}

func (p *points) take(ctx context.Context, bytes int64) error {
	return resource.Take(ctx, fmt.Sprintf("packing %d rows of %d columns", p.rows.Len(), p.rows.Columns()), bytes)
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

// isStoredIn reports whether products in a precision can read the rows where they are.
func (p *points) isStoredIn(precision Precision) bool {
	if precision == Single {
		return p.centre == nil && p.rows.SingleRow(0) != nil
	}
	return p.centre == nil && !p.rows.IsSparse() && !p.rows.IsCompact()
}

// reserveCopies decides which copies of the rows to keep, and debits them. They are a cache, and change no entry.
// A large one in float64 is not repaid by the few products that are taken in it.
func (p *points) reserveCopies(ctx context.Context) {
	const mostDoubles = 1 << 22
	values := int64(p.rows.Len()) * int64(p.depth)
	for _, precision := range []Precision{Single, Double} {
		bytes := values * 8 >> precision
		if p.storage == floatStorage && !p.isStoredIn(precision) && (precision == Single || values <= mostDoubles) {
			p.copied[precision] = bytes <= resource.Spare(ctx)/2 && p.take(ctx, bytes) == nil
		}
	}
}

func precisionOf[T Float]() Precision { return Precision(2 - simd.Size[T]()/4) }

// floatRows returns a function that gives row i in float storage, for which it may use a buffer.
func floatRows[T Float](ctx context.Context, p *points) (func(buffer *[]T, i int) []T, error) {
	depth, precision := p.depth, precisionOf[T]()
	var direct any
	switch {
	case p.copied[precision]:
		values := simd.Make[T](p.rows.Len() * depth)
		row := func(_ *[]T, i int) []T { return values[i*depth:][:depth] }
		return row, p.eachRow(ctx, func(e *encoder, i int) bool {
			round(row(nil, i), e.centred(p.rows.RowIn(&e.widened, i)))
			return true
		})
	case precision == Single && p.isStoredIn(Single):
		direct = func(_ *[]float32, i int) []float32 { return p.rows.SingleRow(i) }
	case precision == Double && p.centre == nil && !p.rows.IsSparse():
		direct = func(buffer *[]float64, i int) []float64 { return p.rows.RowIn(buffer, i).Value }
	}
	if direct != nil {
		return direct.(func(*[]T, int) []T), nil
	}
	encoders := &sync.Pool{New: func() any { return newEncoder(p.coding, p.level) }}
	return func(buffer *[]T, i int) []T {
		e := encoders.Get().(*encoder)
		defer encoders.Put(e)
		*buffer = simd.Resize(*buffer, depth)
		round(*buffer, e.centred(p.rows.RowIn(&e.widened, i)))
		return *buffer
	}, nil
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
