package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/mercer-kernels/mercer"
)

func writeScores(w io.Writer, r *mercer.Scores) {
	fmt.Fprintf(w, "rows\t%d", r.Rows)
	if r.Dropped > 0 {
		fmt.Fprintf(w, ", %d left blank for a missing cell", r.Dropped)
	}
	if r.Scored > 0 && r.Scored < r.Rows {
		fmt.Fprintf(w, ", %d scored against a target", r.Scored)
	}
	fmt.Fprintln(w)
	if r.Outliers != nil {
		fmt.Fprintf(w, "outliers\t%d\n", *r.Outliers)
	}
	if r.Accuracy != nil {
		fmt.Fprintf(w, "accuracy\t%.2f%%, or %.2f%% with classes weighted equally\n", 100**r.Accuracy, 100**r.BalancedAccuracy)
	}
	if r.AUC != nil {
		fmt.Fprintf(w, "AUC\t%.4f\n", *r.AUC)
	}
	if r.LogLoss != nil {
		fmt.Fprintf(w, "log loss\t%.4g, and a Brier score of %.4g\n", *r.LogLoss, *r.Brier)
	}
	if r.UnknownLabels > 0 {
		fmt.Fprintf(w, "unknown\t%s with a label that training did not have, counted as wrong\n", count(r.UnknownLabels, "row"))
	}
	if r.RMSE != nil {
		fmt.Fprintf(w, "RMSE\t%.6g\nMAE\t%.6g\n", *r.RMSE, *r.MAE)
	}
	if r.R2 != nil {
		fmt.Fprintf(w, "R²\t%.6g\n", *r.R2)
	}
	if r.Confusion != nil {
		names := make([]string, len(r.Classes))
		for c, class := range r.Classes {
			names[c] = printable(class)
		}
		fmt.Fprintf(w, "\ntrue \\ predicted\t%s\n", strings.Join(names, "\t"))
		for truth, row := range r.Confusion {
			fmt.Fprint(w, names[truth])
			for _, n := range row {
				fmt.Fprintf(w, "\t%d", n)
			}
			fmt.Fprintln(w)
		}
	}
}
