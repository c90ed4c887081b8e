package main

import "github.com/mmcloughlin/avo/operand"

// halfConversions emits the routines between float32 and pairs of signed 16-bit integers.
func (t *target) halfConversions() {
	const rounder = 0x1.8p23 // A sum with it has the nearest integer in its lowest bits.
	each := func(floats, words string, body func(low, high, word memory)) {
		low, packed, n := t.base(floats), t.base(words), t.length(words)
		high := t.word(low)
		t.advance(high, n)
		t.loop(n, 2*t.lanes(), func(i word) {
			for v := range 2 {
				body(t.at(low, i, v), t.at(high, i, v), t.at(packed, i, v))
			}
		})
		t.leave()
	}

	t.begin("ToHalves", "func(dst []uint32, src []T, scale T)")
	scale, offset, lowBits := t.scalar("scale"), t.constant(rounder), t.pattern(0xffff)
	each("src", "dst", func(low, high, word memory) {
		a, b := t.scale(t.load(low), scale, offset), t.scale(t.load(high), scale, offset)
		t.store(word, t.or(t.and(a, lowBits), t.do(shiftLeft, b, operand.U8(16))))
	})

	t.begin("FromHalves", "func(dst []T, src []uint32, scale T)")
	scale, highBits := t.mul(t.scalar("scale"), t.constant(0x1p-16)), t.pattern(0xffff0000)
	each("dst", "src", func(low, high, word memory) {
		both := t.load(word)
		t.store(low, t.mul(t.do(fromIntegers, t.do(shiftLeft, both, operand.U8(16))), scale))
		t.store(high, t.mul(t.do(fromIntegers, t.and(both, highBits)), scale))
	})
}

// rounding emits the routine from float64 to the target's type.
func (t *target) rounding() {
	t.begin("round", "func(dst []T, src []float64, offset float64)")
	d := t.doubles()
	dst, src, offset := t.base("dst"), t.base("src"), d.scalar("offset")
	d.whole(t.length("dst"), func(i word, v int) {
		store := choose(t.double, d.store, d.storeSingles)
		store(t.at(dst, i, 0).Offset(v*d.lanes()*t.size()), d.sub(d.load(d.at(src, i, v)), offset))
	})
	t.leave()
}
