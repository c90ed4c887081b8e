package worker

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
	"github.com/mercer-kernels/mercer/model"
)

// uses are the requests about a model.
var uses = map[string]func(context.Context, *model.Model, message) (message, error){
	"predict": predict, "describe": describe, "points": points, "save": save,
}

func predict(ctx context.Context, m *model.Model, r message) (message, error) {
	x, err := r.rowsFor(ctx, m.Schema())
	if err != nil {
		return nil, err
	}
	p, err := m.Predict(ctx, x, model.Options{Decision: r.flag("decision"), Probability: r.flag("probability"), Std: r.flag("std"), Interval: r.number("interval")})
	if err != nil {
		return nil, err
	}
	reply := message{"rows": x.Len()}
	if p.Class != nil {
		reply["class"] = p.Class
	}
	for name, values := range map[string][]float64{"values": p.Values, "probabilities": p.Probabilities, "std": p.Std, "lower": p.Lower, "upper": p.Upper} {
		if values != nil {
			reply[name] = values
		}
	}
	if r.flag("covariance") {
		reply["covariance"], err = m.Covariance(ctx, x, model.Options{})
	}
	return reply, err
}

func (r message) rowsFor(ctx context.Context, schema *data.Schema) (*data.Rows, error) {
	if !r.isTable() {
		return r.matrix()
	}
	table, err := r.table()
	if err != nil {
		return nil, err
	}
	set, err := frame.Read(ctx, table, data.ReadOptions{Schema: schema})
	if err != nil {
		return nil, err
	}
	return set.Rows, nil
}

func save(ctx context.Context, m *model.Model, r message) (message, error) {
	return message{}, atomicfile.Write(ctx, r.text("path"), func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// describe returns what a fitted estimator's attributes are made of.
func describe(_ context.Context, m *model.Model, _ message) (message, error) {
	p, layout := *fitted.Of(m), dataset.SchemaOf(m.Schema()).Layout()
	summary, err := json.Marshal(p.Summary)
	reply := message{
		"summary": string(summary), "bias": p.Bias, "features": dataset.SchemaOf(p.Schema).Inputs(), "scale": p.Schema.Scale().String(),
		"has probabilities": fitted.Of(m).HasProbabilities(), "has header": !layout.Headerless,
	}
	if n := len(layout.Indices); n > 0 { // A matrix has the columns up to the last index.
		reply["features"] = int(layout.Indices[n-1] + 1 - min(layout.Indices[0], 1))
	}
	if p.Classes != nil {
		reply["labels"] = p.Classes
	}
	var names []string
	for _, c := range layout.Columns {
		names = append(names, c.Field())
	}
	if names != nil {
		reply["names"] = slices.Compact(names)
	}
	if slices.Contains([]mercer.Method{mercer.SVC, mercer.NuSVC, mercer.SVR, mercer.NuSVR, mercer.OneClass}, mercer.Method(p.Summary.Method)) {
		reply["dual"], reply["support class"] = dualCoefficients(&p)
	}
	return reply, err
}

// dualCoefficients lays out a machine's coefficients as LIBSVM does: a point has one against each other class.
// It also returns each point's class, which the sign of a coefficient tells.
func dualCoefficients(p *fitted.Parts) (dual []float64, class []int) {
	n, classes := p.Points.Len(), 2
	if p.Readout == fitted.Votes {
		classes = len(p.Classes)
	}
	var pairs [][2]int
	for a := range classes {
		for b := a + 1; b < classes; b++ {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	dual, class = make([]float64, (classes-1)*n), make([]int, n)
	for _, term := range p.Terms {
		for j, weight := range term.Weights {
			point, own, row := term.From+j, pairs[term.Output][0], pairs[term.Output][1]-1
			if weight > 0 && p.Readout == fitted.Votes {
				own, row = pairs[term.Output][1], pairs[term.Output][0]
			}
			if weight != 0 {
				dual[row*n+point] += weight
				class[point] = own
			}
		}
	}
	return dual, class
}

// points returns a model's points as a matrix, in the form of a request's.
func points(_ context.Context, m *model.Model, _ message) (message, error) {
	x := fitted.Of(m).Points
	var values, buffer []float64
	var indices []int32
	starts := []int{0}
	for i := range x.Len() {
		row := x.RowIn(&buffer, i)
		values, indices = append(values, row.Value...), append(indices, row.Index...)
		starts = append(starts, len(values))
	}
	reply := message{"x": values, "columns": x.Columns()}
	if x.IsSparse() {
		reply["starts"], reply["indices"] = starts, indices
	}
	return reply, nil
}
