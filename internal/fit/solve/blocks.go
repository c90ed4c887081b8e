package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// BlockRows is the most rows that are solved exactly in one piece by default.
	BlockRows = 50_000
	// MostBlocked is the most rows that are solved in blocks.
	MostBlocked = 4 * BlockRows
)

// A Blocked fit is the mean of exact fits to equal random blocks of the rows (Zhang, Duchi and Wainwright, "Divide and
// conquer kernel ridge regression"). The blocks overlap so as to be full, so one more row never makes a fit worse.
type Blocked struct {
	*Solution
	Blocks int
	// HeldOut is from the first block alone, and nil unless it was asked for.
	HeldOut *HeldOut
	// How says how λ was chosen, if it was.
	How string
}

// Blocks solves for distinct rows, in one piece if they are at most size. A λ of 0 is chosen on the first block.
func Blocks(ctx context.Context, k *kernel.Kernel, rows Batch, size int, lambda float64, leaveOut bool, opts Options) (*Blocked, error) {
	n := len(rows.Weights)
	if n <= size {
		return solveBlock(ctx, k, rows, lambda, leaveOut, opts)
	}
	order, count := rand.New(rand.NewPCG(opts.Seed, 7)).Perm(n), (n+size-1)/size
	mean := &Blocked{Blocks: count, Solution: &Solution{
		Coefficients: linalg.Vectors(len(rows.Targets), n), Bias: make([]float64, len(rows.Targets)), Lambda: lambda, Regulariser: math.NaN(),
	}}
	for i := range count {
		own, share := order[i*(n-size)/(count-1):][:size], 1/float64(count)
		b, err := solveBlock(resource.Stage(ctx, float64(i)*share, float64(i+1)*share), k, rows.Select(own), mean.Lambda, leaveOut && i == 0, opts)
		if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
			undefined.Row, undefined.Column = own[undefined.Row], own[undefined.Column]
		}
		if err != nil {
			return nil, err
		}
		for c, alpha := range b.Coefficients {
			for at, row := range own {
				mean.Coefficients[c][row] += share * alpha[at]
			}
			mean.Bias[c] += share * b.Bias[c]
		}
		mean.Lambda, mean.Solver, mean.Residual, mean.How = b.Lambda, b.Solver, max(mean.Residual, b.Residual), cmp.Or(mean.How, b.How)
		if b.HeldOut != nil {
			mean.HeldOut = b.HeldOut
			for at, row := range b.HeldOut.Rows {
				mean.HeldOut.Rows[at] = own[row]
			}
		}
	}
	return mean, nil
}

func solveBlock(ctx context.Context, k *kernel.Kernel, rows Batch, lambda float64, leaveOut bool, opts Options) (*Blocked, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	e, err := NewExact(ctx, k, rows.Rows, rows.Weights, opts)
	b := &Blocked{Blocks: 1}
	if err == nil && lambda == 0 {
		lambda, b.How, err = e.ChooseLambda(ctx, rows.Targets)
	}
	if err != nil {
		return nil, err
	}
	var covered []int
	if leaveOut {
		rows, covered = NewProbes(len(rows.Weights), opts.Seed).With(rows)
	}
	b.Solution, err = Raising(lambda, b.How != "", e.Tolerance, func(lambda float64) (*Solution, error) { return e.solve(ctx, rows.Targets, rows.Probes, lambda) })
	if err == nil && leaveOut {
		b.HeldOut = rows.LeftOut(covered, func(c, i int) float64 { return b.Lambda * b.Coefficients[c][i] / rows.Weights[i] })
		b.DropProbes(rows.Probes)
	}
	return b, err
}

// Raising solves for a λ. One that was chosen is raised until the residual meets a tolerance.
func Raising(lambda float64, chosen bool, tolerance float64, solveFor func(lambda float64) (*Solution, error)) (*Solution, error) {
	const tries = 12
	s, err := solveFor(lambda)
	for i := 0; i < tries && chosen && (IsUnsolved(err) || err == nil && s.Residual > tolerance); i++ {
		lambda *= 10
		s, err = solveFor(lambda)
	}
	return s, err
}

// Describe says what the fit's functions are, given how many rows there are in all.
func (b *Blocked) Describe(size int) string {
	if b.Blocks == 1 {
		return "all rows"
	}
	return fmt.Sprintf("the mean of %d exact fits to %d rows each", b.Blocks, size)
}
