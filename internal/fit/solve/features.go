package solve

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// basisJitter is the share by which the diagonal of the kernel matrix of a basis is raised. It is part of the problem
// that is solved, and keeps the solution from depending on the rounding of points that all but span each other.
const basisJitter = 1e-10

// Features are the functions of a basis, or combinations of them that are orthonormal in the kernel's space.
type Features struct {
	*functions.Basis
	// Factor is nil, or the Cholesky factor L of the points' kernel matrix. The features are then L⁻¹k(z, x).
	Factor *linalg.Lower[float64]
	// Jitter was added to that matrix's diagonal, which it is a share JitterShare of.
	Jitter      []float64
	JitterShare float64
}

// jittered returns the kernel matrix of the points of a basis, with what it added to the diagonal.
func jittered(ctx context.Context, b *functions.Basis, share float64) (*linalg.Lower[float64], []float64, error) {
	l, err := kernelmatrix.Of(ctx, b.Kernel(), b.Points())
	if err != nil {
		return nil, nil, err
	}
	added := l.Diagonal()
	floor := max(floats.Sum(added)/float64(b.Len()), 0x1p-900)
	for i, v := range added {
		added[i] = share * max(v, floor/1000)
	}
	l.AddDiagonal(1, added)
	return l, added, nil
}

// Take debits some bytes for the work on a basis.
func Take(ctx context.Context, b *functions.Basis, bytes int64) error {
	return resource.Take(ctx, fmt.Sprintf("a basis of %d functions", b.Len()), bytes)
}

// Orthonormal returns features whose inner product approximates the kernel from below.
func Orthonormal(ctx context.Context, b *functions.Basis) (f Features, err error) {
	f = Features{Basis: b}
	if b.Points() == nil {
		return f, nil
	}
	if err := Take(ctx, b, linalg.LowerBytes[float64](b.Len())); err != nil {
		return f, err
	}
	f.JitterShare, err = linalg.Jitter(basisJitter, 1e-4, func(share float64) (err error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		if f.Factor, f.Jitter, err = jittered(ctx, b, share); err != nil {
			return err
		}
		return f.Factor.Cholesky(ctx)
	})
	if linalg.IsIndefinite(err) {
		err = fmt.Errorf("kernel %s is not valid on the points of the basis, as %w: check it, or fit on all rows", b.Kernel(), err)
	}
	return f, err
}

// NeedsOrthonormal reports whether the normal equations of a basis's own functions would lose the solution to rounding.
// They square the condition of the basis, and orthonormal features avoid that for twice the work. The rows have
// some total weight, and a λ of 0 is yet to be chosen.
//
// With rᵢ the eigenvalues of the points' kernel matrix, rounding moves the fit by about ε√n·Σ sᵢ/(sᵢ + λrᵢ)²
// of the target's spread, where sᵢ is the rows' scatter along each eigenvector. The sum is at most Σ 1/(4λrᵢ).
func NeedsOrthonormal(ctx context.Context, b *functions.Basis, weight, lambda float64) (bool, error) {
	const probes, harmless = 4, 1e-6
	if b.Points() == nil {
		return false, nil
	}
	size := stat.Mean(kernelmatrix.Diagonal(b.Kernel(), b.Points()), nil)
	rounding := 0x1p-53 * math.Sqrt(weight) * size * size
	ctx, release := resource.Scope(ctx)
	defer release()
	f, err := Orthonormal(ctx, b)
	if linalg.IsIndefinite(err) { // There are no such features, but the normal equations may still have a solution.
		return false, nil
	} else if err != nil {
		return false, err
	}
	// Hutchinson's estimate of Σ 1/rᵢ.
	rng, v := rand.New(rand.NewPCG(0, 6)), linalg.NewMatrix[float64](probes, b.Len())
	for i := range v.Data {
		v.Data[i] = rng.NormFloat64()
	}
	err = f.Factor.Forward(ctx, v.Vectors())
	inverses := floats.Dot(v.Data, v.Data) / probes
	return rounding*inverses > 4*harmless*max(lambda, 1/inverses), err
}

// NewFeatures returns the functions of a basis, or if asked to, orthonormal features.
func NewFeatures(ctx context.Context, b *functions.Basis, orthonormal bool) (Features, error) {
	if orthonormal {
		return Orthonormal(ctx, b)
	}
	return Features{Basis: b}, nil
}

// Expand turns weights on the features into coefficients on the basis, in place.
func (f Features) Expand(ctx context.Context, weights [][]float64) error {
	if f.Factor == nil {
		return nil
	}
	return f.Factor.Backward(ctx, weights)
}

// transform turns each row of values of the basis's functions into values of the features, in place.
func (f Features) transform(ctx context.Context, values linalg.Matrix[float64]) error {
	if f.Factor == nil {
		return nil
	}
	return f.Factor.ForwardRows(ctx, values)
}
