package expr

import (
	"math/big"
	"strconv"
	"strings"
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
	case Pi, T, R, S, Theta:
		return bindsAtom, []part{{text: op.String()}}
	case Neg:
		return bindsNegation, []part{{"-", a, bindsPower}}
	case Add, Sub:
		return bindsSum, []part{{"", a, bindsSum}, {" " + op.String() + " ", b, bindsProduct}}
	case Mul, Div:
		return bindsProduct, []part{{"", a, bindsProduct}, {op.String(), b, bindsPower}}
	case Pow:
		return bindsPower, []part{{"", a, bindsAtom}, {"^", b, bindsPower}}
	case Max, Min:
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
