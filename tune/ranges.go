package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// reach is how many powers of 4 a parameter is tried at, on each side of 1.
const reach = 40

// A rangeFinder chooses the values of axes by looking at the kernel matrix of a few rows.
type rangeFinder struct {
	*validation
	few    *data.Rows // scaled; nil until they are needed
	schema *data.Schema
	// variances are those of all scaled rows, for a width that the kernel leaves out.
	variances []float64
}

func (s *rangeFinder) prepare(ctx context.Context) error {
	const count = 96
	if s.few != nil {
		return nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	scale := s.scale
	if scale >= data.ScaleLearn {
		scale = data.ScaleStandard
	}
	p, err := prepare.New(ctx, nil, s.Rows, prepare.Options{Weights: s.Weights, Scale: scale, AllowIndefinite: true})
	if err != nil {
		return err
	}
	s.few, s.schema, s.variances = p.Rows.Select(folds.Spaced(p.Rows.Len(), count)), p.Schema, dataset.RowsOf(p.Rows).Variances(p.Weights)
	return nil
}

// chooseValues fills in the axes that have no values. While it looks at one parameter,
// the others stand at the middle of their axes, or else at their defaults or 1.
func (s *rangeFinder) chooseValues(ctx context.Context, g *Grid) error {
	var open []*Axis // of the kernel
	middle := map[string]float64{}
	for i := range g.Axes {
		a := &g.Axes[i]
		if len(a.Values) == 0 {
			if err := s.prepare(ctx); err != nil {
				return err
			}
		}
		if s.setting(a.Name) != nil {
			continue
		}
		if len(a.Values) == 0 {
			values, isStart, err := s.usualValues(g, a.Name)
			if err != nil {
				return err
			}
			a.Values = values
			if isStart {
				open = append(open, a)
			}
		}
		middle[a.Name] = a.Values[len(a.Values)/2]
	}
	s.unisolate(ctx, g.Kernel, middle, open)
	for range min(len(open), 2) {
		for _, a := range open {
			a.Values = s.scan(ctx, g.Kernel, maps.Clone(middle), a.Name, max(3, 8-2*len(open)))
			middle[a.Name] = a.Values[len(a.Values)/2]
		}
	}
	for i, a := range g.Axes {
		if len(a.Values) == 0 {
			size := 1.0
			if p := s.probe(ctx, g.Kernel, middle); p != nil {
				size = p.size
			}
			g.Axes[i].Values = s.setting(a.Name).choose(s.validation, size)
			if !number.IsFinite(slices.Max(g.Axes[i].Values)) {
				return fmt.Errorf("no range of %s suits this data: scale it, or give a grid", a.Name)
			}
		}
	}
	return ctx.Err()
}

// usualValues returns the values to try for a parameter, or else one from which to look for them.
func (s *rangeFinder) usualValues(g *Grid, name string) (values []float64, isStart bool, err error) {
	k := g.Kernel
	if values = wholeValues(k, name); values != nil {
		return values, false, nil
	}
	at := slices.IndexFunc(lang.Arguments(k), func(a lang.Argument) bool { return a.Param == name })
	if at < 0 {
		return []float64{1}, true, nil
	}
	argument := lang.Arguments(k)[at]
	if argument.Keyword == "alpha" {
		return []float64{0.25, 1, 4}, false, nil
	}
	seen, _, err := lang.Adapt(expr.With(k, expr.Variable(expr.T, argument.Selection)), s.schema, s.few, nil)
	var columns *selection.Projection
	if err == nil {
		columns, err = selection.Of(seen, expr.Of(seen))
	}
	switch {
	case argument.Keyword == "period" && (err != nil || columns.Columns() != 1):
		return nil, false, fmt.Errorf("%s can be found only for a kernel on one column: give its values", name)
	case argument.Keyword == "period":
		c := &cycle{name, s.schema, columns}
		g.cycles = append(g.cycles, c)
		values, err = c.periods(s.Set, s.classifies)
		return values, false, err
	case err != nil: // The selection has open parameters of its own.
		return []float64{1}, true, nil
	}
	return []float64{nearestPower(argument.Default(columns.Variance(s.variances)), 4)}, true, nil
}

// unisolate moves several open parameters together until the rows resemble each other.
// While one of them isolates the rows, no other makes a difference.
func (s *rangeFinder) unisolate(ctx context.Context, k *kernel.Kernel, values map[string]float64, open []*Axis) {
	for step := 0; len(open) > 1 && step <= 2*reach; step++ {
		moved := maps.Clone(values)
		for _, a := range open {
			moved[a.Name] = math.Ldexp(values[a.Name], 2*((step+1)/2)*(1-step%2*2))
		}
		if p := s.probe(ctx, k, moved); p != nil && !p.isolated {
			maps.Copy(values, moved)
			return
		}
	}
}

// wholeValues returns the usual values of a degree, depth or exponent, and nil for any other parameter.
func wholeValues(k *kernel.Kernel, name string) []float64 {
	for _, a := range lang.Arguments(k) {
		if a.Param == name && a.Whole {
			return []float64{1, 2, 3, 4}
		} else if a.Param == name && a.Keyword == "nu" {
			return []float64{0.5, 1.5, 2.5}
		}
	}
	for _, n := range expr.Nodes(expr.Of(k)) {
		if n.Op() == expr.Pow && n.B() == expr.Parameter(name) && n.A().Varies() {
			if op := n.A().Op(); op == expr.R || op == expr.Theta {
				return []float64{0.5, 1, 1.5, 2}
			} else if n.A().Uses(expr.T) {
				return []float64{1, 2, 3, 4}
			}
		}
	}
	return nil
}

// A probe describes a kernel matrix.
type probe struct {
	shape    []float64 // the matrix, centred and of length 1, which is all that a learner sees but for a factor
	size     float64   // of its diagonal
	isolated bool      // most rows are like no other, so that nothing carries over to new ones
}

// probe returns nil where the kernel is undefined, or constant to rounding.
func (s *rangeFinder) probe(ctx context.Context, k *kernel.Kernel, values map[string]float64) *probe {
	k, err := k.Bind(values)
	if err == nil {
		k, _, err = lang.Adapt(k, s.schema, s.few, nil)
	}
	if err == nil {
		k, err = lang.WithVariances(k, s.variances)
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	var m *gram.Matrix
	if err == nil {
		m, err = gram.New(ctx, k, s.few)
	}
	n := s.few.Len()
	l := &probe{shape: make([]float64, n*n)}
	if err != nil || gram.Block(ctx, m, l.shape, n, nil, nil) != nil {
		return nil
	}
	means, alone := make([]float64, n), 0
	for i := range n {
		row := l.shape[i*n:][:n]
		means[i], l.size = floats.Sum(row)/float64(n), l.size+math.Abs(row[i])/float64(n)
		// A copy of the row is no neighbour.
		if !slices.ContainsFunc(row, func(v float64) bool { return math.Abs(v) > 1e-3*row[i] && math.Abs(v-row[i]) > 1e-9*row[i] }) {
			alone++
		}
	}
	mean, before := floats.Sum(means)/float64(n), floats.Norm(l.shape, 2)
	for at := range l.shape {
		l.shape[at] += mean - means[at/n] - means[at%n]
	}
	length := floats.Norm(l.shape, 2)
	if !(length > 1e-7*before && number.IsFinite(length)) {
		return nil
	}
	floats.Scale(1/length, l.shape)
	l.size, l.isolated = cmp.Or(l.size, math.Abs(mean), 1), 2*alone > n
	return l
}

// scan returns the run of powers of 4 over which a parameter changes the kernel's shape the most.
// It leaves out those that isolate the rows, or that blow up a kernel of ordinary size.
func (s *rangeFinder) scan(ctx context.Context, k *kernel.Kernel, values map[string]float64, name string, count int) []float64 {
	probes, smallest := make([]*probe, 2*reach+1), math.Inf(1)
	for i := range probes {
		values[name] = math.Ldexp(1, 2*(i-reach))
		if l := s.probe(ctx, k, values); l != nil && !l.isolated {
			probes[i], smallest = l, min(smallest, l.size)
		}
	}
	usable := func(i int) bool { return probes[i] != nil && (smallest < 0.1 || probes[i].size < 1000*smallest) }
	first, last, most := reach-count/2, reach+count/2, 1e-3 // around 1, if the shape never changes
	for from := range probes {
		to, change := from, 0.0
		for ; to+1 < min(from+count, len(probes)) && usable(to) && usable(to+1); to++ {
			change += floats.Distance(probes[to].shape, probes[to+1].shape, 2)
		}
		if change > most {
			first, last, most = from, to, change
		}
	}
	return powers(1, 4, first-reach, last-reach)
}

// powers returns factor·base^n for n from first to last, to three digits.
func powers(factor, base float64, first, last int) (values []float64) {
	for n := first; n <= last; n++ {
		values = append(values, factor*math.Pow(base, float64(n)))
	}
	return rounded(1, values...)
}

// rounded multiplies values by a factor and keeps three digits, so that they can be typed again.
func rounded(factor float64, values ...float64) []float64 {
	for i, v := range values {
		values[i] = number.Round(factor*v, 3)
	}
	return values
}

// nearestPower rounds a positive number to a power of the base.
func nearestPower(v, base float64) float64 {
	return math.Pow(base, math.Round(math.Log(v)/math.Log(base)))
}

func costs(v *validation, size float64) []float64 {
	if v.classifies {
		return powers(1/nearestPower(size, 4), 4, -1, 4)
	}
	v.relative["cost"] = true
	return powers(v.spread.Deviation/nearestPower(size, 4), 4, -1, 3)
}

func epsilons(v *validation, _ float64) []float64 {
	v.relative["epsilon"] = true
	return rounded(v.spread.Core, 0.025, 0.05, 0.1, 0.2, 0.4)
}

// nus keeps below the largest nu that the smallest and the largest class allow.
func nus(v *validation, _ float64) []float64 {
	if !v.classifies {
		return []float64{0.1, 0.25, 0.5, 0.75}
	}
	sizes := make([]float64, len(v.classes))
	for row, class := range v.class {
		sizes[class] += v.counts[row]
	}
	return rounded(2/(1+slices.Max(sizes)/slices.Min(sizes)), 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
}
