package gram

import (
	"context"
	"math"
	"slices"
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
	sparseChunk = 2048 // columns, at least; each row is looked up once for each chunk
	minTaskRows = 8 * simd.TileRows
	maxTaskRows = 32 * simd.TileRows
)

// An engine computes tiles of kernel values in one precision.
type engine[T Float] struct {
	*points
	routines *simd.Routines[T]
	program  *vector.Program[T]
	sources  []*tileSource[T] // one for each view
	chunk    int              // the most columns in a tile
	entries  int              // the most entries in one
	depth    int              // of the panels of all the views together
	largest  T
	// staysFinite says that no value can overflow between rows that are within the reach of each view.
	staysFinite bool

	// Where two rows nearly coincide, the expanded forms of a distance and of the angle have lost their digits.
	// If the formula is sensitive to that, entries within closeness are recomputed directly.
	closeness float64

	workers, panels sync.Pool
}

// A tileSource is a view in the engine's precision.
type tileSource[T Float] struct {
	*view
	inputs   []vector.Input // of the program, which it fills
	tiles    *simd.Product[T]
	floatRow func(buffer *[]T, i int) []T
	// singleRow takes the place of floatRow for [points.shortRuns].
	singleRow func(buffer *[]float32, i int) []float32
	// onlyDistances says that the program reads only r, from floats that one call of a tile routine takes.
	onlyDistances bool
	reach         float64 // at least the size and the length of every point
	common        []int32 // in sparse storage, the columns that many rows have
	// mendBelow times a row's size is the distance under which one is recomputed. It is 0 if none is.
	mendBelow  float64
	mendSphere bool
}

var metrics = map[expr.Op]simd.Metric{
	expr.R: simd.Squared, expr.Same: simd.Squared, expr.Manhattan: simd.Manhattan, expr.Chi2: simd.Chi2, expr.Overlap: simd.Overlap,
}

func newEngine[T Float](ctx context.Context, p *points) (*engine[T], error) {
	e := &engine[T]{points: p, routines: simd.For[T](p.level)}
	e.program = vector.Compile(e.routines, expr.Of(p.kernel))
	e.workers.New = func() any { return newWorker(e) }
	e.panels.New = func() any { return new(panels[T]) }

	rowBytes := 0
	for _, v := range p.views {
		s := &tileSource[T]{view: v, tiles: &e.routines.Product, inputs: slices.DeleteFunc(slices.Clone(e.program.Inputs()), func(in vector.Input) bool {
			if in.Leaf.IsCosine() {
				return !slices.Contains(v.leaves, in.Leaf.A()) && !slices.Contains(v.leaves, expr.Variable(expr.Theta, in.Leaf.A().Selection()))
			}
			return !slices.Contains(v.leaves, in.Leaf)
		})}
		slices.SortFunc(s.inputs, func(a, b vector.Input) int { return fillOrder[a.Leaf.Op()] - fillOrder[b.Leaf.Op()] })
		if metric, ok := metrics[v.sum]; ok {
			s.tiles = &e.routines.Metrics[metric]
		}
		wordBytes := 4
		if v.storage == floatStorage {
			var err error
			if p.shortRuns && v.sum == expr.T {
				s.singleRow, err = floatRows[float32](ctx, v)
			} else {
				s.floatRow, err = floatRows[T](ctx, v)
				wordBytes = simd.Size[T]()
			}
			if err != nil {
				return nil, err
			}
		}
		s.onlyDistances = v.sum == expr.T && s.floatRow != nil && v.depth <= s.tiles.MaxDepth && len(s.inputs) == 1 && s.reads(expr.R)
		if v.storage == sparseStorage {
			s.common = commonColumns[T](v.rows)
		}
		e.sources, e.depth, rowBytes = append(e.sources, s), e.depth+v.panelDepth(), rowBytes+v.panelDepth()*wordBytes
	}
	if p.hasSparse() {
		e.chunk = max(sparseChunk, min(simd.RoundUp(p.count, simd.Block), 4*sparseChunk/max(len(p.views), e.program.Slots())&-simd.Block))
		e.entries = e.chunk * simd.TileRows
	} else {
		e.entries = min(tileBytes, chunkBytes/e.program.Slots()) / simd.Size[T]()
		e.chunk = max(simd.Block, min(e.entries/simd.TileRows, chunkBytes/max(1, rowBytes))&-simd.Block)
		e.entries = max(e.entries, minTaskRows*simd.Block)
		if p.hasListedWords() {
			e.chunk = simd.Block // so that many queries pass over each part of a panel
		}
	}

	eps, tolerance, largest := 0x1p-53, 1e-11, math.MaxFloat64
	e.closeness = 0x1p-20
	if simd.Size[T]() == 4 {
		eps, tolerance, largest, e.closeness = 0x1p-24, 1e-4, math.MaxFloat32, 0x1p-13
	}
	if p.shortRuns {
		eps, tolerance, e.closeness = 0x1p-24, 0, 0x1p-13
	}
	e.largest = T(largest)
	e.findSensitivity(eps, tolerance)
	e.findReach(eps)
	return e, nil
}

