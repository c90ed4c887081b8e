package marginal

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A quantity is one way in which a selection's map changes the kernel.
type quantity struct {
	op   expr.Op
	rate expr.Node
}

// quantities returns the rates G at which a tree changes when the rows x of a selection become z = Ax. The derivative by A is
// A times the sum, over t, r and s, of
//
//	t:  G·(xyᵀ + yxᵀ)                  with G = k_t + k_c/s
//	r:  G·(x − y)(x − y)ᵀ              with G = k_r/r
//	s:  G·(xxᵀ/‖Ax‖² + yyᵀ/‖Ay‖²)      with G = s·k_s − c·k_c
//
// where k_c is the derivative by the cosine c, through which the angle also changes. The other
// variables are sums of the first degree in each column, and their G is the plain derivative.
func quantities(tree expr.Node, on expr.Selection) (list []quantity) {
	leaf := func(op expr.Op) expr.Node { return expr.Variable(op, on) }
	r, s, theta := leaf(expr.R), leaf(expr.S), leaf(expr.Theta)
	// The cosine and the square of r stand for themselves, and the other derivatives do not see into them.
	cosine, square, c, q := leaf(expr.T).Over(s), r.To(expr.Int(2)), expr.Parameter("the cosine"), expr.Parameter("the square")
	tree = expr.Substitute(tree, map[expr.Node]expr.Node{cosine: c, square: q})
	by := func(leaf expr.Node) expr.Node {
		return expr.Substitute(expr.Derivative(tree, leaf), map[expr.Node]expr.Node{c: cosine, q: square})
	}
	turning := by(c).Minus(by(theta).Over(expr.Unary(expr.Sin, theta)))
	radial := awayFromZero(by(r).Over(r).Plus(expr.Int(2).Times(by(q))))
	if slices.ContainsFunc(expr.Nodes(radial), func(n expr.Node) bool { return n == nearZero }) {
		radial = radial.Times(expr.Unary(expr.Sign, r)) // Equal rows add nothing, but a pole's rounding would.
	}
	if radial != expr.Int(0) {
		list = append(list, quantity{expr.R, radial})
	}
	for _, q := range []quantity{
		{expr.T, by(leaf(expr.T)).Plus(turning.Over(s))}, {expr.S, s.Times(by(s)).Minus(turning.Times(cosine))},
		{expr.Manhattan, by(leaf(expr.Manhattan))}, {expr.Chi2, by(leaf(expr.Chi2))}, {expr.Overlap, by(leaf(expr.Overlap))},
	} {
		if q.rate != expr.Int(0) {
			list = append(list, quantity{q.op, awayFromZero(q.rate)})
		}
	}
	return list
}

// isQuadratic reports whether a quantity is unchanged by a rotation of its columns.
func isQuadratic(op expr.Op) bool { return op == expr.T || op == expr.R || op == expr.S }

// A stretch gathers the derivatives by the map of one selection.
type stretch struct {
	*group
	op expr.Op
	x  linalg.Matrix[float64] // the rows before the map
	// The symmetric part of xᵀu is the sum of the outer products in [quantities].
	u linalg.Matrix[float64]
	// sums has, for each column, the weighted sum of its terms in the variables that are sums over columns.
	sums    []float64
	squares []float64 // ‖Ax‖², for s
}

func newStretch(op expr.Op, x *data.Rows) *stretch {
	st := &stretch{op: op, x: linalg.NewMatrix[float64](x.Len(), x.Columns()), u: linalg.NewMatrix[float64](x.Len(), x.Columns()), sums: make([]float64, x.Columns())}
	var buffer []float64
	for i := range x.Len() {
		row, dense := x.RowIn(&buffer, i), st.x.Row(i)
		for at, v := range row.Value {
			dense[row.Column(at)] = v
		}
	}
	return st
}

// stretch returns an empty one for a quantity on a group.
func (o *objective) stretch(g *group, op expr.Op, point []float64) (*stretch, error) {
	project := func(on expr.Selection) (*data.Rows, error) {
		p, err := selection.Of(o.kernel, expr.Bind(expr.Variable(op, on), o.values(point)))
		if err != nil {
			return nil, err
		}
		return p.Rows(o.rows.Rows)
	}
	x, err := project(g.mapped(make([]float64, len(point))))
	if err != nil {
		return nil, err
	}
	st := newStretch(op, x)
	st.group = g
	if op == expr.S {
		x, err = project(g.mapped(point))
		for i := 0; err == nil && i < x.Len(); i++ {
			st.squares = append(st.squares, floats.Dot(x.Row(i).Value, x.Row(i).Value))
		}
	}
	return st, err
}

// outer returns an entry of the sum of the outer products.
func (st *stretch) outer(a, b int) (sum float64) {
	for i := range st.x.Rows {
		x, u := st.x.Row(i), st.u.Row(i)
		sum += x[a]*u[b] + x[b]*u[a]
	}
	return sum / 2
}

