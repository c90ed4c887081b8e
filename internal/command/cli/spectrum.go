package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/spectrum"
)

// spectrumFlags holds the flags of spectrum.
type spectrumFlags struct {
	kernel          kernelFlags
	dim, degree     int
	domain, plot    string
	opts            spectrum.Options
	lambda          float64
	rows            int64
	taylor, penalty bool
}

// maxCompared is the number of kernels that a chart has colours for.
const maxCompared = 7

func (a *app) spectrumCommand() *cobra.Command {
	f := spectrumFlags{domain: "sphere"}
	cmd := &cobra.Command{
		Use:   "spectrum KERNEL [KERNEL...] --dim D",
		Short: "Show the eigenvalues of a kernel, and what it can learn",
		Long: `Show the eigenvalues of a kernel on the sphere or the ball in D dimensions, degree by degree.

Every printed digit is right, unless a ~ marks the value as an estimate. On the sphere the table
also predicts from how many uniform rows kernel ridge recovers 90% of each degree.`,
		Example: `  mercer spectrum 'exp(t)' --dim 3 --degree 50 --digits 30
  mercer spectrum ntk laplace 'rbf(gamma=2)' --dim 10 --degree 30 --plot kernels.svg
  mercer spectrum ntk --dim 10 --rows 5000 --lambda 0.01
  mercer spectrum '(1 + t)^4' --dim 3 --domain ball`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > maxCompared {
				return usageError(cmd, fmt.Errorf("%d kernels are more than the %d that can be compared; a formula with spaces needs quotes", len(args), maxCompared))
			}
			return arguments(cmd, args[:min(1, len(args))])
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.spectrum(cmd, &f, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.dim, "dim", 0, "number of coordinates of a point")
	choiceFlag(cmd, &f.domain, "domain", "where the points lie", []option[string]{{"sphere", "sphere"}, {"ball", "ball"}}...)
	flags.Float64Var(&f.opts.Radius, "radius", 1, "radius of the sphere or ball")
	flags.IntVar(&f.degree, "degree", 20, "highest degree")
	flags.IntVar(&f.opts.Digits, "digits", 16, "significant digits")
	f.kernel.register(cmd)
	flags.StringVar(&f.plot, "plot", "", "`file` to draw in, ending in .svg or .png")
	flags.Float64Var(&f.lambda, "lambda", 0, "sphere: the ridge for the predictions of learning")
	flags.Int64Var(&f.rows, "rows", 0, "sphere: add the degrees of freedom and each degree's error at this many rows")
	flags.BoolVar(&f.taylor, "taylor", false, "sphere: add the Taylor coefficients")
	flags.BoolVar(&f.penalty, "penalty", false, "sphere: add the regulariser's penalty on each degree")
	flags.IntVar(&f.opts.Modes, "modes", 4, "ball: eigenvalues for each degree")
	flags.Float64Var(&f.opts.Effort, "effort", 1, "multiplies the limit on work")
	a.threadsFlag(cmd)
	return cmd
}

// A spectrumReport is the result of spectrum for one kernel.
type spectrumReport interface {
	write(w io.Writer)
	// series returns its lines in the chart of sizes.
	series(color int) []plot.Series
}

// A spectrumHeading says what a report is about.
type spectrumHeading struct {
	Kernel string  `json:"kernel"`
	Domain string  `json:"domain"`
	Dim    int     `json:"dim"`
	Radius float64 `json:"radius"`
}

func (h spectrumHeading) place() string {
	if h.Radius == 1 {
		return fmt.Sprintf("the unit %s in %d dimensions", h.Domain, h.Dim)
	}
	return fmt.Sprintf("the %s of radius %v in %d dimensions", h.Domain, h.Radius, h.Dim)
}

func (f *spectrumFlags) heading(formula string) spectrumHeading {
	return spectrumHeading{formula, f.domain, f.dim, f.opts.Radius}
}

func (a *app) spectrum(cmd *cobra.Command, f *spectrumFlags, formulas []string) error {
	if err := f.check(cmd); err != nil {
		return usageError(cmd, err)
	}
	picture, err := a.picture(f.plot)
	if err != nil {
		return err
	}
	kernels, err := f.kernel.parseSeveral(formulas)
	if err != nil {
		return err
	}
	ctx, reports := cmd.Context(), make([]spectrumReport, len(kernels))
	err = parallel.For(ctx, len(kernels), func(i int) (err error) {
		if reports[i], err = f.report(ctx, kernels[i]); err != nil && len(kernels) > 1 {
			return fmt.Errorf("%v: %w", kernels[i], err)
		}
		return err
	})
	if err != nil {
		return err
	}
	if picture.wanted() {
		if err := picture.draw(f.panels(reports)...); err != nil {
			return err
		}
	}
	var result any = reports[0]
	if len(reports) > 1 {
		result = map[string]any{"kernels": reports}
	}
	return a.report(result, func(w io.Writer) {
		for i, r := range reports {
			if i > 0 {
				fmt.Fprintln(w)
			}
			r.write(w)
		}
	})
}

// check refuses what the library would take for a default or leave unused.
func (f *spectrumFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("dim") {
		return errors.New("the spectrum depends on the dimension: give it with --dim")
	}
	for _, flag := range []struct {
		name  string
		value float64
	}{{"radius", f.opts.Radius}, {"digits", float64(f.opts.Digits)}, {"modes", float64(f.opts.Modes)}, {"effort", f.opts.Effort}, {"rows", float64(f.rows)}} {
		if given(flag.name) && !(flag.value > 0) {
			return fmt.Errorf("--%s is %v, but must be positive", flag.name, flag.value)
		}
	}
	if !(f.lambda >= 0 && f.lambda < 1e300) {
		return fmt.Errorf("--lambda is %v, but must be finite and not negative", f.lambda)
	}
	foreign := map[string][]string{"sphere": {"modes"}, "ball": {"lambda", "rows", "taylor", "penalty"}}[f.domain]
	if i := slices.IndexFunc(foreign, given); i >= 0 {
		return fmt.Errorf("--%s does not apply on the %s", foreign[i], f.domain)
	}
	return nil
}

func (f *spectrumFlags) report(ctx context.Context, k *kernel.Kernel) (spectrumReport, error) {
	if f.domain == "ball" {
		return f.onBall(ctx, k)
	}
	return f.onSphere(ctx, k)
}

// parseSeveral is parseBound for several formulas, each of which takes the settings that name its parameters.
func (f *kernelFlags) parseSeveral(formulas []string) ([]*kernel.Kernel, error) {
	kernels, unused := make([]*kernel.Kernel, len(formulas)), slices.Clone(f.settings)
	for i, formula := range formulas {
		free, err := kernel.Parse(formula)
		if err != nil {
			return nil, err
		}
		applies := func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return slices.Contains(free.Params(), strings.TrimSpace(name))
		}
		unused = slices.DeleteFunc(unused, applies)
		own := kernelFlags{settings: slices.DeleteFunc(slices.Clone(f.settings), func(s string) bool { return !applies(s) })}
		if i == len(formulas)-1 {
			own.settings = append(own.settings, unused...) // which fail with the usual message
		}
		if kernels[i], err = own.parseBound(formula); err != nil {
			return nil, err
		}
	}
	return kernels, nil
}
