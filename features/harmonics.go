package features

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/spectrum"
)

// ErrNotUnit is wrapped by the error for a row that is not on the unit sphere.
var ErrNotUnit = errors.New("harmonics need rows of length 1")

// unitSlack is how far from 1 the length of a row on the sphere may be. It allows for rows stored in float32.
const unitSlack = 1e-6

// harmonics are the spherical harmonics of some degrees.
type harmonics struct {
	all     *spectrum.Harmonics
	degrees []int
}

// Harmonics returns the map √μ_n·Y_{n,j} of a valid kernel on the unit sphere in R^dim: its leading eigenfunctions,
// each times the root of its eigenvalue. It takes every degree up to degree whose eigenvalue is not zero.
// What that leaves out is [Map.Truncation], which is reached at x = y. Rows must have length 1.
//
// The bound needs the later degrees not to be negative. A kernel is refused if one is, up to 20 beyond twice
// the degree; package check can prove that none is.
func Harmonics(ctx context.Context, k *kernel.Kernel, dim, degree int) (*Map, error) {
	s, err := spectrum.OnSphere(ctx, k, dim, degree, spectrum.Options{})
	if err != nil {
		return nil, err
	}
	if err := checkPlain(k); err != nil {
		return nil, err
	}
	later, err := spectrum.OnSphere(ctx, k, dim, min(2*degree+20, zonal.MaxDegree), spectrum.Options{Digits: 4})
	if err != nil {
		return nil, err
	}
	if err := later.CheckValid(); err != nil {
		return nil, err
	}
	h := &harmonics{}
	for n, d := range s.Degrees {
		if d.Coefficient.Sign() > 0 {
			h.degrees = append(h.degrees, n)
		}
	}
	if len(h.degrees) == 0 {
		return nil, fmt.Errorf("the kernel has no part up to degree %d, so it has no features there", degree)
	}
	last := h.degrees[len(h.degrees)-1]
	if err := checkFits(ctx, zonal.CountHarmonics(dim, last), 0); err != nil {
		return nil, err
	}
	if h.all, err = spectrum.NewHarmonics(dim, last); err != nil {
		return nil, err
	}
	m := &Map{expansion: h, columns: dim, truncation: s.Tail.UpperBound()}
	for _, n := range h.degrees {
		mean := s.Degrees[n].MeanEigenvalue.BigFloat()
		root, _ := mean.SetPrec(128).Sqrt(mean).Float64()
		for from, to := h.all.Range(n); from < to; from++ {
			m.weights = append(m.weights, root)
		}
	}
	return m, nil
}

func (h *harmonics) newEvaluator(weights []float64) func([]float64, data.Row) error {
	evaluate, y := h.all.NewEvaluator(), make([]float64, h.all.Len())
	return func(dst []float64, row data.Row) error {
		if length := evaluate(y, row); !(math.Abs(length-1) <= unitSlack) {
			return fmt.Errorf("the length is %.7g, but %w", length, ErrNotUnit)
		}
		at := 0
		for _, n := range h.degrees {
			from, to := h.all.Range(n)
			at += len(floats.ScaleTo(dst[at:at+to-from], weights[at], y[from:to]))
		}
		return nil
	}
}

// names writes harmonic j of degree n as Yn_j, with j from 1.
func (h *harmonics) names([]string) []string {
	var names []string
	for _, n := range h.degrees {
		from, to := h.all.Range(n)
		for j := range to - from {
			names = append(names, fmt.Sprintf("Y%d_%d", n, j+1))
		}
	}
	return names
}
