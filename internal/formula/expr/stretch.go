package expr

import "slices"

// A stretch is how the entries of a selection change with a parameter.
type stretch struct {
	entries []Entry
	// The entries of one term grow in proportion to themselves, and are grouped by that rate.
	rates  []Node
	groups map[Node][]Entry
	// Each other entry u that changes is held as u + u′, as u − u′ and as itself.
	plus, minus, sums []Entry
}

func newStretch(s Selection, parameter Node) *stretch {
	st := &stretch{entries: s.Entries(), groups: map[Node][]Entry{}}
	for _, entry := range st.entries {
		plus, minus := slices.Clone(entry), slices.Clone(entry)
		var d Node
		for i, term := range entry {
			d = Derivative(term.Factor, parameter)
			plus[i].Factor, minus[i].Factor = term.Factor.Plus(d), term.Factor.Minus(d)
		}
		switch rate := d.Over(entry[0].Factor); {
		case slices.Equal(plus, entry):
		case len(entry) > 1:
			st.plus, st.minus, st.sums = append(st.plus, plus), append(st.minus, minus), append(st.sums, entry)
		default:
			if st.groups[rate] == nil {
				st.rates = append(st.rates, rate)
			}
			st.groups[rate] = append(st.groups[rate], entry)
		}
	}
	return st
}

func over(op Op, entries ...Entry) Node { return Variable(op, NewSelection(entries...)) }

// quadratic returns the derivative of a sum q of squares of the entries, by polarisation.
func (st *stretch) quadratic(q func([]Entry) Node) Node {
	sum := zero
	for _, rate := range st.rates {
		sum = sum.Plus(two.Times(rate).Times(q(st.groups[rate])))
	}
	if st.sums != nil {
		sum = sum.Plus(q(st.plus).Minus(q(st.minus)).Over(two))
	}
	return sum
}

// of returns the derivative of a variable on the selection.
func (st *stretch) of(n Node) Node {
	op, s := n.Op(), n.Selection()
	uniform := len(st.rates) == 1 && len(st.groups[st.rates[0]]) == len(st.entries)
	switch {
	case op == Same, op == Theta && uniform:
		return zero
	case op == T, op == S && uniform:
		return st.quadratic(func(e []Entry) Node { return over(op, e...) })
	case op == R && !uniform:
		return st.quadratic(func(e []Entry) Node { return over(R, e...).To(two) }).Over(two.Times(n))
	case op == S:
		// s² is the product of two squared lengths, so adding entries to the selection shows their cross terms.
		return st.quadratic(func(e []Entry) Node {
			return over(S, slices.Concat(st.entries, e)...).To(two).Minus(n.To(two)).Minus(over(S, e...).To(two))
		}).Over(two.Times(n))
	case op == Theta:
		dot, norms := Variable(T, s), Variable(S, s)
		return dot.Over(norms).Times(st.of(norms)).Minus(st.of(dot)).Over(norms.Times(Unary(Sin, n)))
	}
	// The other variables are of the first degree in each entry. Of those, only manhattan takes sums.
	sum := zero
	for _, rate := range st.rates {
		sum = sum.Plus(rate.Times(over(op, st.groups[rate]...)))
	}
	for i, entry := range st.sums {
		sum = sum.Plus(over(R, st.plus[i]).To(two).Minus(over(R, st.minus[i]).To(two)).Over(Int(4).Times(over(R, entry))))
	}
	return sum
}
