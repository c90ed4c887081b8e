// Package kernel parses and evaluates kernel formulas.
//
// A kernel is a formula in t = x·y, r = ‖x−y‖, s = ‖x‖‖y‖ and the angle theta between x and y,
// so it is symmetric by construction. Named kernels such as rbf(gamma=2) expand to formulas and
// combine like them. Any other name is a parameter, which [Kernel.Bind] gives a value.
// The file docs/kernels.md describes the whole language.
package kernel

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A Kernel is an immutable formula. It is safe for concurrent use.
type Kernel struct {
	text     string // empty when the kernel was built from a tree
	tree     expr.Node
	params   []mention
	defaults []omission
	float    func() *expr.Float
}

// A mention is one place where the text names a parameter.
type mention struct {
	name     string
	from, to int
	discrete bool // the value decides the shape of the tree, as a depth does
}

// An omission is a gamma or length that the text leaves to the data.
type omission struct {
	from, to int // the text to replace
	keyword  string
	format   string // its replacement, with a verb for the value
	value    func(variance float64) float64
}

// FromTree wraps a tree. It serves the other packages of this module; programs call [Parse].
func FromTree(tree expr.Node) *Kernel {
	k := &Kernel{tree: tree, float: sync.OnceValue(func() *expr.Float { return expr.NewFloat(tree) })}
	for _, n := range expr.Nodes(tree) {
		if n.Op() == expr.Param {
			k.params = append(k.params, mention{name: n.Name()})
		}
	}
	return k
}

// Tree returns the formula with its named kernels expanded, taking the variance as 1 where a
// gamma or length is omitted. It serves the other packages of this module.
func (k *Kernel) Tree() expr.Node { return k.tree }

// String returns the formula as it was written, with the values that were bound filled in.
func (k *Kernel) String() string {
	if k.text == "" {
		return k.tree.String()
	}
	return k.text
}

// Params lists the parameters that have no value yet, in order of appearance.
func (k *Kernel) Params() []string {
	var names []string
	for _, p := range k.params {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

// CheckBound returns an error that names a parameter without a value, or nil if there is none.
func (k *Kernel) CheckBound() error {
	if len(k.params) == 0 {
		return nil
	}
	name := k.params[0].name
	if near := nearest(name, knownNames()); near != "" {
		return fmt.Errorf("kernel %s: %q is a parameter with no value: did you mean %s? Otherwise set it, as in --set %s=0.5", k, name, near, name)
	}
	return fmt.Errorf("kernel %s: the parameter %q has no value: set it, as in --set %s=0.5", k, name, name)
}

// Bind returns the kernel with values for some or all of its parameters.
// Each value stands for the shortest decimal that rounds to it, so 0.1 is exactly one tenth.
func (k *Kernel) Bind(values map[string]float64) (*Kernel, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := values[name]
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("kernel %s: the parameter %q cannot be %v", k, name, v)
		}
		bound, err := k.BindText(name, strconv.FormatFloat(v, 'g', -1, 64))
		if err != nil {
			return nil, err
		}
		k = bound
	}
	return k, nil
}

// BindText returns the kernel with one parameter set to a constant formula, such as "1/3".
func (k *Kernel) BindText(name, value string) (*Kernel, error) {
	if params := k.Params(); len(params) == 0 {
		return nil, fmt.Errorf("kernel %s has no parameter %q, nor any other left to set: name one in the formula, as in rbf(gamma=g)", k, name)
	} else if !slices.Contains(params, name) {
		return nil, fmt.Errorf("kernel %s has no parameter %q: it has %s", k, name, strings.Join(params, ", "))
	}
	constant, err := Parse(value)
	if err != nil {
		return nil, fmt.Errorf("value of %q: %w", name, err)
	}
	if constant.tree.Varies() || len(constant.params) > 0 {
		return nil, fmt.Errorf("the value of %q must be a number, not %q", name, value)
	}
	if k.text == "" {
		bound := FromTree(expr.Substitute(k.tree, map[expr.Node]expr.Node{expr.Parameter(name): constant.tree}))
		bound.params = slices.DeleteFunc(slices.Clone(k.params), func(p mention) bool { return p.name == name })
		return bound, nil
	}
	value = constant.text
	if scan(value, 0).text != value {
		value = "(" + value + ")"
	}
	text := k.text
	for _, p := range slices.Backward(k.params) {
		if p.name == name {
			text = text[:p.from] + value + text[p.to:]
		}
	}
	return Parse(text)
}

// NeedsVariance reports whether the formula omits a gamma or length.
func (k *Kernel) NeedsVariance() bool { return len(k.defaults) > 0 }

// WithVariance fills in each omitted gamma and length from the sum of the data's column variances:
// gamma becomes 1/variance (its square root for laplace), and length √variance.
// Data without any spread counts as having variance 1.
func (k *Kernel) WithVariance(variance float64) (*Kernel, error) {
	if !k.NeedsVariance() {
		return k, nil
	}
	if variance == 0 {
		variance = 1
	}
	if !(variance > 1/math.MaxFloat64 && variance <= math.MaxFloat64) {
		return nil, fmt.Errorf("kernel %s: no default width suits data of variance %v: scale the data", k, variance)
	}
	text := k.text
	for _, d := range slices.Backward(k.defaults) {
		// Twelve digits hide the rounding of the variance, so that 1/16 reads 0.0625.
		text = text[:d.from] + fmt.Sprintf(d.format, strconv.FormatFloat(d.value(variance), 'g', 12, 64)) + text[d.to:]
	}
	return Parse(text)
}

// WithFreeWidths makes each omitted gamma or length a parameter of that name, so that it can be searched.
func (k *Kernel) WithFreeWidths() (*Kernel, error) {
	if !k.NeedsVariance() {
		return k, nil
	}
	text := k.text
	for _, d := range slices.Backward(k.defaults) {
		text = text[:d.from] + fmt.Sprintf(d.format, d.keyword) + text[d.to:]
	}
	return Parse(text)
}

// Derivative returns the partial derivative with respect to a parameter.
// Call [Kernel.WithVariance] first if the formula omits a gamma or length.
func (k *Kernel) Derivative(name string) (*Kernel, error) {
	for _, p := range k.params {
		if p.discrete {
			return nil, fmt.Errorf("kernel %s has no derivative while %q, which takes only discrete values, is not set", k, p.name)
		}
	}
	if !slices.Contains(k.Params(), name) {
		return nil, fmt.Errorf("kernel %s has no parameter %q", k, name)
	}
	d := FromTree(expr.Derivative(k.tree, expr.Parameter(name)))
	d.params = k.params // so that the same values bind both, even where a parameter drops out
	return d, nil
}

// Eval returns k(x, y), or its limit at a removable singularity. The result is NaN or infinite
// where the formula is undefined, overflows or has a parameter without a value.
// It panics if x and y differ in length.
func (k *Kernel) Eval(x, y []float64) float64 {
	if len(x) != len(y) {
		panic(fmt.Sprintf("kernel: vectors of length %d and %d", len(x), len(y)))
	}
	return k.float().At(expr.Between(x, y))
}
