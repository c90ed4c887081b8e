package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/operand"
)

// A tile takes 24 of the 32 registers, and one step of it has 24 multiply-adds to 10 loads.
// Sums and searches take four vectors a turn, since a vector holds only two float64s.
//
// Nothing flushes subnormals: arm64 cores take them in hardware, whereas writing FPCR
// on the way in and out of every call would stall the pipeline.
var neonShape = shape{prefix: "neon", bytes: 16, registers: 32, unroll: 4, chains: 4, peakChains: 24}

// neon is the machine for arm64. Apart from UDOT it keeps to Armv8.0.
type neon struct {
	shape
	*assembler
}

// A lane is a register of which only the lowest lane counts.
type lane struct{ vector }

func (n neon) reshape(s shape) machine { return neon{s, n.assembler} }
func (neon) flushSubnormals()          {}
func (neon) align()                    {}
func (neon) prefetch(memory)           {}

func (n neon) jumpIf(below bool, i word, bound value, to label) {
	if _, ok := bound.(memory); ok {
		loaded := n.newWord()
		n.compute(set, loaded, bound)
		bound = loaded
	}
	n.emit("CMP R{1}, R{0}", i, bound)
	n.jump(choose(below, "BLT", "BGE"), to)
}

func (n neon) jumpUnless(flag memory, to label) {
	w := n.newWord()
	n.access("MOVBU @, R{0}", w, flag, 1)
	n.jump("CBZ R{0},", to, w)
}

func (n neon) eachBit(x word, always, ifSet func()) {
	bit, next, done := n.newWord(), n.newLabel(), n.newLabel()
	n.emit("CLZ R{1}, R{0}", bit, x)
	top := n.newWord()
	n.emit("MOVD $(-1<<63), R{0}", top)
	n.emit("LSR R{0}, R{1}, R{0}", bit, top)
	n.place(next)
	n.emit("LSR $1, R{0}", bit)
	n.jump("CBZ R{0},", done, bit)
	always()
	n.emit("TST R{0}, R{1}", bit, x)
	n.jump("BEQ", next)
	ifSet()
	n.jump("B", next)
	n.place(done)
}

func (n neon) jumpIfOutside(x group, lo, hi vector, result, i word, to label) {
	inside := several(len(x), func(v int) vector {
		return n.fresh(neonOps[and], n.fresh(greaterOrEqual, x[v], lo), n.fresh(greaterOrEqual, hi, x[v]))
	})
	for _, more := range inside[1:] {
		n.apply(and, inside[0], inside[0], more)
	}
	n.emit("CMP $0, R{0}", n.lowestBits(n.fresh(leastWord, inside[0])))
	n.emit("CSEL EQ, R{1}, R{0}, R{0}", result, i)
	n.jump("BEQ", to)
}

func (n neon) compute(op wordOp, to, by value) {
	defer n.forgetAddresses()
	if m, ok := to.(memory); ok {
		n.access("MOVD R{0}, @", by, m, 8)
		return
	}
	text := [...]string{set: "MOVD", setZero: "MOVD ZR", decrement: "SUB $1", plus: "ADD", minus: "SUB", times: "MUL", mask: "AND"}[op]
	switch by := by.(type) {
	case nil:
		n.emit(text+", R{0}", to)
	case memory:
		switch op {
		case setAddress:
			n.addIndex(to, by)
		case setUint32:
			n.access("MOVWU @, R{0}", to, by, 4)
		default:
			n.access("MOVD @, R{0}", to, by, 8)
		}
	case operand.Constant:
		if op == times {
			factor := n.newWord()
			n.compute(set, factor, by)
			n.compute(times, to, factor)
		} else {
			n.emit(fmt.Sprintf("%s $%d, R{0}", text, by), to)
		}
	default:
		n.emit(text+" R{1}, R{0}", to, by)
	}
}

// loadBytes fills the low bytes of a register.
func (n neon) loadBytes(to vector, from memory, size int) vector {
	n.access(floatMove(size)+" @, F{0}", to, from, size)
	return to
}

func floatMove(size int) string { return map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}[size] }

// encode emits an instruction, after loading the operands that are in memory.
func (n neon) encode(e encoding, operands ...value) {
	for i, o := range operands {
		if m, ok := o.(memory); ok {
			operands[i] = n.loadBytes(n.newVector(), m, n.bytes)
		}
	}
	if n.double && strings.Contains(e.text, ".T") {
		e.bits |= 1 << 22
	}
	e.text = strings.NewReplacer(".T", choose(n.double, ".2d", ".4s"), ".E", choose(n.double, ".d", ".s")).Replace(e.text)
	n.emitEncoded(e, operands...)
}

// fresh emits an instruction into a new register.
func (n neon) fresh(e encoding, sources ...value) vector {
	v := n.newVector()
	n.encode(e, append([]value{v}, sources...)...)
	return v
}

