package kernel

import (
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// Limits on the arguments of named kernels.
const (
	maxDegree    = 2_000
	maxDimension = 1_000_000
	maxOrder     = 50 // of arccos, and nu of matern
	maxDepth     = 100
)

// A family is a named kernel: its arguments in order, and the formula that it stands for.
type family struct {
	keywords []string
	variadic bool
	hint     string // for a call whose argument depends on the points
	// defaults give the arguments that a learner may choose when they are omitted, from the rows' variance.
	defaults defaults
	expand   func(*call) expr.Node
}

type defaults map[string]func(variance float64) float64

var (
	squaredRate = defaults{"gamma": func(v float64) float64 { return 1 / v }}
	rate        = defaults{"gamma": func(v float64) float64 { return 1 / math.Sqrt(v) }}
	width       = defaults{"length": math.Sqrt}
)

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

// matern is e^−u Σ_j c_j u^j for ν = p + ½, with u = √(2ν) r/length
// and c_j = 2^j p! (2p−j)! / ((2p)! j! (p−j)!).
func matern(c *call) expr.Node {
	p := 1
	if nu, given := c.args["nu"]; given {
		var ok bool
		if p, ok = c.discrete("nu", nu.value.Minus(expr.Rational(ratio(1, 2))), 0, maxOrder); !ok {
			c.fail(nu.term, "nu of matern must be one of 0.5, 1.5, 2.5, … %d.5; its limit is rbf", maxOrder)
		}
	}
	length := c.value("length", 1)
	if length.Op() == expr.Const && length.Rat().Sign() <= 0 {
		c.fail(c.args["length"].term, "length of matern must be positive")
	}
	if p == 0 {
		return decay(one.Over(length), distance)
	}
	u := expr.Unary(expr.Sqrt, expr.Int(2*p+1)).Over(length).Times(distance)
	coefficients := []*big.Rat{ratio(1, 1)}
	for j := range p {
		coefficients = append(coefficients, new(big.Rat).Mul(coefficients[j], ratio(2*(p-j), (2*p-j)*(j+1))))
	}
	return expr.Horner(coefficients, u).Times(expr.Unary(expr.Exp, expr.Unary(expr.Neg, u)))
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
