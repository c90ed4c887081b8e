// Package prove searches for a proof that a formula is a positive definite kernel.
//
// A proof shows that every coefficient from some degree on is nonnegative. From degree 0 that is
// validity, and from degree 1 conditional validity; off the sphere only those two have a meaning.
// Every rule is a theorem whose side conditions are settled exactly, so a search that gives up
// loses a proof and never makes a wrong one. The rules take the formula to be defined on a dense
// part of the region, which is checked first, and show that it equals a kernel without poles there.
package prove

import (
	"cmp"
	"context"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
)

// A Goal is the degree from which the coefficients are to be nonnegative.
type Goal int

// The goals.
const (
	Valid       Goal = 0
	Conditional Goal = 1
	eventually  Goal = math.MaxInt32
)

// A level is a set of rules. A search tries the direct ones alone first, since the others can use up its steps.
type level uint8

const (
	quick      level = iota // the closure rules and the families
	direct                  // also series, and other variables
	exhaustive              // also every way to take the formula apart
)

// A step of a search costs stepWork, and nodeWork for each node of its formula. A level may take levelWork.
const stepWork, nodeWork, levelWork = 800, 4, 4e6

// A Search holds what its proofs have in common. It is not safe for concurrent use.
type Search struct {
	ctx     context.Context
	levels  []level
	level   level
	provers map[region]*prover
	dims    func(leaf expr.Node) int // of [Search.Across]
	steps   int                      // that the current proof may still take
	depth   int                      // of the derivatives being taken
}

// NewSearch returns a search that keeps to the limits of a metered context.
func NewSearch(ctx context.Context) *Search {
	return &Search{ctx: ctx, levels: []level{quick, direct, exhaustive}, provers: map[region]*prover{}}
}

// NewQuickSearch returns a search that only follows the form of a formula.
func NewQuickSearch(ctx context.Context) *Search {
	return &Search{ctx: ctx, levels: []level{quick}, provers: map[region]*prover{}}
}

// OnSphere proves a goal on the sphere of a radius in R^dim, or in every dimension if dim is 0. It returns nil if it cannot.
func (s *Search) OnSphere(k expr.Node, dim int, radius *big.Rat, goal Goal) *Proof {
	where := region{shape: sphere, dim: dim, t: cosine}
	if radius.Cmp(unit) != 0 {
		where.t = expr.Cosine()
	}
	return s.start(where, k, func() expr.Node { return zonal.OnSphere(k, radius) }, goal)
}

// InSpace is [Search.OnSphere] for the ball of a radius, or for all of space if that is nil.
func (s *Search) InSpace(k expr.Node, dim int, radius *big.Rat, goal Goal) *Proof {
	where := region{shape: euclidean, dim: dim, t: expr.Cosine(), r: distance}
	if radius != nil {
		where.radius = expr.Rational(radius)
	}
	return s.start(where, k, func() expr.Node { return algebra.Polar(expr.Simplify(k)) }, goal)
}

func (s *Search) start(where region, k expr.Node, rewrite func() expr.Node, goal Goal) *Proof {
	k = effort.Within(s.ctx, 2*levelWork, func() expr.Node {
		zonal.SpendOnSimplifying(s.ctx, k)
		return rewrite()
	})
	if k == missing {
		return nil
	}
	for _, s.level = range s.levels {
		s.steps = 300 + 6*len(expr.Nodes(k))
		s.depth = 0
		if proof := effort.Within(s.ctx, levelWork, func() *Proof { return s.in(where).proveDefined(k, goal) }); proof != nil {
			return proof
		}
	}
	return nil
}

func (p *prover) proveDefined(n expr.Node, goal Goal) *Proof {
	if p.shape == across && !p.isDefinedAcross(n) || p.shape != across && !p.isDefined(n) {
		return nil
	}
	return p.prove(n, goal)
}

// A task is a formula and what is to be shown of it.
type task struct {
	n    expr.Node
	goal Goal
}

// A rule returns what it can show of a formula, which may fall short of the goal, or nil.
type rule func(p *prover, n expr.Node, goal Goal) *Proof

