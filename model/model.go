// Package model holds what every learner returns: a kernel expansion g(x) = Σ αⱼ k(xⱼ, x) + b,
// with the scaling, column names and labels of its training data.
//
// A [Model] is immutable and safe for concurrent use. The file docs/model-format.md describes
// how one is saved.
package model

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Model predicts.
type Model struct {
	holder

	expansion    lazy.Value[expansion]
	labelled     atomic.Int64                         // rows so far of which only the labels were wanted
	singleScreen lazy.Value[*screen]                  // nil if it does not pay
	halfScreen   lazy.Value[*screen]                  // likewise
	posteriors   lazy.Value[[]lazy.Value[*posterior]] // for the variance, or for each latent one
	local        lazy.Value[local]
	meanAtPoints lazy.Value[[][]float64]
	scratch      sync.Pool // of *rowScratch
}

type holder = fitted.Holder

func (m *Model) parts() *fitted.Parts { return fitted.Of(&m.holder) }

func (m *Model) posteriorCache() []lazy.Value[*posterior] {
	cache, _ := m.posteriors.Get(func() ([]lazy.Value[*posterior], error) {
		return make([]lazy.Value[*posterior], max(1, len(m.parts().Latent))), nil
	})
	return cache
}

// A Summary says how a model was fitted. Its fields are the keys of the JSON that mercer train prints, such as
// Method, Kernel, Rows, Support, Settings and LogLikelihood. A figure that does not apply to the method is nil.
type Summary = fitted.Summary

// Summary says how the model was fitted.
func (m *Model) Summary() Summary {
	s := m.parts().Summary
	s.Settings, s.Eigenvalues = maps.Clone(s.Settings), slices.Clone(s.Eigenvalues)
	s.Trend, s.Lengths = maps.Clone(s.Trend), slices.Clone(s.Lengths)
	s.SupportRows, s.Steps = slices.Clone(s.SupportRows), slices.Clone(s.Steps)
	s.Relevance = maps.Clone(s.Relevance)
	if s.HeldOut != nil {
		s.HeldOut = new(*s.HeldOut)
	}
	for _, figure := range []**float64{&s.Objective, &s.Gap, &s.Regulariser, &s.Residual, &s.LogLikelihood, &s.Jitter} {
		if *figure != nil {
			*figure = new(**figure)
		}
	}
	return s
}

// Kernel returns the kernel, with every parameter and default filled in.
func (m *Model) Kernel() *kernel.Kernel { return m.parts().Kernel }

// Schema returns the training columns and their scaling.
func (m *Model) Schema() *data.Schema { return m.parts().Schema }

// Classes returns the labels that the model can predict, or nil if it predicts numbers.
func (m *Model) Classes() []string { return slices.Clone(m.parts().Classes) }

// Names returns the names of the outputs, or nil if they have none.
func (m *Model) Names() []string { return slices.Clone(m.parts().Names) }

// Outputs returns the number of functions g(x) in the model.
func (m *Model) Outputs() int { return len(m.parts().Bias) }
