package prove

import (
	"cmp"
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

var (
	cosine, distance, norms = expr.Leaf(expr.T), expr.Leaf(expr.R), expr.Leaf(expr.S)

	zero, one, two = expr.Int(0), expr.Int(1), expr.Int(2)
	minusOne       = expr.Int(-1)
	half           = one.Over(two)
	pi             = expr.Leaf(expr.Pi)
	cosineOfChord  = one.Minus(half.Times(distance.To(two)))
	unit           = big.NewRat(1, 1)
	missing        expr.Node
)

func neg(n expr.Node) expr.Node { return expr.Unary(expr.Neg, n) }

// A shape says what the leaves of a tree stand for.
type shape uint8

const (
	sphere    shape = iota // T in [−1, 1] is the product of two unit vectors
	openBall               // T in (−1, 1) is a product in any dimension, so the coefficients are Taylor's
	anyReal                // the same for a T of any size
	euclidean              // T is the cosine of the angle, R the distance and S the product of the lengths
	geodesic               // R is the angle between two points of a sphere
	across                 // any variables, on any selections, with their usual meanings
)

// A region is a set of points, and the way that formulas on it are written.
type region struct {
	shape   shape
	dim     int       // 0 for every dimension
	radius  expr.Node // of a euclidean ball; missing for all of space
	t, r    expr.Node // what a proof prints for T and R
	chordal expr.Node // and for 1 − R²/2, if R is a chord of the unit sphere
}

// hasDegrees reports whether a kernel on the region is a series in T, with a coefficient for each degree.
func (r region) hasDegrees() bool { return r.shape < euclidean }

// variables returns the ranges of the leaves, with or without their ends.
func (r region) variables(open bool) map[expr.Op]algebra.Interval {
	between := func(lo, hi expr.Node) algebra.Interval {
		i := algebra.Interval{Lo: algebra.End{Value: lo, Open: open}, Hi: algebra.End{Value: hi, Open: open}}
		if hi == missing {
			i.Hi = algebra.Infinity
		}
		return i
	}
	open = open || r.shape == openBall
	variables := map[expr.Op]algebra.Interval{expr.R: between(zero, missing), expr.S: between(zero, missing)}
	if r.shape == across {
		for _, op := range []expr.Op{expr.Theta, expr.Manhattan, expr.Chi2, expr.Overlap} {
			variables[op] = between(zero, missing)
		}
		variables[expr.Same] = between(zero, one)
	} else if r.shape != anyReal {
		variables[expr.T] = between(minusOne, one)
	}
	if r.radius != missing {
		variables[expr.R], variables[expr.S] = between(zero, two.Times(r.radius)), between(zero, r.radius.To(two))
	}
	return variables
}

// A prover works on one region.
type prover struct {
	*Search
	*algebra.Algebra
	region
	interior  *algebra.Algebra
	diagonal  *algebra.Place
	proofs    map[task]*Proof
	tried     map[task]level
	dominated map[expr.Node]*Proof
	pairs     [][]expr.Point
	sizes     map[expr.Node]int
	lengths   *lengthAlgebra // made when it is first needed
	defined   map[expr.Node]bool
	sources   map[expr.Node]expr.Node
	heads     map[head]bool
}

func (s *Search) in(where region) *prover {
	p := s.provers[where]
	if p == nil {
		p = &prover{
			Search: s, region: where, Algebra: algebra.New(s.ctx, where.variables(false)), interior: algebra.New(s.ctx, where.variables(true)),
			proofs: map[task]*Proof{}, tried: map[task]level{}, dominated: map[expr.Node]*Proof{},
			sizes: map[expr.Node]int{}, defined: map[expr.Node]bool{}, heads: map[head]bool{}, sources: map[expr.Node]expr.Node{},
		}
		p.diagonal = p.Place(map[expr.Node]algebra.End{cosine: {Value: one}, distance: {Value: zero}})
		s.provers[where] = p
	}
	return p
}

func replace(n, old, with expr.Node) expr.Node {
	return algebra.Replace(n, map[expr.Node]expr.Node{old: with})
}

// bound returns the largest value of a valid kernel, which it takes on the diagonal. It reports false if none is known.
func (p *prover) bound(h expr.Node) (expr.Node, bool) {
	if p.shape == anyReal {
		return missing, false
	}
	value, ok := p.diagonal.Value(h)
	if !ok {
		return missing, false
	}
	highest := p.Range(p.Normal(value)).Hi
	if highest.Infinite != 0 {
		return missing, false
	}
	return p.Normal(highest.Value), true
}

// byAngleAlone takes a kernel of the angle to the sphere. The origin is at right angles to every point, and so adds a dimension.
func (p *prover) byAngleAlone(n expr.Node, goal Goal) *Proof {
	if p.shape != euclidean || n.Uses(expr.R, expr.S) {
		return nil
	}
	if p.dim == 0 {
		return p.ofDirections(n, 0, goal)
	}
	return p.ofDirections(n, p.dim+1, goal)
}

func (p *prover) ofDirections(n expr.Node, dim int, goal Goal) *Proof {
	if n == cosine {
		return &Proof{}
	}
	return p.in(region{shape: sphere, dim: dim, t: p.t}).proveDefined(n, goal)
}

// byExtension proves a kernel on a ball in all of space, where a cut-off keeps its form.
func (p *prover) byExtension(n expr.Node, goal Goal) *Proof {
	if p.radius == missing || n.Uses(expr.T, expr.S) {
		return nil
	}
	space := p.region
	space.radius = missing
	return cmp.Or(p.in(space).prove(n, goal), p.in(space).prove(p.withCutOffs(n), goal))
}

// withCutOffs writes max(b, 0) for each base b of a power that is nowhere negative on the region.
func (p *prover) withCutOffs(root expr.Node) expr.Node {
	return expr.Rewrite(root, func(n expr.Node) expr.Node {
		if n.Op() == expr.Pow && (n.A().Op() == expr.Add || n.A().Op() == expr.Sub) && p.IsNonnegative(n.A()) {
			return expr.Binary(expr.Max, n.A(), zero).To(n.B())
		}
		return n
	})
}

// byDistance writes a kernel on the sphere in the chord or in the angle.
func (p *prover) byDistance(n expr.Node, goal Goal) *Proof {
	if p.shape != sphere || !isShort(n) {
		return nil
	}
	goal = min(goal, Conditional)
	angles := p.in(region{shape: geodesic, dim: p.dim, r: expr.Unary(expr.Acos, p.t)})
	inAngle := map[expr.Node]expr.Node{
		expr.Unary(expr.Acos, cosine): distance,
		expr.Unary(expr.Asin, cosine): half.Times(pi).Minus(distance),
	}
	if f := algebra.Replace(n, inAngle); !f.Uses(expr.T) {
		return cmp.Or(angles.prove(f, goal), angles.prove(algebra.Replace(p.withCutOffs(n), inAngle), goal))
	}
	if f := algebra.Replace(p.Normal(n), inAngle); !f.Uses(expr.T) {
		return angles.prove(f, goal)
	}
	chords := region{shape: euclidean, dim: p.dim, r: distance, chordal: p.t}
	if p.t != cosine {
		chords.r = expr.Unary(expr.Sqrt, two.Minus(two.Times(p.t)))
	}
	return p.in(chords).prove(replace(n, cosine, cosineOfChord), goal)
}

// bySeries works with the Taylor series inside the sphere. Nonnegative coefficients and a finite
// limit at 1 make the series converge there (Abel), and each power of t is valid in every dimension.
func (p *prover) bySeries(n expr.Node, goal Goal) *Proof {
	if p.shape != sphere || !isShort(n) {
		return nil
	}
	if _, finite := p.diagonal.Value(n); !finite || algebra.IsPiecewise(p.Normal(n)) {
		return nil
	}
	return p.in(region{shape: openBall, t: p.t}).nearest(n, goal)
}

// isLong reports whether a formula has many nodes when it is written out. It takes constant time on average.
func (p *prover) isLong(n expr.Node) bool {
	const long = 200
	var length func(n expr.Node) int
	length = func(n expr.Node) int {
		if n != missing && p.sizes[n] == 0 {
			p.sizes[n] = min(long, 1+length(n.A())+length(n.B()))
		}
		return p.sizes[n]
	}
	return length(n) == long
}

// isShort reports whether a formula is small enough to multiply out.
func isShort(n expr.Node) bool {
	const maxNodes, maxNesting = 600, 4
	nesting := expr.Fold(n, func(n expr.Node, a, b int) int {
		if n.Op() == expr.Acos || n.Op() == expr.Asin || n.Op() == expr.Sqrt {
			return a + 1
		}
		return max(a, b)
	})
	return nesting < maxNesting && len(expr.Nodes(n)) <= maxNodes
}
