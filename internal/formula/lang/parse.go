package lang

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// Limits on a formula, far above what anyone writes.
const (
	maxLength   = 1 << 18 // bytes
	maxNesting  = 200     // parentheses, signs and powers inside each other
	maxNodes    = 10_000  // operations, once named kernels are expanded
	maxDigits   = 2_000   // in one number or name
	maxExponent = 10_000  // of a number such as 1e-40
)

// Parse reads a formula. A fault in it is reported as a [*SyntaxError].
func Parse(formula string) (k *Formula, err error) {
	defer catch(&err)
	p := &parser{formula: formula}
	if len(formula) > maxLength {
		p.fail(maxLength, "the formula is longer than the limit of %d bytes", maxLength)
	}
	p.advance()
	root := p.sum()
	if p.next.kind != endToken {
		p.unexpected("an operator")
	}
	return new(Formula).written(p.finish(term{}, 0, root))
}

// A parser reads by recursive descent, and reports a fault by panicking with a *SyntaxError.
type parser struct {
	formula        string
	last, next     token
	nesting, nodes int
}

func (p *parser) fail(offset int, format string, args ...any) {
	throw(p.formula, offset, format, args...)
}

func (p *parser) unexpected(wanted string) {
	switch {
	case p.next.kind == endToken:
		p.fail(p.next.from, "the formula ends where %s should follow", wanted)
	case p.last.kind == numberToken && p.next.text == "," && scan(p.formula, p.next.to).kind == numberToken:
		p.fail(p.next.from, "found \",\": write a decimal with a point, as in 0.5")
	case p.next.kind != symbolToken || p.next.text == "(":
		p.fail(p.next.from, "found %q where %s should be: write a product with *", p.next.text, wanted)
	}
	p.fail(p.next.from, "found %q where %s should be", p.next.text, wanted)
}

func (p *parser) advance() {
	p.last, p.next = p.next, scan(p.formula, p.next.to)
	if len(p.next.text) > maxDigits {
		p.fail(p.next.from, "a number or name is longer than the limit of %d characters", maxDigits)
	}
}

func (p *parser) accept(symbol string) bool {
	found := p.next.kind == symbolToken && p.next.text == symbol
	if found {
		p.advance()
	}
	return found
}

// finish completes a term that runs from an offset to the last token.
func (p *parser) finish(t term, from int, operands ...*term) *term {
	if p.nodes += max(0, len(operands)-1); p.nodes > maxNodes {
		p.fail(p.last.from, tooLarge, maxNodes)
	}
	t.from, t.to, t.operands = from, p.last.to, operands
	for _, operand := range operands {
		t.text, from = append(t.text, p.formula[from:operand.from]), operand.to
	}
	t.text = append(t.text, p.formula[from:t.to])
	return &t
}

func (p *parser) sum() *term     { return p.chain(p.product, expr.Add, expr.Sub) }
func (p *parser) product() *term { return p.chain(p.signed, expr.Mul, expr.Div) }

// chain reads operands joined from the left by any of the operators.
func (p *parser) chain(operand func() *term, operators ...expr.Op) *term {
	t := operand()
	for {
		i := slices.IndexFunc(operators, func(op expr.Op) bool { return p.accept(op.String()) })
		if i < 0 {
			return t
		}
		t = p.finish(term{kind: operatorTerm, op: operators[i]}, t.from, t, operand())
	}
}

func (p *parser) signed() *term {
	from := p.next.from
	if p.nesting++; p.nesting > maxNesting {
		p.fail(from, "the formula is nested deeper than the limit of %d", maxNesting)
	}
	defer func() { p.nesting-- }()
	if p.accept("+") {
		return p.finish(term{}, from, p.signed())
	}
	if p.accept("-") {
		return p.finish(term{kind: operatorTerm, op: expr.Neg}, from, p.signed())
	}
	base := p.atom()
	if p.next.text == "[" {
		base = p.selected(base)
	}
	if !p.accept("^") {
		return base
	}
	return p.finish(term{kind: operatorTerm, op: expr.Pow}, from, base, p.signed())
}

