package onnx

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
)

// A view is the rows of a block and the model's points, in the coordinates that some variables see.
type view struct {
	rows, points value // points is a constant
	count, width int   // of the points
	centre       []float64
	noise        []float64 // how far a coordinate of the rows may differ from mercer's own
	onSphere     bool      // the scaling has put the rows there
}

// project applies a projection to the scaled rows x, in the order of operations that mercer has, so that
// a row of training comes out at no distance from its point.
func (e *exporter) project(g *graph, p *selection.Projection, x value) (projected value, noise []float64) {
	coordinates := e.rows.coordinates
	if p.IsIdentity() {
		for _, c := range coordinates {
			noise = append(noise, c.noise)
		}
		return x, noise
	}
	offsets, sources := p.Affine()
	offsets, sources = slices.Clone(offsets), slices.Clone(sources)
	for j := e.Schema.Columns(); j < len(coordinates); j++ {
		for _, s := range p.Unseen(coordinates[j].past) {
			if s.Input = int32(j); int(s.Output) >= p.Columns() {
				s.Output, offsets = int32(len(offsets)), append(offsets, 0)
			}
			sources = append(sources, s)
		}
	}
	x, noise = warped(g, x, len(coordinates), sources), make([]float64, len(offsets))
	// Layer k holds the k-th source of each output.
	var inputs [][]int
	var factors [][]float64
	depths := make([]int, len(offsets))
	for _, s := range sources {
		k := depths[s.Output]
		if depths[s.Output]++; k == len(inputs) {
			inputs, factors = append(inputs, make([]int, len(offsets))), append(factors, make([]float64, len(offsets)))
		}
		inputs[k][s.Output], factors[k][s.Output] = int(s.Input), s.Factor
		if int(s.Input) < len(coordinates) {
			noise[s.Output] += math.Abs(s.Factor) * coordinates[s.Input].noise
		}
	}
	projected = g.operand(offsets)
	for k := range inputs {
		projected = g.op("Add", projected, g.op("Mul", g.columns(x, inputs[k]), factors[k]))
	}
	return projected, noise
}

// warped adds a column to x, which has so many, for each source with a warp, and makes that its input.
func warped(g *graph, x value, width int, sources []selection.Source) value {
	var inputs []int
	var knots, values [][]float64
	var lowered []float64
	for i, s := range sources {
		if s.Warp != nil {
			sources[i].Input, inputs = int32(width+len(inputs)), append(inputs, int(s.Input))
			knots, values, lowered = append(knots, s.Warp.Knots), append(values, s.Warp.Values), append(lowered, s.Warp.AtZero)
		}
	}
	if inputs == nil {
		return x
	}
	return g.beside(x, g.op("Sub", g.polyline(g.columns(x, inputs), knots, values, true), lowered))
}

func (e *exporter) newView(g *graph, p *selection.Projection, x value) (*view, error) {
	v := &view{count: e.Points.Len(), onSphere: p.IsIdentity() && e.Schema.Scale() == data.ScaleUnit}
	v.rows, v.noise = e.project(g, p, x)
	v.width, v.centre = len(v.noise), make([]float64, len(v.noise))
	if err := e.reserve(g, int64(v.count)*int64(v.width)); err != nil {
		return nil, err
	}
	points := make([]float64, v.count*v.width)
	var widened []float64
	var buffer selection.Buffer
	for i := range v.count {
		row := p.Row(e.Points.RowIn(&widened, i), &buffer)
		for k, number := range row.Value {
			points[i*v.width+row.Column(k)] = number
			v.centre[row.Column(k)] += number / float64(v.count)
		}
	}
	v.points = tensor(g, points, v.count, v.width)
	e.holds(max(v.count, v.width))
	return v, nil
}

