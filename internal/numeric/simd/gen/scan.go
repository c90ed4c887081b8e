package main

import "github.com/mmcloughlin/avo/operand"

// indexBits is how many low bits of a float64 a scan overwrites with the entry's index,
// so that one minimum or maximum finds both the value and its place.
const indexBits = 16

// scanBlock is simd.ScanBlock.
const scanBlock = 16

// A tagger writes indices into the low bits of successive vectors.
type tagger struct {
	d           *target
	index, step vector
	write       func(v, index vector)
}

func newTagger(d *target) tagger {
	return tagger{d, d.laneNumbers(), d.pattern(uint64(d.lanes())), d.tagger()}
}

func (g tagger) tag(v vector) vector {
	g.write(v, g.index)
	g.d.apply(addBits, g.index, g.index, g.step)
	return v
}

// result stores the index in the best lane of a group.
func (g tagger) result(best vectorOp, v group) {
	index := g.d.lowestBits(g.d.reduce(best, g.d.fold(best, v)))
	g.d.compute(mask, index, operand.U32(1<<indexBits-1))
	g.d.compute(set, g.d.result("index"), index)
}

func (t *target) scans() {
	t.stepScan()
	t.partnerScan()
}

func (t *target) scanChains() int { return max(2, t.chains) }

func (t *target) stepScan() {
	t.begin("Step", "func(grad, barrier []float64, ki, kj []T, delta float64) (index int)")
	d := t.doubles()
	grad, barrier, ki, kj, delta := t.base("grad"), t.base("barrier"), t.base("ki"), t.base("kj"), d.scalar("delta")
	// The low bits of the starting value spell index 0, which is the result if no entry is below it.
	tags, least := newTagger(d), several(t.scanChains(), func(int) vector { return d.constant(0x1p1023) })
	d.loop(t.length("grad"), scanBlock, func(i word) {
		for v := range scanBlock / d.lanes() {
			g := d.scale(d.sub(t.widened(ki, i, v), t.widened(kj, i, v)), delta, d.at(grad, i, v))
			d.store(d.at(grad, i, v), g)
			d.apply(smallerNumber, least[v%len(least)], tags.tag(d.add(g, d.at(barrier, i, v))), least[v%len(least)])
		}
	})
	tags.result(smallerNumber, least)
	t.leave()
}

func (t *target) partnerScan() {
	t.begin("Partner", "func(grad, barrier, diagonal []float64, ki []T, gi, kii, floor float64) (index int, gap float64)")
	d := t.doubles()
	grad, barrier, diagonal, ki := t.base("grad"), t.base("barrier"), t.base("diagonal"), t.base("ki")
	gi, kii, floor, minusTwo, zero := d.scalar("gi"), d.scalar("kii"), d.scalar("floor"), d.constant(-2), d.zero()
	// Negating the exponent and the mantissa of x together gives from 1 to 9/8 times 1/x.
	twoOnes := d.pattern(2 * d.bits(1))
	tags, best, gap := newTagger(d), d.zeros(t.scanChains()), d.zero()
	d.loop(t.length("grad"), len(best)*d.lanes(), func(i word) {
		for v := range best {
			rise := d.do(largerNumber, d.sub(d.sub(d.load(d.at(grad, i, v)), gi), d.at(barrier, i, v)), zero)
			d.apply(largerNumber, gap, rise, gap)
			curvature := d.do(largerNumber, d.scale(t.widened(ki, i, v), minusTwo, d.add(kii, d.at(diagonal, i, v))), floor)
			step := d.mul(rise, d.do(subtractBits, twoOnes, curvature))
			d.apply(largerNumber, best[v], tags.tag(d.mul(rise, step)), best[v])
		}
	})
	tags.result(largerNumber, best)
	d.storeLowest(t.result("gap"), d.reduce(largerNumber, gap), false)
	t.leave()
}
