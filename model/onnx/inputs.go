package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// roundingNoise bounds how far a coordinate of size 1 may differ when ONNX's functions compute it.
const roundingNoise = 0x1p-46

// A table is the graph's inputs as one matrix of numbers, and how a scaled row comes from them.
type table struct {
	// In cells, a text is the number of its category, and a missing cell is NaN. One more row follows the caller's.
	// It fills the last block, so that all have one shape, and spares ONNX Runtime empty tensors, which it mishandles.
	cells value
	// A coordinate for each of the schema's, and then for each thing that training never saw.
	coordinates []coordinate
}

type coordinate struct {
	cell     int
	category float64 // from 1, if it is an indicator
	mark     bool    // it tells whether the cell is missing
	past     int     // for an unseen thing, how far past the schema's columns it stands in a scaled row
	noise    float64 // how far it may differ from mercer's own, once scaled
}

func (e *exporter) inputs(g *graph) (*table, error) {
	layout := dataset.SchemaOf(e.Schema).Layout()
	isArray := layout.Headerless && layout.Scale != data.ScaleStandard && !slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Kind != dataset.Number })
	if layout.Columns == nil || isArray {
		return e.matrixInput(g)
	}
	t := &table{}
	var cells []value
	var unseen []coordinate
	inputs := map[string]int{} // the cell of each field
	for j := 0; j < len(layout.Columns); {
		c := layout.Columns[j]
		var categories []string
		for _, next := range layout.Columns[j:] {
			if next.Name != c.Name {
				break
			}
			categories = append(categories, next.Category)
		}
		j += len(categories)
		if c.Name == "" || c.Name == "prediction" || c.Name == "probabilities" {
			return nil, fmt.Errorf("an input cannot be named %q: rename that column", c.Name)
		}
		cell, known := inputs[c.Field()]
		if !known {
			cell, inputs[c.Field()] = len(cells), len(cells)
			cells = append(cells, fieldInput(g, c, categories))
		}
		for k, category := range categories {
			at := coordinate{cell: cell, mark: c.Kind == dataset.Mark}
			switch c.Kind {
			case dataset.Indicator:
				at.category = float64(k + 1)
			case dataset.Cycle:
				at.cell, at.noise, cells = len(cells), roundingNoise, append(cells, cycle(g, cells[cell], c.Name, category))
			default:
			}
			t.coordinates = append(t.coordinates, at)
		}
		if c.Kind == dataset.Indicator {
			unseen = append(unseen, coordinate{cell: cell, category: float64(len(categories) + 1), past: 1 + len(unseen)})
		}
	}
	for i, cell := range cells {
		cells[i] = g.op("Unsqueeze", cell, []int{1})
	}
	if e.Schema.Columns() > dataset.SchemaOf(e.Schema).Inputs() {
		t.coordinates = append(t.coordinates, coordinate{}) // the third on the sphere
	}
	t.cells, t.coordinates = g.beside(cells...), append(t.coordinates, unseen...)
	return t, nil
}

