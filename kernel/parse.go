package kernel

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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
func Parse(formula string) (k *Kernel, err error) {
	p := &parser{formula: strings.TrimSpace(formula)}
	defer func() {
		if fault := recover(); fault != nil {
			syntax, ok := fault.(*SyntaxError)
			if !ok {
				panic(fault)
			}
			syntax.Formula = formula
			syntax.Column += utf8.RuneCountInString(formula[:strings.Index(formula, p.formula)])
			k, err = nil, syntax
		}
	}()
	if len(p.formula) > maxLength {
		p.fail(maxLength, "the formula is longer than the limit of %d bytes", maxLength)
	}
	p.advance()
	tree := p.sum()
	if p.next.kind != endToken {
		p.unexpected("an operator")
	}
	k = FromTree(tree)
	k.text, k.params, k.defaults = p.formula, p.params, p.defaults
	return k, nil
}

// MustParse is [Parse] for a formula that is part of the program. It panics on a fault.
func MustParse(formula string) *Kernel {
	k, err := Parse(formula)
	if err != nil {
		panic(err)
	}
	return k
}

// A parser reads by recursive descent, and reports a fault by panicking with a *SyntaxError.
type parser struct {
	formula        string
	last, next     token
	nesting, nodes int
	params         []mention
	defaults       []omission
}

func (p *parser) fail(offset int, format string, args ...any) {
	panic(&SyntaxError{Column: utf8.RuneCountInString(p.formula[:offset]) + 1, Message: fmt.Sprintf(format, args...)})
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

// grow counts new operations against the limit.
func (p *parser) grow(nodes int) {
	if p.nodes += nodes; p.nodes > maxNodes {
		p.fail(p.last.from, "the formula has more than the limit of %d operations", maxNodes)
	}
}

// checked refuses a new node that is a constant without a value, such as log(0).
func (p *parser) checked(offset int, n expr.Node) expr.Node {
	p.grow(1)
	if n.Op() == expr.Div && n.B() == expr.Int(0) {
		p.fail(offset, "division by zero")
	}
	if n.Op().Arity() > 0 && n.A().Op() == expr.Const && (n.Op().Arity() == 1 || n.B().Op() == expr.Const) {
		if v := n.Value(); math.IsNaN(v) || math.IsInf(v, 0) && n.A() == expr.Int(0) {
			p.fail(offset, "%s is undefined", n)
		}
	}
	return n
}

func (p *parser) sum() expr.Node     { return p.chain(p.product, expr.Add, expr.Sub) }
func (p *parser) product() expr.Node { return p.chain(p.signed, expr.Mul, expr.Div) }

// chain reads operands joined from the left by any of the operators.
func (p *parser) chain(operand func() expr.Node, operators ...expr.Op) expr.Node {
	n := operand()
	for {
		i := slices.IndexFunc(operators, func(op expr.Op) bool { return p.accept(op.String()) })
		if i < 0 {
			return n
		}
		at := p.last.from
		n = p.checked(at, expr.Binary(operators[i], n, operand()))
	}
}

func (p *parser) signed() expr.Node {
	if p.nesting++; p.nesting > maxNesting {
		p.fail(p.next.from, "the formula is nested deeper than the limit of %d", maxNesting)
	}
	defer func() { p.nesting-- }()
	if p.accept("+") {
		return p.signed()
	}
	if p.accept("-") {
		return expr.Unary(expr.Neg, p.signed())
	}
	base := p.atom()
	if !p.accept("^") {
		return base
	}
	at := p.last.from
	return p.checked(at, base.To(p.signed()))
}

func (p *parser) atom() expr.Node {
	first := p.next
	switch {
	case first.kind == numberToken:
		p.advance()
		return p.number(first)
	case first.kind == nameToken:
		p.advance()
		return p.name(first)
	case !p.accept("("):
		p.unexpected("a number, a name or \"(\"")
	}
	n := p.sum()
	p.close(first)
	return n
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

func (p *parser) name(name token) expr.Node {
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
	for _, op := range []expr.Op{expr.Pi, expr.T, expr.R, expr.S, expr.Theta} {
		if op.String() == name.text {
			return expr.Leaf(op)
		}
	}
	if p.next.text == "(" {
		p.fail(name.from, "there is no function or kernel named %q: %s", name.text, suggestion(name.text, knownNames()))
	}
	p.params = append(p.params, mention{name: name.text, from: name.from, to: name.to})
	return expr.Parameter(name.text)
}

func (p *parser) function(name token, op expr.Op) expr.Node {
	args := p.arguments()
	for _, arg := range args {
		if arg.keyword != "" {
			p.fail(arg.from, "%s takes no named arguments", op)
		}
	}
	if op.Arity() == 1 {
		if len(args) != 1 {
			p.fail(name.from, "%s takes one argument, as in %[1]s(t)", op)
		}
		return p.checked(name.from, expr.Unary(op, args[0].value))
	}
	if len(args) < 2 {
		p.fail(name.from, "%s takes two or more arguments, as in %[1]s(t, 0)", op)
	}
	n := args[0].value
	for _, arg := range args[1:] {
		n = p.checked(name.from, expr.Binary(op, n, arg.value))
	}
	return n
}

type argument struct {
	keyword  string
	value    expr.Node
	from, to int
}

// arguments reads a list in parentheses, if one follows.
func (p *parser) arguments() []argument {
	open := p.next
	if !p.accept("(") || p.accept(")") {
		return nil
	}
	var args []argument
	for more := true; more; more = p.accept(",") {
		arg := argument{from: p.next.from}
		if p.next.kind == nameToken && scan(p.formula, p.next.to).text == "=" {
			arg.keyword = p.next.text
			p.advance()
			p.advance()
		}
		arg.value = p.sum()
		arg.to = p.last.to
		args = append(args, arg)
		p.grow(1)
	}
	p.close(open)
	return args
}
