package logistic_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
)

func ExampleModerated() {
	fmt.Printf("%.3f %.3f\n", logistic.Moderated(2, 0), logistic.Moderated(2, 100))
	// Output: 2.000 0.315
}

func TestModeratedMatchesAFineSum(t *testing.T) {
	for _, mean := range []float64{-30, -4, 0, 0.3, 9} {
		for _, deviation := range []float64{0, 0.2, 1.49, 1.51, 6, 80} {
			want := 0.0
			for z := -9.0; z < 9; z += 1e-3 {
				want += 1e-3 * math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) / (1 + math.Exp(-mean-deviation*z))
			}
			if got := logistic.At(logistic.Moderated(mean, deviation*deviation)); !(math.Abs(got-want) < 1e-6) {
				t.Errorf("%g ± %g: got %.9f, want %.9f", mean, deviation, got, want)
			}
		}
	}
}
