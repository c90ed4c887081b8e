package linalg

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Axes returns the coefficients of orthonormal combinations of some columns, given the columns' inner products.
// A column that the earlier ones span takes part in none. The axes' outer products add up to the covariance of the fitted coefficients.
func Axes(inner [][]float64) (axes [][]float64) {
	const spanned = 1e-11 // of a column's square
	for j, products := range inner {
		axis := Project(axes, products)
		left := products[j] - floats.Dot(axis, products)
		if left > spanned*products[j] {
			axis[j] = -1
			floats.Scale(-1/math.Sqrt(left), axis)
			axes = append(axes, axis)
		}
	}
	return axes
}

// Project returns the least squares coefficients of a vector, given its inner products with the columns and their [Axes].
func Project(axes [][]float64, products []float64) []float64 {
	coefficients := make([]float64, len(products))
	for _, axis := range axes {
		floats.AddScaled(coefficients, floats.Dot(axis, products), axis)
	}
	return coefficients
}
