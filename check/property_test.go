package check

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/formula/series"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

var (
	formulas  = flag.Int("formulas", 150, "how many random formulas to check")
	fullEvery = flag.Int("full-every", 5, "search at full length for the faults of one formula in so many")
	firstSeed = flag.Int("seed", 0, "the seed of the first random formula")
)

// The grammar of formulas near the border of validity. K is a kernel and G a variogram, each with
// parameters that also leave their range; # is a number, % an exponent, N an integer, D a distance and X a product.
var grammar = map[byte][]string{
	'K': {
		"(K + K)", "(K * K)", "(K + #*K)", "(K - #*K/9)", "(K - #/5)", "(K + #)", "K^2", "K^3", "K^%", "exp(K/3)", "exp(-G)", "exp(-#*G)",
		"(# + G)^-%", "1/(1 + G)", "(# - G)", "sinh(K/4)", "(cosh(K/4) - #/2)", "asin(K/(# + 1))", "1/(# + 1 - K)", "(-log(1 - K/(# + 1)))",
		"(1 - acos(K/(# + 0.5))/pi)", "(1 - sqrt(1 - K/(# + 1)))", "((1 + #*D)*exp(-#*D))", "((1 + D + D^2/(2 + #))*exp(-D))",
		"((1 - #*D^2/3)*exp(-D^2))", "((1 - #*D/4)*exp(-D))", "max(1 - D/#, 0)^(% + 1)", "((1 + D*N)*max(1 - D, 0)^N)", "((1 + D/#/2)*max(1 - D/#, 0)^2)",
		"(exp(#*X) - #*exp(X/2))", "(exp(X)*(1 - #*X + X^2))", "((1 - #*X/4)/(1 - X/2))", "(X^2 - #/4)", "(X^N - #*X^2/9 + X^4)",
		"(sqrt(1 - X^2) + #*X*(pi - acos(X)))", "(# + X)^%", "(sin(#*D)/D)", "cos(#*D)", "(1/cosh(D))", "((exp(X) - 1)/X)", "1/(1 - #*X/3 + #*X^2/20)",
		"(# - (D^%/(1 + D^%))^%)", "(1 - (1 + D^-%)^-%)", "(exp(-#*D)*cos(D))", "((sin(D) - D*cos(D))/D^3)", "whittle(D, %)",
		"(acos(min(D, 1)) - D*sqrt(max(1 - D^2, 0)))", "(max(1 - D, 0)*cos(pi*D) + sin(pi*min(D, 1))/pi)",
	},
	'G': {"D^%", "D^%", "(G + G)", "G^%", "log(1 + G)", "(# - K)", "(#*G)", "sin(#*D)^2", "(G/(1 + G))", "(1 - exp(-G))"},
}

type generator struct {
	*rand.Rand
	distances, products, kernels []string
}

func (g generator) pick(list ...string) string { return list[g.IntN(len(list))] }

func (g generator) expand(form string, depth int) string {
	var b strings.Builder
	distance, product := g.pick(g.distances...), g.pick(g.products...)
	number, whole := g.pick("0.25", "0.5", "1", "1", "1.5", "2", "3", "sqrt(2)"), strconv.Itoa(2+g.IntN(4))
	for i := range len(form) {
		switch c := form[i]; {
		case c == 'K' && depth == 0:
			b.WriteString(g.expand(g.pick(g.kernels...), 0))
		case c == 'G' && depth == 0:
			b.WriteString(g.expand("(D^%)", 0))
		case c == 'K' || c == 'G':
			b.WriteString("(" + g.expand(g.pick(grammar[c]...), g.IntN(depth)) + ")")
		case c == '#' && g.IntN(3) == 0:
			b.WriteString(g.pick("0.1", "0.7", "1", "1.1", "2", "4"))
		case c == '%':
			b.WriteString(g.pick("0.3", "0.5", "0.5", "1", "1", "1.5", "2", "2.5"))
		default:
			b.WriteString(strings.NewReplacer("#", number, "N", whole, "D", distance, "X", product).Replace(string(c)))
		}
	}
	return b.String()
}

