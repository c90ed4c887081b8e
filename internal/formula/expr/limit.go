package expr

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

const (
	// A limit is read off two points at these binary orders of distance from the singularity.
	nearBits, nearerBits = 100, 200
	// limitPrecision leaves 100 bits after a cancellation of the sixth order at the nearer point.
	limitPrecision = ball.Prec(6*nearerBits + 100)
	maxRemembered  = 1 << 12
)

// limits finds in ball arithmetic the values that floating point cannot: beside a singular point directly,
// and at one by evaluating very close by. It remembers its answers, as a Gram matrix asks the same one in every row.
type limits struct {
	variables func() []Node
	programs  func() [2]*BallProgram // rough and fine
	mutex     sync.Mutex
	known     map[string]float64
}

func newLimits(root Node) *limits {
	return &limits{
		variables: sync.OnceValue(func() []Node { return Variables(root) }),
		programs: sync.OnceValue(func() [2]*BallProgram {
			simple := Simplify(root)
			return [2]*BallProgram{CompileBall(simple, 192), CompileBall(simple, limitPrecision)}
		}),
	}
}

// at returns the value at the points or, if they are singular, the limit there. It returns NaN if there is no finite one.
func (l *limits) at(point func(variable int) Point, singular bool) float64 {
	variables := l.variables()
	points, key := make([]Point, len(variables)), []byte(nil)
	for i, leaf := range variables {
		points[i] = point(i)
		hasAngle := func(v Node) bool { return (v.Op() == S || v.Op() == Theta) && v.Selection() == leaf.Selection() }
		if !slices.ContainsFunc(variables, hasAngle) {
			points[i].S = math.MaxFloat64 // t alone is free to move either way
		}
		if !isFinite(points[i].Of(leaf.Op())) {
			return math.NaN()
		}
		key = binary.LittleEndian.AppendUint64(key, math.Float64bits(points[i].Of(leaf.Op())))
	}
	l.mutex.Lock()
	v, ok := l.known[string(key)]
	l.mutex.Unlock()
	if ok {
		return v
	}
	if v = l.value(points); math.IsNaN(v) && singular {
		v = l.twoSided(points)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.known)%maxRemembered == 0 {
		l.known = map[string]float64{}
	}
	l.known[string(key)] = v
	return v
}

// ballPoint gives each variable a value.
func (l *limits) ballPoint(value func(i int, op Op) ball.Ball) BallPoint {
	at := BallPoint{Leaves: map[Node]ball.Ball{}}
	for i, leaf := range l.variables() {
		at.Leaves[leaf] = value(i, leaf.Op())
	}
	at.T, at.R, at.S, at.Theta = at.Leaves[Leaf(T)], at.Leaves[Leaf(R)], at.Leaves[Leaf(S)], at.Leaves[Leaf(Theta)]
	return at
}

func (l *limits) value(points []Point) float64 {
	at := l.ballPoint(func(i int, op Op) ball.Ball { return ball.Float(points[i].Of(op)) })
	for _, program := range l.programs() {
		if v := program.Eval(at); isSharp(v) {
			return v.Float64()
		}
	}
	return math.NaN()
}

// isSharp reports whether a ball has more digits than float64, or is as good as zero.
func isSharp(v ball.Ball) bool {
	return v.IsFinite() && (v.Accuracy() >= 64 || v.Radius().Less(ball.Pow2(-3*nearBits)))
}

// twoSided requires the two sides to agree where the formula is defined on both.
func (l *limits) twoSided(points []Point) float64 {
	above, below := l.oneSided(points, 1), l.oneSided(points, -1)
	switch {
	case math.IsNaN(above):
		above = below
	case !math.IsNaN(below) && !agree(above, below):
		return math.NaN()
	}
	if math.IsInf(above, 0) {
		return math.NaN()
	}
	return above
}

// oneSided returns NaN if the formula is undefined on that side, and infinity if it does not settle.
func (l *limits) oneSided(points []Point, side int) float64 {
	var values [2]float64
	for i, bits := range [...]int{nearBits, nearerBits} {
		h := ball.Int(side).Scale(-bits)
		v := l.programs()[1].Eval(l.ballPoint(func(i int, op Op) ball.Ball { return beside(points[i], op, h) }))
		if !v.IsFinite() || v.Accuracy() < 53 && !v.Radius().Less(ball.Pow2(-nearBits)) {
			return math.NaN()
		}
		values[i] = v.Float64()
	}
	switch near, nearer := math.Abs(values[0]), math.Abs(values[1]); {
	case agree(values[0], values[1]):
		return values[1]
	case near < 1e-3 && nearer <= near*1e-3: // it falls like a power of the distance
		return 0
	}
	return math.Inf(1)
}

func agree(a, b float64) bool { return math.Abs(a-b) <= 1e-13*math.Abs(b) }

// beside moves a variable by about h, inwards where it is at the end of its range.
func beside(p Point, op Op, h ball.Ball) ball.Ball {
	const prec = limitPrecision
	switch v := p.Of(op); {
	case op == T && math.Abs(v) == p.S:
		return prec.Mul(beside(p, S, h), prec.Cos(beside(p, Theta, h)))
	case op == Theta && p.Cosine == -1:
		return prec.Sub(prec.Pi(), h.Abs())
	case op == Same, op == S && v != 0:
		return ball.Float(v)
	case op != T && v == 0:
		return h.Abs()
	default:
		return prec.Add(ball.Float(v), h)
	}
}
