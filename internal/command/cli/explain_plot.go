package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"

	"github.com/mercer-kernels/mercer/explain"
	"github.com/mercer-kernels/mercer/internal/command/plot"
)

// grey is the colour of lines of reference and of rows.
const grey = maxCompared - 1

// panels returns the importances, the comparisons with the truth, and the effects.
func (r explainReport) panels() []plot.Panel {
	panels := []plot.Panel{r.importanceChart()}
	unit, diagonal := plot.Axis{Min: -0.02, Max: 1.02}, plot.Series{X: []float64{0, 1}, Y: []float64{0, 1}, Color: grey, Dash: 1}
	labelled := func(a plot.Axis, label string) plot.Axis {
		a.Label = label
		return a
	}
	if s := r.Residuals; s != nil {
		ends, truths := []float64{slices.Min(s.X), slices.Max(s.X)}, make([]float64, len(s.X))
		for i := range truths {
			truths[i] = s.X[i] + s.Y[i]
		}
		predicted := plot.Axis{Label: "prediction"}
		panels = append(panels,
			&plot.Chart{Title: "Target against prediction", X: predicted, Y: plot.Axis{Label: s.Name}, Series: []plot.Series{
				{X: s.X, Y: truths, Kind: plot.Scatter}, {X: ends, Y: ends, Color: grey, Dash: 1},
			}},
			&plot.Chart{Title: "Residuals", X: predicted, Y: plot.Axis{Label: "target − prediction"}, Series: []plot.Series{
				{X: s.X, Y: s.Y, Kind: plot.Scatter}, {X: ends, Y: []float64{0, 0}, Color: grey, Dash: 1},
			}})
	}
	if len(r.ROC) > 0 {
		chart := &plot.Chart{Title: "ROC", X: labelled(unit, "false positive rate"), Y: labelled(unit, "true positive rate"), Series: []plot.Series{diagonal}}
		area := func(s explain.Series) float64 { return integrate.Trapezoidal(s.X, s.Y) }
		curves := slices.SortedStableFunc(slices.Values(r.ROC), func(a, b explain.Series) int { return cmp.Compare(area(a), area(b)) })
		if len(curves) > grey {
			chart.Title, curves = fmt.Sprintf("ROC of the %d hardest classes", grey), curves[:grey]
		}
		for c, s := range curves {
			chart.Series = append(chart.Series, plot.Series{Name: fmt.Sprintf("%s, AUC %.3f", s.Name, area(s)), X: s.X, Y: s.Y, Color: c})
		}
		panels = append(panels, chart)
	}
	if s := r.Calibration; s != nil {
		panels = append(panels, &plot.Chart{
			Title: "Calibration", X: labelled(unit, "probability of "+s.Name), Y: labelled(unit, "share that came true"),
			Series: []plot.Series{diagonal, {X: s.X, Y: s.Y, Dots: true}},
		})
	} else if r.Scores.Confusion != nil {
		panels = append(panels, r.confusionMap())
	}
	return append(panels, effectCharts(r.Effects)...)
}

func (r explainReport) importanceChart() *plot.Chart {
	const mostBars = 20
	chart, bars := &plot.Chart{Title: "Importance", X: plot.Axis{Label: lossLabels[r.Loss] + " by shuffling"}}, plot.Series{Kind: plot.Bars}
	if len(r.Ranking) > mostBars {
		chart.Title = fmt.Sprintf("Importance, of the first %d of %d columns", mostBars, len(r.Ranking))
	}
	for _, column := range slices.Backward(r.Ranking[:min(len(r.Ranking), mostBars)]) {
		value, doubt := r.Importance[column], r.ImportanceError[column]
		bars.X, bars.Y, chart.Y.Names = append(bars.X, value), append(bars.Y, float64(len(bars.Y))), append(chart.Y.Names, column)
		bars.Lower, bars.Upper = append(bars.Lower, value-doubt), append(bars.Upper, value+doubt)
	}
	chart.Series = []plot.Series{bars}
	return chart
}

func (r explainReport) confusionMap() *plot.HeatMap {
	classes := r.Scores.Classes
	h := &plot.HeatMap{Title: "Confusion", X: plot.Axis{Label: "predicted", Names: classes}, Y: plot.Axis{Label: "true", Names: classes}, Key: plot.Axis{Label: "rows"}}
	for _, counts := range r.Scores.Confusion {
		var row []float64
		for _, n := range counts {
			row = append(row, float64(n))
		}
		h.Values = append(h.Values, row)
	}
	return h
}

// effectCharts share one scale, so that their slopes can be compared.
func effectCharts(effects []explain.Surface) (panels []plot.Panel) {
	const mostCategories = 8
	var charts []*plot.Chart
	low, high := math.Inf(1), math.Inf(-1)
	for _, s := range effects {
		s.Axes = slices.Clone(s.Axes)
		s.Axes[0].Categories = s.Axes[0].Categories[:min(len(s.Axes[0].Categories), mostCategories)]
		chart := curveChart("Effect of "+s.Axes[0].Column, s)
		for i, series := range chart.Series {
			chart.Series[i].Dots = true
			for _, y := range series.Y {
				low, high = min(low, y), max(high, y)
			}
		}
		charts = append(charts, chart)
	}
	for _, chart := range charts {
		if margin := (high - low) / 20; margin > 1e-9*max(-low, high) {
			chart.Y.Min, chart.Y.Max = low-margin, high+margin
		}
		panels = append(panels, chart)
	}
	return panels
}

// columnAxis returns an axis, and the place of each of its values.
func columnAxis(a explain.Axis) (axis plot.Axis, places []float64) {
	axis, places = plot.Axis{Label: a.Column, Names: a.Categories}, a.Values
	if a.IsTime {
		axis.Scale = plot.Days
	}
	for i := range a.Categories {
		places = append(places, float64(i))
	}
	return axis, places
}

// curveChart draws the responses over one axis: of too many, those that move furthest.
func curveChart(title string, s explain.Surface) *plot.Chart {
	axis, places := columnAxis(s.Axes[0])
	chart := &plot.Chart{Title: title, X: axis, Y: plot.Axis{Label: s.Responses[0].Name}}
	order := byMovement(s)
	order = order[:min(len(order), grey)]
	slices.Sort(order)
	for color, c := range order {
		series := plot.Series{X: places, Y: s.Responses[c].Y[:len(places)], Color: color}
		if axis.Names != nil {
			series.Kind, series.Dots = plot.Scatter, true
		}
		if len(s.Responses) > 1 {
			series.Name, chart.Y.Label = s.Responses[c].Name, ""
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}
