package lang

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

var units = map[string]expr.Unit{"scaled": expr.Scaled, "warp": expr.Warped}

// selected reads the brackets that follow a term.
func (p *parser) selected(inner *term) *term {
	open := p.next
	p.advance()
	nodes, operands := p.nodes, []*term{inner} // entries are bounded by the length alone
	for more := true; more; more = p.accept(",") {
		operands, p.nodes = append(operands, p.entry()), nodes
	}
	if p.next.kind == endToken {
		p.fail(open.from, "this \"[\" is never closed")
	}
	if !p.accept("]") {
		p.fail(p.next.from, "found %q where \",\" or \"]\" should be: put a name with spaces or signs in double quotes", p.next.text)
	}
	p.nodes -= len(operands)
	t := p.finish(term{kind: selectionTerm}, inner.from, operands...)
	p.nodes = nodes
	return t
}

// entry reads a sum of columns with their factors.
func (p *parser) entry() *term {
	from := p.next.from
	var terms []*term
	for p.next.text == "+" || p.next.text == "-" || terms == nil {
		terms, p.nodes = append(terms, p.weighted()), 0
	}
	if only := terms[0]; len(terms) == 1 && len(only.operands) == 0 && only.op != expr.Sub && only.column.Unit == expr.Own {
		only.column.Unit = expr.Scaled
	}
	return p.finish(term{kind: entryTerm}, from, terms...)
}

// weighted reads a sign, and a product in which one factor is a column.
func (p *parser) weighted() *term {
	from, t := p.next.from, term{kind: columnTerm, op: expr.Add}
	if !p.accept("+") && p.accept("-") {
		t.op = expr.Sub
	}
	at := p.findColumn()
	var factors []*term
	for op := expr.Mul; ; {
		if start := p.next.from; start == at {
			t.column = p.column()
		} else {
			factors = append(factors, p.finish(term{op: op}, start, p.signed()))
		}
		if op = expr.Mul; p.accept("/") {
			op = expr.Div
		} else if !p.accept("*") {
			break
		}
	}
	if p.last.to <= at {
		p.fail(p.next.from, "found %q where an operator should be: put a name with spaces or signs in double quotes", p.next.text)
	}
	return p.finish(t, from, factors...)
}

var rangePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d*\s*:\s*\d*|\.\.\.)`) })

// scanColumn is scan where a column may stand: its name may be quoted or hold dots and colons, and it may be a range.
func scanColumn(formula string, offset int) token {
	next := scan(formula, offset)
	rest := formula[next.from:]
	text := expr.BareName().FindString(rest) + rangePattern().FindString(rest)
	if strings.HasPrefix(rest, `"`) {
		text, _ = strconv.QuotedPrefix(rest)
	}
	if text == "" {
		return next
	}
	return token{nameToken, text, next.from, next.from + len(text)}
}

// findColumn returns the offset of the column in the product that follows. Among the factors that multiply, it is
// the last name or range, and without one the last whole number.
func (p *parser) findColumn() int {
	name, number, depth := -1, -1, 0
	last := token{kind: symbolToken, text: "*", to: p.next.from}
	for depth >= 0 {
		next := scanColumn(p.formula, last.to)
		operated := last.kind == symbolToken && last.text != ")" && last.text != "]"
		if next.kind == endToken || depth == 0 && (next.text == "," || !operated && (next.text == "+" || next.text == "-")) {
			break
		}
		_, isUnit := units[next.text]
		switch after := scan(p.formula, next.to).text; {
		case next.text == "(" || next.text == "[":
			depth++
		case next.text == ")" || next.text == "]":
			depth--
		case next.text == `"`:
			p.fail(next.from, "this quote is never closed, or a backslash in it is not doubled")
		case depth > 0 || last.text != "*" || after == "^" || after == "(" && !isUnit:
		case next.kind == nameToken:
			name = next.from
		case isWhole(next.text):
			number = next.from
		}
		last = next
	}
	if name >= 0 {
		return name
	}
	if number < 0 {
		p.fail(p.next.from, "an entry needs a column, as in [age, \"net mass\", 3:9, x/500, ...]")
	}
	return number
}

func isWhole(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// column reads a column, and any function that gives its unit.
func (p *parser) column() (c expr.Column) {
	word := scanColumn(p.formula, p.next.from)
	p.next = word
	p.advance()
	if unit, ok := units[word.text]; ok && p.next.text == "(" {
		open := p.next
		p.advance()
		if c = p.column(); c.Unit != expr.Own {
			p.fail(open.to, "%s takes a column", word.text)
		}
		p.close(open)
		c.Unit = unit
		return c
	}
	c.Unit = expr.Own
	switch {
	case word.kind != nameToken && !isWhole(word.text):
		p.fail(word.from, "found %q where a column should be", word.text)
	case word.text == "...":
		c.Rest = true
	case word.text == `""`:
		p.fail(word.from, "give a column without a name by its number")
	case word.text[0] == '"':
		c.Name, _ = strconv.Unquote(word.text)
	case expr.BareName().MatchString(word.text):
		c.Name = word.text
	default:
		from, to, isRange := strings.Cut(word.text, ":")
		if !isRange {
			to = from
		}
		c.From, c.To = p.index(word, from, 0), p.index(word, to, expr.Last)
		if c.From > c.To {
			p.fail(word.from, "the range %s is empty: put the lower number first", word.text)
		}
	}
	return c
}

func (p *parser) index(word token, digits string, otherwise int) int {
	if digits = strings.TrimSpace(digits); digits == "" {
		return otherwise
	}
	n, err := strconv.Atoi(digits)
	if err != nil {
		p.fail(word.from, "%s is too large for a column's number", digits)
	}
	return n
}

// selection returns what the brackets of a term select.
func (e *expansion) selection(t *term) expr.Selection {
	entries, nodes := make([]expr.Entry, len(t.operands)-1), e.nodes
	for i, entry := range t.operands[1:] {
		for _, column := range entry.operands {
			factor := one
			for _, operand := range column.operands {
				n := e.tree(operand)
				if n.Varies() {
					e.fail(operand, "the factor of a column must be a number or a parameter")
				}
				factor = e.checked(operand, expr.Binary(operand.op, factor, n))
			}
			if column.op == expr.Sub {
				factor = expr.Unary(expr.Neg, factor)
			}
			entries[i], e.nodes = append(entries[i], expr.Term{Column: column.column, Factor: factor}), nodes
		}
	}
	return expr.NewSelection(entries...)
}

// selected expands a term with brackets. A variable inside it that has its own keeps them.
func (e *expansion) selected(t *term) expr.Node {
	outer, variables := e.scope, e.variables
	e.scope = e.selection(t)
	n := e.tree(t.operands[0])
	if e.variables == variables {
		e.fail(t, "brackets select columns for a variable, a named kernel or a formula in parentheses, and %s is none", t.operands[0])
	}
	e.scope = outer
	return n
}

// variable returns a quantity on the selection of the nearest brackets.
func (e *expansion) variable(at *term, op expr.Op) expr.Node {
	if op == expr.Chi2 || op == expr.Overlap {
		for _, entry := range e.scope.Entries() {
			if f := entry[0].Factor; len(entry) > 1 || f.Op() == expr.Const && f.Rat().Sign() < 0 {
				e.fail(at, "%s needs values that are not negative, so it takes no sum of columns and no negative factor", op)
			}
		}
	}
	e.scopes[at], e.variables = e.scope, e.variables+1
	return expr.Variable(op, e.scope)
}
