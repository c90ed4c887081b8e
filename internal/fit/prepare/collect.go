package prepare

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// MostCollected is the most rows that the default holds for neighbours: a few million narrow ones.
// It does not depend on the memory budget, so a stream gives the model that its rows in memory would.
func (p *Problem) MostCollected() int {
	const values, besides = 1 << 25, 8
	return values / (p.Schema.Columns() + besides)
}

// Collect debits and returns a uniform sample of the rows, in their order, or all of them if they are no more than size.
// Rows in memory have the given targets, and those of a stream their own if any is given.
func (p *Problem) Collect(ctx context.Context, size int, targets ...data.Target) (Batch, error) {
	if p.Rows != nil && p.Len <= size {
		return p.Whole(targets...)
	}
	var raw []*data.Rows
	var weights []float64
	picked := make([][]data.Target, len(targets))
	rng, wanted, left := rand.New(rand.NewPCG(p.Seed, 8)), min(size, p.Len), p.Len
	job := fmt.Sprintf("holding %d rows", wanted)
	err := p.Each(resource.Quiet(ctx), func(ctx context.Context, b Batch) error {
		taken := []int{}
		for i, w := range b.Weights {
			if left > 0 && rng.IntN(left) < wanted {
				taken, weights, wanted = append(taken, i), append(weights, w), wanted-1
			}
			left--
		}
		rows := b.Raw.Select(taken)
		raw = append(raw, rows)
		for c, y := range b.Targets {
			picked[c] = append(picked[c], y.Select(taken))
		}
		return resource.Take(ctx, job, 2*rows.Bytes()+16*int64(len(taken))*int64(1+len(targets)))
	}, targets...)
	if err != nil {
		return Batch{}, err
	}
	joined := make([]data.Target, len(targets))
	for c, parts := range picked {
		joined[c] = join(parts)
	}
	b, err := NewBatch(p.Schema, data.Concat(raw...), joined, weights)
	if err == nil && b.Scaled.Columns() != p.Schema.Columns() {
		err = errors.New("a later pass over the data has columns that the first lacked")
	}
	return b, err
}

// join returns the targets of several batches as one.
func join(parts []data.Target) data.Target {
	if len(parts) == 1 {
		return parts[0]
	}
	var numbers []float64
	for _, part := range parts {
		values, err := part.Values()
		if err != nil {
			var labels []string
			for _, part := range parts {
				for i := range part.Len() {
					labels = append(labels, part.Label(i))
				}
			}
			return data.Labels(labels)
		}
		numbers = append(numbers, values...)
	}
	return data.Numbers(numbers)
}

// IsOpen reports whether the choice of basis is left to the learner.
func (p *Problem) IsOpen() bool { return p.Basis == basis.Choice{} }

// Lossless returns the default basis under a kernel if a fit on it with λ is as good as the exact one, and otherwise nil.
// The rows are a uniform sample.
func (p *Problem) Lossless(ctx context.Context, k *kernel.Kernel, rows solve.Batch, lambda float64) (*functions.Basis, error) {
	const tried = 400
	if b := functions.Monomials(ctx, k, p.Schema.Columns(), min(p.defaultSize(), p.Len)); b != nil {
		return b, nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	b, err := p.inducingPoints(ctx, k, p.defaultSize())
	if err != nil {
		return nil, err
	}
	spaced := make([]int, min(tried, len(rows.Weights)))
	for i := range spaced {
		spaced[i] = i * len(rows.Weights) / len(spaced)
	}
	if spans, err := solve.Spans(ctx, b, rows.Select(spaced), lambda); !spans {
		return nil, err
	}
	return b, nil
}

// NoteChoice says which approximation the default came to.
func (p *Problem) NoteChoice(ctx context.Context, basis string) {
	resource.Notef(ctx, "%d rows are too many for an exact fit by default, so this is an approximation on %s", p.Len, basis)
}

// Among adds to the name of an approximation that it has only some of the rows, if so.
func (p *Problem) Among(basis string, rows int) string {
	if rows < p.Len {
		return fmt.Sprintf("%s, among %d rows drawn uniformly", basis, rows)
	}
	return basis
}
