package lang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// A SyntaxError reports where a formula is wrong, and why.
type SyntaxError struct {
	Formula string
	Column  int // in characters, counted from 1
	Message string
}

// Error gives the message, and under it the formula with a mark at the column.
func (e *SyntaxError) Error() string {
	const reach = 50 // characters shown on either side
	formula := []rune(e.Formula)
	at := min(e.Column-1, len(formula))
	from := max(0, at-reach)
	excerpt := strings.Map(func(c rune) rune { return max(c, ' ') }, string(formula[from:min(len(formula), at+reach)]))
	return fmt.Sprintf("kernel, column %d: %s\n  %s\n  %s^", e.Column, e.Message, excerpt, strings.Repeat(" ", at-from))
}

// throw ends parsing or expansion with a fault at a byte offset, which catch turns into an error.
func throw(formula string, offset int, format string, args ...any) {
	panic(&SyntaxError{formula, utf8.RuneCountInString(formula[:offset]) + 1, fmt.Sprintf(format, args...)})
}

func catch(err *error) {
	switch fault := recover().(type) {
	case nil:
	case *SyntaxError:
		*err = fault
	default:
		panic(fault)
	}
}

// A ParameterError reports a parameter that has no value.
type ParameterError struct {
	Kernel, Name string
	Near         string // the kernel, function or variable that Name may misspell
}

func (e *ParameterError) Error() string {
	if e.Near != "" {
		return fmt.Sprintf("kernel %s: %q is a parameter with no value: did you mean %s?", e.Kernel, e.Name, e.Near)
	}
	return fmt.Sprintf("kernel %s: the parameter %q has no value", e.Kernel, e.Name)
}

// reserved explains the names that are refused as parameters because they mean something else.
var reserved = map[string]string{
	"e": "write exp(1) for Euler's number, and exp(u) for e^u",
	"x": pointHint,
	"y": pointHint,
}

const pointHint = "a formula sees the points only through t = x·y, r = ‖x−y‖, s = ‖x‖‖y‖ and theta; columns go in brackets, as in rbf[x, y]"

// synonyms maps names that other tools use to ours.
var synonyms = map[string]string{
	"gaussian": "rbf", "gauss": "rbf", "squaredexponential": "rbf", "polynomial": "poly", "dotproduct": "linear",
	"laplacian": "laplace", "exponential": "laplace", "rationalquadratic": "rq", "expsinesquared": "periodic", "white": "same", "jaccard": "tanimoto",
	"ln": "log", "arcsin": "asin", "arctan": "atan",
}

// leaves are the operators that a formula writes as a name alone.
var leaves = []expr.Op{expr.Pi, expr.T, expr.R, expr.S, expr.Theta, expr.Manhattan, expr.Chi2, expr.Overlap, expr.Precomputed}

func kernelNames() []string { return slices.Sorted(maps.Keys(families)) }

func knownNames() []string {
	names := kernelNames()
	for _, op := range slices.Concat(leaves, expr.Functions()) {
		names = append(names, op.String())
	}
	return names
}

// nearest returns the candidate that name most likely misspells, or "".
// It sees through the forms that other tools use, such as Matern52 and rbf_kernel.
func nearest(name string, candidates []string) string {
	name = strings.ToLower(name)
	stem := strings.TrimRight(strings.TrimSuffix(strings.ReplaceAll(name, "_", ""), "kernel"), "0123456789")
	if len(stem) > 2 && slices.Contains(candidates, cmp.Or(synonyms[stem], stem)) {
		return cmp.Or(synonyms[stem], stem)
	}
	return spelling.Closest(cmp.Or(synonyms[name], name), candidates)
}

// suggestion phrases the nearest candidate as a question, or else lists them all.
func suggestion(name string, candidates []string) string {
	if near := nearest(name, candidates); near != "" {
		return "did you mean " + near + "?"
	}
	return "choose from " + strings.Join(candidates, ", ")
}
