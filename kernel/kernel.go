// Package kernel parses, combines and evaluates kernel formulas.
//
// A kernel is a formula in t = x·y, r = ‖x−y‖, s = ‖x‖‖y‖, the angle theta between x and y, and a few other
// quantities of two rows, so it is symmetric by construction. Named kernels such as rbf(gamma=2) expand to
// formulas and combine like them. Any other name is a parameter, which [Kernel.Bind] gives a value.
// Brackets choose the columns that a term sees, as in matern[x, y]*periodic(period=12)[month].
// The file docs/kernels.md describes the whole language.
package kernel

import (
	"errors"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
)

// A Kernel is an immutable formula. It is safe for concurrent use.
type Kernel struct{ definition }

type definition = lang.Formula

// A SyntaxError reports where a formula is wrong, and why.
type SyntaxError struct {
	Formula string
	Column  int // in characters, counted from 1
	Message string
}

// Error gives the message, and under it the formula with a mark at the column.
func (e *SyntaxError) Error() string { return (*lang.SyntaxError)(e).Error() }

func wrap(f *lang.Formula, err error) (*Kernel, error) {
	if syntax, ok := errors.AsType[*lang.SyntaxError](err); ok {
		return nil, (*SyntaxError)(syntax)
	} else if err != nil {
		return nil, err
	}
	return &Kernel{*f}, nil
}

// Parse reads a formula. A fault in it is reported as a [*SyntaxError].
func Parse(formula string) (*Kernel, error) { return wrap(lang.Parse(formula)) }

// MustParse is [Parse] for a formula that is part of the program. It panics on a fault.
func MustParse(formula string) *Kernel {
	k, err := Parse(formula)
	if err != nil {
		panic(err)
	}
	return k
}

// Sum returns the sum of one or more kernels. Parameters of the same name become one.
// It fails only if the result is too large.
func Sum(first *Kernel, others ...*Kernel) (*Kernel, error) {
	return wrap(lang.Join(expr.Add, first, others))
}

// Product returns the product of one or more kernels, as [Sum] does their sum.
func Product(first *Kernel, others ...*Kernel) (*Kernel, error) {
	return wrap(lang.Join(expr.Mul, first, others))
}

// String returns the formula as it was written, with the values that were bound filled in.
// [Parse] reads it as the same kernel.
func (k *Kernel) String() string { return k.definition.String() }

// Params lists the parameters that have no value yet, in order of appearance.
func (k *Kernel) Params() []string { return k.definition.Params() }

// Bind returns the kernel with values for some or all of its parameters.
// Each value stands for the shortest decimal that rounds to it, so 0.1 is exactly one tenth.
func (k *Kernel) Bind(values map[string]float64) (*Kernel, error) {
	return wrap(k.definition.Bind(values))
}

// For returns the kernel that the learners and package gram use for the rows x. Its brackets select among
// their columns, and each omitted width comes from the variance of the columns that it sees.
// A row of weight k counts k times, and the weights may be nil.
func (k *Kernel) For(x *data.Rows, weights []float64) (*Kernel, error) {
	f, err := k.definition.For(x, weights)
	if f == &k.definition {
		return k, err
	}
	return wrap(f, err)
}

// Eval returns k(x, y), or its limit at a removable singularity. An omitted width is 1, and brackets select
// by number unless the kernel comes from [Kernel.For]. The result is NaN or infinite where the formula is
// undefined, overflows or has a parameter without a value. It panics if x and y differ in length.
func (k *Kernel) Eval(x, y []float64) float64 { return k.definition.Eval(x, y) }
