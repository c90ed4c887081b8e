package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
)

func (a *app) gramCommand() *cobra.Command {
	var f matrixFlags
	cmd := &cobra.Command{
		Use:   "gram KERNEL DATA [OTHER] [-o FILE]",
		Short: "Write a kernel matrix",
		Long: `Write the kernel's values in float64, with a row for each row of DATA and a column for each
row of OTHER, or else of DATA. The matrix need not fit in memory. As CSV it has no header.

Nothing is scaled unless --scale asks. Any scaling, and a width that the kernel omits, come from
the file of the columns, so "gram KERNEL test train" matches "gram KERNEL train".`,
		Example: `  mercer gram 'rbf(gamma=0.1)' train.csv --target class -o train.npy
  mercer gram 'rbf(gamma=0.1)' test.csv train.csv --target class -o test.npy
  mercer gram ntk train.libsvm --output-format libsvm -o precomputed.libsvm`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.gram(cmd.Context(), &f, args[0], args[1:]) },
	}
	f.register(a, cmd)
	return cmd
}

func (a *app) gram(ctx context.Context, f *matrixFlags, formula string, paths []string) error {
	if len(paths) == 2 && paths[0] == "-" && paths[1] == "-" {
		return errors.New("DATA and OTHER cannot both come from stdin: name a file for one")
	}
	rowOptions := f.data.options()
	if len(paths) == 2 {
		f.data.read.TargetFile = "" // It labels the rows, and those are DATA's.
	}
	job, err := a.startMatrix(ctx, f, formula, paths[len(paths)-1], paths[0], rowOptions.TargetFile)
	if err != nil {
		return err
	}
	m := matrix{rows: job.rows.Len(), columns: job.rows.Len(), numbered: true}
	if len(paths) == 1 {
		square, err := gram.New(ctx, job.kernel, job.rows)
		if err != nil {
			return err
		}
		m.fill = func(ctx context.Context, dst []float64, first int) error {
			return gram.Block(ctx, square, dst, m.columns, kernelmatrix.Span(first, first+len(dst)/m.columns), nil)
		}
		return a.finishMatrix(ctx, job, m, nil)
	}
	rowOptions.Schema, rowOptions.Target, rowOptions.Weights, rowOptions.WeightsFile = job.schema, "", "", ""
	set, err := a.readData(ctx, paths[0], rowOptions)
	if err != nil {
		return err
	}
	x, err := job.schema.Apply(set.Rows)
	if err != nil {
		return fmt.Errorf("%s: %w", paths[0], err)
	}
	basis, err := gram.NewBasis[float64](ctx, job.kernel, job.rows)
	if err != nil {
		return err
	}
	job.target, m.rows = set.Target, x.Len()
	m.fill = func(ctx context.Context, dst []float64, first int) error {
		err := basis.Block(ctx, dst, m.columns, x.Slice(first, first+len(dst)/m.columns))
		if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
			undefined.Row += first
		}
		return err
	}
	return a.finishMatrix(ctx, job, m, nil)
}
