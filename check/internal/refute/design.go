package refute

import (
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A designer builds witnesses on a sphere, for a function f of the cosine.
type designer struct {
	*Search
	f      expr.Node
	radius *big.Rat
	bits   int // to which the cosines must be right
}

// A design holds unit vectors and their weights.
type design struct {
	points  [][]ball.Ball
	weights []ball.Ball
}

func (d designer) prec() ball.Prec { return ball.Prec(d.bits + 64) }

// try prints a design, and returns it if it is a witness as printed.
func (d designer) try(candidate design) *Witness {
	p, digits, w := d.prec(), (d.bits+10)*31/100+1, &Witness{}
	for i, point := range candidate.points {
		if candidate.weights[i].Sign() == 0 {
			continue
		}
		texts := make([]string, len(point))
		for j, v := range point {
			texts[j] = decimal(p.Mul(v, p.Rat(d.radius)), digits)
		}
		w.Points, w.Weights = append(w.Points, texts), append(w.Weights, decimal(candidate.weights[i], digits))
	}
	return w.certified(func(points [][]*big.Rat, weights []*big.Rat) ball.Ball {
		return FormOnSphere(d.ctx, d.f, points, weights, d.bits)
	})
}

// witness turns a negative coefficient into points in at most dim dimensions, trying the small designs first.
func (d designer) witness(dim int, found *negative) *Witness {
	if d.Bare {
		return nil
	}
	return effort.Within(d.ctx, witnessWork, func() *Witness { return d.amongDesigns(dim, found) })
}

func (d designer) amongDesigns(dim int, found *negative) *Witness {
	const maxCircle, maxPolytope = 200, 128
	n := found.degree
	size := expr.CompileBall(d.f, 64).Eval(expr.BallPoint{T: ball.Float(0.999)}).AbsUpper().Log2()
	if !number.IsFinite(size) {
		size = 0
	}
	depth := max(size-found.value.AbsLower().Log2(), 0)
	if depth > smallestBits+max(size, 0) {
		return nil
	}
	d.bits = int(depth) + 44
	if dim != 2 {
		d.bits += n // the same fault can be 2^n times smaller on the circle
	}
	for _, m := range slices.Compact([]int{n, n + 1, n + 2, n - 1, n + 3, n + 4}) {
		if m > 0 && m <= maxCircle {
			if w := d.try(d.circle(2*m, m)); w != nil {
				return w
			}
		}
	}
	for count := 2*n + 1; count <= 2*maxCircle && (dim == 2 || count <= 2*n+24); count += 1 + count/2 {
		if w := d.try(d.circle(count, n)); w != nil {
			return w
		}
	}
	most := dim
	if dim == 0 || dim > maxPolytope {
		most = maxPolytope
	}
	if w := d.onPolytopes(most, n); w != nil {
		return w
	}
	if w := d.amongSamples(dim); w != nil || d.brief {
		return w
	}
	return d.onProductRules(dim, n)
}

// circle returns equally spaced points with the weights cos(n·angle). Their form is a positive multiple of
// the sum of the circle's coefficients of degrees n, count ± n, 2·count ± n and so on.
func (d designer) circle(count, n int) design {
	var c design
	p := d.prec()
	for j := range count {
		sin, cos := p.SinCos(p.Mul(p.Pi(), p.Frac(2*j, count)))
		c.points = append(c.points, []ball.Ball{cos, sin})
	}
	for j := range count {
		c.weights = append(c.weights, c.points[j*n%count][0])
	}
	return c
}

func (d designer) onTwoPoints() *Witness {
	d.bits = smallestBits
	points := [][]ball.Ball{{ball.Int(1)}, {ball.Int(-1)}}
	if w := d.try(design{points, []ball.Ball{ball.Int(1), ball.Int(1)}}); w != nil {
		return w
	}
	return d.try(design{points, []ball.Ball{ball.Int(1), ball.Int(-1)}})
}

// onPolytopes tries the points ±e_i with equal weights, in the fewest dimensions that make
// k(1) + k(−1) + 2(d−1)k(0) negative. Their other eigenvalues occur on the circle.
func (d designer) onPolytopes(most, n int) *Witness {
	float := expr.NewFloat(d.f)
	at := func(t float64) float64 { return float.At(expr.OnSphere(t)) }
	least := 2 + math.Floor((at(1)+at(-1))/(-2*at(0))+1e-9)
	if n != 0 || !(at(0) < 0 && least >= 2 && least <= float64(most)) {
		return nil
	}
	var c design
	for i := range 2 * int(least) {
		point := make([]ball.Ball, int(least))
		point[i/2] = ball.Int(1 - 2*(i%2))
		c.points, c.weights = append(c.points, point), append(c.weights, ball.Int(1))
	}
	return d.try(c)
}

// onProductRules tries ever finer quadrature rules, weighted by a harmonic of the failing degree, in the fewest dimensions that fail.
func (d designer) onProductRules(dim, n int) *Witness {
	maxPoints := 500
	if dim == 3 && n <= 6 {
		maxPoints = 2800
	}
	for fewer := 3; fewer <= 5 && (fewer <= dim || dim == 0); fewer++ {
		degree := n
		if fewer != dim {
			found, _ := d.scan(d.f, fewer, []stage{{12, 2e5}})
			if found == nil {
				continue
			}
			degree = found.degree
		}
		for q := degree + 1; 2*math.Pow(float64(q), float64(fewer-1)) <= float64(maxPoints); q += 1 + max(q/4, q*q/45) {
			if w := d.try(d.productRule(fewer, q, degree)); w != nil {
				return w
			}
		}
		break
	}
	return nil
}

// productRule returns 2q angles times q Gauss nodes for each further coordinate, with the weights times Re (x₁+ix₂)^n.
func (d designer) productRule(dim, q, n int) design {
	p, c := d.prec(), d.circle(2*q, n)
	for k := 3; k <= dim; k++ {
		rule, next := zonal.Gauss(p, k, q), design{}
		for i, z := range rule.Nodes {
			width := p.Sqrt(p.Sub(ball.Int(1), p.Mul(z, z)))
			weight := p.Mul(rule.Weights[i], p.PowInt(width, n))
			for j, point := range c.points {
				lifted := make([]ball.Ball, 0, k)
				for _, v := range point {
					lifted = append(lifted, p.Mul(v, width))
				}
				next.points, next.weights = append(next.points, append(lifted, z)), append(next.weights, p.Mul(c.weights[j], weight))
			}
		}
		c = next
	}
	return c
}

// amongSamples looks for a negative direction among scattered points.
func (d designer) amongSamples(dim int) *Witness {
	float := meteredFloat(d.ctx, d.f)
	k := func(x, y []float64) float64 { return float(expr.Between(x, y)) }
	d.bits = 56
	for points := range SphereSamples(dim, d.brief) {
		m, singular := gramOf(k, points)
		if singular != nil {
			continue
		}
		direction := negativeDirection(d.ctx, m)
		if direction == nil {
			continue
		}
		var c design
		for i, row := range direction.Rows {
			var point []ball.Ball
			for _, v := range points[row] {
				point = append(point, ball.Float(v))
			}
			c.points, c.weights = append(c.points, point), append(c.weights, ball.Float(direction.Weights[i]))
		}
		if len(c.points) <= maxScattered {
			if w := d.try(c); w != nil {
				return w
			}
		}
	}
	return nil
}
