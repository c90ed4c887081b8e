package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/tune"
)

// validationFlags holds the flags of a cross-validation.
type validationFlags struct {
	folds  int
	metric metrics.Metric
}

func (f *validationFlags) register(cmd *cobra.Command) {
	cmd.Flags().Func("folds", "also report the score cross-validated with this `number` of folds", func(text string) (err error) {
		if f.folds, err = strconv.Atoi(text); err != nil || f.folds < 2 {
			return errors.New("give a whole number of at least 2")
		}
		return nil
	})
	var choices []option[metrics.Metric]
	for _, m := range []metrics.Metric{metrics.Accuracy, metrics.BalancedAccuracy, metrics.F1, metrics.AUC, metrics.RMSE, metrics.MAE, metrics.R2} {
		choices = append(choices, option[metrics.Metric]{string(m), m})
	}
	choiceFlag(cmd, &f.metric, "metric", "how to score the folds (default accuracy or rmse)", choices...)
}

func (f *validationFlags) options(t *training) tune.Options {
	return tune.Options{Folds: f.folds, Metric: f.metric, Seed: t.seed}
}

// tunable returns the method as package tune takes it.
func (m method) tunable(ctx context.Context, t *training) (tune.Learner, error) {
	switch {
	case m.unsupervised:
		return tune.Learner{}, fmt.Errorf("%s has no target by which held-out rows could be scored, so it cannot be cross-validated", m.name)
	case m.learner != nil:
		return m.learner(ctx, t)
	}
	return tune.Custom(func(ctx context.Context, k *kernel.Kernel, set *data.Set) (*model.Model, error) {
		fold := *t
		fold.Set, fold.kernel = set, k
		return m.fit(resource.Quiet(ctx), &fold)
	}, tune.CustomOptions{Weights: t.Weights, Scale: t.scale}), nil
}

// validate returns the score that --folds asks for, or nil.
func (a *app) validate(ctx context.Context, f *validationFlags, m method, t training) (*tune.Score, error) {
	if f.folds == 0 {
		if f.metric != "" {
			return nil, errors.New("--metric scores a cross-validation: add --folds 5")
		}
		return nil, nil
	}
	ctx, done := a.progress(ctx, "cross-validating")
	defer done()
	learner, err := m.tunable(resource.Quiet(ctx), &t)
	if err != nil {
		return nil, err
	}
	score, err := tune.Validate(ctx, learner, t.kernel, t.Rows, t.Target, f.options(&t))
	return &score, err
}

func describeScore(s tune.Score) string {
	return fmt.Sprintf("%s %s over %d folds", s.Metric, scoreText(s), s.Folds)
}

func scoreText(s tune.Score) string {
	if s.Metric.IsError() {
		return fmt.Sprintf("%#.5g ± %#.2g", s.Value, s.Spread)
	}
	return fmt.Sprintf("%.4f ± %.4f", s.Value, s.Spread)
}
