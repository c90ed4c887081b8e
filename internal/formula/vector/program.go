// Package vector compiles a formula to a short program of elementwise vector routines,
// so that every formula runs as fast as the routines allow without assembly of its own.
package vector

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// An Input is an array that the caller fills before a program runs.
type Input int

// The inputs.
const (
	Dot     Input = iota // t
	Squared              // r²
	Norms                // s
	Cosine               // t/s
	inputCount
)

// A Program evaluates a formula over arrays. It is immutable.
//
// Its results are close to those of [expr.Float] wherever they are finite. At a singular point,
// or where an intermediate value overflows, a result can be NaN although the formula has a value.
type Program[T simd.Float] struct {
	steps    []step[T]
	inputs   [inputCount]int
	slots    int
	result   int
	singular bool
}

type step[T simd.Float] struct {
	run       simd.MapFunc[T]
	dst, x, y int
	affine    [4]T
	terms     []T
	power     int
}

// Compile translates a tree without parameters.
func Compile[T simd.Float](tree expr.Node, routines *simd.Routines[T]) *Program[T] {
	c := newCompiler(simd.Size[T]() == 8)
	result := c.register(c.tree(tree))

	// Walking backwards drops dead steps, and finds the last use of each register.
	lastUse := map[int]int{result: len(c.code)}
	for i, in := range slices.Backward(c.code) {
		if _, live := lastUse[int(inputCount)+i]; live {
			lastUse[in.x], lastUse[in.y] = max(i, lastUse[in.x]), max(i, lastUse[in.y])
		}
	}
	p := &Program[T]{}
	slot, free := map[int]int{}, []int{}
	allocate := func(register int) {
		if len(free) == 0 {
			free, p.slots = append(free, p.slots), p.slots+1
		}
		slot[register], free = free[len(free)-1], free[:len(free)-1]
	}
	for input := range p.inputs {
		p.inputs[input] = -1
		if _, live := lastUse[input]; live {
			allocate(input)
			p.inputs[input] = slot[input]
		}
	}
	for i, in := range c.code {
		dst := int(inputCount) + i
		if _, live := lastUse[dst]; !live {
			continue
		}
		for _, operand := range slices.Compact([]int{in.y, in.x}) {
			if lastUse[operand] == i {
				free = append(free, slot[operand])
			}
		}
		allocate(dst)
		p.steps = append(p.steps, step[T]{
			run: routines.Maps[in.op], dst: slot[dst], x: slot[in.x], y: slot[in.y],
			affine: [4]T(convert[T](in.affine[:])), terms: convert[T](in.terms), power: in.power,
		})
		p.singular = p.singular || slices.Contains([]simd.Map{simd.Div, simd.Log, simd.Sqrt, simd.Exp2m1}, in.op)
	}
	p.result = slot[result]
	return p
}

func convert[T simd.Float](values []float64) []T {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = T(v)
	}
	return converted
}

// Slots returns the number of arrays that the program works in.
func (p *Program[T]) Slots() int { return p.slots }

// Slot returns which array holds an input, or −1 if the program does not read it.
func (p *Program[T]) Slot(input Input) int { return p.inputs[input] }

// Steps returns the number of passes that the program makes over its arrays.
func (p *Program[T]) Steps() int { return len(p.steps) }

// Singular reports whether a result can be NaN or infinite for a reason other than overflow.
func (p *Program[T]) Singular() bool { return p.singular }

// Run evaluates the first n entries of the slots, where [simd.Block] divides n,
// and returns the results, which lie in one of the slots.
func (p *Program[T]) Run(slots [][]T, n int) []T {
	runSteps(p.steps, slots, n)
	return slots[p.result][:n]
}

// RunInto is [Program.Run] for rows of some width, whose results it leaves stride apart in dst.
// Its last step writes them there, so that memory is waited for during the arithmetic.
func (p *Program[T]) RunInto(dst []T, stride int, slots [][]T, rows, width int) {
	last := len(p.steps) - 1
	if last < 0 || p.steps[last].dst != p.result {
		for i, values := 0, p.Run(slots, rows*width); i < rows; i++ {
			copy(dst[i*stride:][:width], values[i*width:])
		}
		return
	}
	runSteps(p.steps[:last], slots, rows*width)
	for i, s := 0, &p.steps[last]; i < rows; i++ {
		s.run(dst[i*stride:][:width], slots[s.x][i*width:], slots[s.y][i*width:], &s.affine, s.terms, s.power)
	}
}

func runSteps[T simd.Float](steps []step[T], slots [][]T, n int) {
	for i := range steps {
		s := &steps[i]
		s.run(slots[s.dst][:n], slots[s.x], slots[s.y], &s.affine, s.terms, s.power)
	}
}

// Linear reports whether a tree is slope·t + offset.
func Linear(tree expr.Node) (slope, offset float64, ok bool) {
	v := newCompiler(true).tree(tree)
	return v.at(1), v.at(0), v.isConstant() || v.register == int(Dot) && len(v.terms) == 2
}
