package spectrum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Sphere is the spectrum of a kernel on a sphere (Lemma 4). Its eigenfunctions are the [Harmonics].
// It is safe for concurrent use, and its fields must not be changed.
type Sphere struct {
	Dim     int
	Degrees []Degree // from 0
	// Tail is k(x,x) less the coefficients. For a valid kernel it is the sum of those beyond the last degree,
	// and the largest error of stopping there. It is 0 if the kernel is unbounded.
	Tail Value
	// Method says how the coefficients were found: by exact rationals, closed form, Taylor series or quadrature.
	Method string

	k         *kernel.Kernel
	opts      Options
	unbounded bool
}

// A Degree is one eigenspace on the sphere.
type Degree struct {
	Multiplicity   *big.Int // N_n
	Coefficient    Value    // b_n (eq 12): the degree's part of k(x,x)
	Eigenvalue     Value    // for the surface measure (eq 17)
	MeanEigenvalue Value    // μ_n = b_n/N_n, for the uniform probability measure
}

// OnSphere expands a kernel on a sphere in R^dim, from degree 0 to degree.
// The kernel need not be valid: a coefficient that is certified to be negative proves that it is not.
func OnSphere(ctx context.Context, k *kernel.Kernel, dim, degree int, opts Options) (*Sphere, error) {
	if err := cmp.Or(opts.check(k, degree), checkDim(dim), ctx.Err()); err != nil {
		return nil, err
	}
	f, p := zonal.OnSphere(expr.Unselect(expr.Of(k)), opts.radius()), working(opts.digits())
	b, method, err := coefficients(ctx, f, dim, degree, opts)
	if err != nil {
		return nil, err
	}
	s := &Sphere{Dim: dim, Method: string(method), k: k, opts: opts}
	area := p.Mul(zonal.Area(p, dim), p.PowInt(p.Rat(opts.radius()), dim-1))
	for n, count := range zonal.Multiplicities(dim, degree) {
		mean := b[n].times(p.Div(ball.Int(1), ball.Dyadic(count, 0)))
		s.Degrees = append(s.Degrees, Degree{count, b[n], mean.times(area), mean})
	}
	if last, ok := zonal.PolynomialDegree(f); !ok || last > degree {
		s.Tail = (Value{x: zonal.AtPole(f, p), digits: opts.digits()})
		if !s.Tail.x.IsFinite() {
			limit := expr.NewFloat(f).At(expr.OnSphere(1))
			s.Tail.x, s.Tail.estimated = ball.Float(limit).Widen(ball.MagOf(1e-12*limit)), true
		}
		for _, v := range b {
			s.Tail.x, s.Tail.estimated = p.Sub(s.Tail.x, v.x), s.Tail.estimated || v.estimated
		}
		s.unbounded = !s.Tail.x.IsFinite()
	}
	return s, nil
}

// coefficients returns b_0 to b_degree of a tree in the cosine, with a proof wherever that costs no digit.
func coefficients(ctx context.Context, f expr.Node, dim, degree int, opts Options) ([]Value, zonal.Method, error) {
	x, err := zonal.Expand(ctx, f, dim, degree, opts.zonal())
	if err != nil {
		return nil, "", err
	}
	if x.Reached <= degree {
		return nil, "", &effortError{x.Reached}
	}
	b := make([]Value, degree+1)
	for n := range b {
		b[n] = Value{x: x.B[n], digits: opts.digits()}
		if guess := (Value{x.Estimates[n], opts.digits(), true}); guess.Digits() > b[n].Digits() || !b[n].x.IsFinite() {
			b[n] = guess
		}
	}
	return b, x.Method, nil
}

// Taylor returns a_0 to a_degree in k = Σ a_n tⁿ (eq 16), where t is the cosine of the angle on the sphere.
func Taylor(ctx context.Context, k *kernel.Kernel, degree int, opts Options) ([]Value, error) {
	if err := cmp.Or(opts.check(k, degree), ctx.Err()); err != nil {
		return nil, err
	}
	a, err := zonal.Taylor(ctx, zonal.OnSphere(expr.Unselect(expr.Of(k)), opts.radius()), degree, opts.zonal())
	if errors.Is(err, zonal.ErrExhausted) {
		return nil, &effortError{}
	} else if err != nil {
		return nil, err
	}
	values := make([]Value, len(a))
	for n := range a {
		values[n] = Value{x: a[n], digits: opts.digits()}
	}
	return values, nil
}

// Negative lists the degrees with a negative coefficient. The kernel is valid only if there is none.
func (s *Sphere) Negative() []int { return s.withSign(-1) }

// Unlearnable lists the degrees whose coefficient is zero or cannot be told from it.
// No number of rows lets the kernel fit a function of such a degree.
func (s *Sphere) Unlearnable() []int { return s.withSign(0) }

func (s *Sphere) withSign(sign int) []int {
	var degrees []int
	for n, d := range s.Degrees {
		if d.Coefficient.Sign() == sign {
			degrees = append(degrees, n)
		}
	}
	return degrees
}

// An InvalidError reports that a spectrum shows its kernel not to be valid on the sphere.
type InvalidError struct {
	Dim   int
	Fault string
}

func (e *InvalidError) Error() string {
	return fmt.Sprintf("the kernel is not valid on the sphere in %d dimensions: %s", e.Dim, e.Fault)
}

// CheckValid returns an [*InvalidError] if the spectrum shows that the kernel is not valid on the sphere.
// A nil result is no proof that it is: package check gives those.
func (s *Sphere) CheckValid() error {
	var fault string
	switch negative := s.Negative(); {
	case len(negative) > 0:
		fault = fmt.Sprintf("its coefficient of degree %d is %s", negative[0], s.Degrees[negative[0]].Coefficient.x.Text(4))
	case s.unbounded:
		fault = "it has no finite value at x = y"
	case s.Tail.Sign() < 0:
		fault = fmt.Sprintf("its coefficients beyond degree %d sum to %s", len(s.Degrees)-1, s.Tail.x.Text(min(4, s.Tail.Digits())))
	default:
		return nil
	}
	return &InvalidError{s.Dim, fault}
}
