// Package basis says which functions a model is a weighted sum of.
//
// The exact solution of a kernel method has a function k(xⱼ, ·) for every row. A smaller basis has those of
// some inducing points, or explicit features: the monomials of a polynomial kernel, or a kernel's
// eigenfunctions on the sphere. Learners take a [Choice] among these.
package basis

import (
	"github.com/mercer-kernels/mercer/data"
)

// A Choice says which basis a learner should use. At most one of All, Size and Points is set.
// With none, the learner is exact while that is affordable, and otherwise chooses from the data and says so.
type Choice struct {
	All    bool       // every row, so that the fit is exact
	Size   int        // this many functions, up to 100,000, or fewer if the data has no more that are independent
	Points *data.Rows `json:"-"` // these points, unscaled and with the columns of the training rows
	Select Selection  // how the functions of a basis of some size are found
}

// A Selection is a way to find a basis of a given size.
type Selection uint8

// The selections.
const (
	// Uniform draws distinct rows with equal chances, whatever their weights.
	Uniform Selection = iota
	// Pivoted draws three times as many, and keeps those that randomly pivoted Cholesky takes.
	// It spreads the points out, and stops where the rest add nothing.
	Pivoted
	// Eigenfunctions takes the kernel's own on the unit sphere, in whole degrees from 0. Rows must have length 1.
	Eigenfunctions
	// Neighbours fits each row that is predicted to the training rows nearest to it. The size is their number,
	// up to 500. It serves ridge and Gaussian process regression.
	Neighbours
)
