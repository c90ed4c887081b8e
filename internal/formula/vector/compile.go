package vector

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A value is a polynomial in a register, not yet computed. Constants and scalings gather in it,
// and then cost nothing: every routine takes an affine function of its operands.
type value struct {
	register int
	terms    []float64 // from degree 0
}

func constant(c float64) value { return value{terms: []float64{c}} }
func held(register int) value  { return value{register, []float64{0, 1}} }

func (v value) isConstant() bool { return len(v.terms) == 1 }

func (v value) at(degree int) float64 {
	if degree < len(v.terms) {
		return v.terms[degree]
	}
	return 0
}

// isMonomial reports whether only the highest term is not zero.
func (v value) isMonomial() bool { return allZero(v.terms[:len(v.terms)-1]) }

func allZero(terms []float64) bool {
	return !slices.ContainsFunc(terms, func(c float64) bool { return c != 0 })
}

// affine returns a·v + b.
func (v value) affine(a, b float64) value {
	terms := make([]float64, len(v.terms))
	for n, c := range v.terms {
		terms[n] = a * c
	}
	terms[0] += b
	return value{v.register, terms}
}

// An instruction writes the register numbered by its place in the code. One with a leaf stands for an input.
type instruction struct {
	operation
	terms []float64
}

type operation struct {
	leaf   expr.Node
	op     simd.Map
	x, y   int
	affine [4]float64
	power  int
}

type compiler struct {
	double  bool
	joins   bool // whether a product of exponentials becomes one, which pays unless other trees need them
	code    []instruction
	emitted map[operation][]int
	values  map[expr.Node]value
	squares map[int]int // for the register of a distance, that of its square
}

// newCompiler keeps register 0 for constants, which so match no other.
func newCompiler(double bool) *compiler {
	return &compiler{double, false, make([]instruction, 1, 32), map[operation][]int{}, map[expr.Node]value{}, map[int]int{}}
}

func (c *compiler) emit(in instruction) value {
	for _, register := range c.emitted[in.operation] {
		if slices.Equal(c.code[register].terms, in.terms) {
			return held(register)
		}
	}
	c.emitted[in.operation] = append(c.emitted[in.operation], len(c.code))
	c.code = append(c.code, in)
	return held(len(c.code) - 1)
}

func (c *compiler) input(leaf expr.Node) value {
	return c.emit(instruction{operation: operation{leaf: leaf}})
}

// operand computes as much of v as is needed to write it a·register + b.
func (c *compiler) operand(v value) (register int, a, b float64) {
	if square, ok := c.squares[v.register]; ok {
		var even, odd []float64
		for n := 0; n < len(v.terms); n += 2 {
			even, odd = append(even, v.at(n)), append(odd, v.at(n+1))
		}
		if allZero(odd) { // no square root is needed
			v = value{square, even}
		}
	}
	degree := len(v.terms) - 1
	if degree <= 1 {
		return v.register, v.at(1), v.at(0)
	}
	in := instruction{operation: operation{op: simd.Power, x: v.register, y: v.register, affine: [4]float64{1}, power: degree}}
	if allZero(v.terms[1:degree]) && degree > 2 {
		return c.emit(in).register, v.terms[degree], v.terms[0]
	}
	in.op, in.power, in.terms = simd.Polynomial, 0, slices.Clone(v.terms)
	slices.Reverse(in.terms)
	return c.emit(in).register, 1, 0
}

// register computes all of v.
func (c *compiler) register(v value) int {
	if register, a, b := c.operand(v); a == 1 && b == 0 {
		return register
	}
	return c.unary(simd.Affine, v).register
}

func (c *compiler) unary(op simd.Map, v value) value { return c.apply(op, v, nil, 0) }

func (c *compiler) apply(op simd.Map, v value, terms []float64, power int) value {
	in := instruction{operation{op: op, power: power}, terms}
	in.x, in.affine[0], in.affine[1] = c.operand(v)
	in.y = in.x
	return c.emit(in)
}

func (c *compiler) binary(op simd.Map, u, v value) value {
	in := instruction{operation: operation{op: op}}
	in.x, in.affine[0], in.affine[1] = c.operand(u)
	in.y, in.affine[2], in.affine[3] = c.operand(v)
	if u.isConstant() {
		in.x = in.y
	} else if v.isConstant() {
		in.y = in.x
	}
	return c.emit(in)
}

