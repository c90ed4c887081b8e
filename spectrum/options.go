package spectrum

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/kernel"
)

const maxDim, maxDigits, maxModes = 10_000, 1_000, 50

// Options adjust [OnSphere], [OnBall] and [Taylor]. The zero value gives 16 digits at radius 1.
type Options struct {
	Radius float64 // of the sphere or ball, taken as the shortest decimal that rounds to it; 0 means 1
	Digits int     // significant digits; 0 means 16
	Modes  int     // on the ball, the eigenvalues for each degree; 0 means 4
	// Effort multiplies the limit on work, which one core reaches in about half a minute; 0 means 1.
	// Work is counted and not timed, so a result does not depend on the machine.
	Effort float64
}

func (o Options) digits() int { return cmp.Or(o.Digits, 16) }
func (o Options) modes() int  { return cmp.Or(o.Modes, 4) }

func (o Options) radius() *big.Rat { return number.Decimal(cmp.Or(o.Radius, 1)) }

func (o Options) zonal() zonal.Options {
	const defaultWork = 3e8
	return zonal.Options{Bits: bitsFor(o.digits()), Work: defaultWork * cmp.Or(o.Effort, 1)}
}

func (o Options) check(k *kernel.Kernel, degree int) error {
	if k == nil {
		return errors.New("there is no kernel")
	}
	_, several := zonal.Sole(expr.Of(k))
	return cmp.Or(
		lang.CheckBound(k),
		several,
		checkDegree(degree),
		checkRange("the number of digits", o.digits(), 1, maxDigits),
		checkRange("the number of modes", o.modes(), 1, maxModes),
		checkSize("the radius", o.Radius),
		checkSize("the effort", o.Effort),
	)
}

func checkDim(dim int) error       { return checkRange("the dimension", dim, 2, maxDim) }
func checkDegree(degree int) error { return checkRange("the degree", degree, 0, zonal.MaxDegree) }

func checkRange(name string, v, least, most int) error {
	if v < least || v > most {
		return fmt.Errorf("%s is %d, but must be from %d to %d", name, v, least, most)
	}
	return nil
}

func checkSize(name string, v float64) error {
	if !(v >= 0 && v <= math.MaxFloat64) {
		return fmt.Errorf("%s is %v, but must be finite and not negative", name, v)
	}
	return nil
}

// An effortError reports that the limit on work was reached before every degree was found.
type effortError struct {
	Degree int // the first that was not found
}

func (e *effortError) Error() string {
	return fmt.Sprintf("the limit on work was reached at degree %d: ask for fewer degrees or digits, or raise the effort", e.Degree)
}
