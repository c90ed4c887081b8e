package cli

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/svm"
	"github.com/mercer-kernels/mercer/tune"
)

// svmFlags holds the flags of the five support vector machines.
type svmFlags struct {
	opts svm.Options
}

func (f *svmFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*positive)(&f.opts.Cost), "cost", "price of a margin error (default 1; in regression, the target's standard deviation)")
	flags.Var((*positive)(&f.opts.Nu), "nu", "bound on the share of margin errors, up to 1 (default 0.5)")
	flags.Func("epsilon", "largest `error` that svr ignores (default 0.1 standard deviations of the target)", func(text string) error {
		v, err := strconv.ParseFloat(text, 64)
		if f.opts.Epsilon = &v; err != nil || !(v >= 0) {
			return errors.New("give a number that is 0 or more")
		}
		return nil
	})
	flags.Var((*positive)(&f.opts.Tolerance), "tolerance", "gap at which an SVM stops (default 0.001; in regression, in standard deviations)")
	flags.BoolVar(&f.opts.Probability, "probability", false, "calibrate an SVM on held-out rows, so that predict can give probabilities")
	flags.Func("class-weight", "multiply the cost of a class, as `LABEL=WEIGHT` (repeatable)", f.addClassWeights)
}

// addClassWeights also takes several separated by commas, though a label may itself hold commas.
func (f *svmFlags) addClassWeights(text string) error {
	if f.opts.ClassWeights == nil {
		f.opts.ClassWeights = map[string]float64{}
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
		if earlier, ok := f.opts.ClassWeights[entry[:at]]; ok {
			weight *= earlier
		}
		f.opts.ClassWeights[entry[:at]], entry = weight, ""
	}
	if entry != "" {
		return errors.New("write it as LABEL=WEIGHT")
	}
	return nil
}

func (f *svmFlags) methods() []method {
	of := func(kind svm.Type, flags ...string) method {
		return method{
			name: kind.String(), unsupervised: kind == svm.OneClass, flags: append(flags, "tolerance", "probability"),
			fit: func(ctx context.Context, t *training) (*model.Model, error) {
				return svm.Fit(ctx, t.kernel, t.Rows, t.Target, f.options(kind, t))
			},
			learner: func(_ context.Context, t *training) (tune.Learner, error) { return tune.SVM(f.options(kind, t)), nil },
		}
	}
	return []method{
		of(svm.SVC, "cost", "class-weight"),
		of(svm.NuSVC, "nu", "class-weight"),
		of(svm.SVR, "cost", "epsilon"),
		of(svm.NuSVR, "cost", "nu"),
		of(svm.OneClass, "nu"),
	}
}

func (f *svmFlags) options(kind svm.Type, t *training) svm.Options {
	opts := f.opts
	opts.Type, opts.Weights, opts.Scale, opts.AllowIndefinite = kind, t.Weights, t.scale, t.allowIndefinite
	opts.Seed = t.seed
	return opts
}

// A positive is a flag's number that cannot be set to 0, which options take for "the default".
type positive float64

func (p *positive) Type() string   { return "number" }
func (p *positive) String() string { return strconv.FormatFloat(float64(*p), 'g', -1, 64) }

func (p *positive) Set(text string) error {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || !(v > 0 && v <= math.MaxFloat64) {
		return errors.New("give a positive number")
	}
	*p = positive(v)
	return nil
}
