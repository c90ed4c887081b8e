package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/explain"
	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
)

// mapFlags holds the flags of inspect's picture.
type mapFlags struct {
	plot, rows string
	over, at   []string
}

func (f *mapFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.plot, "plot", "", "draw the prediction as a curve or a map, in an SVG or PNG `file`")
	flags.StringSliceVar(&f.over, "over", nil, "one or two `columns` to draw over, each as NAME or NAME=FROM..TO")
	flags.StringArrayVar(&f.at, "at", nil, "hold another column at a value, as `NAME=VALUE` (default a typical one); repeatable")
	flags.StringVar(&f.rows, "data", "", "`file` of rows to show in the picture")
	a.resourceFlags(cmd)
}

func (f *mapFlags) options() (explain.SliceOptions, error) {
	opts := explain.SliceOptions{Ranges: map[string][2]string{}, At: map[string]string{}}
	if f.plot == "" && (f.over != nil || f.at != nil || f.rows != "") {
		return opts, errors.New("--over, --at and --data shape a picture, so they need --plot")
	}
	for _, entry := range f.over {
		name, ends, hasRange := strings.Cut(entry, "=")
		opts.Over = append(opts.Over, name)
		from, to, ok := strings.Cut(ends, "..")
		if !ok && strings.Count(ends, ":") == 1 {
			from, to, ok = strings.Cut(ends, ":")
		}
		if hasRange && !ok {
			return opts, fmt.Errorf("--over has %q: write a range as NAME=FROM..TO", entry)
		} else if hasRange {
			opts.Ranges[name] = [2]string{from, to}
		}
	}
	for _, entry := range f.at {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			return opts, fmt.Errorf("--at is %q: write it as NAME=VALUE", entry)
		}
		opts.At[name] = value
	}
	return opts, nil
}

// drawSlice draws a model over one or two of its columns, if a picture is wanted.
func (a *app) drawSlice(ctx context.Context, f *mapFlags, pic picture, m *model.Model) error {
	opts, err := f.options()
	if err != nil || !pic.wanted() {
		return err
	}
	if f.rows != "" {
		var read file.Options
		read.Schema = m.Schema()
		if opts.Rows, err = a.readData(ctx, f.rows, read); err != nil {
			return err
		}
	}
	s, err := explain.Slice(ctx, m, opts)
	switch {
	case err != nil:
		return err
	case len(s.Axes) == 1:
		return pic.draw(bandChart(m, s))
	}
	return pic.draw(sliceMaps(m, s)...)
}

// titleOf returns a model's kernel, if that is short enough to read.
func titleOf(m *model.Model) string {
	if formula := m.Kernel().String(); len(formula) <= 60 {
		return formula
	}
	return "Prediction"
}

// bandChart draws a curve with its bands, and any rows.
func bandChart(m *model.Model, s *explain.Surface) *plot.Chart {
	const deviations = 1.959964 // that hold 95% of a normal distribution
	chart := curveChart(titleOf(m), *s)
	chart.Wide = true
	curve := &chart.Series[0]
	var beneath []plot.Series
	if s.Lower != nil {
		beneath = append(beneath, plot.Series{Name: "95% for a new row", Kind: plot.Band, X: curve.X, Lower: s.Lower, Upper: s.Upper, Color: 5})
	}
	if s.Std != nil {
		band := plot.Series{Name: "95% for the function", Kind: plot.Band, X: curve.X, Lower: slices.Clone(curve.Y), Upper: slices.Clone(curve.Y)}
		floats.AddScaled(band.Lower, -deviations, s.Std)
		floats.AddScaled(band.Upper, deviations, s.Std)
		beneath = append(beneath, band)
	}
	if s.Points != nil && m.Classes() == nil {
		beneath = append(beneath, plot.Series{Name: s.Points.Name, Kind: plot.Scatter, X: s.Points.X, Y: s.Points.Y, Color: grey})
	}
	chart.Series = append(beneath, chart.Series...)
	return chart
}

// sliceMaps draws the first response and any deviation. Of several classes, it draws the one that is predicted and its probability.
func sliceMaps(m *model.Model, s *explain.Surface) (panels []plot.Panel) {
	var axes [2]plot.Axis
	var sizes [2]int
	for k, a := range s.Axes {
		var places []float64
		axes[k], places = columnAxis(a)
		sizes[k] = len(places)
		if a.Categories == nil {
			half := (places[1] - places[0]) / 2
			axes[k].Min, axes[k].Max = places[0]-half, places[len(places)-1]+half
		}
	}
	add := func(title string, key plot.Axis, values []float64) {
		h := &plot.HeatMap{
			Title: title, X: axes[0], Y: axes[1], Key: key, Values: slices.Collect(slices.Chunk(values, sizes[0])),
			Wide: sizes[0] == 2*sizes[1], Diverging: slices.Min(values) < 0 && slices.Max(values) > 0,
		}
		if s.Points != nil {
			h.Points = plot.Series{X: s.Points.X, Y: s.Points.Y}
		}
		panels = append(panels, h)
	}
	first := s.Responses[0]
	if classes := m.Classes(); len(classes) > 2 {
		likeliest, highest := make([]float64, len(first.Y)), slices.Clone(first.Y)
		for c, response := range s.Responses {
			for i, v := range response.Y {
				if v > highest[i] {
					likeliest[i], highest[i] = float64(c), v
				}
			}
		}
		var shown []string
		for i, c := range likeliest { // The key lists only the classes that occur.
			if !slices.Contains(shown, classes[int(c)]) {
				shown = append(shown, classes[int(c)])
			}
			likeliest[i] = float64(slices.Index(shown, classes[int(c)]))
		}
		add(titleOf(m), plot.Axis{Label: dataset.SchemaOf(m.Schema()).Layout().Target, Names: shown}, likeliest)
		if fitted.Of(m).HasProbabilities() {
			add("Probability of that class", plot.Axis{}, highest)
		}
		return panels
	}
	add(titleOf(m), plot.Axis{Label: first.Name}, first.Y)
	if s.Std != nil {
		add("Standard deviation", plot.Axis{}, s.Std)
	}
	return panels
}
