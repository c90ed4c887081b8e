package onnx_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file runs a graph as ONNX's specification says, so that the tests need only Go.
// python/tests/test_onnx.py runs the same kinds of model in ONNX Runtime itself.

// fields are those of a protocol buffer, by number.
type fields struct {
	numbers map[protowire.Number][]int
	bytes   map[protowire.Number][][]byte
}

func decode(b []byte) fields {
	f := fields{map[protowire.Number][]int{}, map[protowire.Number][][]byte{}}
	for len(b) > 0 {
		number, kind, n := protowire.ConsumeTag(b)
		if b = b[n:]; kind == protowire.VarintType {
			v, n := protowire.ConsumeVarint(b)
			f.numbers[number], b = append(f.numbers[number], int(v)), b[n:]
		} else {
			v, n := protowire.ConsumeBytes(b)
			f.bytes[number], b = append(f.bytes[number], v), b[n:]
		}
	}
	return f
}

func (f fields) text(number protowire.Number) string { return string(f.bytes[number][0]) }

// A cell is a number, which may be an integer or a truth value, or a text.
type cell struct {
	v float64
	s string
}

type tensor struct {
	shape   []int
	cells   []cell
	integer bool
}

func size(shape []int) int {
	n := 1
	for _, s := range shape {
		n *= s
	}
	return n
}

// build fills a tensor from the position of each cell.
func build(shape []int, integer bool, at func(index []int) cell) tensor {
	t, index := tensor{shape, make([]cell, size(shape)), integer}, make([]int, len(shape))
	for i := range t.cells {
		t.cells[i] = at(index)
		for d := len(shape) - 1; d >= 0; d-- {
			if index[d] = (index[d] + 1) % shape[d]; index[d] > 0 {
				break
			}
		}
	}
	return t
}

// at broadcasts.
func (t tensor) at(index []int) cell {
	place := 0
	for d, s := range t.shape {
		place = place*s + index[len(index)-len(t.shape)+d]*min(s-1, 1)
	}
	return t.cells[place]
}

func (t tensor) ints() (list []int) {
	for _, c := range t.cells {
		list = append(list, int(c.v))
	}
	return list
}

func truth(b bool) cell { return cell{v: map[bool]float64{true: 1}[b]} }

func elementwise(in []tensor, integer bool, f func(c []cell) cell) tensor {
	var shape []int
	for _, t := range in {
		for len(shape) < len(t.shape) {
			shape = append([]int{1}, shape...)
		}
		for d, s := range t.shape {
			if own := &shape[len(shape)-len(t.shape)+d]; *own == 1 {
				*own = s
			} else if s != 1 && s != *own {
				panic(fmt.Sprint("shapes ", shape, t.shape))
			}
		}
	}
	cells := make([]cell, len(in))
	return build(shape, integer, func(index []int) cell {
		for i, t := range in {
			cells[i] = t.at(index)
		}
		return f(cells)
	})
}

var unary = map[string]func(float64) float64{
	"Abs": math.Abs, "Sqrt": math.Sqrt, "Exp": math.Exp, "Log": math.Log, "Sin": math.Sin, "Tanh": math.Tanh, "Floor": math.Floor,
	"Round": math.RoundToEven, "Neg": func(a float64) float64 { return -a }, "IsNaN": func(a float64) float64 { return truth(a != a).v },
}

var arithmetic = map[string]func(a, b float64) float64{
	"Add": func(a, b float64) float64 { return a + b }, "Sub": func(a, b float64) float64 { return a - b },
	"Mul": func(a, b float64) float64 { return a * b }, "Div": func(a, b float64) float64 { return a / b },
	"Max": func(a, b float64) float64 { return max(a, b) }, "Min": func(a, b float64) float64 { return min(a, b) }, "Pow": math.Pow, "Mod": math.Mod,
	"Less": func(a, b float64) float64 { return truth(a < b).v }, "LessOrEqual": func(a, b float64) float64 { return truth(a <= b).v },
	"Greater": func(a, b float64) float64 { return truth(a > b).v }, "GreaterOrEqual": func(a, b float64) float64 { return truth(a >= b).v },
}

func sumOf(f func(float64) float64) func([]float64) float64 {
	return func(row []float64) (sum float64) {
		for _, v := range row {
			sum += f(v)
		}
		return sum
	}
}

var (
	total      = sumOf(func(v float64) float64 { return v })
	squares    = sumOf(func(v float64) float64 { return v * v })
	reductions = map[string]func([]float64) float64{
		"ReduceSum": total, "ReduceSumSquare": squares, "ReduceL1": sumOf(math.Abs), "ReduceMax": slices.Max[[]float64],
		"ReduceL2": func(row []float64) float64 { return math.Sqrt(squares(row)) },
		"ArgMax":   func(row []float64) float64 { return float64(slices.Index(row, slices.Max(row))) },
	}
)

