package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
)

// A target is what the routines are described in: a machine, and the idioms built from its instructions.
type target struct {
	shape
	machine
	table     *strings.Builder   // the fields of its simd.Routines
	signature *gotypes.Signature // of the current routine
}

// as returns the target of the same instruction set and routine for a type of float.
func (t target) as(double bool) *target {
	t.double = double
	t.machine = t.reshape(t.shape)
	return &t
}

func (t *target) doubles() *target { return t.as(true) }

func (t *target) name(routine string) string {
	return t.prefix + routine + choose(t.double, "F64", "F32")
}

// begin starts the routine for a field of simd.Routines. In its signature, T stands for the float type.
func (t *target) begin(field, signature string) {
	t.text(t.name(field), signature)
	fmt.Fprintf(t.table, "%s: %s,\n", field, t.name(field))
}

func (t *target) text(name, signature string) {
	signature = strings.ReplaceAll(signature, "T", t.float())
	t.signature = must(gotypes.ParseSignature(signature))
	t.enter(name, signature)
}

// loop emits body for i = 0, step, 2·step, … while i < n.
func (t *target) loop(n value, step int, body func(i word)) { t.loopAfter(func() {}, n, step, body) }

// hotLoop is loop for the innermost one of a routine that is bound by arithmetic.
func (t *target) hotLoop(n value, step int, body func(i word)) { t.loopAfter(t.align, n, step, body) }

func (t *target) loopAfter(start func(), n value, step int, body func(i word)) {
	i, top, done := t.newWord(), t.newLabel(), t.newLabel()
	t.compute(setZero, i, nil)
	t.jumpIf(false, i, n, done)
	start()
	t.place(top)
	body(i)
	t.compute(plus, i, operand.U32(step))
	t.jumpIf(true, i, n, top)
	t.place(done)
}

func address(c gotypes.Component) memory { return must(c.Resolve()).Addr }

func (t *target) parameter(name string) gotypes.Component { return t.signature.Params().Lookup(name) }
func (t *target) result(name string) memory               { return address(t.signature.Results().Lookup(name)) }

// word copies an integer into a new register.
func (t *target) word(from value) word {
	w := t.newWord()
	t.compute(set, w, from)
	return w
}

func (t *target) integer(name string) word { return t.word(address(t.parameter(name))) }
func (t *target) base(name string) word    { return t.word(address(t.parameter(name).Base())) }
func (t *target) length(name string) word  { return t.word(address(t.parameter(name).Len())) }

// rowStarts loads the addresses of the first slices in a parameter that points to an array of them.
func (t *target) rowStarts(name string, count int) []word {
	array, starts := t.parameter(name).Dereference(t.integer(name)), make([]word, count)
	for r := range starts {
		starts[r] = t.word(address(array.Index(r).Base()))
	}
	return starts
}

// scalar broadcasts a parameter.
func (t *target) scalar(name string) vector { return t.broadcast(address(t.parameter(name))) }

// at addresses the vector that starts at element i of an array, or a later one.
func (t *target) at(array, i word, vector int) memory {
	return memory{Base: array, Index: i, Scale: uint8(t.size()), Disp: vector * t.bytes}
}

// advance moves a pointer on by n elements.
func (t *target) advance(array, n word) { t.compute(setAddress, array, t.at(array, n, 0)) }

// do applies an operation into a new register.
func (t *target) do(op vectorOp, sources ...value) vector {
	v := t.newVector()
	t.apply(op, v, sources...)
	return v
}

func (t *target) load(from value) vector { return t.do(move, from) }
func (t *target) add(a, b value) vector  { return t.do(add, a, b) }
func (t *target) sub(a, b value) vector  { return t.do(subtract, a, b) }
func (t *target) mul(a, b value) vector  { return t.do(multiply, a, b) }
func (t *target) div(a, b value) vector  { return t.do(divide, a, b) }
func (t *target) and(a, b value) vector  { return t.do(and, a, b) }
func (t *target) or(a, b value) vector   { return t.do(or, a, b) }

// accumulate sets sum += a·b.
func (t *target) accumulate(sum vector, a, b value) { t.apply(multiplyAdd, sum, a, b) }

// widened loads as many floats as a vector holds float64s, from element i on, and converts them.
func (t *target) widened(array, i word, vector int) vector {
	d := t.doubles()
	return d.do(choose(t.double, move, fromSingles), t.at(array, i, 0).Offset(vector*d.lanes()*t.size()))
}

func (t *target) bits(v float64) uint64 {
	return choose(t.double, math.Float64bits(v), uint64(math.Float32bits(float32(v))))
}

func (t *target) constant(v float64) vector { return t.pattern(t.bits(v)) }

// A group is the vectors that one turn of a loop works on.
type group = []vector

func several(n int, f func(v int) vector) group {
	g := make(group, n)
	for v := range g {
		g[v] = f(v)
	}
	return g
}

func (t *target) zeros(n int) group               { return several(n, func(int) vector { return t.zero() }) }
func (t *target) each(f func(v int) vector) group { return several(t.unroll, f) }

// with applies a binary operation to each vector of a group and one more operand.
func (t *target) with(op vectorOp, x group, y value) group {
	return t.each(func(v int) vector { return t.do(op, x[v], y) })
}

func (t *target) pairwise(op vectorOp, x, y group) group {
	return t.each(func(v int) vector { return t.do(op, x[v], y[v]) })
}

// fold combines the vectors of a group in a balanced tree.
func (t *target) fold(op vectorOp, x group) vector {
	if len(x) == 1 {
		return x[0]
	}
	return t.do(op, t.fold(op, x[:len(x)/2]), t.fold(op, x[len(x)/2:]))
}
