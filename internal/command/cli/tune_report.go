package cli

import (
	"fmt"
	"image"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/tune"
)

// A tuneReport is the result of tune. The model is the refitted one.
type tuneReport struct {
	Best map[string]float64 `json:"best"`
	tune.Score
	Edges []tune.Edge `json:"edges"`
	modelReport
	Cells   []cellReport `json:"cells"`
	Seconds float64      `json:"seconds"`
}

type cellReport struct {
	Kernel string             `json:"kernel"`
	Values map[string]float64 `json:"values"`
	Score  *float64           `json:"score,omitempty"`
	Spread *float64           `json:"spread,omitempty"`
	// Estimate stands for the score of a cell that was dropped early.
	Estimate *float64 `json:"estimate,omitempty"`
	Error    string   `json:"error,omitempty"`
}

func newTuneReport(r *tune.Result, seconds float64) tuneReport {
	report := tuneReport{Best: r.Best.Values, Score: r.Best.Score, Edges: append([]tune.Edge{}, r.Edges...), modelReport: describeModel(r.Model), Seconds: seconds}
	for _, g := range r.Grids {
		for _, c := range g.Cells {
			cell := cellReport{Kernel: c.Kernel.String(), Values: c.Values, Score: &c.Value, Spread: &c.Spread}
			if c.Err != nil {
				cell.Score, cell.Spread, cell.Error = nil, nil, c.Err.Error()
			} else if c.Dropped {
				cell.Score, cell.Spread, cell.Estimate = nil, nil, &c.Value
			}
			report.Cells = append(report.Cells, cell)
		}
	}
	return report
}

func (r tuneReport) write(w io.Writer) {
	fmt.Fprintf(w, "best\t%s\nheld out\t%s\n", describeValues(r.Best), describeScore(r.Score))
	r.modelReport.write(w)
}

func estimateText(s tune.Score) string {
	value, _, _ := strings.Cut(scoreText(s), " ")
	return value
}

func describeValues(values map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, values[name]))
	}
	if parts == nil {
		return "the only setting"
	}
	return strings.Join(parts, ", ")
}

// writeTables gives each kernel a table, with the values of its last axis across.
func writeTables(w io.Writer, r *tune.Result) {
	for _, g := range r.Grids {
		fmt.Fprintf(w, "%s: %s ± standard deviation over %d folds", g.Kernel, r.Best.Metric, r.Best.Folds)
		if slices.ContainsFunc(g.Cells, func(c *tune.Cell) bool { return c.Dropped }) {
			fmt.Fprint(w, ", or (an estimate) for a cell that was dropped early")
		}
		fmt.Fprintln(w)
		down, width := g.Axes[:max(0, len(g.Axes)-1)], 1
		var header []string
		for _, a := range down {
			header = append(header, a.Name)
		}
		if len(g.Axes) > 0 {
			across := g.Axes[len(down)]
			for _, v := range across.Values {
				header = append(header, fmt.Sprintf("%s=%v", across.Name, v))
			}
			width = len(across.Values)
			fmt.Fprintln(w, strings.Join(header, "\t"))
		}
		for row := range slices.Chunk(g.Cells, width) {
			var texts []string
			for _, a := range down {
				texts = append(texts, fmt.Sprint(row[0].Values[a.Name]))
			}
			for _, c := range row {
				text := scoreText(c.Score)
				switch {
				case c.Err != nil:
					text = "failed"
				case c.Dropped:
					text = "(" + estimateText(c.Score) + ")"
				case c == r.Best:
					text += " *"
				}
				texts = append(texts, text)
			}
			fmt.Fprintln(w, strings.Join(texts, "\t"))
		}
		fmt.Fprintln(w)
	}
}

// heatMaps draws each kernel's two longest axes. Where it has more, a square shows the best of its cells.
func heatMaps(r *tune.Result) (panels []plot.Panel) {
	for _, g := range r.Grids {
		axes := slices.Clone(g.Axes)
		for len(axes) > 2 {
			shortest := slices.MinFunc(axes, func(a, b tune.Axis) int { return len(a.Values) - len(b.Values) })
			axes = slices.DeleteFunc(axes, func(a tune.Axis) bool { return a.Name == shortest.Name })
		}
		for len(axes) < 2 {
			axes = slices.Insert(axes, 0, tune.Axis{Values: []float64{0}})
		}
		y, x := axes[0], axes[1]
		h := &plot.HeatMap{Title: g.Kernel.String(), X: plotAxis(x), Y: plotAxis(y), Key: plot.Axis{Label: string(r.Best.Metric)}}
		for range y.Values {
			h.Values = append(h.Values, slices.Repeat([]float64{math.NaN()}, len(x.Values)))
		}
		for _, c := range g.Cells {
			at := image.Pt(slices.Index(x.Values, c.Values[x.Name]), slices.Index(y.Values, c.Values[y.Name]))
			if shown := &h.Values[at.Y][at.X]; c.Err == nil && (math.IsNaN(*shown) || c.Value < *shown == c.Metric.IsError()) {
				*shown = c.Value
			}
			if c == r.Best {
				h.Marked = []image.Point{at}
			}
		}
		panels = append(panels, h)
	}
	return panels
}

func plotAxis(a tune.Axis) plot.Axis {
	if a.Name == "" {
		return plot.Axis{Names: []string{""}}
	}
	axis := plot.Axis{Label: a.Name}
	for _, v := range a.Values {
		axis.Names = append(axis.Names, fmt.Sprintf("%.3g", v))
	}
	return axis
}
