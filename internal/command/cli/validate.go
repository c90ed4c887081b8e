package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/tune"
)

// validationFlags gives cmd the flags of a cross-validation.
func validationFlags(cmd *cobra.Command, o *mercer.Options) {
	cmd.Flags().Func("folds", "also report the score cross-validated with this `number` of folds", atLeast(2, &o.Folds))
	cmd.Flags().StringVar(&o.Groups, "groups", "", "`column` whose rows with one value stay in one fold; it is no feature")
	cmd.Flags().StringVar(&o.Ordered, "ordered", "", "`column` of times: predict each fold from earlier rows only")
	choices := words(metrics.Accuracy, metrics.BalancedAccuracy, metrics.F1, metrics.AUC, metrics.RMSE, metrics.MAE, metrics.R2)
	choiceFlag(cmd, &o.Metric, "metric", "how to score the folds (default accuracy or rmse)", choices...)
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
