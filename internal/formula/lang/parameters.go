package lang

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// Params lists the parameters that have no value yet, in order of appearance.
func (k *Formula) Params() []string { return k.term().params(nil) }

// CheckBound returns a [*ParameterError] if a parameter has no value.
func CheckBound(kernel Kernel) error {
	k := kernel.formula()
	params := k.Params()
	if len(params) == 0 {
		return nil
	}
	if err := k.checkSpelling(knownNames()); err != nil {
		return err
	}
	return &ParameterError{Kernel: k.String(), Name: params[0]}
}

// CheckLearnable returns an error for a formula that is surely a mistake, though a learner could
// choose its parameters: one that ignores the rows, or has a parameter named nearly as a kernel is.
func CheckLearnable(kernel Kernel) error {
	k := kernel.formula()
	if expr.Of(k).Varies() {
		return k.checkSpelling(kernelNames())
	}
	if err := k.checkSpelling(knownNames()); err != nil {
		return err
	}
	return fmt.Errorf("kernel %s ignores the rows, so nothing can be learned: use t, r or one of %s", k, strings.Join(kernelNames(), ", "))
}

// checkSpelling looks for a parameter that is nearly one of the names. It spares arguments and brackets.
func (k *Formula) checkSpelling(names []string) error {
	outside := k.term().rewrite(func(t *term) *term {
		if t.kind == callTerm || t.kind == entryTerm {
			return literal("", one)
		}
		return t
	})
	for _, name := range outside.params(nil) {
		if near := nearest(name, names); near != "" && !isKeyword(name) {
			return &ParameterError{k.String(), name, near}
		}
	}
	return nil
}

// isKeyword reports whether a named kernel has an argument of this name, as periodic has a period.
func isKeyword(name string) bool {
	name = strings.TrimRight(strings.ToLower(name), "_0123456789")
	return slices.ContainsFunc(kernelNames(), func(kernel string) bool { return slices.Contains(families[kernel].keywords, name) })
}

// Bind returns the kernel with values for some or all of its parameters.
func (k *Formula) Bind(values map[string]float64) (*Formula, error) {
	terms := make(map[string]*term, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := values[name]
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("kernel %s: the parameter %q cannot be %v", k, name, v)
		}
		terms[name] = number(v)
	}
	return k.bind(terms)
}

func number(v float64) *term {
	t := literal(strconv.FormatFloat(v, 'g', -1, 64), expr.Decimal(v))
	if math.Signbit(v) {
		return parenthesised(t)
	}
	return t
}

// BindText returns the kernel with one parameter set to a constant formula, such as "1/3".
func BindText[K any, P Pointer[K]](k P, name, value string) (P, error) {
	constant, err := Parse(strings.TrimSpace(value))
	if err != nil {
		return nil, fmt.Errorf("value of %q: %w", name, err)
	}
	if constant.expanded.Varies() || len(constant.Params()) > 0 {
		return nil, fmt.Errorf("the value of %q must be a number, not %q", name, value)
	}
	t := constant.source.operands[0]
	if t.kind != leafTerm {
		t = parenthesised(t)
	}
	f, err := k.formula().bind(map[string]*term{name: t})
	return as(k, f, err)
}

func (k *Formula) bind(values map[string]*term) (*Formula, error) {
	params := k.Params()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case slices.Contains(params, name) || k.term().text == nil:
		case len(params) == 0:
			return nil, fmt.Errorf("kernel %s has no parameter %q, nor any other left to set: name one in the formula, as in rbf(gamma=g)", k, name)
		default:
			return nil, fmt.Errorf("kernel %s has no parameter %q: it has %s", k, name, strings.Join(params, ", "))
		}
	}
	return k.written(k.term().rewrite(func(t *term) *term {
		switch {
		case t.kind != leafTerm || !t.value.Uses(expr.Param):
			return t
		case t.value.Op() == expr.Param && values[t.value.Name()] != nil:
			return values[t.value.Name()]
		case t.text != nil:
			return t
		}
		nodes := map[expr.Node]expr.Node{}
		for name, value := range values {
			nodes[expr.Parameter(name)] = new(expansion{root: value}).tree(value)
		}
		return &term{kind: leafTerm, value: expr.Substitute(t.value, nodes)}
	}))
}

// An Argument is a parameter that stands for an argument of a named kernel, as g does in rbf(gamma=g).
type Argument struct {
	Param, Kernel, Keyword string
	// Whole is set if the parameter decides the shape of the formula, as a depth does, and so has no derivative.
	Whole bool
	// Selection is what the named kernel sees.
	Selection expr.Selection
}

// Default returns the argument's usual value, for columns whose variances have the given sum.
func (a Argument) Default(variance float64) float64 {
	if value := families[a.Kernel].defaults[a.Keyword]; value != nil && variance > 0 {
		return value(variance)
	}
	return 1
}

// Arguments lists the uses of parameters as arguments of named kernels, in order of appearance.
func Arguments(kernel Kernel) (args []Argument) {
	k := kernel.formula()
	k.term().each(func(t *term) {
		for _, arg := range t.operands {
			whole := slices.Contains(k.whole, arg)
			if t.kind == callTerm && (whole || arg.bare().kind == leafTerm) {
				for _, name := range arg.params(nil) {
					args = append(args, Argument{name, t.name, arg.name, whole, k.scopes[t]})
				}
			}
		}
	})
	return args
}
