package worker

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// train returns a model, and the reply that holds its file and describes it.
func train(ctx context.Context, r message) (*model.Model, message, error) {
	opts, err := r.options()
	if err != nil {
		return nil, nil, err
	}
	source, x, err := r.data(ctx, &opts)
	if err == nil && opts.Kernel != nil {
		ctx, err = r.suit(ctx, &opts, x)
	}
	if err != nil {
		return nil, nil, err
	}
	start := time.Now()
	result, err := mercer.Train(ctx, source, opts)
	took := time.Since(start)
	if err != nil {
		return nil, nil, err
	}
	m, summary := result.Model, result.Summary()
	if labels := array[string](r, "labels"); labels != nil {
		m, err = relabel(m, labels, r)
	} else if opts.Method == mercer.PCA && !opts.Basis.All {
		m, err = orient(ctx, m, x)
	}
	if err != nil {
		return nil, nil, err
	}
	var file pieces
	if _, err := m.WriteTo(&file); err != nil {
		return nil, nil, err
	}
	reply, err := describe(ctx, m, r)
	if err != nil {
		return nil, nil, err
	}
	reply["model"], reply["seconds"] = file, took.Seconds()
	reply["support"], reply["steps"] = summary.SupportRows, summary.Steps
	if x != nil {
		reply["rows"] = x.Len()
	}
	return m, reply, nil
}

func (r message) options() (opts mercer.Options, err error) {
	opts = mercer.Options{
		Method: mercer.Method(r.text("method")), Task: mercer.Task(r.text("task")),
		AllowIndefinite: r.flag("allow indefinite"), Seed: uint64(r.number("seed")),
		Cost: r.number("cost"), Nu: r.number("nu"), Epsilon: r.optional("epsilon"), Tolerance: r.number("tolerance"),
		Probability: r.flag("probability"), Lambda: r.number("lambda"), NoIntercept: r.flag("no intercept"),
		Noise: r.optional("noise"), Amplitude: r.optional("amplitude"), Mean: r.optional("mean"),
		Components: int(r.number("components")),
	}
	opts.Basis.Size = int(r.number("basis"))
	for class, weight := range array[float64](r, "class weights") {
		if class == 0 {
			opts.ClassWeights = map[string]float64{}
		}
		opts.ClassWeights[strconv.Itoa(class)] = weight
	}
	if r["kernel"] == nil {
		return opts, nil
	}
	if err := opts.Scale.UnmarshalText([]byte(cmp.Or(r.text("scale"), "none"))); err != nil {
		return opts, err
	}
	if opts.Kernel, err = kernel.Parse(r.text("kernel")); err != nil {
		return opts, err
	}
	names, values, given := array[string](r, "parameters"), array[float64](r, "values"), map[string]float64{}
	for _, name := range []string{"gamma", "degree", "coef0"} {
		if v := r.optional(name); v != nil && slices.Contains(opts.Kernel.Params(), name) {
			given[name] = *v
		}
	}
	for i := range min(len(names), len(values)) {
		given[names[i]] = values[i]
	}
	opts.Kernel, err = opts.Kernel.Bind(given)
	return opts, err
}

// data returns what to train on, and its rows unless the learned kernel is left to read a table in its own way.
// A class comes as its number. Several targets lie one after another.
func (r message) data(ctx context.Context, opts *mercer.Options) (_ mercer.Data, x *data.Rows, err error) {
	var targets []data.Target
	y, set := array[float64](r, "y"), &data.Set{Weights: array[float64](r, "weights")}
	count := max(1, int(r.number("targets")))
	for c := 0; c < count && y != nil; c++ {
		targets = append(targets, data.Numbers(y[c*(len(y)/count):][:len(y)/count]))
	}
	if r.isTable() {
		table, err := r.table()
		if err != nil {
			return mercer.Data{}, nil, err
		}
		read := data.ReadOptions{NoTarget: true, Categorical: array[string](r, "categorical")}
		if y != nil {
			read.Target = withColumn(&table, cmp.Or(r.text("target"), "target"), y[:len(y)/count])
		}
		if set.Weights != nil {
			read.Weights = withColumn(&table, "weight", set.Weights)
		}
		if opts.Kernel == nil {
			return mercer.Table(table, read), nil, nil
		}
		lang.Narrow(&read, opts.Kernel)
		read.KeepAll = !read.Only
		if set, err = frame.Read(ctx, table, read); err != nil {
			return mercer.Data{}, nil, err
		}
	} else if set.Rows, err = r.matrix(); err != nil {
		return mercer.Data{}, nil, err
	}
	if targets != nil {
		set.Target, targets = targets[0], targets[1:]
	}
	return mercer.Rows(*set, targets...), set.Rows, nil
}

