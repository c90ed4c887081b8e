package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// IsExact reports whether the choice of basis comes to every row.
func (c *Corpus) IsExact() bool {
	b := c.Basis
	return c.Survey == nil && b.Select == basis.Uniform && b.Points == nil && (b.All || c.Len <= cmp.Or(b.Size, c.ExactRows))
}

// affordable is about the largest basis whose matrices fit in the budget.
func (c *Corpus) affordable() float64 { return math.Sqrt(float64(c.Resources.Budget()) / 64) }

// defaultSize keeps the sums to about 10¹³ operations.
func (c *Corpus) defaultSize() int {
	const operations, least, round = 1e13, 1000, 100
	size := min(basis.DefaultSize, max(least, math.Sqrt(operations/float64(c.Len))), c.affordable())
	return max(round, int(size)/round*round)
}

// ChooseBasis returns the functions to expand on, or nil for those of all rows.
func (c *Corpus) ChooseBasis(ctx context.Context) (*basis.Basis, error) {
	choice, size := c.Basis, cmp.Or(c.Basis.Size, c.defaultSize())
	if choice.Points != nil {
		points, err := c.Schema.Apply(choice.Points)
		if err != nil {
			return nil, fmt.Errorf("the points of the basis: %w", err)
		}
		if points.Columns() != c.Schema.Columns() {
			return nil, errors.New("the points of the basis have an index or a category that no training row has: leave it out")
		}
		return basis.OnPoints(c.Kernel, points), nil
	}
	if c.IsExact() {
		// Forming the features' sums costs more than factoring K unless they are clearly fewer than the rows.
		return basis.Monomials(ctx, c.Kernel, c.Schema.Columns(), min(c.Len-1, max(500, c.Len/3), int(c.affordable()))), ctx.Err()
	}
	if choice.Select != basis.Eigenfunctions {
		if b := basis.Monomials(ctx, c.Kernel, c.Schema.Columns(), min(size, c.Len)); b != nil {
			return b, nil
		}
	}
	sample := basis.NewSample(choice.Select.Candidates(size), c.Seed)
	if c.Held != nil {
		sample.Add(c.raw, nil)
	} else {
		sample = c.Survey.Sample
	}
	candidates, err := sample.Rows(c.Schema)
	if err != nil {
		return nil, err
	}
	b, err := basis.Select(ctx, c.Kernel, candidates, size, choice.Select, c.Seed, c.Resources)
	switch {
	case err != nil:
		return nil, err
	case choice.Size == 0 && choice.Select == basis.Uniform:
		c.Notef("%d rows are too many for an exact fit by default, so this is an approximation on %s; --basis chooses another", c.Len, c.Describe(b))
	case b.Len() != choice.Size:
		c.Notef("the basis is %s", c.Describe(b))
	}
	return b, nil
}

// Describe says what a basis is, of which nil stands for all rows.
func (c *Corpus) Describe(b *basis.Basis) string {
	switch {
	case b == nil:
		return "all rows"
	case b.Points() == nil && b.Explicit().Harmonics:
		return fmt.Sprintf("%d eigenfunctions up to degree %d", b.Len(), b.Explicit().Degree)
	case b.Points() == nil:
		return fmt.Sprintf("the kernel's explicit features (%d)", b.Len())
	case c.Basis.Points != nil:
		return fmt.Sprintf("%d given points", b.Len())
	case c.Basis.Select == basis.Pivoted:
		return fmt.Sprintf("%d rows chosen by pivoting", b.Len())
	}
	return fmt.Sprintf("%d rows drawn uniformly", b.Len())
}

// Orthonormal returns orthonormal features for a basis, once it has made sure of memory for their moments and some more bytes.
func (c *Corpus) Orthonormal(ctx context.Context, b *basis.Basis, more int64) (solve.Features, error) {
	if err := Reserve(c.Resources, b, 2*solve.MomentsBytes(b.Len()+1)+more); err != nil {
		return solve.Features{}, err
	}
	return solve.Orthonormal(ctx, b, c.Resources)
}

// Reserve returns an error if the work on a basis needs more bytes than the budget.
func Reserve(resources gram.Options, b *basis.Basis, bytes int64) error {
	if budget := resources.Budget(); bytes > budget {
		return fmt.Errorf("a basis of %d functions needs about %d MB, which is over the budget of %d MB: raise --memory, or lower --basis",
			b.Len(), bytes/1e6+1, budget/1e6)
	}
	return nil
}

// Parts returns those of a model that predicts numbers, with coefficients on a basis for each output.
func Parts(k *kernel.Kernel, schema *data.Schema, b *basis.Basis, coefficients [][]float64, bias []float64) model.Parts {
	p := model.Parts{Kernel: k, Schema: schema, Points: b.Points(), Features: b.Explicit(), Bias: bias, Readout: model.Values}
	if p.Points == nil {
		p.Points, _ = data.FromFlat(0, schema.Columns(), nil) // No rows are always a valid shape.
	}
	for output, weights := range coefficients {
		p.Terms = append(p.Terms, gram.Term{Output: output, Weights: weights})
	}
	return p
}

// Figure returns v for a summary, or nil if it is not finite.
func Figure(v float64) *float64 {
	if math.Abs(v) <= math.MaxFloat64 {
		return &v
	}
	return nil
}
