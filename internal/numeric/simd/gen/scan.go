package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// indexBits is how many low bits of a float a scan overwrites with the entry's index,
// so that one minimum or maximum finds both the value and its place.
const indexBits = 16

// scanBlock is simd.ScanBlock.
const scanBlock = 16

// A tagger writes indices into the low bits of successive vectors.
type tagger struct {
	t           *target
	index, step vector
	write       func(v, index vector)
}

func newTagger(t *target) tagger {
	return tagger{t, t.laneNumbers(), t.pattern(uint64(t.lanes())), t.tagger()}
}

func (g tagger) tag(v vector) vector {
	g.write(v, g.index)
	g.t.apply(addBits, g.index, g.index, g.step)
	return v
}

// result stores the index in the best lane of a group.
func (g tagger) result(best vectorOp, v group) {
	index := g.t.lowestBits(g.t.reduce(best, g.t.fold(best, v)))
	g.t.compute(mask, index, operand.U32(1<<indexBits-1))
	g.t.compute(set, g.t.result("index"), index)
}

func (t *target) scans() {
	t.stepScan()
	t.partnerScan()
}

func (t *target) scanChains() int { return min(max(2, t.chains), scanBlock/t.lanes()) }

func (t *target) stepScan() {
	t.begin("Step", "func(grad, barrier, ki, kj []T, delta T) (index int)")
	grad, barrier, ki, kj, delta := t.base("grad"), t.base("barrier"), t.base("ki"), t.base("kj"), t.scalar("delta")
	// The low bits of the starting value spell index 0, which is the result if no entry is below it.
	tags, least := newTagger(t), several(t.scanChains(), func(int) vector { return t.constant(math.Ldexp(1, int(t.bias()))) })
	t.loop(t.length("grad"), scanBlock, func(i word) {
		for v := range scanBlock / t.lanes() {
			g := t.scale(t.sub(t.load(t.at(ki, i, v)), t.at(kj, i, v)), delta, t.at(grad, i, v))
			t.store(t.at(grad, i, v), g)
			t.apply(smallerNumber, least[v%len(least)], tags.tag(t.add(g, t.at(barrier, i, v))), least[v%len(least)])
		}
	})
	tags.result(smallerNumber, least)
	t.leave()
}

func (t *target) partnerScan() {
	t.begin("Partner", "func(grad, barrier, diagonal, ki []T, gi, kii, floor T) (index int, gap T)")
	grad, barrier, diagonal, ki := t.base("grad"), t.base("barrier"), t.base("diagonal"), t.base("ki")
	gi, kii, floor, minusTwo, zero := t.scalar("gi"), t.scalar("kii"), t.scalar("floor"), t.constant(-2), t.zero()
	// Negating the exponent and the mantissa of x together gives from 1 to 9/8 times 1/x.
	twoOnes := t.pattern(2 * t.bits(1))
	tags, best, gap := newTagger(t), t.zeros(t.scanChains()), t.zero()
	t.loop(t.length("grad"), len(best)*t.lanes(), func(i word) {
		for v := range best {
			rise := t.do(largerNumber, t.sub(t.sub(t.load(t.at(grad, i, v)), gi), t.at(barrier, i, v)), zero)
			t.apply(largerNumber, gap, rise, gap)
			curvature := t.do(largerNumber, t.scale(t.load(t.at(ki, i, v)), minusTwo, t.add(kii, t.at(diagonal, i, v))), floor)
			step := t.mul(rise, t.do(subtractBits, twoOnes, curvature))
			t.apply(largerNumber, best[v], tags.tag(t.mul(rise, step)), best[v])
		}
	})
	tags.result(largerNumber, best)
	t.storeLowest(t.result("gap"), t.reduce(largerNumber, gap), false)
	t.leave()
}
