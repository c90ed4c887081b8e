package kernel

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A call is one use of a named kernel, with its arguments matched to their keywords.
type call struct {
	parser *parser
	name   token
	args   map[string]argument
	rest   []argument // the coefficients of gegenbauer
	// unset holds a parameter that the shape of the tree depends on. Until that has a value,
	// it stands in for the whole call.
	unset expr.Node
}

func (p *parser) named(name token, f family) expr.Node {
	c := &call{parser: p, name: name, args: map[string]argument{}}
	for i, arg := range p.arguments() {
		keyword := arg.keyword
		switch {
		case arg.value.Varies():
			p.fail(arg.from, "an argument of %s must not depend on t, r, s or theta%s", name.text, f.hint)
		case len(f.keywords) == 0:
			p.fail(arg.from, "%s takes no arguments", name.text)
		case keyword == "" && i >= len(f.keywords) && f.variadic:
			c.rest = append(c.rest, arg)
			continue
		case keyword == "" && i >= len(f.keywords):
			p.fail(arg.from, "too many arguments: %s takes %d", name.text, len(f.keywords))
		case keyword == "":
			keyword = f.keywords[i]
		case !slices.Contains(f.keywords, keyword):
			p.fail(arg.from, "%s has no argument %q: %s", name.text, keyword, suggestion(keyword, f.keywords))
		}
		if c.has(keyword) {
			p.fail(arg.from, "%s is given twice", keyword)
		}
		c.args[keyword] = arg
	}
	n := f.expand(c)
	if c.unset != (expr.Node{}) {
		return c.unset
	}
	p.grow(len(expr.Nodes(n)))
	return n
}

func (c *call) has(keyword string) bool {
	_, ok := c.args[keyword]
	return ok
}

// value returns an argument, or the default if it is omitted.
func (c *call) value(keyword string, otherwise int) expr.Node {
	if arg, ok := c.args[keyword]; ok {
		return arg.value
	}
	return expr.Int(otherwise)
}

// width returns a gamma or length. An omitted one is 1 until the data's variance is known.
func (c *call) width(keyword string, fromVariance func(float64) float64) expr.Node {
	if last := c.parser.last; !c.has(keyword) {
		d := omission{from: last.from, to: last.to, keyword: keyword, format: ", " + keyword + "=%s)", value: fromVariance}
		if len(c.args) == 0 {
			d.from, d.format = c.name.to, "("+keyword+"=%s)"
		}
		c.parser.defaults = append(c.parser.defaults, d)
	}
	return c.value(keyword, 1)
}

// integer returns an argument that must be a whole number from least to most.
func (c *call) integer(keyword string, otherwise, least, most int) int {
	n, ok := c.discrete(keyword, c.value(keyword, otherwise), least, most)
	if !ok {
		c.parser.fail(c.args[keyword].from, "%s of %s must be a whole number from %d to %d", keyword, c.name.text, least, most)
	}
	return n
}

// discrete reads v, which derives from an argument, as a whole number from least to most.
// While v holds a parameter it reads as least.
func (c *call) discrete(keyword string, v expr.Node, least, most int) (int, bool) {
	if v.Uses(expr.Param) {
		arg := c.args[keyword]
		for i, p := range c.parser.params {
			if arg.from <= p.from && p.to <= arg.to {
				c.parser.params[i].discrete = true
				c.unset = expr.Parameter(p.name).Times(expr.Leaf(expr.T))
			}
		}
		return least, true
	}
	n, ok := v.Int()
	return n, ok && least <= n && n <= most
}
