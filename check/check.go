// Package check tells whether a kernel satisfies Mercer's condition: whether every Gram matrix
// that it gives is positive semidefinite.
//
// [Kernel] answers for a formula on a sphere, a ball or all of space. [Valid] rests on a proof for
// all degrees, [Invalid] on a number that is certified in ball arithmetic, and anything else is
// [Undecided]. [Require] is the same for a program's own tests. [Rows] and [Matrix] examine one Gram
// matrix, and [Func] samples a Go function. The file docs/check.md lists the rules and the limits.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/kernel"
)

// maxDim bounds the dimension that can be asked about.
const maxDim = 100_000

// A Domain is a set that the points come from.
type Domain string

// The domains. Each holds the one before it, so a kernel that is valid on one is valid on those before.
const (
	Sphere Domain = "sphere"
	Ball   Domain = "ball"
	Space  Domain = "space"
)

var domains = []Domain{Sphere, Ball, Space}

// Options say where a kernel is to be valid. The zero value asks about every dimension at once.
type Options struct {
	// Domain is by default the sphere for a formula in t and theta alone, with no brackets, and otherwise all of space.
	Domain Domain
	Dim    int     // the number of coordinates of a point, those that selections name included; 0 means any
	Radius float64 // of the sphere and the ball; 0 means 1
}

func (o Options) check() error {
	switch {
	case o.Domain != "" && !slices.Contains(domains, o.Domain):
		return fmt.Errorf("there is no domain %q: choose sphere, ball or space", string(o.Domain))
	case o.Dim < 0 || o.Dim > maxDim:
		return fmt.Errorf("the dimension is %d, but must be from 1 to %d: leave it out to ask about all at once", o.Dim, maxDim)
	case o.Dim == 1 && o.Domain == Sphere:
		return errors.New("a sphere needs a dimension of at least 2: for points on a line, choose the domain ball or space")
	case o.Radius != 0 && !(o.Radius >= 1e-100 && o.Radius <= 1e100):
		return fmt.Errorf("the radius is %v, but must be from 1e-100 to 1e100", o.Radius)
	}
	return nil
}

// Kernel proves or refutes Mercer's condition for a formula. Its work is capped at a few seconds,
// by counting and not by the clock, so the report does not depend on the machine.
func Kernel(ctx context.Context, k *kernel.Kernel, opts Options) (*Report, error) {
	if err := errors.Join(opts.check(), checkFormula(k)); err != nil {
		return nil, err
	}
	q := newInquiry(ctx, k, opts)
	if opts.Domain == "" {
		opts.Domain = Sphere
		if q.k.Uses(expr.R, expr.S) || !q.k.IsPlain() || opts.Dim == 1 {
			opts.Domain = Space
		}
	}
	report, err := q.report(opts.Domain)
	if err != nil {
		return nil, err
	}
	report.Kernel, report.Dim, report.Radius = k.String(), opts.Dim, cmp.Or(opts.Radius, 1)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

// checkFormula returns an error unless k is a formula whose parameters all have values.
func checkFormula(k *kernel.Kernel) error {
	switch {
	case k == nil:
		return errNoKernel
	case expr.Of(k).Uses(expr.Precomputed):
		return errors.New("a precomputed kernel has no formula: check its matrix")
	}
	return lang.CheckBound(k)
}

var errNoKernel = errors.New("there is no kernel to check")

// Require takes a [testing.TB], and ends its test unless the formula is proved valid, and says why not.
func Require(t interface {
	Helper()
	Fatalf(format string, args ...any)
}, formula string, opts Options) {
	t.Helper()
	k, err := kernel.Parse(formula)
	if err == nil {
		var report *Report
		if report, err = Kernel(context.Background(), k, opts); err == nil && report.Verdict != Valid {
			err = errors.New(report.String())
		}
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
}
