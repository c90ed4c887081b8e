package lang

import (
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// Limits on the arguments of named kernels.
const (
	maxDegree    = 2_000
	maxDimension = 1_000_000
	maxOrder     = 50 // of arccos, and of a matern that is written out
	maxDepth     = 100

	minSmoothness, maxSmoothness = 0.1, 1000 // nu of matern
)

// A family is a named kernel: its arguments in order, and the formula that it stands for.
type family struct {
	keywords []string
	variadic bool
	hint     string // for a call whose argument depends on the points
	// defaults give the arguments that a learner may choose when they are omitted, from the rows' variance.
	defaults defaults
	ownUnits bool // it sees its columns unscaled
	expand   func(*call) expr.Node
}

type defaults map[string]func(variance float64) float64

var (
	squaredRate = defaults{"gamma": func(v float64) float64 { return 1 / v }}
	rate        = defaults{"gamma": func(v float64) float64 { return 1 / math.Sqrt(v) }}
	width       = defaults{"length": math.Sqrt}
	reach       = defaults{"range": func(v float64) float64 { return 3 * math.Sqrt(v) }}
)

func unit(float64) float64 { return 1 }

var families = map[string]family{
	"linear":     {expand: func(*call) expr.Node { return dot }},
	"poly":       {keywords: []string{"degree", "gamma", "coef0"}, defaults: squaredRate, expand: poly},
	"rbf":        {keywords: []string{"gamma"}, defaults: squaredRate, expand: rbf},
	"laplace":    {keywords: []string{"gamma"}, defaults: rate, expand: laplace},
	"matern":     {keywords: []string{"nu", "length"}, defaults: width, expand: matern},
	"sigmoid":    {keywords: []string{"gamma", "coef0"}, defaults: squaredRate, expand: sigmoid},
	"vovk":       {keywords: []string{"degree", "rho"}, expand: vovk},
	"arccos":     {keywords: []string{"order", "depth"}, expand: arccos, hint: ": the inverse cosine is acos"},
	"ntk":        {keywords: []string{"depth"}, expand: ntk},
	"gegenbauer": {keywords: []string{"d"}, variadic: true, expand: gegenbauer},
	"periodic":   {keywords: []string{"period", "length"}, defaults: defaults{"period": math.Sqrt, "length": unit}, ownUnits: true, expand: periodic},
	"rq":         {keywords: []string{"alpha", "length"}, defaults: defaults{"alpha": unit, "length": math.Sqrt}, expand: rationalQuadratic},
	"spherical":  {keywords: []string{"range"}, defaults: reach, expand: func(c *call) expr.Node { return compact(c, ratio(1, 2), 2) }},
	"wendland":   {keywords: []string{"range"}, defaults: reach, expand: func(c *call) expr.Node { return compact(c, ratio(4, 1), 4) }},
	"tanimoto":   {expand: func(*call) expr.Node { return dot.Over(dot.Plus(distance.To(two))) }},
	"brownian":   {expand: brownian},
	"same":       {expand: func(*call) expr.Node { return expr.Leaf(expr.Same) }},
}

var (
	dot      = expr.Leaf(expr.T)
	distance = expr.Leaf(expr.R)
	norms    = expr.Leaf(expr.S)
	pi       = expr.Leaf(expr.Pi)
	zero     = expr.Int(0)
	one      = expr.Int(1)
	two      = expr.Int(2)
)

func ratio(a, b int) *big.Rat { return big.NewRat(int64(a), int64(b)) }

func decay(gamma, x expr.Node) expr.Node {
	return expr.Unary(expr.Exp, expr.Unary(expr.Neg, gamma).Times(x))
}

func poly(c *call) expr.Node {
	return c.value("gamma", 1).Times(dot).Plus(c.value("coef0", 1)).To(c.value("degree", 3))
}

func rbf(c *call) expr.Node { return decay(c.value("gamma", 1), distance.To(two)) }

func laplace(c *call) expr.Node { return decay(c.value("gamma", 1), distance) }

func sigmoid(c *call) expr.Node {
	return expr.Unary(expr.Tanh, c.value("gamma", 1).Times(dot).Plus(c.value("coef0", 0)))
}

// matern is M_ν(u) with u = √(2ν) r/length. For ν = p + ½ that is e^−u Σ_j c_j u^j,
// with c_j = 2^j p! (2p−j)! / ((2p)! j! (p−j)!).
func matern(c *call) expr.Node {
	nu, length := expr.Rational(ratio(3, 2)), c.positive("length")
	if c.has("nu") {
		nu = c.args["nu"].value
		c.checkOrder(c.args["nu"].term, nu)
	}
	u := expr.Unary(expr.Sqrt, two.Times(nu)).Over(length).Times(distance)
	p, whole := nu.Minus(expr.Rational(ratio(1, 2))).Int()
	if !whole || p > maxOrder {
		return expr.Binary(expr.Matern, u, nu)
	}
	if p == 0 {
		return decay(one.Over(length), distance)
	}
	coefficients := []*big.Rat{ratio(1, 1)}
	for j := range p {
		coefficients = append(coefficients, new(big.Rat).Mul(coefficients[j], ratio(2*(p-j), (2*p-j)*(j+1))))
	}
	return expr.Horner(coefficients, u).Times(expr.Unary(expr.Exp, expr.Unary(expr.Neg, u)))
}

func periodic(c *call) expr.Node {
	sine := expr.Unary(expr.Sin, pi.Over(c.positive("period")).Times(distance))
	return decay(two.Over(c.positive("length").To(two)), sine.To(two))
}

func rationalQuadratic(c *call) expr.Node {
	alpha := c.positive("alpha")
	return one.Plus(distance.To(two).Over(two.Times(alpha).Times(c.positive("length").To(two)))).To(expr.Unary(expr.Neg, alpha))
}

// compact is (1 + slope·u)(1 − u)₊^power with u = r/range.
func compact(c *call, slope *big.Rat, power int) expr.Node {
	u := distance.Over(c.positive("range"))
	return one.Plus(expr.Rational(slope).Times(u)).Times(expr.Binary(expr.Max, one.Minus(u), zero).To(expr.Int(power)))
}

// brownian uses that (‖x‖ + ‖y‖)² = r² + 2t + 2s.
func brownian(*call) expr.Node {
	return expr.Unary(expr.Sqrt, distance.To(two).Plus(two.Times(dot)).Plus(two.Times(norms))).Minus(distance).Over(two)
}

func vovk(c *call) expr.Node {
	if c.has("degree") == c.has("rho") {
		c.fail(c.term, "vovk takes one of degree and rho, as in vovk(degree=4) or vovk(rho=0.5)")
	}
	if c.has("rho") {
		return one.Over(one.Minus(c.args["rho"].value.Times(dot)))
	}
	coefficients := make([]*big.Rat, c.integer("degree", 1, 1, maxDegree))
	for i := range coefficients {
		coefficients[i] = ratio(1, 1)
	}
	return expr.Horner(coefficients, dot)
}

// arcCosine returns κ_order(c): Cho and Saul's J_order at the angle acos(c), scaled to be 1 at c = 1.
// Their functions obey J_{n+1} = (2n+1) cos θ J_n + n² sin²θ J_{n−1}, with J_n(0) = π (2n−1)!!.
func arcCosine(order int, c expr.Node) expr.Node {
	angle, sineSquared := expr.Unary(expr.Acos, c), one.Minus(c.To(two))
	previous := one.Minus(angle.Over(pi))
	if order == 0 {
		return previous
	}
	current := expr.Unary(expr.Sqrt, sineSquared).Plus(c.Times(pi.Minus(angle))).Over(pi)
	for n := 1; n < order; n++ {
		next := c.Times(current).Plus(expr.Rational(ratio(n*n, 4*n*n-1)).Times(sineSquared).Times(previous))
		previous, current = current, next
	}
	return current
}

func arccos(c *call) expr.Node {
	order, sigma := c.integer("order", 1, 0, maxOrder), expr.Cosine()
	for range c.integer("depth", 1, 1, maxDepth) {
		sigma = arcCosine(order, sigma)
	}
	return norms.To(expr.Int(order)).Times(sigma)
}

func ntk(c *call) expr.Node {
	sigma, tangent := expr.Cosine(), expr.Cosine()
	for range c.integer("depth", 1, 1, maxDepth) {
		tangent = tangent.Times(arcCosine(0, sigma)).Plus(arcCosine(1, sigma))
		sigma = arcCosine(1, sigma)
	}
	return norms.Times(tangent)
}

// gegenbauer gathers the rational coefficients in one series, and gives each other one its own term.
func gegenbauer(c *call) expr.Node {
	if !c.has("d") || len(c.rest) == 0 || len(c.rest) > maxDegree+1 {
		c.fail(c.term, "gegenbauer takes a dimension and 1 to %d coefficients, as in gegenbauer(3, 1, 0.5)", maxDegree+1)
	}
	dim := c.integer("d", 2, 2, maxDimension)
	series := make([]*big.Rat, len(c.rest))
	var zeros []*big.Rat
	others := expr.Int(0)
	for n, b := range c.rest {
		if b.Op() == expr.Const {
			series[n] = b.Rat()
		} else {
			series[n] = new(big.Rat)
			c.grow(c.term, n/8)
			others = others.Plus(b.Times(expr.Series(dim, append(zeros[:n:n], ratio(1, 1)), dot)))
		}
		zeros = append(zeros, new(big.Rat))
	}
	return expr.Series(dim, series, dot).Plus(others)
}
