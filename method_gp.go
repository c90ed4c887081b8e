package mercer

import (
	"context"

	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/model"
)

var gpMethod = method{
	name: GP, tasks: []Task{Regress}, options: []string{"basis", "noise", "amplitude"}, streams: true,
	fit: func(ctx context.Context, j *job) (*model.Model, error) {
		opts := gp.Options{
			Noise: j.Noise, Amplitude: j.Amplitude, Basis: j.Basis,
			Weights: j.Weights, Scale: j.Scale, AllowIndefinite: j.AllowIndefinite, Seed: j.Seed,
		}
		if j.stream != nil {
			return gp.FitStream(ctx, j.Kernel, j.stream, opts)
		}
		return gp.Fit(ctx, j.Kernel, j.Rows, j.Target, opts)
	},
}
