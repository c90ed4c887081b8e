// Command call times the Go library on rows that are already in memory, for bench/run.
// It takes a job as JSON, and prints the seconds of each step as JSON.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

// A job has the settings under the names of the command's flags.
type job struct {
	mercer.Options
	Kernel, Select string
	Basis          any // "all" or a size
	Grid           []tune.Axis

	Train, Targets, Test string // files
	Predict              model.Options
	OneRow               bool

	seconds map[string]float64
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: call JOB")
	}
	j, in := job{seconds: map[string]float64{}}, json.NewDecoder(strings.NewReader(os.Args[1]))
	in.DisallowUnknownFields()
	check(in.Decode(&j))
	j.run(context.Background())
	check(json.NewEncoder(os.Stdout).Encode(j.seconds))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// measure records the least time of up to three calls, by the rule of best_of in measure.py.
func (j *job) measure(step string, call func()) {
	const quick = 0.25
	var times []float64
	for total := 0.0; len(times) < 3 && total < 3*quick; total += times[len(times)-1] {
		runtime.GC()
		start := time.Now()
		call()
		times = append(times, time.Since(start).Seconds())
	}
	j.seconds[step] = slices.Min(times)
}

func (j *job) options() mercer.Options {
	opts := j.Options
	if j.Kernel != "" {
		opts.Kernel = must(kernel.Parse(j.Kernel))
	}
	size, _ := j.Basis.(float64)
	opts.Basis = basis.Choice{All: j.Basis == "all", Size: int(size)}
	if j.Select == "neighbours" {
		opts.Basis.Select = basis.Neighbours
	}
	return opts
}

func (j *job) run(ctx context.Context) {
	set, opts := must(file.Read(ctx, j.Train, file.Options{TargetFile: j.Targets})), j.options()
	switch x := set.Rows; j.Method {
	case "gram":
		j.measure("fit", func() {
			check(gram.Block(ctx, must(gram.New(ctx, opts.Kernel, x)), make([]float64, x.Len()*x.Len()), x.Len(), nil, nil))
		})
	case "features":
		j.measure("fit", func() { must(must(features.Monomials(ctx, opts.Kernel, x.Columns())).Apply(ctx, x)) })
	default:
		var result *mercer.Result
		j.measure("fit", func() {
			if j.Grid != nil {
				result = must(mercer.Tune(ctx, mercer.Rows(*set), tune.Space{Axes: j.Grid}, opts))
			} else {
				result = must(mercer.Train(ctx, mercer.Rows(*set), opts))
			}
		})
		j.predict(ctx, result.Model)
	}
}

func (j *job) predict(ctx context.Context, m *model.Model) {
	x := must(file.Read(ctx, j.Test, file.Options{ReadOptions: data.ReadOptions{Schema: m.Schema()}})).Rows
	j.measure("predict", func() { must(m.Predict(ctx, x, j.Predict)) })
	if !j.OneRow {
		return
	}
	var saved bytes.Buffer
	must(m.WriteTo(&saved))
	// Loading counts up to the first prediction, as a model packs its points only then.
	j.measure("load", func() { must(must(model.Read(bytes.NewReader(saved.Bytes()))).PredictRow(x.Row(0).Value)) })
	j.measure("row", func() {
		for i := range x.Len() {
			must(m.PredictRow(x.Row(i).Value))
		}
	})
	j.seconds["row"] /= float64(x.Len())
}
