package check

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/prove"
	"github.com/mercer-kernels/mercer/check/internal/refute"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/kernel"
)

// The most work for the proof of the main question, for its refutation, and for each side question.
const proofWork, faultWork, asideWork = 9e6, 3.2e7, 3e6

// An inquiry is about one kernel, dimension and radius.
type inquiry struct {
	ctx     context.Context
	k       expr.Node
	dim     int
	radius  *big.Rat
	prover  *prove.Search
	columns *refute.Columns // set if k is not plain
	brief   bool            // every search for a fault is a short one
}

func newInquiry(ctx context.Context, k *kernel.Kernel, opts Options) inquiry {
	ctx = effort.Metered(ctx)
	return inquiry{ctx: ctx, k: expr.Of(k), dim: opts.Dim, radius: number.Decimal(cmp.Or(opts.Radius, 1)), prover: prove.NewSearch(ctx)}
}

// report answers the question, with advice and the verdicts on the other domains.
func (q inquiry) report(domain Domain) (*Report, error) {
	if !q.k.IsPlain() {
		return q.reportOnColumns(domain)
	}
	r := q.answer(domain)
	q.advise(r)
	r.Elsewhere = q.elsewhere(r)
	return r, nil
}

// reportOnColumns answers for a formula with brackets, or with manhattan, chi2, overlap or same.
// One on a single selection of distinct columns is as good as a plain formula in that many dimensions.
func (q inquiry) reportOnColumns(domain Domain) (r *Report, err error) {
	if q.columns, err = refute.NewColumns(q.k, q.dim); err != nil {
		return nil, err
	}
	isSole, isUnscaled := q.columns.Sole(q.k)
	plain := q
	if isSole {
		plain.k, plain.dim, plain.columns = expr.Unselect(q.k), q.columns.Dim(expr.Variables(q.k)[0]), nil
	}
	switch {
	case isUnscaled && (domain != Sphere || plain.dim != 1):
		r, err = plain.report(domain)
	case domain != Space:
		return nil, fmt.Errorf("the kernel can be checked only in all of space: the %s needs t, r, s and theta, on the same two or more columns", domain)
	default:
		if q.columns.Names != nil {
			q.dim = 0 // so that no point is padded
		}
		q.brief = q.brief || isSole
		if r = q.answer(Space); r.Verdict == Undecided && isSole {
			r = plain.answer(Space)
			r.Witness, r.Reason = nil, "in the units of the selection, "+r.Reason
		}
	}
	r.selects = q.columns.Names != nil
	if w := r.Witness; w != nil && len(w.Points[0]) <= len(q.columns.Names) {
		w.Columns = q.columns.Names[:len(w.Points[0])]
	}
	return r, err
}

func (q inquiry) prove(domain Domain, dim int, goal prove.Goal) *prove.Proof {
	if q.columns != nil {
		return q.prover.Across(q.k, q.columns.Dim, goal)
	}
	switch domain {
	case Sphere:
		return q.prover.OnSphere(q.k, dim, q.radius, goal)
	case Ball:
		return q.prover.InSpace(q.k, dim, q.radius, goal)
	}
	return q.prover.InSpace(q.k, dim, nil, goal)
}

// proveWithin also tries the domains that hold the given one, where a formula may have a simpler form.
func (q inquiry) proveWithin(domain Domain, goal prove.Goal, work float64) *prove.Proof {
	order := domains[slices.Index(domains, domain):]
	if q.k.Uses(expr.R, expr.S) {
		order = slices.Clone(order)
		slices.Reverse(order)
	}
	return effort.Within(q.ctx, work, func() (proof *prove.Proof) {
		for i := 0; i < len(order) && proof == nil; i++ {
			proof = q.prove(order[i], q.dim, goal)
		}
		return proof
	})
}

// refute also returns the degree that it looked to.
// For a side question it searches briefly, and builds no witness that it does not need.
func (q inquiry) refute(domain Domain, isAside bool) (*refute.Fault, int) {
	search := refute.NewSearch(q.ctx, q.k, isAside || q.brief)
	search.Bare = isAside
	work := faultWork
	if isAside {
		work = asideWork
	}
	fault := effort.Within(q.ctx, work, func() *refute.Fault {
		switch {
		case q.columns != nil:
			return search.Across(q.columns)
		case domain == Sphere:
			return search.OnSphere(q.dim, q.radius)
		case domain == Ball:
			return search.InSpace(q.dim, q.radius)
		}
		return search.InSpace(q.dim, nil)
	})
	return fault, search.Checked
}

func (q inquiry) answer(domain Domain) *Report {
	r := &Report{Domain: domain}
	if proof := q.proveWithin(domain, prove.Valid, proofWork); proof != nil {
		r.Verdict, r.Reason, r.Proof = Valid, "every Gram matrix is positive semidefinite, by a proof that covers all degrees", proof.Lines()
		return r
	}
	fault, checked := q.refute(domain, false)
	if fault == nil && domain != Sphere && q.columns == nil {
		if smaller, _ := q.refute(Sphere, true); smaller != nil {
			fault = &refute.Fault{Reason: fmt.Sprintf("on the sphere of radius %s, %s", expr.Rational(q.radius), smaller.Reason), IsSingular: smaller.IsSingular}
		}
	}
	if fault == nil {
		r.Verdict, r.Reason, r.CheckedToDegree = Undecided, "no rule proves the kernel valid, and no set of points that was tried refutes it", new(max(checked, 0))
		if checked >= 0 {
			r.Reason = fmt.Sprintf("no rule proves the kernel valid, and no coefficient up to degree %d was found to be negative", checked)
		}
	} else {
		r.Verdict, r.Reason = Invalid, fault.Reason
		if fault.Coefficient != "" {
			r.FirstNegativeDegree, r.Coefficient = new(fault.Degree), fault.Coefficient
		}
		if w := fault.Witness; w != nil {
			r.Witness = &Witness{Points: padded(w.Points, q.dim), Weights: w.Weights, Form: w.Form}
		}
		r.isSingular = fault.IsSingular
		if r.isSingular {
			return r
		}
	}
	r.ConditionallyValid = q.proveWithin(domain, prove.Conditional, asideWork) != nil
	return r
}

// padded fills the points up with zeros to a dimension that is small enough to print.
func padded(points [][]string, dim int) [][]string {
	const most = 16
	for i, x := range points {
		if dim <= most && len(x) < dim {
			points[i] = append(x, slices.Repeat([]string{"0"}, dim-len(x))...)
		}
	}
	return points
}

// elsewhere gives the verdicts on the other domains, with less effort.
func (q inquiry) elsewhere(asked *Report) map[Domain]Verdict {
	verdicts, own := map[Domain]Verdict{}, slices.Index(domains, asked.Domain)
	refutedFrom := math.MaxInt
	for i, domain := range domains {
		switch {
		case i == own:
			if asked.Verdict == Invalid {
				refutedFrom = i
			}
		case i > refutedFrom:
			verdicts[domain] = Invalid
		case i < own && asked.Verdict == Valid, (i < own || asked.Verdict == Valid) && q.proveWithin(domain, prove.Valid, asideWork) != nil:
			verdicts[domain] = Valid
		default:
			verdicts[domain] = Undecided
			if fault, _ := q.refute(domain, true); fault != nil {
				verdicts[domain], refutedFrom = Invalid, i
			}
		}
	}
	return verdicts
}
