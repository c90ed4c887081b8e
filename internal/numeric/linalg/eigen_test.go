package linalg

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// Each matrix is an outer product u·uᵀ, whose only eigenvalue that is not zero is u·u.
func TestEigenOfTinyAndSingularMatrices(t *testing.T) {
	const n = 96
	for name, entry := range map[string]func(i int) float64{
		"constant": func(int) float64 { return 1 },
		"tiny":     func(i int) float64 { return 1e-80 * float64(i) },
		"huge":     func(i int) float64 { return 1e100 * float64(i%3) },
		"graded":   func(i int) float64 { return math.Pow(0.02, float64(i)) },
	} {
		u, a := make([]float64, n), NewMatrix[float64](n, n)
		for i := range u {
			u[i] = entry(i)
		}
		for i := range u {
			floats.ScaleTo(a.Row(i), u[i], u)
		}
		for _, withVectors := range []bool{false, true} {
			values, vectors, err := Eigen(a, withVectors)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			want, tolerance := floats.Dot(u, u), n*0x1p-50
			if !(math.Abs(values[n-1]/want-1) < tolerance && floats.Norm(values[:n-1], math.Inf(1)) < tolerance*want) {
				t.Errorf("%s: got %v, want zeros and %v", name, values, want)
			}
			if withVectors && !(math.Abs(math.Abs(floats.Dot(vectors.Row(n-1), u))/math.Sqrt(want)-1) < tolerance) {
				t.Errorf("%s: the last vector is %v", name, vectors.Row(n-1))
			}
		}
	}
}
