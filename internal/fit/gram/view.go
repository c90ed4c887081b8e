package gram

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// encodeValues is about how many values one task encodes.
const encodeValues = 1 << 16

// A view is the rows as one selection sees them, stored for the tiles of one sum.
type view struct {
	*coding
	leaves     []expr.Node           // the variables that it gives
	projection *selection.Projection // nil if there are none
	level      simd.Level
	rows       *data.Rows // projected
	stats      []stat
	words      []uint32 // depth for each row, if storage is narrow
	// general takes the rows that a narrow coding cannot.
	general *coding
	// copied says for each precision whether rows in float storage are converted once, and not at each use.
	copied [2]bool
	copies *[2]lazy.Value[any] // of []T
}

var errNotNarrow = errors.New("a row does not fit the narrow coding")

// newView stores projected rows in the fastest coding that holds them exactly.
func newView(ctx context.Context, v view, sum expr.Op, mayCentre bool) (*view, error) {
	if sum == expr.Same {
		if err := v.take(ctx, 8*hashColumns*int64(v.rows.Len())); err != nil {
			return nil, err
		}
		v.rows = hashed(v.rows)
	}
	codings := profileOf(v.rows).codings(v.rows, sum, v.level, mayCentre)
	v.general = codings[len(codings)-1]
	for i := 0; ; i++ {
		if coded, err := v.in(ctx, codings[i]); !errors.Is(err, errNotNarrow) {
			return coded, err
		}
	}
}

// in returns the same rows in another coding.
func (v view) in(ctx context.Context, c *coding) (*view, error) {
	bytes := 40 * int64(v.rows.Len())
	if c.storage == narrowStorage {
		// Most rows that are not narrow show it at once, before any memory is taken.
		if _, ok := newEncoder(c, v.level).packRow(v.rows, 0, make([]uint32, c.depth)); !ok {
			return nil, errNotNarrow
		}
		bytes += 4 * int64(v.rows.Len()) * int64(c.depth)
	}
	// A coding that fails on a later row must leave nothing debited.
	trial, release := resource.Scope(ctx)
	err := v.take(trial, bytes)
	release()
	if err != nil {
		return nil, err
	}
	v.coding, v.stats, v.words = c, make([]stat, v.rows.Len()), nil
	if c.storage == narrowStorage {
		v.words = simd.Make[uint32](v.rows.Len() * c.depth)
	}
	err = v.eachRow(ctx, func(e *encoder, i int) (ok bool) {
		if c.storage == narrowStorage {
			v.stats[i], ok = e.packRow(v.rows, i, v.wordRow(i))
			return ok
		}
		v.stats[i], _ = e.measure(v.rows.RowIn(&e.widened, i))
		return true
	})
	if err != nil {
		return nil, err
	}
	return &v, v.take(ctx, bytes)
}

func (v *view) take(ctx context.Context, bytes int64) error {
	return resource.Take(ctx, fmt.Sprintf("packing %d rows of %d columns", v.rows.Len(), v.rows.Columns()), bytes)
}

func (v *view) eachRow(ctx context.Context, fits func(e *encoder, i int) bool) error {
	size := max(16, encodeValues/max(1, v.depth*max(1, len(v.narrow.Shifts))))
	return parallel.Ranges(ctx, v.rows.Len(), size, func(from, to int) error {
		e := newEncoder(v.coding, v.level)
		for i := from; i < to; i++ {
			if !fits(e, i) {
				return errNotNarrow
			}
		}
		return nil
	})
}

func (v *view) wordRow(i int) []uint32 { return v.words[i*v.depth:][:v.depth] }

// isWhole reports whether the view's rows are the caller's own.
func (v *view) isWhole() bool {
	return v.sum != expr.Same && (v.projection == nil || v.projection.IsIdentity())
}

// A projector makes rows from outside into those of a view. It serves one goroutine.
type projector struct {
	selected selection.Buffer
	hash     [hashColumns]float64
}

// project returns a row that is valid until the next call.
func (p *projector) project(v *view, row data.Row) data.Row {
	if v.projection != nil && !v.projection.IsIdentity() {
		row = v.projection.Row(row, &p.selected)
	}
	if v.sum == expr.Same {
		p.hash = hashOf(row)
		return data.Row{Value: p.hash[:]}
	}
	return row
}

var errNoMatrix = errors.New("the kernel precomputed has no formula: it needs a matrix to train on")

// checkRow returns an error for a projected row that the variable does not take.
func checkRow(leaf expr.Node, projection *selection.Projection, row data.Row, number int) error {
	sum := leaf.Op()
	if sum == expr.Precomputed && !leaf.Matrix().Has(row.Value) {
		return errNoMatrix
	}
	if sum != expr.Chi2 && sum != expr.Overlap {
		return nil
	}
	k := slices.IndexFunc(row.Value, func(v float64) bool { return v < 0 })
	if k < 0 {
		return nil
	}
	return &UndefinedError{Kernel: sum.String(), Row: number, Value: row.Value[k], Negative: projection.Describe(row.Column(k))}
}

