// Package exprtest makes random formulas for property tests.
package exprtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// forms wrap subformulas so that each stays defined and moderate for moderate arguments.
var forms = []string{
	"(_ + _)", "(_ - _)", "(_ * _)", "(_ / (1 + _^2))", "(-_)", "(_^2)", "(_^3)", "((2 + sin(_))^-2)",
	"((0.5 + _^2)^0.7)", "((0.5 + abs(_))^1.5)", "(1.5^tanh(_))", "((2 + cos(_))^atan(_))",
	"exp(-_^2)", "log(1 + _^2)", "sqrt(1 + _^2)", "abs(_)", "tanh(_)", "sinh(atan(_))", "cosh(atan(_))",
	"sin(_)", "cos(_)", "asin(0.9*sin(_))", "acos(0.9*tanh(_))", "atan(_)", "erf(_)", "max(_, _)", "min(_, _)",
}

// Formula returns a formula of the given depth over the leaves, such as "t" and "r", and constants.
// It uses every function of the language, and is finite and well conditioned where the leaves are.
func Formula(rng *rand.Rand, depth int, leaves ...string) string {
	if depth == 0 {
		if rng.IntN(4) == 0 {
			return fmt.Sprintf("(%.1f)", 4*rng.Float64()-2)
		}
		return leaves[rng.IntN(len(leaves))]
	}
	form := forms[rng.IntN(len(forms))]
	parts := strings.Split(form, "_")
	for i := range len(parts) - 1 {
		parts[i] += Formula(rng, depth-1-rng.IntN(2)*rng.IntN(depth), leaves...)
	}
	return strings.Join(parts, "")
}

// quotients have a removable singularity where x is 0, and are defined for every moderate x and _.
var quotients = []string{
	"(log(1 + x^2)/x^2)", "((1 - exp(-x))/x)", "((1 - cos(x))/x^2)", "(sinh(x)/x)", "((x - sin(x))/x^3)", "((sqrt(1 + x^2) - 1)/x^2)",
	"((1 + x^2)^(1/x^2))", "(1/x - 1/(exp(x) - 1))", "((cosh(x) - 1)/log(1 + x^2))", "(_*(exp(x) - 1)/x)", "((1 - exp(-abs(x)^2.5))/abs(x))",
	"((exp(x*atan(_)) - 1)/x)", "((sin(1 + x) - sin(1))/x)", "((1 - cos(x*atan(_)))/x^2)",
}

// Singular is [Formula] around a quotient that has a removable singularity where one of the leaves is 0.
func Singular(rng *rand.Rand, leaves ...string) string {
	leaf := func() string { return leaves[rng.IntN(len(leaves))] }
	x := strings.NewReplacer("x", leaf(), "y", leaf()).Replace([]string{"x", "x", "(0.3*x)", "tanh(2*x)", "atan(x*y)"}[rng.IntN(5)])
	quotient := strings.NewReplacer("exp", "exp", "x", x, "_", Formula(rng, 1, leaves...)).Replace(quotients[rng.IntN(len(quotients))])
	return "(" + quotient + " + " + Formula(rng, 1, quotient, leaf()) + ")"
}
