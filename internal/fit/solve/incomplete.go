package solve

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// Work is counted in multiply-adds of float32.
const (
	perNanosecond = 70
	perNarrow     = 0.7 // for a multiply-add of 16-bit integers
	perStored     = 12  // for reading an entry of the matrix or of a factor in a step
	perTarget     = 4   // for its two products with a vector
)

// productWork returns that for each entry in a product with some vectors, if so many bytes are spare.
func (e *Exact) productWork(precision gram.Precision, targets int, spare int64) float64 {
	work := perNanosecond * e.matrix.EntryCost(precision)
	if precision == gram.Single {
		kept := min(1, 0.75*float64(spare)/float64(linalg.SymmetricBytes[float32](len(e.weights))))
		work = kept*perStored + (1-kept)*work
	}
	return work + perTarget*float64(targets)
}

// newSchur returns an inverse that iterates on what an incomplete factor leaves of the matrix.
// For a method that takes its own steps, it returns that of the factor.
func newSchur[T linalg.Float](ctx context.Context, r *refinement, m method) (inverse, error) {
	const buildingShare = 0.5
	f, err := newIncomplete[T](resource.Stage(ctx, 0, buildingShare), r.Exact, r.Lambda, len(r.y), m.precision)
	if err != nil {
		return nil, err
	}
	if m.steps > 0 {
		return func(v [][]float64) error { return f.Solve(ctx, v) }, nil
	}
	var kept int64
	if m.precision == gram.Single {
		kept = min(linalg.SymmetricBytes[T](len(r.weights)-f.Rank()), resource.Spare(ctx)*3/4)
	}
	if err := resource.Take(ctx, "keeping kernel values", kept); err != nil {
		return nil, err
	}
	s, iterating := f.Schur(kept), resource.Stage(ctx, buildingShare, 1)
	return func(v [][]float64) error {
		steps, err := s.Solve(ctx, v, m.inner, func(c int, size float64) bool { return r.reached(iterating, c, size*math.Sqrt(r.Lambda)) })
		r.exhausted = steps == m.inner
		return err
	}, nil
}

// newIncomplete returns an incomplete Cholesky factor, which gains whole columns while they
// fit in memory and save more work than they take. The iteration's products have some precision.
func newIncomplete[T linalg.Float](ctx context.Context, e *Exact, lambda float64, targets int, precision gram.Precision) (*linalg.Incomplete[T], error) {
	const width = linalg.StripWidth
	n := len(e.weights)
	// A round gains about as much as the rounding is harmless, and the first, whose residual is smooth, far more.
	harmless := 0.004
	if e.Tolerance > schurGain {
		harmless = 0.05
	}
	f := linalg.NewIncomplete(centredBlocks[T](ctx, e), e.diagonal, neighbours.Noise(lambda, e.weights), harmless)
	size := simd.RoundUp(int(10*math.Sqrt(float64(n))), width)
	for size > width && 4*f.FinishBytes(size) > e.spare(ctx) {
		size -= width
	}
	for best := width; f.Rank() < best && (f.Rank() == 0 || f.StripBytes()+f.FinishBytes(size) <= e.spare(ctx)*7/8); {
		if err := resource.Take(ctx, e.job(), f.StripBytes()); err != nil {
			return nil, err
		}
		if err := f.Extend(ctx); err != nil {
			return nil, err
		}
		p := plan{rows: float64(n), size: float64(size), rank: float64(f.Rank()), coupling: f.Coupling(), digits: -math.Log10(e.Tolerance), multiplyAdd: 1}
		p.entry, p.productEntry = perNanosecond*e.matrix.EntryCost(precision), e.productWork(precision, targets, e.spare(ctx))
		p.factorEntry = perStored + 2*perTarget*float64(targets)
		if f.IsNarrow() {
			p.multiplyAdd = perNarrow
		} else if simd.Size[T]() == 8 {
			p.multiplyAdd = 2
		}
		best = p.bestRank()
		resource.Report(ctx, p.factoring(p.rank)/p.factoring(float64(best)))
	}
	if err := resource.Take(ctx, e.job(), f.FinishBytes(size)); err != nil {
		return nil, err
	}
	return f, f.Finish(ctx, size)
}

// A plan foretells the work of a solution from an incomplete factor that has some rank so far.
type plan struct {
	rows, size, rank float64 // the size is that of a cluster
	coupling, digits float64
	// The work for a multiply-add and a kernel value in the factor, and for an entry of it and of the matrix in a step.
	multiplyAdd, entry, factorEntry, productEntry float64
}

// entries returns the number in a factor of some rank.
func (p *plan) entries(rank float64) float64 {
	rest := p.rows - rank
	return rank*(rest+rank/2) + rest*min(rest, p.size)/2
}

func (p *plan) factoring(rank float64) float64 {
	rest := p.rows - rank
	size := min(rest, p.size)
	products := rank*rank*(rest/2+rank/6) + rest*size*(rank/2+size/6)
	return products*p.multiplyAdd + p.entries(rank)*(p.entry+linalg.StripWidth)
}

// steps returns those of conjugate gradients. The squared correlations of a row with those outside its cluster add up to
// the variance of the preconditioned eigenvalues. The root of the condition number grows in step with it, as measured.
func (p *plan) steps(rank float64) float64 {
	const fall, slope, rounding = 0.8, 2.8, 0.02
	variance := p.coupling * math.Pow(p.rank/rank, fall) * max(0, p.rows-rank-p.size)
	return p.digits / math.Log10(1+2/(rounding+slope*max(0, variance)))
}

func (p *plan) bestRank() int {
	best, least := p.rank, math.Inf(1)
	for rank := p.rank; rank == p.rank || rank < p.rows-p.size+linalg.StripWidth; rank += linalg.StripWidth {
		step := math.Pow(max(0, p.rows-rank), 2)/2*p.productEntry + p.entries(rank)*p.factorEntry
		if work := p.factoring(rank) + p.steps(rank)*step; work < least {
			best, least = rank, work
		}
	}
	return int(min(best, p.rows))
}