// Rows are told apart by a hash of 64 bits, in pieces that float32 holds exactly.
const hashColumns, hashBits = 3, 22

func hashOf(row data.Row) (pieces [hashColumns]float64) {
	var hash uint64
	for k, v := range row.Value {
		if v != 0 {
			hash = mix(mix(hash+uint64(row.Column(k))+1) ^ math.Float64bits(v))
		}
	}
	for i := range pieces {
		pieces[i] = float64(hash >> (i * hashBits) & (1<<hashBits - 1))
	}
	return pieces
}

// mix is the finaliser of SplitMix64, a bijection.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func hashed(x *data.Rows) *data.Rows {
	var buffer []float64
	values := make([]float64, 0, hashColumns*x.Len())
	for i := range x.Len() {
		pieces := hashOf(x.RowIn(&buffer, i))
		values = append(values, pieces[:]...)
	}
	rows, _ := data.FromFlat(x.Len(), hashColumns, values) // they are finite, and as many as it expects
	return rows
}

// farthest returns the row that lies farthest from the centre, whose distances have the most rounding.
func (v *view) farthest() (row int) {
	for i := range v.stats {
		if v.stats[i].size > v.stats[row].size {
			row = i
		}
	}
	return row
}

// onDiagonal returns the view's variables between row i and itself.
func (v *view) onDiagonal(i int) expr.Point {
	switch v.sum {
	case expr.Same:
		return expr.Point{Sum: 1}
	case expr.Overlap:
		return expr.Point{Sum: v.stats[i].length}
	case expr.Precomputed:
		number := int(v.stats[i].length)
		return expr.Point{Sum: v.leaves[0].Matrix().At(number, number)}
	case expr.T:
		return expr.OnDiagonal(v.stats[i].length)
	default:
		return expr.Point{}
	}
}

// isStoredIn reports whether tiles in a precision can read the rows where they are.
func (v *view) isStoredIn(precision Precision) bool {
	if precision == Single {
		return v.centre == nil && dataset.RowsOf(v.rows).SingleRow(0) != nil
	}
	return v.centre == nil && !v.rows.IsSparse() && !dataset.RowsOf(v.rows).IsCompact()
}

// reserveCopies decides which copies of the rows to keep, and debits them. They are a cache, and change no entry.
// A large one in float64 is not repaid by the few products that are taken in it.
func (v *view) reserveCopies(ctx context.Context, precisions ...Precision) {
	const mostDoubles = 1 << 22
	v.copies = new([2]lazy.Value[any])
	values := int64(v.rows.Len()) * int64(v.depth)
	for _, precision := range precisions {
		bytes := values * 8 >> precision
		if v.storage == floatStorage && !v.isStoredIn(precision) && (precision == Single || values <= mostDoubles) {
			v.copied[precision] = bytes <= resource.Spare(ctx)/2 && v.take(ctx, bytes) == nil
		}
	}
}

func precisionOf[T Float]() Precision { return Precision(2 - simd.Size[T]()/4) }

// floatRows returns a function that gives row i in float storage, for which it may use a buffer.
func floatRows[T Float](ctx context.Context, v *view) (func(buffer *[]T, i int) []T, error) {
	depth, precision, routines := v.depth, precisionOf[T](), simd.For[T](v.level)
	var direct any
	switch {
	case v.copied[precision]:
		copied, err := v.copies[precision].Get(func() (any, error) {
			values := simd.Make[T](v.rows.Len() * depth)
			return values, v.eachRow(ctx, func(e *encoder, i int) bool {
				routines.Round(values[i*depth:][:depth], e.centred(v.rows.RowIn(&e.widened, i)), 0)
				return true
			})
		})
		if err != nil {
			return nil, err
		}
		values := copied.([]T)
		return func(_ *[]T, i int) []T { return values[i*depth:][:depth] }, nil
	case precision == Single && v.isStoredIn(Single):
		direct = func(_ *[]float32, i int) []float32 { return dataset.RowsOf(v.rows).SingleRow(i) }
	case precision == Double && v.centre == nil && !v.rows.IsSparse():
		direct = func(buffer *[]float64, i int) []float64 { return v.rows.RowIn(buffer, i).Value }
	}
	if direct != nil {
		return direct.(func(*[]T, int) []T), nil
	}
	encoders := &sync.Pool{New: func() any { return newEncoder(v.coding, v.level) }}
	return func(buffer *[]T, i int) []T {
		e := encoders.Get().(*encoder)
		defer encoders.Put(e)
		*buffer = simd.Resize(*buffer, depth)
		routines.Round(*buffer, e.centred(v.rows.RowIn(&e.widened, i)), 0)
		return *buffer
	}, nil
}
