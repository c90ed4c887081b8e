package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
)

func (a *app) featuresCommand() *cobra.Command {
	var f matrixFlags
	var degree int
	cmd := &cobra.Command{
		Use:   "features KERNEL DATA [-o FILE]",
		Short: "Write explicit features whose inner product is the kernel",
		Long: `Write a row of features for each row of DATA, such that the inner product of two is the kernel.

A polynomial in t with no negative coefficient has exact features: its weighted monomials.
With --degree, any valid kernel on the unit sphere has spherical harmonics as features,
up to an error that is reported. Nothing is scaled unless --scale asks.`,
		Example: `  mercer features '(1 + t)^2' points.csv -o phi.csv
  mercer features 'exp(5*t)' examples/elevation.csv.gz --latlon lat,lon --target elevation --degree 12 -o phi.npy`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("degree") {
				return a.features(cmd.Context(), &f, args[0], args[1], nil)
			}
			return a.features(cmd.Context(), &f, args[0], args[1], &degree)
		},
	}
	cmd.Flags().IntVar(&degree, "degree", 0, "write spherical harmonics up to this degree, for rows of length 1")
	f.register(a, cmd)
	return cmd
}

// features writes monomials, or harmonics if there is a degree.
func (a *app) features(ctx context.Context, f *matrixFlags, formula, path string, degree *int) error {
	job, err := a.startMatrix(ctx, f, formula, path)
	if err != nil {
		return err
	}
	names, err := job.keepSelection(coordinateNames(dataset.SchemaOf(job.schema).Layout()))
	if err != nil {
		return err
	}
	var phi *features.Map
	var truncation *float64
	if degree == nil {
		phi, err = features.Monomials(ctx, job.kernel, job.rows.Columns())
	} else if phi, err = features.Harmonics(ctx, job.kernel, job.rows.Columns(), *degree); err == nil {
		truncation = new(phi.Truncation())
	}
	if err != nil {
		return err
	}
	m := matrix{rows: job.rows.Len(), columns: phi.Len(), fill: func(ctx context.Context, dst []float64, first int) error {
		return phi.Evaluate(ctx, dst, job.rows, first)
	}}
	if job.format == "csv" {
		m.names = phi.Names(names...)
	}
	return a.finishMatrix(ctx, job, m, truncation)
}

// keepSelection replaces the rows by what the kernel's one selection sees of them, and takes its brackets off.
// It returns the names of those coordinates, given the rows' own.
func (job *matrixJob) keepSelection(names []string) (selected []string, err error) {
	tree := expr.Of(job.kernel)
	plain, err := zonal.Sole(tree)
	if err != nil || plain == tree {
		return names, err
	}
	p, err := selection.Of(job.kernel, expr.Variables(tree)[0])
	if err != nil || p.IsIdentity() {
		job.kernel = expr.With(job.kernel, plain)
		return names, err
	}
	_, sources := p.Affine()
	selected = make([]string, p.Columns())
	for _, s := range sources {
		name := fmt.Sprint("x", s.Input+1)
		if int(s.Input) < len(names) {
			name = names[s.Input]
		}
		if int(s.Output) >= len(selected) {
			continue
		}
		if selected[s.Output] != "" {
			name = fmt.Sprint("entry", s.Output+1)
		}
		selected[s.Output] = name
	}
	job.kernel = expr.With(job.kernel, plain)
	job.rows, err = p.Rows(job.rows)
	return selected, err
}

// coordinateNames names the coordinates of scaled rows, or returns nil if they are known only by position.
func coordinateNames(layout dataset.Layout) (names []string) {
	for _, index := range layout.Indices {
		names = append(names, fmt.Sprint("x", index))
	}
	for _, c := range layout.Columns {
		name := c.Name
		if layout.Headerless {
			name = "x" + name
		}
		switch c.Kind {
		case dataset.Indicator:
			name = "(" + name + "=" + c.Category + ")"
		case dataset.Latitude:
			name = "sphere_x"
		case dataset.Longitude:
			name = "sphere_y"
		default:
		}
		names = append(names, name)
	}
	if slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Kind == dataset.Latitude }) {
		names = append(names, "sphere_z")
	}
	return names
}
