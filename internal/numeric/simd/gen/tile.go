package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// tileRows by unroll accumulators fill three quarters of the registers.
const tileRows = 6

// An arithmetic says how a tile multiplies words and adds them up.
type arithmetic struct {
	word string // its Go type
	// setUp, if not nil, runs before the loops.
	setUp func()
	// factor loads a word of a row.
	factor func(from memory) value
	// step adds the products of the factor a and the vector b to sum.
	step func(sum vector, a, b value)
	// product, if not nil, takes the place of step, and returns the integers to add.
	product func(a, b value) vector
	// inMemory leaves the panel's vectors in memory, to free their registers.
	inMemory bool
	// finish, if not nil, turns a sum into its 32-bit result.
	finish func(sum vector)
}

// addProducts adds the products of a factor and each vector to its sum.
func (t *target) addProducts(math arithmetic, sums group, a value, b []value) {
	if math.product == nil {
		for v, sum := range sums {
			math.step(sum, a, b[v])
		}
		return
	}
	// An addition that follows its product at once tends to take the pipe that the next product needs.
	for first := 0; first < len(sums); first += 4 {
		for v, product := range several(min(4, len(sums)-first), func(v int) vector { return math.product(a, b[first+v]) }) {
			t.apply(addBits, sums[first+v], sums[first+v], product)
		}
	}
}

func (t *target) floatTiles() {
	math := arithmetic{word: t.float(), setUp: t.flushSubnormals, factor: t.factor, step: t.accumulate}
	t.tiles(t.name("Tile"), t.name("Row"), math)
	fmt.Fprintf(t.table, "Product: Product[%s]{Width: %d, MaxDepth: %d, Tile: %s, Row: %s},\n",
		t.float(), t.unroll*t.lanes(), 512, t.name("Tile"), t.name("Row"))
	t.distanceTile(math)
	t.solveTile(math)
	t.list(t.name("List"), block, math)
	fmt.Fprintf(t.table, "DistanceTile: %s,\nSolveTile: %s,\nList: %s,\n", t.name("DistanceTile"), t.name("SolveTile"), t.name("List"))
	t.peak()
}

// distanceTile turns the products into squared distances before they leave the registers.
func (t *target) distanceTile(math arithmetic) {
	t.tileLoop(t.name("DistanceTile"), tileRows, math, "rows, columns []T", func(c, panel word, sums []group) {
		columns := t.word(panel)
		t.compute(times, columns, operand.U32(t.unroll*t.bytes))
		t.compute(plus, columns, t.base("columns"))
		minusTwo, rows := t.constant(-2), t.base("rows")
		for r := range sums {
			row := t.broadcast(memory{Base: rows, Disp: r * t.size()})
			for v, sum := range sums[r] {
				sums[r][v] = t.scale(sum, minusTwo, t.add(row, memory{Base: columns, Disp: v * t.bytes}))
			}
		}
		t.eachSum(c, t.integer("stride"), sums, t.store)
	})
}

// solveTile finishes a step of forward substitution before the products leave the registers.
func (t *target) solveTile(math arithmetic) {
	t.text(t.name("SolveTile"), fmt.Sprintf("func(a *[%[1]d][]T, b []T, panelStride, panels int, triangle *[%[1]d][%[1]d]T)", tileRows))
	t.eachPanel(tileRows, math, func(_, next word, sums []group) {
		triangle := t.integer("triangle")
		for r := range sums {
			for v, sum := range sums[r] {
				t.apply(add, sum, sum, memory{Base: next, Disp: (r*t.unroll + v) * t.bytes})
			}
			for earlier := range r + 1 {
				factor := t.broadcast(memory{Base: triangle, Disp: (r*tileRows + earlier) * t.size()})
				for v, sum := range sums[r] {
					if earlier < r {
						t.accumulate(sum, factor, sums[earlier][v])
						continue
					}
					t.apply(multiply, sum, sum, factor)
					t.store(memory{Base: next, Disp: (r*t.unroll + v) * t.bytes}, sum)
				}
			}
		}
	})
}

