package cli

import (
	"errors"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
)

// ridgeFlags gives cmd the flags of ridge and pca, and of the basis that gp takes too.
func ridgeFlags(cmd *cobra.Command, o *mercer.Options) {
	flags := cmd.Flags()
	flags.Var((*positive)(&o.Lambda), "lambda", "ridge's penalty on roughness (default chosen from the data)")
	flags.BoolVar(&o.NoIntercept, "no-intercept", false, "keep ridge's intercept at 0")
	flags.StringSliceVar(&o.Targets, "targets", nil, "several `columns` for ridge to predict at once")
	flags.Func("components", "`number` of principal components (default 2)", atLeast(1, &o.Components))
	flags.Func("basis", "a `number` of inducing points or neighbours, all, or a file of points (default chosen from the data)",
		func(text string) error { return setBasis(o, text) })
	choiceFlag(cmd, &o.Basis.Select, "select", "how a basis of some size is found", []option[basis.Selection]{
		{"uniform", basis.Uniform}, {"pivoted", basis.Pivoted}, {"eigenfunctions", basis.Eigenfunctions}, {"neighbours", basis.Neighbours},
	}...)
}

func setBasis(o *mercer.Options, text string) error {
	size, err := strconv.ParseFloat(text, 64)
	o.Basis, o.BasisFile = basis.Choice{All: text == "all", Select: o.Basis.Select}, ""
	switch {
	case text == "" || err == nil && !(size >= 1 && size <= functions.MaxSize && size == math.Trunc(size)):
		return errors.New("give all, a whole number from 1 to " + strconv.Itoa(functions.MaxSize) + ", or a file")
	case err == nil:
		o.Basis.Size = int(size)
	case !o.Basis.All:
		o.BasisFile = text
	}
	return nil
}