// suit settles what scikit-learn's parameters leave to the rows.
func (r message) suit(ctx context.Context, opts *mercer.Options, x *data.Rows) (_ context.Context, err error) {
	opts.Basis.All = r.flag("exact")
	opts.Components = min(opts.Components, x.Len())
	if r.flag("up to the rank") {
		opts.Components = min(opts.Components, max(1, x.Len()-1))
		if r.text("kernel") == "linear" {
			opts.Components = min(opts.Components, x.Columns())
		} else {
			ctx = resource.Quiet(ctx) // Components that are zero are expected.
		}
	}
	rule, fixed := r.text("gamma rule"), r.flag("fixed")
	if !slices.Contains(opts.Kernel.Params(), "gamma") {
		rule = ""
	}
	if rule == "" && !fixed {
		return ctx, nil
	}
	var schema *data.Schema
	scaled := x
	if rule == "" || opts.Scale != data.ScaleNone || dataset.RowsOf(x).HasMissing() {
		if schema, scaled, err = data.Fit(x, nil, opts.Scale); err != nil {
			return ctx, err
		}
	}
	if rule != "" {
		opts.Kernel, err = opts.Kernel.Bind(map[string]float64{"gamma": gammaOf(ctx, scaled, rule)})
		return ctx, err
	}
	if opts.Kernel, _, err = lang.Adapt(opts.Kernel, schema, scaled, nil); err == nil {
		opts.Kernel, err = opts.Kernel.For(scaled, nil)
	}
	if err != nil {
		return ctx, err
	}
	return ctx, lang.CheckBound(opts.Kernel)
}

// relabel names the classes of a model that was trained on their numbers.
// It also takes the class weights out of an SVM's probabilities, as scikit-learn's do not count them.
func relabel(m *model.Model, labels []string, r message) (*model.Model, error) {
	p := *fitted.Of(m)
	if len(p.Classes) != len(labels) {
		return nil, errors.New("a class has no weight: leave its rows out")
	}
	p.Classes = labels
	if weights := array[float64](r, "class weights"); len(weights) == len(labels) && r.flag("probability") && strings.HasSuffix(p.Summary.Method, "svc") {
		offsets := p.Calibration.Offsets
		for a, earlier := range weights {
			for _, later := range weights[a+1:] {
				offsets[0] -= math.Log(later) - math.Log(earlier)
				offsets = offsets[1:]
			}
		}
	}
	return fitted.New[model.Model](p)
}

// orient gives components on a basis the signs of exact ones, and of scikit-learn's: a training row is farthest out on the positive side.
// It takes over the terms of m.
func orient(ctx context.Context, m *model.Model, x *data.Rows) (*model.Model, error) {
	scores, err := m.Predict(ctx, x, model.Options{})
	if err != nil {
		return nil, err
	}
	p, farthest := *fitted.Of(m), make([]float64, m.Outputs())
	for k, v := range scores.Values {
		if o := k % len(farthest); math.Abs(v) > math.Abs(farthest[o]) {
			farthest[o] = v
		}
	}
	for _, term := range p.Terms {
		floats.Scale(math.Copysign(1, farthest[term.Output]), term.Weights)
	}
	for o, v := range farthest {
		p.Bias[o] *= math.Copysign(1, v)
	}
	return fitted.New[model.Model](p)
}
