package zonal

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Rule is a Gauss rule on [−1, 1]. Its nodes ascend, and its weights sum to 1.
type Rule struct{ Nodes, Weights []ball.Ball }

// Gauss returns the Gauss-Gegenbauer rule with the given number of nodes, to about p bits. It finds the mean
// over the sphere in R^dim of any polynomial in t of degree below twice that number. Dimension 3 gives Gauss-Legendre.
func Gauss(p ball.Prec, dim, count int) Rule {
	// P_count is as small as 1/√N near its roots, and is evaluated to an absolute error.
	q := p + ball.Prec(Multiplicities(dim, count)[count].BitLen()+64)
	rule := Rule{make([]ball.Ball, count), make([]ball.Ball, count)}
	guesses := jacobiEigenvalues(dim, count)
	var total ball.Ball
	for i := count / 2; i < count; i++ {
		x, weight := gaussNode(q, q-p, dim, count, guesses[i])
		if i > count/2 && q.Overlaps(x, rule.Nodes[i-1]) {
			x, weight = ball.Indeterminate(), ball.Indeterminate()
		}
		mirror := count - 1 - i
		rule.Nodes[i], rule.Nodes[mirror], rule.Weights[i], rule.Weights[mirror] = x, x.Neg(), weight, weight
	}
	for _, w := range rule.Weights {
		total = q.Add(total, w)
	}
	for i := range count {
		rule.Nodes[i], rule.Weights[i] = p.Round(rule.Nodes[i]), p.Div(rule.Weights[i], total)
	}
	return rule
}

// jacobiEigenvalues returns the roots of P_count in float64 (Golub and Welsch).
func jacobiEigenvalues(dim, count int) []float64 {
	roots, offDiagonal := make([]float64, count), make([]float64, count)
	for m := range offDiagonal {
		offDiagonal[m] = JacobiEntry(dim, m+1)
	}
	gonum.Implementation{}.Dsterf(count, roots, offDiagonal)
	slices.Sort(roots)
	if count%2 == 1 {
		roots[count/2] = 0
	}
	return roots
}

// JacobiEntry returns β_n in t q_n = β_{n+1} q_{n+1} + β_n q_{n−1}, the recurrence of q_n = √N_n P_n, for n ≥ 1.
func JacobiEntry(dim, n int) float64 {
	m, d := float64(n), float64(dim)
	if n == 1 {
		return 1 / math.Sqrt(d)
	}
	return math.Sqrt(m * (m + d - 3) / ((2*m + d - 2) * (2*m + d - 4)))
}

// gaussNode encloses the root of P_n near guess, and returns (1−x²)/P_{n−1}², to which its weight is proportional.
func gaussNode(p, guard ball.Prec, dim, n int, guess float64) (x, weight ball.Ball) {
	x = ball.Float(guess)
	sineSquared := func() ball.Ball { return p.Sub(ball.Int(1), p.Mul(x, x)) }
	newtonStep := func(q ball.Prec) ball.Ball {
		values := q.Gegenbauer(dim, n, x) // (1−x²) P_n′ = n (P_{n−1} − x P_n)
		return q.Div(q.Mul(values[n], sineSquared()), q.MulInt(q.Sub(values[n-1], q.Mul(x, values[n])), n))
	}
	for correct := ball.Prec(28); correct < p; correct *= 2 {
		q := min(p, 4*correct+guard)
		x = q.Sub(x, newtonStep(q)).Mid()
	}
	// A polynomial of degree n has a root within n·|P/P′| of any point.
	x = x.Widen(p.MulInt(newtonStep(p), n).AbsUpper())
	return x, p.Div(sineSquared(), p.PowInt(p.Gegenbauer(dim, n-1, x)[n-1], 2))
}

// legendreRules remembers the Gauss-Legendre rules of moderate precision, by count and precision.
var legendreRules sync.Map

// legendre returns a Gauss-Legendre rule of at least p bits, a multiple of 64.
func legendre(p ball.Prec, count int) Rule {
	key := [2]int{count, int(p)}
	if rule, ok := legendreRules.Load(key); ok {
		return rule.(Rule) //nolint:forcetypeassert // nothing else is stored
	}
	rule := Gauss(p, 3, count)
	if p <= 512 {
		legendreRules.Store(key, rule)
	}
	return rule
}
