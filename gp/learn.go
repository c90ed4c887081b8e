package gp

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// Learning starts on fewer than firstRows rows, and multiplies their number by growth.
	firstRows, growth = 400, 3
	// cheapRows are few enough that the likelihood can be tried at many points.
	cheapRows = 1200
	// maxScales bounds the columns whose scales are learned.
	maxScales = 1000
)

// learned are the hyperparameters that the corpus's kernel and schema do not hold.
type learned struct {
	values map[string]float64     // of the formula's parameters
	noise  *float64               // nil unless it is given
	ratio  float64                // of the noise to the amplitude, less its floor
	factor *linalg.Lower[float64] // memory to use again
}

// learn maximises the likelihood, and settles the corpus on the resulting kernel and scaling.
func learn(ctx context.Context, c *prepare.Problem, y data.Target, noise *float64) (*learned, error) {
	columns, err := learnedColumns(c.Schema)
	if err != nil {
		return nil, err
	}
	s, err := newSpace(c.Kernel, columns, noise == nil)
	if err != nil {
		return nil, err
	}
	l, schema, top := &learned{noise: noise}, c.Schema, &climber{point: make([]float64, s.len())}
	shapes := len(s.names)+len(columns) > 0
	if !shapes {
		if err := c.Settle(ctx, c.Kernel, schema); err != nil || noise != nil {
			l.values = s.values(nil)
			return l, err
		}
	}
	// With a basis, the noise is fitted again to all the rows.
	limit := LearningRows
	if !shapes {
		limit = min(limit, cheapRows)
	}
	if c.IsExact() && (c.Len <= limit || shapes || basis.Monomials(ctx, c.Kernel, c.Schema.Columns(), c.Len/3) == nil) {
		limit = c.Len
	} else if shapes && limit < c.Len {
		resource.Notef(ctx, "the kernel's parameters are learned on %d of the %d rows", limit, c.Len)
	}
	rows, err := shuffled(ctx, c, y, limit)
	if err == nil {
		err = reserve(ctx, rows.Rows.Len())
	}
	if err == nil {
		err = l.climbLevels(ctx, c, s, top, rows)
	}
	if err == nil && columns != nil {
		schema, err = schema.Stretched(s.factors(top.point, schema.Columns()))
	}
	if err != nil {
		return nil, err
	}
	l.values, l.ratio = s.values(top.point), s.ratio(top.point)
	k, err := c.Kernel.Bind(l.values)
	if err == nil && shapes {
		err = c.Settle(ctx, k, schema)
	}
	return l, err
}

// learnedColumns lists the coordinates whose scale is learned. Those on the sphere keep theirs.
func learnedColumns(schema *data.Schema) (columns []int, err error) {
	if schema.Scale() != data.ScaleLearn {
		return nil, nil
	}
	if schema.Inputs() > maxScales {
		return nil, fmt.Errorf("scales can be learned for %d columns, and there are %d: choose another scaling", maxScales, schema.Inputs())
	}
	described := schema.Layout().Columns
	for j := range schema.Inputs() {
		if described == nil || described[j].Kind != data.Latitude && described[j].Kind != data.Longitude {
			columns = append(columns, j)
		}
	}
	return columns, nil
}

// climbLevels learns on ever more of some shuffled rows. Each level starts where the last ended,
// unless a scan of other scales finds a better place.
func (l *learned) climbLevels(ctx context.Context, c *prepare.Problem, s *space, top *climber, rows solve.Batch) error {
	sizes := []int{rows.Rows.Len()}
	for sizes[0] >= firstRows {
		sizes = slices.Insert(sizes, 0, sizes[0]/growth)
	}
	variance, blind := rows.Rows.Variance(rows.Weights), true
	if !(variance > 0) {
		variance = 1
	}
	for level, size := range sizes {
		o := &objective{space: s, evidence: newEvidence(rows.Select(kernelmatrix.Span(0, size)), l.noise, gram.Options{}, nil)}
		var err error
		switch l.factor = o.factor; {
		case blind && (level == 0 || size <= growth*cheapRows):
			err = top.start(ctx, o, variance)
		case size <= cheapRows:
			err = top.refine(ctx, o)
		}
		if err == nil {
			err = top.climb(ctx, o)
		}
		if err == nil && math.IsInf(top.value, -1) && level > 0 {
			if err = top.start(ctx, o, variance); err == nil {
				err = top.climb(ctx, o)
			}
		}
		if err != nil {
			return err
		}
		if math.IsInf(top.value, -1) {
			return l.explain(ctx, c, o, top.point)
		}
		// So few rows may have shown nothing but noise, from which no gradient leads away.
		blind = top.value < o.noiseAlone()+10
		if level+1 < len(sizes) {
			if top.inverse != nil {
				top.inverse.ScaleSym(1.0/growth, top.inverse)
			}
			// Nor may they have shown that a column matters, and one that has vanished cannot come back.
			for scales, j := s.scales(top.point), 0; size < cheapRows && j < len(scales); j++ {
				scales[j] = max(scales[j], slices.Max(scales)-3)
			}
		}
		resource.Report(ctx, float64(level+1)/float64(len(sizes)+1))
	}
	if !top.settled {
		resource.Notef(ctx, "the likelihood was still rising after %d steps, so the parameters may not be the best", maxSteps)
	}
	return nil
}

