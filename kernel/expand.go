package kernel

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

const tooLarge = "the formula has more than the limit of %d operations"

// An expansion turns terms into a tree, and reports a fault by panicking with a *SyntaxError.
type expansion struct {
	root  *term
	nodes int     // that named kernels have added
	whole []*term // the arguments that decide the shape of the tree, as a depth does, and hold a parameter
}

func (e *expansion) fail(at *term, format string, args ...any) {
	text, offset := e.root.locate(at)
	throw(text, offset, format, args...)
}

// grow counts new operations against the limit.
func (e *expansion) grow(at *term, nodes int) {
	if e.nodes += nodes; e.nodes > maxNodes {
		e.fail(at, tooLarge, maxNodes)
	}
}

func (e *expansion) tree(t *term) expr.Node {
	switch t.kind {
	case leafTerm:
		return t.value
	case callTerm:
		return e.named(t)
	case groupTerm:
		return e.tree(t.operands[0])
	}
	n := e.tree(t.operands[0])
	if t.op.Arity() == 1 {
		return e.checked(t, expr.Unary(t.op, n))
	}
	for _, operand := range t.operands[1:] {
		n = e.checked(t, expr.Binary(t.op, n, e.tree(operand)))
	}
	return n
}

// checked refuses a new node that is a constant without a value, such as log(0).
func (e *expansion) checked(at *term, n expr.Node) expr.Node {
	e.grow(at, 1)
	if n.Op() == expr.Div && n.B() == zero {
		e.fail(at, "division by zero")
	}
	if n.Op().Arity() > 0 && n.A().Op() == expr.Const && (n.Op().Arity() == 1 || n.B().Op() == expr.Const) {
		if v := n.Value(); math.IsNaN(v) || math.IsInf(v, 0) && n.A() == zero {
			e.fail(at, "%s is undefined", n)
		}
	}
	return n
}

// A call is one use of a named kernel.
type call struct {
	*expansion
	term *term
	args map[string]argument
	rest []expr.Node // the coefficients of gegenbauer
	// unset holds a parameter that the shape of the tree depends on. Until that has a value,
	// it stands in for the whole call.
	unset expr.Node
}

type argument struct {
	term  *term
	value expr.Node
}

func (e *expansion) named(t *term) expr.Node {
	f, c := families[t.name], &call{expansion: e, term: t, args: map[string]argument{}}
	for _, arg := range t.operands {
		switch value := e.tree(arg); {
		case value.Varies():
			e.fail(arg, "an argument of %s must not depend on t, r, s or theta%s", t.name, f.hint)
		case arg.name == "":
			c.rest = append(c.rest, value)
		default:
			c.args[arg.name] = argument{arg, value}
		}
	}
	n := f.expand(c)
	if c.unset != (expr.Node{}) {
		return c.unset.Times(dot)
	}
	e.grow(t, len(expr.Nodes(n)))
	return n
}

func (c *call) has(keyword string) bool { return c.args[keyword].term != nil }

// value returns an argument, or the default if it is omitted.
func (c *call) value(keyword string, otherwise int) expr.Node {
	if c.has(keyword) {
		return c.args[keyword].value
	}
	return expr.Int(otherwise)
}

// integer returns an argument that must be a whole number from least to most.
func (c *call) integer(keyword string, otherwise, least, most int) int {
	n, ok := c.discrete(keyword, c.value(keyword, otherwise), least, most)
	if !ok {
		c.fail(c.args[keyword].term, "%s of %s must be a whole number from %d to %d", keyword, c.term.name, least, most)
	}
	return n
}

// discrete reads v, which derives from an argument, as a whole number from least to most.
// While v holds a parameter it reads as least.
func (c *call) discrete(keyword string, v expr.Node, least, most int) (int, bool) {
	if v.Uses(expr.Param) {
		c.unset, c.whole = v, append(c.whole, c.args[keyword].term)
		return least, true
	}
	n, ok := v.Int()
	return n, ok && least <= n && n <= most
}
