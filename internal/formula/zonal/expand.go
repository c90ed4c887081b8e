package zonal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Method is a way to find the coefficients.
type Method string

// The methods, in the order in which they are tried.
const (
	Rational   Method = "exact rationals"
	ClosedForm Method = "closed form"
	Series     Method = "Taylor series"
	Quadrature Method = "quadrature"
)

// An Expansion holds b_0 to b_degree.
type Expansion struct {
	// B encloses each coefficient rigorously, so a ball with a sign proves that sign. A coefficient that is
	// known to vanish is the exact ball 0. A ball is wide, or indeterminate, where proof or work ran out.
	B []ball.Ball
	// Exact holds the coefficients of a polynomial with rational coefficients, and is otherwise nil.
	Exact []*big.Rat
	// Estimates is B, but with narrower balls whose radius is a guess where the quadrature found no proof.
	Estimates []ball.Ball
	// Reached counts the leading degrees whose estimates are accurate, or are negligible beside their neighbours.
	// It is less than len(B) only when the work ran out.
	Reached int
	Method  Method
}

// A SingularError reports a point near which a kernel is undefined, or too large to have a mean.
type SingularError struct{ T float64 }

func (e *SingularError) Error() string {
	return fmt.Sprintf("the kernel is undefined or unbounded where the cosine of the angle is %.6g", e.T)
}

func singularAt(theta ball.Ball) error {
	return &SingularError{T: math.Round(math.Cos(theta.Float64())*1e9)/1e9 + 0}
}

var (
	unit     = ball.Pow2(0)
	infinite = ball.MagOf(math.Inf(1))
)

// maxPrecision bounds the working precision, in bits.
const maxPrecision = 1 << 15

// Expand finds the coefficients of a tree in T, such as [OnSphere] returns, raising its precision until each is accurate.
// It fails only with a [*SingularError] or the context's error. A kernel that is unbounded but has a mean can succeed.
func Expand(ctx context.Context, k expr.Node, dim, degree int, opts Options) (*Expansion, error) {
	e := &expander{budget: opts.budget(ctx), k: k, dim: dim, bits: opts.bits()}
	p := ball.Prec(e.bits + 32)
	if a, ok := Polynomial(ctx, k); ok {
		x := &Expansion{Exact: Exact(ctx, a, dim, degree), Reached: degree + 1, Method: Rational}
		for _, b := range x.Exact {
			x.B = append(x.B, p.Rat(b))
		}
		x.Estimates = x.B
		return x, nil
	}
	x := &Expansion{B: make([]ball.Ball, degree+1), Estimates: make([]ball.Ball, degree+1)}
	last := combine(ctx, k, p).lastDegrees()
	for n, count := range Multiplicities(dim, degree) {
		e.counts = append(e.counts, ball.Dyadic(count, 0))
		if n <= last[n%2] {
			x.B[n], x.Estimates[n] = ball.Indeterminate(), ball.Indeterminate()
		}
	}
	if err := e.refine(x); err != nil && !errors.Is(err, ErrExhausted) {
		return nil, err
	}
	for x.Reached <= degree && e.isDone(x.Estimates, x.Reached, 64) {
		x.Reached++
	}
	return x, nil
}

// An expander holds what the methods share.
type expander struct {
	*budget
	k         expr.Node
	dim, bits int
	counts    []ball.Ball // N_n

	scale    float64 // about log₂ of the kernel's size
	inAngle  expr.Node
	tail     *Tail
	supremum ball.Mag // bounds |k|, where the tail needs that
	lostBits int      // the extra precision that cancellation has called for
}

// refine improves the coefficients until nothing more is to be gained.
// A goal is the log₂ of the absolute error to aim for in one b_n, or +Inf if that needs no more work.
func (e *expander) refine(x *Expansion) error {
	goals := make([]float64, len(x.B))
	closed := e.closedMeans(64) != nil
	if !closed {
		if err := e.survey(); err != nil {
			return err
		}
	}
	for round := 0; e.setGoals(goals, x.Estimates, round); round++ {
		var b, estimates []ball.Ball
		var err error
		if closed {
			x.Method = ClosedForm
			b, err = e.untilRounded(goals, func(p ball.Prec) ([]ball.Ball, error) { return e.closedMeans(p), e.spend(p, 16*len(goals)+e.dim) })
		} else if terms := e.termsFor(goals); terms > 0 {
			x.Method = Series
			b, err = e.bySeries(goals, terms)
		} else {
			x.Method = Quadrature
			b, estimates, err = e.byQuadrature(goals)
		}
		if err != nil {
			return err
		}
		keepNarrower(x.B, b)
		keepNarrower(x.Estimates, b)
		keepNarrower(x.Estimates, estimates)
	}
	return nil
}

func keepNarrower(kept, fresh []ball.Ball) {
	for n, b := range fresh {
		if b.Radius().Less(kept[n].Radius()) {
			kept[n] = b
		}
	}
}

func (e *expander) closedMeans(p ball.Prec) []ball.Ball {
	return closedForm{p, e.dim, len(e.counts) - 1}.means(combine(e.ctx, e.k, p))
}