// randomQuestion returns a formula and a domain for a seed. One in eight uses the whole language with no regard for validity.
func randomQuestion(seed int) (string, Options) {
	g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 4))}
	opts := Options{Domain: []Domain{Sphere, Sphere, Ball, Space}[g.IntN(4)], Dim: []int{0, 2, 3, 4, 9}[g.IntN(5)], Radius: 1}
	g.distances, g.products, g.kernels = []string{"r", "theta", "acos(t)", "sqrt(1 - t)"}, []string{"t"}, []string{"t", "t", "(t^2)", "exp(-D)", "((1 + t)/2)"}
	if opts.Domain != Sphere {
		g.distances, g.products, g.kernels = []string{"r", "r", "r", "theta"}, []string{"t", "t", "(t/s)"}, []string{"t", "s", "exp(-D)", "exp(-r^2)", "(t/s)"}
		if seed%3 == 0 {
			g.kernels = []string{
				"(t/(#*t + r^2))^N", "(t/(t + r^2)^%)", "(sqrt(r^2 + 2*t + 2*s)^% - #*r^%)", "(sqrt(r^2 + 2*t + 2*s) - r + # - 1)",
				"asin(#*t/sqrt(1 + #*(r^2 + 2*t) + #*#*s^2))", "(1 + #*(r^2 + 2*t) + #*s^2)^-%", "(t - #*(r^2 + 2*t))",
			}
		}
		if g.IntN(5) == 0 {
			opts.Dim = 1
		}
	}
	if g.IntN(8) == 0 {
		return exprtest.Formula(g.Rand, 2, g.products[0], g.distances[0]), opts
	}
	return g.expand("K", 1+g.IntN(3)), opts
}

// randomPoints draws from the domain, at a random scale where it has none.
func randomPoints(rng *rand.Rand, opts Options, count int) [][]float64 {
	dim, scale := min(opts.Dim, 9), math.Exp2(float64(rng.IntN(4)-2))
	if dim == 0 {
		dim = 2 + rng.IntN(6)
	}
	points := make([][]float64, count)
	for i := range points {
		x := make([]float64, dim)
		for j := range x {
			x[j] = scale * rng.NormFloat64()
		}
		if length := floats.Norm(x, 2); opts.Domain == Sphere || opts.Domain == Ball && length > 1 {
			floats.Scale(1/length, x)
		}
		points[i] = x
	}
	return points
}

// leastEigenvalue returns that of the Gram matrix, or of its centred form, over the largest entry. It is NaN after an overflow.
func leastEigenvalue(k *kernel.Kernel, points [][]float64, centred bool) float64 {
	n, largest := len(points), 1e-6
	m, shifted := linalg.NewMatrix[float64](n, n), linalg.NewMatrix[float64](n, n)
	for i, x := range points {
		for j, y := range points[:i+1] {
			m.Row(j)[i] = k.Eval(x, y)
			largest = max(largest, math.Abs(m.Row(j)[i]))
			shifted.Row(j)[i] = m.Row(j)[i] - m.Row(0)[i] - m.Row(0)[j] + m.Row(0)[0]
		}
	}
	if centred {
		m = shifted
	}
	values, _, err := linalg.Eigen(m, false)
	if err != nil {
		return math.NaN()
	}
	return values[0] / largest
}

