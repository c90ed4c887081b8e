package gram

import (
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A query is a row of a block.
type query struct {
	*stat
	number int
}

// A sink takes the tiles of a block.
type sink[T Float] interface {
	// take receives the values of rows queries from first on, against width columns from column on.
	take(tile []T, first, rows, column, width int)
}

// A worker holds the queries of one task, and the memory for their tiles.
type worker[T Float] struct {
	*engine[T]
	queries []query
	source  *data.Rows // has the queries' rows, unless it is nil and the one query is lone
	lone    data.Row
	floats  [][]T      // of each query, in float storage
	packed  [][]uint32 // of each query, in narrow storage

	buffers [maxTaskRows][]T // for [engine.floatRow]

	dot, squared, norms, cosine []T // the slots of the inputs, or nil

	slots    [][]T
	spare    []T // holds the raw products if the program does not
	integers []uint32
	terms    []T // one for each row of a tile
	suspects []int
	sums     []float64 // of one slab of a product
	pair     pair
	widened  [2][]float64 // for a query and a point, if their rows are compact

	// Arguments of the vector routines, kept here so that no call allocates.
	floatTile [simd.TileRows][]T
	wordTile  [simd.TileRows][]uint32
	affine    [4]T
	copier    copier[T]
	summer    summer[T]

	encoder    *encoder // for rows from outside
	statStore  [maxTaskRows]stat
	floatStore []T
	wordStore  []uint32
}

func newWorker[T Float](e *engine[T]) *worker[T] {
	w := &worker[T]{engine: e, terms: make([]T, maxTaskRows), spare: simd.Make[T](e.entries)}
	w.queries, w.floats, w.packed = make([]query, 0, maxTaskRows), make([][]T, 0, maxTaskRows), make([][]uint32, 0, maxTaskRows)
	for range e.program.Slots() {
		w.slots = append(w.slots, simd.Make[T](e.entries))
	}
	w.dot, w.squared, w.norms, w.cosine = w.slot(expr.Leaf(expr.T)), w.slot(expr.Leaf(expr.R)), w.slot(expr.Leaf(expr.S)), w.slot(expr.Cosine())
	if e.storage == narrowStorage {
		w.integers = simd.Make[uint32](e.entries)
	}
	return w
}

func (w *worker[T]) reset() {
	w.queries, w.floats, w.packed = w.queries[:0], w.floats[:0], w.packed[:0]
}

func (w *worker[T]) queryRow(i int) data.Row {
	return w.sourceRow(w.queries[i].number)
}

func (w *worker[T]) sourceRow(number int) data.Row {
	if w.source == nil {
		return w.lone
	}
	return w.source.RowIn(&w.widened[0], number)
}

// load makes some of the engine's own rows the queries.
func (w *worker[T]) load(rows indices) {
	w.reset()
	w.source = w.rows
	n := rows.len()
	queries, stats := w.queries[:n], w.stats
	for i := range queries {
		number := rows.at(i)
		queries[i] = query{&stats[number], number}
	}
	w.queries = queries
	switch w.storage {
	case floatStorage:
		w.floats = w.floats[:n]
		for i, q := range queries {
			w.floats[i] = w.floatRow(&w.buffers[i], q.number)
		}
	case narrowStorage:
		packed, words, depth := w.packed[:n], w.words, w.depth
		for i, q := range queries {
			packed[i] = words[q.number*depth:][:depth]
		}
		w.packed = packed
	case sparseStorage:
	}
}

// add appends a row of x, or else the lone row, to the queries, unless the coding cannot hold it.
func (w *worker[T]) add(x *data.Rows, number int) bool {
	w.source = x
	if w.encoder == nil {
		w.encoder = newEncoder(w.coding, w.level)
	}
	q := query{&w.statStore[len(w.queries)], number}
	if w.storage == narrowStorage {
		var ok bool
		words := nextRow(&w.wordStore, len(w.queries), w.depth)
		if x == nil {
			*q.stat, ok = w.encoder.pack(w.lone, words)
		} else {
			*q.stat, ok = w.encoder.packRow(x, number, words)
		}
		if !ok {
			return false
		}
		w.packed = append(w.packed, words)
	} else {
		var values []float64
		*q.stat, values = w.encoder.measure(w.sourceRow(number))
		w.floats = append(w.floats, nextRow(&w.floatStore, len(w.queries), w.depth))
		round(w.floats[len(w.queries)], values)
	}
	w.queries = append(w.queries, q)
	return true
}

// nextRow returns room for row i. Earlier rows keep their place if the store has to grow.
func nextRow[W simd.Word](store *[]W, i, depth int) []W {
	if len(*store) < (i+1)*depth {
		*store = simd.Make[W]((2*i + 1) * depth)
	}
	return (*store)[i*depth:][:depth]
}

// run computes the block of the queries against p. A careful run makes sure that every value is finite;
// any other may leave an overflow in place.
func (w *worker[T]) run(p *panels[T], out sink[T], careful bool) error {
	for column := 0; column < p.padded; column += w.chunk {
		width := min(w.chunk, p.padded-column)
		height := w.entries / width / simd.TileRows * simd.TileRows
		for first := 0; first < len(w.queries); first += height {
			t := tile[T]{p, first, min(height, len(w.queries)-first), column, width}
			w.fillInputs(t)
			values := w.program.Run(w.slots, t.rows*width)
			if careful || w.program.Singular() || len(w.suspects) > 0 {
				if err := w.mend(t, values); err != nil {
					return err
				}
			}
			out.take(values, first, t.rows, column, width)
		}
	}
	return nil
}

// A tile is a range of the queries against a range of the panels.
type tile[T Float] struct {
	*panels[T]
	first, rows, column, width int
}

func (w *worker[T]) products(t tile[T], dst []T) {
	switch w.storage {
	case floatStorage:
		multiplyPanels(&w.routines.Product, dst, w.floats[t.first:][:t.rows], &w.floatTile, t.floats, t.column, t.width)
	case narrowStorage:
		multiplyPanels(&w.narrow.Product, w.integers, w.packed[t.first:][:t.rows], &w.wordTile, t.words, t.column, t.width)
		w.routines.FromIntegers(dst[:t.rows*t.width], w.integers)
	case sparseStorage:
		for i := range t.rows {
			t.inverted[t.column/w.chunk].multiply(dst[i*t.width:][:t.width], w.queryRow(t.first+i), w.routines.Maps[simd.Add], &w.affine)
		}
	}
}

// slot returns the array for an input, or nil if the program does not read it.
func (w *worker[T]) slot(leaf expr.Node) []T {
	if i := w.program.Slot(leaf); i >= 0 {
		return w.slots[i]
	}
	return nil
}

// fillInputs computes the variables that the program reads, and notes the entries where they are unreliable.
func (w *worker[T]) fillInputs(t tile[T]) {
	dot, squared, norms, cosine := w.dot, w.squared, w.norms, w.cosine
	raw, queries, terms, scale := w.spare, w.queries[t.first:][:t.rows], w.terms[:t.rows], T(w.unit*w.unit)
	switch {
	case dot != nil:
		raw = dot
	case cosine != nil:
		raw = cosine
	case squared != nil:
		raw = squared
	}
	w.suspects = w.suspects[:0]
	w.products(t, raw)
	if squared != nil {
		for i := range queries {
			terms[i] = T(queries[i].square - 2*queries[i].bias)
		}
		w.routines.OuterSum(squared, raw, -2*scale, terms, t.square[t.column:][:t.width])
		for i := 0; w.mendDistance && i < t.rows; i++ {
			w.suspect(t, i, squared, 2*w.closeness*queries[i].square, float64(w.largest))
		}
	}
	if (dot != nil || cosine != nil) && (w.centre != nil || scale != 1 || w.narrow.Offset != 0) {
		for i := range queries {
			terms[i] = T(queries[i].along + queries[i].bias)
		}
		w.routines.OuterSum(raw, raw, scale, terms, t.along[t.column:][:t.width])
	}
	for i := 0; w.mendSphere && i < t.rows; i++ {
		if math.Abs(queries[i].length-1) < w.closeness {
			w.suspect(t, i, dot, w.closeness-1, 1-w.closeness)
		}
	}
	if cosine != nil {
		w.fillCosine(t, cosine, raw)
	}
	if norms != nil {
		for i := range queries {
			terms[i] = T(math.Sqrt(queries[i].length))
		}
		for i, norm := range terms {
			w.affine = [4]T{norm}
			w.routines.Maps[simd.Affine](norms[i*t.width:][:t.width], t.norm[t.column:], nil, &w.affine, nil, 0)
		}
	}
}

func (w *worker[T]) fillCosine(t tile[T], cosine, dot []T) {
	queries, terms := w.queries[t.first:][:t.rows], w.terms[:t.rows]
	for i := range queries {
		_, inverse := normOf(*queries[i].stat)
		terms[i] = T(inverse)
	}
	w.routines.OuterProduct(cosine, dot, 1, terms, t.inverseNorm[t.column:][:t.width])
	for i := range queries {
		for j := 0; queries[i].length == 0 && j < t.width; j++ {
			if t.norm[t.column+j] == 0 {
				w.suspects = append(w.suspects, i*t.width+j)
			}
		}
		w.suspect(t, i, cosine, w.closeness-1, 1-w.closeness)
	}
}

// suspect notes the entries in row i of a tile that lie outside [lo, hi].
func (w *worker[T]) suspect(t tile[T], i int, values []T, lo, hi float64) {
	for at, end := i*t.width, (i+1)*t.width; ; at++ {
		if at += w.routines.FirstOutside(values[at:end], T(lo), T(hi)); at == end {
			return
		}
		w.suspects = append(w.suspects, at)
	}
}

// mend recomputes the suspect and the non-finite values of a tile, one by one and from the original rows.
func (w *worker[T]) mend(t tile[T], values []T) error {
	for _, at := range w.suspects {
		values[at] = T(math.NaN())
	}
	for at := 0; ; at++ {
		if at += w.routines.FirstOutside(values[at:], -w.largest, w.largest); at == len(values) {
			return nil
		}
		q, column := &w.queries[t.first+at/t.width], t.column+at%t.width
		if column >= t.columns.len() {
			values[at] = 0
			continue
		}
		point := w.pair.between(w.queryRow(t.first+at/t.width), w.rows.RowIn(&w.widened[1], t.row(column)))
		v := w.scalar.At(point)
		if !(math.Abs(v) <= float64(w.largest)) {
			return &UndefinedError{Kernel: w.kernel.String(), Row: q.number, Column: t.row(column), T: point.T, R: point.R, Value: v}
		}
		values[at] = T(v)
	}
}
