// Package kernel parses, combines and evaluates kernel formulas.
//
// A kernel is a formula in t = x·y, r = ‖x−y‖, s = ‖x‖‖y‖ and the angle theta between x and y,
// so it is symmetric by construction. Named kernels such as rbf(gamma=2) expand to formulas and
// combine like them. Any other name is a parameter, which [Kernel.Bind] gives a value.
// Brackets choose the columns that a term sees, as in matern[x, y]*periodic(period=12)[month].
// The file docs/kernels.md describes the whole language.
package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
)

// A Kernel is an immutable formula. It is safe for concurrent use.
type Kernel struct {
	holder
	resolution
	// source is the formula as it was written, and expanded its tree. In a kernel that another
	// package derives from this one, such as its derivative, the holder has a different tree.
	source   *term
	expanded expr.Node
	whole    []*term
	scopes   map[*term]expr.Selection
}

type (
	holder     = expr.Holder
	resolution = selection.Holder
)

// written returns a kernel like k that has another formula.
func (k *Kernel) written(source *term) (out *Kernel, err error) {
	if source == k.source {
		return k, nil
	}
	defer catch(&err)
	e := &expansion{root: source, scopes: map[*term]expr.Selection{}}
	out = expr.With(k, e.tree(source))
	out.source, out.expanded, out.whole, out.scopes = source, expr.Of(out), e.whole, e.scopes
	return out, nil
}

func (k *Kernel) term() *term {
	if k.expanded != expr.Of(k) {
		return &term{kind: leafTerm, value: expr.Of(k)}
	}
	return k.source
}

// String returns the formula as it was written, with the values that were bound filled in.
// [Parse] reads it as the same kernel.
func (k *Kernel) String() string { return strings.TrimSpace(k.term().String()) }

// Sum returns the sum of one or more kernels. Parameters of the same name become one.
// It fails only if the result is too large.
func Sum(first *Kernel, others ...*Kernel) (*Kernel, error) {
	return join(expr.Add, " + ", first, others)
}

// Product returns the product of one or more kernels, as [Sum] does their sum.
func Product(first *Kernel, others ...*Kernel) (*Kernel, error) {
	return join(expr.Mul, "*", first, others)
}

func join(op expr.Op, symbol string, first *Kernel, others []*Kernel) (*Kernel, error) {
	// operand adds the parentheses that keep the tree: those of a*(b + c), and also of a + (b + c).
	operand := func(k *Kernel, right bool) *term {
		t := k.term()
		for t.kind == groupTerm && strings.TrimSpace(t.text[0]) == "" {
			t = t.operands[0]
		}
		isSum, isProduct := t.op == expr.Add || t.op == expr.Sub, t.op == expr.Mul || t.op == expr.Div
		if t.text == nil || isSum && (right || op == expr.Mul) || isProduct && right && op == expr.Mul {
			return parenthesised(t)
		}
		return t
	}
	joined := operand(first, false)
	for _, k := range others {
		joined = &term{kind: operatorTerm, op: op, text: []string{"", symbol, ""}, operands: []*term{joined, operand(k, true)}}
	}
	return new(Kernel).written(joined)
}

// Eval returns k(x, y), or its limit at a removable singularity. An omitted width is 1. The result
// is NaN or infinite where the formula is undefined, overflows or has a parameter without a value.
// Brackets select by number, unless the kernel is resolved. It panics if x and y differ in length.
func (k *Kernel) Eval(x, y []float64) float64 {
	if len(x) != len(y) {
		panic(fmt.Sprintf("kernel: vectors of length %d and %d", len(x), len(y)))
	}
	if expr.Of(k).IsPlain() {
		return expr.FloatOf(k).At(expr.Between(x, y))
	}
	k, err := k.onRows(data.Layout{}, len(x))
	if err != nil || k.CheckBound() != nil {
		return math.NaN()
	}
	v := expr.FloatOf(k).Across(func(leaf expr.Node) (u, v []float64) {
		p, fault := selection.Of(k, leaf)
		if fault != nil {
			err = fault
			return nil, nil
		}
		u, v = p.Row(data.Row{Value: x}, new(selection.Buffer)).Value, p.Row(data.Row{Value: y}, new(selection.Buffer)).Value
		width := max(len(u), len(v))
		return slices.Concat(u, make([]float64, width-len(u))), slices.Concat(v, make([]float64, width-len(v)))
	})
	if err != nil {
		return math.NaN()
	}
	return v
}
