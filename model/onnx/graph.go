package onnx

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is an encoded protocol buffer. The numbers of its fields are those of onnx.proto.
type message []byte

func (m message) number(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) bytes(field protowire.Number, b []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), b)
}

func (m message) text(field protowire.Number, s string) message { return m.bytes(field, []byte(s)) }

// An element is the type of a tensor's values.
type element int

const (
	int64Type  element = 7
	stringType element = 8
	boolType   element = 9
	doubleType element = 11
)

// A value names a tensor.
type value string

// An attribute is an encoded setting of an operator.
type attribute message

func intAttribute(name string, v int) attribute {
	return attribute(message{}.text(1, name).number(3, v).number(20, 2))
}

func textAttribute(name, v string) attribute {
	return attribute(message{}.text(1, name).text(4, v).number(20, 3))
}

func listAttribute[T int | string](name string, list []T) attribute {
	m, kind := message{}.text(1, name), 7
	for _, v := range list {
		switch v := any(v).(type) {
		case int:
			m = m.number(8, v)
		case string:
			m, kind = m.text(9, v), 8
		}
	}
	return attribute(m.number(20, kind))
}

func axis(a int) attribute { return intAttribute("axis", a) }

// A graph is the main graph or the body of a loop, which sees the values of the graphs around it.
type graph struct {
	*shared
	fields message
}

// shared is what the graphs of one file have in common.
type shared struct {
	main    *graph // holds all constants
	prefix  string // of the names of values, which no input has
	names   int
	scalars map[any]value
	domains map[string]int // the version of each set of operators in use
}

func newGraph(prefix string) *graph {
	g := &graph{shared: &shared{prefix: prefix, scalars: map[any]value{}, domains: map[string]int{"": 18}}}
	g.main = g
	return g
}

func (s *shared) fresh() value {
	s.names++
	return value(s.prefix + strconv.Itoa(s.names))
}

// tensor stores a constant of some shape.
func tensor[T float64 | int | string](g *graph, values []T, shape ...int) value {
	name := g.fresh()
	m := message{}.text(8, string(name))
	for _, size := range shape {
		m = m.number(1, size)
	}
	var raw []byte
	switch values := any(values).(type) {
	case []string:
		m = m.number(2, int(stringType))
		for _, v := range values {
			m = m.text(6, v)
		}
	case []int:
		for _, v := range values {
			raw = binary.LittleEndian.AppendUint64(raw, uint64(v))
		}
		m = m.number(2, int(int64Type)).bytes(9, raw)
	case []float64:
		raw = make([]byte, 0, 8*len(values))
		for _, v := range values {
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
		}
		m = m.number(2, int(doubleType)).bytes(9, raw)
	}
	g.main.fields = g.main.fields.bytes(5, m)
	return name
}

// operand takes a value as it is, a float64 or an int as a scalar, and a slice as a vector.
func (g *graph) operand(v any) value {
	switch v := v.(type) {
	case value:
		return v
	case []float64:
		return tensor(g, v, len(v))
	case []int:
		return tensor(g, v, len(v))
	case []string:
		return tensor(g, v, len(v))
	}
	if _, known := g.scalars[v]; !known {
		var name value
		switch v := v.(type) {
		case int:
			name = tensor(g, []int{v})
		case float64:
			name = tensor(g, []float64{v})
		default:
			panic(fmt.Sprintf("onnx: an operand of type %T", v))
		}
		g.scalars[v] = name
		return name
	}
	return g.scalars[v]
}

// node applies an operator to operands and attributes.
func (g *graph) node(op string, outputs []value, args ...any) {
	m := message{}.text(4, op)
	if op == "LabelEncoder" {
		m, g.domains["ai.onnx.ml"] = m.text(7, "ai.onnx.ml"), 2
	}
	for _, arg := range args {
		if a, ok := arg.(attribute); ok {
			m = m.bytes(5, a)
		} else {
			m = m.text(1, string(g.operand(arg)))
		}
	}
	for _, output := range outputs {
		m = m.text(2, string(output))
	}
	g.fields = g.fields.bytes(1, m)
}

// op is node for one output.
func (g *graph) op(op string, args ...any) value {
	output := g.fresh()
	g.node(op, []value{output}, args...)
	return output
}

// anySize stands in a shape for the number of rows.
const anySize = -1

// describe returns a ValueInfoProto. A nil shape is left open.
func describe(name value, of element, shape []int) message {
	kind := message{}.number(1, int(of))
	if shape != nil {
		var sizes message
		for _, size := range shape {
			if size == anySize {
				sizes = sizes.bytes(1, message{}.text(2, "N"))
			} else {
				sizes = sizes.bytes(1, message{}.number(1, size))
			}
		}
		kind = kind.bytes(2, sizes)
	}
	return message{}.text(1, string(name)).bytes(2, message{}.bytes(1, kind))
}

