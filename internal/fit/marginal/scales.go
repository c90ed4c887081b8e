package marginal

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// scaleRows is the most rows that scales are learned on for another learner.
const scaleRows = 2000

// LearnScales settles a problem on the scales or the rotation that its scaling asks for, and on the widths that its kernel
// leaves free. They are those of a Gaussian process on a sample of the rows. Classes are regressed as 0 and 1.
func LearnScales(ctx context.Context, p *prepare.Problem, targets []data.Target, classes bool) (*Result, error) {
	opts := Options{Likelihood: Exact, Rows: scaleRows, DropCopies: true, Classes: classes, advisory: true}
	if classes {
		opts.Likelihood = indicators
	}
	r, err := Learn(resource.Quiet(ctx), p, targets, opts)
	if err != nil {
		return nil, err
	}
	return r, r.Settle(ctx, p)
}

// indicators is the likelihood of a regression on each class's indicator. One serves for two classes, and a hundred for more.
func indicators(ctx context.Context, rows Sample) (Likelihood, error) {
	members := byClass(rows.Targets[0])
	if len(members) == 2 {
		members = members[1:]
	}
	rows.Targets = linalg.Vectors(min(len(members), 100), rows.Rows.Len())
	for c, y := range rows.Targets {
		for _, i := range members[c] {
			y[i] = 1
		}
	}
	return Exact(ctx, rows)
}
