package marginal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A parameter is a free name of the formula, with what its place there says about it.
type parameter struct {
	name       string
	argument   lang.Argument // if it is one
	derivative expr.Node
	started    bool    // the options say where it starts
	low, high  float64 // bound its logarithm

	// finer is the change in a width's logarithm that makes the kernel's features e times smaller. It is 0 for any other parameter.
	finer float64
	on    expr.Node // the variable that a width is set against, unless it stands in brackets

	// A period has the logarithms that the rows suggest, and tells how many cycles a logarithm gives them.
	candidates []float64
	cycles     func(log float64) float64

	// weight is set if the kernel is linear in the parameter, and still a kernel of the rows without it.
	weight bool
	owned  []int // the parameters that have no effect when a weight is 0
}

func (p *parameter) clamp(log float64) float64 { return max(p.low, min(p.high, log)) }

// findParameters also sets their logarithms in the origin, at the sizes that suit some rows.
func (s *space) findParameters(ctx context.Context, rows Sample) error {
	names, logs := s.kernel.Params(), map[string]float64{}
	for _, name := range names {
		s.params = append(s.params, parameter{name: name, derivative: derivative(s.tree, name), low: -maxLogarithm, high: maxLogarithm})
	}
	for _, a := range lang.Arguments(s.kernel) {
		if a.Whole {
			return fmt.Errorf("kernel %s: %q takes only whole values, and cannot be learned: give it one", s.kernel, a.Param)
		}
		p := &s.params[slices.Index(names, a.Param)]
		p.argument = a
		if a.Keyword == "nu" { // where Matérn's function is defined, and differs from its limit
			p.low, p.high = math.Log(0.1001), math.Log(100)
		}
	}
	if err := s.takeStarts(logs); err != nil {
		return err
	}
	few := rows.Rows.Slice(0, min(rows.Rows.Len(), 48))
	for i := range s.params {
		s.sizeDivisor(ctx, &s.params[i], few, logs)
	}
	usual := map[expr.Node]float64{}
	for _, leaf := range expr.Variables(s.tree) {
		usual[leaf] = s.usual(ctx, leaf, few, logs)
	}
	like := map[expr.Node]float64{} // the widths so far on each variable
	var sized []string              // the parameters in brackets that serve as a width
	for i := range s.params {
		p := &s.params[i]
		if p.finer != 0 || !mentions(p.derivative, p.name) || slices.Contains([]string{"alpha", "nu", "degree"}, p.argument.Keyword) {
			continue
		}
		m, wave := widthIn(s.tree, p.name, logs, usual)
		if m.power == 0 {
			continue
		}
		p.finer, p.on = m.degree/m.power, m.leaf
		start := -m.log/m.power + 1.1*like[m.leaf]*p.finer // Like terms start at different widths.
		if wave > 0 && m.leaf.Op() == expr.R && m.degree == 1 {
			s.findPeriods(p, rows, logs, func(period float64) float64 { return (math.Log(wave/period) + usual[m.leaf] - m.log) / m.power })
		} else {
			like[m.leaf]++
		}
		if divisors := s.divisors(m.leaf); wave == 0 && !p.started && divisors != nil && !slices.ContainsFunc(divisors, func(name string) bool { return slices.Contains(sized, name) }) {
			// In matern[x/l, y/l] the length is l, so the kernel's own is 1.
			p.low, p.high, p.started, sized = 0, 0, true, append(sized, divisors...)
			if p.argument.Kernel == "rbf" {
				p.low, p.high = -math.Ln2, -math.Ln2
			}
			logs[p.name] = p.low
		}
		if p.candidates != nil {
			start = p.candidates[0]
		}
		if !p.started {
			logs[p.name] = max(-maxLogarithm, min(maxLogarithm, start))
		}
	}
	for _, name := range names {
		s.origin = append(s.origin, logs[name])
	}
	s.findWeights()
	return ctx.Err()
}

// divisors returns the free parameters of a variable's selection, if each entry has one that can set its length.
func (s *space) divisors(leaf expr.Node) []string {
	if slices.ContainsFunc(leaf.Selection().Entries(), func(e expr.Entry) bool { return len(e) > 1 || !e[0].Factor.Uses(expr.Param) }) {
		return nil
	}
	return expr.Params(leaf)
}

func (s *space) takeStarts(logs map[string]float64) error {
	known := s.kernel.Params()
	if s.Noise == nil {
		known = append(known, "noise")
	}
	if s.Amplitude == nil {
		known = append(known, "amplitude")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Start)) {
		at, v := slices.Index(known, name), s.Start[name]
		switch {
		case at < 0 && known == nil:
			return fmt.Errorf("%q is given a start, but nothing is left to learn", name)
		case at < 0:
			return fmt.Errorf("%q is given a start, but what is learned is %s", name, strings.Join(known, ", "))
		case !(v >= 1e-300 && v <= 1e300):
			return fmt.Errorf("the start of %q is %v, but must lie between 1e-300 and 1e300", name, v)
		case at < len(s.params):
			s.params[at].started, logs[name] = true, math.Log(v)
		}
	}
	return nil
}

// exponentials returns the values of all parameters, of which any without a logarithm is 1.
func (s *space) exponentials(logs map[string]float64) map[string]float64 {
	values := map[string]float64{}
	for _, p := range s.params {
		values[p.name] = math.Exp(logs[p.name])
	}
	return values
}

