package main

import (
	"fmt"
	"math"
)

// metricTiles emits the tiles that sum a function of two values other than their product.
func (t *target) metricTiles() {
	// With 16 registers there is no room for the panel's vectors beside a constant and the intermediate values.
	tight := t.unroll*(tileRows+1)+4 > t.registers
	var constant vector
	tiles := func(name string, inMemory bool, load func() vector, step func(sum vector, a, b value)) {
		setUp := func() {
			t.flushSubnormals()
			if load != nil {
				constant = load()
			}
		}
		factor := func(from memory) value { return t.broadcast(from) }
		tile, row := t.name(name+"Tile"), t.name(name+"Row")
		t.tiles(tile, row, arithmetic{word: t.float(), setUp: setUp, factor: factor, step: step, inMemory: inMemory})
		fmt.Fprintf(t.table, "%s: {Width: %d, MaxDepth: 512, Tile: %s, Row: %s},\n", name, t.unroll*t.lanes(), tile, row)
	}
	fmt.Fprintf(t.table, "Metrics: [metricCount]Product[%s]{\n", t.float())
	tiles("Squared", false, nil, func(sum vector, a, b value) {
		d := t.sub(a, b)
		t.accumulate(sum, d, d)
	})
	var one vector
	maskAndOne := func() vector {
		if tight {
			one = t.constant(1)
		}
		return t.sizeMask()
	}
	tiles("Manhattan", tight, maskAndOne, func(sum vector, a, b value) {
		if d := t.distance(a, b, constant); tight {
			t.accumulate(sum, d, one) // the same sum, but on pipes that the subtractions of AMD's cores leave idle
		} else {
			t.apply(add, sum, sum, d)
		}
	})
	tiles("Chi2", tight, func() vector { return t.pattern(1 << t.mantissaBits()) }, func(sum vector, a, b value) {
		total := t.do(larger, t.add(a, b), constant) // the least normal number turns 0/0 into 0
		d := t.sub(a, b)
		t.accumulate(sum, d, t.div(d, total))
	})
	tiles("Overlap", false, nil, func(sum vector, a, b value) { t.apply(add, sum, sum, t.do(smaller, a, b)) })
	t.table.WriteString("},\n")
	t.weightedDistances()
}

// sizeMask returns what [target.distance] needs to clear a sign, if anything.
func (t *target) sizeMask() vector {
	if t.has(absoluteDifference) {
		return nil
	}
	return t.constant(math.Copysign(0, -1))
}

// distance returns |a − b|.
func (t *target) distance(a, b value, mask vector) vector {
	if t.has(absoluteDifference) {
		return t.do(absoluteDifference, a, b)
	}
	return t.do(notAnd, mask, t.sub(a, b))
}

func (t *target) weightedDistances() {
	t.begin("WeightedDistances", "func(weights []T, stride int, rows, columns []T) (sum T)")
	t.flushSubnormals()
	weights, stride, rows, columns := t.base("weights"), t.integer("stride"), t.base("rows"), t.base("columns")
	width, mask, sums := t.length("columns"), t.sizeMask(), t.zeros(together)
	t.loop(t.length("rows"), 1, func(r word) {
		row := t.broadcast(t.at(rows, r, 0))
		t.loop(width, together*t.lanes(), func(i word) {
			for v, sum := range sums {
				t.accumulate(sum, t.distance(row, t.at(columns, i, v), mask), t.at(weights, i, v))
			}
		})
		t.advance(weights, stride)
	})
	t.storeLowest(t.result("sum"), t.reduce(add, t.fold(add, sums)), false)
	t.leave()
}
