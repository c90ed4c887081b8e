package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/explain"
	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// remedies tell which flag helps with an error of the library, whose own words name none.
var remedies = []remedy{
	forType(func(*resource.MemoryError) string { return "--memory raises the budget" }),
	forType(func(e *mercer.OptionError) string {
		return fmt.Sprintf("leave out --%s, or choose --method %s", e.Option, strings.ReplaceAll(strings.Trim(fmt.Sprint(e.Methods), "[]"), " ", " or "))
	}),
	dataAdvice,
	forValue(mercer.ErrNoTarget, "name one with --target or --target-file, or choose a --method that needs none, such as one-class"),
	forType(func(e *lang.ParameterError) string {
		if e.Near != "" {
			return ""
		}
		return fmt.Sprintf("give it one with --set %s=VALUE", e.Name)
	}),
	forValue(mercer.ErrUniqueTarget, "name another with --target, or add --task classify"),
	forValue(mercer.ErrNoFolds, "add --folds 5"),

	forType(func(*check.IndefiniteError) string { return "--allow-indefinite trains anyway" }),
	forType(func(e *solve.ConvergenceError) string {
		if e.Indefinite {
			return "--allow-indefinite solves it anyway"
		}
		return "see --lambda, --basis and --memory"
	}),
	forType(func(*machines.ConvergenceError) string {
		return "scale the data (--scale standard), lower --cost, or raise --tolerance"
	}),
	forType(func(e *gram.UndefinedError) string {
		if e.Negative != "" {
			return "select other columns, or make them all positive with --scale minmax"
		}
		if e.Overflows() {
			return "scale the data, as with --scale standard or --scale unit"
		}
		return "if it is a kernel for the unit sphere, put the rows there with --scale unit"
	}),
	forValue(model.ErrNoProbabilities, "train a classifier with --probability"),
	forValue(svmfile.ErrLabel, "--number-labels numbers the classes"),
	forValue(model.ErrNoIntervals, "train a regression with --probability"),
	forValue(explain.ErrNoAxes, "--over names them"),
	forValue(features.ErrNotUnit, "--scale unit puts them on the sphere"),
	forValue(features.ErrNotPolynomial, "no monomials give it, but for rows of length 1, --degree gives its harmonics"),
}

// A remedy returns its advice on an error, or "" if it has none.
type remedy func(error) string

func forType[E error](advise func(E) string) remedy {
	return func(err error) string {
		if typed, ok := errors.AsType[E](err); ok {
			return advise(typed)
		}
		return ""
	}
}

func forValue(target error, advice string) remedy {
	return func(err error) string {
		if errors.Is(err, target) {
			return advice
		}
		return ""
	}
}

// advised returns an error's message, followed by the advice of every remedy that has some.
func advised(err error) string {
	text := err.Error()
	for _, r := range remedies {
		if advice := r(err); advice != "" {
			text += "; " + advice
		}
	}
	return text
}
