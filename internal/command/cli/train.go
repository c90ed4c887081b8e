package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

// trainFlags holds the flags of train.
type trainFlags struct {
	opts            mercer.Options
	data            dataFlags
	kernel          kernelFlags
	formula, output string
}

func (f *trainFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "`file` to save the model in")
	flags.StringVar(&f.formula, "kernel", "rbf", "the kernel's `formula`")
	f.kernel.register(cmd)
	choiceFlag(cmd, &f.opts.Method, "method", "how to learn (default auto for a table, else svc or ridge)", words(mercer.Methods()...)...)
	choiceFlag(cmd, &f.opts.Task, "task", "what to do with a target of integers", words(mercer.Regress, mercer.Classify)...)
	svmFlags(cmd, &f.opts)
	ridgeFlags(cmd, &f.opts)
	gpFlags(cmd, &f.opts)
	flags.BoolVar(&f.opts.AllowIndefinite, "allow-indefinite", false, "train although the kernel is not valid on this data")
	validationFlags(cmd, &f.opts)
	f.data.register(cmd)
	a.resourceFlags(cmd)
	a.seedFlag(cmd)
}

// options returns all but the kernel.
func (f *trainFlags) options(a *app) mercer.Options {
	opts := f.opts
	opts.Scale, opts.Seed = f.data.scale, a.seed
	return opts
}

func (f *trainFlags) learnsKernel() bool {
	return strings.EqualFold(strings.TrimSpace(f.formula), string(mercer.Auto))
}

// inputs lists the files that an output must not overwrite.
func (f *trainFlags) inputs(path string) []string {
	return append(f.data.files(), f.opts.BasisFile, path)
}

// source returns a file as the flags say to read it. The path "-" is stdin.
func (a *app) source(path string, f *dataFlags) mercer.Data {
	opts := f.options()
	opts.Stdin = a.stdin
	return mercer.File(path, opts)
}

func (a *app) trainCommand() *cobra.Command {
	var f trainFlags
	cmd := &cobra.Command{
		Use:   "train DATA -o MODEL",
		Short: "Fit a model to a file of data",
		Long: `Fit a model to a CSV, LIBSVM, NPY or Parquet file, which may be compressed; - reads stdin.

A table goes in as it is, and its target is its last column. Unless a kernel, a method or a
method's flag is given, the kernel is learned from it, and scored on held-out rows. A target of text
or of a few integers that repeat is classified, and any other is regressed, unless --task says otherwise.`,
		Example: `  mercer train examples/concrete.csv -o concrete.model
  mercer train examples/letter.csv --kernel '(1 + t/16)^4' -o letter.model
  mercer train examples/spam.csv --kernel 'rbf(gamma=g)' --set g=0.01 --cost 10 -o spam.model
  mercer train houses.csv --target price --ignore id --missing mean --method svr -o houses.model`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.train(cmd, &f, args[0]) },
	}
	f.register(a, cmd)
	formula := cmd.Flags().Lookup("kernel")
	formula.Usage, formula.DefValue = "the kernel's `formula`, or auto to learn one (default auto for a table, else rbf)", ""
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
	out, err := a.modelOutput(cmd, f.output, f.inputs(path)...)
	if err != nil {
		return err
	}
	opts := f.options(a)
	if f.learnsKernel() {
		if opts.Method != "" && opts.Method != mercer.Auto || f.kernel.settings != nil {
			return errors.New("--kernel auto chooses the method and every parameter: leave out --method and --set")
		}
		opts.Method = mercer.Auto
	} else if cmd.Flags().Changed("kernel") || f.kernel.settings != nil {
		if opts.Kernel, err = f.kernel.parse(f.formula); err != nil {
			return err
		}
	}
	ctx, done := a.progress(cmd.Context(), "training")
	result, err := mercer.Train(ctx, a.source(path, &f.data), opts)
	done()
	if err != nil {
		return err
	}
	if err := out.saveModel(result.Model); err != nil {
		return err
	}
	report := trainReport{describeModel(result.Model), result.HeldOut, result.Took.Seconds()}
	return a.beside(out).report(report, func(w io.Writer) {
		report.write(w)
		if result.HeldOut != nil && report.HeldOut == nil {
			fmt.Fprintf(w, "held out\t%s\n", describeScore(*result.HeldOut))
		}
		fmt.Fprintf(w, "saved\t%s, after %.2f s\n", f.output, time.Since(start).Seconds())
	})
}

// modelOutput is [app.output] for a command that must be told where its model goes.
func (a *app) modelOutput(cmd *cobra.Command, path string, inputs ...string) (output, error) {
	if path == "" {
		return output{}, usageError(cmd, errors.New("the model needs a file: give one with -o"))
	}
	out, err := a.output(path, inputs...)
	if err == nil && out.isStdout() && isTerminal(a.stdout) {
		return output{}, errors.New("a model is binary and would garble the terminal: give -o a file, or redirect stdout")
	}
	return out, err
}

func (o output) saveModel(m *model.Model) error {
	const large = 200 << 20 // if the points were in float64
	if points := fitted.Of(m).Points; points.Bytes() > large {
		debug.FreeOSMemory() // The system then buffers the file in the solver's pages, which is faster than in fresh ones.
	}
	return o.write(func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}
