package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

const (
	// An entry holds one float64 for each of simd.Lanes small problems.
	entryLanes, entryBytes = 8, 64
	// laneRows is how many rows of a factor share each load of the pivot's row.
	laneRows = 4
)

// laneRoutines emits the table of simd.LaneRoutines.
func (t *target) laneRoutines() {
	fmt.Fprintf(t.table, "\nvar %sLanes = LaneRoutines{\n", t.prefix)
	t.lanePairs("Squares", func(sum, x, y vector) {
		d := t.sub(x, y)
		t.accumulate(sum, d, d)
	})
	t.lanePairs("Products", func(sum, x, y vector) { t.accumulate(sum, x, y) })
	t.lanePairs("Sizes", func(sum, x, y vector) { t.apply(add, sum, sum, t.do(larger, t.sub(x, y), t.sub(y, x))) })
	t.laneCholesky()
	t.laneBackward()
	t.laneDistances()
	t.table.WriteString("}\n")
}

// entry applies f to the place of each vector of the entry at an offset in bytes, which may be nil.
func (t *target) entry(array, offset word, f func(v int, at memory)) {
	for v := range entryBytes / t.bytes {
		at := memory{Base: array, Disp: v * t.bytes}
		if offset != nil {
			at.Index, at.Scale = offset, 1
		}
		f(v, at)
	}
}

func (t *target) loadEntry(array, offset word) (g group) {
	t.entry(array, offset, func(_ int, at memory) { g = append(g, t.load(at)) })
	return g
}

func (t *target) zeroEntry() group { return t.zeros(entryBytes / t.bytes) }

// entries returns the bytes of as many entries as a parameter says.
func (t *target) entries(name string) word {
	n := t.integer(name)
	t.compute(times, n, operand.U32(entryBytes))
	return n
}

// lanePairs emits a simd.LanePairFunc, in which step adds the term of one column.
func (t *target) lanePairs(name string, step func(sum, x, y vector)) {
	t.begin(name, "func(dst, x []float64, rows, columns int)")
	dst, first, rowBytes := t.base("dst"), t.base("x"), t.entries("columns")
	a, count := t.word(first), t.newWord()
	t.compute(setZero, count, nil)
	t.loop(t.integer("rows"), 1, func(word) {
		b := t.word(first)
		t.compute(plus, count, operand.U32(1))
		t.loop(count, 1, func(word) {
			sums := t.zeroEntry()
			t.loop(rowBytes, entryBytes, func(column word) {
				x, y := t.loadEntry(a, column), t.loadEntry(b, column)
				for v, sum := range sums {
					step(sum, x[v], y[v])
				}
			})
			t.entry(dst, nil, func(v int, at memory) { t.store(at, sums[v]) })
			t.compute(plus, dst, operand.U32(entryBytes))
			t.compute(plus, b, rowBytes)
		})
		t.compute(plus, a, rowBytes)
	})
	t.leave()
}

