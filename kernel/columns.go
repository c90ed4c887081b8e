package kernel

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/spelling"
)

// selections lists what each variable and named kernel of the formula sees, without repeats.
func (k *Kernel) selections() (all []expr.Selection) {
	root := k.term()
	if root.text == nil {
		return expr.Selections(root.value)
	}
	root.each(func(t *term) {
		found := []expr.Selection{k.scopes[t]}
		if t.text == nil {
			found = expr.Selections(t.value)
		}
		for _, s := range found {
			if t.varies() && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	})
	return all
}

// Columns returns the names, numbers and ranges, such as "3:9", that stand in the formula's brackets.
// It also reports whether any other column counts, as it does for ... and for a term without brackets.
func (k *Kernel) Columns() (named []string, others bool) {
	seen := map[string]bool{}
	for _, s := range k.selections() {
		for _, t := range slices.Concat(s.Entries()...) {
			name := t.Name
			if name == "" {
				name = expr.Column{From: max(1, t.From), To: min(max(1, t.To), math.MaxInt32)}.String()
			}
			if t.Rest || t.IsAll() {
				others = true
			} else if !seen[name] {
				seen[name], named = true, append(named, name)
			}
		}
	}
	return named, others || named == nil
}

// Resolve returns the kernel for rows that a schema has scaled, which no longer know their columns' names or units.
// The learners call it themselves. It fails if the brackets do not fit the columns.
func (k *Kernel) Resolve(schema *data.Schema) (*Kernel, error) {
	return k.resolved(func(out *Kernel) error { return selection.Resolve(out, k.selections(), schema) })
}

// Adapt is [Kernel.Resolve] for the rows that a schema was fitted to, given scaled and with any weights.
// It first fits each warp that the brackets ask for, and also returns the schema that later rows need.
func (k *Kernel) Adapt(schema *data.Schema, x *data.Rows, weights []float64) (*Kernel, *data.Schema, error) {
	k, err := k.Resolve(schema.Warped(selection.Warped(k.selections(), schema), x, weights))
	if err != nil {
		return nil, nil, err
	}
	return k, selection.Schema(k), nil
}

// onRows resolves a kernel against rows as they are, unless it is resolved or has no need.
func (k *Kernel) onRows(layout data.Layout, columns int) (*Kernel, error) {
	if selection.IsResolved(k) || expr.Of(k).IsPlain() {
		return k, nil
	}
	return k.resolved(func(out *Kernel) error { return selection.ResolveRows(out, k.selections(), layout, columns) })
}

func (k *Kernel) resolved(resolve func(*Kernel) error) (*Kernel, error) {
	out := new(*k)
	err := resolve(out)
	if unknown, ok := errors.AsType[*selection.UnknownError](err); ok {
		err = fmt.Errorf("%w: %s", err, columnSuggestion(unknown))
	}
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", k.brief(), err)
	}
	return out, nil
}

// brief is the formula for a message, cut short if it would bury that.
func (k *Kernel) brief() string {
	const most = 200
	if text := []rune(k.String()); len(text) > most {
		return string(text[:most]) + "…"
	}
	return k.String()
}

func columnSuggestion(e *selection.UnknownError) string {
	const most = 12
	if near := spelling.Closest(e.Name, e.Known); near != "" {
		return "did you mean " + expr.Column{Name: near}.String() + "?"
	}
	var names []string
	for _, name := range e.Known {
		if written := (expr.Column{Name: name}).String(); len(names) <= most && name != "" && !slices.Contains(names, written) {
			names = append(names, written)
		}
	}
	if len(names) > most {
		names = append(names[:most], "…")
	}
	return "choose from " + strings.Join(names, ", ")
}

// Reselect rewrites the brackets of the formula, and gives brackets to the terms that have none. For each
// selection, change gets the linear kernel on it, and returns the new entries or "" to keep them.
// The kernels periodic and same, whose units are not free, keep theirs. The result is resolved as k is.
func (k *Kernel) Reselect(change func(selected *Kernel) (entries string)) (out *Kernel, err error) {
	defer catch(&err)
	fixed := func(t *term) bool { return t.kind == callTerm && (families[t.name].ownUnits || t.name == "same") }
	if root := k.term(); root.holds(func(t *term) bool { return t.text == nil }) {
		return nil, fmt.Errorf("kernel %s is derived from another, and has no brackets to rewrite", k.brief())
	}
	answers := map[expr.Selection]string{}
	var rewrite func(*term) *term
	rewrite = func(t *term) *term {
		inner := t
		if t.kind == selectionTerm {
			inner = t.operands[0]
		}
		if inner.holds(func(t *term) bool { return fixed(t) || t.kind == selectionTerm }) || t == k.source {
			out := *t
			out.operands = slices.Clone(t.operands)
			for i := 0; i < len(t.operands) && t.kind != callTerm && (i == 0 || t.kind != selectionTerm); i++ {
				out.operands[i] = rewrite(t.operands[i])
			}
			return &out
		}
		var first *term
		if !inner.holds(func(t *term) bool { first = t; return t.varies() }) {
			return t
		}
		s := k.scopes[first]
		if _, asked := answers[s]; !asked {
			answers[s] = change(expr.With(k, expr.Variable(expr.T, s)))
		}
		if answers[s] == "" {
			return t
		}
		return bracketed(inner, answers[s])
	}
	if out, err = k.written(rewrite(k.source)); err != nil || selection.Schema(k) == nil {
		return out, err
	}
	return out.Resolve(selection.Schema(k))
}

// bracketed returns a term with the entries that a text gives.
func bracketed(inner *term, entries string) *term {
	if inner.kind == operatorTerm || inner.kind == groupTerm && inner.text[0] != "(" {
		inner = parenthesised(inner)
	}
	p := &parser{formula: "[" + entries + "]"}
	p.advance()
	t := p.selected(&term{})
	if t.operands[0] = inner; p.next.kind != endToken {
		p.unexpected("the end")
	}
	return t
}
