package expr

import (
	"math"
	"slices"
	"unique"
)

// A Selection says which columns a variable sees, and in what units. Like a node, it is interned.
// The zero Selection is every feature, as it is scaled.
type Selection struct{ handle unique.Handle[link] }

// A link is one term of a selection, with all that follow.
type link struct {
	term Term
	ends bool   // its entry
	uses uint16 // of the factors from here on
	next Selection
}

// An Entry is a sum of terms. A term alone may stand for several coordinates, as a range or a text column does.
type Entry []Term

// A Term is a column times a factor that does not vary.
type Term struct {
	Column
	Factor Node
}

// A Column names one or more columns of the rows.
type Column struct {
	Name     string
	From, To int  // numbers or indices, both included, if there is no name
	Rest     bool // every feature that no selection names
	Unit     Unit
}

// A Unit says what is done to a column before its factor applies.
type Unit uint8

// The units.
const (
	Scaled Unit = iota // as the schema scales it
	Own                // nothing
	Warped             // the schema's monotone map
)

// Last is the end of a range that is left open, as in 3:.
const Last = math.MaxInt

// IsAll reports whether c is the range of every feature.
func (c Column) IsAll() bool { return c.From == 0 && c.To == Last }

// NewSelection returns the selection of some entries, none of them empty.
func NewSelection(entries ...Entry) (s Selection) {
	if len(entries) == 1 && slices.Equal(entries[0], Selection{}.Entries()[0]) {
		return s
	}
	for _, entry := range slices.Backward(entries) {
		for i, term := range slices.Backward(entry) {
			s = Selection{unique.Make(link{term, i == len(entry)-1, s.uses() | term.Factor.fields().uses, s})}
		}
	}
	return s
}

func (s Selection) uses() uint16 {
	if s.IsAll() {
		return 0
	}
	return s.handle.Value().uses
}

// IsAll reports whether s is the zero Selection.
func (s Selection) IsAll() bool { return s == Selection{} }

// Entries returns the entries, which the caller may change. The zero Selection has one, for the open range.
func (s Selection) Entries() (entries []Entry) {
	if s.IsAll() {
		return []Entry{{{Column{To: Last}, one}}}
	}
	var entry Entry
	for !s.IsAll() {
		l := s.handle.Value()
		entry, s = append(entry, l.term), l.next
		if l.ends {
			entries, entry = append(entries, entry), nil
		}
	}
	return entries
}

// Map returns the selection with each term replaced.
func (s Selection) Map(change func(Term) Term) Selection {
	entries := s.Entries()
	for _, entry := range entries {
		for i, term := range entry {
			entry[i] = change(term)
		}
	}
	return NewSelection(entries...)
}

// selected is the bit of uses for a variable that has brackets.
const selected = 1 << 15

// Variable returns the leaf for a quantity on a selection.
func Variable(op Op, s Selection) Node {
	if s.IsAll() {
		return Leaf(op)
	}
	return Node{unique.Make(fields{op: op, uses: 1<<op | selected | s.uses(), selection: s})}
}

// Selection returns the selection of a variable.
func (n Node) Selection() Selection { return n.fields().selection }

// IsPlain reports whether n varies only through t, r, s and theta on every feature.
func (n Node) IsPlain() bool {
	return n.fields().uses&selected == 0 && !n.Uses(Manhattan, Chi2, Overlap, Same, Precomputed)
}

// IsCosine reports whether n is t/s on one selection.
func (n Node) IsCosine() bool {
	return n.Op() == Div && n.A().Op() == T && n.B().Op() == S && n.A().Selection() == n.B().Selection()
}

// Variables lists the distinct variables of a tree, from left to right.
func Variables(root Node) []Node {
	return slices.DeleteFunc(Nodes(root), func(n Node) bool { return !n.Op().IsVariable() })
}

// Selections lists the distinct selections of a tree's variables, from left to right.
func Selections(root Node) (all []Selection) {
	for _, n := range Variables(root) {
		if !slices.Contains(all, n.Selection()) {
			all = append(all, n.Selection())
		}
	}
	return all
}

// Reselect changes the selection of each variable.
func Reselect(root Node, change func(Selection) Selection) Node {
	return Rewrite(root, func(n Node) Node {
		if n.Op().IsVariable() && n.Op() != Precomputed {
			return Variable(n.Op(), change(n.Selection()))
		}
		return n
	})
}

// Select gives a selection to each variable that has none.
func Select(root Node, s Selection) Node {
	return Reselect(root, func(own Selection) Selection {
		if own.IsAll() {
			return s
		}
		return own
	})
}

// Unselect makes each variable see every feature.
func Unselect(root Node) Node {
	return Reselect(root, func(Selection) Selection { return Selection{} })
}

// Params lists the names of a tree's parameters, with those in its selections.
func Params(root Node) (names []string) {
	seen := map[string]bool{}
	var visit func(Node)
	visit = func(root Node) {
		if !root.Uses(Param) {
			return
		}
		for _, n := range Nodes(root) {
			if n.Op() == Param && !seen[n.Name()] {
				seen[n.Name()], names = true, append(names, n.Name())
			}
			for s := n.Selection(); s.uses()&(1<<Param) != 0; s = s.handle.Value().next {
				visit(s.handle.Value().term.Factor)
			}
		}
	}
	visit(root)
	return names
}
