package kernel

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// fill gives each omitted argument the term that value returns for it.
func (k *Kernel) fill(value func(Argument) *term) *term {
	return k.term().rewrite(func(t *term) *term {
		for _, keyword := range t.omitted() {
			t = t.withArgument(keyword, value(Argument{Kernel: t.name, Keyword: keyword}))
		}
		return t
	})
}

// Free makes each omitted gamma or length a parameter of its own, so that it can be learned or searched.
// The first takes the argument's name, and later ones count on: gamma, gamma2. If none is omitted, it returns k.
func (k *Kernel) Free() *Kernel {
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
		return k
	}
	return free
}

// For returns the kernel that the learners and package gram use for the rows x: each omitted width
// comes from their variance, where a row of weight k counts k times. The weights may be nil.
func (k *Kernel) For(x *data.Rows, weights []float64) (*Kernel, error) {
	if k.Free() == k {
		return k, nil
	}
	return k.WithVariance(x.Variance(weights))
}

// WithVariance is [Kernel.For] given the sum V of the columns' variances: gamma becomes 1/V, or 1/√V for
// laplace, and length √V. Rows without any spread count as having V = 1.
func (k *Kernel) WithVariance(variance float64) (*Kernel, error) {
	if variance != 0 && !(variance > 1/math.MaxFloat64 && variance <= math.MaxFloat64) && k.Free() != k {
		return nil, fmt.Errorf("kernel %s: no default width suits data of variance %v: scale the data", k, variance)
	}
	return k.written(k.fill(func(a Argument) *term {
		// Twelve digits hide the rounding of the variance, so that 1/16 reads 0.0625.
		v, _ := strconv.ParseFloat(strconv.FormatFloat(a.Default(variance), 'g', 12, 64), 64)
		return number(v)
	}))
}
