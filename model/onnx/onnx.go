// Package onnx writes a model as an ONNX graph of standard operators, which computes in float64.
//
// The graph takes rows as they are in the training file, and holds the model's scaling, categories, kernel
// and readout. The file docs/onnx.md describes its inputs and outputs.
package onnx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

const (
	// maxBytes is the limit of a protocol buffer.
	maxBytes = math.MaxInt32
	// blockValues is about the size of the largest tensor for one block of rows.
	blockValues = 1 << 18
)

// An exporter holds what the parts of the graph need to know of each other.
type exporter struct {
	ctx context.Context
	fitted.Parts
	rows *table
	// rowValues is the most values that any tensor has for one row.
	rowValues int
	// faults are columns that hold NaN for a row that has no prediction, and otherwise 0.
	faults []value
}

// Export writes a model, or writes nothing and says why the graph could not give its predictions.
// The graph has no deviations or intervals, nor the probabilities of a Gaussian process, which rest on those.
func Export(ctx context.Context, w io.Writer, m *model.Model) error {
	if m == nil {
		return errors.New("the model is nil")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	e := &exporter{ctx: ctx, Parts: *fitted.Of(m)}
	prefix := "/"
	for _, c := range dataset.SchemaOf(e.Schema).Layout().Columns {
		for strings.HasPrefix(c.Name, prefix) {
			prefix += "/"
		}
	}
	g := newGraph(prefix)
	if err := e.build(g, fitted.Of(m).HasProbabilities() && e.Latent == nil); err != nil {
		return err
	}
	const irVersion = 9
	head := message{}.number(1, irVersion).text(2, "mercer").text(6, e.Summary.Method+" with the kernel "+e.Summary.Kernel)
	for _, domain := range slices.Sorted(maps.Keys(g.domains)) {
		head = head.bytes(8, message{}.text(1, domain).number(2, g.domains[domain]))
	}
	for _, list := range []struct {
		key   string
		texts []string
	}{{"class", e.Classes}, {"output", e.Names}} {
		for i, text := range list.texts {
			head = head.bytes(14, message{}.text(1, fmt.Sprint(list.key, " ", i)).text(2, text))
		}
	}
	body := g.fields.text(2, "mercer")
	head = protowire.AppendVarint(protowire.AppendTag(head, 7, protowire.BytesType), uint64(len(body)))
	if err := checkSize(int64(len(head)) + int64(len(body))); err != nil {
		return err
	}
	if _, err := w.Write(head); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func checkSize(bytes int64) error {
	if bytes > maxBytes {
		return fmt.Errorf("it takes %d MB with its points stored densely, and an ONNX file holds 2 GB", bytes/1e6)
	}
	return nil
}

// reserve refuses a constant of so many numbers if the file or the budget cannot hold it.
func (e *exporter) reserve(g *graph, numbers int64) error {
	if err := checkSize(8*numbers + int64(len(g.main.fields))); err != nil {
		return err
	}
	const copies = 4 // on their way into the file
	return errors.Join(e.ctx.Err(), resource.Take(e.ctx, "exporting this model", copies*8*numbers))
}

// build predicts in a loop over blocks of rows, so that memory does not grow with the rows times the points.
func (e *exporter) build(g *graph, probabilities bool) (err error) {
	if e.rows, err = e.inputs(g); err != nil {
		return err
	}
	count := g.op("Sub", g.op("Gather", g.op("Shape", e.rows.cells), 0), 1)
	size, blocks := g.fresh(), g.fresh()
	around := &graph{shared: g.shared} // The size of a block is known only once the body is built.
	results := around.loop(blocks, nil, func(g *graph, i value, _ []value) (value, []value) {
		which := g.op("Min", g.op("Add", g.op("Range", 0, size, 1), g.op("Mul", i, size)), count)
		var outputs value
		if outputs, err = e.outputs(g, e.scaled(g, g.op("Gather", e.rows.cells, which))); err != nil {
			return "", []value{""}
		}
		return "", []value{e.readOut(g, outputs, probabilities)}
	})
	if err != nil {
		return err
	}
	last := g.op("Max", g.op("Sub", count, 1), 0)
	g.node("Add", []value{blocks}, g.op("Div", last, max(1, blockValues/e.rowValues)), 1)
	g.node("Div", []value{size}, g.op("Add", last, blocks), blocks)
	g.fields = append(g.fields, around.fields...)

	width := len(e.Bias)
	if e.Readout != fitted.Values {
		if width = 1; probabilities {
			width += len(e.Classes)
		}
	}
	all := g.op("Gather", g.op("Reshape", results[0], []int{-1, width}), g.op("Range", 0, count, 1))
	switch first := g.columns(all, 0); {
	case e.Readout != fitted.Values:
		g.output("prediction", g.op("Gather", append(slices.Clip(e.Classes), ""), g.cast(first, int64Type)), stringType, []int{anySize})
	case width == 1:
		g.output("prediction", first, doubleType, []int{anySize})
	default:
		g.output("prediction", all, doubleType, []int{anySize, width})
	}
	if probabilities {
		g.output("probabilities", g.columns(all, span(1, width)), doubleType, []int{anySize, width - 1})
	}
	return nil
}

// holds records that some tensor has so many values for each row.
func (e *exporter) holds(values int) { e.rowValues = max(e.rowValues, values, 1) }

// watch leaves a row without a prediction if it has a value in v that is not finite.
func (e *exporter) watch(g *graph, v value) {
	e.faults = append(e.faults, g.reduce("ReduceSum", g.op("Sub", v, v), true))
}

func span(from, to int) []int {
	list := make([]int, to-from)
	for i := range list {
		list[i] = from + i
	}
	return list
}