// findReach bounds the variables by the sizes of the rows, and asks whether the program can then overflow.
func (e *engine[T]) findReach(eps float64) {
	for _, s := range e.sources {
		for i := range s.stats {
			s.reach = max(s.reach, 2*s.stats[i].size, 2*s.stats[i].length)
		}
	}
	e.staysFinite = e.program.IsFinite(func(leaf expr.Node) (lo, hi float64) {
		view := slices.IndexFunc(e.views, func(v *view) bool { return slices.Contains(v.leaves, leaf) })
		switch op := leaf.Op(); op {
		case expr.T, expr.S, expr.R, expr.Manhattan:
			most := 8 * e.sources[view].reach
			if op == expr.T {
				return -most, most
			}
			// An expanded distance can fall below zero by the rounding of its products, and of the bias of bytes.
			return -most * eps * float64(e.views[view].columns+512), most
		default:
			return math.Inf(-1), math.Inf(1)
		}
	})
}

// reads reports whether the program reads a variable of this view.
func (s *tileSource[T]) reads(op expr.Op) bool {
	return slices.ContainsFunc(s.inputs, func(in vector.Input) bool { return in.Leaf.Op() == op })
}

// findSensitivity asks of each view whether rounding at nearly coinciding rows moves the kernel by more than the tolerance.
func (e *engine[T]) findSensitivity(eps, tolerance float64) {
	farthest := make([]int, len(e.views))
	for i, v := range e.views {
		farthest[i] = v.farthest()
	}
	for i, s := range e.sources {
		with := func(point expr.Point) float64 {
			return e.at(func(view int) expr.Point {
				if view == i {
					return point
				}
				return e.views[view].onDiagonal(farthest[view])
			})
		}
		differs := func(exact, rounded expr.Point, size float64) bool {
			v := with(exact)
			if math.IsNaN(size) || math.Abs(v) > size {
				size = math.Abs(v)
			}
			return !(math.Abs(with(rounded)-v) <= tolerance*size)
		}
		apart := func(distance float64) expr.Point {
			point := s.onDiagonal(farthest[i])
			point.R, point.Sum = distance, distance
			return point
		}
		reach, typical := s.stats[farthest[i]].size, s.stats[0].size
		if s.reads(expr.R) {
			reach, typical = math.Sqrt(reach), math.Sqrt(typical)
		}
		switch {
		case !s.reads(expr.R) && !s.reads(expr.Manhattan) && !s.reads(expr.Chi2):
		case s.sum == expr.T:
			exact := s.storage == narrowStorage && s.unit == 1 && 4*float64(s.columns)*s.top*s.top*eps < 1
			if !exact && (e.program.Singular() || differs(apart(0), apart(math.Sqrt(8*eps)*reach), math.Abs(with(apart(typical))))) {
				s.mendBelow = 2 * e.closeness
			}
		case s.storage == sparseStorage:
			s.mendBelow = 2 * e.closeness
		case s.sum != expr.Chi2 && (s.centre != nil || simd.Size[T]() == 4):
			// A direct sum is spoilt only by the rounding of the rows themselves.
			size, shift, near := max(math.Abs(with(apart(0))), math.Abs(with(apart(typical)))), 8*eps*reach, math.Sqrt(2*e.closeness)
			for d := 0.0; d < near*reach && shift > 0 && s.mendBelow == 0; d = max(shift, 8*d) {
				if differs(apart(d), apart(d+shift), size) {
					s.mendBelow = map[expr.Op]float64{expr.R: near * near, expr.Manhattan: near}[s.sum]
				}
			}
		}
		if s.reads(expr.T) && e.program.Singular() {
			size := math.Abs(with(expr.OnSphere(0)))
			s.mendSphere = differs(expr.OnSphere(1), expr.OnSphere(1-8*eps), size) || differs(expr.OnSphere(-1), expr.OnSphere(8*eps-1), size)
		}
	}
}

// eachTask splits rows among the threads, and gives each piece a worker.
func (e *engine[T]) eachTask(ctx context.Context, rows int, task func(w *worker[T], from, to int) error) error {
	size := maxTaskRows
	if threads := parallel.Threads(ctx); threads > 1 {
		size = min(size, max(minTaskRows, simd.RoundUp(rows/(4*threads), minTaskRows)))
	}
	if e.depth > 512 || e.hasListedWords() {
		size = minTaskRows
	}
	return e.eachTaskOf(ctx, rows, size, task)
}

// eachTaskOf is [engine.eachTask] with pieces of a given size.
func (e *engine[T]) eachTaskOf(ctx context.Context, rows, size int, task func(w *worker[T], from, to int) error) error {
	return parallel.Ranges(ctx, rows, size, func(from, to int) error {
		w := e.workers.Get().(*worker[T])
		defer e.workers.Put(w)
		return task(w, from, to)
	})
}
