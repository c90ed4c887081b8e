package marginal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// maxScales bounds the columns whose scales are learned.
	maxScales = 1000
	// flatRatio is the noise ratio for targets that are all equal.
	flatRatio = 1e-6
)

// A space lays out what is learned as a point: the logarithms of the formula's parameters,
// then of the scales of some columns, and last of the noise ratio.
type space struct {
	kernel  *kernel.Kernel
	params  []parameter
	columns []int
	origin  []float64 // where the search starts

	Options
	mean, unit, spread float64 // the target's mean and unit, and its variance in that unit
}

// newSpace also standardises the targets of the rows.
func newSpace(k *kernel.Kernel, schema *data.Schema, rows *solve.Batch, opts Options) (s *space, err error) {
	targets, means, units := solve.Standardise(rows.Targets, rows.Weights)
	rows.Targets = targets
	s = &space{kernel: k, Options: opts, mean: means[0], unit: units[0], spread: stat.PopVariance(targets[0], rows.Weights)}
	if schema.Scale() == data.ScaleLearn {
		if schema.Inputs() > maxScales {
			return nil, fmt.Errorf("scales can be learned for %d columns, and there are %d: choose another scaling", maxScales, schema.Inputs())
		}
		described := schema.Layout().Columns
		for j := range schema.Inputs() {
			if described == nil || described[j].Kind != data.Latitude && described[j].Kind != data.Longitude {
				s.columns = append(s.columns, j)
			}
		}
	}
	s.params, s.origin, err = parameters(k, rows.Rows.Variance(rows.Weights))
	s.origin = append(s.origin, make([]float64, len(s.columns)+1)...)
	return s, err
}

// scales returns the coordinates that belong to the columns.
func (s *space) scales() []int { return kernelmatrix.Span(len(s.params), len(s.origin)-1) }

func (s *space) values(point []float64) map[string]float64 {
	values := map[string]float64{}
	for i, p := range s.params {
		values[p.name] = math.Exp(point[i])
	}
	return values
}

// factors returns the scale of each of some columns.
func (s *space) factors(point []float64, columns int) []float64 {
	factors := slices.Repeat([]float64{1}, columns)
	for i, j := range s.columns {
		factors[j] = math.Exp(point[len(s.params)+i])
	}
	return factors
}

// settle gives a problem the kernel and the scaling at a point.
func (s *space) settle(ctx context.Context, p *prepare.Problem, point []float64) (*Result, error) {
	r, schema := &Result{Values: s.values(point)}, p.Schema
	r.Ratio, r.Amplitude = s.At(math.Exp(point[len(point)-1]))
	r.Flat = s.spread == 0
	if r.Flat { // Only the target's size tells its unit.
		r.Amplitude = *cmp.Or(s.Amplitude, new(min(1e300, max(1e-300, cmp.Or(s.mean*s.mean, 1)))))
		r.Ratio = *cmp.Or(s.Noise, new(flatRatio*r.Amplitude)) / r.Amplitude
	}
	for name, v := range r.Values { // Eight digits are more than the data can tell, and keep the formula short.
		r.Values[name], _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 8, 64), 64)
	}
	k, err := s.kernel.Bind(r.Values)
	if err == nil && s.columns != nil {
		schema, err = schema.Stretched(s.factors(point, schema.Columns()))
	}
	if err != nil {
		return nil, err
	}
	return r, p.Settle(ctx, k, schema)
}

// apply returns the kernel and the rows at a point.
func (s *space) apply(point []float64, x *data.Rows) (*kernel.Kernel, *data.Rows, error) {
	k := expr.With(s.kernel, expr.Bind(expr.Of(s.kernel), s.values(point)))
	if s.columns == nil {
		return k, x, nil
	}
	factors, stretched := s.factors(point, x.Columns()), make([]float64, x.Len()*x.Columns())
	for i := range x.Len() {
		row := x.Row(i)
		for at, v := range row.Value {
			stretched[i*x.Columns()+row.Column(at)] = v * factors[row.Column(at)]
		}
	}
	x, err := data.FromFlat(x.Len(), x.Columns(), stretched)
	return k, x, err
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
	rows       solve.Batch
	likelihood Likelihood
}

// A slopeFunc returns the gradient, with zeros at some coordinates.
type slopeFunc func(frozen []int) ([]float64, error)

// value returns the log likelihood, which is −Inf where the kernel is undefined or no covariance.
// Otherwise it also returns a function for the gradient, which must be called before the next value if at all.
func (o *objective) value(ctx context.Context, point []float64) (float64, slopeFunc, error) {
	k, x, err := o.apply(point, o.rows.Rows)
	if err != nil { // A scale overflows.
		return math.Inf(-1), nil, nil
	}
	ratio, amplitude := o.At(math.Exp(point[len(point)-1]))
	c := Covariance{k, x, ratio + Floor(Size(k, x, o.rows.Weights), x.Len()), amplitude / o.unit / o.unit}
	scoped, release := resource.Scope(ctx)
	defer release()
	value, slope, err := o.likelihood(scoped, c)
	if linalg.IsIndefinite(err) || gram.IsUndefined(err) || err == nil && !(value > math.Inf(-1)) {
		return math.Inf(-1), nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	return value, func(frozen []int) ([]float64, error) {
		g := &Gradient{space: o.space, values: o.values(point), at: c, frozen: frozen, slopes: make([]float64, len(point))}
		if err := slope(ctx, g); err != nil && !gram.IsUndefined(err) {
			return nil, err
		}
		if last := &g.slopes[len(point)-1]; o.Noise == nil {
			*last = ratio * g.Ratio
		} else if o.LearnsRatio() {
			*last = ratio*g.Ratio - g.LogAmplitude
		}
		for _, i := range frozen {
			g.slopes[i] = 0
		}
		return g.slopes, nil
	}, nil
}
