package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// kernelValues returns k(x, y) for each scaled row x and each point y.
//
// It translates the formula's vector program and not its tree. That has few operators, which ONNX Runtime
// all has in float64, unlike erf and acos, and it is already accurate beside removable singularities.
func (e *exporter) kernelValues(g *graph, x value) (value, error) {
	tree := expr.Of(e.Kernel)
	if !tree.Varies() {
		return "", errors.New("its kernel ignores the rows")
	}
	groups, err := selection.Groups(e.Kernel)
	if err := errors.Join(err, e.checkSingularities()); err != nil {
		return "", err
	}
	views := map[expr.Node]*view{}
	for _, group := range groups {
		v, err := e.newView(g, group.Projection, x)
		if err != nil {
			return "", err
		}
		for _, leaf := range group.Leaves {
			views[leaf] = v
			if s := leaf.Selection(); leaf.Op() == expr.T || leaf.Op() == expr.Theta {
				views[expr.Variable(expr.T, s).Over(expr.Variable(expr.S, s))] = v
			}
		}
	}
	code, result := vector.List(tree)
	values := make([]value, len(code))
	var compute func(i int) value
	operand := func(i int, a, b float64) value {
		if a == 0 || i == 0 {
			return g.operand(b)
		}
		return affine(g, compute(i), a, b)
	}
	compute = func(i int) value {
		switch in := &code[i]; {
		case values[i] != "":
		case in.Leaf != expr.Node{}:
			values[i] = e.variable(g, views[in.Leaf], in.Leaf)
		case in.Op == simd.Exp2 || in.Op == simd.Exp2m1:
			values[i] = unary(g, in, operand(in.X, math.Ln2*in.Affine[0], math.Ln2*in.Affine[1]))
		case in.Op == simd.Sqrt && code[in.X].Leaf != expr.Node{} && code[in.X].Leaf.Op() == expr.R && in.Affine == [4]float64{1}:
			values[i] = g.op("Sqrt", compute(in.X))
		case in.Op == simd.Add && in.Affine[2] == 0 && in.Y != in.X:
			// An operand times 0 passes on its NaN, which marks a value that has lost its digits.
			values[i] = g.op("Add", affine(g, compute(in.X), in.Affine[0], in.Affine[1]), affine(g, compute(in.Y), 0, in.Affine[3]))
		case in.Op < simd.Add:
			values[i] = unary(g, in, operand(in.X, in.Affine[0], in.Affine[1]))
		default:
			values[i] = binaryMap(g, in, operand(in.X, in.Affine[0], in.Affine[1]), operand(in.Y, in.Affine[2], in.Affine[3]))
		}
		return values[i]
	}
	return compute(result), nil
}

func affine(g *graph, x value, a, b float64) value {
	if a != 1 {
		x = g.op("Mul", x, a)
	}
	if b != 0 {
		x = g.op("Add", x, b)
	}
	return x
}

// unary applies a map to u. For the exponentials, u is the natural exponent.
func unary(g *graph, in *vector.Instruction, u value) value {
	switch in.Op {
	case simd.Polynomial:
		sum := g.operand(in.Terms[0])
		for _, c := range in.Terms[1:] {
			sum = affine(g, g.op("Mul", sum, u), 1, c)
		}
		return sum
	case simd.Power:
		return g.op("Pow", u, float64(in.Power))
	case simd.Sqrt: // What rounding has taken below zero counts as zero.
		return g.op("Sqrt", g.op("Max", u, g.op("Min", g.op("Add", u, roundingNoise), 0.0)))
	case simd.Exp2:
		return g.op("Exp", u)
	case simd.Exp2m1: // e^u − 1 = tanh(u/2)·(e^u + 1), which does not cancel
		return g.op("Mul", g.op("Tanh", g.op("Mul", u, 0.5)), g.op("Add", g.op("Exp", u), 1.0))
	case simd.Log:
		return g.op("Log", u)
	case simd.Fraction:
		return g.op("Sub", u, g.op("Round", u))
	default:
		return u
	}
}

func binaryMap(g *graph, in *vector.Instruction, u, v value) value {
	if in.Op != simd.CopySign {
		return g.op(map[simd.Map]string{simd.Add: "Add", simd.Mul: "Mul", simd.Div: "Div", simd.Max: "Max", simd.Min: "Min"}[in.Op], u, v)
	}
	size := g.op("Abs", u)
	if in.Affine[2] == 0 && in.Affine[3] > 0 {
		return size
	}
	return g.op("Where", g.op("Less", v, 0.0), g.op("Neg", size), size)
}

// checkSingularities refuses a formula for which mercer turns to a higher precision at or beside its own points.
func (e *exporter) checkSingularities() error {
	tree := expr.Of(e.Kernel)
	if expr.Stabilize(tree).Doubt == (expr.Node{}) {
		return nil
	}
	var pairs [][2][]float64
	var buffer []float64
	for i := range e.Points.Len() {
		row := e.Points.RowIn(&buffer, i)
		isZero := !slices.ContainsFunc(row.Value, func(v float64) bool { return v != 0 })
		if len(pairs) < simd.Block && (isZero || i%(1+e.Points.Len()/12) == 0) {
			point := make([]float64, e.Points.Columns())
			for k, v := range row.Value {
				point[row.Column(k)] = v
			}
			for _, step := range []float64{0, 1e-9, 1e-6, 1e-3} {
				moved := slices.Clone(point)
				for j := range moved {
					moved[j] *= 1 + step*float64(1+j%3)
				}
				pairs = append(pairs, [2][]float64{point, moved})
			}
		}
	}
	program := vector.Compile(simd.For[float64](simd.Portable), tree)
	slots := make([][]float64, program.Slots())
	for i := range slots {
		slots[i] = simd.Make[float64](simd.Block)
	}
	for _, input := range program.Inputs() {
		if input.Leaf.Op() == expr.R {
			input.Leaf = input.Leaf.Times(input.Leaf)
		}
		for i, pair := range pairs {
			slots[input.Slot][i] = expr.With(e.Kernel, input.Leaf).Eval(pair[0], pair[1])
		}
	}
	if slices.ContainsFunc(program.Run(slots, simd.Block)[:len(pairs)], math.IsNaN) {
		return errors.New("its kernel needs more than float64 where a row nearly equals a point, and ONNX has nothing more")
	}
	return nil
}