func (n neon) zero() vector { return n.fresh(clearVector) }

func (neon) has(op vectorOp) bool { return op < optional || neonOps[op].bits != 0 }

func (n neon) apply(op vectorOp, to vector, sources ...value) {
	a, e := sources[0], neonOps[op]
	from, inMemory := a.(memory)
	_, byLane := a.(lane)
	switch {
	case op == move && inMemory:
		n.loadBytes(to, from, n.bytes)
	case op == move:
		n.emit(vectorCopy, to, a)
	case op == shiftLeft || op == shiftRight:
		name, lanes := choose(op == shiftLeft, "VSHL", "VUSHR"), n.arrangement()
		n.emit(fmt.Sprintf("%s $%d, V{1}.%s, V{0}.%[3]s", name, sources[1], lanes), to, a)
	case op == multiplyAdd && byLane:
		n.encode(multiplyAddByLane, to, sources[1], a)
	case op == fromSingles:
		n.encode(e, to, n.loadBytes(n.newVector(), from, 8))
	case op == fromBytes:
		// No load of a vector register takes two bytes, so an integer register passes them on.
		bytes := n.newWord()
		n.access(choose(n.double, "MOVHU", "MOVWU")+" @, R{0}", bytes, from, n.lanes())
		n.emit("FMOVD R{1}, F{0}", to, bytes)
		for _, widen := range []string{"B8, V{0}.H8", "H4, V{0}.S4", "S2, V{0}.D2"}[:choose(n.double, 3, 2)] {
			n.emit("VUXTL V{0}."+widen, to)
		}
		n.encode(neonOps[fromIntegers], to, to)
	case op == fromIntegers && n.double:
		n.encode(e, to, n.fresh(widenIntegers, n.loadBytes(n.newVector(), from, 8)))
	default:
		n.encode(e, append([]value{to}, sources...)...)
	}
}

// arrangement names the lanes of a vector for Go's assembler.
func (n neon) arrangement() string { return choose(n.double, "D2", "S4") }

func (n neon) store(to memory, v vector) { n.access("FMOVQ F{0}, @", v, to, n.bytes) }

func (n neon) storeSingles(to memory, v vector) {
	n.access("FMOVD F{0}, @", n.fresh(toSingles, v), to, 8)
}

func (n neon) loadPart(v vector, _ int, from memory) { n.loadBytes(v, from, n.bytes) }

// scale starts from a copy of b, since FMLA overwrites its addend.
func (n neon) scale(x, a vector, b value) vector {
	sum := n.newVector()
	n.apply(move, sum, b)
	n.apply(multiplyAdd, sum, x, a)
	return sum
}

func (n neon) compare(p predicate, a, b vector) value  { return n.fresh(neonPredicates[p], a, b) }
func (n neon) replace(v vector, lanes value, x vector) { n.encode(insertWhere, v, x, lanes) }

func (n neon) tagger() func(v, index vector) {
	low := n.pattern(1<<indexBits - 1)
	return func(v, index vector) { n.replace(v, low, index) }
}

func (n neon) broadcast(from memory) vector {
	v, lanes := n.loadBytes(n.newVector(), from, n.size()), n.arrangement()
	n.emit(fmt.Sprintf("VDUP V{0}.%c[0], V{0}.%s", lanes[0], lanes), v)
	return v
}

// factor leaves the copying to a by-lane multiplication, so that it takes no turn of a vector pipe.
func (n neon) factor(from memory) value { return lane{n.loadBytes(n.newVector(), from, n.size())} }

// addend stays in memory, so that scale's copy is a load, which takes no turn of a vector pipe.
func (n neon) addend(bits uint64) value {
	if !n.double {
		bits |= bits << 32
	}
	return n.pooled(bits, bits)
}

func (n neon) pattern(bits uint64) vector {
	return n.loadBytes(n.newVector(), n.addend(bits).(memory), n.bytes)
}

func (n neon) laneNumbers() vector {
	return n.loadBytes(n.newVector(), n.pooled(n.laneNumber(0), n.laneNumber(1)), n.bytes)
}

func (n neon) reduce(op vectorOp, v vector) value {
	for left := n.lanes(); left > 1; left /= 2 {
		n.encode(neonPairs[op], v, v, v)
	}
	return v
}

func (n neon) storeLowest(to memory, v value, accumulate bool) {
	if accumulate {
		n.emit(choose(n.double, "FADDD", "FADDS")+" F{1}, F{0}", v, n.loadBytes(n.newVector(), to, n.size()))
	}
	n.access(floatMove(n.size())+" F{0}, @", v, to, n.size())
}

func (n neon) lowestBits(v value) word {
	bits := n.newWord()
	n.emit("FMOVD F{1}, R{0}", bits, v)
	return bits
}
