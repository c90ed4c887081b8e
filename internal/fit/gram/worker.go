package gram

import (
	"fmt"
	"math"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// leastDirect is the width from which a call of the last map for each row of a tile costs less than copying the row.
const leastDirect = 256

// A sink takes the tiles of a block.
type sink[T Float] interface {
	// take receives the values of rows queries from first on, against width columns from column on.
	take(tile []T, first, rows, column, width int)
}

// A worker holds the queries of one task, which are rows of a block, and the memory for their tiles.
type worker[T Float] struct {
	*engine[T]
	fillers  []*filler[T] // one for each view
	queries  []int        // their row numbers
	own      bool         // whether those count the engine's own rows
	source   *data.Rows   // otherwise has the queries' rows, unless it is nil and the one query is lone
	lone     data.Row
	isFinite bool // whether their values are sure to be

	slots    [][]T
	sparse   sparseSum[T]
	integers []uint32
	run32    []float32
	terms    []T // one for each row of a tile
	suspects []int
	sums     []float64 // of one slab of a product
	pair     pair
	measured []expr.Point // for each view
	widened  [2][]float64 // for a query and a point, if their rows are compact

	// Arguments of the vector routines, kept here so that no call allocates.
	floatTile  [simd.TileRows][]T
	singleTile [simd.TileRows][]float32
	wordTile   [simd.TileRows][]uint32
	affine     [4]T
	copier     copier[T]
	summer     summer[T]
}

func newWorker[T Float](e *engine[T]) *worker[T] {
	w := &worker[T]{engine: e, terms: make([]T, maxTaskRows), queries: make([]int, 0, maxTaskRows), measured: make([]expr.Point, len(e.views))}
	for range e.program.Slots() {
		w.slots = append(w.slots, simd.Make[T](e.entries))
	}
	for i, source := range e.sources {
		w.fillers = append(w.fillers, &filler[T]{tileSource: source, worker: w, index: i})
	}
	return w
}

// load makes some of the engine's own rows the queries.
func (w *worker[T]) load(rows indices) {
	w.own, w.source, w.queries, w.isFinite = true, nil, w.queries[:rows.len()], w.staysFinite
	for i := range w.queries {
		w.queries[i] = rows.at(i)
	}
	for _, f := range w.fillers {
		f.load()
	}
}

// open empties the queries, for rows of x or, if that is nil, for the lone row.
func (w *worker[T]) open(x *data.Rows) {
	w.own, w.source, w.queries, w.isFinite = false, x, w.queries[:0], w.staysFinite
}

// add appends a row from outside to the queries. It returns errNotNarrow if a coding cannot hold it.
func (w *worker[T]) add(number int) error {
	for _, f := range w.fillers {
		if err := f.encode(len(w.queries), number); err != nil {
			return err
		}
		f.prepare(len(w.queries))
	}
	w.queries = append(w.queries, number)
	return nil
}

// A tile is a range of the queries against a range of the panels.
type tile[T Float] struct {
	*panels[T]
	first, rows, column, width int
}

// run computes the block of the queries against p. A careful run makes sure that every value is finite;
// any other may leave an overflow in place.
func (w *worker[T]) run(p *panels[T], out sink[T], careful bool) error {
	careful = careful && !w.isFinite || w.program.Singular()
	block, isBlock := out.(*copier[T])
	for column := 0; column < p.padded; column += w.chunk {
		width := min(w.chunk, p.padded-column)
		height := w.entries / width / simd.TileRows * simd.TileRows
		for first := 0; first < len(w.queries); first += height {
			t := tile[T]{p, first, min(height, len(w.queries)-first), column, width}
			w.suspects = w.suspects[:0]
			for _, f := range w.fillers {
				f.fill(t)
			}
			mends := careful || len(w.suspects) > 0
			if isBlock && !mends && width >= leastDirect && column+width <= block.columns {
				w.program.RunInto(block.dst[first*block.stride+column:], block.stride, w.slots, t.rows, width)
				continue
			}
			values := w.program.Run(w.slots, t.rows*width)
			if mends {
				if err := w.mend(t, values); err != nil {
					return err
				}
			}
			out.take(values, first, t.rows, column, width)
		}
	}
	return nil
}

// mend recomputes the suspect and the non-finite values of a tile, one by one.
func (w *worker[T]) mend(t tile[T], values []T) (err error) {
	for _, at := range w.suspects {
		values[at] = T(math.NaN())
	}
	for at := 0; err == nil; at++ {
		if at += w.routines.FirstOutside(values[at:], -w.largest, w.largest); at == len(values) {
			break
		}
		if column := t.column + at%t.width; column < t.columns.len() {
			values[at], err = w.entry(w.queries[t.first+at/t.width], t.row(column))
		} else {
			values[at] = 0
		}
	}
	return err
}

// entry computes one value in float64, directly from the rows.
func (w *worker[T]) entry(query, point int) (T, error) {
	for i, f := range w.fillers {
		if len(f.leaves) > 0 {
			x, y := f.rowsOf(query, point)
			w.measured[i] = expr.Measure(f.leaves[0], x, y)
		}
	}
	v := w.at(func(view int) expr.Point { return w.measured[view] })
	if math.Abs(v) <= float64(w.largest) {
		return T(v), nil
	}
	e := &UndefinedError{Kernel: w.kernel.String(), Row: query, Column: point, Value: v, sameRows: w.own, overflows: !math.IsNaN(v)}
	var values []string
	for i, leaf := range w.scalar.Variables() {
		value := w.measured[w.viewOf[i]].Of(leaf.Op())
		values, e.overflows = append(values, fmt.Sprintf("%v = %.6g", leaf, value)), e.overflows || !isFinite(value)
	}
	e.variables = strings.Join(values, " and ")
	return 0, e
}
