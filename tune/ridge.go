package tune

import (
	"cmp"
	"context"

	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

// Ridge searches lambda, whose values share each fold's factorisations. If lambda is neither given nor
// searched, each fold chooses its own. Only the refit makes notes.
func Ridge(opts ridge.Options) Learner {
	l := Learner{name: "ridge", classifies: opts.Classify, ifText: true, settingsAreFree: true,
		settings: []setting{{name: "lambda", main: true, given: opts.Lambda != 0, choose: lambdas}},
		weights:  opts.Weights, scale: opts.Scale}
	l.fit = func(ctx context.Context, c *Cell, v *validation) (*model.Model, error) {
		o := opts
		o.Lambda, o.Weights = cmp.Or(c.settings["lambda"], o.Lambda), v.Weights
		return ridge.Fit(ctx, c.Kernel, v.Rows, v.Target, o)
	}
	l.predict = refitting(func(ctx context.Context, cells []*Cell, v *validation) ([]*model.Model, error) {
		o := opts
		o.Weights, o.ClassWeights = v.Weights, classweight.Among(v.Target, o.ClassWeights)
		var path []float64
		for _, c := range cells {
			path = append(path, cmp.Or(c.settings["lambda"], o.Lambda))
		}
		if path[0] == 0 {
			m, err := ridge.Fit(ctx, cells[0].Kernel, v.Rows, v.Target, o)
			return []*model.Model{m}, err
		}
		return ridge.Path(ctx, cells[0].Kernel, v.Rows, v.Target, path, o)
	})
	return l
}

func lambdas(_ *validation, size float64) []float64 { return powers(nearestPower(size, 10), 10, -5, 1) }
