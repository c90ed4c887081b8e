package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/internal/command/plot"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/tune"
)

// tuneFlags holds the flags of tune.
type tuneFlags struct {
	trainFlags
	formulas formulas
	grids    []string
	plot     string
}

// formulas is a --kernel that can be repeated.
type formulas []string

func (f *formulas) Type() string   { return "formula" }
func (f *formulas) String() string { return strings.Join(*f, "; ") }

func (f *formulas) Set(text string) error {
	*f = append(*f, text)
	return nil
}

func (a *app) tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune DATA -o MODEL [--grid NAME=V1,V2,…]",
		Short: "Choose a kernel and its settings by cross-validation",
		Long: `Cross-validate a grid of settings, and save the best model, refitted to all rows.

A grid can search any parameter of the kernel, a gamma or length that it omits, and cost, nu,
epsilon and lambda. Its values are a list such as 0.5,2,2^3, or LOW:HIGH:COUNT in equal ratios,
or left out to be chosen from the data. With no --grid, the kernel's open parameters and the
method's main setting are searched.`,
		Example: `  mercer tune examples/spam.csv -o spam.model --plot spam.svg
  mercer tune examples/spam.csv -o spam.model --grid cost=1,10,100 --grid gamma=0.001:0.1:5 --metric auc
  mercer tune examples/spam.csv -o spam.model --kernel rbf --kernel laplace --kernel 'poly(degree=d)'`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.tune(cmd, &f, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.grids, "grid", nil, "values to try, as `NAME=V1,V2,…` (repeatable)")
	flags.StringVar(&f.plot, "plot", "", "draw the scores in an SVG or PNG `file`")
	flags.BoolVar(&f.opts.Exhaustive, "exhaustive", false, "score every cell on all rows, and drop none early")
	f.register(a, cmd)
	flags.Lookup("folds").Usage = "`number` of folds (default 5)"
	flags.Lookup("method").Usage = "how to learn (default svc or ridge, by the target): svc, nu-svc, svr, nu-svr, ridge, gp"
	k := flags.Lookup("kernel")
	k.Value, k.Usage = &f.formulas, "a kernel's `formula` (repeatable)"
	return cmd
}

// space reads --kernel, --set and --grid. Each --set applies to the kernels that have its parameter.
func (f *tuneFlags) space() (space tune.Space, err error) {
	if len(f.formulas) == 0 {
		f.formulas = formulas{f.formula}
	}
	unused := slices.Clone(f.kernel.settings)
	for i, formula := range f.formulas {
		k, err := kernel.Parse(formula)
		if err != nil {
			return space, err
		}
		applies := func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return slices.Contains(k.Params(), strings.TrimSpace(name))
		}
		own := kernelFlags{slices.DeleteFunc(slices.Clone(f.kernel.settings), func(s string) bool { return !applies(s) })}
		if unused = slices.DeleteFunc(unused, applies); i == len(f.formulas)-1 {
			own.settings = append(own.settings, unused...) // which are reported
		}
		if k, err = own.parse(formula); err != nil {
			return space, err
		}
		space.Kernels = append(space.Kernels, k)
	}
	for _, grid := range f.grids {
		name, list, given := strings.Cut(grid, "=")
		axis := tune.Axis{Name: strings.TrimSpace(name)}
		if given {
			if axis.Values, err = parseValues(list); err != nil {
				return space, fmt.Errorf("--grid %s: %w", grid, err)
			}
		}
		space.Axes = append(space.Axes, axis)
	}
	return space, nil
}

// parseValues reads constants between commas, or LOW:HIGH:COUNT.
func parseValues(text string) (values []float64, err error) {
	isRange := strings.Contains(text, ":")
	for word := range strings.SplitSeq(strings.ReplaceAll(text, ":", ","), ",") {
		k, err := kernel.Parse(word)
		if err != nil || expr.Of(k).Varies() || len(k.Params()) > 0 {
			return nil, fmt.Errorf("%q is not a number", word)
		}
		values = append(values, expr.Of(k).Value())
	}
	if !isRange {
		return values, nil
	}
	if len(values) != 3 || strings.Contains(text, ",") || !(0 < values[0] && values[0] < values[1]) ||
		values[2] != math.Trunc(values[2]) || values[2] < 2 || values[2] > 1e6 {
		return nil, errors.New("write a range as LOW:HIGH:COUNT, with 0 < LOW < HIGH and a whole COUNT of at least 2")
	}
	values = floats.LogSpan(make([]float64, int(values[2])), values[0], values[1])
	for i, v := range values {
		values[i], _ = strconv.ParseFloat(fmt.Sprintf("%.6g", v), 64)
	}
	return values, nil
}

func (a *app) tune(cmd *cobra.Command, f *tuneFlags, path string) error {
	start, inputs := time.Now(), f.inputs(path)
	out, err := a.modelOutput(cmd, f.output, inputs...)
	if err != nil {
		return err
	}
	var format plot.Format
	var picture output
	if f.plot != "" {
		if format, err = plot.FormatOf(f.plot); err == nil {
			picture, err = a.output(f.plot, inputs...)
		}
		if err != nil {
			return err
		}
	}
	space, err := f.space()
	if err != nil {
		return err
	}
	ctx, done := a.progress(cmd.Context(), "tuning")
	tuned, err := mercer.Tune(ctx, a.source(path, &f.data), space, f.options(a))
	done()
	if err != nil {
		return err
	}
	result := tuned.Search
	if err := out.saveModel(result.Model); err != nil {
		return err
	}
	if f.plot != "" {
		if err := picture.write(func(w io.Writer) error { return plot.Write(w, format, heatMaps(result)...) }); err != nil {
			return err
		}
	}
	report := newTuneReport(result, tuned.Took.Seconds())
	err = a.beside(out).report(report, func(w io.Writer) {
		writeTables(w, result)
		report.write(w)
		fmt.Fprintf(w, "saved\t%s, after %.2f s\n", f.output, time.Since(start).Seconds())
	})
	a.warnOfSearch(result)
	return err
}

func (a *app) warnOfSearch(r *tune.Result) {
	for _, g := range r.Grids {
		if failed := slices.DeleteFunc(slices.Clone(g.Cells), func(c *tune.Cell) bool { return c.Err == nil }); len(failed) > 0 {
			a.notef("note: %s of %s could not be trained; at %s: %v", count(len(failed), "cell"), g.Kernel, describeValues(failed[0].Values), failed[0].Err)
		}
	}
	for _, e := range r.Edges {
		side, beyond := "lowest", "lower"
		if e.Highest {
			side, beyond = "highest", "higher"
		}
		a.notef("warning: the best cell is on the edge of the grid, at the %s %s, %v: try %s values with --grid %[2]s=…", side, e.Name, e.Value, beyond)
	}
}
