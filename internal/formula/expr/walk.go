package expr

// Nodes lists the distinct nodes of a tree, each after its operands. The root comes last.
func Nodes(root Node) []Node {
	var order []Node
	Fold(root, func(n Node, _, _ struct{}) struct{} {
		order = append(order, n)
		return struct{}{}
	})
	return order
}

// Fold calls visit once for each distinct node, with the results for its operands,
// and returns the result for the root. A missing operand gives the zero V.
func Fold[V any](root Node, visit func(n Node, a, b V) V) V {
	results := map[Node]V{}
	var walk func(Node) V
	walk = func(n Node) V {
		v, done := results[n]
		if !done && n != (Node{}) {
			v = visit(n, walk(n.A()), walk(n.B()))
			results[n] = v
		}
		return v
	}
	return walk(root)
}

// Rewrite rebuilds a tree from the leaves up, replacing each rebuilt node by what rule returns.
func Rewrite(root Node, rule func(Node) Node) Node {
	return Fold(root, func(n, a, b Node) Node {
		switch {
		case a == n.A() && b == n.B():
		case n.Op() == Gegenbauer:
			dim, coefficients := n.Series()
			n = Series(dim, coefficients, a)
		case n.Op().Arity() == 1:
			n = Unary(n.Op(), a)
		default:
			n = Binary(n.Op(), a, b)
		}
		return rule(n)
	})
}

// Substitute replaces leaves, all at once, and also the parameters in selections.
func Substitute(root Node, leaves map[Node]Node) Node {
	return Rewrite(root, func(n Node) Node {
		if replacement, ok := leaves[n]; ok {
			return replacement
		}
		if n.Op().IsVariable() && n.Uses(Param) {
			return Variable(n.Op(), n.Selection().Map(func(t Term) Term { return Term{t.Column, Substitute(t.Factor, leaves)} }))
		}
		return n
	})
}

// Bind gives values to parameters, as [Decimal] reads them. It ignores those that root lacks.
func Bind(root Node, values map[string]float64) Node {
	leaves := make(map[Node]Node, len(values))
	for name, v := range values {
		leaves[Parameter(name)] = Decimal(v)
	}
	return Substitute(root, leaves)
}
