package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

// The methods that are chosen when --method is absent.
const (
	defaultClassifier = "svc"
	defaultRegressor  = "ridge"
)

// A method is one choice for --method.
type method struct {
	name         string
	unsupervised bool     // it needs no target, so a table's last column is a feature
	flags        []string // those of the methods' flags that it takes
	fit          func(context.Context, *training) (*model.Model, error)
	// learner is for a method whose folds can share work. Any other must regress.
	learner func(context.Context, *training) (tune.Learner, error)
}

// A training is what a method is given.
type training struct {
	*data.Set
	// stream is set for a file that is too large to hold. The set then has only a first row and some of the labels.
	stream          data.Stream
	moreTargets     []data.Target
	kernel          *kernel.Kernel // may have free parameters
	scale           data.Scale
	allowIndefinite bool
	seed            uint64
}

// trainFlags holds the flags of train.
type trainFlags struct {
	data            dataFlags
	kernel          kernelFlags
	formula, output string
	allowIndefinite bool
	method          string
	methods         []method
	validation      validationFlags
	svm             svmFlags
	ridge           ridgeFlags
	mayStream       bool // nothing but the fit needs the rows
}

func (f *trainFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "`file` to save the model in")
	flags.StringVar(&f.formula, "kernel", "rbf", "the kernel's `formula`")
	f.kernel.register(cmd)
	f.methods = slices.Concat(
		f.svm.methods(),
		f.ridge.methods(),
	)
	var names []option[string]
	for _, m := range f.methods {
		names = append(names, option[string]{m.name, m.name})
	}
	choiceFlag(cmd, &f.method, "method", "how to learn (default from the target)", names...)
	f.svm.register(cmd)
	f.ridge.register(cmd)
	flags.BoolVar(&f.allowIndefinite, "allow-indefinite", false, "train although the kernel is not valid on this data")
	f.validation.register(cmd)
	f.data.register(cmd)
	a.resourceFlags(cmd)
	a.seedFlag(cmd)
}

func (a *app) trainCommand() *cobra.Command {
	var f trainFlags
	cmd := &cobra.Command{
		Use:   "train DATA -o MODEL",
		Short: "Fit a model to a file of data",
		Long: `Fit a model to a CSV, LIBSVM, NPY or Parquet file, which may be compressed; - reads stdin.

A table's target is its last column, and its other columns are standardised. A target of text
or of at most 30 integers is classified, and any other is regressed.`,
		Example: `  mercer train examples/letter.csv --kernel '(1 + t/16)^4' -o letter.model
  mercer train examples/spam.csv --kernel 'rbf(gamma=g)' --set g=0.01 --cost 10 -o spam.model
  mercer train houses.csv --target price --ignore id --missing mean --method svr -o houses.model`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.train(cmd, &f, args[0]) },
	}
	f.register(a, cmd)
	return cmd
}

// A trainReport is the result of train.
type trainReport struct {
	modelReport
	*tune.Score
	Seconds float64 `json:"seconds"` // of the fit alone
}

func (a *app) train(cmd *cobra.Command, f *trainFlags, path string) error {
	start := time.Now()
	out, err := a.modelOutput(cmd, f.output, append(f.data.files(), f.ridge.basisFile, path)...)
	if err != nil {
		return err
	}
	f.mayStream = f.validation.folds == 0
	chosen, t, err := a.prepareTraining(cmd, f, path)
	if err != nil {
		return err
	}
	if chosen.name == "gp" && !cmd.Flags().Changed("kernel") {
		t.kernel = nil // which stands for the method's own default
	}
	score, err := a.validate(cmd.Context(), &f.validation, chosen, *t)
	if err != nil {
		return err
	}
	ctx, done := a.progress(cmd.Context(), "training")
	fitStart := time.Now()
	m, err := chosen.fit(ctx, t)
	seconds := time.Since(fitStart).Seconds()
	if done(); err != nil {
		return err
	}
	if err := out.saveModel(m); err != nil {
		return err
	}
	report := trainReport{describeModel(m), score, seconds}
	return a.beside(out).report(report, func(w io.Writer) {
		if report.write(w); score != nil {
			fmt.Fprintf(w, "held out\t%s\n", describeScore(*score))
		}
		fmt.Fprintf(w, "saved\t%s, after %.2f s\n", f.output, time.Since(start).Seconds())
	})
}

// prepareTraining reads the kernel and the data, and settles the method. Whatever is wrong with
// the flags alone is reported before the data is read.
func (a *app) prepareTraining(cmd *cobra.Command, f *trainFlags, path string) (method, *training, error) {
	k, err := f.kernel.parse(f.formula)
	if err != nil {
		return method{}, nil, err
	}
	var chosen method
	if f.method != "" {
		if chosen, err = f.choose(cmd, f.method); err != nil {
			return method{}, nil, err
		}
	}
	t := &training{
		kernel: k, scale: f.data.scale, allowIndefinite: f.allowIndefinite,
		seed: a.seed,
	}
	if err := a.readTraining(cmd.Context(), f, chosen, t, path); err != nil {
		return method{}, nil, err
	}
	if !chosen.unsupervised && t.Target.Len() == 0 {
		return method{}, nil, fmt.Errorf("%s has no target: name one with --target or --target-file, or choose a --method that needs none, such as one-class", path)
	}
	if f.method == "" {
		name, reason := defaultMethod(t.Set)
		if chosen, err = f.choose(cmd, name); err != nil {
			return method{}, nil, fmt.Errorf("%s, and %w", reason, err)
		}
		a.notef("note: %s, so the method is %s; --method chooses another", reason, name)
	}
	return chosen, t, nil
}

func defaultMethod(set *data.Set) (name, reason string) {
	y := set.Target
	if slices.Contains(set.Weights, 0) {
		var counted []int
		for i, w := range set.Weights {
			if w > 0 {
				counted = append(counted, i)
			}
		}
		y = y.Select(counted)
	}
	target := "the target"
	if column := set.Rows.Layout().Target; column != "" {
		target += ", column " + printable(column) + ","
	}
	if y.IsCategorical() {
		return defaultClassifier, target + " looks like classes"
	}
	return defaultRegressor, target + " looks like a quantity"
}

// choose returns the named method, if it takes all of the methods' flags that were given.
func (f *trainFlags) choose(cmd *cobra.Command, name string) (method, error) {
	chosen := f.methods[slices.IndexFunc(f.methods, func(m method) bool { return m.name == name })]
	takers := map[string][]string{}
	var stray string
	for _, m := range f.methods {
		for _, flag := range m.flags {
			if takers[flag] = append(takers[flag], m.name); cmd.Flags().Changed(flag) && !slices.Contains(chosen.flags, flag) {
				stray = flag
			}
		}
	}
	if stray != "" {
		return method{}, fmt.Errorf("%s has no --%s: leave it out, or choose --method %s", name, stray, strings.Join(takers[stray], " or "))
	}
	return chosen, nil
}

// modelOutput is [app.output] for a command that must be told where its model goes.
func (a *app) modelOutput(cmd *cobra.Command, path string, inputs ...string) (output, error) {
	if path == "" {
		return output{}, usageError(cmd, errors.New("the model needs a file: give one with -o"))
	}
	if path == "-" && isTerminal(a.stdout) {
		return output{}, errors.New("a model is binary and would garble the terminal: give -o a file, or redirect stdout")
	}
	return a.output(path, inputs...)
}

func (o output) saveModel(m *model.Model) error {
	return o.write(func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}
