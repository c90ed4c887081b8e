package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
)

// svmFlags gives cmd the flags of the five support vector machines.
func svmFlags(cmd *cobra.Command, o *mercer.Options) {
	flags := cmd.Flags()
	flags.Var((*positive)(&o.Cost), "cost", "price of a margin error (default 1; in regression, the target's spread)")
	flags.Var((*positive)(&o.Nu), "nu", "bound on the share of margin errors, up to 1 (default 0.5)")
	flags.Func("epsilon", "`size` of the largest error that svr ignores (default 0.1 times the target's spread)", notNegative(&o.Epsilon))
	flags.Var((*positive)(&o.Tolerance), "tolerance", "gap at which an SVM stops (default 0.001; in regression, times the target's spread)")
	flags.BoolVar(&o.Probability, "probability", false, "calibrate an SVM or ridge on held-out rows, so that predict can give probabilities or intervals")
	flags.Func("class-weight", "multiply the weight of a class, as `LABEL=WEIGHT` (repeatable), or balanced", func(text string) error { return addClassWeights(o, text) })
}

// addClassWeights also takes several separated by commas, though a label may itself hold commas.
func addClassWeights(o *mercer.Options, text string) error {
	if text == "balanced" {
		o.Balanced = true
		return nil
	}
	if o.ClassWeights == nil {
		o.ClassWeights = map[string]float64{}
	}
	entry := ""
	for part := range strings.SplitSeq(text, ",") {
		entry += part
		at := strings.LastIndexByte(entry, '=')
		weight, err := strconv.ParseFloat(entry[at+1:], 64)
		if at < 0 || err != nil {
			entry += ","
			continue
		}
		if earlier, ok := o.ClassWeights[entry[:at]]; ok {
			weight *= earlier
		}
		o.ClassWeights[entry[:at]], entry = weight, ""
	}
	if entry != "" {
		return errors.New("write it as LABEL=WEIGHT, or as balanced")
	}
	return nil
}
