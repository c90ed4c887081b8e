package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// The products of bits, bytes and halves of a word rest on instructions that differ from machine to machine.

func (x avx) narrowTiles() {
	t := &target{shape: x.shape, machine: x}
	t.onesList()
	if x.wide() {
		t.narrowTile("Bit", arithmetic{step: func(sum vector, a, b value) {
			build.VPADDD(x.fresh(build.VPOPCNTD, x.fresh(build.VPANDD, b, a)), sum, sum)
		}})
		t.narrowTile("Byte", arithmetic{step: func(sum vector, a, b value) { build.VPDPBUSD(b, a, sum) }})
		t.narrowTile("Half", arithmetic{step: func(sum vector, a, b value) { build.VPDPWSSD(b, a, sum) }})
		return
	}
	t.narrowTile("Bit", x.nibbleCounts())
	halves := arithmetic{
		word:    "uint32",
		factor:  x.factor,
		product: func(a, b value) vector { return x.fresh(build.VPMADDWD, b, a) },
	}
	t.narrowTile("Half", halves)
	t.list(t.prefix+"HalfList", block, halves)
}

// nibbleCounts counts common bits without a population count: a byte holds four columns,
// a shuffle looks up their count, and the counts add up in bytes.
func (x avx) nibbleCounts() arithmetic {
	table := avxConstants("nibbleCounts", operand.String("\x00\x01\x01\x02\x01\x02\x02\x03\x01\x02\x02\x03\x02\x03\x03\x04"))
	var counts vector
	return arithmetic{
		inMemory: true,
		setUp: func() {
			counts = x.newVector()
			build.VBROADCASTI128(table, counts)
		},
		step: func(sum vector, a, b value) {
			common := x.fresh(build.VANDPS, b, a)
			build.VPSHUFB(common, counts, common)
			build.VPADDB(common, sum, sum)
		},
		finish: func(sum vector) {
			build.VPMADDUBSW(x.pattern(0x01010101), sum, sum)
			build.VPMADDWD(x.pattern(0x00010001), sum, sum)
		},
	}
}

func (n neon) narrowTiles() {
	t := &target{shape: n.shape, machine: n}
	t.onesList()
	// The counts add up in 16 bits, which gain at most 16 from each word.
	t.narrowTile("Bit", arithmetic{
		step:   func(sum vector, a, b value) { n.encode(addBytePairs, sum, n.fresh(countBits, t.and(a, b))) },
		finish: func(sum vector) { n.encode(sumHalfPairs, sum, sum) },
	})
	t.narrowTile("Byte", arithmetic{
		factor: n.factor,
		step:   func(sum vector, a, b value) { n.encode(dotBytesByLane, sum, b, a) },
	})
	// Without UDOT a word holds two bytes, whose products fit in its halves.
	t.narrowTile("Half", arithmetic{
		step: func(sum vector, a, b value) { n.encode(addHalfPairs, sum, n.fresh(multiplyHalves, a, b)) },
	})
}
