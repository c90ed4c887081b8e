package expr

import (
	"math"
	"math/big"
	"slices"
	"sync"
)

const (
	maxPatchedNodes = 400  // a larger subtree is left to the error bound
	maxRepaired     = 1500 // nodes, over all the subtrees that are repaired
	maxFactors      = 32
	maxOrder        = 4 // of a zero that l'Hôpital's rule removes
	maxCached       = 64
)

// A Stable is a tree rewritten to keep its accuracy in floating point beside removable singularities.
//
// Where a subtree is a function of one quantity, as (1−cos r)/r² is, a polynomial takes its place near
// the singular point. A singularity that no polynomial covers is watched by a running error bound.
type Stable struct {
	Tree Node
	// Doubt is the zero Node, or about how many roundings the error of Tree comes to.
	// Where that is too many, or NaN, the value must be found in a higher precision.
	Doubt Node
}

// stabilized remembers recent trees with singularities, since each is compiled for several evaluators.
var stabilized = struct {
	sync.Mutex
	trees map[Node]Stable
}{trees: map[Node]Stable{}}

// Stabilize rewrites a tree. One that divides by nothing that can vanish comes back as [Simplify] leaves it.
func Stabilize(root Node) Stable {
	stabilized.Lock()
	result, known := stabilized.trees[root]
	stabilized.Unlock()
	if known {
		return result
	}
	s := &stabilizer{forms: forms{map[Node]int{}, map[Node]bool{}}, done: map[Node]*rewritten{}, exact: map[Node]bool{}}
	r := s.rewrite(Simplify(root))
	result.Tree = r.tree
	if r.risky {
		result.Doubt = s.doubt(r.tree)
	}
	if s.work > 0 || r.risky {
		stabilized.Lock()
		defer stabilized.Unlock()
		if len(stabilized.trees) == maxCached {
			clear(stabilized.trees)
		}
		stabilized.trees[root] = result
	}
	return result
}

type stabilizer struct {
	forms
	done  map[Node]*rewritten
	exact map[Node]bool // the masks and polynomials of patches, which add no error
	work  int           // see maxRepaired
}

// rewritten is what becomes of one node.
type rewritten struct {
	tree Node
	// through lists the subtrees that the node is a function of alone, from the largest.
	through []Node
	// divisors are the operands of a quotient, logarithm or power whose zeros no polynomial covers.
	divisors []Node
	risky    bool // whether one of those zeros may cancel against another part of the node
}

func (s *stabilizer) rewrite(n Node) *rewritten {
	if r, ok := s.done[n]; ok {
		return r
	}
	r := &rewritten{tree: n}
	s.done[n] = r
	if n == (Node{}) || !n.Varies() || isAtom(n) {
		return r
	}
	a, b := s.rewrite(n.A()), s.rewrite(n.B())
	r.tree, r.divisors = rebuild(n, a.tree, b.tree), union(a.divisors, b.divisors)
	if divisor, ok := s.divisorOf(n); ok {
		r.divisors = union(r.divisors, []Node{divisor})
	}
	left, right := append([]Node{n.A()}, a.through...), append([]Node{n.B()}, b.through...)
	joins := false
	switch {
	case n.Op().Arity() == 1 || !n.B().Varies():
		r.through = left
	case !n.A().Varies():
		r.through = right
	default:
		r.through, joins = slices.DeleteFunc(left, func(x Node) bool { return !slices.Contains(right, x) }), true
	}
	r.risky = a.risky || b.risky || joins && len(r.divisors) > 0 && s.cancels(n, len(a.divisors) > 0, len(b.divisors) > 0)
	if joins && len(r.divisors) > 0 && s.work < maxRepaired && !n.Uses(Param) {
		s.repair(n, r)
	}
	return r
}

// repair does what it can for a node that joins two varying operands above a singularity.
func (s *stabilizer) repair(n Node, r *rewritten) {
	size := 0
	for _, node := range Nodes(n) {
		size += 1 + len(node.fields().text)/16 // for a long series
	}
	s.work += min(size, maxPatchedNodes)
	if size > maxPatchedNodes {
		return
	}
	before := *r
	if len(r.through) > 0 {
		s.patch(n, r)
	} else if s.regroup(n, r) {
		return
	}
	if r.risky && (n.Op() == Mul || n.Op() == Div) {
		if sharper := rebuild(n, s.factorOut(n.A()), s.factorOut(n.B())); sharper != before.tree {
			*r = before
			r.tree = sharper
			s.patch(n, r)
		}
	}
	if len(r.through) == 0 && n.Op() == Div {
		s.lHopital(n, r)
	}
}

