// Package compat stands in for LIBSVM's programs svm-train, svm-predict and svm-scale.
//
// They take the same arguments, and print the same lines for scripts to parse.
// The file docs/libsvm.md lists where they differ.
package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
)

// An Env is the surroundings of one run.
type Env struct {
	Stdout, Stderr io.Writer
	// Create checks that a file can be written and is none of the inputs, and returns what writes it.
	Create func(path string, inputs ...string) (WriteFunc, error)

	quiet bool
}

// A WriteFunc replaces a file with what fill writes, unless that fails.
type WriteFunc func(fill func(io.Writer) error) error

// A Program is one of the three.
type Program struct {
	Name, Summary, Usage string
	run                  func(ctx context.Context, env *Env, args []string) error
}

// Programs lists them.
func Programs() []Program {
	return []Program{
		{"svm-train", "Train with LIBSVM's arguments and files", trainUsage, train},
		{"svm-predict", "Predict with LIBSVM's arguments and files", predictUsage, predict},
		{"svm-scale", "Scale data with LIBSVM's arguments and files", scaleUsage, scale},
	}
}

// Run runs the program. If it returns an error, it has reported that already, unless the context ended.
func (p Program) Run(ctx context.Context, env Env, args []string) error {
	err := p.run(ctx, &env, args)
	_, misused := errors.AsType[usageError](err)
	_, worded := errors.AsType[message](err)
	switch {
	case err == nil || ctx.Err() != nil || atomicfile.IsClosedPipe(err):
	case misused:
		if err.Error() != "" {
			fmt.Fprintln(env.Stderr, err)
		}
		fmt.Fprint(env.Stdout, p.Usage)
	case worded:
		fmt.Fprintln(env.Stderr, err)
	default:
		fmt.Fprintln(env.Stderr, "ERROR:", err)
	}
	return err
}

// A message is an error in LIBSVM's words, which is printed as it is.
type message string

func (m message) Error() string { return string(m) }

// A usageError, which may be empty, is followed by the usage.
type usageError string

func (u usageError) Error() string { return string(u) }

// infof prints on stdout, unless the run is quiet.
func (e *Env) infof(format string, args ...any) {
	if !e.quiet {
		fmt.Fprintf(e.Stdout, format, args...)
	}
}

func (e *Env) warnf(format string, args ...any) {
	fmt.Fprintf(e.Stderr, "WARNING: "+format+"\n", args...)
}

// parseOptions reads options up to the first argument without a minus, and returns the files that follow,
// of which there must be from least to most. For each option, targets returns where its values go:
// to *float64, *unbounded, *int or *string. It returns nil for one that is unknown.
func parseOptions(args []string, least, most int, targets func(option string) []any) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option, places := args[0], targets(args[0])
		if args = args[1:]; places == nil {
			return nil, usageError("Unknown option: " + option)
		}
		if len(args) < len(places) {
			return nil, usageError("")
		}
		for _, place := range places {
			if err := assign(place, args[0]); err != nil {
				return nil, fmt.Errorf("%s %w", option, err)
			}
			args = args[1:]
		}
	}
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			return nil, fmt.Errorf("%s follows a file: put the options first", arg)
		} else if i >= most {
			return nil, fmt.Errorf("%s is one file too many", arg)
		}
	}
	if len(args) < least {
		return nil, usageError("")
	}
	return args, nil
}

// An unbounded number may be infinite.
type unbounded float64

func assign(place any, text string) error {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch place := place.(type) {
	case *string:
		*place = text
	case *int:
		*place = int(v)
		if err != nil || !isInt32(v) {
			return fmt.Errorf("takes a whole number, not %q", text)
		}
	case *float64:
		*place = v
		if err != nil || !(math.Abs(v) <= math.MaxFloat64) {
			return fmt.Errorf("takes a finite number, not %q", text)
		}
	case *unbounded:
		*place = unbounded(v)
		if err != nil || math.IsNaN(v) {
			return fmt.Errorf("takes a finite number or inf, not %q", text)
		}
	}
	return nil
}

func isInt32(v float64) bool { return v == math.Trunc(v) && v >= math.MinInt32 && v <= math.MaxInt32 }

// short formats a number as C's %g does.
func short(v float64) string { return strings.ToLower(strconv.FormatFloat(v, 'g', 6, 64)) }
