package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// IsExact reports whether the choice of basis comes to every row.
func (p *Problem) IsExact() bool {
	b := p.Basis
	return p.Survey == nil && b.Select == basis.Uniform && b.Points == nil && (b.All || p.Len <= cmp.Or(b.Size, p.ExactRows, p.Len))
}

// defaultSize keeps the sums to about 10¹³ operations.
func (p *Problem) defaultSize() int {
	const operations, least, round = 1e13, 1000, 100
	return int(min(functions.DefaultSize, max(least, math.Sqrt(operations/float64(p.Len))))) / round * round
}

// ChooseBasis returns the functions to expand on, or nil for those of all rows.
func (p *Problem) ChooseBasis(ctx context.Context) (b *functions.Basis, err error) {
	choice, size, columns := p.Basis, cmp.Or(p.Basis.Size, p.defaultSize()), p.Schema.Columns()
	switch {
	case choice.Select == basis.Neighbours:
		return nil, errors.New("nearest neighbours serve only ridge and Gaussian process regression, fitted in one piece: choose another basis")
	case choice.Points != nil:
		points, err := p.Schema.Apply(choice.Points)
		if err != nil {
			return nil, fmt.Errorf("the points of the basis: %w", err)
		}
		if points.Columns() != columns {
			return nil, errors.New("the points of the basis have an index or a category that no training row has: leave it out")
		}
		return functions.OnPoints(p.Kernel, points), nil
	case p.IsExact():
		// Forming the features' sums costs more than factoring K unless they are clearly fewer than the rows.
		return functions.Monomials(ctx, p.Kernel, columns, min(p.Len-1, max(500, p.Len/3))), ctx.Err()
	case choice.Select == basis.Eigenfunctions:
		b, err = functions.Harmonics(ctx, p.Kernel, columns, size)
	default:
		if b := functions.Monomials(ctx, p.Kernel, columns, min(size, p.Len)); b != nil {
			return b, nil
		}
		b, err = p.inducingPoints(ctx, p.Kernel, size)
	}
	switch {
	case err != nil:
		return nil, err
	case choice.Size == 0 && choice.Select == basis.Uniform:
		p.NoteChoice(ctx, p.Describe(b))
	case b.Len() != choice.Size:
		resource.Notef(ctx, "the basis is %s", p.Describe(b))
	}
	return b, nil
}

// inducingPoints returns the functions of some distinct rows.
func (p *Problem) inducingPoints(ctx context.Context, k *kernel.Kernel, size int) (_ *functions.Basis, err error) {
	drawn := size
	if p.Basis.Select == basis.Pivoted {
		drawn *= functions.Oversampling
	}
	var rows *data.Rows
	if p.Survey != nil {
		rows, err = p.Survey.Sample.Rows(p.Schema)
	} else {
		sample := functions.NewSample(drawn, p.Seed)
		sample.Add(p.raw, nil)
		rows, err = sample.Rows(p.Schema)
	}
	if err != nil {
		return nil, err
	}
	rows = rows.Select(kernelmatrix.Span(0, min(rows.Len(), drawn)))
	if err := resource.Take(ctx, fmt.Sprintf("a basis of %d rows", rows.Len()), 2*rows.Bytes()); err != nil { // with their packed copy
		return nil, err
	}
	if p.Basis.Select == basis.Pivoted {
		return functions.Pivoted(ctx, k, rows, size, p.Seed)
	}
	return functions.OnPoints(k, rows), nil
}

// Describe says what a basis is, of which nil stands for all rows.
func (p *Problem) Describe(b *functions.Basis) string {
	switch {
	case b == nil:
		return "all rows"
	case b.Points() == nil && b.Explicit().Harmonics:
		return fmt.Sprintf("%d eigenfunctions up to degree %d", b.Len(), b.Explicit().Degree)
	case b.Points() == nil:
		return fmt.Sprintf("the kernel's explicit features (%d)", b.Len())
	case p.Basis.Points != nil:
		return fmt.Sprintf("%d given points", b.Len())
	case p.Basis.Select == basis.Pivoted:
		return fmt.Sprintf("%d rows chosen by pivoting", b.Len())
	}
	return fmt.Sprintf("%d rows drawn uniformly", b.Len())
}

// Parts returns those of a model that predicts numbers, with coefficients on a basis for each output.
func Parts(k *kernel.Kernel, schema *data.Schema, b *functions.Basis, coefficients [][]float64, bias []float64) fitted.Parts {
	p := fitted.Parts{Kernel: k, Schema: schema, Points: b.Points(), Features: b.Explicit(), Bias: bias, Readout: fitted.Values}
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

// CheckBasis returns an error if a choice contradicts itself.
func CheckBasis(c basis.Choice) error {
	switch {
	case c.Size < 0 || c.Size > functions.MaxSize:
		return fmt.Errorf("the basis has %d functions, but must have 1 to %d", c.Size, functions.MaxSize)
	case c.Points != nil && (c.Points.Len() == 0 || c.Points.Len() > functions.MaxSize):
		return fmt.Errorf("the basis has %d points, but must have 1 to %d", c.Points.Len(), functions.MaxSize)
	case c.Select == basis.Neighbours && c.Size > neighbours.MaxNearest:
		return fmt.Errorf("a row can have 1 to %d neighbours, and not %d", neighbours.MaxNearest, c.Size)
	case c.Select > basis.Neighbours:
		return fmt.Errorf("there is no selection %d", c.Select)
	case c.All && (c.Size > 0 || c.Points != nil), c.Size > 0 && c.Points != nil:
		return errors.New("the basis is all rows, a number of them, or given points: choose one")
	case c.Select != basis.Uniform && (c.All || c.Points != nil):
		return errors.New("pivoting, eigenfunctions and neighbours find a basis of a given size, and do not go with all rows or given points")
	}
	return nil
}