// explain says why no point has a likelihood.
func (l *learned) explain(ctx context.Context, c *prepare.Problem, o *objective, point []float64) error {
	k, err := c.Kernel.Bind(o.values(point))
	if err == nil {
		err = c.Settle(ctx, k, c.Schema)
	}
	if err == nil && c.Rows != nil && gram.IsUndefined(o.fault) { // In their own order, an error names the right rows.
		_, err = kernelmatrix.Of(ctx, k, c.Rows.Slice(0, min(c.Len, LearningRows)), gram.Options{})
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("kernel %s is not a covariance on these rows at any values that were tried: check it, scale the data, or raise --noise", o.space.kernel)
}

// noiseAlone returns the log likelihood of a constant and noise.
func (e *evidence) noiseAlone() float64 {
	form, logDeterminant := 0.0, 0.0
	for i, w := range e.Weights {
		form, logDeterminant = form+w*e.Targets[0][i]*e.Targets[0][i], logDeterminant-math.Log(w)
	}
	_, value := profile(form, logDeterminant, float64(len(e.Weights)), e.unit, true)
	return value
}

// try moves to a point if it is better. A positive share sets the point's noise ratio to that share of the kernel's mean diagonal.
func (c *climber) try(ctx context.Context, o *objective, point []float64, share float64) error {
	if k, x, err := o.apply(point, o.Rows); err == nil && share > 0 && o.learnsNoise {
		point[len(point)-1] = math.Log(share * trace(k, x, o.Weights) / float64(x.Len()))
	}
	value, _, err := o.value(ctx, point)
	if value > c.value {
		c.point, c.value, c.inverse = point, value, nil
	}
	return err
}

// directions returns the ranges of coordinates that are scanned together: each parameter, and all the scales.
func (s *space) directions() (ranges [][2]int) {
	for i := range s.names {
		ranges = append(ranges, [2]int{i, i + 1})
	}
	if s.columns != nil {
		ranges = append(ranges, [2]int{len(s.names), len(s.names) + len(s.columns)})
	}
	return ranges
}

// start scans each direction in turn. Nothing says what a parameter stands for, so it is tried at
// every size that a length, a rate or a pure number could have in rows of the given variance.
func (c *climber) start(ctx context.Context, o *objective, variance float64) error {
	shares := []float64{0.003, 0.3}
	if !o.learnsNoise {
		shares = shares[:1]
	}
	var sizes []float64
	for _, power := range []float64{0, -1, 0.5, -0.5, 1} {
		for _, offset := range []float64{0, 1.5, -1.5, 3, -3, 4.5, -4.5, 6, 7.5} {
			size := power*math.Log(variance) + offset*math.Copysign(1, 0.1-power)
			if !slices.ContainsFunc(sizes, func(other float64) bool { return math.Abs(other-size) < 1 }) {
				sizes = append(sizes, size)
			}
		}
	}
	c.point, c.value, c.inverse = make([]float64, o.len()), math.Inf(-1), nil
	directions := o.directions()
	if len(directions) > 1 {
		directions = slices.Concat(directions, directions)
	}
	for _, span := range slices.Concat([][2]int{{}}, directions) {
		tried := sizes
		if span[1] == 0 {
			tried = sizes[:1]
		} else if span[0] == len(o.names) {
			tried = []float64{-1.5, -0.75, 0.75, 1.5, 2.5, 3.5}
		}
		for _, size := range tried {
			for _, share := range shares {
				point := slices.Clone(c.point)
				for i := span[0]; i < span[1]; i++ {
					point[i] = size
				}
				if err := c.try(ctx, o, point, share); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// refine looks for structure at a finer scale than fewer rows could show, which those took for noise.
func (c *climber) refine(ctx context.Context, o *objective) (err error) {
	from := c.point
	c.value, _, err = o.value(ctx, from)
	for _, span := range o.directions() {
		for _, shift := range []float64{-4.5, -3, 3, 4.5, 6} {
			point := slices.Clone(from)
			if floats.AddConst(shift, point[span[0]:span[1]]); err == nil {
				err = c.try(ctx, o, point, 0.01)
			}
		}
	}
	return err
}
