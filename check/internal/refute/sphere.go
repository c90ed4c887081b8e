package refute

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A stage is a degree to look up to, and the work that it may take.
type stage struct {
	degree int
	work   float64
}

var (
	briefStages  = []stage{{4, 1e5}, {16, 1e5}}
	taylorStages = []stage{{16, 1e5}, {96, 6e5}, {400, 2e6}}
	sphereStages = []stage{{4, 3e5}, {12, 1e6}, {40, 2e6}, {100, 4e6}, {256, 5e6}, {800, 6e6}}
)

// A negative is the first negative coefficient that a search met.
type negative struct {
	degree  int
	value   ball.Ball
	isFirst bool // those before it were all resolved
}

// scan looks for a negative coefficient of a function of the cosine: Gegenbauer's in a dimension, or Taylor's if that is 0.
// It also returns the highest degree up to which there is none.
func (s *Search) scan(f expr.Node, dim int, stages []stage) (*negative, int) {
	if degree, ok := zonal.PolynomialDegree(f); ok && (degree <= 256 || degree <= 2048 && len(stages) > len(briefStages)) {
		stages = append(slices.Clone(stages), stage{degree, 5e6})
	}
	checked := -1
	for _, st := range stages {
		if st.degree <= checked {
			continue
		}
		b, reached := s.coefficients(f, dim, st, 1)
		if n := slices.IndexFunc(b, func(c ball.Ball) bool { return c.Sign() < 0 }); n >= 0 {
			found := &negative{n, b[n], max(reached, checked+1) >= n}
			if b[n].Accuracy() < 12 && !s.brief {
				if finer, _ := s.coefficients(f, dim, stage{n, st.work / 2}, 12); len(finer) > n && finer[n].Accuracy() > b[n].Accuracy() {
					found.value = finer[n]
				}
			}
			return found, n - 1
		}
		checked = max(checked, reached-1)
		if reached == 0 && st.degree > briefStages[0].degree {
			break
		}
	}
	return nil, checked
}

// coefficients also returns how many of the leading ones have a sign or are negligible.
func (s *Search) coefficients(f expr.Node, dim int, st stage, bits int) (b []ball.Ball, reached int) {
	reached = effort.Within(s.ctx, attemptWork, func() int {
		b, reached = s.expand(f, dim, st, bits)
		return reached
	})
	return b, reached
}

func (s *Search) expand(f expr.Node, dim int, st stage, bits int) ([]ball.Ball, int) {
	const maxRetried = 96
	opts := zonal.Options{Bits: bits, Work: st.work}
	if dim == 0 {
		a, err := zonal.Taylor(s.ctx, f, st.degree, opts)
		if errors.Is(err, zonal.ErrExhausted) && st.degree <= maxRetried { // the work may have gone into coefficients that are zero
			a = zonal.SeriesAt(s.ctx, f, expr.T, ball.Prec(256+4*st.degree), new(big.Rat), st.degree+1).Coefficients
			a = slices.DeleteFunc(a, func(c ball.Ball) bool { return !c.IsFinite() })
		}
		return a, len(a)
	}
	x, err := zonal.Expand(s.ctx, f, dim, st.degree, opts)
	if err != nil {
		return nil, 0
	}
	if doubted := slices.IndexFunc(x.Estimates, func(b ball.Ball) bool { return b.Sign() < 0 }); doubted >= 0 {
		s.doubted = &negative{degree: doubted, value: x.Estimates[doubted]}
		return x.B, min(x.Reached, doubted)
	}
	return x.B, x.Reached
}

func (s *Search) stages(dim int) []stage {
	switch {
	case s.brief:
		return briefStages
	case dim == 0:
		return taylorStages
	}
	return sphereStages
}

// describe names a coefficient and gives its value.
func (n *negative) describe(dim int) string {
	if dim == 0 {
		return fmt.Sprintf("the Taylor coefficient a_%d is %s", n.degree, known(n.value))
	}
	return fmt.Sprintf("the Gegenbauer coefficient b_%d in dimension %d is %s", n.degree, dim, known(n.value))
}

func (n *negative) fault(dim int) *Fault {
	f := &Fault{Reason: n.describe(dim), Degree: n.degree, Coefficient: known(n.value)}
	if !n.isFirst {
		f.Reason += ", and the sign of an earlier one is not known"
	}
	return f
}

// OnSphere searches the sphere of a radius in R^dim, or in every dimension if dim is 0. It returns nil if it finds no fault.
func (s *Search) OnSphere(dim int, radius *big.Rat) *Fault {
	zonal.SpendOnSimplifying(s.ctx, s.k)
	f := zonal.OnSphere(s.k, radius)
	cosines := suspectCosines(s.ctx, f)
	if dim == 1 {
		cosines = cosines[:2]
	}
	for _, t := range cosines {
		if what := atCosine(t).singularity(s.ctx, f); what != "" {
			return &Fault{Reason: fmt.Sprintf("the kernel is %s where the cosine of the angle is %s", what, expr.Rational(t)), IsSingular: true}
		}
	}
	d := designer{s, f, radius, 0}
	if dim == 1 {
		return d.onTwoPoints().fault()
	}
	var found *negative
	if found, s.Checked = s.scan(f, dim, s.stages(dim)); found != nil {
		fault := found.fault(dim)
		fault.Witness = d.witness(dim, found)
		return fault
	}
	// A fault in fewer dimensions is one in more, and there a rough kernel is cheaper to expand.
	for _, fewer := range []int{2, 3, 6, 12, 40} {
		if dim == 0 && (s.Checked < 0 || algebra.IsPiecewise(f)) || fewer < dim && s.Checked < s.stages(dim)[1].degree {
			if found, _ = s.scan(f, fewer, briefStages); found != nil {
				return &Fault{Reason: found.describe(fewer), Witness: d.witness(fewer, found)}
			}
		}
	}
	if w := d.amongSamples(dim); w != nil || s.doubted == nil {
		return w.fault()
	}
	return d.witness(dim, s.doubted).fault()
}
