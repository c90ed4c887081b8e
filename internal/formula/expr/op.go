package expr

import "math"

// An Op is the operator of a [Node].
type Op uint8

// The operators. Those from Neg to Gegenbauer take one operand, and those from Add on take two.
const (
	Const Op = iota // an exact rational
	Pi
	Param       // a named number that has no value yet
	T           // x·y
	R           // ‖x−y‖
	S           // ‖x‖‖y‖
	Theta       // the angle between x and y
	Manhattan   // Σ|xᵢ−yᵢ|
	Chi2        // Σ(xᵢ−yᵢ)²/(xᵢ+yᵢ), for values that are not negative
	Overlap     // Σ min(xᵢ, yᵢ), likewise
	Same        // 1 if x = y, and else 0
	Precomputed // the entry of a [Matrix]

	Neg
	Exp
	Log
	Sqrt
	Abs
	Tanh
	Sinh
	Cosh
	Sin
	Cos
	Asin
	Acos
	Atan
	Erf
	Sign       // −1, 0 or 1; only derivatives hold it
	Gegenbauer // Σ b_n P_n^d of the operand, with rational b_n

	Add
	Sub
	Mul
	Div
	Pow
	Max
	Min
	Matern // 2^(1−ν)/Γ(ν) · |u|^ν K_ν(|u|) of u and ν, which does not vary
)

// operators defines each operator: how it is written, and its value in float64.
var operators = [...]struct {
	name   string
	unary  func(a float64) float64
	binary func(a, b float64) float64
}{
	Const:       {name: "constant"},
	Pi:          {name: "pi"},
	Param:       {name: "parameter"},
	T:           {name: "t"},
	R:           {name: "r"},
	S:           {name: "s"},
	Theta:       {name: "theta"},
	Manhattan:   {name: "manhattan"},
	Chi2:        {name: "chi2"},
	Overlap:     {name: "overlap"},
	Same:        {name: "same"},
	Precomputed: {name: "precomputed"},
	Neg:         {name: "-", unary: func(a float64) float64 { return -a }},
	Exp:         {name: "exp", unary: math.Exp},
	Log:         {name: "log", unary: math.Log},
	Sqrt:        {name: "sqrt", unary: func(a float64) float64 { return math.Sqrt(forgive(a, 0, math.Inf(1))) }},
	Abs:         {name: "abs", unary: math.Abs},
	Tanh:        {name: "tanh", unary: math.Tanh},
	Sinh:        {name: "sinh", unary: math.Sinh},
	Cosh:        {name: "cosh", unary: math.Cosh},
	Sin:         {name: "sin", unary: math.Sin},
	Cos:         {name: "cos", unary: math.Cos},
	Asin:        {name: "asin", unary: func(a float64) float64 { return math.Asin(forgive(a, -1, 1)) }},
	Acos:        {name: "acos", unary: acos},
	Atan:        {name: "atan", unary: math.Atan},
	Erf:         {name: "erf", unary: math.Erf},
	Sign:        {name: "sign", unary: sign},
	Gegenbauer:  {name: "gegenbauer"},
	Add:         {name: "+", binary: func(a, b float64) float64 { return a + b }},
	Sub:         {name: "-", binary: func(a, b float64) float64 { return a - b }},
	Mul:         {name: "*", binary: func(a, b float64) float64 { return a * b }},
	Div:         {name: "/", binary: func(a, b float64) float64 { return a / b }},
	Pow:         {name: "^", binary: math.Pow},
	Max:         {name: "max", binary: func(a, b float64) float64 { return max(a, b) }},
	Min:         {name: "min", binary: func(a, b float64) float64 { return min(a, b) }},
	Matern:      {name: "whittle", binary: matern},
}

// String returns the operator as a formula writes it.
func (op Op) String() string { return operators[op].name }

// IsVariable reports whether op is a quantity of two rows: one of T to Precomputed.
func (op Op) IsVariable() bool { return T <= op && op <= Precomputed }

// Arity returns the number of operands.
func (op Op) Arity() int {
	switch {
	case op < Neg:
		return 0
	case op < Add:
		return 1
	}
	return 2
}

// Functions lists the operators that a formula calls by name.
func Functions() []Op {
	return []Op{Exp, Log, Sqrt, Abs, Tanh, Sinh, Cosh, Sin, Cos, Asin, Acos, Atan, Erf, Max, Min, Matern}
}

// forgive moves a back into [lo, hi] when it lies outside by no more than rounding explains.
func forgive(a, lo, hi float64) float64 {
	const slack = 0x1p-46
	if a >= lo-slack && a <= hi+slack {
		return min(max(a, lo), hi)
	}
	return a
}

// acos keeps its relative accuracy near 1, where [math.Acos] subtracts two numbers near π/2.
func acos(a float64) float64 {
	a = forgive(a, -1, 1)
	return 2 * math.Atan2(math.Sqrt(1-a), math.Sqrt(1+a))
}

func sign(a float64) float64 {
	if a == 0 || math.IsNaN(a) {
		return a
	}
	return math.Copysign(1, a)
}
