package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
)

// The exit codes of the verdicts other than valid.
var verdictCodes = map[check.Verdict]int{check.Invalid: 1, check.Undecided: 3}

// checkFlags holds the flags of check.
type checkFlags struct {
	kernel       kernelFlags
	opts         check.Options
	data         dataFlags
	rows, matrix string
	tolerance    float64
}

func (a *app) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [KERNEL]",
		Short: "Prove or refute Mercer's condition",
		Long: `Tell whether a kernel is valid: whether every Gram matrix that it gives is positive semidefinite.

The verdict is valid, with a proof; invalid, with certified evidence; or undecided. They exit
with 0, 1 and 3. With no --dim it is about every dimension at once. --data asks about the rows
of a file instead, scaled as train scales them, and --matrix about a ready Gram matrix.`,
		Example: `  mercer check 'tanh(1 + t)' --dim 3
  mercer check '(1 + 4*r)*max(1 - r, 0)^4' --dim 3
  mercer check sigmoid --data examples/letter.csv --target letter
  mercer check --matrix gram.csv`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.conflict(cmd, args); err != nil {
				return usageError(cmd, err)
			}
			report, err := a.check(cmd.Context(), &f, args)
			if err != nil {
				return err
			}
			if err := a.report(report, func(w io.Writer) { fmt.Fprintln(w, report) }); err != nil || report.Verdict == check.Valid {
				return err
			}
			return &exitError{code: verdictCodes[report.Verdict]}
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	choiceFlag(cmd, &f.opts.Domain, "domain", "where the points lie (default from the formula)",
		[]option[check.Domain]{{"sphere", check.Sphere}, {"ball", check.Ball}, {"space", check.Space}}...)
	flags.IntVar(&f.opts.Dim, "dim", 0, "number of coordinates of a point (default all at once)")
	flags.Float64Var(&f.opts.Radius, "radius", 1, "radius of the sphere or ball")
	f.kernel.register(cmd)
	flags.StringVar(&f.rows, "data", "", "`file` of rows to check the kernel on")
	flags.StringVar(&f.matrix, "matrix", "", "`file` with a Gram matrix to check")
	flags.Float64Var(&f.tolerance, "tolerance", 0, "relative error of the matrix's entries (default from their digits)")
	f.data.register(cmd)
	a.resourceFlags(cmd)
	return cmd
}

// conflict reports a flag that the question would ignore, or a missing part of the question.
func (f *checkFlags) conflict(cmd *cobra.Command, args []string) (err error) {
	switch {
	case f.matrix != "" && (len(args) > 0 || f.rows != ""):
		return errors.New("--matrix holds the kernel's values, so it takes neither a kernel nor --data")
	case len(args) > 0 && args[0] == "precomputed":
		return errors.New("a precomputed kernel has no formula: give its matrix with --matrix")
	case f.matrix == "" && len(args) == 0:
		return errors.New("KERNEL is missing: give a formula, or a Gram matrix with --matrix")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch name := flag.Name; name {
		case "json", "threads", "memory", "data", "matrix":
		case "domain", "dim", "radius":
			if f.rows != "" || f.matrix != "" {
				err = fmt.Errorf("--%s does not apply to a file, whose rows are the domain", name)
			} else if name == "dim" && f.opts.Dim == 0 || name == "radius" && f.opts.Radius == 0 {
				err = fmt.Errorf("--%s must be positive", name)
			}
		case "tolerance":
			if f.matrix == "" {
				err = errors.New("--tolerance applies only to --matrix")
			}
		case "set", "scale", "weights", "weights-file", "latlon", "categorical":
			if f.matrix != "" {
				err = fmt.Errorf("--%s does not apply to --matrix", name)
			} else if name != "set" && f.rows == "" {
				err = fmt.Errorf("--%s needs --data", name)
			}
		default:
			if f.rows == "" && f.matrix == "" {
				err = fmt.Errorf("--%s needs --data or --matrix", name)
			}
		}
	})
	return err
}

func (a *app) check(ctx context.Context, f *checkFlags, args []string) (*check.Report, error) {
	read := f.data.options()
	read.NoTarget, read.KeepAll = true, true
	if f.matrix != "" {
		set, err := a.readData(ctx, f.matrix, read)
		if err != nil {
			return nil, err
		}
		report, err := check.Matrix(ctx, set.Rows, check.MatrixOptions{Tolerance: f.tolerance})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.matrix, err)
		}
		return report, nil
	}
	k, err := f.kernel.parseBound(args[0])
	if err != nil {
		return nil, err
	}
	if f.rows == "" {
		return check.Kernel(ctx, k, f.opts)
	}
	lang.Narrow(&read.ReadOptions, k)
	set, err := a.readData(ctx, f.rows, read)
	if err != nil {
		return nil, err
	}
	p, err := prepare.New(ctx, k, set.Rows, prepare.Options{Weights: set.Weights, Scale: f.data.scale, AllowIndefinite: true, AllowConstant: true})
	if err != nil {
		return nil, err
	}
	if scale := p.Schema.Scale(); f.data.scale == data.ScaleDefault && scale != data.ScaleNone {
		a.notef("note: the scaling is %s, as in train; --scale chooses another", scale)
	}
	report, err := check.Rows(ctx, p.Kernel, p.Rows)
	if err != nil {
		return nil, p.Renumber(err)
	}
	report.Renumber(p.Given)
	return report, nil
}
