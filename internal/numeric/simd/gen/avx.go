package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
)

var (
	avx2Shape   = shape{prefix: "avx2", bytes: 32, registers: 16, unroll: 2, chains: 1, peakChains: 12, flushes: true}
	avx512Shape = shape{prefix: "avx512", bytes: 64, registers: 32, unroll: 4, chains: 1, peakChains: 12, flushes: true}
)

// avx is the machine for AVX2 and AVX-512. It writes into avo's global file.
type avx struct {
	shape
	*avxRoutine
}

type avxRoutine struct {
	labels
	mxcsr *memory // where it saved the control register
}

func (x avx) wide() bool              { return x.bytes == 64 }
func (x avx) reshape(s shape) machine { return avx{s, x.avxRoutine} }

func (x avx) enter(name, signature string) {
	build.TEXT(name, attr.NOSPLIT, signature)
	build.Pragma("noescape")
	*x.avxRoutine = avxRoutine{}
}

// flushSubnormals sets FTZ and DAZ, as subnormals can be many times slower.
func (x avx) flushSubnormals() {
	saved, changed, bits := build.AllocLocal(4), build.AllocLocal(4), build.GP32()
	build.VSTMXCSR(saved)
	build.MOVL(saved, bits)
	build.ORL(operand.U32(0x8040), bits)
	build.MOVL(bits, changed)
	build.VLDMXCSR(changed)
	x.mxcsr = &saved
}

func (x avx) leave() {
	if x.mxcsr != nil {
		build.VLDMXCSR(*x.mxcsr)
	}
	build.VZEROUPPER()
	build.RET()
}

func (avx) place(l label) { build.Label(string(l)) }

// A loop that fills every pipe can lose a fifth of its speed by where it starts.
func (avx) align() {
	build.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []value{operand.U8(64)}})
}

func (avx) jumpIf(below bool, i word, n value, to label) {
	build.CMPQ(i, n)
	choose(below, build.JL, build.JGE)(to)
}

func (avx) jumpUnless(flag memory, to label) {
	build.CMPB(flag, operand.U8(0))
	build.JE(to)
}

func (x avx) eachBit(bits word, always, ifSet func()) {
	bit, next, done := x.newWord(), x.newLabel(), x.newLabel()
	build.BSRQ(bits, bit)
	x.place(next)
	build.DECQ(bit)
	build.JS(done)
	always()
	build.BTQ(bit, bits)
	build.JCC(next)
	ifSet()
	build.JMP(next)
	x.place(done)
}

func (x avx) jumpIfOutside(values group, lo, hi vector, result, i word, to label) {
	const notGreaterOrEqual, notLessOrEqual = 0x19, 0x16
	either := choose(x.wide(), func(a, b value) { build.KORW(a, b, b) }, func(a, b value) { build.VORPS(a, b, b) })
	var outside value
	for _, v := range values {
		lanes := x.compareBy(notGreaterOrEqual, v, lo)
		either(x.compareBy(notLessOrEqual, v, hi), lanes)
		if outside != nil {
			either(outside, lanes)
		}
		outside = lanes
	}
	choose(x.wide(), build.KORTESTW, build.VPTEST)(outside, outside)
	build.CMOVQNE(i, result)
	build.JNE(to)
}

func (avx) newWord() word { return build.GP64() }

func (avx) compute(op wordOp, to, by value) {
	switch op {
	case setZero:
		build.XORQ(to, to)
	case decrement:
		build.DECQ(to)
	case times:
		build.IMUL3Q(by, to, to)
	case setUint32:
		build.MOVLQZX(by, to)
	default:
		map[wordOp]func(by, to value){set: build.MOVQ, setAddress: build.LEAQ, plus: build.ADDQ, minus: build.SUBQ, mask: build.ANDQ}[op](by, to)
	}
}

// An avxInstruction takes its operands in the assembler's order, with the destination last.
type avxInstruction = func(...value)

const toNearest = operand.U8(8)

