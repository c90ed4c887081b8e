package main

import "github.com/mmcloughlin/avo/operand"

// transposeRows is simd.transposeRows: with float32, enough to fill a cache line of each row of the result.
const transposeRows = 16

// transpose turns squares of 16 bytes a side, as many at once as a vector holds.
func (t *target) transpose() {
	t.begin("transpose", "func(dst []T, dstStride int, src []T, srcStride, columns int)")
	dst, dstStride, src, srcStride := t.base("dst"), t.integer("dstStride"), t.base("src"), t.integer("srcStride")
	side := partBytes / t.size()
	t.loop(t.integer("columns"), side, func(word) {
		in := t.word(src)
		for v := range transposeRows / t.lanes() {
			rows := several(side, func(int) vector { return t.newVector() })
			for i := range t.lanes() {
				t.loadPart(rows[i%side], i/side, memory{Base: in})
				t.advance(in, srcStride)
			}
			for done := 1; done < side; done *= 2 {
				rows = several(side, func(i int) vector { return t.do(choose(i%2 == 0, zipLow, zipHigh), rows[i/2], rows[i/2+side/2]) })
			}
			out := t.word(dst)
			for _, row := range rows {
				t.store(memory{Base: out, Disp: v * t.bytes}, row)
				t.advance(out, dstStride)
			}
		}
		for range side {
			t.advance(dst, dstStride)
		}
		t.compute(plus, src, operand.U32(partBytes))
	})
	t.leave()
}
