package marginal

import (
	"context"
	"math/big"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Gradient gathers the derivatives of a log likelihood from those by the entries of its [Covariance].
// Its methods use all threads, and must not be called concurrently.
type Gradient struct {
	// Ratio and LogAmplitude are the derivatives by the noise ratio and by the logarithm of the amplitude.
	Ratio, LogAmplitude float64

	o      *objective
	point  []float64
	slopes []float64
	rates  []*rate
}

// A rate is a derivative of the kernel: by the logarithm of a parameter, or by a quantity on a selection.
type rate struct {
	kernel *kernel.Kernel

	coordinate int // of a parameter
	value      float64
	stretch    *stretch
}

// newGradient returns one that adds to some slopes, and spends no work on frozen coordinates.
func (o *objective) newGradient(point []float64, frozen []int, slopes []float64) (*Gradient, error) {
	g := &Gradient{o: o, point: point, slopes: slopes}
	values, tree := o.values(point), o.mapped(o.tree, point)
	for i, p := range o.params {
		if !slices.Contains(frozen, i) && p.low < point[i] && point[i] < p.high {
			if o.groups != nil {
				p.derivative = derivative(tree, p.name)
			}
			g.rates = append(g.rates, &rate{kernel: expr.With(o.kernel, expr.Bind(p.derivative, values)), coordinate: i, value: values[p.name]})
		}
	}
	for _, group := range o.groups {
		if slices.Contains(frozen, group.fields[0].scale) {
			continue
		}
		for _, q := range group.quantities {
			st, err := o.stretch(group, q.op, point)
			if err != nil {
				return g, err
			}
			g.rates = append(g.rates, &rate{kernel: o.at(q.rate, point), stretch: st})
		}
	}
	return g, nil
}

func (g *Gradient) finish() {
	for _, r := range g.rates {
		if r.stretch != nil {
			r.stretch.addSlopes(g.slopes, g.point)
		}
	}
}

// AddMatrix takes the derivative by each entry of K on or below the diagonal. The strips hold zeros above it.
func (g *Gradient) AddMatrix(ctx context.Context, sensitivity *linalg.Lower[float64]) error {
	for _, r := range g.rates {
		if err := g.addRate(ctx, r, sensitivity); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gradient) addRate(ctx context.Context, r *rate, sensitivity *linalg.Lower[float64]) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	matrix, err := gram.New(ctx, r.kernel, g.o.rows.Rows)
	if err != nil {
		return err
	}
	all := kernelmatrix.Span(0, matrix.Len())
	values := func(tile *linalg.Matrix[float64], weights linalg.Matrix[float64], top, left int) error {
		tile.Resize(weights.Rows, weights.Columns)
		return gram.Block(ctx, matrix, tile.Data, tile.Stride, all[top:][:tile.Rows], all[left:][:tile.Columns])
	}
	if r.stretch != nil {
		return r.stretch.addMatrix(ctx, sensitivity, values)
	}
	sum, err := sumTiles(ctx, sensitivity, 1, func(sum []float64, tile *linalg.Matrix[float64], weights linalg.Matrix[float64], top, left int) error {
		err := values(tile, weights, top, left)
		for i := range tile.Rows {
			sum[0] += linalg.Dot(tile.Row(i), weights.Row(i))
		}
		return err
	})
	g.slopes[r.coordinate] += r.value * sum[0]
	return err
}

// AddPairs takes the derivative w[k] by the entry of K for the rows i[k] and j[k], which stands for both triangles.
// The function entries gives any kernel's values at those pairs.
func (g *Gradient) AddPairs(ctx context.Context, i, j []int32, w []float64, entries func(*kernel.Kernel) ([]float64, error)) error {
	for _, r := range g.rates {
		values, err := entries(r.kernel)
		if err != nil {
			return err
		}
		if r.stretch == nil {
			g.slopes[r.coordinate] += r.value * linalg.Dot(values, w)
			continue
		}
		floats.Mul(values, w)
		if err := r.stretch.addPairs(ctx, i, j, values); err != nil {
			return err
		}
	}
	return nil
}

// sumTiles returns the total of what use adds to some sums for each tile of a lower triangle. The order of the
// additions is fixed. Each call has a scratch matrix, and the calls for one band of rows are on one thread.
func sumTiles(ctx context.Context, l *linalg.Lower[float64], size int,
	use func(sums []float64, scratch *linalg.Matrix[float64], tile linalg.Matrix[float64], top, left int) error,
) ([]float64, error) {
	const width = 256
	sums := make([][]float64, l.Len())
	err := l.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) (err error) {
		scratch := tiles.Get().(*linalg.Matrix[float64])
		defer tiles.Put(scratch)
		sums[top] = make([]float64, size)
		for left := 0; left < strip.Columns && err == nil; left += width {
			err = use(sums[top], scratch, strip.Slice(0, strip.Rows, left, min(strip.Columns, left+width)), top, left)
		}
		return err
	})
	total := make([]float64, size)
	for _, sum := range sums {
		floats.Add(total[:len(sum)], sum)
	}
	return total, err
}

var tiles = sync.Pool{New: func() any { return new(linalg.Matrix[float64]) }}

// derivative returns that of a tree by a parameter.
func derivative(tree expr.Node, name string) expr.Node {
	d := expr.Derivative(tree, expr.Parameter(name))
	if !mentions(d, name) { // It is a term of the kernel, and has that term's values.
		return d
	}
	return awayFromZero(d)
}

// nearZero stands in for a length, an angle or a root that is zero in a derivative. Where two rows coincide,
// the terms of a column's slope may have poles, but they are multiplied by zero or cancel.
var nearZero = expr.Rational(big.NewRat(1, 10_000_000))

func awayFromZero(tree expr.Node) expr.Node {
	return expr.Rewrite(tree, func(n expr.Node) expr.Node {
		switch n.Op() {
		case expr.Div:
			if !n.IsCosine() {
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
	case op == expr.R, op == expr.Manhattan, op == expr.Chi2, op == expr.S, op == expr.Theta, op == expr.Sqrt, op == expr.Abs, op == expr.Sin && n.A().Op() == expr.Theta:
		return expr.Binary(expr.Max, n, nearZero)
	case op == expr.Mul:
		return lifted(n.A()).Times(lifted(n.B()))
	case op == expr.Pow, op == expr.Div:
		return expr.Binary(op, lifted(n.A()), n.B())
	}
	return n
}