// avxOps holds each operation's instructions for float32 and float64.
var avxOps = map[vectorOp][2]avxInstruction{
	move:          {build.VMOVUPS, build.VMOVUPD},
	add:           {build.VADDPS, build.VADDPD},
	subtract:      {build.VSUBPS, build.VSUBPD},
	multiply:      {build.VMULPS, build.VMULPD},
	divide:        {build.VDIVPS, build.VDIVPD},
	multiplyAdd:   {build.VFMADD231PS, build.VFMADD231PD},
	squareRoot:    {build.VSQRTPS, build.VSQRTPD},
	round:         {func(o ...value) { build.VROUNDPS(toNearest, o[0], o[1]) }, func(o ...value) { build.VROUNDPD(toNearest, o[0], o[1]) }},
	larger:        {build.VMAXPS, build.VMAXPD},
	smaller:       {build.VMINPS, build.VMINPD},
	largerNumber:  {build.VMAXPS, build.VMAXPD},
	smallerNumber: {build.VMINPS, build.VMINPD},
	and:           {build.VANDPS, build.VANDPD},
	notAnd:        {build.VANDNPS, build.VANDNPD},
	or:            {build.VORPS, build.VORPD},
	addBits:       {build.VPADDD, build.VPADDQ},
	subtractBits:  {build.VPSUBD, build.VPSUBQ},
	shiftLeft:     {build.VPSLLD, build.VPSLLQ},
	shiftRight:    {build.VPSRLD, build.VPSRLQ},
	fromSingles:   {nil, build.VCVTPS2PD},
	fromIntegers:  {build.VCVTDQ2PS, build.VCVTDQ2PD},
	zipLow:        {build.VUNPCKLPS, build.VUNPCKLPD},
	zipHigh:       {build.VUNPCKHPS, build.VUNPCKHPD},

	// AVX-512 only.
	fractional:       {withImmediate(build.VREDUCEPS, toNearest), withImmediate(build.VREDUCEPD, toNearest)},
	fineFractional:   {nil, withImmediate(build.VREDUCEPD, 4<<4|toNearest)},
	pick:             {nil, build.VPERMI2PD},
	timesPower:       {build.VSCALEFPS, build.VSCALEFPD},
	inverseRoot:      {build.VRSQRT14PS, build.VRSQRT14PD},
	multiplySubtract: {build.VFMSUB231PS, build.VFMSUB231PD},
}

func withImmediate(f avxInstruction, immediate operand.U8) avxInstruction {
	return func(operands ...value) { f(append([]value{immediate}, operands...)...) }
}

func (x avx) instruction(op vectorOp) avxInstruction { return avxOps[op][choose(x.double, 1, 0)] }
func (x avx) has(op vectorOp) bool                   { return op < optional || x.wide() && x.instruction(op) != nil }
func (x avx) newVector() vector                      { return choose(x.wide(), build.ZMM, build.YMM)() }

func (x avx) apply(op vectorOp, to vector, sources ...value) {
	if op == fromBytes {
		integers := choose(x.double, x.lowerHalf(to), value(to))
		build.VPMOVZXBD(sources[0], integers)
		op, sources = fromIntegers, []value{integers}
	}
	operands := append([]value{to}, sources...)
	slices.Reverse(operands)
	x.instruction(op)(operands...)
}

// fresh emits an instruction into a new register.
func (x avx) fresh(f avxInstruction, sources ...value) vector {
	v := x.newVector()
	f(append(sources, v)...)
	return v
}

func (x avx) zero() vector {
	v := x.newVector()
	build.VXORPS(v, v, v)
	return v
}

func (x avx) store(to memory, v vector) { x.instruction(move)(v, to) }

func (avx) prefetch(line memory) { build.PREFETCHT1(line) }

func (x avx) lowerHalf(v vector) value { return choose(x.wide(), v.AsY(), v.AsX()) }

func (x avx) storeSingles(to memory, v vector) {
	choose(x.wide(), build.VCVTPD2PS, build.VCVTPD2PSY)(v, x.lowerHalf(v))
	build.VMOVUPS(x.lowerHalf(v), to)
}

func (x avx) loadPart(v vector, part int, from memory) {
	switch {
	case part == 0:
		choose(x.wide(), func(from, v value) { build.VBROADCASTF32X4(from, v) }, build.VBROADCASTF128)(from, v)
	case x.wide():
		build.VINSERTF32X4(operand.U8(part), from, v, v)
	default:
		build.VINSERTF128(operand.U8(part), from, v, v)
	}
}

