package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

// A Cluster runs the jobs of mercer-beam, whose dependencies stay in a module of their own.
type Cluster interface {
	// Match returns the files that some patterns name.
	Match(ctx context.Context, patterns []string) ([]string, error)
	// Train returns the model once it is saved.
	Train(ctx context.Context, job ClusterTraining) (*model.Model, error)
	Predict(ctx context.Context, job ClusterPrediction) error
}

// A ClusterTraining is what mercer-beam's train was asked for.
type ClusterTraining struct {
	Files             []string
	Read              file.Options
	Kernel            *kernel.Kernel
	Ridge             ridge.Options
	Regress           bool
	BasisFile, Output string
	Threads           int
	Memory            int64
}

// A ClusterPrediction is what mercer-beam's predict was asked for.
type ClusterPrediction struct {
	Files         []string
	Read          file.Options
	Options       model.Options
	Model, Folder string
	Threads       int
	Memory        int64
}

// ClusterMain is [Main] for mercer-beam, whose flags and reports are those of mercer.
func ClusterMain(c Cluster, args []string) int {
	return start(func(ctx context.Context, a *app) int {
		root := a.rootCommand()
		root.Use, root.Short = "mercer-beam", "Fit and score many files on Apache Beam"
		root.Long = `Mercer-beam fits ridge to many files, and scores them with any model, on Apache Beam.

The job runs in this process unless Beam's own flags, which follow a --, name a runner.
"mercer-beam -- --help" lists those.`
		root.Example = `  mercer-beam train 'rows/*.csv' --basis 2000 -o rows.model
  mercer-beam predict rows.model 'new/*.csv' --id order -o scores -- --runner flink --endpoint localhost:8099`
		root.ResetCommands()
		root.AddCommand(a.clusterTrainCommand(c), a.clusterPredictCommand(c))
		root.SetArgs(args)
		return a.conclude(ctx, root.ExecuteContext(ctx))
	})
}

// clusterArguments checks a command whose last argument may be repeated, and which needs -o.
func clusterArguments(cmd *cobra.Command, args []string) error {
	if names := argumentNames(cmd); len(args) < len(names) {
		return usageError(cmd, fmt.Errorf("%s is missing from: %s", names[len(args)], cmd.UseLine()))
	}
	if output := cmd.Flag("output").Value.String(); output == "" || output == "-" {
		return usageError(cmd, errors.New("the workers need a path to write to: give one with -o"))
	}
	return nil
}

// hide keeps flags out of the help. A job that is given one says why it cannot serve.
func hide(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flag(name).Hidden = true
	}
}

func (a *app) clusterTrainCommand(c Cluster) *cobra.Command {
	var f trainFlags
	cmd := &cobra.Command{
		Use:   "train PATTERN... -o MODEL",
		Short: "Fit ridge on a basis to all files that match",
		Args:  clusterArguments,
		RunE:  func(cmd *cobra.Command, args []string) error { return a.clusterTrain(cmd, c, &f, args) },
	}
	f.register(a, cmd)
	hide(cmd, "method", "folds", "metric", "groups", "ordered", "target-file", "weights-file", "targets",
		"cost", "nu", "epsilon", "tolerance", "probability", "class-weight", "noise", "amplitude", "mean", "trend", "start", "components")
	cmd.Flag("basis").Usage = "a `number` of functions, or a file of points (default from the number of rows)"
	cmd.Flag("kernel").Usage, cmd.Flag("kernel").DefValue = "the kernel's `formula`", "rbf"
	return cmd
}

func (a *app) clusterTrain(cmd *cobra.Command, c Cluster, f *trainFlags, patterns []string) error {
	start := time.Now()
	opts := f.options(a)
	opts.Method = cmp.Or(opts.Method, mercer.Ridge)
	if opts.Method != mercer.Ridge || opts.Check() != nil || opts.Folds != 0 || opts.Probability || opts.Targets != nil || opts.Balanced || opts.ClassWeights != nil {
		return usageError(cmd, errors.New("many files are fitted by ridge alone, for one target and without folds: leave out the flags of anything else"))
	}
	k, err := f.kernel.parseBound(f.formula)
	if err != nil {
		return err
	}
	files, err := c.Match(cmd.Context(), patterns)
	if err == nil && !strings.Contains(f.output, "://") {
		_, err = a.output(f.output, append([]string{opts.BasisFile}, files...)...)
	}
	if err != nil {
		return err
	}
	m, err := c.Train(cmd.Context(), ClusterTraining{
		Files: files, Read: f.data.options(), Kernel: k, Regress: opts.Task == mercer.Regress, BasisFile: opts.BasisFile, Output: f.output,
		Threads: a.threads, Memory: int64(a.memory),
		Ridge: ridge.Options{
			Lambda: opts.Lambda, Basis: opts.Basis, Classify: opts.Task == mercer.Classify, Scale: f.data.scale,
			NoIntercept: opts.NoIntercept, AllowIndefinite: opts.AllowIndefinite, Seed: a.seed,
		},
	})
	if err != nil {
		return err
	}
	report := trainReport{modelReport: describeModel(m), Seconds: time.Since(start).Seconds()}
	return a.report(report, func(w io.Writer) {
		report.write(w)
		fmt.Fprintf(w, "saved\t%s, from %s after %.2f s\n", f.output, count(len(files), "file"), report.Seconds)
	})
}

func (a *app) clusterPredictCommand(c Cluster) *cobra.Command {
	var f predictFlags
	cmd := &cobra.Command{
		Use:   "predict MODEL PATTERN... -o FOLDER",
		Short: "Apply any model to all files that match",
		Args:  clusterArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := c.Match(cmd.Context(), args[1:])
			if err == nil {
				err = c.Predict(cmd.Context(), ClusterPrediction{files, f.data.options(), f.opts, args[0], f.output, a.threads, int64(a.memory)})
			}
			if err != nil {
				return err
			}
			return a.report(map[string]any{"files": len(files), "folder": f.output}, func(w io.Writer) {
				fmt.Fprintf(w, "saved\t%s, from %s\n", f.output, count(len(files), "file"))
			})
		},
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "new or empty `folder` for the parts of the CSV")
	f.register(a, cmd)
	hide(cmd, "target-file")
	return cmd
}
