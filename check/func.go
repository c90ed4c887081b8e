package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/check/internal/refute"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// Func samples an opaque kernel on lines, lattices and clouds of points at many scales. It can refute
// and never prove, so its verdict is [Invalid] or [Undecided]. The options must give a dimension,
// and their domain is by default all of space. It calls k up to a few million times, on one goroutine.
//
// As nothing is known of how k rounds, a fault counts only above 1e-5 of the values.
func Func(ctx context.Context, k func(x, y []float64) float64, opts Options) (*Report, error) {
	const margin = 1e-5
	switch err := opts.check(); {
	case k == nil:
		return nil, errNoKernel
	case err != nil:
		return nil, err
	case opts.Dim == 0:
		return nil, errors.New("a function is sampled in one dimension: set Dim to the length of its vectors")
	}
	r := &Report{Verdict: Invalid, Domain: cmp.Or(opts.Domain, Space), Dim: opts.Dim, Radius: cmp.Or(opts.Radius, 1)}
	sets := 0
	for sample := range r.samples(k) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		points := linalg.Vectors(len(sample), r.Dim)
		for i, x := range sample {
			for j, v := range x {
				points[i][(j+sets)%r.Dim] = v // each set takes other axes
			}
			if r.Domain == Sphere {
				floats.Scale(r.Radius, points[i])
			}
		}
		m, ok := evaluate(k, points)
		if !ok {
			continue
		}
		sets++
		matrix := definite.Matrix{Matrix: m, Relative: margin, Absolute: margin * 1e-6 * floats.Norm(m.Data, math.Inf(1))}
		if i, j, ok := matrix.Symmetrise(); !ok {
			r.Reason = fmt.Sprintf("the function is not symmetric: k(x,y) is %v and k(y,x) is %v", m.Row(i)[j], m.Row(j)[i])
			r.Witness = &Witness{Points: [][]string{shortest(points[i]), shortest(points[j])}}
			return r, nil
		}
		if _, d, _ := matrix.Search(ctx, false); d != nil {
			r.Witness = witnessOn(d)
			for _, row := range d.Rows {
				r.Witness.Points = append(r.Witness.Points, shortest(points[row]))
			}
			r.Witness.Rows, r.Reason = nil, fmt.Sprintf("weights on %d points give c'Kc = %s", len(d.Rows), r.Witness.Form)
			return r, nil
		}
	}
	if sets == 0 {
		return nil, errors.New("the function is not finite on any set of points that was tried: choose another domain")
	}
	r.Verdict, r.Reason = Undecided, fmt.Sprintf("%d sets of points show no fault, and sampling proves nothing", sets)
	return r, ctx.Err()
}

// samples yields sets of points in the report's domain, which may have too few coordinates. Those for a sphere are unit vectors.
func (r *Report) samples(k refute.Func) iter.Seq[[][]float64] {
	if r.Domain == Sphere {
		return refute.SphereSamples(r.Dim, false)
	}
	space := refute.Space{Dim: r.Dim, Radius: math.Inf(1)}
	if r.Domain == Ball {
		space.Radius = r.Radius
	}
	reach := space.Reach(func(x, y []float64) float64 {
		padded := linalg.Vectors(2, r.Dim)
		padded[0][0], padded[1][0] = x[0], y[0]
		return k(padded[0], padded[1])
	})
	return func(yield func([][]float64) bool) {
		for points := range space.Small() {
			if !yield(points) {
				return
			}
		}
		for points := range space.Large(reach, false) {
			if !yield(points) {
				return
			}
		}
		space.Clouds(reach, r.Dim)(yield)
	}
}

// evaluate fills both triangles, and reports false at a value that overflows or is undefined.
func evaluate(k refute.Func, points [][]float64) (linalg.Matrix[float64], bool) {
	m := linalg.NewMatrix[float64](len(points), len(points))
	for i, x := range points {
		for j, y := range points {
			if m.Row(i)[j] = k(x, y); !(math.Abs(m.Row(i)[j]) <= math.MaxFloat64) {
				return m, false
			}
		}
	}
	return m, true
}