// row returns the values along the last axis at a position.
func (t tensor) row(index []int) []float64 {
	at := append(slices.Clone(index[:len(t.shape)-1]), 0)
	row := make([]float64, t.shape[len(at)-1])
	for i := range row {
		at[len(at)-1] = i
		row[i] = t.at(at).v
	}
	return row
}

// run evaluates a graph, whose inputs are in scope, and returns its outputs. It records the largest tensor.
func run(graph fields, scope map[string]tensor, largest *int) (outputs []tensor) {
	for _, b := range graph.bytes[5] {
		f := decode(b)
		t := tensor{shape: f.numbers[1], integer: f.numbers[2][0] == 7}
		for _, s := range f.bytes[6] {
			t.cells = append(t.cells, cell{s: string(s)})
		}
		for word := range slices.Chunk(slices.Concat(f.bytes[9]...), 8) {
			bits := binary.LittleEndian.Uint64(word)
			t.cells = append(t.cells, cell{v: map[bool]float64{true: float64(int64(bits)), false: math.Float64frombits(bits)}[t.integer]})
		}
		scope[f.text(8)] = t
	}
	for _, b := range graph.bytes[1] {
		node, attributes := decode(b), map[string]fields{}
		var in []tensor
		for _, name := range node.bytes[1] {
			t, known := scope[string(name)]
			if in = append(in, t); !known {
				panic("no value " + string(name))
			}
		}
		for _, b := range node.bytes[5] {
			attributes[decode(b).text(1)] = decode(b)
		}
		var results []tensor
		if op := node.text(4); op == "Loop" {
			results = loop(decode(attributes["body"].bytes[6][0]), in, scope, largest)
		} else {
			results = []tensor{apply(op, in, attributes)}
		}
		for i, t := range results {
			scope[string(node.bytes[2][i])], *largest = t, max(*largest, len(t.cells))
		}
	}
	for _, b := range graph.bytes[12] {
		outputs = append(outputs, scope[decode(b).text(1)])
	}
	return outputs
}

func loop(body fields, in []tensor, outer map[string]tensor, largest *int) []tensor {
	state, stacks := in[1:], make([]tensor, len(body.bytes[12])-len(in)+1)
	for i := 0; i < in[0].ints()[0] && state[0].cells[0].v != 0; i++ {
		scope := maps.Clone(outer)
		for k, t := range append([]tensor{{cells: []cell{{v: float64(i)}}, integer: true}}, state...) {
			scope[decode(body.bytes[11][k]).text(1)] = t
		}
		results := run(body, scope, largest)
		state = results[:len(state)]
		for k, t := range results[len(state):] {
			stacks[k] = tensor{shape: append([]int{i + 1}, t.shape...), cells: append(stacks[k].cells, t.cells...)}
		}
	}
	return slices.Concat(state[1:], stacks)
}

