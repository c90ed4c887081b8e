package lang

import (
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A term is a node of a formula as it was written, before its named kernels are expanded.
// It keeps the text around its operands, so a formula reads as it did when some are replaced.
type term struct {
	kind     termKind
	value    expr.Node // of a leaf
	op       expr.Op   // of an operator
	name     string    // of a named kernel, or the keyword of its argument
	column   expr.Column
	operands []*term
	text     []string // before each operand, and after the last; nil for a tree that was never written
	from, to int      // byte offsets, for the parser alone
}

type termKind uint8

const (
	groupTerm termKind = iota // its one operand, in parentheses or as an argument
	leafTerm
	operatorTerm  // an operator or a function
	callTerm      // a named kernel
	selectionTerm // its first operand, on the entries that follow
	entryTerm     // a sum of columns
	columnTerm    // a column with its sign as op, and factors whose op multiplies or divides
)

func (t *term) String() string {
	text, _ := t.locate(nil)
	return text
}

// locate writes t, and finds where a part of it has its first character of its own, such as its operator.
func (t *term) locate(part *term) (text string, offset int) {
	var b strings.Builder
	var write func(*term)
	write = func(t *term) {
		if t.text == nil {
			b.WriteString(t.value.String())
		}
		if t == part {
			offset = b.Len()
		}
		for i, own := range t.text {
			if t == part && t.kind == operatorTerm && i == 1 && t.text[0] == "" {
				offset = b.Len() + len(own) - len(strings.TrimLeft(own, " "))
			}
			b.WriteString(own)
			if i < len(t.operands) {
				write(t.operands[i])
			}
		}
	}
	write(t)
	return b.String(), offset
}

// rewrite rebuilds t from the leaves up, replacing each rebuilt term by what rule returns.
func (t *term) rewrite(rule func(*term) *term) *term {
	out := t
	for i, operand := range t.operands {
		if changed := operand.rewrite(rule); changed != operand {
			if out == t {
				out = new(*t)
				out.operands = slices.Clone(t.operands)
			}
			out.operands[i] = changed
		}
	}
	return rule(out)
}

// each visits the terms from left to right, each after its operands.
func (t *term) each(visit func(*term)) {
	t.rewrite(func(t *term) *term {
		visit(t)
		return t
	})
}

// holds reports whether t or any term inside it passes a test.
func (t *term) holds(test func(*term) bool) bool {
	return test(t) || slices.ContainsFunc(t.operands, func(operand *term) bool { return operand.holds(test) })
}

// varies reports whether t itself is a variable or a named kernel.
func (t *term) varies() bool { return t.kind == callTerm || t.kind == leafTerm && t.value.Varies() }

// bare returns what is inside any parentheses.
func (t *term) bare() *term {
	for t.kind == groupTerm {
		t = t.operands[0]
	}
	return t
}

func parenthesised(t *term) *term { return &term{text: []string{"(", ")"}, operands: []*term{t}} }

// literal returns the leaf that is written as text.
func literal(text string, value expr.Node) *term {
	return &term{kind: leafTerm, value: value, text: []string{text}}
}

// params appends the parameters of t that names lacks, in order of appearance.
func (t *term) params(names []string) []string {
	t.each(func(t *term) {
		if t.kind != leafTerm || !t.value.Uses(expr.Param) {
			return
		}
		for _, name := range expr.Params(t.value) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	})
	return names
}

// omitted lists the arguments with defaults that a named kernel leaves out.
func (t *term) omitted() (keywords []string) {
	if t.kind != callTerm {
		return nil
	}
	f := families[t.name]
	for _, keyword := range f.keywords {
		if f.defaults[keyword] != nil && !slices.ContainsFunc(t.operands, func(arg *term) bool { return arg.name == keyword }) {
			keywords = append(keywords, keyword)
		}
	}
	return keywords
}

// withArgument returns a named kernel with one more argument.
func (t *term) withArgument(keyword string, value *term) *term {
	out := *t
	out.operands = append(slices.Clip(t.operands), &term{name: keyword, text: []string{keyword + "=", ""}, operands: []*term{value}})
	out.text = []string{t.name + "(", ")"}
	if last := len(t.operands); last > 0 {
		out.text = append(t.text[:last:last], ", ", ")")
	}
	return &out
}
