package zonal

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/series"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A quadrature integrates μ_n = C ∫ k(cos θ) P_n(cos θ) sin^(d−2)θ dθ for all degrees together.
//
// It bisects [0, π] until each piece is either negligible or has a Gauss-Legendre rule with a proved error.
// That ends at a singular point without locating it, and discards most of the range in high dimension.
type quadrature struct {
	*expander
	tolerance ball.Mag // for each piece
	p         ball.Prec
	density   ball.Ball
	sums      *moments
	proved    ball.Mag // bounds the error of the pieces with a proof
	unproved  ball.Mag // bounds the error of the others, by their whole size
	estimated ball.Mag // the likely error of those others
	searched  int      // the work spent on discs
	rules     map[int]Rule
	values    map[programKey]*expr.BallProgram
	series    map[programKey]*series.Program
}

type programKey struct {
	k expr.Node
	p ball.Prec
}

// orders lists the Gauss-Legendre rules in use.
var orders = []int{2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512}

// ellipses lists the sums of semi-axes ρ of the Bernstein ellipses that are tried.
var ellipses = []float64{1.5, 2, 2.5, 3, 4, 5.5, 8, 11, 16, 24, 40, 64, 128, 512, 4096, 65536}

// byQuadrature returns enclosures of each b_n, and estimates if part of the range went without a proof.
func (e *expander) byQuadrature(goals []float64) (proved, estimates []ball.Ball, err error) {
	logTolerance := math.Inf(1)
	for n, goal := range goals {
		logTolerance = min(logTolerance, goal-e.counts[n].AbsUpper().Log2()-12)
	}
	bits := max(64, int(e.scale-logTolerance))
	if bits > maxPrecision {
		return nil, nil, ErrExhausted
	}
	q := &quadrature{
		expander: e, tolerance: ball.Pow2(int(logTolerance)), p: roundUp(bits + 32 + e.lostBits),
		sums:  newMoments(len(goals)-1, 36-int(logTolerance)),
		rules: map[int]Rule{}, values: map[programKey]*expr.BallProgram{}, series: map[programKey]*series.Program{},
	}
	q.density = density(q.p, e.dim)
	pieces, err := e.splitAtKinks(piece{wholeSpan, e.inAngle}, bits+16)
	if err == nil {
		err = q.integrate(pieces)
	}
	if err == nil {
		err = e.spend(q.p, len(goals)*len(goals)/2)
	}
	if err != nil {
		return nil, nil, err
	}
	e.lostBits += int(min(max(0, q.sums.slack.Log2()-logTolerance), float64(q.p)))
	for n, mu := range q.sums.means(q.p, e.dim) {
		proved = append(proved, q.p.Mul(mu.Widen(q.proved.Add(q.unproved)), e.counts[n]))
		if !q.unproved.IsZero() {
			estimates = append(estimates, q.p.Mul(mu.Widen(q.proved.Add(q.estimated)), e.counts[n]))
		}
	}
	return proved, estimates, nil
}

func roundUp(bits int) ball.Prec { return ball.Prec((bits + 63) &^ 63) }

// precision allows for the cancellation near a singular point, which grows as a piece narrows.
func (q *quadrature) precision(s piece) ball.Prec { return q.p + roundUp(s.depth()-8) }

func (q *quadrature) program(k expr.Node, p ball.Prec) *expr.BallProgram {
	key := programKey{k, p}
	if q.values[key] == nil {
		q.values[key] = expr.CompileBall(k, p)
	}
	return q.values[key]
}

// disc bounds the kernel on discs about an angle.
func (q *quadrature) disc(s piece, centre ball.Ball, radii []ball.Mag) (series.Disc, error) {
	key := programKey{s.k, roundUp(64 + 2*s.depth() + q.lostBits)}
	if q.series[key] == nil {
		q.series[key] = series.Compile(s.k, expr.Theta, key.p)
	}
	disc := q.series[key].Bound(centre, min(6+2*s.depth(), 24), radii)
	work := disc.Work + evaluationWork(q.program(s.k, q.p), key.p)
	q.searched += work
	return disc, q.spend(key.p, work)
}

