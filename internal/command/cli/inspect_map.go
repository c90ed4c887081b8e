package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/model"
)

// drawMap draws the first output of a model on the globe, at the middle of each square degree.
func drawMap(ctx context.Context, pic picture, m *model.Model) error {
	const height, width = 180, 360
	layout := m.Schema().Layout()
	latitude := slices.IndexFunc(layout.Columns, func(c data.Column) bool { return c.Kind == data.Latitude })
	if len(layout.Columns) != 2 || latitude < 0 || m.Classes() != nil {
		return errors.New("--plot draws a map, so it needs a model that predicts a number from the two columns of --latlon alone")
	}
	degrees := make([]float64, 2*height*width)
	for i := range height * width {
		degrees[2*i+latitude], degrees[2*i+1-latitude] = float64(i/width)-89.5, float64(i%width)-179.5
	}
	grid, err := data.FromFlat(height*width, 2, degrees)
	if err != nil {
		return err
	}
	p, err := m.Predict(ctx, grid, model.Options{})
	if err != nil {
		return err
	}
	values := make([][]float64, height)
	for i := range height * width {
		values[i/width] = append(values[i/width], p.Values[i*m.Outputs()])
	}
	return pic.draw(&plot.HeatMap{
		Title: m.Kernel().String(), Values: values, Wide: true, Key: plot.Axis{Label: layout.Target},
		X: plot.Axis{Label: "longitude", Min: -180, Max: 180}, Y: plot.Axis{Label: "latitude", Min: -90, Max: 90},
		Diverging: slices.Min(p.Values) < 0 && slices.Max(p.Values) > 0,
	})
}
