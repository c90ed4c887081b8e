package prove

import (
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A Proof is one step of an argument, with the steps that it rests on. A step without a reason goes unsaid.
type Proof struct {
	from     Goal
	where    region
	subject  expr.Node
	form     expr.Node // the subject as the reason takes it, if that is another way
	reason   string    // a format, for the operands
	operands []any
	premises []*Proof
}

// conclude returns a step that needs no other.
func (p *prover) conclude(n expr.Node, from Goal, reason string, operands ...any) *Proof {
	return &Proof{from: from, where: p.region, subject: n, reason: reason, operands: operands}
}

// given adds the premises to a step. It returns nil if one of them is.
func (p *Proof) given(premises ...*Proof) *Proof {
	if slices.Contains(premises, nil) {
		return nil
	}
	p.premises = premises
	return p
}

// Lines writes the steps, each after those that it rests on.
func (p *Proof) Lines() []string {
	var lines []string
	seen, said := map[*Proof]bool{}, map[string]bool{}
	var walk func(*Proof)
	walk = func(step *Proof) {
		if seen[step] {
			return
		}
		seen[step] = true
		for _, premise := range step.premises {
			walk(premise)
		}
		if line := step.line(); line != "" && !said[line] {
			lines, said[line] = append(lines, line), true
		}
	}
	if walk(p); lines == nil {
		return []string{"the kernel is 1, t, s or t/s, times a number that is not negative"}
	}
	return lines
}

func (p *Proof) line() string {
	if p.reason == "" {
		return ""
	}
	operands := slices.Clone(p.operands)
	for i, operand := range operands {
		if n, ok := operand.(expr.Node); ok {
			operands[i] = p.where.show(n)
		}
	}
	claim := fmt.Sprintf("has no negative coefficient from degree %d on", p.from)
	switch {
	case p.from > Conditional:
	case p.where.shape == openBall && p.from == Valid:
		claim = "has no negative Taylor coefficient"
	case p.from == Valid:
		claim = "is valid"
	default:
		claim = "is conditionally valid"
	}
	subject := p.where.show(p.subject)
	if p.form != missing && p.where.show(p.form) != subject {
		subject += " = " + p.where.show(p.form)
	}
	return fmt.Sprintf("%s %s: %s", subject, claim, fmt.Sprintf(p.reason, operands...))
}

// show writes a formula in the user's variables, leaving out the inner parts of a long one.
func (r region) show(n expr.Node) string {
	const maxLength, maxDepth = 64, 9
	names := map[expr.Node]expr.Node{}
	if r.t != missing {
		names[cosine] = r.t
	}
	if r.r != missing {
		names[distance] = r.r
	}
	if r.chordal != missing {
		names[cosineOfChord] = r.chordal
	}
	if r.shape == euclidean {
		names[norms.Times(cosine)], names[cosine.Times(norms)] = cosine, cosine
	}
	n = expr.Rewrite(algebra.Replace(pruned(n, maxDepth), names), plain)
	for depth := maxDepth; ; depth-- {
		if text := pruned(n, depth).String(); len(text) <= maxLength || depth == 1 {
			return text
		}
	}
}

// plain undoes the spellings of the normal form that a person would not choose.
func plain(n expr.Node) expr.Node {
	isInverse := func(m expr.Node) bool { return m.Op() == expr.Pow && m.B() == minusOne }
	switch op, a, b := n.Op(), n.A(), n.B(); {
	case op == expr.Pow && b == half:
		return expr.Unary(expr.Sqrt, a)
	case op == expr.Mul && a == minusOne:
		return neg(b)
	case op == expr.Mul && isInverse(b):
		return a.Over(b.A())
	case op == expr.Mul && isInverse(a):
		return b.Over(a.A())
	}
	return n
}

func pruned(n expr.Node, depth int) expr.Node {
	switch {
	case n == missing || n.Op().Arity() == 0:
		return n
	case depth == 0:
		return expr.Parameter("…")
	}
	return algebra.Rebuild(n, pruned(n.A(), depth-1), pruned(n.B(), depth-1))
}
