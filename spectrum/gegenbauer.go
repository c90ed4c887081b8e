package spectrum

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/kernel"
)

// Gegenbauer returns P_0(t) to P_degree(t) for the sphere in R^dim, scaled so that P_n(1) = 1.
// They are Chebyshev's polynomials for dim 2 and Legendre's for dim 3. It panics if dim < 2 or degree < 0.
func Gegenbauer(dim, degree int, t float64) []float64 {
	mustBeSphere(dim, degree)
	p := append(make([]float64, 0, degree+2), 1, t)
	for n := 1; n < degree; n++ {
		u, v := expr.GegenbauerStep(dim, n)
		p = append(p, u*t*p[n]+v*p[n-1])
	}
	return p[:degree+1]
}

// Multiplicity returns N(dim, degree), the number of independent spherical harmonics of that degree.
// It panics if dim < 2 or degree < 0.
func Multiplicity(dim, degree int) *big.Int {
	mustBeSphere(dim, degree)
	return zonal.Multiplicities(dim, degree)[degree]
}

// Area returns the area of the unit sphere in R^dim, to 20 digits. It panics if dim < 2.
func Area(dim int) Value {
	const digits = 20
	mustBeSphere(dim, 0)
	return Value{x: zonal.Area(working(digits), dim), digits: digits}
}

func mustBeSphere(dim, degree int) {
	if dim < 2 || degree < 0 {
		panic(fmt.Sprintf("spectrum: there is no degree %d in dimension %d", degree, dim))
	}
}

// FromCoefficients returns the kernel Σ b[n] P_n(t). It is valid on the unit sphere in R^dim and in
// every smaller dimension, and serves wherever a kernel does, for rows of length 1.
// For the mean eigenvalue μ in degree n, set b[n] to μ times the [Multiplicity].
func FromCoefficients(dim int, b []float64) (*kernel.Kernel, error) {
	if !slices.ContainsFunc(b, func(v float64) bool { return v != 0 }) {
		return nil, errors.New("a kernel needs a positive coefficient")
	}
	if err := cmp.Or(checkDim(dim), checkDegree(len(b)-1)); err != nil {
		return nil, err
	}
	arguments := []string{strconv.Itoa(dim)}
	for n, v := range b {
		if err := checkSize(fmt.Sprintf("the coefficient of degree %d", n), v); err != nil {
			return nil, err
		}
		arguments = append(arguments, strconv.FormatFloat(v, 'g', -1, 64))
	}
	return kernel.Parse("gegenbauer(" + strings.Join(arguments, ", ") + ")")
}
