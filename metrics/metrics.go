// Package metrics names the scores by which cross-validation compares models. In each, a row of weight k counts k times.
// To score a model on some rows, call mercer.Score.
package metrics

// A Metric is a way to score predictions.
type Metric string

// The metrics.
const (
	Accuracy         Metric = "accuracy"
	BalancedAccuracy Metric = "balanced-accuracy" // the mean recall of the true classes that occur
	F1               Metric = "f1"                // the mean of the classes' F1 scores
	AUC              Metric = "auc"               // the area under the ROC curve, for two classes
	RMSE             Metric = "rmse"
	MAE              Metric = "mae"
	R2               Metric = "r2" // 1 − Σ error² / Σ (target − mean)²
)

// IsError reports whether less is better.
func (m Metric) IsError() bool { return m == RMSE || m == MAE }
