package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// listVectors accumulators hide the latency of a multiply-add.
const listVectors = 8

// list emits a simd.ListFunc for arrays whose length is a multiple of unit. Without math.factor it reads no factors.
func (t *target) list(name string, unit int, math arithmetic) {
	t.text(name, fmt.Sprintf("func(dst, b []%[1]s, stride int, list []uint32, factors []%[1]s, add bool)", math.word))
	if math.setUp != nil {
		math.setUp()
	}
	dst, b, left, stride := t.base("dst"), t.base("b"), t.length("dst"), t.integer("stride")
	list, count, factors := t.base("list"), t.length("list"), t.base("factors")
	for vectors := listVectors; ; vectors /= 2 {
		words, bulk := vectors*t.lanes(), t.word(left)
		t.compute(mask, bulk, operand.I32(-words))
		t.compute(minus, left, bulk)
		t.loop(bulk, words, func(word) {
			sums := t.zeros(vectors)
			t.loop(count, 1, func(k word) {
				row := t.newWord()
				t.compute(setUint32, row, memory{Base: list, Index: k, Scale: 4})
				t.compute(times, row, stride)
				t.compute(setAddress, row, t.at(b, row, 0))
				var factor value
				if math.factor != nil {
					factor = math.factor(t.at(factors, k, 0))
				}
				for v, sum := range sums {
					math.step(sum, factor, memory{Base: row, Disp: v * t.bytes})
				}
			})
			t.storeTile(dst, []group{sums}, math)
			t.compute(plus, dst, operand.U32(vectors*t.bytes))
			t.compute(plus, b, operand.U32(vectors*t.bytes))
		})
		if words <= unit {
			break
		}
	}
	t.leave()
}

// onesList emits the list routine for counts in bytes. As no byte overflows, whole words are added.
func (t *target) onesList() {
	t.list(t.prefix+"OnesList", block/4, arithmetic{word: "uint32", step: func(sum vector, _, b value) { t.apply(addBits, sum, sum, b) }})
}