// untilRounded turns the μ_n that means finds into b_n, doubling the precision until each meets its goal.
func (e *expander) untilRounded(goals []float64, means func(ball.Prec) ([]ball.Ball, error)) ([]ball.Ball, error) {
	for p := roundUp(e.bits + 48 + e.lostBits); p <= maxPrecision; p *= 2 {
		b, err := means(p)
		if err != nil {
			return nil, err
		}
		enough := b != nil
		for n := range b {
			b[n] = p.Mul(b[n], e.counts[n])
			enough = enough && (b[n].Accuracy() > float64(e.bits+4) || b[n].Radius().Log2() <= goals[n]-1)
		}
		if enough {
			return b, nil
		}
	}
	return nil, ErrExhausted
}

// survey checks that the kernel is defined at some angles, and finds its size where the sphere has its mass.
func (e *expander) survey() error {
	const p, samples = 96, 32
	effort.Spend(e.ctx, 12*seriesWork(e.k, 16, false))
	e.tail, e.inAngle = NewTail(e.k), InAngle(e.k)
	program, analytic := expr.CompileBall(e.inAngle, p), !e.tail.From(1).IsInf()
	SpendOnValues(e.ctx, program, p, 3*samples)
	var angles []float64
	for i := range samples {
		angles = append(angles, math.Pi*(float64(i)+0.5)/samples)
		if s := (span{ball.Float(float64(i) / samples), ball.Float(float64(i+1) / samples)}); !analytic {
			e.supremum = e.supremum.Max(program.Eval(expr.BallPoint{Theta: s.enclosure(p)}).AbsUpper())
		}
	}
	if analytic {
		e.supremum = e.tail.From(1).Add(e.tail.disc.Centre.AbsUpper())
	}
	for near := 0.02; near > 1e-9; near /= 8 {
		angles = append(angles, near, math.Pi-near)
	}
	e.scale = math.Inf(-1)
	for _, theta := range angles {
		at := expr.BallPoint{Theta: ball.Float(theta)}
		value := program.Eval(at)
		if !value.IsFinite() {
			SpendOnValues(e.ctx, program, 2048, 1)
			value = expr.CompileBall(e.inAngle, 2048).Eval(at)
		}
		if !value.IsFinite() {
			return singularAt(at.Theta)
		}
		e.scale = max(e.scale, value.AbsUpper().Log2()+float64(e.dim-2)*math.Log2(math.Sin(theta)))
	}
	if math.IsInf(e.scale, -1) {
		e.scale = 0
	}
	return nil
}

// A coefficient that cannot be told from zero is pursued until its radius is this many bits below a neighbour's
// last digit. Between two others, or in step with such a one, it is likely to be zero,
// but after the last it may just be much smaller.
const (
	patienceBetween = 128
	patienceAfter   = 1024
)

// neighbour returns the next degree whose coefficient has a sign, or else the last such, or else −1.
func neighbour(b []ball.Ball, n int) int {
	for m := n + 1; m < len(b); m++ {
		if b[m].Sign() != 0 {
			return m
		}
	}
	for n--; n >= 0 && b[n].Sign() == 0; {
		n--
	}
	return n
}

// negligible returns the log₂ of the radius below which a coefficient without a sign is given up.
func (e *expander) negligible(b []ball.Ball, n, patience int) float64 {
	size, m := e.scale, neighbour(b, n)
	if m >= 0 {
		size = b[m].AbsUpper().Log2()
	}
	if m > n || m == n-1 && n > 2 && b[n-2].Sign() == 0 && !b[n-2].IsZero() {
		patience = min(patience, patienceBetween)
	}
	return size - float64(e.bits+patience)
}

func (e *expander) isDone(b []ball.Ball, n, patience int) bool {
	if b[n].Sign() != 0 || b[n].IsZero() {
		return b[n].Accuracy() >= float64(e.bits)
	}
	return b[n].Radius().Log2() < e.negligible(b, n, patience)
}

// setGoals chooses the errors to aim for next, and reports whether any coefficient needs more work.
func (e *expander) setGoals(goals []float64, b []ball.Ball, round int) bool {
	more, digits := false, float64(e.bits+4)
	for n := range goals {
		if e.isDone(b, n, patienceAfter) {
			goals[n] = math.Inf(1)
			continue
		}
		more = true
		switch depth := e.scale - b[n].Radius().Log2(); {
		case !b[n].IsFinite():
			goals[n] = e.scale - digits - float64(int(24)<<round)
		case b[n].Sign() != 0:
			goals[n] = b[n].AbsLower().Log2() - digits - float64(8*round)
		default:
			// Guess that the decay up to the last known coefficient goes on, within reason.
			deeper := max(depth, 0) + float64(int(32)<<round)
			if m := neighbour(b, n); m > 0 && m < n {
				guess := 1.05*(e.scale-b[m].AbsUpper().Log2())*float64(n)/float64(m) + digits
				deeper = min(max(deeper, guess), 3*deeper)
			}
			goals[n] = max(e.scale-deeper, e.negligible(b, n, patienceAfter)-8)
		}
	}
	return more && round < 20
}
