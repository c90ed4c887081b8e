package gram

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	engine "github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
)

// These names stay until their callers import internal/fit/gram.
type (
	Matrix                = engine.Matrix
	Term                  = engine.Term
	Rounding              = engine.Rounding
	Plane                 = engine.Plane
	Expansion             = engine.Expansion
	Float                 = engine.Float
	Basis[T engine.Float] = engine.Basis[T]
)

var (
	IsUndefined      = engine.IsUndefined
	NewExpansion     = engine.NewExpansion
	SymmetricRounded = engine.SymmetricRounded
)

func NewBasis[T Float](ctx context.Context, k *kernel.Kernel, x *data.Rows) (*Basis[T], error) {
	return engine.NewBasis[T](ctx, k, x)
}

func Symmetric[T Float](ctx context.Context, m *Matrix, dst []T, stride int, rows []int) error {
	return engine.Symmetric(ctx, m, dst, stride, rows)
}
