package selection

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// maxDense is the most coordinates that are stored densely when they come from sparse rows.
const maxDense = 16

// A Projection is an affine map from a scaled row to the coordinates that a variable sees.
// It is immutable and safe for concurrent use.
type Projection struct {
	columns  *columns
	identity bool
	offsets  []float64 // for each coordinate of a projected training row
	shifted  []int32   // the coordinates whose offset is not zero
	sources  []Source  // in order of Input
	// unseen holds the sources for each part of the values that training never saw, and last for those that a
	// schema has merged. An Output from Columns on is one of so many slots, each of which repeats as often as needed.
	unseen [][]Source
	slots  int
}

// A Source adds a coordinate of the scaled row, times a factor, to one of the projected row.
type Source struct {
	Input, Output int32
	Factor        float64
	Warp          *Warp // applies first, unless it is nil
}

// A Warp is a polyline that is constant beyond its ends. It is lowered so that it takes 0 to 0,
// which lets a sparse row leave its zeros out.
type Warp struct {
	Knots, Values []float64
	AtZero        float64 // of the polyline, before it is lowered
}

func (w *Warp) at(v float64) float64 {
	// A binary search for the knot that ends v's piece, with no branch to mispredict.
	k := 1
	for left := len(w.Knots) - 1; left > 1; left -= left / 2 {
		var beyond int
		if w.Knots[k+left/2-1] < v {
			beyond = 1
		}
		k += left / 2 & -beyond
	}
	share := min(max((v-w.Knots[k-1])/(w.Knots[k]-w.Knots[k-1]), 0), 1)
	return w.Values[k-1] + float64(share*(w.Values[k]-w.Values[k-1])) - w.AtZero
}

// of returns what the source adds for a value. The conversion forbids fusing, which would keep it from cancelling an offset.
func (s *Source) of(v float64) float64 {
	if s.Warp != nil {
		v = s.Warp.at(v)
	}
	return float64(s.Factor * v)
}

// value returns a factor, in which a parameter counts as 1.
func value(factor expr.Node) float64 {
	if !factor.Uses(expr.Param) {
		return factor.Value()
	}
	ones := map[string]float64{}
	for _, name := range expr.Params(factor) {
		ones[name] = 1
	}
	return expr.Bind(factor, ones).Value()
}

func (c *columns) project(s expr.Selection, uncentred bool) (*Projection, error) {
	p := &Projection{columns: c, identity: s.IsAll() && !uncentred}
	if p.identity {
		return p, nil
	}
	entries, err := c.findAll(s)
	if err != nil {
		return nil, err
	}
	p.unseen = make([][]Source, c.parts()+1)
	for _, terms := range entries {
		if len(terms) > 1 {
			p.offsets = append(p.offsets, 0)
		}
		for _, term := range terms {
			if err := p.add(term, len(terms) > 1, uncentred); err != nil {
				return nil, err
			}
		}
	}
	for _, sources := range p.unseen {
		for i := range sources {
			if s := &sources[i]; s.Output < 0 {
				s.Output = int32(len(p.offsets)) + ^s.Output
			}
		}
	}
	for j, offset := range p.offsets {
		if offset != 0 {
			p.shifted = append(p.shifted, int32(j))
		}
	}
	slices.SortStableFunc(p.sources, func(a, b Source) int { return cmp.Compare(a.Input, b.Input) })
	return p, nil
}

// add gives each coordinate of a term an output of its own, or adds it to the last.
func (p *Projection) add(term found, summed, uncentred bool) error {
	c, factor := p.columns, value(term.Factor)
	switch {
	case term.Unit == expr.Warped && uncentred:
		return fmt.Errorf("warp(%s) has negative values", term.Column)
	case term.Unit == expr.Own && c.schema != nil && c.schema.Scale() == data.ScaleUnit:
		return errors.New("a column's own values are lost when each row is scaled to length 1: choose another scaling")
	}
	for _, j := range term.coordinates {
		if !summed {
			p.offsets = append(p.offsets, 0)
		}
		output, slope := len(p.offsets)-1, factor
		if c.spread != nil && term.Unit == expr.Own {
			slope *= c.spread[j]
		}
		if c.spread != nil && (term.Unit == expr.Own || uncentred) {
			// This rounds as the scaled value of 0 does, so 0 comes back as 0 and no sign changes.
			p.offsets[output] -= float64(slope * (-c.shift[j] / c.spread[j]))
		}
		warp, err := c.warp(term.Unit, j)
		if err != nil {
			return err
		} else if warp != nil {
			p.offsets[output] += float64(slope * warp.AtZero)
		}
		if !(math.Abs(slope)+math.Abs(p.offsets[output]) <= math.MaxFloat64) {
			return fmt.Errorf("the factor %.40s of column %s has no finite value", term.Factor, term.Column)
		}
		p.sources = append(p.sources, Source{int32(j), int32(output), slope, warp})
	}
	if term.Rest || term.IsAll() {
		term.parts = append(term.parts, c.parts())
	}
	for _, part := range term.parts {
		output := len(p.offsets) - 1
		if !summed {
			output, p.slots = ^p.slots, p.slots+1
		}
		p.unseen[part] = append(p.unseen[part], Source{Output: int32(output), Factor: factor})
	}
	return nil
}

