package lang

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

	scope     expr.Selection           // of the nearest brackets
	scopes    map[*term]expr.Selection // that each variable and named kernel sees
	variables int                      // so far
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
		if t.text != nil && t.value.Varies() {
			return e.variable(t, t.value.Op())
		}
		return t.value
	case selectionTerm:
		return e.selected(t)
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
	if n.Op() == expr.Matern {
		e.checkOrder(at, n.B())
	}
	if n.Op().Arity() > 0 && n.A().Op() == expr.Const && (n.Op().Arity() == 1 || n.B().Op() == expr.Const) {
		if v := n.Value(); math.IsNaN(v) || math.IsInf(v, 0) && n.A() == zero {
			e.fail(at, "%s is undefined", n)
		}
	}
	return n
}

// checkOrder refuses an order of Matérn's function that is out of range.
func (e *expansion) checkOrder(at *term, nu expr.Node) {
	if nu.Varies() || !nu.Uses(expr.Param) && !(nu.Value() >= minSmoothness && nu.Value() <= maxSmoothness) {
		e.fail(at, "nu of matern must be a number from %v to %v; its limit is rbf", minSmoothness, maxSmoothness)
	}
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
			e.fail(arg, "an argument of %s must not depend on the rows%s", t.name, f.hint)
		case arg.name == "":
			c.rest = append(c.rest, value)
		default:
			c.args[arg.name] = argument{arg, value}
		}
	}
	n := f.expand(c)
	if c.unset != (expr.Node{}) {
		n = c.unset.Times(dot)
	}
	e.grow(t, len(expr.Nodes(n)))
	scope := e.scope
	if f.ownUnits {
		scope = inOwnUnits(scope)
	}
	e.scopes[t], e.variables = scope, e.variables+1
	if scope.IsAll() {
		return n
	}
	return expr.Select(n, scope)
}

// inOwnUnits leaves out the scaling of the entries that give no unit themselves.
func inOwnUnits(s expr.Selection) expr.Selection {
	entries := s.Entries()
	for _, entry := range entries {
		if t := &entry[0]; len(entry) == 1 && t.Unit == expr.Scaled && t.Factor == one {
			t.Unit = expr.Own
		}
	}
	return expr.NewSelection(entries...)
}

func (c *call) has(keyword string) bool { return c.args[keyword].term != nil }

// value returns an argument, or the default if it is omitted.
func (c *call) value(keyword string, otherwise int) expr.Node {
	if c.has(keyword) {
		return c.args[keyword].value
	}
	return expr.Int(otherwise)
}

// positive returns an argument that must be positive, and is 1 if it is omitted.
func (c *call) positive(keyword string) expr.Node {
	v := c.value(keyword, 1)
	if v.Op() == expr.Const && v.Rat().Sign() <= 0 {
		c.fail(c.args[keyword].term, "%s of %s must be positive", keyword, c.term.name)
	}
	return v
}

// integer returns an argument that must be a whole number from least to most.
// While it holds a parameter it reads as least.
func (c *call) integer(keyword string, otherwise, least, most int) int {
	v := c.value(keyword, otherwise)
	if v.Uses(expr.Param) {
		c.unset, c.whole = v, append(c.whole, c.args[keyword].term)
		return least
	}
	n, ok := v.Int()
	if !ok || n < least || n > most {
		c.fail(c.args[keyword].term, "%s of %s must be a whole number from %d to %d", keyword, c.term.name, least, most)
	}
	return n
}
