package gram

import (
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A filler holds a worker's queries as one view sees them, and fills the slots of that view's variables.
type filler[T Float] struct {
	*tileSource[T]
	worker *worker[T]
	index  int // of the view

	// For each query.
	queries                [maxTaskRows]*stat
	sizes                  [maxTaskRows]T         // what it adds to an expanded distance
	floats                 [maxTaskRows][]T       // in float storage
	packed                 [maxTaskRows][]uint32  // in narrow storage
	lists                  [maxTaskRows]queryList // of the packed rows, if they are listed
	buffers                [maxTaskRows][]T       // for [tileSource.floatRow]
	singles, singleBuffers [][]float32            // likewise for [tileSource.singleRow]

	// For rows from outside.
	projector  projector
	encoder    *encoder
	statStore  []stat
	floatStore []T
	wordStore  []uint32
}

// queryRow returns a query's projected row, which is valid until the next call.
func (f *filler[T]) queryRow(number int) data.Row {
	switch w := f.worker; {
	case w.own:
		return f.rows.RowIn(&w.widened[0], number)
	case w.source == nil:
		return f.projector.project(f.view, w.lone)
	default:
		return f.projector.project(f.view, w.source.RowIn(&w.widened[0], number))
	}
}

// rowsOf returns the values of a query and of a point, column by column.
func (f *filler[T]) rowsOf(query, point int) (x, y []float64) {
	return f.worker.pair.align(f.queryRow(query), f.rows.RowIn(&f.worker.widened[1], point))
}

func (f *filler[T]) load() {
	if f.singleRow != nil && f.singles == nil {
		f.singles, f.singleBuffers = make([][]float32, maxTaskRows), make([][]float32, maxTaskRows)
	}
	// In a loop this short, the misses of the processor's cache overlap.
	for i, number := range f.worker.queries {
		f.setStat(i, &f.stats[number])
	}
	for i, number := range f.worker.queries {
		switch {
		case f.singleRow != nil:
			f.singles[i] = f.singleRow(&f.singleBuffers[i], number)
		case f.storage == floatStorage:
			f.floats[i] = f.floatRow(&f.buffers[i], number)
		case f.storage == narrowStorage:
			if queries := f.worker.queries; f.listing == listedWords && i+1 < len(queries) {
				simd.For[float32](f.level).Prefetch(simd.AsFloats(f.wordRow(queries[i+1])))
			}
			f.packed[i] = f.wordRow(number)
			f.list(i)
		}
	}
}

func (f *filler[T]) setStat(i int, s *stat) { f.queries[i], f.sizes[i] = s, T(s.size-2*s.bias) }

// prepare derives what the tiles need of query i, once it is encoded.
func (f *filler[T]) prepare(i int) {
	query := &f.statStore[i]
	if f.setStat(i, query); !(max(query.size, query.length) <= f.reach) {
		f.worker.isFinite = false
	}
	f.list(i)
}

// list notes what is not zero in a packed query, if the coding asks for that.
func (f *filler[T]) list(i int) {
	switch f.listing {
	case listedOnes:
		f.lists[i].setOnes(f.packed[i], f.worker.chunk)
	case listedWords:
		f.lists[i].setWords(f.packed[i])
	case unlisted:
	}
}

// encode makes a row from outside query i.
func (f *filler[T]) encode(i, number int) error {
	if f.encoder == nil {
		f.encoder, f.statStore = newEncoder(f.coding, f.level), make([]stat, maxTaskRows)
	}
	if f.storage == narrowStorage {
		var ok bool
		f.packed[i] = nextRow(&f.wordStore, i, f.depth)
		if x := f.worker.source; x != nil && f.isWhole() {
			f.statStore[i], ok = f.encoder.packRow(x, number, f.packed[i])
		} else {
			f.statStore[i], ok = f.encoder.pack(f.queryRow(number), f.packed[i])
		}
		if !ok {
			return errNotNarrow
		}
		return nil
	}
	row := f.queryRow(number)
	var values []float64
	f.statStore[i], values = f.encoder.measure(row)
	f.floats[i] = nextRow(&f.floatStore, i, f.depth)
	f.worker.routines.Round(f.floats[i], values, 0)
	if f.sum > expr.Manhattan {
		return checkRow(f.leaves[0], f.projection, row, number)
	}
	return nil
}

// nextRow returns room for row i. Earlier rows keep their place if the store has to grow.
func nextRow[W simd.Word](store *[]W, i, depth int) []W {
	if len(*store) < (i+1)*depth {
		*store = simd.Make[W]((2*i + 1) * depth)
	}
	return (*store)[i*depth:][:depth]
}

// sums runs the view's tile routine. In sparse storage it adds up only the columns that two rows share.
// In narrow storage it leaves dst alone, and the sums in the worker's integers, for [filler.outerSum].
func (f *filler[T]) sums(t tile[T], dst []T) {
	w, p := f.worker, &t.views[f.index]
	switch f.storage {
	case floatStorage:
		if f.singleRow != nil {
			f.shortSums(t, dst)
		} else {
			multiplyPanels(f.tiles, dst, f.floats[t.first:][:t.rows], &w.floatTile, p.floats, t.column, t.width)
		}
	case narrowStorage:
		w.integers = simd.Resize(w.integers, w.entries)
		switch f.listing {
		case listedOnes:
			f.countOnes(t, w.integers)
		case listedWords:
			f.multiplyListed(t, w.integers)
		case unlisted:
			multiplyPanels(&f.narrow.Product, w.integers, f.packed[t.first:][:t.rows], &w.wordTile, p.words, t.column, t.width)
		}
	case lookupStorage:
		matrix, numbers := f.leaves[0].Matrix(), p.words[t.column:][:t.width]
		for i, query := range f.queries[t.first:][:t.rows] {
			if matrix.Single != nil {
				pick(dst[i*t.width:], matrix.Single(int(query.length)), numbers)
			} else {
				pick(dst[i*t.width:], matrix.Double(int(query.length)), numbers)
			}
		}
	case sparseStorage:
		w.sparse.sum, w.sparse.routines = f.sum, w.routines
		for i, number := range w.queries[t.first:][:t.rows] {
			w.sparse.set(dst[i*t.width:][:t.width], &p.inverted[t.column/w.chunk], f.queryRow(number))
		}
	}
}

func pick[D, T Float](dst []D, row []T, columns []uint32) {
	for j, column := range columns {
		dst[j] = D(row[column])
	}
}

// fill computes the variables that the program reads, and notes the entries where they are unreliable.
func (f *filler[T]) fill(t tile[T]) {
	if len(f.inputs) == 0 {
		return
	}
	if f.sum == expr.T {
		f.fillFromProducts(t)
		return
	}
	w, queries := f.worker, f.queries[t.first:][:t.rows]
	dst := w.slots[f.inputs[0].Slot]
	f.sums(t, dst)
	if f.storage == sparseStorage && f.sum != expr.Overlap {
		f.expand(t, dst, dst, -2)
	}
	for i, query := range queries {
		if query.beyond != 0 {
			w.affine = [4]T{1, T(query.beyond)}
			w.routines.Maps[simd.Affine](dst[i*t.width:][:t.width], dst[i*t.width:], nil, &w.affine, nil, 0)
		}
	}
	if f.sum == expr.Same { // the hashes are whole numbers
		w.affine = [4]T{-1, 1}
		w.routines.Maps[simd.Max](dst[:t.rows*t.width], dst, dst, &w.affine, nil, 0)
	}
	f.mendDistances(t, dst, f.sum)
}

// outerSum sets dst to a multiple of what [filler.sums] gave for raw, plus a term for each row and one for each column.
func (f *filler[T]) outerSum(dst, raw []T, multiple T, rows, columns []T) {
	switch w := f.worker; {
	case f.listing == listedOnes:
		w.routines.OuterSumOfBytes(dst, w.integers, multiple, rows, columns)
	case f.storage == narrowStorage:
		w.routines.OuterSumOfIntegers(dst, w.integers, multiple, rows, columns)
	default:
		w.routines.OuterSum(dst, raw, multiple, rows, columns)
	}
}

// expand sets dst to the sizes of both rows plus a multiple of the raw sums, which makes a distance.
func (f *filler[T]) expand(t tile[T], dst, raw []T, multiple T) {
	f.outerSum(dst, raw, multiple, f.sizes[t.first:][:t.rows], t.views[f.index].size[t.column:][:t.width])
}

// distances is [filler.sums] and [filler.expand] in one pass, for floats.
func (f *filler[T]) distances(t tile[T], dst []T) {
	p, end := &t.views[f.index], t.first+t.rows
	for i := end; i%simd.TileRows != 0; i++ {
		f.floats[i] = f.floats[end-1]
	}
	for i := t.first; i < end; i += simd.TileRows {
		f.worker.routines.DistanceTile(dst[(i-t.first)*t.width:], t.width, (*[simd.TileRows][]T)(f.floats[i:]),
			p.floats[t.column*f.depth:], f.depth*f.tiles.Width, t.width/f.tiles.Width, f.sizes[i:], p.size[t.column:])
	}
}

func (f *filler[T]) fillFromProducts(t tile[T]) {
	w, p, queries := f.worker, &t.views[f.index], f.queries[t.first:][:t.rows]
	// The inputs are in the order of [fillOrder], so the products lie in the slot that is last to need them.
	raw, terms, scale := w.slots[f.inputs[len(f.inputs)-1].Slot], w.terms[:t.rows], T(f.unit*f.unit)
	if f.onlyDistances && t.rows > 1 {
		f.distances(t, raw)
		f.mendDistances(t, raw, expr.R)
		return
	}
	f.sums(t, raw)
	isDot := f.centre == nil && f.storage != narrowStorage
	for _, input := range f.inputs {
		dst, op := w.slots[input.Slot], input.Leaf.Op()
		if !isDot && (op == expr.T || op == expr.Div) {
			for i, query := range queries {
				terms[i] = T(query.along + query.bias)
			}
			f.outerSum(raw, raw, scale, terms, p.along[t.column:][:t.width])
			isDot = true
		}
		switch op {
		case expr.S:
			for i, query := range queries {
				w.affine = [4]T{T(math.Sqrt(query.length))}
				w.routines.Maps[simd.Affine](dst[i*t.width:][:t.width], p.norm[t.column:], nil, &w.affine, nil, 0)
			}
		case expr.R:
			f.expand(t, dst, raw, -2*scale)
			f.mendDistances(t, dst, op)
		case expr.T:
			if &dst[0] != &raw[0] {
				copy(dst[:t.rows*t.width], raw)
			}
			for i := 0; f.mendSphere && i < t.rows; i++ {
				if math.Abs(queries[i].length-1) < w.closeness {
					f.suspectParallel(t, i, dst)
				}
			}
		default:
			f.fillCosine(t, dst, raw)
		}
	}
}

// fillOrder ranks the inputs of a view: s needs no products, r² needs them raw, and the cosine and t corrected.
var fillOrder = map[expr.Op]int{expr.S: 0, expr.R: 1, expr.Div: 2, expr.T: 3}

func (f *filler[T]) fillCosine(t tile[T], cosine, dot []T) {
	w, p, queries := f.worker, &t.views[f.index], f.queries[t.first:][:t.rows]
	for i, query := range queries {
		_, inverse := normOf(*query)
		w.terms[i] = T(inverse)
	}
	w.routines.OuterProduct(cosine, dot, 1, w.terms[:t.rows], p.inverseNorm[t.column:][:t.width])
	for i, query := range queries {
		for j := 0; query.length == 0 && j < t.width; j++ {
			if p.norm[t.column+j] == 0 {
				w.suspects = append(w.suspects, i*t.width+j)
			}
		}
		f.suspectParallel(t, i, cosine)
	}
}

// suspectParallel notes the entries in row i of a tile whose cosine is nearly ±1.
func (f *filler[T]) suspectParallel(t tile[T], i int, cosines []T) {
	w := f.worker
	for at, end := i*t.width, (i+1)*t.width; ; at++ {
		if at += w.routines.FirstOutside(cosines[at:end], T(w.closeness-1), T(1-w.closeness)); at == end {
			return
		}
		w.suspects = append(w.suspects, at)
	}
}

// mendDistances recomputes from the rows the distances that are small enough to have lost their digits.
func (f *filler[T]) mendDistances(t tile[T], distances []T, op expr.Op) {
	w := f.worker
	for i := 0; f.mendBelow > 0 && i < t.rows; i++ {
		row, least := distances[i*t.width:][:t.width], T(f.mendBelow*f.queries[t.first+i].size)
		j := w.routines.FirstOutside(row, least, w.largest)
		if j == len(row) {
			continue
		}
		for query := f.queryRow(w.queries[t.first+i]); j < len(row); j += 1 + w.routines.FirstOutside(row[j+1:], least, w.largest) {
			x, y := w.pair.align(query, f.rows.RowIn(&w.widened[1], t.row(t.column+j)))
			distance := expr.Sum(op, x, y)
			if row[j] = T(distance); !(distance <= float64(w.largest)) {
				w.suspects = append(w.suspects, i*t.width+j)
			}
		}
	}
}
