package gram

import (
	"context"
	"math"
	"sync"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Sizes that keep a tile in the first cache, and the rows that it is made from in the second.
const (
	tileBytes   = 12 << 10
	chunkBytes  = 128 << 10
	sparseChunk = 2048 // columns; each row is looked up once for each chunk
	minTaskRows = 8 * simd.TileRows
	maxTaskRows = 32 * simd.TileRows
)

// An engine computes tiles of kernel values in one precision.
type engine[T Float] struct {
	*points
	routines *simd.Routines[T]
	program  *vector.Program[T]
	floatRow func(buffer *[]T, i int) []T
	chunk    int // the most columns in a tile
	entries  int // the most entries in one
	largest  T

	// Where two rows nearly coincide, the expanded forms of r² and of the angle have lost their
	// digits. If the formula is sensitive to that, entries within closeness are recomputed directly.
	closeness                float64
	mendDistance, mendSphere bool

	workers, panels sync.Pool
}

func newEngine[T Float](ctx context.Context, p *points) (*engine[T], error) {
	e := &engine[T]{points: p, routines: simd.For[T](p.level)}
	e.program = vector.Compile(e.routines, expr.Of(p.kernel))
	e.workers.New = func() any { return newWorker(e) }
	e.panels.New = func() any { return new(panels[T]) }

	e.entries = tileBytes / simd.Size[T]()
	rowBytes := p.depth * 4
	switch p.storage {
	case sparseStorage:
		e.chunk, e.entries = sparseChunk, sparseChunk*simd.TileRows
	case floatStorage:
		var err error
		if e.floatRow, err = floatRows[T](ctx, p); err != nil {
			return nil, err
		}
		rowBytes = p.depth * simd.Size[T]()
		fallthrough
	default:
		e.chunk = max(simd.Block, min(e.entries/simd.TileRows, chunkBytes/max(1, rowBytes))&-simd.Block)
		e.entries = max(e.entries, minTaskRows*simd.Block)
	}

	eps, tolerance, largest := 0x1p-53, 1e-11, math.MaxFloat64
	e.closeness = 0x1p-20
	if simd.Size[T]() == 4 {
		eps, tolerance, largest, e.closeness = 0x1p-24, 1e-4, math.MaxFloat32, 0x1p-13
	}
	e.largest = T(largest)
	e.findSensitivity(eps, tolerance)
	return e, nil
}

// findSensitivity asks whether rounding at coinciding rows moves the kernel by more than the tolerance.
func (e *engine[T]) findSensitivity(eps, tolerance float64) {
	extreme := e.stats[e.farthest()]
	sensitive := func(exact, rounded, far expr.Point) bool {
		v := e.scalar.At(exact)
		size := math.Abs(v)
		if w := math.Abs(e.scalar.At(far)); w > size {
			size = w
		}
		return !(math.Abs(e.scalar.At(rounded)-v) <= tolerance*size)
	}
	exact := e.storage == narrowStorage && e.unit == 1 && 4*float64(e.columns)*e.top*e.top*eps < 1
	if e.program.Slot(expr.Leaf(expr.R)) >= 0 && !exact {
		same := expr.OnDiagonal(extreme.length)
		rounded, far := same, same
		rounded.R, far.R = math.Sqrt(8*eps*extreme.square), math.Sqrt(e.stats[0].square)
		e.mendDistance = e.program.Singular() || sensitive(same, rounded, far)
	}
	if e.program.Slot(expr.Leaf(expr.T)) >= 0 && e.program.Singular() {
		across := expr.OnSphere(0)
		e.mendSphere = sensitive(expr.OnSphere(1), expr.OnSphere(1-8*eps), across) ||
			sensitive(expr.OnSphere(-1), expr.OnSphere(8*eps-1), across)
	}
}

// eachTask splits rows among the threads, and gives each piece a worker.
func (e *engine[T]) eachTask(ctx context.Context, rows int, task func(w *worker[T], from, to int) error) error {
	size := maxTaskRows
	if threads := parallel.Threads(ctx); threads > 1 {
		size = min(size, max(minTaskRows, simd.RoundUp(rows/(4*threads), minTaskRows)))
	}
	if e.depth > 512 {
		size = minTaskRows
	}
	return parallel.Ranges(ctx, rows, size, func(from, to int) error {
		w := e.workers.Get().(*worker[T])
		defer e.workers.Put(w)
		return task(w, from, to)
	})
}
