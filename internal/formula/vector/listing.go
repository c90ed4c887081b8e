package vector

import (
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// An Instruction is an [Input] if it has a leaf, and otherwise a map of two earlier results.
type Instruction struct {
	Leaf   expr.Node
	Op     simd.Map
	X, Y   int
	Affine [4]float64
	Terms  []float64
	Power  int
}

// List returns the float64 program of a tree, for another machine to run, and which instruction gives its value.
// The first instruction stands for zeros, and some others may go unused.
func List(tree expr.Node) (code []Instruction, result int) {
	c := newCompiler(true)
	c.joins = true
	result = c.register(c.stable(expr.Stabilize(tree)))
	for _, in := range c.code {
		code = append(code, Instruction{in.leaf, in.op, in.x, in.y, in.affine, in.terms, in.power})
	}
	return code, result
}
