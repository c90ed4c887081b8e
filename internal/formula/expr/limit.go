package expr

import (
	"math"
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
	root           Node
	compile        sync.Once
	rough, program *BallProgram
	mutex          sync.Mutex
	known          map[Point]float64
}

func (l *limits) prepare() {
	l.compile.Do(func() {
		root := Simplify(l.root)
		l.rough, l.program = CompileBall(root, 192), CompileBall(root, limitPrecision)
	})
}

// at returns the value at p or, if p is singular, the limit there. It returns NaN if there is no finite one.
func (l *limits) at(p Point, singular bool) float64 {
	if !l.root.Uses(R) {
		p.R = 0
	}
	if !l.root.Uses(T, S, Theta) {
		p = Point{R: p.R}
	} else if !l.root.Uses(S, Theta) {
		p = Point{T: p.T, R: p.R, S: math.MaxFloat64} // t alone is free to move either way
	}
	if !isFinite(p.T+p.R+p.Theta) || !isFinite(p.S) {
		return math.NaN()
	}
	l.mutex.Lock()
	v, ok := l.known[p]
	l.mutex.Unlock()
	if ok {
		return v
	}
	if v = l.value(p); math.IsNaN(v) && singular {
		v = l.twoSided(p)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.known)%maxRemembered == 0 {
		l.known = map[Point]float64{}
	}
	l.known[p] = v
	return v
}

func (l *limits) value(p Point) float64 {
	l.prepare()
	at := BallPoint{T: ball.Float(p.T), R: ball.Float(p.R), S: ball.Float(p.S), Theta: ball.Float(p.Theta)}
	for _, program := range []*BallProgram{l.rough, l.program} {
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
func (l *limits) twoSided(p Point) float64 {
	l.prepare()
	above, below := l.oneSided(p, 1), l.oneSided(p, -1)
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
func (l *limits) oneSided(p Point, side int) float64 {
	var values [2]float64
	for i, bits := range [...]int{nearBits, nearerBits} {
		v := l.program.Eval(beside(p, ball.Int(side).Scale(-bits)))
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

// beside moves each variable by about h, inwards where it is at the end of its range.
func beside(p Point, h ball.Ball) BallPoint {
	const prec = limitPrecision
	move := func(v float64) ball.Ball {
		if v == 0 {
			return h.Abs()
		}
		return prec.Add(ball.Float(v), h)
	}
	at := BallPoint{T: prec.Add(ball.Float(p.T), h), R: move(p.R), S: ball.Float(p.S), Theta: move(p.Theta)}
	if p.Cosine == -1 {
		at.Theta = prec.Sub(prec.Pi(), h.Abs())
	}
	if p.S == 0 {
		at.S = h.Abs()
	}
	if math.Abs(p.T) == p.S {
		at.T = prec.Mul(at.S, prec.Cos(at.Theta))
	}
	return at
}