// matrixInput takes rows whose position 0 is index 1, unless index 0 was in use.
func (e *exporter) matrixInput(g *graph) (*table, error) {
	layout := dataset.SchemaOf(e.Schema).Layout()
	t, indices, width := &table{}, layout.Indices, uint64(dataset.SchemaOf(e.Schema).Inputs())
	for j := range dataset.SchemaOf(e.Schema).Inputs() {
		t.coordinates = append(t.coordinates, coordinate{cell: j})
	}
	if layout.Header != nil { // An array keeps the columns that were not read, but for its target.
		header := slices.DeleteFunc(slices.Clone(layout.Header), func(name string) bool { return name == layout.Target })
		for cell, j := 0, 0; cell < len(header) && j < len(layout.Columns); cell++ {
			if header[cell] == layout.Columns[j].Name {
				t.coordinates[j].cell, j = cell, j+1
			}
		}
		width = uint64(len(header))
	}
	if len(indices) > 0 {
		first := min(indices[0], 1)
		if width = indices[len(indices)-1] - first + 1; width > blockValues*64 {
			return nil, fmt.Errorf("its largest index is %d, and the rows of an ONNX input are dense", indices[len(indices)-1])
		}
		if err := e.reserve(g, int64(width)*int64(1+e.Points.Len())); err != nil {
			return nil, err
		}
		var scratch dataset.Scratch
		for cell, j := 0, 0; uint64(cell) < width; cell++ {
			if index := uint64(cell) + first; index == indices[j] {
				t.coordinates[j].cell, j = cell, j+1
			} else if row, err := dataset.SchemaOf(e.Schema).ApplySparse(data.SparseRow{Index: []uint64{index}, Value: []float64{1}}, &scratch); err == nil {
				k := len(row.Value) - 1
				for row.Value[k] == 0 {
					k--
				}
				t.coordinates = append(t.coordinates, coordinate{cell: cell, past: row.Column(k) - e.Schema.Columns()})
			}
		}
	}
	t.cells = g.op("Pad", g.input("x", doubleType, []int{anySize, int(width)}), []int{0, 0, 1, 0})
	return t, nil
}

// fieldInput declares the input for the field of a column, and returns it as numbers.
func fieldInput(g *graph, c dataset.Column, categories []string) value {
	input := func(of element, filler any) value {
		return g.op("Concat", g.input(value(c.Field()), of, []int{anySize}), filler, axis(0))
	}
	if c.Kind == dataset.Time {
		return days(g, input(stringType, []string{""}), c.Dates)
	} else if c.Kind != dataset.Indicator {
		return input(doubleType, []float64{0})
	}
	unseen := len(categories) + 1
	if numbers, codes := numericCategories(categories); numbers != nil {
		x := input(doubleType, []float64{0})
		matches := g.indicator("Equal", g.op("Unsqueeze", x, []int{1}), numbers)
		code := g.reduce("ReduceMax", g.op("Mul", matches, codes), false)
		missing := math.NaN()
		if k := slices.Index(categories, dataset.MissingCategory); k >= 0 {
			missing = float64(k + 1)
		}
		return g.op("Where", g.op("IsNaN", x), missing, g.op("Where", g.op("Greater", code, 0.0), code, float64(unseen)))
	}
	keys, codes := spellings(categories)
	code := g.cast(g.op("LabelEncoder", input(stringType, []string{""}),
		listAttribute("keys_strings", keys), listAttribute("values_int64s", codes), intAttribute("default_int64", unseen)), doubleType)
	return g.op("Where", g.op("Greater", code, 0.0), code, math.NaN())
}

// numericCategories returns the value and the code of each category, if they are all different numbers.
func numericCategories(categories []string) (numbers, codes []float64) {
	seen := map[float64]bool{}
	for k, category := range categories {
		v, err := strconv.ParseFloat(category, 64)
		if category == dataset.MissingCategory {
			continue
		} else if err != nil || seen[v] || !(math.Abs(v) < 1<<53) {
			return nil, nil
		}
		numbers, codes, seen[v] = append(numbers, v), append(codes, float64(k+1)), true
	}
	return numbers, codes
}

// spellings returns the texts that stand for each category, with its number from 1, and 0 for a missing cell.
// A category also goes by its lower, upper and title case, unless another does so too.
func spellings(categories []string) (keys []string, codes []int) {
	seen, alike := map[string]bool{}, map[string]int{}
	add := func(key string, code int) {
		if !seen[key] {
			keys, codes, seen[key] = append(keys, key), append(codes, code), true
		}
	}
	for k, category := range categories {
		add(category, k+1)
		alike[strings.ToLower(category)]++
	}
	add("", 1+slices.Index(categories, dataset.MissingCategory))
	for k, category := range categories {
		if lower := []rune(strings.ToLower(category)); len(lower) > 0 && alike[string(lower)] == 1 {
			add(string(lower), k+1)
			add(strings.ToUpper(category), k+1)
			add(strings.ToUpper(string(lower[:1]))+string(lower[1:]), k+1)
		}
	}
	return keys, codes
}

