package model

import (
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
)

// bound fills in intervals that miss equally often on each side. Each holds its prediction.
func bound(v *fitted.Intervals, result *Predictions, x *data.Rows, probability float64) error {
	low, high := min(0, v.Score((1-probability)/2, false)), max(0, v.Score((1-probability)/2, true))
	result.Lower, result.Upper = make([]float64, x.Len()), make([]float64, x.Len())
	var buffer []float64
	for i, prediction := range result.Values {
		scale := v.Scale(x.RowIn(&buffer, i), prediction)
		result.Lower[i], result.Upper[i] = prediction+scale*low, prediction+scale*high
		if !fitted.AllFinite([]float64{result.Lower[i], result.Upper[i]}) {
			return fmt.Errorf("row %d: %w", i+1, errOverflow)
		}
	}
	return nil
}

// ErrNoIntervals is the error for [Options.Interval] from a model that has none.
var ErrNoIntervals = errors.New("the model gives no intervals, which need a Gaussian process or a regression with held-out errors")
