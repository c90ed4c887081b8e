package model_test

import (
	"math"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// Two points that mirror each other split the line at 0.3, and half the rows lie closer to it than float32 can tell.
func TestCloseVotesAreSettledInFloat64(t *testing.T) {
	const boundary = 0.3
	p := fitted.Parts{
		Kernel: kernel.MustParse("exp(-r^2)"), Readout: fitted.Votes, Classes: []string{"left", "right"},
		Terms: []gram.Term{{Weights: []float64{-1, 1}}}, Bias: []float64{0}, Precision: gram.Double, SingleError: 1e-5,
	}
	p.Schema, p.Points, _ = data.Fit(must(data.FromSlices([][]float64{{boundary - 1}, {boundary + 1}})), nil, data.ScaleNone)
	var rows [][]float64
	var want []string
	for i := range 300 {
		distance := math.Pow(10, -float64(i)/25)
		rows, want = append(rows, []float64{boundary - distance}, []float64{boundary + distance}), append(want, p.Classes...)
	}
	got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(rows)), model.Options{}))
	if !slices.Equal(got.Labels, want) {
		t.Errorf("the labels should alternate, and end with %v", got.Labels[len(want)-20:])
	}
	clearRows := slices.Repeat(rows[:2], 300)
	if got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(clearRows)), model.Options{})); !slices.Equal(got.Labels, want) {
		t.Errorf("with no row in doubt, the labels start with %v", got.Labels[:20])
	}
}

// Far out, the two distances differ by less than float32 can tell, and by far more than the error at the training scale.
func TestFarRowsGetTheSameLabelsTogetherAsAlone(t *testing.T) {
	p := fitted.Parts{
		Kernel: kernel.MustParse("-r^2"), Readout: fitted.Votes, Classes: []string{"left", "right"},
		Terms: []gram.Term{{Weights: []float64{-1, 1}}}, Bias: []float64{0}, Precision: gram.Double, SingleError: 1e-5,
	}
	p.Schema, p.Points, _ = data.Fit(must(data.FromSlices([][]float64{{-0.6, -0.8}, {0.6, 0.8}})), nil, data.ScaleNone)
	var rows [][]float64
	var want []string
	for i := range 600 {
		far, side := 1000+float64(i), 0.001*float64(2*(i%2)-1)
		rows, want = append(rows, []float64{0.8*far + 0.6*side, -0.6*far + 0.8*side}), append(want, p.Classes[i%2])
	}
	if got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(rows)), model.Options{})); !slices.Equal(got.Labels, want) {
		t.Errorf("the labels should alternate, and start with %v", got.Labels[:20])
	}
}
