package lang

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
)

// fill gives each omitted argument the term that value returns for it.
func (k *Formula) fill(value func(Argument) *term) *term {
	return k.term().rewrite(func(t *term) *term {
		on := k.scopes[t] // a named kernel holds no other, so it has not been rebuilt
		for _, keyword := range t.omitted() {
			t = t.withArgument(keyword, value(Argument{Kernel: t.name, Keyword: keyword, Selection: on}))
		}
		return t
	})
}

// Free makes each omitted width, period, alpha or length a parameter of its own, so that it can be learned or searched.
// The first takes the argument's name, and later ones count on: gamma, gamma2. If none is omitted, it returns the same kernel.
func Free[K any, P Pointer[K]](kernel P) P {
	k := kernel.formula()
	taken := k.Params()
	free, err := k.written(k.fill(func(a Argument) *term {
		name := a.Keyword
		for n := 2; slices.Contains(taken, name); n++ {
			name = a.Keyword + strconv.Itoa(n)
		}
		taken = append(taken, name)
		return literal(name, expr.Parameter(name))
	}))
	if err != nil { // the formula is at the limit of its size
		return kernel
	}
	kernel, _ = as(kernel, free, nil)
	return kernel
}

// For resolves the brackets against the rows x, unless they are resolved, and fills in the omitted widths.
func (k *Formula) For(x *data.Rows, weights []float64) (*Formula, error) {
	k, err := k.onRows(dataset.RowsOf(x).Layout(), x.Columns())
	if err != nil || !k.term().holds(func(t *term) bool { return t.omitted() != nil }) {
		return k, err
	}
	if err := dataset.CheckWeights(weights, x.Len()); err != nil {
		return nil, err
	}
	return WithVariances(k, dataset.RowsOf(x).Variances(weights))
}

// WithVariances is [Formula.For] given the variance of each column. With V their sum over a selection, gamma
// becomes 1/V, or 1/√V for laplace, length √V and range 3√V. Rows without any spread count as having V = 1.
func WithVariances[K any, P Pointer[K]](kernel P, variances []float64) (P, error) {
	k, err := kernel.formula().onRows(dataset.Layout{}, len(variances))
	if err != nil {
		return nil, err
	}
	source := k.fill(func(a Argument) *term {
		v, fault := k.defaultOf(a, variances)
		err = cmp.Or(err, fault)
		return number(v)
	})
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", k.brief(), err)
	}
	k, err = k.written(source)
	return as(kernel, k, err)
}

func (k *Formula) defaultOf(a Argument, variances []float64) (float64, error) {
	if a.Keyword == "period" {
		return 1, errors.New("no period follows from a variance: give one, as in periodic(period=12), or learn it with a Gaussian process")
	}
	p, err := selection.Of(k, expr.Variable(expr.R, a.Selection))
	if err != nil {
		return 1, err
	}
	variance := p.Variance(variances)
	if variance != 0 && !(variance > 1/math.MaxFloat64 && variance <= math.MaxFloat64) {
		return 1, fmt.Errorf("no default width suits data of variance %v: scale the data", variance)
	}
	// Twelve digits hide the rounding of the variance, so that 1/16 reads 0.0625.
	return strconv.ParseFloat(strconv.FormatFloat(a.Default(variance), 'g', 12, 64), 64)
}