func (x avx) scale(v, a vector, b value) vector {
	choose(x.double, build.VFMADD213PD, build.VFMADD213PS)(b, a, v)
	return v
}

func (x avx) compare(p predicate, a, b vector) value {
	return x.compareBy([]operand.U8{less: 0x11, equal: 0x00}[p], a, b)
}

// compareBy returns the lanes that satisfy a predicate of VCMP, in a mask or a vector register.
func (x avx) compareBy(code operand.U8, a, b vector) value {
	var lanes value = build.K()
	if !x.wide() {
		lanes = x.newVector()
	}
	choose(x.double, build.VCMPPD, build.VCMPPS)(code, b, a, lanes)
	return lanes
}

func (x avx) replace(v vector, lanes value, with vector) {
	if x.wide() {
		x.instruction(move)(with, lanes, v)
	} else {
		choose(x.double, build.VBLENDVPD, build.VBLENDVPS)(lanes, with, v, v)
	}
}

func (x avx) tagger() func(v, index vector) {
	if !x.wide() {
		return func(v, index vector) { build.VPBLENDW(choose[operand.U8](x.double, 0x11, 0x55), index, v, v) }
	}
	keep := x.pattern(choose[uint64](x.double, 1<<64-1<<indexBits, 1<<32-1<<indexBits))
	return func(v, index vector) { build.VPTERNLOGQ(operand.U8(0xEA), index, keep, v) }
}

func (x avx) broadcast(from memory) vector {
	return x.fresh(choose(x.double, build.VBROADCASTSD, build.VBROADCASTSS), from)
}

func (x avx) factor(from memory) value { return x.broadcast(from) }
func (x avx) addend(bits uint64) value { return x.pattern(bits) }

var avxData = map[string]memory{}

// avxConstants returns the address of named data, which it defines on first use.
func avxConstants(name string, values ...operand.Constant) memory {
	if _, ok := avxData[name]; !ok {
		avxData[name] = build.GLOBL(name, build.RODATA|build.NOPTR)
		for i, v := range values {
			build.DATA(i*v.Bytes(), v)
		}
	}
	return avxData[name]
}

func (x avx) pattern(bits uint64) vector {
	name := fmt.Sprintf("c%0*x", 2*x.size(), bits)
	return x.broadcast(avxConstants(name, choose[operand.Constant](x.double, operand.U64(bits), operand.U32(bits))))
}

// avxTable is [avxConstants] for the lanes of a vector.
func avxTable(name string, lanes [8]uint64) memory {
	values := make([]operand.Constant, len(lanes))
	for i, bits := range lanes {
		values[i] = operand.U64(bits)
	}
	return avxConstants(name, values...)
}

func (x avx) laneNumbers() vector {
	var table [8]uint64
	for i := range uint64(len(table)) {
		table[i] = x.laneNumber(i)
	}
	return x.fresh(build.VMOVUPD, avxTable("laneNumbers"+choose(x.double, "64", "32"), table))
}

func (x avx) reduce(op vectorOp, v vector) value {
	// With every operand a view of a full register, the allocator sees their true lifetimes.
	combine, other := x.instruction(op), x.newVector()
	if x.wide() {
		build.VEXTRACTF64X4(operand.U8(1), v, other.AsY())
		combine(other.AsY(), v.AsY(), v.AsY())
	}
	build.VEXTRACTF128(operand.U8(1), v.AsY(), other.AsX())
	combine(other.AsX(), v.AsX(), v.AsX())
	build.VUNPCKHPD(v.AsX(), v.AsX(), other.AsX())
	combine(other.AsX(), v.AsX(), v.AsX())
	if !x.double {
		build.VMOVSHDUP(v.AsX(), other.AsX())
		combine(other.AsX(), v.AsX(), v.AsX())
	}
	return v.AsX()
}

func (x avx) storeLowest(to memory, v value, accumulate bool) {
	if accumulate {
		choose(x.double, build.VADDSD, build.VADDSS)(to, v, v)
	}
	choose(x.double, build.VMOVSD, build.VMOVSS)(v, to)
}

func (x avx) lowestBits(v value) word {
	bits := x.newWord()
	build.VMOVQ(v, bits)
	return bits
}