func (c *compiler) add(u, v value) value {
	switch {
	case u.isConstant():
		return v.affine(1, u.at(0))
	case v.isConstant():
		return u.affine(1, v.at(0))
	case u.register != v.register:
		return c.binary(simd.Add, u, v)
	}
	terms := make([]float64, max(len(u.terms), len(v.terms)))
	for n := range terms {
		terms[n] = u.at(n) + v.at(n)
	}
	return value{u.register, terms}
}

// multiply expands a product only by a monomial, which cannot make it cancel more than it does as written.
func (c *compiler) multiply(u, v value) value {
	if v.isConstant() || v.isMonomial() && !u.isConstant() {
		u, v = v, u
	}
	if u.isConstant() {
		return v.affine(u.at(0), 0)
	}
	if degree := len(u.terms) - 1; u.register == v.register && u.isMonomial() && (degree == 1 || degree+len(v.terms) <= 16) {
		product := value{u.register, append(make([]float64, degree), v.affine(u.terms[degree], 0).terms...)}
		// Extreme coefficients mean that a power of the register could leave the range of float32.
		extreme := func(c float64) bool { return c != 0 && math.Abs(math.Log2(math.Abs(c))) > 60 }
		if !slices.ContainsFunc(product.terms, extreme) && !slices.ContainsFunc(u.terms, extreme) {
			return product
		}
		if square, ok := c.squares[u.register]; ok && degree == 1 && slices.Equal(u.terms, v.terms) {
			return held(square).affine(product.terms[2], 0)
		}
	}
	if a, b := c.code[u.register], c.code[v.register]; c.joins && a.op == simd.Exp2 && b.op == simd.Exp2 && isMultiple(u) && isMultiple(v) {
		sum := c.add(held(a.x).affine(a.affine[0], a.affine[1]), held(b.x).affine(b.affine[0], b.affine[1]))
		return c.unary(simd.Exp2, sum).affine(u.at(1)*v.at(1), 0)
	}
	return c.binary(simd.Mul, u, v)
}

func isMultiple(v value) bool { return len(v.terms) == 2 && v.terms[0] == 0 }

func (c *compiler) divide(u, v value) value {
	if v.isConstant() {
		return u.affine(1/v.at(0), 0)
	}
	return c.binary(simd.Div, u, v)
}

func (c *compiler) tree(n expr.Node) value {
	v, done := c.values[n]
	if !done && n != (expr.Node{}) {
		v = c.node(n)
		c.values[n] = v
	}
	return v
}

func (c *compiler) node(n expr.Node) value {
	switch op := n.Op(); {
	case !n.Varies() && !n.Uses(expr.Param):
		return constant(n.Value())
	case op == expr.R:
		square := c.input(n)
		distance := c.unary(simd.Sqrt, square)
		c.squares[distance.register] = square.register
		return distance
	case op == expr.Theta:
		return c.acos(c.cosine(n))
	case op == expr.Cos && n.A().Op() == expr.Theta:
		return c.cosine(n.A())
	case op.Arity() == 0 || n.IsCosine():
		return c.input(n)
	case op == expr.Gegenbauer:
		return c.gegenbauer(n, c.tree(n.A()))
	default:
		return c.operator(op, c.tree(n.A()), c.tree(n.B()))
	}
}

func (c *compiler) cosine(angle expr.Node) value {
	return c.input(expr.Variable(expr.T, angle.Selection()).Over(expr.Variable(expr.S, angle.Selection())))
}

func (c *compiler) operator(op expr.Op, a, b value) value {
	switch op {
	case expr.Neg:
		return a.affine(-1, 0)
	case expr.Add:
		return c.add(a, b)
	case expr.Sub:
		return c.add(a, b.affine(-1, 0))
	case expr.Mul:
		return c.multiply(a, b)
	case expr.Div:
		return c.divide(a, b)
	case expr.Pow:
		return c.power(a, b)
	case expr.Matern:
		return c.matern(a, b.at(0))
	case expr.Max:
		return c.binary(simd.Max, a, b)
	case expr.Min:
		return c.binary(simd.Min, a, b)
	default:
		return c.function(op, a)
	}
}
