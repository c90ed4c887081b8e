// Package kpca finds principal components in a kernel's feature space (Schölkopf, Smola and Müller).
//
// The features are centred on their weighted mean, and each axis has unit length. A model's outputs are
// the coordinates of any row along the axes, in descending order of variance.
package kpca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

const (
	// exactRows is the most rows that are analysed exactly when no basis is chosen.
	exactRows = 30_000
	// maxComponents bounds [Options.Components].
	maxComponents = 512
)

// Options adjust [Fit]. The zero value finds two components.
type Options struct {
	Components int // up to 512; 0 means 2
	Basis      basis.Choice

	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	Scale   data.Scale
	// AllowIndefinite goes on even if the kernel is shown not to be valid on the rows. Only positive eigenvalues give components.
	AllowIndefinite bool
	Seed            uint64 // for the basis and the start of the iteration
}

func (o *Options) preparation() prepare.Options {
	return prepare.Options{
		Basis: o.Basis, Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, Seed: o.Seed,
		ExactRows: exactRows, Conditional: true,
	}
}

// Fit finds the principal components of the rows x. A nil kernel stands for rbf.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, opts Options) (*model.Model, error) {
	return fit(ctx, opts, func(ctx context.Context) (*prepare.Problem, error) { return prepare.New(ctx, k, x, opts.preparation()) })
}

// FitStream is [Fit] for rows that need not fit in memory, which it reads twice. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	return fit(ctx, opts, func(ctx context.Context) (*prepare.Problem, error) {
		return prepare.Read(ctx, k, stream, opts.preparation())
	})
}

// axes are principal axes as expansions on a basis.
type axes struct {
	basis        *functions.Basis
	coefficients [][]float64
	bias, values []float64
	residual     float64
	jitter       *float64
}

func fit(ctx context.Context, opts Options, open func(context.Context) (*prepare.Problem, error)) (*model.Model, error) {
	count := cmp.Or(opts.Components, 2)
	if count < 1 || count > maxComponents {
		return nil, fmt.Errorf("there can be 1 to %d components, and not %d", maxComponents, count)
	}
	if dataset.IsLearned(opts.Scale) {
		return nil, errors.New("scales are learned from a target, which principal components lack: choose another scaling")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	p, err := open(ctx)
	if err != nil {
		return nil, err
	}
	b, err := p.ChooseBasis(ctx)
	var a *axes
	if err == nil && b == nil {
		a, err = exactAxes(ctx, p, count)
	} else if err == nil {
		a, err = basisAxes(ctx, p, b, count)
	}
	if err != nil {
		return nil, p.Renumber(err)
	}
	if found := len(a.values); found < count {
		resource.Notef(ctx, "the rows span %d dimensions in the kernel's space, so the last %d components are zero", found, count-found)
		a.coefficients = append(a.coefficients, linalg.Vectors(count-found, a.basis.Len())...)
		a.bias, a.values = append(a.bias, make([]float64, count-found)...), append(a.values, make([]float64, count-found)...)
	}
	parts := prepare.Parts(p.Kernel, dataset.Unsupervised(p.Schema), a.basis, a.coefficients, a.bias)
	for i := range count {
		parts.Names = append(parts.Names, "pc"+strconv.Itoa(i+1))
	}
	parts.Summary = model.Summary{
		Method: "pca", Rows: p.Len, Settings: map[string]float64{"components": float64(count)}, Basis: p.Describe(b), Solver: "Lanczos",
		Residual: prepare.Figure(a.residual), Eigenvalues: a.values, Jitter: a.jitter,
	}
	return fitted.New[model.Model](parts)
}

// orient makes the entry of largest size positive.
func orient(v []float64) {
	floats.Scale(math.Copysign(1, slices.Max(v)+slices.Min(v)), v)
}

// basisAxes finds the eigenvectors of the scatter of orthonormal features.
func basisAxes(ctx context.Context, p *prepare.Problem, b *functions.Basis, count int) (*axes, error) {
	s := newSearch(p, count, b.Len())
	if err := solve.Take(ctx, b, solve.MomentsBytes(b.Len())+s.bytes()); err != nil {
		return nil, err
	}
	f, err := solve.Orthonormal(ctx, b)
	if err != nil {
		return nil, err
	}
	m := solve.NewMoments(b.Len())
	err = p.Each(ctx, func(ctx context.Context, rows prepare.Batch) error {
		return m.Add(ctx, f, solve.Batch{Rows: rows.Scaled, Weights: rows.Weights, First: rows.First})
	})
	if err := cmp.Or(err, m.Check()); err != nil {
		return nil, err
	}
	s.rounding = 0x1p-48*floats.Sum(m.Scatter.Diagonal()) + 0x1p-90*m.Weight*floats.Dot(m.Mean, m.Mean)
	a, err := s.finish(resource.Quiet(ctx), func(dst, x linalg.Matrix[float64]) error {
		dst.Clear()
		return m.Scatter.MulVec(ctx, dst.Vectors(), x.Vectors())
	})
	if err != nil {
		return nil, err
	}
	for _, v := range a.coefficients {
		a.bias = append(a.bias, -floats.Dot(v, m.Mean))
	}
	a.basis = b
	if f.Factor != nil {
		a.jitter = &f.JitterShare
	}
	return a, f.Expand(ctx, a.coefficients)
}
