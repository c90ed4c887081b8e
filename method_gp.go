package mercer

import (
	"context"

	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/model"
)

var gpMethod = method{
	name: GP, tasks: []Task{Regress, Classify}, regresses: true, streams: true,
	options: []string{"basis", "noise", "amplitude", "mean", "trend", "start", "probability", "class-weight"},
	fit: func(ctx context.Context, j *job) (*model.Model, error) {
		opts := gp.Options{
			Noise: j.Noise, Amplitude: j.Amplitude, Mean: j.Mean, Trend: j.Trend, Start: j.Start, Classify: j.Task == Classify, Basis: j.Basis,
			Weights: j.Weights, ClassWeights: j.ClassWeights, Balanced: j.Balanced, Scale: j.Scale, AllowIndefinite: j.AllowIndefinite, Seed: j.Seed,
		}
		if j.stream != nil {
			return gp.FitStream(ctx, j.Kernel, j.stream, opts)
		}
		return gp.Fit(ctx, j.Kernel, j.Rows, j.Target, opts)
	},
}
