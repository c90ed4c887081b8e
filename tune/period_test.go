package tune

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/ridge"
	"github.com/mercer-kernels/mercer/svm"
)

// Noise has peaks in its periodogram, which predict the rows that they were found in and no others.
func TestPeriodsOfNoisePredictNothing(t *testing.T) {
	const n, tables = 60, 6
	for _, l := range []Learner{Ridge(ridge.Options{Lambda: 3}), SVM(svm.Options{Type: svm.SVR, Cost: 0.3})} {
		for _, ordered := range []bool{false, true} {
			rng, mean := rand.New(rand.NewPCG(5, 6)), 0.0
			for range tables {
				times, y := make([]float64, n), make([]float64, n)
				for i := range times {
					times[i], y[i] = float64(i), rng.NormFloat64()
				}
				x, _ := data.FromFlat(n, 1, times)
				opts := Options{Metric: "r2"}
				if ordered {
					opts.Order = times
				}
				mean += search(t, l, Space{Kernels: kernels("periodic(length=2)[1]")}, x, data.Numbers(y), opts).Best.Value / tables
			}
			if mean > 0.03 || math.IsNaN(mean) {
				t.Errorf("%s, ordered %v: noise has an R² of %v", l.name, ordered, mean)
			}
		}
	}
}
