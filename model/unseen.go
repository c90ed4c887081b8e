package model

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
)

// unseenEffects returns, for each text column of the trend, the deviation that it adds at each scaled row. That is 0
// unless the row has a category that training never saw. The trend gives it no effect, and it is taken to have one
// drawn as those of the known categories were.
func (m *Model) unseenEffects(x *data.Rows) (deviations [][]float64) {
	trend := m.parts().Trend
	var buffer []float64
	for _, field := range fitted.TextFields(m.Schema(), trend.Coordinates()) {
		_, spread := dataset.SchemaOf(m.Schema()).Scaling()
		var effects []float64
		among := make([]float64, len(trend.Columns))
		for _, c := range field {
			effects, among[c] = append(effects, trend.Coefficients[c]/spread[trend.Columns[c]]), 1
		}
		if len(effects) < 2 {
			continue
		}
		// The mean square of a new effect is the known ones' mean², plus their variance times 1 + 1/n.
		n, mean := float64(len(effects)), floats.Sum(effects)/float64(len(effects))
		floats.AddConst(-mean, effects)
		deviation := math.Hypot(mean, floats.Norm(effects, 2)*math.Sqrt((1+1/n)/(n-1)))
		added := make([]float64, x.Len())
		for i := range added {
			if trend.Sum(x.RowIn(&buffer, i), among) == 0 {
				added[i] = deviation
			}
		}
		deviations = append(deviations, added)
	}
	return deviations
}
