// Package vector compiles formulas to a short program of elementwise vector routines,
// so that every formula runs as fast as the routines allow without assembly of its own.
package vector

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// An Input is a slot that the caller fills before each run, with the values of a variable, a parameter or
// a cosine t/s. The slot of a distance r takes r², and an angle is read from its cosine.
type Input struct {
	Leaf expr.Node
	Slot int
}

// A Program evaluates formulas over arrays. It is immutable.
//
// Its results are close to those of [expr.Float] wherever they are finite. Beside some singular points,
// or where an intermediate value overflows, a result can be NaN although the formula has a value.
type Program[T simd.Float] struct {
	steps    []step[T]
	inputs   []Input
	slots    int
	results  []int
	singular bool
}

type step[T simd.Float] struct {
	op        simd.Map
	run       simd.MapFunc[T]
	dst, x, y int
	affine    [4]T
	terms     []T
	power     int
	blank     bool // its operand is a constant, which a map computes from zeros
}

// Compile translates trees, whose common subexpressions are then computed once.
func Compile[T simd.Float](routines *simd.Routines[T], trees ...expr.Node) *Program[T] {
	c := newCompiler(simd.Size[T]() == 8)
	c.joins = len(trees) == 1
	p := &Program[T]{}
	for _, tree := range trees {
		p.results = append(p.results, c.register(c.stable(expr.Stabilize(tree))))
	}

	// Walking backwards drops dead steps, and finds the last use of each register.
	lastUse := make([]int, len(c.code))
	for _, result := range p.results {
		lastUse[result] = len(c.code)
	}
	for i, in := range slices.Backward(c.code) {
		if lastUse[i] > 0 && in.leaf == (expr.Node{}) {
			lastUse[in.x], lastUse[in.y] = max(i, lastUse[in.x]), max(i, lastUse[in.y])
		}
	}
	slot, free := make([]int, len(c.code)), []int{}
	allocate := func(register int) {
		if len(free) == 0 {
			free, p.slots = append(free, p.slots), p.slots+1
		}
		slot[register], free = free[len(free)-1], free[:len(free)-1]
	}
	for i, in := range c.code {
		if lastUse[i] > 0 && in.leaf != (expr.Node{}) {
			allocate(i)
			p.inputs = append(p.inputs, Input{in.leaf, slot[i]})
		}
	}
	if lastUse[0] > 0 {
		allocate(0)
	}
	for i, in := range c.code {
		if i == 0 || lastUse[i] == 0 || in.leaf != (expr.Node{}) {
			continue
		}
		for _, operand := range slices.Compact([]int{in.y, in.x}) {
			if lastUse[operand] == i {
				free = append(free, slot[operand])
			}
		}
		allocate(i)
		p.steps = append(p.steps, step[T]{
			op: in.op, run: routines.Maps[in.op], dst: slot[i], x: slot[in.x], y: slot[in.y],
			affine: [4]T(convert[T](in.affine[:])), terms: convert[T](in.terms), power: in.power, blank: in.x == 0,
		})
		p.singular = p.singular || slices.Contains([]simd.Map{simd.Div, simd.Log, simd.Sqrt, simd.Exp2m1}, in.op)
	}
	for i, result := range p.results {
		p.results[i] = slot[result]
	}
	return p
}

// stable gives NaN where the error bound says that too many digits are lost.
func (c *compiler) stable(s expr.Stable) value {
	v := c.tree(s.Tree)
	if s.Doubt == (expr.Node{}) {
		return v
	}
	most := float64(1 << 8)
	if c.double {
		most = 1 << 12
	}
	return c.binary(simd.Add, v, c.unary(simd.Sqrt, c.tree(s.Doubt).affine(-1, most)).affine(0, 0))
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

// Inputs lists the slots to fill. The caller must not change the list.
func (p *Program[T]) Inputs() []Input { return p.inputs }

// Slot returns the slot of one of the inputs, or −1 if the program does not read the leaf.
func (p *Program[T]) Slot(leaf expr.Node) int {
	for _, input := range p.inputs {
		if input.Leaf == leaf {
			return input.Slot
		}
	}
	return -1
}

// Steps returns the number of passes that the program makes over its arrays.
func (p *Program[T]) Steps() int { return len(p.steps) }

// Singular reports whether a result can be NaN or infinite for a reason other than overflow.
func (p *Program[T]) Singular() bool { return p.singular }

// Run evaluates the first n entries of the slots, where [simd.Block] divides n,
// and returns the values of the first tree. It overwrites the inputs.
func (p *Program[T]) Run(slots [][]T, n int) []T {
	for i := range p.steps {
		s := &p.steps[i]
		s.apply(slots[s.dst][:n], slots, 0)
	}
	return slots[p.results[0]][:n]
}

// RunInto is [Program.Run] for a single tree, on rows of a width that [simd.Block] divides.
// It writes the values of row i to dst[i*stride:], and not to a slot.
func (p *Program[T]) RunInto(dst []T, stride int, slots [][]T, rows, width int) {
	last := len(p.steps) - 1
	for i := range last {
		s := &p.steps[i]
		s.apply(slots[s.dst][:rows*width], slots, 0)
	}
	for i := range rows {
		if out := dst[i*stride:][:width]; last < 0 {
			copy(out, slots[p.results[0]][i*width:])
		} else {
			p.steps[last].apply(out, slots, i*width)
		}
	}
}

// apply fills dst from the entries of the slots that start at an offset.
func (s *step[T]) apply(dst []T, slots [][]T, offset int) {
	x := slots[s.x][offset:][:len(dst)]
	if s.blank {
		clear(x)
	}
	s.run(dst, x, slots[s.y][offset:], &s.affine, s.terms, s.power)
}

// Result returns the slot in which a run leaves the values of tree i.
func (p *Program[T]) Result(slots [][]T, i int) []T { return slots[p.results[i]] }

// Linear reports whether a tree is slope·t + offset.
func Linear(tree expr.Node) (slope, offset float64, ok bool) {
	c := newCompiler(true)
	v := c.tree(expr.Simplify(tree))
	return v.at(1), v.at(0), v.isConstant() || c.code[v.register].leaf == expr.Leaf(expr.T) && len(v.terms) == 2
}
