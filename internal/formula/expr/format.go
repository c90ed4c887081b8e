package expr

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// How tightly each form binds.
const (
	bindsSum = iota
	bindsProduct
	bindsNegation
	bindsPower
	bindsAtom
)

// maxFormatted bounds the length of [Node.String], since a shared node is written out at each use.
const maxFormatted = 1 << 20

// String writes n as a formula that parses to the same tree. Two kinds of tree cannot be parsed
// again: one with Sign or with a Gegenbauer series in anything but t, and one of over a megabyte,
// which is cut short with an ellipsis.
func (n Node) String() string {
	var p printer
	p.node(n, bindsSum)
	if p.Len() > maxFormatted {
		return p.String()[:maxFormatted] + "…"
	}
	return p.String()
}

type printer struct{ strings.Builder }

// node writes n, in parentheses if it binds less tightly than the context needs.
func (p *printer) node(n Node, needs int) {
	if p.Len() > maxFormatted {
		return
	}
	binds, parts := layout(n)
	if binds < needs {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	for _, part := range parts {
		p.WriteString(part.text)
		if part.operand != (Node{}) {
			p.node(part.operand, part.needs)
		}
	}
}

// A part is some text, and the operand that follows it, if any.
type part struct {
	text    string
	operand Node
	needs   int
}

func layout(n Node) (binds int, parts []part) {
	op, a, b := n.Op(), n.A(), n.B()
	switch op {
	case Const:
		text := formatRational(n.Rat())
		binds = bindsAtom
		if strings.Contains(text, "/") {
			binds = bindsProduct
		} else if text[0] == '-' {
			binds = bindsNegation
		}
		return binds, []part{{text: text}}
	case Param:
		return bindsAtom, []part{{text: n.Name()}}
	case Pi, T, R, S, Theta, Manhattan, Chi2, Overlap, Same, Precomputed:
		if s := n.Selection(); !s.IsAll() {
			return bindsAtom, []part{{text: op.String() + "[" + s.String() + "]"}}
		}
		return bindsAtom, []part{{text: op.String()}}
	case Neg:
		return bindsNegation, []part{{"-", a, bindsPower}}
	case Add, Sub:
		return bindsSum, []part{{"", a, bindsSum}, {" " + op.String() + " ", b, bindsProduct}}
	case Mul, Div:
		return bindsProduct, []part{{"", a, bindsProduct}, {op.String(), b, bindsPower}}
	case Pow:
		return bindsPower, []part{{"", a, bindsAtom}, {"^", b, bindsPower}}
	case Max, Min, Matern:
		return bindsAtom, []part{{op.String() + "(", a, bindsSum}, {", ", b, bindsSum}, {text: ")"}}
	case Gegenbauer:
		dim, coefficients := n.Series()
		parts = []part{{text: "gegenbauer(" + strconv.Itoa(dim)}}
		for _, c := range coefficients {
			parts = append(parts, part{text: ", " + formatRational(c)})
		}
		if a.Op() != T {
			parts = append(parts, part{"; ", a, bindsSum})
		}
		return bindsAtom, append(parts, part{text: ")"})
	default:
		return bindsAtom, []part{{op.String() + "(", a, bindsSum}, {text: ")"}}
	}
}

// String writes the entries as they stand between brackets.
func (s Selection) String() string {
	var p printer
	for i, entry := range s.Entries() {
		if i > 0 {
			p.WriteString(", ")
		}
		for j, term := range entry {
			p.term(term, j == 0, len(entry) == 1)
		}
	}
	return p.String()
}

func (p *printer) term(t Term, first, alone bool) {
	factor, column := t.Factor, t.Column.String()
	negative := factor.Op() == Neg || factor.Op() == Const && factor.Rat().Sign() < 0
	if negative {
		factor = Unary(Neg, factor)
	}
	switch {
	case first && negative:
		p.WriteString("-")
	case negative:
		p.WriteString(" - ")
	case !first:
		p.WriteString(" + ")
	}
	bare := alone && t.Factor == one // which reads as the scaled column
	if t.Unit == Warped {
		column = "warp(" + column + ")"
	} else if t.Unit == Scaled && !bare {
		column = "scaled(" + column + ")"
	}
	var divisor Node
	if factor.Op() == Div && factor.A() == one {
		divisor = factor.B()
	} else if factor.Op() == Const && factor != zero {
		if inverse := one.Over(factor); len(inverse.String()) <= len(factor.String()) {
			divisor = inverse
		}
	}
	switch {
	case factor == one && !(bare && t.Unit == Own):
		p.WriteString(column)
	case divisor != Node{}:
		p.WriteString(column + "/")
		p.node(divisor, bindsPower)
	case t.Name == "" && factor.Op() != Const: // a name before a number would read as the column
		p.WriteString("(" + factor.String() + ")*" + column)
	default:
		p.node(factor, bindsPower)
		p.WriteString("*" + column)
	}
}

// BareName matches the name of a column that needs no quotes, at the start of a text.
var BareName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_][\pL\pN_.:]*`) })

// String writes the column's name, number or range.
func (c Column) String() string {
	switch {
	case c.Rest:
		return "..."
	case c.Name != "" && BareName().FindString(c.Name) == c.Name:
		return c.Name
	case c.Name != "":
		return strconv.Quote(c.Name)
	case c.IsAll():
		return ":"
	case c.To == Last:
		return strconv.Itoa(c.From) + ":"
	case c.From == c.To:
		return strconv.Itoa(c.From)
	}
	return strconv.Itoa(c.From) + ":" + strconv.Itoa(c.To)
}

// formatRational writes v exactly: as a decimal if it has one, and otherwise as a fraction.
func formatRational(v *big.Rat) string {
	places, exact := v.FloatPrec()
	if !exact {
		return v.String()
	}
	plain := v.FloatString(places)
	digits := strings.TrimLeft(plain, "-0.")
	zeros := places - len(digits)
	if zeros < 4 {
		return plain
	}
	mantissa := strings.TrimSuffix(digits[:1]+"."+digits[1:], ".")
	if v.Sign() < 0 {
		mantissa = "-" + mantissa
	}
	return mantissa + "e-" + strconv.Itoa(zeros+1)
}