// warp returns the warp that coordinate j has in a unit, or nil.
func (c *columns) warp(unit expr.Unit, j int) (*Warp, error) {
	if unit != expr.Warped {
		return nil, nil
	}
	w, fitted := new(Warp), false
	if c.schema != nil {
		w.Knots, w.Values, fitted = dataset.SchemaOf(c.schema).Warp(j)
	}
	if !fitted {
		return nil, fmt.Errorf("warp(%s) is fitted in training, and these rows have no such fit", c.nameOf(j))
	} else if len(w.Knots) == 0 {
		return nil, nil
	}
	w.AtZero = w.at(0)
	return w, nil
}

// IsIdentity reports whether the projection leaves a row as it is.
func (p *Projection) IsIdentity() bool { return p.identity }

// Columns returns the number of coordinates of a projected training row. A later row may have more,
// for values that training never saw.
func (p *Projection) Columns() int {
	if p.identity {
		return p.columns.count
	}
	return len(p.offsets)
}

// Affine returns the map of a projection that is not the identity: each coordinate is its offset plus its sources.
// The slices must not be changed.
func (p *Projection) Affine() (offsets []float64, sources []Source) { return p.offsets, p.sources }

// Variance returns the sum of the variances of the projected coordinates, given those of the scaled
// coordinates. It takes the columns of a sum to be uncorrelated.
func (p *Projection) Variance(variances []float64) (sum float64) {
	for j := 0; p.identity && j < len(variances); j++ {
		sum += variances[j]
	}
	for _, s := range p.sources {
		if s.Warp != nil {
			sum += s.Factor * s.Factor
		} else if int(s.Input) < len(variances) {
			sum += s.Factor * s.Factor * variances[s.Input]
		}
	}
	return sum
}

// Describe names projected coordinate j for a message.
func (p *Projection) Describe(j int) string {
	c := p.columns
	if !p.identity {
		at := slices.IndexFunc(p.sources, func(s Source) bool { return int(s.Output) == j })
		if j = c.count; at >= 0 {
			j = int(p.sources[at].Input)
		}
	}
	switch {
	case j >= c.count && c.count > 0:
		return "an index that training never saw"
	case c.layout.Columns != nil:
		return fmt.Sprintf("column %q", c.column(j).Name)
	case c.layout.Indices != nil:
		return fmt.Sprintf("index %d", c.layout.Indices[j])
	}
	return fmt.Sprintf("column %d", j+1)
}

// A Buffer is working memory for single rows. Its zero value is ready; once it has grown to fit,
// nothing more is allocated. It serves one goroutine, and each use overwrites the last result.
type Buffer struct {
	cells []cell
	index []int32
	value []float64
}

type cell struct {
	column int32
	value  float64
}