func (g *graph) input(name value, of element, shape []int) value {
	g.fields = g.fields.bytes(11, describe(name, of, shape))
	return name
}

func (g *graph) output(name, v value, of element, shape []int) {
	g.node("Identity", []value{name}, v)
	g.fields = g.fields.bytes(12, describe(name, of, shape))
}

// loop runs body for each i below count, or until it returns a condition that is false. The body returns the
// carried values, all of doubles, and then any that are to be stacked. So does loop.
func (g *graph) loop(count any, carried []value, body func(g *graph, i value, carried []value) (more value, results []value)) []value {
	inner := &graph{shared: g.shared, fields: message{}.text(2, string(g.fresh()))}
	i, going := inner.input(g.fresh(), int64Type, []int{}), inner.input(g.fresh(), boolType, []int{})
	args, state := []any{count, g.op("Less", 0, 1)}, make([]value, len(carried))
	for k, v := range carried {
		args, state[k] = append(args, v), inner.input(g.fresh(), doubleType, nil)
	}
	more, results := body(inner, i, state)
	if more == "" {
		more = going
	}
	inner.output(g.fresh(), more, boolType, []int{})
	outputs := make([]value, len(results))
	for k, v := range results {
		inner.output(g.fresh(), v, doubleType, nil)
		outputs[k] = g.fresh()
	}
	g.node("Loop", outputs, append(args, attribute(message{}.text(1, "body").bytes(6, inner.fields).number(20, 5)))...)
	return outputs
}

func (g *graph) cast(v value, to element) value { return g.op("Cast", v, intAttribute("to", int(to))) }

// indicator turns the truth of a comparison into 1 or 0.
func (g *graph) indicator(op string, args ...any) value { return g.cast(g.op(op, args...), doubleType) }

// reduce applies a reduction to the last axis, which it keeps with the size 1 or drops.
func (g *graph) reduce(op string, v value, keep bool) value {
	keepdims := 0
	if keep {
		keepdims = 1
	}
	return g.op(op, v, []int{-1}, intAttribute("keepdims", keepdims))
}

// columns picks columns of a matrix by a list or a tensor of numbers.
func (g *graph) columns(v value, which any) value { return g.op("Gather", v, which, axis(1)) }

// beside joins matrices of the same height.
func (g *graph) beside(matrices ...value) value {
	args := []any{axis(1)}
	for _, m := range matrices {
		args = append(args, m)
	}
	return g.op("Concat", args...)
}

// gatherSums returns a matrix whose column j is the sum of the columns lists[j] of v, which has so many.
func (g *graph) gatherSums(v value, width int, lists [][]int) value {
	longest := max(1, len(slices.MaxFunc(lists, func(a, b []int) int { return len(a) - len(b) })))
	var table []int
	for _, list := range lists {
		table = append(append(table, list...), slices.Repeat([]int{width}, longest-len(list))...)
	}
	return g.reduce("ReduceSum", g.columns(g.padded(v), tensor(g, table, len(lists), longest)), false)
}

// padded adds a column of zeros.
func (g *graph) padded(v value) value { return g.op("Pad", v, []int{0, 0, 0, 1}) }

// polyline evaluates a curve for each column of x by bisection, or one curve for all.
// Beyond its ends a curve is level if it is clamped, and otherwise goes on straight.
func (g *graph) polyline(x value, knots, values [][]float64, clamped bool) value {
	size := 1 // of each curve's share of the tables
	for _, k := range knots {
		for size < len(k)-1 {
			size *= 2
		}
	}
	var first []int
	var starts, widths, bases, rises []float64
	for c, k := range knots {
		first = append(first, len(starts))
		for i := range size {
			at := min(i, len(k)-2)
			starts, widths = append(starts, k[at]), append(widths, k[at+1]-k[at])
			bases, rises = append(bases, values[c][at]), append(rises, values[c][at+1]-values[c][at])
		}
	}
	table, segment := g.operand(starts), g.operand(first)
	for step := size / 2; step > 0; step /= 2 {
		next := g.op("Add", segment, step)
		segment = g.op("Where", g.op("Greater", x, g.op("Gather", table, next)), next, segment)
	}
	share := g.op("Div", g.op("Sub", x, g.op("Gather", table, segment)), g.op("Gather", widths, segment))
	if clamped {
		share = g.op("Min", g.op("Max", share, 0.0), 1.0)
	}
	return g.op("Add", g.op("Gather", bases, segment), g.op("Mul", share, g.op("Gather", rises, segment)))
}
