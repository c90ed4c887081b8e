package refute

import (
	"context"
	"maps"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

var (
	cosine, distance, norms = expr.Leaf(expr.T), expr.Leaf(expr.R), expr.Leaf(expr.S)
	zero, one               = expr.Int(0), expr.Int(1)
)

// A pair gives the cosine T, the distance R and the product of lengths S of two points, as constant formulas.
type pair map[expr.Node]expr.Node

func atCosine(t *big.Rat) pair { return pair{cosine: expr.Rational(t)} }

// between measures two points by x·x, y·y and x·y. The origin is at right angles to every other point.
func between(xx, yy, xy *big.Rat) pair {
	product, squared := new(big.Rat).Mul(xx, yy), new(big.Rat).Add(xx, yy)
	at := pair{cosine: zero, norms: root(product), distance: root(squared.Sub(squared, xy).Sub(squared, xy))}
	if product.Sign() > 0 {
		at[cosine] = expr.Rational(xy).Over(at[norms])
	} else if at[distance] == zero {
		at[cosine] = one
	}
	return at
}

func root(v *big.Rat) expr.Node {
	exact := new(big.Rat).SetFrac(new(big.Int).Sqrt(v.Num()), new(big.Int).Sqrt(v.Denom()))
	if new(big.Rat).Mul(exact, exact).Cmp(v) == 0 {
		return expr.Rational(exact)
	}
	return expr.Unary(expr.Sqrt, expr.Rational(v))
}

func (at pair) balls(prec ball.Prec) expr.BallPoint {
	point := expr.BallPoint{T: ball.Indeterminate(), R: ball.Indeterminate(), S: ball.Indeterminate(), Leaves: map[expr.Node]ball.Ball{}}
	for leaf, n := range at {
		value := expr.ConstantBall(n, prec)
		point.Leaves[leaf] = value
		switch leaf {
		case cosine:
			point.T = value
		case distance:
			point.R = value
		case norms:
			point.S = value
		}
	}
	return point
}

// isAxial reports whether a cosine is 0 or ±1.
func (at pair) isAxial() bool {
	for leaf, n := range at {
		if _, isWhole := n.Int(); leaf.Op() == expr.T && isWhole {
			return true
		}
	}
	return false
}

func (at pair) place(ctx context.Context) *algebra.Place {
	values := map[expr.Node]algebra.End{}
	for variable, value := range at {
		values[variable] = algebra.End{Value: value}
	}
	return placeOf(ctx, values)
}

func placeOf(ctx context.Context, values map[expr.Node]algebra.End) *algebra.Place {
	halfLine := algebra.Interval{Lo: algebra.End{Value: zero}, Hi: algebra.Infinity}
	return algebra.New(ctx, map[expr.Op]algebra.Interval{
		expr.T: algebra.Closed(expr.Int(-1), one), expr.R: halfLine, expr.S: halfLine,
	}).Place(values)
}

// limit encloses the value of f at a removable singularity, and is indeterminate if it finds none.
func (at pair) limit(ctx context.Context, f expr.Node, prec ball.Prec) ball.Ball {
	if value, ok := at.place(ctx).Value(f); ok {
		return expr.ConstantBall(value, prec)
	}
	variables := expr.Variables(f)
	order := []expr.Op{expr.Manhattan, expr.Chi2, expr.R, expr.S, expr.T, expr.Overlap}
	slices.SortStableFunc(variables, func(a, b expr.Node) int { return slices.Index(order, a.Op()) - slices.Index(order, b.Op()) })
	for _, variable := range variables {
		if centre, ok := at[variable]; ok && centre.Op() == expr.Const && variable.Op() != expr.Same {
			others := maps.Clone(at)
			others[variable] = distance
			if v := zonal.SeriesAt(ctx, algebra.Replace(f, others), expr.R, prec, centre.Rat(), 1).Coefficients[0]; v.IsFinite() {
				return v
			}
		}
	}
	if at[cosine] == one && f.IsPlain() && !f.Uses(expr.R, expr.S) {
		return zonal.SeriesAt(ctx, zonal.InAngle(f), expr.Theta, prec, new(big.Rat), 1).Coefficients[0]
	}
	return ball.Indeterminate()
}

// singularity returns "undefined" or "unbounded" if f is certainly so at the pair, and otherwise "".
func (at pair) singularity(ctx context.Context, f expr.Node) string {
	const prec = ball.Prec(128)
	program, point := expr.CompileBall(f, prec), at.balls(prec)
	zonal.SpendOnValues(ctx, program, prec, 3)
	if program.Eval(point).IsFinite() {
		return ""
	}
	steps := program.Steps()
	values := make([]ball.Ball, len(steps))
	for i := range steps {
		switch step := &steps[i]; {
		case step.Op.Arity() > 0 && isOutside(prec, step, values[step.A], values[step.B]):
			return "undefined"
		case !step.Varies:
			values[i] = step.Value
		case step.Op.Arity() == 0:
			value, ok := point.Leaves[step.Node]
			if !ok {
				return ""
			}
			values[i] = value
		default:
			values[i] = step.Apply(prec, values[step.A], values[step.B])
		}
	}
	if at.place(ctx).Diverges(f) {
		return "unbounded"
	}
	return ""
}

// isOutside reports whether the operands certainly lie where the operator has neither a value nor a limit.
func isOutside(prec ball.Prec, step *expr.BallStep, a, b ball.Ball) bool {
	switch step.Op {
	case expr.Sqrt, expr.Log:
		return a.Sign() < 0 || step.Op == expr.Log && a.IsZero() && !step.Varies
	case expr.Asin, expr.Acos:
		return prec.Sub(a.Abs(), ball.Int(1)).Sign() > 0
	case expr.Pow:
		return a.Sign() < 0 && prec.Sin(prec.Mul(prec.Pi(), b)).Sign() != 0
	case expr.Div:
		return b.IsZero() && !step.Node.B().Varies()
	}
	return false
}

// suspectCosines lists the places on the sphere at which a pole or a gap is likeliest: the ends, the zeros of linear operands, and a grid.
func suspectCosines(ctx context.Context, f expr.Node) []*big.Rat {
	cosines := []*big.Rat{big.NewRat(1, 1), big.NewRat(-1, 1), new(big.Rat)}
	for _, n := range expr.Nodes(f) {
		operand := n.A()
		switch n.Op() {
		case expr.Div:
			operand = n.B()
		case expr.Pow, expr.Log:
		default:
			continue
		}
		effort.Spend(ctx, 4*float64(len(expr.Nodes(operand))))
		if degree, ok := zonal.PolynomialDegree(operand); !ok || degree != 1 {
			continue
		}
		if line, _ := expr.Polynomial(operand, cosine); len(line) == 2 {
			t := new(big.Rat).Quo(line[0], line[1])
			if t.Neg(t); t.Num().CmpAbs(t.Denom()) < 0 && !slices.ContainsFunc(cosines, func(u *big.Rat) bool { return u.Cmp(t) == 0 }) {
				cosines = append(cosines, t)
			}
		}
	}
	const steps = 100
	float := meteredFloat(ctx, f)
	for i := 1 - steps; i < steps && len(cosines) < 16; i++ {
		if !number.IsFinite(float(expr.OnSphere(float64(i) / steps))) {
			cosines = append(cosines, big.NewRat(int64(i), steps))
		}
	}
	return cosines
}

// meteredFloat evaluates f in float64, and announces the work of each value.
func meteredFloat(ctx context.Context, f expr.Node) func(expr.Point) float64 {
	float, work := expr.NewFloat(f), floatWork(f)
	return func(at expr.Point) float64 {
		effort.Spend(ctx, work)
		return float.At(at)
	}
}

// floatWork estimates the work of one value in float64.
func floatWork(f expr.Node) float64 {
	work := 1.0
	for _, step := range expr.CompileBall(f, 64).Steps() {
		work += 0.25 + float64(len(step.Series))/16
		if step.Op == expr.Matern {
			work += 10
		}
	}
	return work
}
