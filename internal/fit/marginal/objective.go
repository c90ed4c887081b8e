package marginal

import (
	"context"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A space lays out what is learned as a point: the logarithms of the formula's parameters, those
// of the columns' scales, the shears that rotate the columns, and last the logarithm of the noise ratio.
type space struct {
	Options
	given, kernel *kernel.Kernel // the second is resolved
	schema        *data.Schema
	tree          expr.Node // the kernel's, or one that stands in for it

	params         []parameter
	groups         []*group
	scales, shears []int     // their coordinates
	origin         []float64 // where the search starts
	widths         []float64 // the steps from there that a scan tries for a width

	rowCount     int       // of the whole sample
	means, units []float64 // that standardise the targets
	spread       float64   // the variance of the first, once it is standardised
}

// newSpace sizes the parameters for some rows.
func newSpace(ctx context.Context, k *kernel.Kernel, tree expr.Node, schema *data.Schema, rows solve.Batch, opts Options) (s *space, err error) {
	s = &space{Options: opts, given: k, schema: schema, tree: tree, widths: widths, rowCount: rows.Rows.Len()}
	if rows.Rows.Len() <= fewRows {
		s.widths = fine
	}
	if s.kernel, err = lang.Resolve(k, schema); err != nil {
		return nil, err
	}
	targets, means, units := solve.Standardise(rows.Targets, rows.Weights)
	s.means, s.units, s.spread = means, units, stat.PopVariance(targets[0], rows.Weights)
	if opts.Classes {
		s.means, s.units, s.spread = []float64{0}, []float64{1}, latentVariance
		if opts.advisory {
			s.spread = 1
		}
	} else if opts.Mean != nil && *opts.Mean != means[0] {
		unit := math.Hypot(units[0], means[0]-*opts.Mean)
		s.spread = math.Pow(math.Hypot(math.Sqrt(s.spread)*units[0], means[0]-*opts.Mean)/unit, 2)
		s.means[0], s.units[0] = *opts.Mean, unit
	}
	if err := s.findParameters(ctx, s.sample(first(rows, periodRows))); err != nil {
		return nil, err
	}
	if err := s.findGroups(); err != nil {
		return nil, err
	}
	s.origin = append(s.origin, make([]float64, len(s.scales)+len(s.shears)+1)...)
	return s, nil
}

// sample standardises the targets of some rows, and adds the columns of their mean.
func (s *space) sample(rows solve.Batch) Sample {
	rows.Targets = linalg.Clone(rows.Targets)
	for c, y := range rows.Targets {
		for i := range y {
			y[i] = (y[i] - s.means[c]) / s.units[c]
		}
	}
	if s.Mean != nil {
		return Sample{Batch: rows}
	}
	trend, _, _ := solve.Standardise(Design(rows.Rows, s.Trend), rows.Weights)
	return Sample{rows, slices.Insert(trend, 0, slices.Repeat([]float64{1}, rows.Rows.Len()))}
}

func (s *space) values(point []float64) map[string]float64 {
	values := map[string]float64{}
	for i, p := range s.params {
		values[p.name] = math.Exp(p.clamp(point[i]))
	}
	return values
}

// roundedValues has eight digits, which is more than the data can tell, and keeps a formula short.
func (s *space) roundedValues(point []float64) map[string]float64 {
	values := s.values(point)
	for name, v := range values {
		values[name], _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 8, 64), 64)
	}
	return values
}

// at returns the kernel that a tree in the space's parameters and selections is at a point.
func (s *space) at(tree expr.Node, point []float64) *kernel.Kernel {
	return expr.With(s.kernel, expr.Bind(s.mapped(tree, point), s.values(point)))
}

// metric returns the square of each coordinate's natural step. A period must be right to a fraction of a cycle over all the rows.
func (s *space) metric(point []float64) []float64 {
	metric := slices.Repeat([]float64{1}, len(point))
	for i, p := range s.params {
		if p.cycles != nil {
			metric[i] = 1 / (1 + math.Pow(min(p.cycles(point[i]), 1e6), 2))
		}
	}
	return metric
}

// Size returns the mean of wᵢ·k(xᵢ, xᵢ), or 1 if that is not positive.
func Size(k *kernel.Kernel, x *data.Rows, weights []float64) float64 {
	if sum := floats.Dot(kernelmatrix.Diagonal(k, x), weights); sum > 0 {
		return sum / float64(x.Len())
	}
	return 1
}

// Floor returns the noise ratio that the rounding of an inverse would hide, for some rows whose kernel has a [Size].
func Floor(size float64, rows int) float64 { return 1e-12 * size * float64(rows) }

// An objective is the log likelihood of some rows as a function of a point.
type objective struct {
	*space
	rows       Sample
	likelihood Likelihood
}

func (s *space) objective(ctx context.Context, rows solve.Batch, likelihood Factory) (o *objective, err error) {
	o = &objective{space: s, rows: s.sample(rows)}
	o.likelihood, err = likelihood(ctx, o.rows)
	return o, err
}

// A slopeFunc returns the gradient, with zeros at some coordinates.
type slopeFunc func(frozen []int) ([]float64, error)

// value returns the log likelihood with the priors, which is −Inf where the kernel is undefined or no covariance.
// Otherwise it also returns a function for the gradient, which must be called before the next value if at all.
func (o *objective) value(ctx context.Context, point []float64) (float64, slopeFunc, error) {
	return o.evaluate(ctx, point, false)
}

// evaluate is [objective.value], which may be rough.
func (o *objective) evaluate(ctx context.Context, point []float64, rough bool) (float64, slopeFunc, error) {
	ratio, amplitude := o.At(math.Exp(point[len(point)-1]))
	c := Covariance{Kernel: o.at(o.tree, point), Amplitude: amplitude / o.units[0] / o.units[0], Rough: rough}
	c.Ratio = ratio + Floor(o.size(c.Kernel), min(o.rows.Rows.Len(), 10_000))
	scoped, release := resource.Scope(ctx)
	defer release()
	value, slope, err := o.likelihood(scoped, c)
	if linalg.IsIndefinite(err) || gram.IsUndefined(err) || err == nil && !(value > math.Inf(-1)) {
		return math.Inf(-1), nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	slopes := make([]float64, len(point))
	return value + o.logPrior(point, slopes), func(frozen []int) ([]float64, error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		g, err := o.newGradient(point, frozen, slopes)
		if err == nil {
			err = slope(ctx, g)
		}
		if err != nil && !gram.IsUndefined(err) {
			return nil, err
		}
		g.finish()
		if last := &slopes[len(point)-1]; o.Noise == nil {
			*last = ratio * g.Ratio
		} else if o.LearnsRatio() {
			*last = ratio*g.Ratio - g.LogAmplitude
		}
		for _, i := range frozen {
			slopes[i] = 0
		}
		return slopes, nil
	}, nil
}

// size returns the [Size] of a kernel on a few of the rows.
func (o *objective) size(k *kernel.Kernel) float64 {
	few := min(o.rows.Rows.Len(), cheapRows)
	return Size(k, o.rows.Rows.Slice(0, few), o.rows.Weights[:few])
}