// addMatrix adds the pairs of a lower triangle, each times its value of the rate.
func (st *stretch) addMatrix(ctx context.Context, weights *linalg.Lower[float64],
	rate func(tile *linalg.Matrix[float64], like linalg.Matrix[float64], top, left int) error,
) error {
	n, d, op := st.x.Rows, st.x.Columns, st.op
	size, products, columns := n, linalg.Matrix[float64]{}, linalg.Matrix[float64]{}
	if isQuadratic(op) {
		products = linalg.NewMatrix[float64](n, d)
	} else {
		size, columns = d, linalg.NewMatrix[float64](d, simd.RoundUp(n, simd.Block))
		linalg.Transpose(columns, 1, st.x)
	}
	sums, err := sumTiles(ctx, weights, size, func(sums []float64, scratch *linalg.Matrix[float64], tile linalg.Matrix[float64], top, left int) error {
		if err := rate(scratch, tile, top, left); err != nil {
			return err
		}
		for i := range tile.Rows {
			floats.Mul(scratch.Row(i), tile.Row(i))
		}
		tile = *scratch
		if !isQuadratic(op) {
			addColumnSums(op, sums, columns, tile, top, left)
			return nil
		}
		for i := range tile.Rows {
			sums[top+i] += floats.Sum(tile.Row(i))
			linalg.Axpy(sums[left:][:tile.Columns], 1, tile.Row(i))
		}
		return linalg.Mul(ctx, products.Band(top, top+tile.Rows), tile, st.x.Band(left, left+tile.Columns))
	})
	if !isQuadratic(op) {
		floats.Add(st.sums, sums)
		return err
	}
	for i, degree := range sums {
		own, other := st.shares(i)
		floats.AddScaled(st.u.Row(i), own*degree, st.x.Row(i))
		floats.AddScaled(st.u.Row(i), 2*other, products.Row(i))
	}
	return err
}

// shares returns the factors of xxᵀ and of xyᵀ in a quantity's outer product, for the row x.
func (st *stretch) shares(row int) (own, other float64) {
	switch st.op {
	case expr.T:
		return 0, 1
	case expr.R:
		return 1, -1
	default:
		return 1 / max(st.squares[row], 0x1p-900), 0
	}
}

// addColumnSums adds to each column's sum its terms in a tile of weighted pairs. The rows are given as padded columns.
func addColumnSums(op expr.Op, sums []float64, columns, tile linalg.Matrix[float64], top, left int) {
	routines := simd.For[float64](simd.Best())
	maps := &routines.Maps
	var affine [4]float64
	if op == expr.Manhattan {
		whole := tile.Columns &^ (simd.Block - 1)
		for j := 0; j < len(sums) && whole > 0; j++ {
			sums[j] += routines.WeightedDistances(tile.Data, tile.Stride, columns.Row(j)[top:][:tile.Rows], columns.Row(j)[left:][:whole])
		}
		tile, left = tile.Slice(0, tile.Rows, whole, tile.Columns), left+whole
	}
	buffer := linalg.NewMatrix[float64](2, simd.RoundUp(tile.Columns, simd.Block))
	terms, spare := buffer.Row(0), buffer.Row(1)
	for i := 0; i < tile.Rows && tile.Columns > 0; i++ {
		for j := range sums {
			x, y := columns.Row(j)[top+i], columns.Row(j)[left:]
			switch op {
			case expr.Manhattan:
				affine = [4]float64{1, -x, 0, 1}
				maps[simd.CopySign](terms, y, y, &affine, nil, 0)
			case expr.Overlap:
				affine = [4]float64{1, 0, 0, x}
				maps[simd.Min](terms, y, y, &affine, nil, 0)
			default:
				affine = [4]float64{1, -x, 1, x + 0x1p-900}
				maps[simd.Div](spare, y, y, &affine, nil, 0)
				affine = [4]float64{1, -x, 1, 0}
				maps[simd.Mul](terms, y, spare, &affine, nil, 0)
			}
			sums[j] += linalg.Dot(tile.Row(i), terms)
		}
	}
}

// addPairs adds a list of weighted pairs. Each task takes one column, so no two write to one place.
func (st *stretch) addPairs(ctx context.Context, first, second []int32, weights []float64) error {
	n, op := st.x.Rows, st.op
	own, other := make([]float64, n), 0.0
	for i := 0; i < n && isQuadratic(op); i++ {
		own[i], other = st.shares(i)
	}
	return parallel.For(ctx, st.x.Columns, func(c int) error {
		x, u, sum := make([]float64, n), make([]float64, n), 0.0
		for i := range x {
			x[i] = st.x.Row(i)[c]
		}
		for k, w := range weights {
			i, j := first[k], second[k]
			switch a, b := x[i], x[j]; op {
			case expr.Manhattan:
				sum += w * math.Abs(a-b)
			case expr.Overlap:
				sum += w * min(a, b)
			case expr.Chi2:
				sum += w * (a - b) * (a - b) / (a + b + 0x1p-900)
			default:
				u[i] += w * (own[i]*a + other*b)
				u[j] += w * (own[j]*b + other*a)
			}
		}
		st.sums[c] += sum
		for i, v := range u {
			st.u.Row(i)[c] += v
		}
		return nil
	})
}

// addSlopes adds the derivatives by the scales and the shears.
func (st *stretch) addSlopes(slopes, point []float64) {
	for _, f := range st.fields {
		scale := math.Exp(point[f.scale])
		for j := f.from; j < f.to; j++ {
			slopes[f.scale] += scale * st.sums[j]
			if f.shears == nil {
				slopes[f.scale] += scale * scale * st.outer(j, j)
			}
		}
	}
	outer := linalg.Vectors(len(st.turning), len(st.turning))
	for a, f := range st.turning {
		for b, g := range st.turning[:a+1] {
			outer[a][b] = st.outer(f.from, g.from)
			outer[b][a] = outer[a][b]
		}
	}
	for a, row := range st.rotation(point) {
		f := st.turning[a]
		for b, shear := range f.shears {
			slope := floats.Dot(row, outer[b]) // by the entry of A
			slopes[f.scale] += slope * row[b]
			if a != b {
				slopes[shear] += slope * math.Exp(point[f.scale])
			}
		}
	}
}
