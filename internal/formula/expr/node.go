// Package expr is the immutable tree behind a kernel formula.
//
// Nodes are interned: two that are built alike are equal under ==, so a tree shares its equal
// subexpressions and a [Node] can be a map key. Written out, a tree can be exponentially larger
// than its set of nodes, so walk it with [Fold] or [Nodes], which visit each node once.
package expr

import (
	"math/big"
	"strconv"
	"strings"
	"unique"
)

// A Node is an expression. The zero Node stands for a missing operand.
type Node struct{ handle unique.Handle[fields] }

type fields struct {
	op        Op
	uses      uint16 // bit i is set when the leaf Op(i) occurs in the expression
	dim       int
	a, b      Node
	text      string    // a parameter's name, or rationals joined by commas
	selection Selection // of a variable
	matrix    *Matrix
}

// maxExactBits bounds the rationals that constant folding produces.
const maxExactBits = 1 << 16

// Leaf returns the node for Pi, or for a variable on every feature.
func Leaf(op Op) Node { return Node{unique.Make(fields{op: op, uses: 1 << op})} }

// Parameter returns the node for a named number.
func Parameter(name string) Node {
	return Node{unique.Make(fields{op: Param, uses: 1 << Param, text: name})}
}

// Rational returns the constant v.
func Rational(v *big.Rat) Node { return Node{unique.Make(fields{op: Const, text: v.RatString()})} }

// Int returns the constant v.
func Int(v int) Node { return Rational(big.NewRat(int64(v), 1)) }

// Decimal returns the shortest decimal that rounds to the finite number v, so 0.1 is exactly one tenth.
func Decimal(v float64) Node { return Rational(parseRational(strconv.FormatFloat(v, 'g', -1, 64))) }

// Series returns Σ b[n] P_n^dim(x), where P_n^dim is the Gegenbauer polynomial with P_n(1) = 1.
func Series(dim int, b []*big.Rat, x Node) Node {
	for len(b) > 0 && b[len(b)-1].Sign() == 0 {
		b = b[:len(b)-1]
	}
	switch len(b) {
	case 0:
		return zero
	case 1:
		return Rational(b[0])
	}
	texts := make([]string, len(b))
	for i, v := range b {
		texts[i] = v.RatString()
	}
	return Node{unique.Make(fields{op: Gegenbauer, uses: x.fields().uses, dim: dim, a: x, text: strings.Join(texts, ",")})}
}

var (
	zero   = Int(0)
	one    = Int(1)
	two    = Int(2)
	cosine = Node{unique.Make(fields{op: Div, uses: 1<<T | 1<<S, a: Leaf(T), b: Leaf(S)})}
)

// Cosine returns t/s, the cosine of the angle between x and y.
func Cosine() Node { return cosine }

// Unary returns op(a), folding what is exactly known. It writes acos(t/s) as Theta.
func Unary(op Op, a Node) Node {
	switch {
	case op == Neg && a.Op() == Neg:
		return a.A()
	case op == Neg && a.Op() == Const:
		return Rational(new(big.Rat).Neg(a.Rat()))
	case op == Abs && a.Op() == Const:
		return Rational(new(big.Rat).Abs(a.Rat()))
	case op == Acos && a.IsCosine():
		return Variable(Theta, a.A().Selection())
	}
	return Node{unique.Make(fields{op: op, uses: a.fields().uses, a: a})}
}

// Binary returns a op b, folding rational constants and the identities of 0 and 1.
func Binary(op Op, a, b Node) Node {
	if a.Op() == Const && b.Op() == Const {
		if v := foldRationals(op, a.Rat(), b.Rat()); v != nil {
			return Rational(v)
		}
	}
	switch {
	case (op == Add || op == Sub) && b == zero, (op == Mul || op == Div || op == Pow) && b == one:
		return a
	case op == Add && a == zero, op == Mul && a == one:
		return b
	case op == Sub && a == zero:
		return Unary(Neg, b)
	case op == Mul && (a == zero || b == zero), op == Div && a == zero && b != zero:
		return zero
	case op == Pow && b == zero:
		return one
	}
	return Node{unique.Make(fields{op: op, uses: a.fields().uses | b.fields().uses, a: a, b: b})}
}

// foldRationals returns a op b, or nil if that is not a rational of moderate size.
func foldRationals(op Op, a, b *big.Rat) *big.Rat {
	if bits(a)+bits(b) > maxExactBits {
		return nil
	}
	switch {
	case op == Add:
		return a.Add(a, b)
	case op == Sub:
		return a.Sub(a, b)
	case op == Mul:
		return a.Mul(a, b)
	case op == Div && b.Sign() != 0:
		return a.Quo(a, b)
	case op == Max || op == Min:
		if (a.Cmp(b) > 0) == (op == Max) {
			return a
		}
		return b
	case op == Pow && b.IsInt() && bits(b) < 20 && (a.Sign() != 0 || b.Sign() >= 0):
		power := new(big.Int).Abs(b.Num())
		if int64(bits(a))*power.Int64() > maxExactBits {
			return nil
		}
		if b.Sign() < 0 {
			a.Inv(a)
		}
		return a.SetFrac(new(big.Int).Exp(a.Num(), power, nil), new(big.Int).Exp(a.Denom(), power, nil))
	}
	return nil
}

func bits(v *big.Rat) int { return v.Num().BitLen() + v.Denom().BitLen() }

// Plus returns n + b.
func (n Node) Plus(b Node) Node { return Binary(Add, n, b) }

// Minus returns n − b.
func (n Node) Minus(b Node) Node { return Binary(Sub, n, b) }

// Times returns n · b.
func (n Node) Times(b Node) Node { return Binary(Mul, n, b) }

// Over returns n / b.
func (n Node) Over(b Node) Node { return Binary(Div, n, b) }

// To returns n ^ b.
func (n Node) To(b Node) Node { return Binary(Pow, n, b) }

func (n Node) fields() fields { return n.handle.Value() }

// Op returns the operator.
func (n Node) Op() Op { return n.fields().op }

// A returns the first operand.
func (n Node) A() Node { return n.fields().a }

// B returns the second operand.
func (n Node) B() Node { return n.fields().b }

// Name returns the name of a Param.
func (n Node) Name() string { return n.fields().text }

// Rat returns the value of a Const, which the caller may change.
func (n Node) Rat() *big.Rat { return parseRational(n.fields().text) }

// Int returns the value of n if it is an integer constant that fits in 31 bits.
func (n Node) Int() (int, bool) {
	if n.Op() != Const {
		return 0, false
	}
	v := n.Rat()
	if !v.IsInt() || v.Num().BitLen() > 31 {
		return 0, false
	}
	return int(v.Num().Int64()), true
}

// Series returns the dimension and the coefficients of a Gegenbauer node.
func (n Node) Series() (dim int, b []*big.Rat) {
	for text := range strings.SplitSeq(n.fields().text, ",") {
		b = append(b, parseRational(text))
	}
	return n.fields().dim, b
}

func parseRational(text string) *big.Rat {
	v, _ := new(big.Rat).SetString(text)
	return v
}

// Uses reports whether any of the given leaves occurs in n: Pi, Param, or a variable on any selection.
func (n Node) Uses(leaves ...Op) bool {
	for _, op := range leaves {
		if n.fields().uses&(1<<op) != 0 {
			return true
		}
	}
	return false
}

// Varies reports whether n depends on the points x and y.
func (n Node) Varies() bool { return n.fields().uses&(1<<(Precomputed+1)-1<<T) != 0 }
