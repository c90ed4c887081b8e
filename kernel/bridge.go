package kernel

import (
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
)

// These serve callers that have not yet moved to package lang.

type ParameterError = lang.ParameterError

type Argument struct {
	lang.Argument
	Selected *Kernel
}

func (k *Kernel) CheckBound() error                          { return lang.CheckBound(k) }
func (k *Kernel) CheckLearnable() error                      { return lang.CheckLearnable(k) }
func (k *Kernel) Free() *Kernel                              { return lang.Free(k) }
func (k *Kernel) Resolve(s *data.Schema) (*Kernel, error)    { return lang.Resolve(k, s) }
func (k *Kernel) WithVariances(v []float64) (*Kernel, error) { return lang.WithVariances(k, v) }

func (k *Kernel) Adapt(s *data.Schema, x *data.Rows, w []float64) (*Kernel, *data.Schema, error) {
	return lang.Adapt(k, s, x, w)
}

func (k *Kernel) Arguments() (args []Argument) {
	for _, a := range lang.Arguments(k) {
		args = append(args, Argument{a, expr.With(k, expr.Variable(expr.T, a.Selection))})
	}
	return args
}