// rules lists the rules, those that give short proofs first.
func (p *prover) rules() []rule {
	if p.shape == across {
		return []rule{
			(*prover).byParts, (*prover).bySources, (*prover).byForm, (*prover).byEmbedding, (*prover).byGneiting,
			(*prover).byRegrouping, (*prover).byNormalForm,
		}
	}
	if p.level == quick {
		return []rule{(*prover).byForm, (*prover).byPoleAtOrigin, (*prover).byLengths, (*prover).byProfile, (*prover).byNormalForm}
	}
	return []rule{
		(*prover).bySharedOperand, (*prover).byAngleAlone, (*prover).byArcSine,
		(*prover).byForm, (*prover).byPoleAtOrigin, (*prover).byLengths, (*prover).byProfile, (*prover).byCompactProfile,
		(*prover).byRegrouping, (*prover).byExtension, (*prover).byDistance,
		(*prover).byNormalForm, (*prover).bySeries, (*prover).byOperand,
	}
}

// prove returns a proof that meets the goal, or nil.
func (p *prover) prove(n expr.Node, goal Goal) *Proof {
	if !p.hasDegrees() {
		goal = min(goal, Conditional)
	}
	proof := cmp.Or(p.proofs[task{n, Valid}], p.proofs[task{n, goal}])
	if !n.Varies() {
		proof = p.constant(n)
	} else if proof == nil {
		proof = p.attempt(task{n, goal})
	}
	if proof == nil || proof.from > goal {
		return nil
	}
	return proof
}

// attempt searches once at each level, so that no rule argues in a circle.
// Under a derivative it keeps to the direct rules.
func (p *prover) attempt(t task) *Proof {
	if p.depth > 0 && p.level == exhaustive {
		p.level = direct
		defer func() { p.level = exhaustive }()
	}
	if tried, ok := p.tried[t]; ok && tried >= p.level || p.steps <= 0 {
		return nil
	}
	if p.level > quick {
		effort.Spend(p.ctx, float64(stepWork+nodeWork*len(expr.Nodes(t.n))))
	}
	p.tried[t] = exhaustive
	if p.seemsFalse(t.n, t.goal) {
		return nil
	}
	p.steps--
	p.proofs[t], p.tried[t] = p.search(t.n, t.goal), p.level
	if proof := p.proofs[t]; proof != nil && proof.from > t.goal {
		p.proofs[t], p.tried[t] = nil, exhaustive
	} else if p.steps <= 0 {
		delete(p.tried, t)
	}
	return p.proofs[t]
}

func (p *prover) search(n expr.Node, goal Goal) *Proof {
	if p.shape == across && p.source(n) != several {
		return p.bySource(n, goal)
	}
	if p.shape == sphere && p.dim == 1 && n != cosine {
		return p.onTwoPoints(n)
	}
	// The polynomial rule is exact, so its answer is final. Only a long one is worth avoiding.
	degree, isPolynomial := 0, false
	if p.hasDegrees() && (p.level > quick || !p.isLong(n)) {
		degree, isPolynomial = zonal.PolynomialDegree(n)
	}
	if isPolynomial && degree > 64 && goal == Valid {
		if proof := p.byForm(n, goal); proof != nil && proof.from == Valid {
			return proof
		}
	}
	if isPolynomial {
		if proof := p.polynomial(n); proof != nil {
			return proof
		}
	}
	for _, apply := range p.rules() {
		proof := apply(p, n, goal)
		if proof != nil && proof.from > goal {
			proof = p.withHead(n, proof, goal)
		}
		if proof != nil && proof.from <= goal {
			return proof
		}
	}
	return nil
}

// nearest proves the goal or, where a numerical check may make up the rest, anything.
func (p *prover) nearest(n expr.Node, goal Goal) *Proof {
	if proof := p.prove(n, goal); proof != nil || !p.hasDegrees() {
		return proof
	}
	return p.prove(n, eventually)
}

func (p *prover) constant(n expr.Node) *Proof {
	if p.Signs(n).Nonnegative() {
		return &Proof{from: Valid}
	}
	return &Proof{from: Conditional}
}
