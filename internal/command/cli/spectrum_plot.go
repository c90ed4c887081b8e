package cli

import (
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/spectrum"
)

// panels returns the chart of the spectra, and that of the learning curves if there are any.
func (f *spectrumFlags) panels(reports []spectrumReport) []plot.Panel {
	sizes := &plot.Chart{
		Title: "Spectrum on " + f.heading("").place(), Ringed: "negative", Crossed: "zero",
		X: plot.Axis{Label: "degree", Scale: plot.Whole}, Y: plot.Axis{Label: "size of the coefficient", Scale: plot.Log10},
	}
	var valid []*sphereReport
	var colors []int
	for i, r := range reports {
		sizes.Series = append(sizes.Series, r.series(i)...)
		if s, ok := r.(*sphereReport); !ok {
			sizes.Y.Label = "size of the leading eigenvalues"
		} else if s.learning != nil && len(s.Degrees) > 1 {
			valid, colors = append(valid, s), append(colors, i)
		}
	}
	if valid == nil {
		return []plot.Panel{sizes}
	}
	return []plot.Panel{sizes, learningChart(valid, colors, len(reports) > 1)}
}

func addSize(s *plot.Series, degree int, v spectrum.Value) {
	s.X, s.Y, s.Ringed = append(s.X, float64(degree)), append(s.Y, v.Log10()), append(s.Ringed, v.Sign() < 0)
}

// mostDots is the number of degrees up to which each gets a dot.
const mostDots = 120

func (r *sphereReport) series(color int) []plot.Series {
	s := plot.Series{Name: r.Kernel, Color: color, Dots: len(r.Degrees) <= mostDots}
	for n, d := range r.Degrees {
		addSize(&s, n, d.Coefficient)
	}
	return []plot.Series{s}
}

func (r *ballReport) series(color int) []plot.Series {
	all := []plot.Series{{Name: r.Kernel, Color: color, Dots: len(r.Degrees) <= mostDots}}
	for n, d := range r.Degrees {
		for l, v := range d.Eigenvalues {
			if l == len(all) {
				all = append(all, plot.Series{Color: color, Dash: 2, Dots: all[0].Dots})
			}
			addSize(&all[l], n, v)
		}
	}
	return all
}

// learningChart shows the error on targets of the first few degrees. Colours tell the degrees apart,
// unless they are needed for the kernels.
func learningChart(reports []*sphereReport, colors []int, compared bool) *plot.Chart {
	const points, lowest, highest, neutral = 200, -3, 1, 6
	degrees := min(5, len(reports[0].Degrees)-1)
	if compared {
		degrees = min(3, degrees)
	}
	end := 2.0 // log₁₀ of the most rows
	for _, r := range reports {
		for n := range degrees + 1 {
			if rows, ok := r.learning.RowsToLearn(n, learnedShare); ok {
				end = min(max(end, rows.Log10()+0.5), 300)
			}
		}
	}
	chart := &plot.Chart{
		Title: fmt.Sprintf("Predicted learning curves of ridge with λ = %v", reports[0].Lambda),
		X:     plot.Axis{Label: "training rows", Scale: plot.Log10, Max: end},
		Y:     plot.Axis{Label: "test error on a target of one degree", Scale: plot.Log10, Min: lowest, Max: highest},
	}
	for i, r := range reports {
		lines := make([]plot.Series, degrees)
		for j := range points + 1 {
			x := end * float64(j) / points
			for n, e := range r.learning.At(math.Pow(10, x)).Errors[1 : degrees+1] {
				lines[n].X, lines[n].Y = append(lines[n].X, x), append(lines[n].Y, max(math.Log10(e), 4*lowest))
			}
		}
		for n := range lines {
			name := fmt.Sprint("degree ", n+1)
			if !compared {
				lines[n].Name, lines[n].Color = name, n
				if never := slices.Index(r.Unlearnable, n+1); never >= 0 { // These share one curve.
					lines[n].Name, lines[n].Dash = name+", never learned", min(never, 2)
				}
			} else if lines[n].Color, lines[n].Dash = colors[i], n; i == 0 {
				chart.Series = append(chart.Series, plot.Series{Name: name, Color: neutral, Dash: n})
			}
		}
		chart.Series = append(chart.Series, lines...)
	}
	return chart
}
