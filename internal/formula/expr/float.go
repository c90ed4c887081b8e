package expr

import (
	"math"
	"slices"
	"sync"
)

// mostDoubt is the most roundings of error that a value in float64 may have.
const mostDoubt = 1 << 12

// A Float evaluates a tree in float64, one point at a time. It is safe for concurrent use.
type Float struct {
	written, stable func() *floatProgram
	limits          *limits
}

// NewFloat prepares a tree. A parameter evaluates to NaN.
func NewFloat(root Node) *Float {
	f := &Float{limits: newLimits(root)}
	f.written = sync.OnceValue(func() *floatProgram { return f.compile(Simplify(root)) })
	f.stable = sync.OnceValue(func() *floatProgram {
		s := Stabilize(root)
		if s.Doubt == (Node{}) {
			return f.compile(s.Tree)
		}
		return f.compile(s.Tree, s.Doubt)
	})
	return f
}

// compile ties each step that is read from a point to a variable. Those of the dot product on one selection share a point.
func (f *Float) compile(trees ...Node) *floatProgram {
	p, variables := compileFloat(trees...), f.Variables()
	for i := range p.steps {
		if step := &p.steps[i]; step.isAtom || step.isArcT {
			if step.variable = slices.Index(variables, step.leaf); step.variable < 0 {
				step.variable = slices.IndexFunc(variables, func(v Node) bool { return v.Op() == T && v.Selection() == step.leaf.Selection() })
			}
		}
	}
	return p
}

// Variables lists the variables of the tree. The caller must not change the list.
func (f *Float) Variables() []Node { return f.limits.variables() }

// At returns the value where every variable is read from p, or the limit there if the formula has a removable
// singularity. The result is NaN or infinite where the formula is undefined or overflows.
func (f *Float) At(p Point) float64 { return f.AtEach(func(int) Point { return p }) }

// Across is [Float.At] where each variable sees the two vectors that rows returns for it.
func (f *Float) Across(rows func(leaf Node) (x, y []float64)) float64 {
	points := make([]Point, len(f.Variables()))
	for i, leaf := range f.Variables() {
		x, y := rows(leaf)
		points[i] = Measure(leaf, x, y)
	}
	return f.AtEach(func(variable int) Point { return points[variable] })
}

// AtEach is [Float.At] with a point for each of [Float.Variables].
func (f *Float) AtEach(point func(variable int) Point) float64 {
	results, singular := f.stable().at(point)
	trusted := results[1] <= mostDoubt
	if trusted && !singular && isFinite(results[0]) {
		return results[0]
	}
	results, singular = f.written().at(point)
	if singular || !trusted {
		if v := f.limits.at(point, singular); !math.IsNaN(v) {
			return v
		}
	}
	return results[0]
}

// AsWritten is [Float.At] without the costly care for singularities.
func (f *Float) AsWritten(p Point) float64 {
	results, _ := f.written().at(func(int) Point { return p })
	return results[0]
}

// Value returns the value of a tree that does not vary.
func (n Node) Value() float64 {
	if n.Op() == Const {
		v, _ := n.Rat().Float64()
		return v
	}
	return compileFloat(n).along(0)[0]
}

// A floatProgram evaluates one or two trees as they are written.
type floatProgram struct {
	steps   []floatStep
	results []int
	values  sync.Pool // of *[]float64, for trees too large for the stack
}

type floatStep struct {
	op             Op
	a, b           int
	constant       float64
	dim            int
	series         []float64
	leaf           Node // the variable of an atom, or of acos(t)
	variable       int
	isAtom, isArcT bool // the point knows acos(t) better than the formula
}

func compileFloat(trees ...Node) *floatProgram {
	f, places := &floatProgram{}, map[Node]int{}
	var add func(n Node) int
	add = func(n Node) int {
		if place, done := places[n]; done || n == (Node{}) {
			return place
		}
		step := floatStep{op: n.Op(), isAtom: isAtom(n), isArcT: n.Op() == Acos && n.A().Op() == T}
		step.leaf = n
		if n.Op().Arity() > 0 {
			step.leaf = n.A()
		}
		if !step.isAtom {
			step.a, step.b = add(n.A()), add(n.B())
		}
		switch n.Op() {
		case Const:
			step.constant = n.Value()
		case Pi:
			step.constant = math.Pi
		case Gegenbauer:
			step.dim, step.series = n.FloatSeries()
		default:
			step.constant = math.NaN()
		}
		places[n], f.steps = len(f.steps), append(f.steps, step)
		return places[n]
	}
	for _, tree := range trees {
		f.results = append(f.results, add(tree))
	}
	f.values.New = func() any { return new(make([]float64, len(f.steps))) }
	return f
}

func (f *floatProgram) at(point func(variable int) Point) (results [2]float64, singular bool) {
	return f.run(func(_ int, step *floatStep) (float64, bool) {
		switch p := point(step.variable); {
		case step.isArcT:
			return p.Theta, p.S == 1
		case step.op == Div:
			return p.Cosine, true
		default:
			return p.Of(step.op), true
		}
	})
}

// along evaluates trees in one variable.
func (f *floatProgram) along(x float64) [2]float64 {
	results, _ := f.run(func(_ int, step *floatStep) (float64, bool) { return x, step.isAtom })
	return results
}

// probe evaluates the trees where their variables have unrelated values, somewhat less than the scale.
func (f *floatProgram) probe(scale float64) [2]float64 {
	results, _ := f.run(func(i int, step *floatStep) (float64, bool) {
		return scale * (0.3 + math.Mod(float64(i+1)*math.Phi, 0.6)), step.isAtom
	})
	return results
}

// run asks given for each atom, and for acos(t). The point is singular if the first step that is not finite
// divides by zero or takes its logarithm, and the result is then not finite or rests on 1^∞, ∞^0 or 0^0.
func (f *floatProgram) run(given func(i int, step *floatStep) (float64, bool)) (results [2]float64, singular bool) {
	var stack [64]float64
	values := stack[:]
	if len(f.steps) > len(stack) {
		pooled := f.values.Get().(*[]float64)
		defer f.values.Put(pooled)
		values = *pooled
	}
	indeterminate := false
	for i := range f.steps {
		step, known := &f.steps[i], false
		a, b := values[step.a], values[step.b]
		if step.isAtom || step.isArcT {
			values[i], known = given(i, step)
		}
		if !known {
			values[i] = step.apply(a, b)
		}
		if step.op == Pow && (a == 1 && !isFinite(b) || b == 0 && (a == 0 || !isFinite(a))) {
			indeterminate = true
		}
	}
	for i, place := range f.results {
		results[i] = values[place]
	}
	if isFinite(results[0]) && !indeterminate {
		return results, false
	}
	first := slices.IndexFunc(values[:len(f.steps)], func(v float64) bool { return !isFinite(v) })
	if first < 0 {
		return results, false
	}
	step := f.steps[first]
	return results, !step.isAtom && (step.op == Div && values[step.b] == 0 || (step.op == Log || step.op == Pow) && values[step.a] == 0)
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

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (s *floatStep) apply(a, b float64) float64 {
	switch {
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
