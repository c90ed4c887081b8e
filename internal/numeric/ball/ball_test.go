package ball

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

type function struct {
	name  string
	ball  func(Prec, Ball) Ball
	float func(float64) float64
}

var functions = []function{
	{"exp", Prec.Exp, math.Exp}, {"log", Prec.Log, math.Log}, {"sqrt", Prec.Sqrt, math.Sqrt},
	{"sinh", Prec.Sinh, math.Sinh}, {"cosh", Prec.Cosh, math.Cosh}, {"tanh", Prec.Tanh, math.Tanh},
	{"sin", Prec.Sin, math.Sin}, {"cos", Prec.Cos, math.Cos}, {"erf", Prec.Erf, math.Erf},
	{"asin", Prec.Asin, math.Asin}, {"acos", Prec.Acos, math.Acos}, {"atan", Prec.Atan, math.Atan},
	{"abs", func(_ Prec, a Ball) Ball { return a.Abs() }, math.Abs},
	{"cube", func(p Prec, a Ball) Ball { return p.PowInt(a, 3) }, func(x float64) float64 { return x * x * x }},
	{"x^-4", func(p Prec, a Ball) Ball { return p.Pow(a, Int(-4)) }, func(x float64) float64 { return math.Pow(x, -4) }},
	{"x^2.5", func(p Prec, a Ball) Ball { return p.Pow(a, Float(2.5)) }, func(x float64) float64 { return math.Pow(x, 2.5) }},
	{"x^0.3", func(p Prec, a Ball) Ball { return p.Pow(a, p.Frac(3, 10)) }, func(x float64) float64 { return math.Pow(x, 0.3) }},
	{"max", func(p Prec, a Ball) Ball { return p.Max(a, Float(0.25)) }, func(x float64) float64 { return max(x, 0.25) }},
	{"min", func(p Prec, a Ball) Ball { return p.Min(a, a.Neg()) }, func(x float64) float64 { return min(x, -x) }},
}

func randomNumber(rng *rand.Rand) float64 {
	return math.Ldexp(rng.NormFloat64(), 4-rng.IntN(12)*rng.IntN(6))
}

func TestFunctionsMatchFloat64(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, f := range functions {
		for range 300 {
			x := randomNumber(rng)
			got, want := f.ball(200, Float(x)), f.float(x)
			if math.IsNaN(want) != !got.IsFinite() {
				t.Fatalf("%s(%g) = %v, want %g", f.name, x, got, want)
			}
			if got.IsFinite() && (!(math.Abs(got.Float64()-want) <= 1e-13*math.Abs(want)) || got.Accuracy() < 190) {
				t.Fatalf("%s(%g) = %v, want %g to 190 bits", f.name, x, got, want)
			}
		}
	}
}

func TestBallHoldsTheValueAtEachOfItsPoints(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	const fine Prec = 400
	for _, f := range functions {
		for range 300 {
			mid, rad := randomNumber(rng), math.Abs(randomNumber(rng))*float64(rng.IntN(3))
			got := f.ball(Prec(8+rng.IntN(90)), Float(mid).Widen(MagOf(rad)))
			for _, side := range []float64{-1, 1, rng.Float64()} {
				want := f.ball(fine, fine.Add(Float(mid), Float(side*rad)))
				if !fine.Overlaps(got, want) {
					t.Fatalf("%s(%g ± %g) = %v misses %v", f.name, mid, rad, got, want)
				}
			}
		}
	}
}

func TestArithmeticHoldsTheExactRational(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		p := Prec(4 + rng.IntN(150))
		x, y := big.NewRat(rng.Int64()>>rng.IntN(60), 1+rng.Int64N(999)), big.NewRat(-1-rng.Int64N(999), 1+rng.Int64()>>rng.IntN(60))
		a, b := p.Rat(x), p.Rat(y)
		product := new(big.Rat).Mul(x, y)
		for i, c := range []struct {
			got  Ball
			want *big.Rat
		}{
			{p.Add(a, b), new(big.Rat).Add(x, y)},
			{p.Sub(a, b), new(big.Rat).Sub(x, y)},
			{p.Mul(a, b), product},
			{p.Div(a, b), new(big.Rat).Quo(x, y)},
			{p.Sqrt(p.Mul(a, a)), x},
			{p.Dot([]Ball{a, Int(1)}, []Ball{b, a}), new(big.Rat).Add(product, x)},
		} {
			mid, _ := c.got.BigFloat().Rat(nil)
			rad, _ := c.got.rad.Ball().BigFloat().Rat(nil)
			if mid.Abs(mid.Sub(mid, c.want)).Cmp(rad) > 0 || !c.got.IsFinite() {
				t.Fatalf("operation %d on %v and %v at %d bits: %v misses %v", i, x, y, p, c.got, c.want)
			}
		}
	}
}

func TestExtremeOperandsEndQuickly(t *testing.T) {
	huge, tiny := Int(3).Scale(maxExp-3), Int(3).Scale(3-maxExp)
	operands := []Ball{{}, Int(1), Int(-1), huge, huge.Neg(), tiny, tiny.Neg(), Int(1).Scale(27), Int(-1).Scale(27),
		Indeterminate(), {rad: huge.AbsUpper()}, {rad: tiny.AbsUpper()}, Int(1).Widen(tiny.AbsUpper())}
	const p Prec = 64
	for _, a := range operands {
		for _, f := range functions {
			if got := f.ball(p, a); !a.IsFinite() && got.IsFinite() {
				t.Errorf("%s of the indeterminate ball is %v", f.name, got)
			}
		}
		for _, b := range operands {
			for i, op := range []func(Ball, Ball) Ball{p.Add, p.Mul, p.Div, p.Pow, p.Max, p.Union} {
				if got := op(a, b); got.IsFinite() && (!a.IsFinite() || !b.IsFinite()) {
					t.Errorf("operation %d on %v and %v is %v", i, a, b, got)
				}
			}
		}
	}
}

func Example() {
	const p Prec = 200
	x := p.Exp(p.Mul(p.Pi(), p.Sqrt(Int(163))))
	fmt.Println(x.Text(33))
	fmt.Println(p.Sub(x, Int(262537412640768744)).Sign(), p.Log(Int(-1)).IsFinite())
	// Output:
	// 2.62537412640768743999999999999250e+17
	// -1 false
}

func BenchmarkFunctions(b *testing.B) {
	const p Prec = 192
	x := p.Frac(5, 7)
	all := append(functions[:12:12], function{name: "mul", ball: func(p Prec, a Ball) Ball { return p.Mul(a, a) }},
		function{name: "add", ball: func(p Prec, a Ball) Ball { return p.Add(a, a) }})
	for _, f := range all {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				f.ball(p, x)
			}
		})
	}
}
