// Package lang is the kernel language: it parses a formula, expands its named kernels to a tree, and keeps
// the written form, so that a formula still reads as it was typed once its parameters have values.
//
// A kernel.Kernel embeds a [Formula]. The functions here take and return such kernels, and are
// those that the module needs of them but other programs do not.
package lang

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
)

// A Formula is immutable. Its exported methods are those of kernel.Kernel, which describes them.
//
//nolint:unused // The embedded holders give it the unexported methods that packages expr and selection ask for.
type Formula struct {
	holder
	resolution
	// source is the formula as it was written, and expanded its tree. In a kernel that another
	// package derives from this one, such as its derivative, the holder has a different tree.
	source   *term
	expanded expr.Node
	whole    []*term
	scopes   map[*term]expr.Selection
}

//nolint:unused // They name those fields, and keep them out of a kernel's API.
type (
	holder     = expr.Holder
	resolution = selection.Holder
)

func (k *Formula) formula() *Formula { return k }

// A Kernel is a *kernel.Kernel.
type Kernel interface{ formula() *Formula }

// A Pointer is a [Kernel] of which new ones can be made.
type Pointer[K any] interface {
	*K
	Kernel
}

// as returns a formula as a kernel, unless there is an error. If it is that of like, so is the result.
func as[K any, P Pointer[K]](like P, f *Formula, err error) (P, error) {
	if err != nil {
		return nil, err
	} else if f == like.formula() {
		return like, nil
	}
	out := P(new(K))
	*out.formula() = *f
	return out, nil
}

// written returns a kernel like k that has another formula.
func (k *Formula) written(source *term) (out *Formula, err error) {
	if source == k.source {
		return k, nil
	}
	defer catch(&err)
	e := &expansion{root: source, scopes: map[*term]expr.Selection{}}
	out = expr.With(k, e.tree(source))
	out.source, out.expanded, out.whole, out.scopes = source, expr.Of(out), e.whole, e.scopes
	return out, nil
}

func (k *Formula) term() *term {
	if k.expanded != expr.Of(k) {
		return &term{kind: leafTerm, value: expr.Of(k)}
	}
	return k.source
}

// String returns the formula as it was written.
func (k *Formula) String() string { return strings.TrimSpace(k.term().String()) }

// Join returns the sum or the product of some formulas.
func Join[K Kernel](op expr.Op, first K, others []K) (*Formula, error) {
	symbol := map[expr.Op]string{expr.Add: " + ", expr.Mul: "*"}[op]
	// operand adds the parentheses that keep the tree: those of a*(b + c), and also of a + (b + c).
	operand := func(k K, right bool) *term {
		t := k.formula().term()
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
	return new(Formula).written(joined)
}

// Eval returns k(x, y).
func (k *Formula) Eval(x, y []float64) float64 {
	if len(x) != len(y) {
		panic(fmt.Sprintf("kernel: vectors of length %d and %d", len(x), len(y)))
	}
	if expr.Of(k).IsPlain() {
		return expr.FloatOf(k).At(expr.Between(x, y))
	}
	k, err := k.onRows(dataset.Layout{}, len(x))
	if err != nil || CheckBound(k) != nil {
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
