package features

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/kernel"
)

// ErrNotPolynomial reports a kernel that [Monomials] does not serve.
var ErrNotPolynomial = errors.New("the kernel is not a polynomial in t")

// monomials lists those of each degree in lexicographic order. The ones of degree m that start with column i
// are x_i times the ones of degree m−1 that use no earlier column, and those are the last of their degree.
type monomials struct {
	columns int
	degrees []monomialDegree // from 0
}

type monomialDegree struct {
	used   bool
	scale  float64 // a power of 2 on x, which keeps the monomials in range where a_m is tiny or huge
	starts []int   // for each column, the first monomial that uses no earlier one; then the end
}

func (d *monomialDegree) len() int { return d.starts[len(d.starts)-1] }

// Monomials returns the exact map of a kernel Σ a_m t^m with every a_m ≥ 0, for rows of the given number of
// columns. It has the feature √(a_m·m!/α!)·x^α for each monomial x^α whose degree m has a_m > 0, by degree and
// then lexicographically. For (1+t)^2 they are 1, √2·x1, √2·x2, x1², √2·x1·x2 and x2².
func Monomials(ctx context.Context, k *kernel.Kernel, columns int) (*Map, error) {
	a, err := polynomial(ctx, k, columns)
	if err != nil {
		return nil, err
	}
	count := countMonomials(a, columns)
	if err := checkFits(ctx, count, 0); err != nil {
		return nil, err
	}
	p := &monomials{columns: columns, degrees: []monomialDegree{{starts: append(make([]int, columns), 1)}}}
	m := &Map{expansion: p, columns: columns, weights: make([]float64, 0, count.Int64())}
	ways, runs := []float64{1}, []int32{0} // of each monomial: m!/α!, and the power of its first column
	shift := 0                             // log₂ of the product of the scales
	for degree, coefficient := range a {
		if degree > 0 {
			next := degree + slices.IndexFunc(a[degree:], func(c ball.Ball) bool { return c.Sign() > 0 })
			step := (int(a[next].AbsUpper().Log2()/2) - shift) / (next - degree + 1)
			shift += step
			ways, runs = p.addDegree(math.Ldexp(1, step), ways, runs)
		}
		p.degrees[degree].used = coefficient.Sign() > 0
		if !p.degrees[degree].used {
			continue
		}
		scaled := coefficient.Scale(-2 * shift).Float64()
		for _, w := range ways {
			m.weights = append(m.weights, math.Sqrt(scaled*w))
		}
		if scaled < 0x1p-1022 || math.IsInf(scaled*slices.Max(ways), 1) {
			return nil, fmt.Errorf("the weights of degree %d leave the range of float64", degree)
		}
	}
	return m, nil
}

// CountMonomials returns the number of features that [Monomials] would have, without building them.
func CountMonomials(ctx context.Context, k *kernel.Kernel, columns int) (*big.Int, error) {
	a, err := polynomial(ctx, k, columns)
	if err != nil {
		return nil, err
	}
	return countMonomials(a, columns), nil
}

func countMonomials(a []ball.Ball, columns int) *big.Int {
	total, count := new(big.Int), big.NewInt(1) // C(columns+m−1, m)
	for m, c := range a {
		if c.Sign() > 0 {
			total.Add(total, count)
		}
		count.Quo(count.Mul(count, big.NewInt(int64(columns+m))), big.NewInt(int64(m+1)))
	}
	return total
}

// polynomial returns the coefficients of a kernel, of which none is negative and the last is positive.
func polynomial(ctx context.Context, k *kernel.Kernel, columns int) ([]ball.Ball, error) {
	if k == nil || columns < 1 || columns > dataset.MaxColumns {
		return nil, fmt.Errorf("a feature map needs a kernel and 1 to %d columns", dataset.MaxColumns)
	}
	if err := cmp.Or(lang.CheckBound(k), checkPlain(k)); err != nil {
		return nil, err
	}
	tree := expr.Simplify(expr.Of(k))
	degree, ok := zonal.PolynomialDegree(tree)
	if !ok || tree.Uses(expr.R, expr.S, expr.Theta) {
		return nil, ErrNotPolynomial
	}
	if degree > zonal.MaxDegree {
		return nil, fmt.Errorf("the polynomial has degree %d, and the limit is %d", degree, zonal.MaxDegree)
	}
	a, err := zonal.Taylor(ctx, tree, degree, zonal.Options{})
	if err != nil {
		return nil, fmt.Errorf("expanding the polynomial: %w", err)
	}
	if m := slices.IndexFunc(a, func(c ball.Ball) bool { return c.Sign() < 0 }); m >= 0 {
		return nil, fmt.Errorf("the coefficient of t^%d is %s, and a negative one has no real features", m, a[m].Text(4))
	}
	for len(a) > 0 && a[len(a)-1].Sign() == 0 {
		a = a[:len(a)-1]
	}
	if len(a) == 0 {
		return nil, errors.New("the kernel is zero, so it has no features")
	}
	return a, nil
}

// addDegree appends the next degree, and returns its multinomial coefficients and leading powers from the last one's.
func (p *monomials) addDegree(scale float64, ways []float64, runs []int32) (nextWays []float64, nextRuns []int32) {
	degree, last := len(p.degrees), p.degrees[len(p.degrees)-1]
	d := monomialDegree{scale: scale, starts: make([]int, 1, p.columns+1)}
	for i := range p.columns {
		for j := last.starts[i]; j < last.len(); j++ {
			run := int32(1)
			if j < last.starts[i+1] {
				run += runs[j]
			}
			nextWays, nextRuns = append(nextWays, ways[j]*float64(degree)/float64(run)), append(nextRuns, run)
		}
		d.starts = append(d.starts, len(nextWays))
	}
	p.degrees = append(p.degrees, d)
	return nextWays, nextRuns
}

func (p *monomials) newEvaluator(weights []float64) func([]float64, data.Row) error {
	top := len(p.degrees) - 1
	below := p.degrees[max(0, top-1)].len()
	x, spare := make([]float64, p.columns), [2][]float64{make([]float64, below), make([]float64, below)}
	return func(dst []float64, row data.Row) error {
		clear(x)
		for k, v := range row.Value {
			x[row.Column(k)] = v
		}
		var last []float64
		weights := weights
		for m := range p.degrees {
			d, values := &p.degrees[m], dst
			if m < top {
				values = spare[m%2][:d.len()]
			}
			values[0] = 1
			for i := 0; m > 0 && i < len(x); i++ {
				floats.ScaleTo(values[d.starts[i]:d.starts[i+1]], d.scale*x[i], last[p.degrees[m-1].starts[i]:])
			}
			if n := len(values); d.used {
				floats.MulTo(dst[:n], values, weights[:n])
				dst, weights = dst[n:], weights[n:]
			}
			last = values
		}
		return nil
	}
}

// names writes each monomial as in x1^2*x2, and the constant as "const", which no reader takes for a number.
func (p *monomials) names(columns []string) []string {
	var names []string
	var extend func(factors []string, first, degree int)
	extend = func(factors []string, first, degree int) {
		if degree == 0 {
			names = append(names, strings.Join(factors, "*"))
			return
		}
		for i := first; i < len(columns); i++ {
			for power := degree; power == degree || power > 0 && i+1 < len(columns); power-- {
				factor := columns[i]
				if power > 1 {
					factor += "^" + strconv.Itoa(power)
				}
				extend(append(factors, factor), i+1, degree-power)
			}
		}
	}
	for m, d := range p.degrees {
		if d.used && m == 0 {
			names = append(names, "const")
		} else if d.used {
			extend(nil, 0, m)
		}
	}
	return names
}
