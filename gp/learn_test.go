package gp_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
	"github.com/mercer-kernels/mercer/svm"
)

func TestAPeriodIsFoundOrStarted(t *testing.T) {
	const n = 130
	rng, days, y := rand.New(rand.NewPCG(7, 8)), make([]float64, n), make([]float64, n)
	for i := range days {
		days[i] = 1000 + 90*rng.Float64()
		y[i] = days[i]/30 + math.Pow(math.Sin(math.Pi*days[i]/7), 4) + 0.1*rng.NormFloat64()
	}
	x, k := fittest.Must(data.FromFlat(n, 1, days)), kernel.MustParse("rbf + a*periodic")
	for want, start := range map[float64]map[string]float64{7: nil, 14: {"period": 14.02}} {
		m := fittest.Must(gp.Fit(t.Context(), k, x, data.Numbers(y), gp.Options{Scale: data.ScaleStandard, Start: start}))
		fittest.Near(t, "period", []float64{m.Summary().Settings["period"]}, []float64{want}, 0.05)
	}
	if _, err := gp.Fit(t.Context(), k, x, data.Numbers(y), gp.Options{Start: map[string]float64{"perod": 7}}); err == nil {
		t.Error("a start for no parameter is accepted")
	}
}

// The groups take turns, so a period of 3 explains the most until their own term does.
func TestAPeriodIsNotSpentOnAnotherTerm(t *testing.T) {
	const n = 100
	var values, y []float64
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		day, group := float64(i), float64(i%3)
		values, y = append(values, day, group), append(y, math.Sin(2*math.Pi*day/7)+group+0.05*rng.NormFloat64())
	}
	m := fittest.Must(gp.Fit(t.Context(), kernel.MustParse("periodic[1] + a*same[2]"), fittest.Must(data.FromFlat(n, 2, values)), data.Numbers(y), gp.Options{}))
	fittest.Near(t, "period", []float64{m.Summary().Settings["period"]}, []float64{7}, 0.05)
}

// oblique returns rows whose second column is in a unit a thousand times smaller, and a function of x₁ + x₂/1000.
func oblique(seed uint64, n int) (*data.Rows, []float64) {
	normals := fittest.Normals(seed, n, 4)
	var values, y []float64
	for i := range n {
		v := normals.Row(i).Value
		values, y = append(values, v[0], 1000*v[1], v[2]), append(y, math.Sin(3*(v[0]+v[1]))+0.05*v[3])
	}
	return fittest.Must(data.FromFlat(n, 3, values)), y
}

func TestEveryLearnerGainsFromScalesAndFromARotation(t *testing.T) {
	x, y := oblique(1, 150)
	test, truth := oblique(2, 200)
	for name, fit := range map[string]func(data.Scale) (*model.Model, error){
		"gp": func(s data.Scale) (*model.Model, error) {
			return gp.Fit(t.Context(), kernel.MustParse("rbf[1:3]"), x, data.Numbers(y), gp.Options{Scale: s})
		},
		"ridge": func(s data.Scale) (*model.Model, error) {
			return ridge.Fit(t.Context(), nil, x, data.Numbers(y), ridge.Options{Scale: s})
		},
		"ridge on −r": func(s data.Scale) (*model.Model, error) {
			return ridge.Fit(t.Context(), kernel.MustParse("-r"), x, data.Numbers(y), ridge.Options{Scale: s})
		},
		"svr": func(s data.Scale) (*model.Model, error) {
			return svm.Fit(t.Context(), nil, x, data.Numbers(y), svm.Options{Type: svm.SVR, Scale: s})
		},
	} {
		var m *model.Model
		before := math.Inf(1)
		for _, scale := range []data.Scale{data.ScaleStandard, data.ScaleLearn, data.ScaleRotate} {
			m = fittest.Reloaded(t, fittest.Must(fit(scale)))
			got := fittest.RMSE(fittest.Values(t, m, test), truth)
			if !(got < 0.8*before) {
				t.Errorf("%s under %s: the error is %.3f, after %.3f", name, scale, got, before)
			}
			before = got
		}
		if lengths := m.Summary().Lengths; name == "gp" && !(lengths[0].Length > 0.3 && lengths[0].Length < 1.5) {
			t.Errorf("a wave of length 2.1 in the first column gives %v", lengths)
		}
	}
}

func TestLengthsAreInTheColumnsOwnUnits(t *testing.T) {
	x, y := oblique(1, 100)
	var lengths [][]float64
	for formula, scale := range map[string]data.Scale{"rbf[1/a, 2/b]": data.ScaleNone, "rbf[1, 2]": data.ScaleLearn} {
		s := fittest.Must(gp.Fit(t.Context(), kernel.MustParse(formula), x, data.Numbers(y), gp.Options{Scale: scale})).Summary()
		lengths = append(lengths, []float64{s.Lengths[0].Length, s.Lengths[1].Length / 1000})
		if scale == data.ScaleNone {
			fittest.Near(t, "divisors", []float64{s.Settings["a"], s.Settings["b"] / 1000}, lengths[len(lengths)-1], 1e-6)
		}
	}
	fittest.Near(t, "lengths", lengths[0], lengths[1], 0.02)
}
