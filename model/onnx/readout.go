package onnx

import "github.com/mercer-kernels/mercer/internal/fit/fitted"

// readOut returns the outputs of a model of numbers. For a classifier it returns the number of the class,
// or the number of classes for a row that has no prediction, and then any probabilities.
func (e *exporter) readOut(g *graph, outputs value, probabilities bool) value {
	if e.Readout == fitted.Values {
		return outputs
	}
	fault := g.reduce("ReduceSum", g.op("Sub", outputs, outputs), true)
	outputs = g.op("Where", g.op("IsNaN", fault), 0.0, outputs)
	class := g.op("Where", g.op("IsNaN", fault), float64(len(e.Classes)), e.class(g, outputs))
	if !probabilities {
		return class
	}
	return g.beside(class, g.op("Add", e.probabilities(g, outputs), fault))
}

func (e *exporter) class(g *graph, outputs value) value {
	switch {
	case e.Readout == fitted.Inlier:
		return g.indicator("Greater", outputs, 0.0)
	case e.Readout == fitted.Votes && len(e.Classes) > 1:
		earlier := g.indicator("Less", outputs, 0.0)
		outputs = g.reduce("ReduceSum", e.byClass(g, earlier, g.op("Sub", 1.0, earlier)), false)
	}
	return g.cast(g.op("ArgMax", outputs, axis(1)), doubleType)
}

// byClass arranges two numbers for each pair of classes a < b in a square for each row:
// the first at (a, b), the second at (b, a), and zeros on the diagonal.
func (e *exporter) byClass(g *graph, first, second value) value {
	k, pairs := len(e.Classes), len(e.Bias)
	places, pair := make([]int, k*k), 0
	for a := range k {
		places[a*k+a] = 2 * pairs
		for b := a + 1; b < k; b, pair = b+1, pair+1 {
			places[a*k+b], places[b*k+a] = pair, pairs+pair
		}
	}
	e.holds(k * k)
	return g.columns(g.padded(g.beside(first, second)), tensor(g, places, k, k))
}

func (e *exporter) probabilities(g *graph, outputs value) value {
	c := e.Calibration
	if len(e.Classes) == 1 {
		return g.operand(1.0)
	}
	if e.Readout == fitted.Inlier {
		steps := g.reduce("ReduceSum", g.indicator("GreaterOrEqual", outputs, c.Marks[:len(c.Marks)-1]), true)
		inside := g.op("Max", g.op("Div", steps, float64(len(c.Marks))), 0.001)
		inside = g.op("Where", g.op("Greater", outputs, c.Marks[len(c.Marks)-1]), 0.999, inside)
		return g.beside(g.op("Sub", 1.0, inside), inside)
	}
	logits := linked(g, outputs, c.Link, c.Slopes, c.Offsets)
	if e.Readout == fitted.Largest {
		return g.op("Softmax", logits, axis(1))
	}
	const least = 1e-7
	earlier := g.op("Min", g.op("Max", g.op("Div", 1.0, g.op("Add", g.op("Exp", logits), 1.0)), least), 1-least)
	later := g.op("Sub", 1.0, earlier)
	if len(e.Classes) > 2 {
		return e.couple(g, earlier, later)
	}
	return g.beside(earlier, later)
}

// linked returns slopes·curve(outputs) + offsets. A curve without knots is the identity.
func linked(g *graph, outputs value, curve fitted.Curve, slopes, offsets []float64) value {
	if len(curve.Knots) > 0 {
		outputs = g.polyline(outputs, [][]float64{curve.Knots}, [][]float64{curve.Values}, false)
	}
	return g.op("Add", g.op("Mul", outputs, slopes), offsets)
}

// couple joins the probabilities of pairs by the iteration that package model runs. Each row stops
// when it would stop there, so that the two agree by more than the iteration's own tolerance.
func (e *exporter) couple(g *graph, earlier, later value) value {
	k := len(e.Classes)
	classes := g.main.op("Range", 0, k, 1)
	identity := g.main.indicator("Equal", g.main.op("Unsqueeze", classes, []int{1}), classes)
	both := g.op("Neg", g.op("Mul", earlier, later))
	diagonal := g.reduce("ReduceSumSquare", e.byClass(g, later, earlier), false)
	q := g.op("Add", e.byClass(g, both, both), g.op("Mul", g.op("Unsqueeze", diagonal, []int{1}), identity))
	uniform := g.op("Add", g.op("Sub", diagonal, diagonal), 1/float64(k))
	return g.loop(max(100, k), []value{uniform}, func(g *graph, _ value, state []value) (value, []value) {
		qp := g.reduce("ReduceSum", g.op("Mul", q, g.op("Unsqueeze", state[0], []int{1})), false)
		form := g.reduce("ReduceSum", g.op("Mul", qp, state[0]), true)
		active := g.indicator("GreaterOrEqual", g.reduce("ReduceMax", g.op("Abs", g.op("Sub", qp, form)), true), 0.005/float64(k))
		swept := g.loop(k, []value{state[0], qp, form}, func(g *graph, a value, state []value) (value, []value) {
			p, qp, form, at := state[0], state[1], state[2], g.op("Unsqueeze", a, []int{0})
			own, curvature := g.columns(qp, at), g.columns(diagonal, at)
			step := g.op("Mul", active, g.op("Div", g.op("Sub", form, own), curvature))
			total := g.op("Add", step, 1.0)
			gain := g.op("Mul", step, g.op("Add", g.op("Mul", step, curvature), g.op("Add", own, own)))
			return "", []value{
				g.op("Div", g.op("Add", p, g.op("Mul", step, g.op("Gather", identity, a))), total),
				g.op("Div", g.op("Add", qp, g.op("Mul", step, g.columns(q, a))), total),
				g.op("Div", g.op("Add", form, gain), g.op("Mul", total, total)),
			}
		})
		return g.op("Greater", g.op("ReduceSum", active, intAttribute("keepdims", 0)), 0.0), swept[:1]
	})[0]
}
