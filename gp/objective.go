package gp

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

// A space lays out what is learned as a point: the logarithms of the formula's parameters,
// then of the scales of some columns, and last of the noise ratio unless the noise is given.
type space struct {
	kernel      *kernel.Kernel
	names       []string
	derivatives []*kernel.Kernel
	columns     []int
	learnsNoise bool
}

func newSpace(k *kernel.Kernel, columns []int, learnsNoise bool) (*space, error) {
	s := &space{kernel: k, names: k.Params(), columns: columns, learnsNoise: learnsNoise}
	for _, name := range s.names {
		d, err := k.Derivative(name)
		if err != nil {
			return nil, err
		}
		s.derivatives = append(s.derivatives, d)
	}
	return s, nil
}

func (s *space) len() int {
	if s.learnsNoise {
		return len(s.names) + len(s.columns) + 1
	}
	return len(s.names) + len(s.columns)
}

// scales returns the part of a point that belongs to the columns.
func (s *space) scales(point []float64) []float64 { return point[len(s.names):][:len(s.columns)] }

// values returns the formula's parameters. Eight digits are more than the data can tell, and keep the formula short.
func (s *space) values(point []float64) map[string]float64 {
	values := map[string]float64{}
	for i, name := range s.names {
		values[name], _ = strconv.ParseFloat(strconv.FormatFloat(math.Exp(point[i]), 'g', 8, 64), 64)
	}
	return values
}

// factors returns the scale of each of some columns.
func (s *space) factors(point []float64, columns int) []float64 {
	factors := slices.Repeat([]float64{1}, columns)
	for i, j := range s.columns {
		factors[j] = math.Exp(s.scales(point)[i])
	}
	return factors
}

func (s *space) ratio(point []float64) float64 {
	if s.learnsNoise {
		return math.Exp(point[len(point)-1])
	}
	return 0
}

// apply returns the kernel and the rows at a point.
func (s *space) apply(point []float64, x *data.Rows) (*kernel.Kernel, *data.Rows, error) {
	k, err := s.kernel.Bind(s.values(point))
	if err != nil || s.columns == nil {
		return k, x, err
	}
	factors, stretched := s.factors(point, x.Columns()), make([]float64, x.Len()*x.Columns())
	for i := range x.Len() {
		row := x.Row(i)
		for at, v := range row.Value {
			stretched[i*x.Columns()+row.Column(at)] = v * factors[row.Column(at)]
		}
	}
	x, err = data.FromFlat(x.Len(), x.Columns(), stretched)
	return k, x, err
}

// An objective is the log likelihood of some rows as a function of a point.
type objective struct {
	*space
	*evidence
	// fault is why the latest point without a likelihood had none.
	fault error
}

// value returns the log likelihood, which is −Inf where the kernel is undefined or no covariance.
// It also returns a function for the gradient there, which must be called before the next value if at all.
func (o *objective) value(ctx context.Context, point []float64) (float64, func() ([]float64, error), error) {
	k, x, err := o.apply(point, o.Rows)
	if err != nil {
		o.fault = err
		return math.Inf(-1), nil, nil
	}
	s, err := o.solve(ctx, k, x, o.ratio(point), 1)
	if linalg.IsIndefinite(err) || gram.IsUndefined(err) || err == nil && math.IsNaN(s.logLikelihood) {
		o.fault = err
		return math.Inf(-1), nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	return s.logLikelihood, func() ([]float64, error) { return o.gradient(ctx, point, k, x, s) }, nil
}

func (o *objective) gradient(ctx context.Context, point []float64, k *kernel.Kernel, x *data.Rows, s *state) (gradient []float64, err error) {
	if err := o.sensitivity(ctx, s); err != nil {
		return nil, err
	}
	values := o.values(point)
	for i, name := range o.names {
		derivative, err := o.derivatives[i].Bind(values)
		if err != nil {
			return nil, err
		}
		slope, err := o.parameterSlope(ctx, kernel.FromTree(awayFromZero(derivative.Tree())), x)
		if gradient = append(gradient, values[name]*slope); err != nil {
			return nil, err
		}
	}
	if o.columns != nil {
		slopes, err := o.scaleSlopes(ctx, k, x)
		if err != nil {
			return nil, err
		}
		for _, j := range o.columns {
			gradient = append(gradient, slopes[j])
		}
	}
	if o.learnsNoise {
		gradient = append(gradient, o.ratio(point)*o.noiseSlope())
	}
	return gradient, nil
}
