package prove

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// samplePairs returns the variables at each pair of a few points of the region, row by row up to the diagonal.
func (r region) samplePairs() [][]expr.Point {
	var points [][]float64
	isRound := r.shape == geodesic || r.shape == sphere && r.dim > 0
	for i, x := range []float64{0.97, -0.95, 0.8, -0.7, 0.55, -0.4, 0.25, 0.1, -0.05} {
		sin, cos := math.Sincos(float64(i * i))
		switch {
		case isRound && r.dim == 1:
			points = append(points, []float64{math.Copysign(1, x)})
		case isRound && r.dim == 2:
			points = append(points, []float64{cos, sin})
		case isRound:
			points = append(points, []float64{cos * math.Sqrt(1-x*x), sin * math.Sqrt(1-x*x), x})
		case r.radius != missing:
			points = append(points, []float64{x * r.radius.Value()})
		case r.shape == euclidean:
			points = append(points, []float64{3 * x * x * x})
		default:
			points = append(points, []float64{x})
		}
	}
	pairs := make([][]expr.Point, len(points))
	for i, x := range points {
		for _, y := range points[:i+1] {
			at := expr.Between(x, y)
			switch r.shape {
			case euclidean:
				at.T = at.Cosine
			case geodesic:
				at.R = at.Theta
			}
			pairs[i] = append(pairs[i], at)
		}
	}
	return pairs
}

// seemsFalse reports whether a small matrix contradicts a goal by a wide margin. It only saves a search that would fail.
func (p *prover) seemsFalse(n expr.Node, goal Goal) bool {
	const maxNodes, margin = 200, 1e-6
	if p.level == quick || p.shape == across || goal > Conditional || n.Op().Arity() == 0 || len(expr.Nodes(n)) > maxNodes {
		return false
	}
	if p.pairs == nil {
		p.pairs = p.samplePairs()
	}
	f, m := expr.NewFloat(n), linalg.NewMatrix[float64](len(p.pairs), len(p.pairs))
	for i, row := range p.pairs {
		for j, at := range row {
			v := f.AsWritten(at)
			if !(math.Abs(v) <= math.MaxFloat64) {
				return false
			}
			m.Row(i)[j], m.Row(j)[i] = v, v
		}
	}
	matrix := definite.Matrix{Matrix: m, Absolute: margin * (floats.Norm(m.Data, math.Inf(1)) + margin)}
	return !matrix.IsSemidefinite(p.ctx, goal == Conditional)
}
