package refute

import (
	"cmp"
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// maxScattered bounds the points of a witness in which every pair needs its own certified value.
const maxScattered = 130

// A Func is a kernel in floating point.
type Func = func(x, y []float64) float64

// gramOf returns the matrix of k on some points. If an entry is not finite, it returns that pair of points too.
func gramOf(k Func, points [][]float64) (m linalg.Matrix[float64], singular [][]float64) {
	m = linalg.NewMatrix[float64](len(points), len(points))
	for i, x := range points {
		for j, y := range slices.Backward(points[:i+1]) {
			v := k(x, y)
			if !number.IsFinite(v) {
				return m, [][]float64{x, y}
			}
			m.Row(i)[j], m.Row(j)[i] = v, v
		}
	}
	return m, nil
}

// negativeDirection returns weights that seem to refute a matrix, or nil.
func negativeDirection(ctx context.Context, m linalg.Matrix[float64]) *definite.Direction {
	// A deep fault makes the better witness.
	var best *definite.Direction
	effort.Spend(ctx, float64(m.Rows*m.Rows)*(0.1+float64(m.Rows)/5000))
	for _, margin := range []float64{1e-14, 1e-9, 1e-5} {
		_, d, _ := definite.Matrix{Matrix: m, Relative: margin}.Search(ctx, false)
		if d == nil || best != nil && len(d.Rows) > 2*len(best.Rows) {
			break
		}
		best = d
	}
	return best
}

// scatter returns normal points whose typical length is scale.
func scatter(rng *rand.Rand, count, dim int, scale float64) [][]float64 {
	points := linalg.Vectors(count, dim)
	for _, x := range points {
		for j := range x {
			x[j] = number.Round(scale*rng.NormFloat64()/math.Sqrt(float64(dim)), 4)
		}
	}
	return points
}

// SphereSamples yields ever larger sets of unit vectors in at most dim dimensions, or in several if dim is 0.
func SphereSamples(dim int, brief bool) iter.Seq[[][]float64] {
	return func(yield func([][]float64) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		counts := []int{24, 64, maxScattered}
		if brief {
			counts = counts[:1]
		}
		for _, count := range counts {
			for _, d := range dimensionsUpTo(dim, 2, 3, 5, 8, 16, 48) {
				points := scatter(rng, count, d, 1)
				for i, x := range points {
					switch angle, z := 2*math.Pi*float64(i), (2*float64(i)+1)/float64(count)-1; {
					case d == 2:
						x[1], x[0] = math.Sincos(angle / float64(count))
					case d == 3: // Fibonacci's spiral
						x[0], x[1], x[2] = math.Sqrt(1-z*z)*math.Cos(angle*math.Phi), math.Sqrt(1-z*z)*math.Sin(angle*math.Phi), z
					case i%2 == 1:
						floats.ScaleTo(x, -1, points[i-1])
					}
					floats.Scale(1/floats.Norm(x, 2), x)
				}
				if !yield(points) {
					return
				}
			}
		}
	}
}

// dimensionsUpTo caps a list of dimensions at dim, unless that is 0.
func dimensionsUpTo(dim int, list ...int) []int {
	for i := range list {
		if dim > 0 {
			list[i] = min(list[i], dim)
		}
	}
	return slices.Compact(list)
}

// lattice returns a cube of points about the origin, those nearest to it first. With an even side it leaves the origin out.
func lattice(dim, side int, spacing float64) [][]float64 {
	coordinates := make([]float64, side)
	for i := range coordinates {
		coordinates[i] = number.Round(number.Round(spacing, 3)*(float64(i)-float64(side-1)/2), 8)
	}
	points := linalg.Vectors(int(math.Pow(float64(side), float64(dim))), dim)
	for i, x := range points {
		for j := range x {
			x[j], i = coordinates[i%side], i/side
		}
	}
	slices.SortStableFunc(points, func(x, y []float64) int { return cmp.Compare(floats.Dot(x, x), floats.Dot(y, y)) })
	return points
}

// A Space is the region that sets of points are drawn from.
type Space struct {
	Dim    int     // 0 for any
	Radius float64 // infinite for all of space
}

// inside yields those of the points that lie in the region, if there are any, and reports whether to go on.
func (s Space) inside(yield func([][]float64) bool, points [][]float64) bool {
	points = slices.DeleteFunc(points, func(x []float64) bool {
		return len(x) > 1 && floats.Norm(x, 2) > s.Radius*(1-1e-12) || math.Abs(x[0]) > s.Radius
	})
	return len(points) == 0 || yield(points)
}

// Small yields a few points on a line and a few off it, at each of many scales.
func (s Space) Small() iter.Seq[[][]float64] {
	return func(yield func([][]float64) bool) {
		rng, start := rand.New(rand.NewPCG(1, 2)), min(1, s.Radius/4)
		for step := range 49 {
			scale := math.Ldexp(start, (step+1)/2*(1-2*(step%2)))
			if !s.inside(yield, lattice(1, 8, scale)) {
				return
			}
			if dims := dimensionsUpTo(s.Dim, 2, 4); step < 24 && !s.inside(yield, scatter(rng, 12, dims[step/2%len(dims)], 2*scale)) {
				return
			}
		}
		if s.inside(yield, lattice(1, 3, min(1, s.Radius))) && s.inside(yield, [][]float64{{min(1, s.Radius)}, {-min(1, s.Radius)}}) && number.IsFinite(s.Radius) {
			s.inside(yield, [][]float64{{s.Radius}, {-s.Radius}})
		}
	}
}

// Large yields lattices and clouds at spacings up to the reach of a kernel.
func (s Space) Large(reach float64, brief bool) iter.Seq[[][]float64] {
	type cube struct{ dim, side int }
	cubes := []cube{{1, 32}, {2, 6}, {2, 11}, {3, 5}, {4, 3}, {1, 128}, {2, 18}, {3, 7}}
	if brief {
		cubes = cubes[:2]
	}
	return func(yield func([][]float64) bool) {
		for _, c := range cubes {
			for step := 0; step < 14 && (c.dim <= s.Dim || s.Dim == 0); step++ {
				if !s.inside(yield, lattice(c.dim, c.side, min(2*reach, s.Radius)*math.Exp2(-float64(step)/3))) {
					return
				}
			}
		}
		if !brief {
			s.Clouds(reach, dimensionsUpTo(s.Dim, 2, 3, 6, 16)...)(yield)
		}
	}
}

// Clouds yields scattered points in each of some dimensions, at sizes up to the reach of a kernel.
func (s Space) Clouds(reach float64, dims ...int) iter.Seq[[][]float64] {
	return func(yield func([][]float64) bool) {
		rng := rand.New(rand.NewPCG(1, 3))
		for _, dim := range dims {
			for step := range 5 {
				if !s.inside(yield, scatter(rng, 80, dim, math.Ldexp(min(2*reach, s.Radius), -step))) {
					return
				}
			}
		}
	}
}

// Reach returns the distance beyond which k has all but died away, or a few units if it does not.
func (s Space) Reach(k Func) float64 {
	reach := 0.0
	for e := -30; e <= 30; e++ {
		x, y := []float64{math.Ldexp(0.75, e)}, []float64{math.Ldexp(-0.25, e)}
		if math.Abs(k(x, y)) > 0.02*math.Sqrt(k(x, x)*k(y, y)) {
			reach = math.Ldexp(1, e)
		}
	}
	if reach == 0 || reach == 1<<30 {
		reach = 2
	}
	return min(reach, s.Radius)
}