// factorOut writes each factor of n that cancels where a subtree u is zero, such as exp(u) − 1,
// as a power of u times a quotient that a polynomial covers. It then keeps its relative accuracy.
func (s *stabilizer) factorOut(n Node) Node {
	r := s.rewrite(n)
	if !s.mayCancel(n) || len(r.divisors) > 0 || s.work >= maxRepaired {
		return r.tree
	}
	if at := slices.IndexFunc(r.through, func(u Node) bool { return !s.mayCancel(u) && s.replace(n, u, zero).Value() == 0 }); at >= 0 {
		f := &curve{tree: s.replace(n, r.through[at], Leaf(T))}
		order := math.Round(math.Log2(f.at(0, 0x1p-30).Float64() / f.at(0, 0x1p-31).Float64()))
		if order >= 1 && order <= maxOrder {
			power := r.through[at].To(Int(int(order)))
			if quotient := s.rewrite(n.Over(power)); len(quotient.divisors) == 0 {
				return quotient.tree.Times(s.rewrite(power).tree)
			}
		}
	} else if n.Op() == Mul {
		s.work++
		return s.factorOut(n.A()).Times(s.factorOut(n.B()))
	}
	return r.tree
}

// isAtom reports whether n is a variable or a cosine, which evaluators are given and do not compute.
func isAtom(n Node) bool { return n.Op().IsVariable() || n.IsCosine() }

func union(a, b []Node) []Node {
	for _, n := range b {
		if !slices.Contains(a, n) {
			a = append(slices.Clip(a), n)
		}
	}
	return a
}

// divisorOf returns the operand at whose zeros n is singular, if it may have any.
func (s *stabilizer) divisorOf(n Node) (divisor Node, ok bool) {
	switch {
	case n.Op() == Div:
		divisor = n.B()
	case n.Op() == Log, n.Op() == Pow && s.leastSign(n.B()) <= 0:
		divisor = n.A()
	default:
		return divisor, false
	}
	return divisor, divisor.Varies() && s.leastSign(divisor) <= 0
}

// cancels reports whether a singularity at or below n can amplify the rounding of an operand.
func (s *stabilizer) cancels(n Node, singularA, singularB bool) bool {
	switch n.Op() {
	case Add, Sub:
		return singularA && singularB
	case Mul, Div:
		inexact := s.mayCancel(n.A()) || s.mayCancel(n.B())
		return inexact && (s.leastSign(n.A()) <= 0 || singularA) && (s.leastSign(n.B()) <= 0 || singularB)
	default:
		return n.Op() == Pow && singularB
	}
}

// regroup gathers the factors of a product that share their one variable, so that
// exp(−r)·sinh(t)/t is patched as sinh(t)/t is. It reports whether that covered every zero.
func (s *stabilizer) regroup(n Node, r *rewritten) bool {
	var variables []Node
	groups, factors := map[Node]Node{}, 0
	var gather func(factor Node, op Op)
	gather = func(factor Node, op Op) {
		variable, through := Node{}, s.rewrite(factor).through
		switch factors++; {
		case isAtom(factor):
			variable = factor
		case len(through) > 0 && isAtom(through[len(through)-1]):
			variable = through[len(through)-1]
		case (factor.Op() == Mul || factor.Op() == Div) && factors < maxFactors:
			gather(factor.A(), op)
			if factor.Op() == op {
				gather(factor.B(), Mul)
			} else {
				gather(factor.B(), Div)
			}
			return
		}
		if _, ok := groups[variable]; !ok {
			variables, groups[variable] = append(variables, variable), one
		}
		groups[variable] = Binary(op, groups[variable], factor)
	}
	gather(n, Mul)
	product := one
	for _, variable := range variables {
		product = product.Times(groups[variable])
	}
	other := s.rewrite(product)
	if len(other.divisors) > 0 {
		return false
	}
	r.tree, r.divisors, r.risky = other.tree, nil, false
	return true
}