const (
	// maxUnboundedDepth is how far bisection follows a piece on which the kernel has no bound at all.
	maxUnboundedDepth = 64
	// maxSearch is the work on discs after which a singularity that spreads over many pieces goes without a proof.
	// Nested arc-cosine kernels do that near θ = 0, where each layer cancels to second order.
	maxSearch = 8e6
)

func (q *quadrature) integrate(level []piece) error {
	var unproved []piece
	for len(level) > 0 {
		var long, singular []piece
		for _, s := range level {
			switch outcome, err := q.settle(s); {
			case err != nil:
				return err
			case outcome == tooLong:
				long = append(long, s)
			case outcome == noBound && s.depth() > maxUnboundedDepth:
				unproved = append(unproved, s)
			case outcome != settled:
				singular = append(singular, s)
			}
		}
		if len(singular) > maxUndecided || len(singular) > 8 && q.searched > maxSearch {
			unproved, singular = append(unproved, singular...), nil
		}
		level = nil
		for _, s := range append(long, singular...) {
			for _, part := range s.halves() {
				level = append(level, piece{part, s.k})
			}
		}
	}
	return q.estimateAll(unproved)
}

type outcome int

const (
	settled     outcome = iota
	tooLong             // analytic, but no rule is accurate enough
	notAnalytic         // bounded, but not known to be analytic
	noBound
)

// size bounds the integral of |k| over a piece.
func (q *quadrature) size(s piece) (ball.Mag, error) {
	p := roundUp(64 + 2*s.depth() + q.lostBits)
	theta, program := s.enclosure(p), q.program(s.k, p)
	height := program.Eval(expr.BallPoint{Theta: theta}).AbsUpper()
	err := q.spend(p, evaluationWork(program, p))
	if height.IsInf() && s.lo.IsZero() && err == nil {
		var disc series.Disc // finds the limit of a 0/0 at θ = 0
		reach := theta.AbsUpper()
		disc, err = q.disc(s, ball.Ball{}, []ball.Mag{reach, reach.Scale(1)})
		height = disc.Centre.AbsUpper().Add(disc.Spread[0])
	}
	weight := p.Sin(theta).AbsUpper().Min(unit).Pow(q.dim - 2).Mul(q.density.AbsUpper())
	return height.Mul(weight).Mul(theta.Radius().Scale(1)), err
}

// settle drops or integrates a piece if it can prove that the error is within the tolerance.
func (q *quadrature) settle(s piece) (outcome, error) {
	size, err := q.size(s)
	if err != nil || size.Less(q.tolerance) {
		q.proved = q.proved.Add(size)
		return settled, err
	}
	centre, halfWidth := s.angles(q.precision(s))
	h := halfWidth.AbsUpper()
	radii := make([]ball.Mag, len(ellipses))
	for j, rho := range ellipses {
		radii[j] = h.Mul(ball.MagOf((rho + 1/rho) / 2 * (1 + 0x1p-40)))
	}
	disc, err := q.disc(s, centre, radii)
	switch {
	case err != nil:
		return settled, err
	case disc.Spread[1].IsInf() && size.IsInf():
		return noBound, nil
	case disc.Spread[1].IsInf():
		return notAnalytic, nil
	}
	order, bound := q.chooseRule(centre, h, radii, disc)
	if order == 0 {
		return tooLong, nil
	}
	q.proved = q.proved.Add(bound)
	return settled, q.apply(s, order, q.sums)
}

// maxOrder balances the cost of finding a rule, which grows with the square of its order, against that of using it.
func (q *quadrature) maxOrder() int { return max(64, int(q.p)/5) }

