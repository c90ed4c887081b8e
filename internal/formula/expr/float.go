package expr

import (
	"math"
	"slices"
	"sync"
)

// A Float evaluates a tree in float64, one point at a time. It is safe for concurrent use.
type Float struct {
	steps  []floatStep
	values sync.Pool // of *[]float64, for trees too large for the stack
	limits limits
}

type floatStep struct {
	op               Op
	a, b             int
	constant         float64
	dim              int
	series           []float64
	isCosine, isArcT bool // t/s and acos(t), which the point knows better than the formula
}

// NewFloat compiles a tree. A parameter evaluates to NaN.
func NewFloat(root Node) *Float {
	f := &Float{limits: limits{root: Simplify(root)}}
	Fold(f.limits.root, func(n Node, a, b int) int {
		step := floatStep{op: n.Op(), a: a, b: b, isCosine: n == cosine, isArcT: n.Op() == Acos && n.A().Op() == T}
		switch n.Op() {
		case Const:
			step.constant, _ = n.Rat().Float64()
		case Pi:
			step.constant = math.Pi
		case Gegenbauer:
			step.dim, step.series = n.FloatSeries()
		default:
			step.constant = math.NaN()
		}
		f.steps = append(f.steps, step)
		return len(f.steps) - 1
	})
	f.values.New = func() any { return new(make([]float64, len(f.steps))) }
	return f
}

// FloatSeries is [Node.Series] with the coefficients rounded.
func (n Node) FloatSeries() (dim int, b []float64) {
	dim, exact := n.Series()
	b = make([]float64, len(exact))
	for i, c := range exact {
		b[i], _ = c.Float64()
	}
	return dim, b
}

// Value returns the value of a tree that does not vary.
func (n Node) Value() float64 {
	v, _ := NewFloat(n).literal(Point{})
	return v
}

// At returns the value at p, or the limit there if the formula has a removable singularity.
// The result is NaN or infinite where the formula is undefined or overflows.
func (f *Float) At(p Point) float64 {
	v, singular := f.literal(p)
	if singular {
		if limit := f.limits.at(p); !math.IsNaN(limit) {
			return limit
		}
	}
	return v
}

// AsWritten is [Float.At] without the costly search for a limit.
func (f *Float) AsWritten(p Point) float64 {
	v, _ := f.literal(p)
	return v
}

// literal evaluates the formula as written. The point is singular if the value is not finite,
// and the first step that is not finite divides by zero or takes its logarithm.
func (f *Float) literal(p Point) (v float64, singular bool) {
	var stack [48]float64
	values := stack[:]
	if len(f.steps) > len(stack) {
		pooled := f.values.Get().(*[]float64)
		defer f.values.Put(pooled)
		values = *pooled
	}
	for i := range f.steps {
		step := &f.steps[i]
		v = step.apply(&p, values[step.a], values[step.b])
		values[i] = v
	}
	if isFinite(v) {
		return v, false
	}
	step := f.steps[slices.IndexFunc(values, func(v float64) bool { return !isFinite(v) })]
	return v, step.op == Div && values[step.b] == 0 || (step.op == Log || step.op == Pow) && values[step.a] == 0
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (s *floatStep) apply(p *Point, a, b float64) float64 {
	switch {
	case s.op == T:
		return p.T
	case s.op == R:
		return p.R
	case s.op == S:
		return p.S
	case s.op == Theta, s.isArcT && p.S == 1:
		return p.Theta
	case s.isCosine:
		return p.Cosine
	case s.op == Gegenbauer:
		return gegenbauerSum(s.dim, s.series, a)
	case s.op.Arity() == 0:
		return s.constant
	case s.op.Arity() == 1:
		return operators[s.op].unary(a)
	}
	return operators[s.op].binary(a, b)
}

// GegenbauerStep returns u and v in P_{n+1} = u·x·P_n + v·P_{n−1}, for n ≥ 1.
func GegenbauerStep(dim, n int) (u, v float64) {
	return float64(2*n+dim-2) / float64(n+dim-2), -float64(n) / float64(n+dim-2)
}

func gegenbauerSum(dim int, b []float64, x float64) float64 {
	previous, current, sum := 1.0, x, b[0]
	for n := 1; n < len(b); n++ {
		sum += b[n] * current
		u, v := GegenbauerStep(dim, n)
		previous, current = current, u*x*current+v*previous
	}
	return sum
}
