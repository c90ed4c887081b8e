package marginal

import (
	"context"
	"errors"
	"math"
	"math/big"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// A Gradient gathers the derivatives of a log likelihood from those by the entries of its [Covariance].
type Gradient struct {
	// Ratio and LogAmplitude are the derivatives by the noise ratio and by the logarithm of the amplitude.
	Ratio, LogAmplitude float64

	*space
	at     Covariance
	values map[string]float64
	frozen []int
	slopes []float64
}

// AddMatrix takes the derivative by each entry of K on or below the diagonal. The strips hold zeros above it.
func (g *Gradient) AddMatrix(ctx context.Context, sensitivity *linalg.Lower[float64]) error {
	for i, p := range g.params {
		if slices.Contains(g.frozen, i) {
			continue
		}
		err := g.sumTiles(ctx, expr.Bind(p.derivative, g.values), sensitivity, g.slopes[i:i+1], func(sums []float64, values, weights linalg.Matrix[float64], _, _ int) error {
			for i := range values.Rows {
				sums[0] += g.values[p.name] * linalg.Dot(values.Row(i), weights.Row(i))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if g.columns == nil || slices.Contains(g.frozen, len(g.params)) {
		return nil
	}
	slopes, err := g.scaleSlopes(ctx, sensitivity)
	for i, j := range g.columns {
		g.slopes[len(g.params)+i] += slopes[j]
	}
	return err
}

// A tileFunc adds to sums what comes from a tile of a kernel's values and the same tile of the sensitivity.
type tileFunc func(sums []float64, values, sensitivity linalg.Matrix[float64], top, left int) error

// sumTiles adds to total what use finds in each tile of the lower triangle, in a fixed order.
func (g *Gradient) sumTiles(ctx context.Context, tree expr.Node, sensitivity *linalg.Lower[float64], total []float64, use tileFunc) error {
	const width = 256
	ctx, release := resource.Scope(ctx)
	defer release()
	matrix, err := gram.New(ctx, expr.With(g.at.Kernel, tree), g.at.Rows)
	if err != nil {
		return err
	}
	all, sums := kernelmatrix.Span(0, matrix.Len()), make([][]float64, matrix.Len())
	err = sensitivity.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) (err error) {
		var values linalg.Matrix[float64]
		sums[top] = make([]float64, len(total))
		for left := 0; left < strip.Columns && err == nil; left += width {
			right := min(strip.Columns, left+width)
			values.Resize(strip.Rows, right-left)
			if err = gram.Block(ctx, matrix, values.Data, values.Stride, all[top:strip.Columns], all[left:right]); err == nil {
				err = use(sums[top], values, strip.Slice(0, strip.Rows, left, right), top, left)
			}
		}
		return err
	})
	for _, sum := range sums {
		linalg.Axpy(total[:len(sum)], 1, sum)
	}
	return err
}

// nearZero stands in for a length, an angle or a root that is zero in a derivative. Where two rows coincide,
// the terms of a column's slope may have poles, but they are multiplied by zero or cancel.
var nearZero = expr.Rational(big.NewRat(1, 10_000_000))

func awayFromZero(tree expr.Node) expr.Node {
	return expr.Rewrite(tree, func(n expr.Node) expr.Node {
		switch n.Op() {
		case expr.Div:
			if n != expr.Cosine() {
				return n.A().Over(lifted(n.B()))
			}
		case expr.Pow:
			if power, whole := n.B().Int(); !whole || power < 0 {
				return lifted(n.A()).To(n.B())
			}
		case expr.Log:
			return expr.Unary(expr.Log, lifted(n.A()))
		default:
		}
		return n
	})
}

// lifted raises to nearZero each factor of n that is never negative but can be zero.
// A factor is raised alike wherever it stands, so poles that cancel each other still do.
func lifted(n expr.Node) expr.Node {
	switch op := n.Op(); {
	case !n.Varies():
	case op == expr.R, op == expr.S, op == expr.Theta, op == expr.Sqrt, op == expr.Abs, op == expr.Sin && n.A().Op() == expr.Theta:
		return expr.Binary(expr.Max, n, nearZero)
	case op == expr.Mul:
		return lifted(n.A()).Times(lifted(n.B()))
	case op == expr.Pow, op == expr.Div:
		return expr.Binary(op, lifted(n.A()), n.B())
	}
	return n
}

// scaleSlopes returns the derivatives of the log likelihood with respect to the logarithm of each column's scale.
// With u = xⱼ²/‖x‖² and v likewise for y, stretching column j changes k(x, y) at the rate
//
//	2xⱼyⱼ·(k_t + k_c/s) + (xⱼ − yⱼ)²·k_r/r + (u + v)·(s·k_s − c·k_c)
//
// where k_c is the derivative by the cosine c, through which the angle also changes.
func (g *Gradient) scaleSlopes(ctx context.Context, sensitivity *linalg.Lower[float64]) ([]float64, error) {
	x := g.at.Rows
	n, d := x.Len(), x.Columns()
	table := linalg.NewMatrix[float64](n, 1+3*d) // 1, x, x², u
	for i, row := range table.Vectors() {
		point := x.Row(i)
		length := max(floats.Dot(point.Value, point.Value), math.SmallestNonzeroFloat64)
		row[0] = 1
		for at, v := range point.Value {
			j := 1 + point.Column(at)
			row[j], row[d+j], row[2*d+j] = v, v*v, v*v/length
		}
	}
	r, s, theta := expr.Leaf(expr.R), expr.Leaf(expr.S), expr.Leaf(expr.Theta)
	c := expr.Parameter("cosine") // which the derivatives by t and s must not see into
	tree := expr.Substitute(expr.Of(g.at.Kernel), map[expr.Node]expr.Node{expr.Cosine(): c})
	by := func(leaf expr.Node) expr.Node {
		return expr.Substitute(expr.Derivative(tree, leaf), map[expr.Node]expr.Node{c: expr.Cosine()})
	}
	turning := by(c).Minus(by(theta).Over(expr.Unary(expr.Sin, theta)))
	slopes := make([]float64, d)
	var err error
	// Each rate is for a row and its sums over the other rows, weighted by the term and the sensitivity.
	for _, term := range []struct {
		tree    expr.Node
		columns int
		rate    func(own, sums []float64, j int) float64
	}{
		{by(expr.Leaf(expr.T)).Plus(turning.Over(s)), 1 + d, func(own, sums []float64, j int) float64 { return 2 * own[j] * sums[j] }},
		{by(r).Over(r), 1 + 2*d, func(own, sums []float64, j int) float64 { return own[d+j]*sums[0] - 2*own[j]*sums[j] + sums[d+j] }},
		{s.Times(by(s)).Minus(turning.Times(expr.Cosine())), 1 + 3*d, func(own, sums []float64, j int) float64 { return own[2*d+j]*sums[0] + sums[2*d+j] }},
	} {
		if term.tree == expr.Int(0) {
			continue
		}
		err = errors.Join(err, g.sumTiles(ctx, awayFromZero(term.tree), sensitivity, slopes, func(total []float64, values, sensitivity linalg.Matrix[float64], top, left int) error {
			for i, row := range values.Vectors() {
				floats.Mul(row, sensitivity.Row(i))
			}
			sums := linalg.NewMatrix[float64](values.Rows, term.columns)
			err := linalg.Mul(ctx, sums, values, table.Slice(left, left+values.Columns, 0, term.columns))
			for i, row := range sums.Vectors() {
				for j := range total {
					total[j] += term.rate(table.Row(top+i), row, 1+j)
				}
			}
			return err
		}))
	}
	return slopes, err
}
