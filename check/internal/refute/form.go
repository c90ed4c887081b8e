package refute

import (
	"context"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// smallestBits bounds the faults that get a witness: 2^-440 of c′c is about 1e-132.
const smallestBits = 440

// A tally sums c′Kc over classes of pairs that share a kernel value, which it encloses once for each class.
type tally struct {
	prec    ball.Prec
	weights []*big.Int
	unit    *big.Int // the weights' denominator
	index   map[string]int
	totals  []*big.Int
	values  []ball.Ball
	product big.Int
}

func newTally(prec ball.Prec, weights []*big.Rat) *tally {
	whole, unit := integers(weights)
	return &tally{prec: prec, weights: whole[0], unit: unit, index: map[string]int{}}
}

// add counts the pair i ≥ j and its mirror image. It reports false if the value is not finite.
func (t *tally) add(i, j int, key []byte, value func() ball.Ball) bool {
	class, seen := t.index[string(key)]
	if !seen {
		class, t.index[string(key)] = len(t.values), len(t.values)
		t.totals, t.values = append(t.totals, new(big.Int)), append(t.values, value())
	}
	if t.product.Mul(t.weights[i], t.weights[j]); i != j {
		t.product.Lsh(&t.product, 1)
	}
	t.totals[class].Add(t.totals[class], &t.product)
	return t.values[class].IsFinite()
}

func (t *tally) sum() ball.Ball {
	totals := make([]ball.Ball, len(t.totals))
	for i, total := range t.totals {
		totals[i] = ball.Dyadic(total, 0)
	}
	return t.prec.Div(t.prec.Dot(totals, t.values), t.prec.PowInt(ball.Dyadic(t.unit, 0), 2))
}

func appendKey(key []byte, v *big.Int) []byte {
	key = append(key, byte(v.Sign()+1), byte(len(v.Bits())), byte(len(v.Bits())>>8))
	for _, word := range v.Bits() {
		for shift := 0; shift < 64; shift += 8 {
			key = append(key, byte(uint64(word)>>shift))
		}
	}
	return key
}

// Form encloses c′Kc for the kernel k at exact points.
func Form(ctx context.Context, k expr.Node, view View, weights []*big.Rat, prec ball.Prec) ball.Ball {
	zonal.SpendOnSimplifying(ctx, k)
	f, measures := algebra.Polar(expr.Simplify(k)), measuresOf(k, view)
	program, t := expr.CompileBall(f, prec), newTally(prec, weights)
	var key []byte
	for i := range weights {
		for _, m := range measures {
			m.spend(ctx, i, i+1)
		}
		for j := range i + 1 {
			key = key[:0]
			for _, m := range measures {
				key = m.appendKey(key, i, j)
			}
			if !t.add(i, j, key, func() ball.Ball { return valueAt(ctx, program, f, pairAt(measures, i, j), prec) }) {
				return ball.Indeterminate()
			}
		}
	}
	return t.sum()
}

// spendOnProducts announces the work of some dot products with x.
func spendOnProducts(ctx context.Context, x []*big.Int, count int) {
	work := 1 + float64(len(x))/32
	for _, v := range x {
		work += 0.4 * math.Abs(float64(v.Sign()))
	}
	effort.Spend(ctx, float64(count)*work)
}

func valueAt(ctx context.Context, program *expr.BallProgram, f expr.Node, at pair, prec ball.Prec) ball.Ball {
	zonal.SpendOnValues(ctx, program, prec, 1)
	effort.Spend(ctx, 50*float64(len(at)))
	// Each root of a number that is zero only in exact arithmetic loses half of the bits.
	v := program.Eval(at.balls(prec))
	if v.IsFinite() && (v.Accuracy() > float64(prec)-40 || !at.isAxial()) {
		return v
	}
	if exact := at.limit(ctx, f, prec); exact.Radius().Less(v.Radius()) {
		return exact
	}
	return v
}

// FormOnSphere encloses c′Kc for a function f of the cosine, at the directions of exact points that are not zero.
// Pairs whose cosines agree to the given number of bits share one enclosure.
func FormOnSphere(ctx context.Context, f expr.Node, points [][]*big.Rat, weights []*big.Rat, bits int) ball.Ball {
	const guard = 24
	prec := ball.Prec(bits + 64)
	program, t := expr.CompileBall(f, prec), newTally(prec, weights)
	exact, _ := integers(points...)
	var product, scratch big.Int
	lengths, fixed := make([]*big.Int, len(exact)), make([][]*big.Int, len(exact))
	for i, x := range exact {
		lengths[i] = dot(new(big.Int), &scratch, x, x)
		length := prec.Sqrt(ball.Dyadic(lengths[i], 0))
		for _, v := range x {
			fixed[i] = append(fixed[i], prec.Div(ball.Dyadic(v, 0), length).Fixed(bits+guard))
		}
	}
	// Each fixed coordinate is off by under 2 units, so in fewer than 2^40 dimensions a cosine is off by under 2^-bits with its rounding.
	rounding := new(big.Int).Lsh(big.NewInt(1), uint(bits+2*guard-1))
	var key []byte
	var exactly big.Int
	for i := range exact {
		spendOnProducts(ctx, exact[i], i+1)
		for j := range i + 1 {
			dot(&product, &scratch, fixed[i], fixed[j]).Add(&product, rounding).Rsh(&product, uint(bits+2*guard))
			// A kernel may be steep or singular at 0 and ±1, so those count as exact where they are.
			isExact := false
			if product.Sign() == 0 {
				isExact = dot(&exactly, &scratch, exact[i], exact[j]).Sign() == 0
			} else if product.BitLen() > bits {
				dot(&exactly, &scratch, exact[i], exact[j])
				isExact = exactly.Mul(&exactly, &exactly).Cmp(scratch.Mul(lengths[i], lengths[j])) == 0
			}
			key = appendKey(key[:0], &product)
			if isExact {
				key = append(key, 0)
			}
			ok := t.add(i, j, key, func() ball.Ball {
				if isExact {
					return valueAt(ctx, program, f, atCosine(big.NewRat(int64(product.Sign()), 1)), prec)
				}
				zonal.SpendOnValues(ctx, program, prec, 1)
				return program.Eval(expr.BallPoint{T: ball.Dyadic(new(big.Int).Set(&product), -bits).Widen(ball.Pow2(-bits))})
			})
			if !ok {
				return ball.Indeterminate()
			}
		}
	}
	return t.sum()
}

// certified returns the witness with its form filled in, or nil unless that is negative and of a size worth checking.
func (w *Witness) certified(form func(points [][]*big.Rat, weights []*big.Rat) ball.Ball) *Witness {
	points, weights, squared := make([][]*big.Rat, len(w.Points)), parseAll(w.Weights), new(big.Rat)
	for i, point := range w.Points {
		points[i] = parseAll(point)
		squared.Add(squared, new(big.Rat).Mul(weights[i], weights[i]))
	}
	value := form(points, weights)
	if value.Sign() >= 0 || value.Accuracy() < 2 || value.AbsLower().Log2()-ball.Prec(32).Rat(squared).AbsUpper().Log2() < -smallestBits {
		return nil
	}
	w.Form = known(value)
	return w
}