func apply(op string, in []tensor, attributes map[string]fields) tensor {
	x := in[0]
	setting := func(name string, otherwise int) int { return append(attributes[name].numbers[3], otherwise)[0] }
	each := func(integer bool, f func(c []cell) cell) tensor { return elementwise(in, integer, f) }
	switch {
	case unary[op] != nil:
		return each(false, func(c []cell) cell { return cell{v: unary[op](c[0].v)} })
	case arithmetic[op] != nil && x.integer != in[1].integer:
		panic(op + " of an integer and a double")
	case arithmetic[op] != nil && x.integer:
		return each(true, func(c []cell) cell { return cell{v: math.Trunc(arithmetic[op](c[0].v, c[1].v))} })
	case arithmetic[op] != nil:
		return each(false, func(c []cell) cell { return cell{v: arithmetic[op](c[0].v, c[1].v)} })
	case reductions[op] != nil:
		if len(in) == 1 && op != "ArgMax" {
			x.shape = []int{len(x.cells)}
		}
		shape := append(slices.Clone(x.shape[:len(x.shape)-1]), 1)[:len(x.shape)-1+setting("keepdims", 1)]
		return build(shape, op == "ArgMax", func(index []int) cell { return cell{v: reductions[op](x.row(index))} })
	}
	switch op {
	case "Identity":
		return x
	case "Equal":
		return each(false, func(c []cell) cell { return truth(c[0] == c[1]) })
	case "Where":
		return each(in[1].integer, func(c []cell) cell { return c[2-int(c[0].v)] })
	case "Cast":
		return each(setting("to", 0) == 7, func(c []cell) cell {
			if c[0].s != "" {
				return cell{v: must(strconv.ParseFloat(c[0].s, 64))}
			}
			return c[0]
		})
	case "StringConcat":
		return each(false, func(c []cell) cell { return cell{s: c[0].s + c[1].s} })
	case "RegexFullMatch":
		pattern := regexp.MustCompile("^(" + attributes["pattern"].text(4) + ")$")
		return each(false, func(c []cell) cell { return truth(pattern.MatchString(c[0].s)) })
	case "StringSplit":
		split, most := func(c cell) []string { return strings.Split(c.s, attributes["delimiter"].text(4)) }, 0
		for _, c := range x.cells {
			most = max(most, len(split(c)))
		}
		return build(append(slices.Clone(x.shape), most), false, func(index []int) cell {
			return cell{s: append(split(x.at(index[:len(x.shape)])), make([]string, most)...)[index[len(x.shape)]]}
		})
	case "LabelEncoder":
		codes := append([]int{setting("default_int64", -1)}, attributes["values_int64s"].numbers[8]...)
		return each(true, func(c []cell) cell {
			return cell{v: float64(codes[1+slices.IndexFunc(attributes["keys_strings"].bytes[9], func(key []byte) bool { return string(key) == c[0].s })])}
		})
	case "CumSum":
		return build(x.shape, false, func(index []int) cell { return cell{v: total(x.row(index)[:index[1]+1])} })
	case "Softmax":
		return build(x.shape, false, func(index []int) cell {
			return cell{v: 1 / sumOf(func(v float64) float64 { return math.Exp(v - x.at(index).v) })(x.row(index))}
		})
	case "Gemm":
		return build([]int{x.shape[0], in[1].shape[0]}, false, func(index []int) (sum cell) {
			for k, depth := 0, x.shape[1]; k < depth; k++ {
				sum.v += x.cells[index[0]*depth+k].v * in[1].cells[index[1]*depth+k].v
			}
			return sum
		})
	}
	return rearrange(op, in, setting("axis", 0))
}

func rearrange(op string, in []tensor, axis int) tensor {
	x := in[0]
	switch op {
	case "Shape":
		return build([]int{len(x.shape)}, true, func(index []int) cell { return cell{v: float64(x.shape[index[0]])} })
	case "Range":
		return build(in[1].ints(), true, func(index []int) cell { return cell{v: float64(index[0])} })
	case "Reshape":
		x.shape = in[1].ints()
		x.shape[0] = len(x.cells) / size(x.shape[1:])
	case "Flatten":
		x.shape = []int{x.shape[0], size(x.shape[1:])}
	case "Unsqueeze":
		x.shape = slices.Insert(slices.Clone(x.shape), in[1].ints()[0], 1)
	case "Gather":
		rank := len(in[1].shape)
		return build(slices.Concat(x.shape[:axis], in[1].shape, x.shape[axis+1:]), x.integer, func(index []int) cell {
			return x.at(slices.Concat(index[:axis], []int{int(in[1].at(index[axis : axis+rank]).v)}, index[axis+rank:]))
		})
	case "Slice":
		from := in[1].ints()[0]
		return build([]int{x.shape[0], in[2].ints()[0] - from}, false, func(index []int) cell { return x.at([]int{index[0], from + index[1]}) })
	case "Pad":
		filler, after := append(in, tensor{cells: []cell{{}}})[2].cells[0], in[1].ints()[2:]
		return build([]int{x.shape[0] + after[0], x.shape[1] + after[1]}, x.integer, func(index []int) cell {
			if index[0] < x.shape[0] && index[1] < x.shape[1] {
				return x.at(index)
			}
			return filler
		})
	case "Concat":
		if axis == 0 {
			return tensor{shape: []int{x.shape[0] + 1}, cells: slices.Concat(x.cells, in[1].cells)}
		}
		out := tensor{shape: []int{x.shape[0], 0}}
		for _, t := range in {
			out.shape[1] += t.shape[1]
		}
		for i := range x.shape[0] {
			for _, t := range in {
				out.cells = append(out.cells, t.cells[i*t.shape[1]:][:t.shape[1]]...)
			}
		}
		return out
	case "NonZero":
		out := tensor{integer: true}
		for i, c := range x.cells {
			if c.v != 0 {
				out.cells = append(out.cells, cell{v: float64(i)})
			}
		}
		out.shape = []int{1, len(out.cells)}
		return out
	case "ScatterElements":
		x.cells = slices.Clone(x.cells)
		for k, place := range in[1].ints() {
			x.cells[place] = in[2].cells[k]
		}
	default:
		panic("no operator " + op)
	}
	return x
}
