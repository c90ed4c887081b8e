package ridge

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/model"
)

// fitOnBasis iterates if that is faster, and otherwise gathers the sums.
func (t *training) fitOnBasis(ctx context.Context, b *functions.Basis) (*model.Model, error) {
	var probes solve.Probes
	if t.hasIntervals() {
		probes = solve.NewProbes(t.Len, t.Seed)
	}
	s, covered, err := t.iterate(ctx, b, probes)
	if s == nil && (err == nil || gram.IsUndefined(err)) { // The sums name the right row.
		var solutions []*solve.Solution
		if solutions, covered, err = t.sum(ctx, b, []float64{t.opts.Lambda}, probes); err == nil {
			s = solutions[0]
		}
	}
	var intervals *fitted.Intervals
	if err == nil && probes.Count > 0 {
		intervals, err = intervalsOnBasis(ctx, b, s, covered)
		s.DropProbes(probes.Count)
	}
	if err != nil {
		return nil, err
	}
	parts, err := t.form.parts(s, t.Len)
	parts.Intervals = intervals
	return newModel(parts, err)
}

// iterate returns nil unless the rows are in memory and iterating on them pays. It also returns the rows that the probes cover.
func (t *training) iterate(ctx context.Context, b *functions.Basis, probes solve.Probes) (*solve.Solution, solve.Batch, error) {
	if t.Rows == nil || t.opts.Lambda == 0 {
		return nil, solve.Batch{}, nil
	}
	rows, _, err := t.collect(ctx, t.Len)
	if err != nil {
		return nil, rows, err
	}
	rows, covered := probes.With(rows)
	t.form.basis, t.form.Basis = b, t.Describe(b)
	s, err := solve.Sketched(ctx, b, rows, t.opts.Lambda, t.solverOptions())
	return s, rows.Select(covered), err
}

// sum returns a solution for each λ from one pass over the rows, and the rows that the probes cover.
func (t *training) sum(ctx context.Context, b *functions.Basis, lambdas []float64, probes solve.Probes) (_ []*solve.Solution, covered solve.Batch, _ error) {
	sums, err := newSums(ctx, t.form, t.Problem, b, slices.Min(lambdas), probes.Count)
	if err != nil {
		return nil, covered, err
	}
	var parts []solve.Batch
	err = t.Each(ctx, func(ctx context.Context, b prepare.Batch) error {
		rows, err := t.form.encode(b)
		if err != nil {
			return err
		}
		rows, own := probes.With(rows)
		if own != nil {
			parts = append(parts, rows.Select(own))
		}
		return sums.add(ctx, b.Raw, rows)
	}, t.targets...)
	if err != nil {
		return nil, covered, err
	}
	solutions, err := sums.solve(ctx, lambdas)
	return solutions, solve.Concat(parts), err
}

// intervalsOnBasis takes a solution and some rows that both have the probes.
func intervalsOnBasis(ctx context.Context, b *functions.Basis, s *solve.Solution, rows solve.Batch) (*fitted.Intervals, error) {
	const chunk = 192
	n := len(rows.Weights)
	if n == 0 {
		return nil, nil
	}
	var values linalg.Matrix[float64]
	fitted := linalg.Vectors(len(s.Bias), n)
	for from := 0; from < n; from += chunk {
		to := min(n, from+chunk)
		values.Resize(to-from, b.Len())
		if err := b.Evaluate(ctx, values.Data, values.Stride, rows.Rows.Slice(from, to), 0); err != nil {
			return nil, err
		}
		values.AddProducts(linalg.Parts(fitted, from, to), s.Coefficients)
	}
	// A row that is a point would keep its own function when it is left out, which no new row has.
	others := kernelmatrix.Span(0, n)
	if b.Points() != nil {
		keys, points := dataset.RowsOf(rows.Rows).Keys(0), slices.Sorted(slices.Values(dataset.RowsOf(b.Points()).Keys(0)))
		isPoint := func(i int) bool {
			_, found := slices.BinarySearch(points, keys[i])
			return found
		}
		if rest := slices.DeleteFunc(slices.Clone(others), isPoint); 10*len(rest) >= n {
			others = rest
		}
	}
	return newIntervals(rows, rows.LeftOut(others, func(c, i int) float64 { return rows.Targets[c][i] - fitted[c][i] - s.Bias[c] })), nil
}
