package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Both back ends name their operands with avo's types: virtual registers, addresses and constants.
type (
	word   = reg.Register // a 64-bit integer or a pointer
	vector = reg.VecVirtual
	value  = operand.Op // a register, or where it lies in memory
	memory = operand.Mem
	label  = operand.LabelRef
)

// A shape is the dimensions of one instruction set's routines for one type of float.
type shape struct {
	prefix     string // of the routines' names
	bytes      int    // in a vector
	registers  int    // for vectors
	unroll     int    // vectors across a panel, and in one turn of an elementwise loop
	chains     int    // vectors that one turn of a sum or a search takes from each row
	peakChains int    // independent multiply-adds that keep every pipe busy
	flushes    bool   // whether flushSubnormals does anything
	double     bool
}

func (s shape) float() string { return choose(s.double, "float64", "float32") }
func (s shape) size() int     { return choose(s.double, 8, 4) }
func (s shape) lanes() int    { return s.bytes / s.size() }

// partBytes is the size of the parts of a vector, within which shuffles are cheap.
const partBytes = 16

// laneNumber returns 64 bits of the sequence 0, 1, … in integers of the float's size.
func (s shape) laneNumber(i uint64) uint64 { return choose(s.double, i, (2*i+1)<<32|2*i) }

// A machine emits the instructions of one instruction set for one type of float.
// Destinations come first.
type machine interface {
	// reshape returns a machine for another type of float, which writes into the same routine.
	reshape(s shape) machine

	enter(name, signature string)
	// flushSubnormals has subnormal operands and results taken as zero until leave, if they are slow.
	flushSubnormals()
	leave()

	newLabel() label
	place(l label)
	// align starts the next instruction on a cache line, where that matters.
	align()
	// jumpIf jumps if whether i < n is as given.
	jumpIf(below bool, i word, n value, to label)
	jumpUnless(flag memory, to label)
	// eachBit runs always for each bit of x below its highest, from the top, and then ifSet if the bit is set.
	eachBit(x word, always, ifSet func())
	// jumpIfOutside sets result to i and jumps if a lane is NaN or outside [lo, hi].
	jumpIfOutside(x group, lo, hi vector, result, i word, to label)

	newWord() word
	compute(op wordOp, to, by value)

	newVector() vector
	zero() vector
	// has reports whether the machine has an operation. All have those before optional.
	has(op vectorOp) bool
	apply(op vectorOp, to vector, sources ...value)
	store(to memory, v vector)
	// prefetch asks for a cache line, at any address, where that is known to help.
	prefetch(line memory)
	// storeSingles rounds the float64s of v, which it may overwrite, and stores half a vector.
	storeSingles(to memory, v vector)
	// loadPart fills one part of a vector. The first part comes before the others.
	loadPart(v vector, part int, from memory)
	// scale returns x·a + b, and may overwrite x.
	scale(x, a vector, b value) vector
	// compare returns a mask for replace.
	compare(p predicate, a, b vector) value
	// replace sets v to x in the lanes of mask.
	replace(v vector, mask value, x vector)

	// tagger returns a function that overwrites the lowest indexBits of each float of v with those of an index.
	tagger() func(v, index vector)

	broadcast(from memory) vector
	// factor is broadcast for the first source of a multiplyAdd.
	factor(from memory) value
	// pattern broadcasts a bit pattern of the float's size.
	pattern(bits uint64) vector
	// addend is pattern for the last operand of scale, or the source of a move.
	addend(bits uint64) value
	// laneNumbers returns 0, 1, … as integers of the float's size.
	laneNumbers() vector

	// reduce combines the lanes of v, which it may overwrite, into the lowest lane of its result.
	reduce(op vectorOp, v vector) value
	storeLowest(to memory, v value, accumulate bool)
	lowestBits(v value) word
}

// A wordOp changes an integer by an operand.
type wordOp int

const (
	set        wordOp = iota
	setUint32         // to the 32 bits at the operand
	setZero           // has no operand
	setAddress        // to the address of the operand
	decrement         // has no operand
	plus
	minus
	times
	mask
)

// A vectorOp works lane by lane on its sources a and b.
type vectorOp int

const (
	move vectorOp = iota
	add
	subtract
	multiply
	divide
	multiplyAdd // adds a·b to the destination
	squareRoot
	round         // to the nearest integer
	larger        // NaN where b is
	smaller       // NaN where b is
	largerNumber  // b where a is a quiet NaN
	smallerNumber // b where a is a quiet NaN
	and
	notAnd // ^a & b
	or
	addBits // as integers of the float's size
	subtractBits
	shiftLeft
	shiftRight
	fromSingles  // converts the float32s at a to float64
	fromIntegers // converts the int32s at a
	fromBytes    // converts the uint8s at a
	zipLow       // takes turns from the lower halves of each part of a and b
	zipHigh      // likewise from the upper halves

	optional
	maximum // NaN where either is
	minimum // NaN where either is
	absoluteDifference
	fractional       // a less the nearest integer
	fineFractional   // a float64 less the nearest multiple of 1/16
	pick             // sets each float64 of the destination to the lane of a and then b that its four lowest bits number
	timesPower       // a·2^⌊b⌋
	inverseRoot      // 1/√a, to 14 bits
	multiplySubtract // sets the destination to a·b less itself
)

// A predicate is false where an operand is NaN.
type predicate int

const (
	less predicate = iota
	equal
	lessInSize // |a| < |b|, on machines that do not flush
)

// labels numbers the labels of a routine.
type labels int

func (n *labels) newLabel() label {
	*n++
	return label(fmt.Sprintf("l%d", *n))
}

func choose[V any](condition bool, yes, no V) V {
	if condition {
		return yes
	}
	return no
}