// each returns a number for each coordinate, or nil if all are 0.
func (t *table) each(number func(j int, c coordinate) float64) []float64 {
	numbers := make([]float64, len(t.coordinates))
	for j, c := range t.coordinates {
		numbers[j] = number(j, c)
	}
	if !slices.ContainsFunc(numbers, func(v float64) bool { return v != 0 }) {
		return nil
	}
	return numbers
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// scaled does to a block of cells what [data.Schema.Apply] does.
func (e *exporter) scaled(g *graph, cells value) value {
	t, s := e.rows, e.Schema
	e.holds(len(t.coordinates))
	var sources []int
	for _, c := range t.coordinates {
		sources = append(sources, c.cell)
	}
	x := g.columns(cells, sources)
	missing := g.op("IsNaN", x)
	replace := func(chosen []float64, by any) { x = g.op("Where", g.op("Greater", chosen, 0.0), by, x) }
	if codes := t.each(func(_ int, c coordinate) float64 { return c.category }); codes != nil {
		replace(codes, g.op("Where", missing, x, g.indicator("Equal", x, codes)))
	}
	if fills := dataset.SchemaOf(s).Fills(); fills != nil && dataset.SchemaOf(s).Layout().Missing >= data.MissingMean {
		x = g.op("Where", missing, append(fills, make([]float64, len(sources)-len(fills))...), x)
	}
	if marks := t.each(func(_ int, c coordinate) float64 { return flag(c.mark) }); marks != nil {
		replace(marks, g.cast(missing, doubleType))
	}
	e.watch(g, x)
	if ignored := t.each(func(j int, _ coordinate) float64 { return flag(dataset.SchemaOf(s).Ignores(j)) }); ignored != nil {
		low, _ := dataset.SchemaOf(s).Range()
		replace(ignored, slices.Concat(low, make([]float64, len(sources)-len(low))))
	}
	if s.Columns() > dataset.SchemaOf(s).Inputs() {
		x = e.onSphere(g, x)
	}
	shift, spread := dataset.SchemaOf(s).Scaling()
	for len(shift) < len(sources) {
		shift, spread = append(shift, 0), append(spread, 1)
	}
	x = g.op("Div", g.op("Sub", x, shift), spread)
	for j := range t.coordinates {
		t.coordinates[j].noise = cmp.Or(flag(s.Scale() == data.ScaleUnit)*roundingNoise, t.coordinates[j].noise/spread[j])
	}
	if s.Scale() == data.ScaleUnit {
		x = g.op("Div", x, g.op("Max", g.reduce("ReduceL2", x, true), 0x1p-1022))
	}
	return x
}

func (e *exporter) onSphere(g *graph, x value) value {
	find := func(kind dataset.Kind) int {
		return slices.IndexFunc(dataset.SchemaOf(e.Schema).Layout().Columns, func(c dataset.Column) bool { return c.Kind == kind })
	}
	places := []int{find(dataset.Latitude), find(dataset.Longitude), dataset.SchemaOf(e.Schema).Inputs()}
	degrees := g.columns(x, places[:2])
	e.watch(g, g.op("Sqrt", g.op("Sub", []float64{90, 360}, g.op("Abs", degrees))))
	radians := g.op("Mul", degrees, math.Pi/180)
	sines, cosines := g.op("Sin", radians), g.op("Sin", g.op("Sub", math.Pi/2, g.op("Abs", radians)))
	around := g.op("Mul", g.columns(cosines, []int{0}), g.beside(g.columns(cosines, []int{1}), g.columns(sines, []int{1})))
	order := span(0, len(e.rows.coordinates))
	for k, j := range places {
		order[j], e.rows.coordinates[j].noise = len(order)+k, roundingNoise
	}
	return g.columns(g.beside(x, around, g.columns(sines, []int{0})), order)
}
