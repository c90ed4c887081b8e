package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

func (t *target) reductions() {
	widened := summand{"T", t.doubles(), t.widened, false}
	t.weightedSums("SumTile", tileRows, widened)
	t.weightedSums("SumRow", 1, widened)
	t.firstOutside()
	t.prefetchAll()
	t.dot()
	t.axpy()
	t.axpyTile("AxpyTile", widened)
	t.axpyRows(widened)
	if t.double {
		fmt.Fprintf(t.table, "DotTile: %s,\nCombineTile: %s,\n", t.name("SumTile"), t.name("AxpyTile"))
		return
	}
	plain := summand{"T", t, func(array, i word, v int) vector { return t.load(t.at(array, i, v)) }, true}
	t.weightedSums("DotTile", tileRows, plain)
	t.axpyTile("CombineTile", plain)
	integer := summand{"uint32", t.doubles(), func(array, i word, v int) vector {
		return t.doubles().do(fromIntegers, t.at(array, i, 0).Offset(v*t.bytes/2))
	}, true}
	t.weightedSums("SumIntegers", tileRows, integer)
	t.axpyTile("AxpyIntegers", integer)
}

// A summand says what a tile holds, and how a vector of it is loaded in the type of the sums.
type summand struct {
	word string
	sums *target
	load func(array, i word, vector int) vector
	// streams says that its tiles come from main memory in order, each for its sums and then for its rows.
	// Both routines then fetch half of the next tile, so that memory is never idle.
	streams bool
}

// fetcher returns what a loop over a tile calls in each turn, to fetch as much as it reads of some rows, from a later row on.
func (t *target) fetcher(s summand, tile, stride word, first, rows int) func() {
	next, step := t.word(stride), rows*t.chains*s.sums.lanes()*t.size()
	t.compute(times, next, operand.U32(first*t.size()))
	t.compute(plus, next, tile)
	return func() {
		for offset := 0; offset < step; offset += 64 {
			t.prefetch(memory{Base: next, Disp: offset})
		}
		t.compute(plus, next, operand.U32(step))
	}
}

// weightedSums emits simd.SumFunc for a number of rows. Every row is summed in the same order.
func (t *target) weightedSums(name string, rows int, s summand) {
	d := s.sums
	t.begin(name, fmt.Sprintf("func(sums []%[1]s, step int, tile []%[2]s, stride int, weights []%[1]s)", d.float(), s.word))
	tile, stride, weights := []word{t.base("tile")}, t.integer("stride"), t.base("weights")
	sums := []group{t.zeros(t.chains)}
	for r := 1; r < rows; r++ {
		tile, sums = append(tile, t.newWord()), append(sums, t.zeros(t.chains))
		t.compute(setAddress, tile[r], t.at(tile[r-1], stride, 0))
	}
	fetch := func() {}
	if s.streams {
		fetch = t.fetcher(s, tile[0], stride, tileRows, tileRows/2)
	}
	t.loop(t.length("weights"), t.chains*d.lanes(), func(i word) {
		fetch()
		for v := range t.chains {
			w := d.load(d.at(weights, i, v))
			for r, sum := range sums {
				d.accumulate(sum[v], w, s.load(tile[r], i, v))
			}
		}
	})
	out, step := t.base("sums"), t.integer("step")
	for _, sum := range sums {
		d.storeLowest(memory{Base: out}, d.reduce(add, d.fold(add, sum)), true)
		d.advance(out, step)
	}
	t.leave()
}

func (t *target) firstOutside() {
	t.begin("firstOutside", "func(x []T, lo, hi T) (start int)")
	x, n, lo, hi, found := t.base("x"), t.length("x"), t.scalar("lo"), t.scalar("hi"), t.newLabel()
	vectors := scanBlock / t.lanes()
	t.loop(n, scanBlock, func(i word) {
		t.jumpIfOutside(several(vectors, func(v int) vector { return t.load(t.at(x, i, v)) }), lo, hi, n, i, found)
	})
	t.place(found)
	t.compute(set, t.result("start"), n)
	t.leave()
}

func (t *target) prefetchAll() {
	t.begin("Prefetch", "func(x []T)")
	x, n := t.base("x"), t.length("x")
	t.compute(plus, n, operand.U32(64/t.size()-1)) // The first line may be only partly in x.
	t.loop(n, 64/t.size(), func(i word) { t.prefetch(t.at(x, i, 0)) })
	t.leave()
}

// together is the number of vectors that whole takes at a time.
const together = 4

// whole runs body over the vectors of an array of any multiple of lanes(): several at a time, and then singly.
func (t *target) whole(n word, body func(i word, v int)) {
	bulk, i := t.word(n), t.newWord()
	t.compute(mask, bulk, operand.I32(-together*t.lanes()))
	t.loop(bulk, together*t.lanes(), func(i word) {
		for v := range together {
			body(i, v)
		}
	})
	t.compute(minus, n, bulk)
	t.loop(n, t.lanes(), func(rest word) {
		t.compute(setAddress, i, memory{Base: bulk, Index: rest, Scale: 1})
		body(i, 0)
	})
}

func (t *target) dot() {
	t.begin("dot", "func(x, y []T) (sum T)")
	x, y, sums := t.base("x"), t.base("y"), t.zeros(together)
	t.whole(t.length("x"), func(i word, v int) { t.accumulate(sums[v], t.load(t.at(x, i, v)), t.at(y, i, v)) })
	t.storeLowest(t.result("sum"), t.reduce(add, t.fold(add, sums)), false)
	t.leave()
}

func (t *target) axpy() {
	t.begin("axpy", "func(y []float64, a float64, x []T)")
	d := t.doubles()
	x, y, a := t.base("x"), t.base("y"), d.scalar("a")
	d.whole(t.length("y"), func(i word, v int) {
		d.store(d.at(y, i, v), d.scale(t.widened(x, i, v), a, d.at(y, i, v)))
	})
	t.leave()
}

func (t *target) axpyTile(name string, s summand) {
	t.begin(name, fmt.Sprintf("func(y, weights []%s, tile []%s, stride int)", s.sums.float(), s.word))
	stride, rows := t.integer("stride"), []word{t.base("tile")}
	for r := 1; r < tileRows; r++ {
		rows = append(rows, t.newWord())
		t.compute(setAddress, rows[r], t.at(rows[r-1], stride, 0))
	}
	// A caller has mostly just read this tile for its sums, so memory is idle and can deliver the one that follows.
	fetched := choose(s.streams, tileRows/2, 0)
	t.addRows(rows, s, t.fetcher(s, rows[0], stride, tileRows+fetched, tileRows-fetched))
}

func (t *target) axpyRows(s summand) {
	t.begin("axpyRows", fmt.Sprintf("func(y, weights []float64, rows *[%d][]T)", tileRows))
	t.addRows(t.rowStarts("rows", tileRows), s, func() {})
}

// addRows ends a routine that adds rows, times its weights, to its y.
func (t *target) addRows(rows []word, s summand, eachTurn func()) {
	d, y, weights := s.sums, t.base("y"), t.base("weights")
	factors := several(tileRows, func(r int) vector { return d.broadcast(memory{Base: weights, Disp: r * d.size()}) })
	t.loop(t.length("y"), t.chains*d.lanes(), func(i word) {
		for v := range t.chains {
			sum := d.load(d.at(y, i, v))
			for r, row := range rows {
				d.accumulate(sum, factors[r], s.load(row, i, v))
			}
			d.store(d.at(y, i, v), sum)
		}
		eachTurn()
	})
	t.leave()
}
