package marginal

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
)

// A parameter is a free name of the formula, with what its place there says about it.
type parameter struct {
	name       string
	derivative expr.Node
	// finer is the change in a width's logarithm that makes the kernel's features e times smaller. It is 0 for any other parameter.
	finer float64
	// weight is set if the kernel is linear in the parameter, and still a kernel of the rows without it.
	weight bool
	owned  []int // the parameters that have no effect when a weight is 0
}

// parameters also returns their logarithms at the sizes that suit rows of some variance.
func parameters(k *kernel.Kernel, variance float64) (params []parameter, start []float64, err error) {
	tree, names := expr.Of(k), k.Params()
	for _, a := range k.Arguments() {
		if a.Whole {
			return nil, nil, fmt.Errorf("kernel %s: %q takes only whole values, and cannot be learned: give it one", k, a.Param)
		}
	}
	logs := map[string]float64{}
	for _, name := range names {
		leaf := expr.Parameter(name)
		p := parameter{name: name, derivative: expr.Derivative(tree, leaf)}
		if mentions(p.derivative, name) {
			p.derivative = awayFromZero(p.derivative)
			if m := widthIn(tree, name, logs, math.Log(cmp.Or(variance, 1))/2); m.power != 0 && m.degree != 0 {
				p.finer, logs[name] = m.degree/m.power, max(-maxLogarithm, min(maxLogarithm, -m.log/m.power))
			}
		}
		params, start = append(params, p), append(start, logs[name])
	}
	rest := tree
	for i, p := range slices.Backward(params) {
		zero := map[string]float64{p.name: 0}
		if mentions(p.derivative, p.name) || !expr.Bind(rest, zero).Varies() {
			continue
		}
		params[i].weight, rest = true, expr.Bind(rest, zero)
		for j, other := range names {
			if j != i && !mentions(expr.Bind(tree, zero), other) {
				params[i].owned = append(params[i].owned, j)
			}
		}
	}
	return params, start, nil
}

func mentions(tree expr.Node, name string) bool {
	return slices.Contains(expr.Nodes(tree), expr.Parameter(name))
}

// A monomial is about exp(log) · p^power for a parameter p and rows at their usual distance, and has a degree in that distance.
type monomial struct{ log, power, degree float64 }

func (m monomial) times(other monomial, exponent float64) monomial {
	return monomial{m.log + exponent*other.log, m.power + exponent*other.power, m.degree + exponent*other.degree}
}

// widthIn returns the first product in a tree that sets a parameter against a length, as g·r² or r/l does.
// The other parameters have the given logarithms, and so has the usual length.
func widthIn(tree expr.Node, name string, logs map[string]float64, length float64) (found monomial) {
	expr.Fold(tree, func(n expr.Node, a, b monomial) monomial {
		switch op := n.Op(); {
		case op == expr.Param && n.Name() == name:
			return monomial{power: 1}
		case op == expr.Param:
			return monomial{log: logs[n.Name()]}
		case op == expr.R:
			return monomial{log: length, degree: 1}
		case op == expr.T || op == expr.S:
			return monomial{log: 2 * length, degree: 2}
		case op == expr.Theta:
			return monomial{degree: 1}
		case op == expr.Const && n != expr.Int(0):
			return monomial{log: math.Log(math.Abs(n.Value()))}
		case op == expr.Neg || op == expr.Abs:
			return a
		case op == expr.Mul:
			return a.times(b, 1)
		case op == expr.Div:
			return a.times(b, -1)
		case op == expr.Sqrt:
			return monomial{}.times(a, 0.5)
		case op == expr.Pow && n.B().Op() == expr.Const:
			return monomial{}.times(a, n.B().Value())
		case (op == expr.Add || op == expr.Sub) && a.degree == 0 && b.power == 0 && b.degree != 0:
			a = b.times(a, -1) // as in c² + r²
		case (op == expr.Add || op == expr.Sub) && b.degree == 0 && a.power == 0 && a.degree != 0:
			a = a.times(b, -1)
		}
		for _, m := range []monomial{a, b} {
			if found.power == 0 && m.power != 0 && m.degree != 0 {
				found = m
			}
		}
		return monomial{}
	})
	return found
}
