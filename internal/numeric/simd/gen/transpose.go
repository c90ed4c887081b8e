package main

import "github.com/mmcloughlin/avo/operand"

// sliceBytes is the size of a slice's header, which starts with the address of its elements.
const sliceBytes = 24

// interleave transposes squares of partBytes a side, as many at once as a vector holds.
func (t *target) interleave() {
	t.begin("interleave", "func(dst []T, stride int, rows [][]T, columns int)")
	dst, stride, count, side := t.base("dst"), t.integer("stride"), t.length("rows"), partBytes/t.size()
	t.loop(t.integer("columns"), side, func(k word) {
		headers := t.base("rows")
		t.loop(count, t.lanes(), func(first word) {
			square := several(side, func(int) vector { return t.newVector() })
			for i := range t.lanes() {
				t.loadPart(square[i%side], i/side, t.at(t.word(memory{Base: headers, Disp: i * sliceBytes}), k, 0))
			}
			for done := 1; done < side; done *= 2 {
				square = several(side, func(i int) vector { return t.do(choose(i%2 == 0, zipLow, zipHigh), square[i/2], square[i/2+side/2]) })
			}
			out := t.word(dst)
			for _, column := range square {
				t.store(t.at(out, first, 0), column)
				t.advance(out, stride)
			}
			t.compute(plus, headers, operand.U32(t.lanes()*sliceBytes))
		})
		for range side {
			t.advance(dst, stride)
		}
	})
	t.leave()
}