func (p *parser) atom() *term {
	first := p.next
	switch {
	case first.kind == numberToken:
		p.advance()
		return p.finish(term{kind: leafTerm, value: p.number(first)}, first.from)
	case first.kind == nameToken:
		p.advance()
		return p.name(first)
	case !p.accept("("):
		p.unexpected("a number, a name or \"(\"")
	}
	inner := p.sum()
	p.close(first)
	return p.finish(term{}, first.from, inner)
}

func (p *parser) close(open token) {
	if p.next.kind == endToken {
		p.fail(open.from, "this \"(\" is never closed")
	}
	if !p.accept(")") {
		p.unexpected("an operator or \")\"")
	}
}

func (p *parser) number(literal token) expr.Node {
	if _, exponent, found := strings.Cut(strings.ToLower(literal.text), "e"); found {
		if e, err := strconv.Atoi(exponent); err != nil || e > maxExponent || e < -maxExponent {
			p.fail(literal.from, "the exponent of %s is beyond the limit of ±%d", literal.text, maxExponent)
		}
	}
	v, _ := new(big.Rat).SetString(literal.text)
	return expr.Rational(v)
}

func (p *parser) name(name token) *term {
	if hint, ok := reserved[name.text]; ok {
		p.fail(name.from, "%q is not allowed as a name: %s", name.text, hint)
	}
	if f, ok := families[name.text]; ok {
		return p.named(name, f)
	}
	for _, op := range expr.Functions() {
		if op.String() == name.text {
			return p.function(name, op)
		}
	}
	for _, op := range leaves {
		if op.String() == name.text {
			if op == expr.Precomputed && strings.TrimSpace(p.formula) != name.text {
				p.fail(name.from, "precomputed stands alone: the rows are then the kernel's values")
			}
			return p.finish(term{kind: leafTerm, value: expr.Leaf(op)}, name.from)
		}
	}
	if p.next.text == "(" || p.next.text == "[" {
		p.fail(name.from, "there is no function or kernel named %q: %s", name.text, suggestion(name.text, knownNames()))
	}
	return p.finish(term{kind: leafTerm, value: expr.Parameter(name.text)}, name.from)
}

func (p *parser) function(name token, op expr.Op) *term {
	args := p.arguments()
	for _, arg := range args {
		if arg.name != "" {
			p.fail(arg.from, "%s takes no named arguments", op)
		}
	}
	if op.Arity() == 1 && len(args) != 1 {
		p.fail(name.from, "%s takes one argument, as in %[1]s(t)", op)
	}
	if op == expr.Matern && len(args) != 2 {
		p.fail(name.from, "%s takes a distance and an order, as in %[1]s(r, 1)", op)
	}
	if op.Arity() == 2 && len(args) < 2 {
		p.fail(name.from, "%s takes two or more arguments, as in %[1]s(t, 0)", op)
	}
	return p.finish(term{kind: operatorTerm, op: op}, name.from, args...)
}

// named reads a call of a named kernel, and gives each argument its keyword.
func (p *parser) named(name token, f family) *term {
	args := p.arguments()
	for i, arg := range args {
		switch {
		case len(f.keywords) == 0:
			p.fail(arg.from, "%s takes no arguments", name.text)
		case arg.name == "" && i >= len(f.keywords) && f.variadic:
			continue
		case arg.name == "" && i >= len(f.keywords):
			p.fail(arg.from, "too many arguments: %s takes %d", name.text, len(f.keywords))
		case arg.name == "":
			arg.name = f.keywords[i]
		case !slices.Contains(f.keywords, arg.name):
			p.fail(arg.from, "%s has no argument %q: %s", name.text, arg.name, suggestion(arg.name, f.keywords))
		}
		if slices.ContainsFunc(args[:i], func(other *term) bool { return other.name == arg.name }) {
			p.fail(arg.from, "%s is given twice", arg.name)
		}
	}
	return p.finish(term{kind: callTerm, name: name.text}, name.from, args...)
}

// arguments reads a list in parentheses, if one follows.
func (p *parser) arguments() (args []*term) {
	open := p.next
	if !p.accept("(") || p.accept(")") {
		return nil
	}
	for more := true; more; more = p.accept(",") {
		from, keyword := p.next.from, ""
		if p.next.kind == nameToken && scan(p.formula, p.next.to).text == "=" {
			keyword = p.next.text
			p.advance()
			p.advance()
		}
		args = append(args, p.finish(term{name: keyword}, from, p.sum()))
	}
	p.close(open)
	return args
}