// laneCholesky works on a few rows at a time, which stay in the cache while the factor above them streams by.
// It leaves the reciprocal of each root on the diagonal.
func (t *target) laneCholesky() {
	t.begin("Cholesky", "func(a []float64, rows int)")
	t.flushSubnormals()
	// products returns, for each pivot's row, the sums of its products with some rows in the columns before j.
	products := func(rows, pivotRows []word, j word) [][]group {
		sums := make([][]group, len(pivotRows))
		for p := range sums {
			for range rows {
				sums[p] = append(sums[p], t.zeroEntry())
			}
		}
		t.loop(j, entryBytes, func(k word) {
			var shared []group
			for _, pivotRow := range pivotRows {
				shared = append(shared, t.loadEntry(pivotRow, k))
			}
			for r, row := range rows {
				for v, own := range t.loadEntry(row, k) {
					for p := range sums {
						t.accumulate(sums[p][r][v], shared[p][v], own)
					}
				}
			}
		})
		return sums
	}
	// finish replaces column j of some rows, and their sums, by that column of the factor.
	finish := func(rows []word, sums []group, pivotRow, j word) {
		reciprocals := t.loadEntry(pivotRow, j)
		for r, row := range rows {
			t.entry(row, j, func(v int, at memory) {
				t.apply(multiply, sums[r][v], t.sub(t.load(at), sums[r][v]), reciprocals[v])
				t.store(at, sums[r][v])
			})
		}
	}
	// following returns the next row. Row i+1 starts i+1 entries after row i.
	following := func(row, i word) word {
		next := t.newWord()
		t.compute(setAddress, next, memory{Base: row, Index: i, Scale: 1, Disp: entryBytes})
		return next
	}
	step := func(i word) { t.compute(plus, i, operand.U32(entryBytes)) }
	next, width, done := t.base("a"), t.entries("rows"), t.newLabel()
	limit := t.word(width)
	step(limit)
	t.loop(limit, laneRows*entryBytes, func(top word) {
		rows, j := make([]word, laneRows), t.word(top)
		for r := range rows {
			rows[r] = t.word(next)
			t.compute(set, next, following(next, j))
			step(j)
		}
		pivotRow, above, inside := t.base("a"), t.newLabel(), t.newLabel()
		t.compute(setZero, j, nil)
		t.jumpIf(false, j, top, inside)
		t.place(above)
		pivotRows := []word{pivotRow}
		if t.bytes == entryBytes { // One pivot's sums are then too few to keep the pipes busy.
			pivotRows = append(pivotRows, following(pivotRow, j))
		}
		sums := products(rows, pivotRows, j)
		for p, own := range pivotRows {
			finish(rows, sums[p], own, j)
			if p+1 < len(pivotRows) {
				for v, factor := range t.loadEntry(pivotRows[p+1], j) {
					for r := range rows {
						t.accumulate(sums[p+1][r][v], factor, sums[p][r][v])
					}
				}
			} else {
				t.compute(set, pivotRow, following(own, j))
			}
			step(j)
		}
		t.jumpIf(true, j, top, above)
		t.place(inside)
		for r, row := range rows {
			t.jumpIf(false, j, width, done)
			sums := products(rows[r:], rows[r:r+1], j)[0]
			t.entry(row, j, func(v int, at memory) {
				t.store(at, t.div(t.constant(1), t.do(squareRoot, t.sub(t.load(at), sums[0][v]))))
			})
			finish(rows[r+1:], sums[1:], row, j)
			step(j)
		}
	})
	t.place(done)
	t.leave()
}

func (t *target) laneBackward() {
	t.begin("Backward", "func(x, l []float64, rows int)")
	t.flushSubnormals()
	x, row, j, size := t.base("x"), t.base("l"), t.entries("rows"), t.length("l")
	t.advance(row, size)
	t.loop(t.integer("rows"), 1, func(word) {
		t.compute(minus, row, j)
		t.compute(minus, j, operand.U32(entryBytes))
		reciprocals := t.loadEntry(row, j)
		var negated group
		t.entry(x, j, func(v int, at memory) {
			solved := t.mul(reciprocals[v], at)
			t.store(at, solved)
			negated = append(negated, t.sub(t.zero(), solved))
		})
		t.loop(j, entryBytes, func(k word) {
			factors := t.loadEntry(row, k)
			t.entry(x, k, func(v int, at memory) { t.store(at, t.scale(factors[v], negated[v], at)) })
		})
	})
	t.leave()
}

// laneDistances takes several entries of points a turn, since each sum is one chain of multiply-adds.
func (t *target) laneDistances() {
	const turn = 2 * entryLanes
	t.begin("Distances", "func(dst, points, query []float64)")
	dst, points, query, columns := t.base("dst"), t.base("points"), t.base("query"), t.length("query")
	t.loop(t.length("dst"), turn, func(i word) {
		sums := t.zeros(turn / t.lanes())
		t.loop(columns, 1, func(column word) {
			q := t.broadcast(t.at(query, column, 0))
			for v, sum := range sums {
				d := t.sub(q, memory{Base: points, Disp: v * t.bytes})
				t.accumulate(sum, d, d)
			}
			t.compute(plus, points, operand.U32(turn*t.size()))
		})
		for v, sum := range sums {
			t.store(t.at(dst, i, v), sum)
		}
	})
	t.leave()
}
