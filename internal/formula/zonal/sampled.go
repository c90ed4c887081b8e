package zonal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// A Sampled estimates the radial eigenproblems of any kernel on a ball by Nyström's method, in float64.
// The radius of an eigenvalue is a guess, taken from the differences between three grids.
type Sampled struct {
	grids [3]*grid // the finest first
}

// A grid is a product of Gauss rules in the two lengths and in the angle.
type grid struct {
	k              *expr.Float
	radius         float64
	lengths, roots []float64   // the nodes on [0, 1], and the roots of their weights
	angles         []float64   // the nodes in θ
	projections    [][]float64 // for each degree, P_n at the angles times their weights
	operators      []linalg.Matrix[float64]
	height         float64 // the largest |k| met
}

// SampleBall prepares a kernel on the ball of the given radius, shrunk to the unit ball, for degrees up to degree.
func SampleBall(ctx context.Context, k expr.Node, radius *big.Rat, dim, degree int) (*Sampled, error) {
	// The nodes would step over a pole, so look for one on the surface, where t has its whole range.
	if _, err := Expand(ctx, OnSphere(k, radius), dim, 0, Options{Bits: 8}); err != nil {
		return nil, err
	}
	s, program := &Sampled{}, expr.NewFloat(k)
	for i, size := range []int{96, 66, 48} {
		g := &grid{k: program}
		g.radius, _ = radius.Float64()
		if err := g.setLengths(dim, size); err != nil {
			return nil, err
		}
		g.setAngles(dim, degree, 2*size+degree)
		if err := g.fill(ctx); err != nil {
			return nil, err
		}
		s.grids[i] = g
	}
	return s, nil
}

// setLengths finds the Gauss-Jacobi rule for the weight u^(d−1) on [0, 1] (Golub and Welsch).
func (g *grid) setLengths(dim, size int) error {
	jacobi, b := linalg.NewMatrix[float64](size, size), float64(dim-1)
	for i := range size {
		n := float64(i)
		jacobi.Row(i)[i] = (1 + b*b/((2*n+b)*(2*n+b+2))) / 2
		if i > 0 {
			jacobi.Row(i - 1)[i] = n * (n + b) / ((2*n + b) * math.Sqrt((2*n+b)*(2*n+b)-1))
		}
	}
	nodes, vectors, err := linalg.Eigen(jacobi, true)
	if err != nil {
		return err
	}
	g.lengths = nodes
	for i := range size {
		g.roots = append(g.roots, math.Abs(vectors.Row(i)[0])/math.Sqrt(float64(dim)))
	}
	return nil
}

// setAngles spreads a Gauss-Legendre rule over the angles at which sin^(d−2)θ is above 1e-40.
func (g *grid) setAngles(dim, degree, size int) {
	edge := math.Asin(math.Pow(1e-40, 1/float64(dim-2)))
	weights := make([]float64, size)
	g.angles = make([]float64, size)
	quad.Legendre{}.FixedLocations(g.angles, weights, edge, math.Pi-edge)
	for i, theta := range g.angles {
		weights[i] *= math.Pow(math.Sin(theta), float64(dim-2))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	g.projections = [][]float64{weights}
	for n := range degree {
		next, u, v := make([]float64, size), 1.0, 0.0
		if n > 0 {
			u, v = expr.GegenbauerStep(dim, n)
		}
		for i, theta := range g.angles {
			next[i] = u*math.Cos(theta)*g.projections[n][i] + v*g.projections[max(0, n-1)][i]
		}
		g.projections = append(g.projections, next)
	}
}

// profile returns the kernel at each angle between points of the lengths u and v.
func (g *grid) profile(u, v float64) []float64 {
	u, v = u*g.radius, v*g.radius
	values := make([]float64, len(g.angles))
	for i, theta := range g.angles {
		sin := math.Sin(theta / 2)
		cos := 1 - 2*sin*sin
		values[i] = g.k.At(expr.Point{T: u * v * cos, R: math.Sqrt((u-v)*(u-v) + 4*u*v*sin*sin), S: u * v, Theta: theta, Cosine: cos})
	}
	return values
}

func (g *grid) fill(ctx context.Context) error {
	for range g.projections {
		g.operators = append(g.operators, linalg.NewMatrix[float64](len(g.lengths), len(g.lengths)))
	}
	heights := make([]float64, len(g.lengths))
	err := parallel.For(ctx, len(g.lengths), func(i int) error {
		for j, v := range g.lengths[:i+1] {
			values := g.profile(g.lengths[i], v)
			heights[i] = max(heights[i], floats.Norm(values, math.Inf(1)))
			if !(heights[i] < 1e300) {
				return fmt.Errorf("the kernel is undefined or overflows between points of the lengths %.3g and %.3g",
					g.lengths[i]*g.radius, v*g.radius)
			}
			for n, operator := range g.operators {
				operator.Row(j)[i] = g.roots[i] * g.roots[j] * floats.Dot(values, g.projections[n])
			}
		}
		return nil
	})
	g.height = slices.Max(heights)
	return err
}

// Modes is [Radial.Modes]. It stops at the first eigenvalue on whose sign the grids do not agree.
func (s *Sampled) Modes(degree, count int, functions bool) ([]Mode, error) {
	var spectra [3][]float64
	var vectors [3]linalg.Matrix[float64]
	for i, g := range s.grids {
		var err error
		if spectra[i], vectors[i], err = linalg.Eigen(g.operators[degree], functions && i == 0); err != nil {
			return nil, err
		}
	}
	g, values := s.grids[0], spectra[0]
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(math.Abs(values[j]), math.Abs(values[i])) })
	rounding := 0x1p-48 * g.height * floats.Norm(g.projections[degree], 1) * floats.Dot(g.roots, g.roots)
	var modes []Mode
	for _, i := range order[:count] {
		gap := 0.0
		for _, other := range spectra[1:] {
			// Its counterpart is as far from the same end of the spectrum.
			at := i
			if values[i] > 0 {
				at += len(other) - len(values)
			}
			gap = max(gap, math.Abs(values[i]-other[min(max(at, 0), len(other)-1)]))
		}
		m := Mode{Value: ball.Float(values[i]).Widen(ball.MagOf(2*gap + rounding))}
		if degree == 0 && modes == nil && m.Value.Accuracy() < 6 && gap > 1000*rounding {
			return nil, errors.New("the eigenvalues on the ball do not settle: the kernel is too narrow or too rough for its radius")
		}
		if m.Value.Sign() == 0 {
			break
		}
		if functions {
			m.At = g.extension(degree, values[i], vectors[0].Row(i))
		}
		modes = append(modes, m)
	}
	return modes, nil
}

// extension continues an eigenvector to every length, by applying the operator to it.
func (g *grid) extension(degree int, value float64, vector []float64) func(float64) float64 {
	at := func(u float64) float64 {
		sum := 0.0
		for j, v := range g.lengths {
			sum += g.roots[j] * vector[j] * floats.Dot(g.profile(u, v), g.projections[degree])
		}
		return sum / value
	}
	if at(1) < 0 {
		value = -value
	}
	return at
}

// Vanishes is false, as samples prove nothing.
func (*Sampled) Vanishes(int) bool { return false }
