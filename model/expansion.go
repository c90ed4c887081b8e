package model

import (
	"context"
	"fmt"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// An expansion gives a model's outputs, without their bias, for scaled rows.
type expansion interface {
	Evaluate(ctx context.Context, dst []float64, x *data.Rows) error
	EvaluateRow(dst []float64, row data.Row) error
}

// basisOf returns the functions that the terms weight.
func basisOf(ctx context.Context, p *fitted.Parts) (*functions.Basis, error) {
	if p.Features == nil {
		return functions.OnPoints(p.Kernel, p.Points), nil
	}
	b, err := functions.OnFeatures(ctx, p.Kernel, *p.Features)
	if err == nil && b.Len() != p.Functions() {
		return nil, fmt.Errorf("the model has weights for %d features, but its kernel has %d", p.Functions(), b.Len())
	}
	return b, err
}

// featureSums are the outputs w·Φ(x) of explicit features.
type featureSums struct {
	basis   *functions.Basis
	terms   []gram.Term
	outputs int
	scratch sync.Pool // of features
}

func newFeatureSums(ctx context.Context, p *fitted.Parts) (*featureSums, error) {
	b, err := basisOf(ctx, p)
	s := &featureSums{basis: b, terms: p.Terms, outputs: len(p.Bias)}
	s.scratch.New = func() any { return new(make([]float64, b.Len())) }
	return s, err
}

func (s *featureSums) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	return parallel.Ranges(ctx, x.Len(), 1+(1<<16)/s.basis.Len(), func(from, to int) error {
		var buffer []float64
		for i := from; i < to; i++ {
			if err := s.EvaluateRow(dst[i*s.outputs:], x.RowIn(&buffer, i)); err != nil {
				return fmt.Errorf("row %d: %w", i+1, err)
			}
		}
		return nil
	})
}

func (s *featureSums) EvaluateRow(dst []float64, row data.Row) error {
	features := s.scratch.Get().(*[]float64)
	defer s.scratch.Put(features)
	err := s.basis.FeaturesAt(*features, row)
	clear(dst[:s.outputs])
	for _, term := range s.terms {
		dst[term.Output] += linalg.Dot(term.Weights, (*features)[term.From:])
	}
	return err
}

// trended is an expansion with a trend.
type trended struct {
	expansion
	*fitted.Trend
}

func (t trended) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	err := t.expansion.Evaluate(ctx, dst, x)
	var buffer []float64
	for i := range x.Len() {
		dst[i] += t.Sum(x.RowIn(&buffer, i), t.Coefficients)
	}
	return err
}

func (t trended) EvaluateRow(dst []float64, row data.Row) error {
	err := t.expansion.EvaluateRow(dst, row)
	dst[0] += t.Sum(row, t.Coefficients)
	return err
}