// variable returns a leaf of a vector program for each row and point.
func (e *exporter) variable(g *graph, v *view, leaf expr.Node) value {
	switch op := leaf.Op(); {
	case op == expr.T && v.onSphere: // where acos(t) needs t to be exactly 1 for equal rows
		return g.op("Mul", e.cosine(g, v), g.op("Round", v.norms(g)))
	case op == expr.T:
		return products(g, v.rows, v.points)
	case op == expr.R:
		return e.squares(g, v, v.rows, v.points, v.centre)
	case op == expr.S && v.onSphere:
		return g.op("Round", v.norms(g))
	case op == expr.S:
		return v.norms(g)
	case leaf.IsCosine():
		return e.cosine(g, v)
	}
	const allowance = 4 // These tensors are few, and short-lived.
	e.holds(v.count * v.width / allowance)
	rows := g.op("Unsqueeze", v.rows, []int{1})
	if leaf.Op() == expr.Chi2 || leaf.Op() == expr.Overlap {
		e.watch(g, g.op("Sqrt", v.rows))
	}
	if leaf.Op() == expr.Overlap {
		return g.reduce("ReduceSum", g.op("Min", rows, v.points), false)
	}
	differences := g.op("Sub", rows, v.points)
	switch leaf.Op() {
	case expr.Manhattan:
		return g.reduce("ReduceL1", differences, false)
	case expr.Chi2:
		sums := g.op("Max", g.op("Add", rows, v.points), 0x1p-1022)
		return g.reduce("ReduceSum", g.op("Mul", differences, g.op("Div", differences, sums)), false)
	default:
		return g.indicator("LessOrEqual", g.reduce("ReduceMax", g.op("Sub", g.op("Abs", differences), v.noise), false), 0.0)
	}
}

// products returns the dot product of each row of a with each row of b. It avoids MatMul, into which
// ONNX Runtime folds a factor beside it after rounding that to float32.
func products(g *graph, a, b any) value { return g.op("Gemm", a, b, intAttribute("transB", 1)) }

func (v *view) norms(g *graph) value {
	return g.op("Mul", g.reduce("ReduceL2", v.rows, true), g.main.reduce("ReduceL2", v.points, false))
}

// squares returns ‖x−y‖² from a matrix product. Where that has lost its digits, it takes the differences themselves.
func (e *exporter) squares(g *graph, v *view, rows, points value, centre []float64) value {
	const closeness = 0x1p-16
	e.holds(v.count * v.width / 256) // should every pair be close
	x, y := rows, points
	if slices.ContainsFunc(centre, func(c float64) bool { return c != 0 }) {
		x, y = g.op("Sub", rows, centre), g.main.op("Sub", points, centre)
	}
	lengths := g.op("Add", g.reduce("ReduceSumSquare", x, true), g.main.reduce("ReduceSumSquare", y, false))
	expanded := g.op("Sub", lengths, products(g, g.op("Add", x, x), y))
	near := g.op("Reshape", g.op("Less", expanded, g.op("Mul", lengths, closeness)), []int{-1})
	// The first pair always joins them, since ONNX Runtime gives the sums of no rows a wrong shape.
	places := g.op("Gather", g.padded(g.op("NonZero", near)), 0)
	row := g.op("Div", places, v.count)
	differences := g.op("Sub", g.op("Gather", rows, row), g.op("Gather", points, g.op("Sub", places, g.op("Mul", row, v.count))))
	mended := g.op("ScatterElements", g.op("Reshape", expanded, []int{-1}), places, g.reduce("ReduceSumSquare", differences, false))
	return g.op("Reshape", mended, []int{-1, v.count})
}

// cosine comes from the chord between unit vectors. A zero row gets an axis of its own, at right angles to the others.
func (e *exporter) cosine(g *graph, v *view) value {
	unit := func(g *graph, rows value) value {
		lengths := g.reduce("ReduceL2", rows, true)
		isZero := g.indicator("Equal", lengths, 0.0)
		return g.beside(g.op("Div", rows, g.op("Add", lengths, isZero)), isZero)
	}
	chords := e.squares(g, v, unit(g, v.rows), unit(g.main, v.points), nil)
	return g.op("Max", g.op("Sub", 1.0, g.op("Mul", chords, 0.5)), -1.0)
}