// narrowTile emits the routines of a simd.Narrow. Unless math says otherwise, its factors are broadcast.
func (t *target) narrowTile(name string, math arithmetic) {
	if math.word = "uint32"; math.factor == nil {
		math.factor = func(from memory) value { return t.broadcast(from) }
	}
	t.tiles(t.prefix+name+"Tile", t.prefix+name+"Row", math)
}

func (t *target) tiles(tile, row string, math arithmetic) {
	t.tile(tile, tileRows, math)
	t.tile(row, 1, math)
}

// tile emits simd.TileFunc for a number of rows.
func (t *target) tile(name string, rows int, math arithmetic) {
	t.tileLoop(name, rows, math, "add bool", func(c, _ word, sums []group) { t.storeTile(c, t.integer("stride"), sums, math) })
}

// tileLoop emits a routine that takes some parameters after those of every tile, and has store put away each panel's sums.
func (t *target) tileLoop(name string, rows int, math arithmetic, parameters string, store func(c, panel word, sums []group)) {
	t.text(name, fmt.Sprintf("func(c []%[1]s, stride int, a *[%[2]d][]%[1]s, b []%[1]s, panelStride, panels int, %[3]s)", math.word, tileRows, parameters))
	c := t.base("c")
	t.eachPanel(rows, math, func(panel, _ word, sums []group) {
		store(c, panel, sums)
		t.compute(plus, c, operand.U32(t.unroll*t.bytes))
	})
}

// eachPanel ends a routine that multiplies the rows a with the panels b. It hands each panel's sums to use, with
// its number and the address of its next row.
func (t *target) eachPanel(rows int, math arithmetic, use func(panel, next word, sums []group)) {
	if math.setUp != nil {
		math.setUp()
	}
	depth := t.word(address(t.parameter("a").Dereference(t.integer("a")).Index(0).Len()))
	a, panel := t.rowStarts("a", rows), t.base("b")
	width := operand.U32(t.unroll * t.bytes)
	t.loop(address(t.parameter("panels")), 1, func(p word) {
		sums := make([]group, rows)
		for r := range sums {
			sums[r] = t.zeros(t.unroll)
		}
		b := t.word(panel)
		t.hotLoop(depth, 1, func(k word) {
			columns := make([]value, t.unroll)
			for v := range columns {
				if columns[v] = (memory{Base: b, Disp: v * t.bytes}); !math.inMemory {
					columns[v] = t.load(columns[v])
				}
			}
			for r := range rows {
				t.addProducts(math, sums[r], math.factor(t.at(a[r], k, 0)), columns)
			}
			t.compute(plus, b, width)
		})
		use(p, b, sums)
		t.advance(panel, t.integer("panelStride"))
	})
	t.leave()
}

// eachSum emits something for each sum of a tile, with its place in c.
func (t *target) eachSum(c, stride word, sums []group, emit func(place memory, sum vector)) {
	row := t.word(c)
	for r := range sums {
		if r > 0 {
			t.advance(row, stride)
		}
		for v, sum := range sums[r] {
			emit(memory{Base: row, Disp: v * t.bytes}, sum)
		}
	}
}

func (t *target) storeTile(c, stride word, sums []group, math arithmetic) {
	eachSum := func(emit func(place memory, sum vector)) { t.eachSum(c, stride, sums, emit) }
	if math.finish != nil {
		eachSum(func(_ memory, sum vector) { math.finish(sum) })
	}
	store := t.newLabel()
	t.jumpUnless(address(t.parameter("add")), store)
	eachSum(func(place memory, sum vector) { t.apply(choose(math.word == "uint32", addBits, add), sum, sum, place) })
	t.place(store)
	eachSum(t.store)
}

// peak emits a loop of nothing but independent multiply-adds.
func (t *target) peak() {
	t.begin("Peak", "func(turns int) (operations int)")
	x, turns, sums := t.zero(), t.integer("turns"), t.zeros(t.peakChains)
	t.loop(turns, 1, func(word) {
		for _, sum := range sums {
			t.accumulate(sum, x, x)
		}
	})
	t.compute(times, turns, operand.U32(2*len(sums)*t.lanes()))
	t.compute(set, t.result("operations"), turns)
	t.leave()
}
