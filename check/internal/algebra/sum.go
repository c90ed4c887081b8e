// Package algebra rewrites a formula in a normal form, and decides signs exactly.
//
// The normal form is a sum of terms, each a rational times powers of bases. Every rewriting is an
// identity wherever the formula is defined on the region that the [Algebra] was made for. Whether
// it is defined there is for the caller to establish.
package algebra

import (
	"cmp"
	"context"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// Past these limits a product stays unexpanded, which loses proofs and never soundness.
const (
	maxTerms = 4096    // products of terms in one multiplication
	maxWork  = 200_000 // products of terms in the life of an Algebra
	maxBits  = 1 << 17 // of a power of a rational; above what package expr folds
)

// A Factor is a base to a nonzero power. The base of a fractional power is never negative.
type Factor struct {
	Base  expr.Node
	Power *big.Rat
	rank  int
}

// A Term is a nonzero rational times factors with distinct bases. Its parts are shared: never change them.
type Term struct {
	Coefficient *big.Rat
	Factors     []Factor
}

// A Sum holds terms with distinct factors, in a fixed order. The empty Sum is zero.
type Sum []Term

// An Algebra holds the normal forms and signs of formulas on one region. It is not safe for concurrent use.
type Algebra struct {
	ctx       context.Context
	variables map[expr.Op]Interval
	ranks     map[expr.Node]int
	forms     map[expr.Node]Sum
	ranges    map[expr.Node]Interval
	signs     map[expr.Node]Signs
	work      int
}

// New returns the algebra of a region. A variable has the same range on every selection, and one that is not listed may take any value.
// It announces its work to the meter of ctx.
func New(ctx context.Context, variables map[expr.Op]Interval) *Algebra {
	return &Algebra{
		ctx:       ctx,
		variables: variables,
		ranks:     map[expr.Node]int{},
		forms:     map[expr.Node]Sum{},
		ranges:    map[expr.Node]Interval{},
		signs:     map[expr.Node]Signs{},
	}
}

var (
	zero, one, two = expr.Int(0), expr.Int(1), expr.Int(2)
	half           = expr.Rational(big.NewRat(1, 2))
	pi             = expr.Leaf(expr.Pi)
	halfPi         = half.Times(pi)
	unit           = big.NewRat(1, 1)
)

func product(x, y *big.Rat) *big.Rat { return new(big.Rat).Mul(x, y) }

func constant(v *big.Rat) Sum {
	if v.Sign() == 0 {
		return nil
	}
	return Sum{{Coefficient: v}}
}

// atom returns base^power, without looking inside the base.
func (a *Algebra) atom(base expr.Node, power *big.Rat) Sum {
	rank, seen := a.ranks[base]
	if !seen {
		rank = len(a.ranks)
		a.ranks[base] = rank
	}
	return Sum{{unit, []Factor{{base, power, rank}}}}
}

// Rat returns the value of a sum that is a rational, or nil.
func (s Sum) Rat() *big.Rat {
	switch {
	case len(s) == 0:
		return new(big.Rat)
	case len(s) == 1 && len(s[0].Factors) == 0:
		return s[0].Coefficient
	}
	return nil
}

// Split parts the factors into those that match, with coefficient 1, and the rest of the term.
func (t Term) Split(match func(Factor) bool) (matching, rest Term) {
	matching.Coefficient, rest.Coefficient = unit, t.Coefficient
	for _, f := range t.Factors {
		if match(f) {
			matching.Factors = append(matching.Factors, f)
		} else {
			rest.Factors = append(rest.Factors, f)
		}
	}
	return matching, rest
}

// Varies reports whether the factor depends on the points.
func (f Factor) Varies() bool { return f.Base.Varies() }

// PowerOf returns the power of base in the term, which is 0 if it does not occur.
func (t Term) PowerOf(base expr.Node) *big.Rat {
	for _, f := range t.Factors {
		if f.Base == base {
			return f.Power
		}
	}
	return new(big.Rat)
}

// Constant returns the terms that do not vary.
func (s Sum) Constant() Sum {
	return slices.DeleteFunc(slices.Clone(s), func(t Term) bool { return slices.ContainsFunc(t.Factors, Factor.Varies) })
}

func (s Sum) scaled(c *big.Rat) Sum {
	if c.Sign() == 0 {
		return nil
	}
	scaled := make(Sum, len(s))
	for i, t := range s {
		scaled[i] = Term{product(c, t.Coefficient), t.Factors}
	}
	return scaled
}

func (s Sum) negated() Sum { return s.scaled(big.NewRat(-1, 1)) }

func compareTerms(x, y Term) int {
	return slices.CompareFunc(x.Factors, y.Factors, func(f, g Factor) int {
		if f.rank != g.rank {
			return cmp.Compare(f.rank, g.rank)
		}
		return f.Power.Cmp(g.Power)
	})
}

func add(sums ...Sum) Sum {
	terms := slices.Concat(sums...)
	slices.SortFunc(terms, compareTerms)
	var sum Sum
	for _, t := range terms {
		if last := len(sum) - 1; last >= 0 && compareTerms(sum[last], t) == 0 {
			sum[last].Coefficient = new(big.Rat).Add(sum[last].Coefficient, t.Coefficient)
		} else {
			sum = append(sum, t)
		}
	}
	return slices.DeleteFunc(sum, func(t Term) bool { return t.Coefficient.Sign() == 0 })
}

func (a *Algebra) multiply(x, y Sum) Sum {
	size := len(x) * len(y)
	a.work += size
	if size > 1 && (size > maxTerms || a.work > maxWork) {
		return a.atom(a.Node(x).Times(a.Node(y)), unit)
	}
	effort.Spend(a.ctx, float64(len(y))*x.work()+float64(len(x))*y.work())
	products := make([]Sum, 0, size)
	for _, s := range x {
		for _, t := range y {
			products = append(products, a.settle(merge(s, t)))
		}
	}
	return add(products...)
}

// work estimates the work of a step on each term, which for a long rational is that of reducing it.
func (s Sum) work() (work float64) {
	for _, t := range s {
		words := float64(t.Coefficient.Num().BitLen()+t.Coefficient.Denom().BitLen()) / 64
		work += float64(10+16*len(t.Factors)) + words*(4+words/8)
	}
	return work
}

func merge(x, y Term) Term {
	all := slices.Concat(x.Factors, y.Factors)
	slices.SortFunc(all, func(f, g Factor) int { return cmp.Compare(f.rank, g.rank) })
	var factors []Factor
	for _, f := range all {
		if last := len(factors) - 1; last >= 0 && factors[last].Base == f.Base {
			factors[last].Power = new(big.Rat).Add(factors[last].Power, f.Power)
		} else {
			factors = append(factors, f)
		}
	}
	factors = slices.DeleteFunc(factors, func(f Factor) bool { return f.Power.Sign() == 0 })
	return Term{product(x.Coefficient, y.Coefficient), factors}
}

// IsSum reports whether the base is a sum of several terms.
func (f Factor) IsSum() bool { return f.Base.Op() == expr.Add || f.Base.Op() == expr.Sub }

// settle multiplies out each factor whose power has a simpler form: √2², (√(1−t))² and |t|².
func (a *Algebra) settle(t Term) Sum {
	for i, f := range t.Factors {
		var simpler Sum
		whole, isWhole := Whole(f.Power)
		switch op := f.Base.Op(); {
		case op == expr.Const && (f.Power.Sign() < 0 || f.Power.Cmp(unit) >= 0):
			floor := new(big.Rat).SetInt(new(big.Int).Div(f.Power.Num(), f.Power.Denom()))
			if simpler = constant(exactPower(f.Base.Rat(), floor)); simpler == nil {
				continue
			}
			if !f.Power.IsInt() {
				simpler = a.multiply(simpler, a.atom(f.Base, floor.Sub(f.Power, floor)))
			}
		case f.IsSum() && isWhole && whole > 0:
			simpler = a.power(a.Of(f.Base), f.Power)
		case op == expr.Abs && isWhole && whole%2 == 0:
			simpler = a.power(a.Of(f.Base.A()), f.Power)
		default:
			continue
		}
		return a.multiply(Sum{{t.Coefficient, slices.Delete(slices.Clone(t.Factors), i, i+1)}}, simpler)
	}
	return Sum{t}
}

// Whole returns v if it is an integer of moderate size.
func Whole(v *big.Rat) (int, bool) {
	if !v.IsInt() || v.Num().BitLen() > 24 {
		return 0, false
	}
	return int(v.Num().Int64()), true
}

// exactPower returns v^power for a nonzero v, or 0 unless the power is an integer and the result is short.
func exactPower(v, power *big.Rat) *big.Rat {
	n, ok := Whole(power)
	if !ok || (v.Num().BitLen()+v.Denom().BitLen()-2)*max(n, -n) > maxBits {
		return new(big.Rat)
	}
	e := big.NewInt(int64(max(n, -n)))
	result := new(big.Rat).SetFrac(new(big.Int).Exp(v.Num(), e, nil), new(big.Int).Exp(v.Denom(), e, nil))
	if n < 0 {
		result.Inv(result)
	}
	return result
}

// Node writes a sum as a tree. Equal sums give the same tree, whose normal form is the sum.
func (a *Algebra) Node(s Sum) expr.Node {
	effort.Spend(a.ctx, 2*s.work())
	n := zero
	for _, t := range s {
		if t.Coefficient.Sign() < 0 && n != zero {
			n = n.Minus(Term{new(big.Rat).Neg(t.Coefficient), t.Factors}.Node())
		} else {
			n = n.Plus(t.Node())
		}
	}
	if _, known := a.forms[n]; !known {
		a.forms[n] = s
	}
	return n
}

// Node writes a term as a tree, with one exponential for all that vary.
func (t Term) Node() expr.Node {
	n, exponent := one, zero
	if t.Coefficient.Num().BitLen() > 1 || !t.Coefficient.IsInt() {
		n = expr.Rational(new(big.Rat).Abs(t.Coefficient))
	}
	for _, f := range t.Factors {
		if power := expr.Rational(f.Power); f.Base.Op() == expr.Exp && f.Varies() {
			exponent = exponent.Plus(power.Times(f.Base.A()))
		} else {
			n = n.Times(f.Base.To(power))
		}
	}
	if exponent != zero {
		n = n.Times(expr.Unary(expr.Exp, exponent))
	}
	if t.Coefficient.Sign() < 0 {
		return expr.Unary(expr.Neg, n)
	}
	return n
}

// Normal returns the tree of n's normal form.
func (a *Algebra) Normal(n expr.Node) expr.Node { return a.Node(a.Of(n)) }
