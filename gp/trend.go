package gp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/kernel"
)

// findTrend looks up the trend's columns as brackets would.
func (p *process) findTrend() error {
	if len(p.opts.Trend) == 0 {
		return nil
	}
	if p.Schema.Scale() == data.ScaleUnit {
		return errors.New("a trend needs the columns' own values, which are lost when each row is scaled to length 1")
	}
	entries := make([]string, len(p.opts.Trend))
	for i, name := range p.opts.Trend {
		entries[i] = expr.Column{Name: name}.String()
		if strings.Trim(name, "0123456789:") == "" && spelling.FindName(dataset.SchemaOf(p.Schema).Layout().Header, name) < 0 {
			entries[i] = name
		}
	}
	k, err := kernel.Parse("t[" + strings.Join(entries, ", ") + "]")
	if err != nil {
		return fmt.Errorf("the trend %q is no list of columns", p.opts.Trend)
	}
	if k, err = lang.Resolve(k, p.Schema); err != nil {
		return fmt.Errorf("the trend: %w", errors.Unwrap(err))
	}
	fields, err := selection.Fields(k, expr.Of(k).Selection())
	seen := map[int]bool{}
	for _, f := range fields {
		for i, j := range f.Coordinates {
			name := f.Column.Name
			if name == "" {
				name = f.Column.String()
			}
			switch {
			case seen[j]:
				return fmt.Errorf("the trend has column %s twice", f.Column)
			case f.Kind == dataset.Latitude || f.Kind == dataset.Longitude:
				name = "sphere:" + []string{"x", "y", "z"}[int(f.Kind-dataset.Latitude)+i]
			case f.Kind == dataset.Indicator || len(f.Coordinates) > 1:
				name += "=" + dataset.SchemaOf(p.Schema).Layout().Columns[j].Category
			}
			seen[j], p.trend, p.trendNames = true, append(p.trend, j), append(p.trendNames, name)
		}
	}
	if len(p.trend) > maxTrend {
		return fmt.Errorf("the trend has %d columns, but can have %d at most", len(p.trend), maxTrend)
	}
	if len(p.trend)+2 > p.Len {
		return fmt.Errorf("this trend needs at least %d rows, two more than its columns, but the data has %d", len(p.trend)+2, p.Len)
	}
	return err
}

// maxTrend bounds the coefficients of a trend.
const maxTrend = 200

// A function is a constant, then a coefficient for each column of the trend, and then a weight for each function of the basis.
type function []float64

// A design is the standardised target of some rows, and the columns of its mean: a constant, and then those of the trend.
type design struct {
	y            []float64
	mean, unit   float64 // of the target
	columns      [][]float64
	means, units []float64 // of the trend's columns
}

func (p *process) newDesign(rows solve.Batch) design {
	columns, means, units := solve.Standardise(append(marginal.Design(rows.Rows, p.trend), rows.Targets[0]), rows.Weights)
	last := len(p.trend)
	constant := slices.Repeat([]float64{1}, len(rows.Weights))
	return design{columns[last], means[last], units[last], slices.Insert(columns[:last:last], 0, constant), means[:last], units[:last]}
}

// restored returns a function of the scaled coordinates, given its coefficients for the design.
func (d design) restored(coefficients, weights []float64) function {
	f := slices.Concat(coefficients, weights)
	for j, unit := range d.units {
		f[1+j] /= unit
		f[0] -= f[1+j] * d.means[j]
	}
	return f
}

// fit is restored for the coefficients that fit the standardised target.
func (d design) fit(coefficients, weights []float64) function {
	f := d.restored(floats.ScaleTo(make([]float64, len(coefficients)), d.unit, coefficients), weights)
	f[0] += d.mean
	return f
}

// fixMean moves the constant of a fit to the given one, if there is one, and returns what that adds to the quadratic form.
// The mean's one error is how the fit changes when the constant moves by its deviation.
func (p *process) fixMean(post *posterior) float64 {
	if p.opts.Mean == nil {
		return 0
	}
	deviations := (*p.opts.Mean - post.fit[0]) / post.errors[0][0]
	floats.AddScaled(post.fit, deviations, post.errors[0])
	post.fit[0], post.errors = *p.opts.Mean, nil
	return deviations * deviations
}

// centreCategories makes the effects of each text column's categories sum to 0, and moves the constant to match.
// That changes nothing at a known category, and gives a new one their mean and not the effect of the last.
func (p *process) centreCategories(f function) {
	if p.trend == nil {
		return
	}
	_, spread := dataset.SchemaOf(p.Schema).Scaling()
	for _, field := range fitted.TextFields(p.Schema, p.trend) {
		mean := 0.0
		for _, c := range field {
			mean += f[1+c] / spread[p.trend[c]] / float64(len(field))
		}
		for _, c := range field {
			f[1+c] -= mean * spread[p.trend[c]]
		}
		f[0] += mean
	}
}

// addTrend gives a model the trend of a fit, and its summary the coefficients for the columns' own units.
func (p *process) addTrend(parts *fitted.Parts, fit function) {
	if p.trend == nil {
		return
	}
	parts.Trend, parts.Summary.Trend = &fitted.Trend{Columns: p.trend, Coefficients: fit[1:][:len(p.trend)]}, map[string]float64{}
	shift, spread := dataset.SchemaOf(p.Schema).Scaling()
	intercept := fit[0]
	for c, j := range p.trend {
		parts.Summary.Trend[p.trendNames[c]] = fit[1+c] / spread[j]
		intercept -= fit[1+c] / spread[j] * shift[j]
	}
	parts.Summary.Settings["intercept"] = intercept
}