// Row projects one scaled row.
func (p *Projection) Row(row data.Row, b *Buffer) data.Row {
	if p.identity {
		return row
	}
	b.cells = b.cells[:0]
	seen := min(len(row.Value), p.columns.count)
	if row.Index != nil {
		seen, _ = slices.BinarySearch(row.Index, int32(p.columns.count))
	}
	sparse := p.isSparse(row.Index != nil)
	if !sparse {
		b.value = append(b.value[:0], p.offsets...)
	}
	for i := 0; sparse && i < len(p.shifted); i++ {
		b.cells = append(b.cells, cell{p.shifted[i], p.offsets[p.shifted[i]]})
	}
	for i := 0; row.Index == nil && i < len(p.sources) && int(p.sources[i].Input) < seen; i++ {
		s := &p.sources[i]
		b.value[s.Output] += s.of(row.Value[s.Input])
	}
	for k, rest := 0, p.sources; row.Index != nil && k < seen; k++ {
		skip, _ := slices.BinarySearchFunc(rest, row.Index[k], func(s Source, j int32) int { return cmp.Compare(s.Input, j) })
		for rest = rest[skip:]; len(rest) > 0 && rest[0].Input == row.Index[k]; rest = rest[1:] {
			b.cells = append(b.cells, cell{rest[0].Output, rest[0].of(row.Value[k])})
		}
	}
	for k := seen; k < len(row.Value); k++ {
		p.addUnseen(b, row.Column(k)-p.columns.count, row.Value[k])
	}
	if sparse {
		return b.sparseRow()
	}
	for _, c := range b.cells {
		for int(c.column) >= len(b.value) {
			b.value = append(b.value, 0)
		}
		b.value[c.column] += c.value
	}
	return data.Row{Value: b.value}
}

func (p *Projection) isSparse(from bool) bool { return from && len(p.offsets) > maxDense }

// Unseen returns what becomes of a value that stands so many columns past those of training.
func (p *Projection) Unseen(past int) (sources []Source) {
	var b Buffer
	p.addUnseen(&b, past, 1)
	for _, c := range b.cells {
		sources = append(sources, Source{Output: c.column, Factor: c.value})
	}
	return sources
}

// addUnseen takes a value that stands so many columns past those of training.
func (p *Projection) addUnseen(b *Buffer, past int, v float64) {
	parts := len(p.unseen) - 1
	part, repeat := parts, past
	if past > 0 && parts > 0 {
		part, repeat = (past-1)%parts, (past-1)/parts
	}
	for _, s := range p.unseen[part] {
		if v != 0 {
			b.cells = append(b.cells, cell{s.Output + int32(repeat*p.slots), s.of(v)})
		}
	}
}

func (b *Buffer) sparseRow() data.Row {
	slices.SortStableFunc(b.cells, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	b.index, b.value = slices.Grow(b.index[:0], 1), b.value[:0]
	for i := 0; i < len(b.cells); {
		sum := cell{column: b.cells[i].column}
		for ; i < len(b.cells) && b.cells[i].column == sum.column; i++ {
			sum.value += b.cells[i].value
		}
		if sum.value != 0 {
			b.index, b.value = append(b.index, sum.column), append(b.value, sum.value)
		}
	}
	return data.Row{Index: b.index, Value: b.value}
}

// Bytes bounds the memory that [Projection.Rows] takes for training rows.
func (p *Projection) Bytes(x *data.Rows) int64 {
	if p.isSparse(x.IsSparse()) {
		return 12*int64(dataset.RowsOf(x).Entries()) + int64(x.Len())*int64(8+12*len(p.shifted))
	}
	return 8 * int64(x.Len()) * int64(len(p.offsets))
}

// Rows projects scaled rows.
func (p *Projection) Rows(x *data.Rows) (*data.Rows, error) {
	if p.identity {
		return x, nil
	}
	var b Buffer
	var widened []float64
	width, sparse := p.Columns(), p.isSparse(x.IsSparse())
	for i := 0; x.Columns() > p.columns.count && i < x.Len(); i++ {
		if row := p.Row(x.RowIn(&widened, i), &b); len(row.Value) > 0 {
			width = max(width, row.Column(len(row.Value)-1)+1)
		}
	}
	var values []float64
	starts, indices := []int{0}, []int32{}
	if !sparse {
		values = make([]float64, x.Len()*width)
	}
	for i := range x.Len() {
		row := p.Row(x.RowIn(&widened, i), &b)
		if k := slices.IndexFunc(row.Value, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) }); k >= 0 {
			return nil, fmt.Errorf("row %d: %s overflows in the unit that the kernel gives it", i+1, p.Describe(row.Column(k)))
		}
		if sparse {
			values, indices = append(values, row.Value...), append(indices, row.Index...)
			starts = append(starts, len(values))
		} else {
			copy(values[i*width:], row.Value)
		}
	}
	if sparse {
		return data.FromCSR(width, starts, indices, values)
	}
	return data.FromFlat(x.Len(), width, values)
}