// chooseRule returns the least order whose error is within the tolerance, or 0. For an integrand below B on the
// ellipse ρ, a rule of order m errs by at most (64/15) h B ρ^-2m/(1−ρ^-2) (Trefethen, SIAM Review 50, 2008).
// There |P_n(cos z)| ≤ exp(n |Im z|) and |sin z|² = sin² Re z + sinh² Im z.
func (q *quadrature) chooseRule(centre ball.Ball, h ball.Mag, radii []ball.Mag, disc series.Disc) (order int, bound ball.Mag) {
	sin, cos := ball.Prec(32).SinCos(centre)
	for j, rho := range ellipses {
		y := h.Mul(ball.MagOf((rho - 1/rho) / 2 * (1 + 0x1p-40)))
		across := sin.AbsUpper().Add(cos.AbsUpper().Mul(radii[j])).Min(unit)
		up := y.Add(y.Pow(3).Mul(y.Exp()).Div(ball.MagOf(6)))
		weight := across.Pow(2).Add(up.Pow(2)).Sqrt().Pow(q.dim - 2).Mul(q.density.AbsUpper())
		height := disc.Centre.AbsUpper().Add(disc.Spread[j]).Mul(y.Mul(ball.MagOf(float64(len(q.counts)))).Exp())
		factor := height.Mul(weight).Mul(h).Mul(ball.MagOf(4.27 / (1 - 1/(rho*rho))))
		for _, m := range orders {
			if m > q.maxOrder() || order > 0 && m >= order {
				break
			}
			if err := factor.Mul(unit.Div(ball.MagOf(rho)).Pow(2 * m)); err.Less(q.tolerance) {
				order, bound = m, err
			}
		}
	}
	return order, bound
}

// apply adds a Gauss-Legendre rule on a piece to some sums.
func (q *quadrature) apply(s piece, order int, sums *moments) error {
	p := q.precision(s)
	program := q.program(s.k, p)
	work := order * (evaluationWork(program, p) + len(q.counts))
	if _, found := q.rules[order]; !found {
		if err := q.spend(q.p, 4*order*order); err != nil {
			return err
		}
		q.rules[order] = legendre(q.p, order)
	}
	if err := q.spend(p, work); err != nil {
		return err
	}
	centre, halfWidth := s.angles(p)
	factor, rule := p.Mul(halfWidth.Scale(1), q.density), q.rules[order]
	for i, node := range rule.Nodes {
		theta := p.Add(centre, p.Mul(halfWidth, node))
		value := program.Eval(expr.BallPoint{Theta: theta})
		if !value.IsFinite() {
			if value = q.program(s.k, 4*p).Eval(expr.BallPoint{Theta: theta.Mid()}); !value.IsFinite() || sums == q.sums {
				return singularAt(theta)
			}
		}
		sin, cos := q.p.SinCos(theta)
		sums.add(q.p.Mul(q.p.Mul(value, q.p.PowInt(sin, q.dim-2)), q.p.Mul(factor, rule.Weights[i])), cos)
	}
	return nil
}

// estimateAll integrates the pieces that have no proof, joining neighbours first.
func (q *quadrature) estimateAll(pieces []piece) error {
	slices.SortFunc(pieces, func(a, b piece) int { return compare(a.lo, b.lo) })
	var joined []piece
	for _, s := range pieces {
		size, err := q.size(s)
		if err != nil {
			return err
		}
		q.unproved = q.unproved.Add(size.Scale(1))
		if n := len(joined) - 1; n >= 0 && joined[n].k == s.k && compare(joined[n].hi, s.lo) == 0 && !size.IsInf() {
			joined[n].hi = s.hi
		} else {
			joined = append(joined, s)
		}
	}
	for _, s := range joined {
		if err := q.estimate(s, nil); err != nil {
			return err
		}
	}
	return nil
}

// estimate bisects a piece until two rules agree on it. The gaps between the rules on the
// enclosing pieces are given: where they do not shrink, there is no integral.
func (q *quadrature) estimate(s piece, gaps []ball.Mag) error {
	var results [2]*moments
	for i, order := range []int{16, 24} {
		results[i] = newMoments(len(q.counts)-1, q.sums.scale)
		if err := q.apply(s, order*(1+int(q.p)/256), results[i]); err != nil {
			return err
		}
	}
	gap := results[0].distance(results[1])
	if gap.Less(q.tolerance.Add(results[0].slack).Add(results[1].slack)) {
		q.sums.merge(results[1])
		q.estimated = q.estimated.Add(gap.Scale(4)).Add(q.tolerance)
		return nil
	}
	if n := len(gaps) - 16; s.depth() > 2*int(q.p) || s.depth() > maxUnboundedDepth && n >= 0 && gaps[n].Less(gap.Scale(1)) {
		return singularAt(s.enclosure(64))
	}
	for _, part := range s.halves() {
		if err := q.estimate(piece{part, s.k}, append(gaps, gap)); err != nil {
			return err
		}
	}
	return nil
}
