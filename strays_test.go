package mercer_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// One spoilt cell in a hundred rows holds next to no information, so the error on new rows should hardly move.
func TestAStrayCellCostsLittle(t *testing.T) {
	for _, c := range []struct {
		method mercer.Method
		column int
		stray  any
	}{{mercer.SVR, 0, -9999}, {mercer.Ridge, 0, 1e20}, {mercer.GP, 0, -9999}, {mercer.Auto, 1, "9999-12-31"}} {
		table := func(seed uint64, spoilt int) mercer.Data {
			return drawn(t, seed, "a,when,y", 120, func(rng *rand.Rand, i int) []any {
				a, day := rng.NormFloat64(), rng.IntN(1000)
				cells := []any{a, time.Date(2020, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), math.Sin(a) + float64(day)/300 + 0.1*rng.NormFloat64()}
				if i == spoilt {
					cells[c.column] = c.stray
				}
				return cells
			})
		}
		rmse := func(spoilt int) float64 {
			scores, err := mercer.Score(t.Context(), trained(t, table(1, spoilt), mercer.Options{Method: c.method}).Model, table(2, -1))
			if err != nil {
				t.Fatal(err)
			}
			return *scores.RMSE
		}
		clean, spoilt := rmse(-1), rmse(7)
		if !(spoilt <= 1.25*clean) {
			t.Errorf("%v: the RMSE goes from %.3g to %.3g", c, clean, spoilt)
		}
	}
}

func TestAnUnseenCategoryOfATrendIsAsUncertainAsTheOthersDiffer(t *testing.T) {
	effects := map[string]float64{"a": -10, "b": 0, "c": 4, "d": 14} // of mean 2 and sample variance 296/3
	d := drawn(t, 1, "x,site,y", 120, func(rng *rand.Rand, i int) []any {
		x, site := rng.NormFloat64(), string(rune('a'+i%4))
		return []any{x, site, math.Sin(2*x) + effects[site] + 0.05*rng.NormFloat64()}
	})
	m := trained(t, d, mercer.Options{Method: mercer.GP, Kernel: kernel.MustParse("rbf[x]"), Trend: []string{"site"}})
	seen, seenErr := m.PredictRecord(t.Context(), model.Record{"x": 0, "site": "b"}, model.Options{Std: true})
	unseen, err := m.PredictRecord(t.Context(), model.Record{"x": 0, "site": "e"}, model.Options{Std: true})
	if err := errors.Join(seenErr, err); err != nil {
		t.Fatal(err)
	}
	// A fifth draw differs from the mean of four by the variance s²(1 + 1/4).
	if want := math.Sqrt(296.0 / 3 * 1.25); seen.Std > 0.1 || !(math.Abs(unseen.Value-2) < 0.2) || !(math.Abs(unseen.Std-want) < 0.02*want) {
		t.Errorf("got %v ± %v for a known site, and %v ± %v for a new one; want 2 ± %v", seen.Value, seen.Std, unseen.Value, unseen.Std, want)
	}
}

func TestAStrayCellDoesNotOverflowAPolynomial(t *testing.T) {
	d := drawn(t, 1, "a,y", 60, func(rng *rand.Rand, i int) []any {
		if a := rng.NormFloat64(); i != 7 {
			return []any{a, a * a}
		}
		return []any{1e20, 0.5}
	})
	if m := trained(t, d, mercer.Options{Method: mercer.SVR, Kernel: kernel.MustParse("(1 + t)^3"), Folds: 3}); m.Schema().Scale() != data.ScaleStandard {
		t.Errorf("the scaling is %v", m.Schema().Scale())
	}
}
