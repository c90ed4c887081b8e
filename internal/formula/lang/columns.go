package lang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// selections lists what each variable and named kernel of the formula sees, without repeats.
func (k *Formula) selections() (all []expr.Selection) {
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

// Narrow tells a reader of tables which columns some kernels name, and to read no others if none sees them,
// as ... and a term without brackets do. A nil kernel stands for one without brackets.
func Narrow[K any, P Pointer[K]](opts *data.ReadOptions, kernels ...P) {
	only, keep := len(kernels) > 0, map[string]bool{}
	for _, k := range kernels {
		if k == nil || !expr.Of(k.formula()).Varies() {
			only = false
			continue
		}
		for _, s := range k.formula().selections() {
			for _, t := range slices.Concat(s.Entries()...) {
				if t.Rest || t.IsAll() {
					only = false
				} else {
					keep[cmp.Or(t.Name, expr.Column{From: max(1, t.From), To: min(max(1, t.To), math.MaxInt32)}.String())] = true
				}
			}
		}
	}
	opts.Keep, opts.Only = slices.Concat(opts.Keep, slices.Sorted(maps.Keys(keep))), opts.Only || only
}

// Resolve returns the kernel for rows that a schema has scaled, which no longer know their columns' names or units.
// It fails if the brackets do not fit the columns.
func Resolve[K any, P Pointer[K]](k P, schema *data.Schema) (P, error) {
	f, err := k.formula().resolved(func(out *Formula) error { return selection.Resolve(out, out.selections(), schema) })
	return as(k, f, err)
}

// Adapt is [Resolve] for the rows that a schema was fitted to, given scaled and with any weights.
// It first fits each warp that the brackets ask for, and also returns the schema that later rows need.
func Adapt[K any, P Pointer[K]](k P, schema *data.Schema, x *data.Rows, weights []float64) (P, *data.Schema, error) {
	k, err := Resolve(k, dataset.Warped(schema, selection.Warped(k.formula().selections(), schema), x, weights))
	if err != nil {
		return nil, nil, err
	}
	return k, selection.Schema(k.formula()), nil
}

// onRows resolves a kernel against rows as they are, unless it is resolved or has no need.
func (k *Formula) onRows(layout dataset.Layout, columns int) (*Formula, error) {
	if selection.IsResolved(k) || expr.Of(k).IsPlain() {
		return k, nil
	}
	return k.resolved(func(out *Formula) error { return selection.ResolveRows(out, k.selections(), layout, columns) })
}

func (k *Formula) resolved(resolve func(*Formula) error) (*Formula, error) {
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
func (k *Formula) brief() string {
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
// selection, change returns the new entries or "" to keep them.
// The kernels periodic and same, whose units are not free, keep theirs. The result is resolved as the kernel is.
func Reselect[K any, P Pointer[K]](kernel P, change func(expr.Selection) (entries string)) (_ P, err error) {
	defer catch(&err)
	k := kernel.formula()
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
			answers[s] = change(s)
		}
		if answers[s] == "" {
			return t
		}
		return bracketed(inner, answers[s])
	}
	out, err := k.written(rewrite(k.source).rewrite(k.spellRest))
	if err == nil && selection.Schema(k) != nil {
		out, err = Resolve(out, selection.Schema(k))
	}
	return as(kernel, out, err)
}

// spellRest writes out any ... in a term's brackets, whose meaning would change with the names in other brackets.
func (k *Formula) spellRest(t *term) *term {
	if t.kind != selectionTerm || !slices.ContainsFunc(t.operands[1:], func(entry *term) bool { return entry.operands[0].column.Rest }) {
		return t
	}
	fields, err := selection.Fields(k, (&expansion{root: t, scopes: map[*term]expr.Selection{}}).selection(t))
	if err != nil || slices.ContainsFunc(t.operands[1:], func(entry *term) bool { return len(entry.operands) > 1 }) {
		return t
	}
	var entries []expr.Entry
	for _, f := range fields {
		entries = append(entries, expr.Entry{{Column: f.Column, Factor: f.Factor}})
	}
	return bracketed(t.operands[0], expr.NewSelection(entries...).String())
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
