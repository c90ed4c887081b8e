package kernel

import (
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// FromTree is expr.With.
func FromTree(tree expr.Node) *Kernel { return expr.With(new(Kernel), tree) }

// Tree is expr.Of.
func (k *Kernel) Tree() expr.Node { return expr.Of(k) }

// NeedsVariance reports whether the formula omits a gamma or length.
func (k *Kernel) NeedsVariance() bool { return k.Free() != k }

// WithFreeWidths is [Kernel.Free].
func (k *Kernel) WithFreeWidths() (*Kernel, error) { return k.Free(), nil }

// Derivative returns the partial derivative with respect to a parameter.
func (k *Kernel) Derivative(name string) (*Kernel, error) {
	args := k.Arguments()
	if i := slices.IndexFunc(args, func(a Argument) bool { return a.Whole }); i >= 0 {
		return nil, fmt.Errorf("kernel %s has no derivative while %q, which takes only discrete values, is not set", k, args[i].Param)
	}
	return expr.With(k, expr.Derivative(expr.Of(k), expr.Parameter(name))), nil
}