// witnessSign evaluates c′Kc pair by pair from the printed digits: in float64 if that settles its sign, and otherwise in balls.
func witnessSign(t *testing.T, k *kernel.Kernel, opts Options, w *Witness) int {
	t.Helper()
	const p = ball.Prec(1200)
	read := func(texts []string) (rough []float64, exact []ball.Ball) {
		for _, text := range texts {
			v, _ := new(big.Rat).SetString(text)
			exact = append(exact, p.Rat(v))
			rough = append(rough, exact[len(exact)-1].Float64())
		}
		return rough, exact
	}
	c, exactC := read(w.Weights)
	x, exactX := make([][]float64, len(c)), make([][]ball.Ball, len(c))
	form, size := 0.0, 0.0
	for i := range c {
		x[i], exactX[i] = read(w.Points[i])
		length := floats.Norm(x[i], 2)
		if opts.Dim > 0 && len(x[i]) > opts.Dim || opts.Domain != Space && length > 1+1e-12 || opts.Domain == Sphere && length < 1-1e-12 {
			t.Errorf("%s: the point %v is outside the domain", k, w.Points[i])
		}
		for j := range i + 1 {
			term := c[i] * c[j] * k.Eval(x[i], x[j]) * float64(min(i-j, 1)+1)
			form, size = form+term, size+math.Abs(term)+1e-3*math.Abs(c[i]*c[j])
		}
	}
	if form < -1e-7*size {
		return -1
	}
	program, sum := expr.CompileBall(expr.Of(k), p), ball.Ball{}
	for i, u := range exactX {
		for j, v := range exactX[:i+1] {
			at := expr.BallPoint{T: p.Dot(u, v), S: p.Sqrt(p.Mul(p.Dot(u, u), p.Dot(v, v)))}
			if opts.Domain == Sphere {
				at.T, at.S = p.Div(at.T, at.S), ball.Int(1)
				at.R = p.Sqrt(p.Sub(ball.Int(2), at.T.Scale(1)))
			} else {
				at.R = p.Sqrt(p.Sub(p.Add(p.Dot(u, u), p.Dot(v, v)), at.T.Scale(1)))
			}
			at.Theta = p.Acos(p.Div(at.T, at.S))
			value := program.Eval(at)
			if !value.IsFinite() { // a removable singularity, or the origin
				value = ball.Float(k.Eval(x[i], x[j]))
				value = value.Widen(value.AbsUpper().Scale(-46))
			}
			sum = p.Add(sum, p.Mul(p.Mul(exactC[i], exactC[j]), value).Scale(min(i-j, 1)))
		}
	}
	return sum.Sign()
}

// leadingCoefficients are those on the unit sphere, which every domain holds. A line has none.
func leadingCoefficients(t *testing.T, k *kernel.Kernel, dim int) []ball.Ball {
	t.Helper()
	f := zonal.OnSphere(expr.Of(k), big.NewRat(1, 1))
	if dim == 0 {
		return series.Compile(f, expr.T, 128).Taylor(new(big.Rat), 16).Coefficients
	}
	if dim == 1 {
		return nil
	}
	x, err := zonal.Expand(t.Context(), f, dim, 8, zonal.Options{Bits: 1, Work: 6e4})
	if err != nil {
		t.Errorf("%s is valid, but %v", k, err)
		return nil
	}
	return x.B
}

func TestRandomFormulas(t *testing.T) {
	count, tally := *formulas, map[string]int{}
	if testing.Short() {
		count /= 10
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		formula, opts := randomQuestion(seed)
		k, err := kernel.Parse(formula)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		name := fmt.Sprintf("seed %d: %s on the %s in dimension %d", seed, formula, opts.Domain, opts.Dim)
		q := newInquiry(t.Context(), k, opts)
		q.brief = seed%*fullEvery != 0
		r := q.answer(opts.Domain)
		if tally[string(r.Verdict)]++; !q.brief {
			tally["at full length: "+string(r.Verdict)]++
		}
		if r.Verdict == Valid {
			for degree, b := range leadingCoefficients(t, k, opts.Dim) {
				if b.Sign() < 0 {
					t.Errorf("%s is valid, but its coefficient of degree %d is %v", name, degree, b)
				} else if b.Sign() > 0 {
					tally["positive coefficients"]++
				}
			}
		}
		if r.Verdict == Valid || r.ConditionallyValid {
			points := randomPoints(rand.New(rand.NewPCG(uint64(seed), 5)), opts, 24)
			// A root of a rounded zero is wrong by 1e-8, and a power of 0.3 by 1e-5.
			if least := leastEigenvalue(k, points, r.ConditionallyValid); least < -1e-4 {
				t.Errorf("%s is valid or conditionally valid, but has the eigenvalue %g", name, least)
			}
		}
		if r.Witness != nil {
			tally["witness"]++
			if sign := witnessSign(t, k, opts, r.Witness); sign > 0 {
				t.Errorf("%s has a false witness", name)
			} else if sign == 0 {
				tally["witness beyond the test's precision"]++
				t.Logf("%s has a witness that the test cannot settle", name)
			}
		}
		if done := seed - *firstSeed + 1; done%2000 == 0 || done == count {
			t.Logf("%d formulas: %v", done, tally)
		}
	}
	if tally[string(Valid)] < count/8 || tally["witness"] < count/8 || tally[string(Undecided)] > count/4 {
		t.Errorf("the formulas do not exercise both verdicts: %v", tally)
	}
}
