package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// MatrixOptions adjust [Matrix].
type MatrixOptions struct {
	// Tolerance is the error of an entry, relative to the largest in its row and column. With 0 it is
	// told from the entries: whether they are float32 or float64, or were written with few digits.
	Tolerance float64
}

// Matrix tells whether a ready Gram matrix is symmetric, has no negative diagonal entry and is positive
// semidefinite, each up to the rounding of its entries. An invalid report names the offending rows.
func Matrix(ctx context.Context, k *data.Rows, opts MatrixOptions) (*Report, error) {
	if k == nil || k.Len() == 0 {
		return nil, errors.New("the matrix has no rows")
	}
	n := k.Len()
	if k.Columns() != n {
		return nil, fmt.Errorf("the matrix has %d rows and %d columns, but a Gram matrix is square", n, k.Columns())
	}
	if !(opts.Tolerance >= 0 && opts.Tolerance < 1) {
		return nil, fmt.Errorf("the tolerance is %v, but must be at least 0 and below 1", opts.Tolerance)
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, fmt.Sprintf("factoring a matrix of %d rows", n), k.Bytes()+bytesPerEntry*int64(n)*int64(n)); err != nil {
		return nil, err
	}
	values := linalg.NewMatrix[float64](n, n)
	var buffer []float64
	for i := range n {
		row := k.RowIn(&buffer, i)
		for at, v := range row.Value {
			values.Row(i)[row.Column(at)] = v
		}
	}
	m := definite.Matrix{Matrix: values, Relative: opts.Tolerance}
	if opts.Tolerance == 0 {
		m.Relative, m.Absolute = roundingOf(values.Data)
	}
	r := &Report{Rows: n}
	if i, j, ok := m.Symmetrise(); !ok {
		r.Verdict, r.Witness = Invalid, &Witness{Rows: []int{i + 1, j + 1}}
		r.Reason = fmt.Sprintf("the matrix is not symmetric: row %d has %v in column %d, and row %[3]d has %[4]v in column %[1]d", i+1, m.Row(i)[j], j+1, m.Row(j)[i])
		return r, nil
	}
	outcome, d, err := m.Search(ctx, false)
	r.conclude(outcome, d, m.Relative)
	if outcome == definite.Indefinite && n > 1 {
		outcome, _, err = m.Search(ctx, true)
		r.ConditionallyValid = outcome == definite.Semidefinite
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// roundingOf tells the error of some numbers from a sample of them. Each format is allowed a few dozen
// roundings for the computation. Integers and numbers of up to three digits are taken to be exact.
func roundingOf(values []float64) (relative, absolute float64) {
	const sampled, double, single, fewestRounded = 4093, 0x1p-46, 0x1p-20, 4
	digits, places, allSingle := 0, 0, true
	for i := range min(len(values), sampled) {
		v := values[i]
		if len(values) > sampled {
			_, share := math.Modf(float64(i) * math.Phi) // no stride, which could follow a column or the diagonal
			v = values[int(share*float64(len(values)))]
		}
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(v), 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		length := max(1, len(mantissa)-1)
		digits, places = max(digits, length), max(places, length-1-power)
		allSingle = allSingle && math.Abs(float64(float32(v))-v) <= math.Pow10(power+1-length)
	}
	switch {
	case digits < fewestRounded || places <= 0:
		return double, 0
	case allSingle && digits > 9, digits == 8, digits == 9: // float32 takes 8 or 9 digits to write
		return single, 0
	}
	relative = max(double, 5*math.Pow(10, -float64(digits)))
	if digits < 15 {
		absolute = 0.5 * math.Pow(10, -float64(places))
	}
	return relative, absolute
}