// usual returns the logarithm of a variable's median size between different rows, or 0 if it has none.
// For r it takes half the square, which is about the rows' variance.
func (s *space) usual(ctx context.Context, leaf expr.Node, x *data.Rows, logs map[string]float64) float64 {
	ctx, release := resource.Scope(ctx)
	defer release()
	l, err := kernelmatrix.Of(ctx, expr.With(s.kernel, expr.Bind(leaf, s.exponentials(logs))), x)
	if err != nil { // The search meets the fault again, and reports it.
		return 0
	}
	sizes := l.Packed()
	if leaf.Op() == expr.T {
		sizes = l.Diagonal()
	}
	sizes = slices.DeleteFunc(sizes, func(v float64) bool { return !(v > 0) })
	slices.Sort(sizes)
	if len(sizes) == 0 {
		return 0
	}
	if leaf.Op() == expr.R {
		return math.Log(sizes[len(sizes)/2] / math.Sqrt2)
	}
	return math.Log(sizes[len(sizes)/2])
}

// sizeDivisor makes a width of a parameter that stands in brackets, as l does in x/l.
func (s *space) sizeDivisor(ctx context.Context, p *parameter, x *data.Rows, logs map[string]float64) {
	for _, on := range expr.Selections(s.tree) {
		entries := slices.DeleteFunc(on.Entries(), func(e expr.Entry) bool { return len(e) > 1 || !mentions(e[0].Factor, p.name) })
		if len(entries) == 0 {
			continue
		}
		values := s.exponentials(logs)
		before := expr.Bind(entries[0][0].Factor, values).Value()
		values[p.name] *= math.E
		if power := math.Log(expr.Bind(entries[0][0].Factor, values).Value() / before); math.Abs(power) > 0.1 && math.Abs(power) < 10 {
			p.finer = 1 / power
			if !p.started {
				logs[p.name] = -s.usual(ctx, expr.Variable(expr.R, expr.NewSelection(entries...)), x, logs) / power
			}
		}
		return
	}
}

// findPeriods gives a parameter the periods that its one column shows. The function gives the logarithm for a period.
func (s *space) findPeriods(p *parameter, rows Sample, logs map[string]float64, logFor func(period float64) float64) {
	projection, err := selection.Of(s.kernel, expr.Bind(p.on, s.exponentials(logs)))
	if err != nil || projection.Columns() != 1 {
		return
	}
	x, err := projection.Rows(rows.Rows)
	if err != nil {
		return
	}
	times := Design(x, []int{0})[0]
	whole, finer := logFor(slices.Max(times)-slices.Min(times)), p.finer
	if math.Abs(whole) < maxLogarithm {
		p.cycles = func(log float64) float64 { return math.Exp((log - whole) / finer) }
	}
	for _, period := range Periods(times, rows.Targets[0]) {
		p.candidates = append(p.candidates, logFor(period))
	}
}

// findWeights leaves the first term of a sum as the model that the others are added to.
func (s *space) findWeights() {
	rest := s.tree
	for i, p := range slices.Backward(s.params) {
		zero := map[string]float64{p.name: 0}
		if p.started || mentions(p.derivative, p.name) || !expr.Bind(rest, zero).Varies() {
			continue
		}
		s.params[i].weight, rest = true, expr.Bind(rest, zero)
		for j, other := range s.params {
			if j != i && !mentions(expr.Bind(s.tree, zero), other.name) {
				s.params[i].owned = append(s.params[i].owned, j)
			}
		}
	}
}

func mentions(tree expr.Node, name string) bool { return slices.Contains(expr.Params(tree), name) }

// A monomial is about exp(log) · p^power for a parameter p and rows at their usual distance, and has a degree in that distance.
type monomial struct {
	log, power, degree float64
	leaf               expr.Node // a variable in it
}

func (m monomial) times(other monomial, exponent float64) monomial {
	return monomial{m.log + exponent*other.log, m.power + exponent*other.power, m.degree + exponent*other.degree, cmp.Or(m.leaf, other.leaf)}
}

// widthIn returns the first product in a tree that sets a parameter against a length, as g·r² or r/l does. If it is an
// angle, wave is its change in a cycle. The other parameters have the given logarithms, and so have the variables.
func widthIn(tree expr.Node, name string, logs map[string]float64, usual map[expr.Node]float64) (found monomial, wave float64) {
	expr.Fold(tree, func(n expr.Node, a, b monomial) monomial {
		switch op := n.Op(); {
		case op == expr.Param && n.Name() == name:
			return monomial{power: 1}
		case op == expr.Param:
			return monomial{log: logs[n.Name()]}
		case op == expr.T || op == expr.S:
			return monomial{log: usual[n], degree: 2, leaf: n}
		case op.IsVariable() && op != expr.Same:
			return monomial{log: usual[n], degree: 1, leaf: n}
		case op == expr.Pi || op == expr.Const && n != expr.Int(0):
			return monomial{log: math.Log(math.Abs(n.Value()))}
		case op == expr.Neg || op == expr.Abs:
			return a
		case op == expr.Mul:
			return a.times(b, 1)
		case op == expr.Div:
			return a.times(b, -1)
		case op == expr.Sqrt:
			return monomial{}.times(a, 0.5)
		case op == expr.Pow && n.B().Op() == expr.Const:
			return monomial{}.times(a, n.B().Value())
		case (op == expr.Add || op == expr.Sub) && a.degree == 0 && b.power == 0 && b.degree != 0:
			a = b.times(a, -1) // as in c² + r²
		case (op == expr.Add || op == expr.Sub) && b.degree == 0 && a.power == 0 && a.degree != 0:
			a = a.times(b, -1)
		}
		for _, m := range []monomial{a, b} {
			if found.power == 0 && m.power != 0 && m.degree != 0 {
				found, wave = m, map[expr.Op]float64{expr.Sin: math.Pi, expr.Cos: 2 * math.Pi}[n.Op()] // A sine is squared, to be even.
			}
		}
		return monomial{}
	})
	return found, wave
}
