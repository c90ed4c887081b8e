package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// listVectors accumulators hide the latency of a multiply-add.
const listVectors = 8

// list emits a simd.ListFunc for arrays whose length is a multiple of unit. Without math.factor it reads no factors.
func (t *target) list(name string, unit int, math arithmetic) {
	t.text(name, fmt.Sprintf("func(dst, b []%[1]s, offsets []uint32, factors []%[1]s, add bool)", math.word))
	if math.setUp != nil {
		math.setUp()
	}
	dst, b, left := t.base("dst"), t.base("b"), t.length("dst")
	offsets, count, factors := t.base("offsets"), t.length("offsets"), t.base("factors")
	for vectors := listVectors; ; vectors /= 2 {
		words, bulk := vectors*t.lanes(), t.word(left)
		t.compute(mask, bulk, operand.I32(-words))
		t.compute(minus, left, bulk)
		t.loop(bulk, words, func(word) {
			sums := t.zeros(vectors)
			t.hotLoop(count, 1, func(k word) {
				row := t.newWord()
				t.compute(setUint32, row, memory{Base: offsets, Index: k, Scale: 4})
				t.compute(setAddress, row, t.at(b, row, 0))
				var factor value
				if math.factor != nil {
					factor = math.factor(t.at(factors, k, 0))
				}
				columns := make([]value, vectors)
				for v := range columns {
					columns[v] = memory{Base: row, Disp: v * t.bytes}
				}
				t.addProducts(math, sums, factor, columns)
			})
			t.storeTile(dst, nil, []group{sums}, math)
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