// lHopital gives a quotient in several variables its limit where one of them is zero.
func (s *stabilizer) lHopital(n Node, r *rewritten) {
	nodes := Nodes(n)
	if slices.ContainsFunc(nodes, Node.IsCosine) {
		return
	}
	for _, x := range nodes {
		if !isAtom(x) {
			continue
		}
		a, b, order := n.A(), n.B(), 0
		for ; order < maxOrder && vanishes(s.replace(b, x, zero)) && vanishes(s.replace(a, x, zero)); order++ {
			a, b = Derivative(a, x), Derivative(b, x)
		}
		if order == 0 {
			continue
		}
		if limit := s.replace(a, x, zero).Over(s.replace(b, x, zero)); isFinite(compileFloat(limit).probe(1)[0]) {
			r.tree = s.choose(Unary(Sign, Unary(Abs, x)), x, 0.5, r.tree, s.rewrite(limit).tree)
		}
	}
}

func vanishes(n Node) bool {
	program := compileFloat(n)
	return program.probe(1)[0] == 0 && program.probe(0.5)[0] == 0
}

// choose returns far where the mask is 1 and near where it is 0. There far sees x at a safe value, so that it stays finite.
func (s *stabilizer) choose(mask, x Node, safe float64, far, near Node) Node {
	inside := one.Minus(mask)
	moved := x.Plus(inside.Times(number(safe).Minus(x)))
	s.exact[mask], s.exact[inside], s.exact[moved] = true, true, isAtom(x)
	return mask.Times(s.replace(far, x, moved)).Plus(inside.Times(near))
}

func number(v float64) Node { return Rational(new(big.Rat).SetFloat64(v)) }

// replace puts y for the subtree x, and does not look into atoms. What was exact stays so.
func (s *stabilizer) replace(root, x, y Node) Node {
	return Fold(root, func(n, a, b Node) Node {
		switch {
		case n == x:
			return y
		case isAtom(n):
			return n
		}
		rebuilt := rebuild(n, a, b)
		if s.exact[n] {
			s.exact[rebuilt] = true
		}
		return rebuilt
	})
}

// rebuild returns the operator of n on other operands.
func rebuild(n, a, b Node) Node {
	switch {
	case a == n.A() && b == n.B():
		return n
	case n.Op() == Gegenbauer:
		dim, coefficients := n.Series()
		return Series(dim, coefficients, a)
	case n.Op().Arity() == 1:
		return Unary(n.Op(), a)
	}
	return Binary(n.Op(), a, b)
}

// roundoff returns a first-order bound on the error of a tree in floating point, in units of the rounding of 1.
func (s *stabilizer) roundoff(root Node) Node {
	size := func(n Node) Node { return Unary(Abs, n) }
	return Fold(root, func(n, ea, eb Node) Node {
		if !n.Varies() || isAtom(n) || s.exact[n] {
			return zero
		}
		switch a, b := n.A(), n.B(); n.Op() {
		case Neg, Abs:
			return ea
		case Max, Min:
			return ea.Plus(eb)
		case Add, Sub:
			return ea.Plus(eb).Plus(size(a)).Plus(size(b))
		case Mul:
			return size(a).Times(eb).Plus(size(b).Times(ea)).Plus(size(n))
		case Matern:
			return ea.Plus(one) // it is fitted to an absolute error, and is never steep where its argument has lost digits
		case Div:
			return ea.Plus(size(n).Times(eb)).Over(size(b)).Plus(size(n))
		case Pow:
			base := size(b.Times(a.To(b.Minus(one)))).Times(ea)
			return base.Plus(size(n.Times(Unary(Log, a))).Times(eb)).Plus(size(n))
		default:
			return size(slope(n)).Times(ea.Plus(size(a))).Plus(size(n))
		}
	})
}

// doubt sets the error bound against the tree's value or, near its zeros, against its usual size.
// It discounts what a long formula loses everywhere.
func (s *stabilizer) doubt(root Node) Node {
	bound := s.roundoff(root)
	program, sizes, least := compileFloat(root, bound), []float64{0x1p-100}, math.Inf(1)
	for e := -12; e <= 12; e++ {
		if v := program.probe(math.Ldexp(1, e)); isFinite(v[1] / v[0]) {
			sizes, least = append(sizes, math.Abs(v[0])), min(least, v[1]/math.Abs(v[0]))
		}
	}
	slices.Sort(sizes)
	discount := 1.0
	if len(sizes) > 1 {
		discount = max(1, least/usualRoundings)
	}
	return bound.Over(Unary(Abs, root).Plus(number(sizes[len(sizes)/2]))).Over(number(discount))
}
