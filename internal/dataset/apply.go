package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// maxFilled bounds the zeros that scaling may write out when it makes very sparse rows dense.
const maxFilled = 1 << 28

// ErrNoFills reports missing cells that a schema cannot fill.
var ErrNoFills = errors.New("cells are missing, and the model has no values to fill them with")

// Apply is described at data.Schema.
func (s *Schema) Apply(x *Rows) (*Rows, error) {
	if s == nil || x == nil {
		return nil, errors.New("the schema or the rows are nil")
	}
	var to, homes []int32
	var err error
	unchanged := s.IsIdentity() && !x.HasMissing() && x.IsSparse() == s.sparse && x.columns == s.inputs
	// Sparse rows can have far more columns than entries, and positions need no matching.
	if !unchanged || !s.layout.isPositional() || !x.layout.isPositional() {
		to, homes, err = s.match(x)
	}
	switch {
	case err != nil:
		return nil, err
	case x.HasMissing() && (s.fills == nil || s.sparse && s.layout.Columns == nil):
		return nil, ErrNoFills
	case unchanged && inPlace(to):
		out := *x
		out.layout = Layout{hasStrays: len(s.strays) > 0}
		return &out, nil
	}
	width := s.width(to)
	entries := x.count * width
	if s.sparse {
		entries = x.Entries() + x.count
	} else if entries > maxFilled+16*x.Entries() && x.layout.Columns == nil {
		return nil, fmt.Errorf("%s scaling would fill %d sparse rows of %d columns: choose none or unit", s.scale, x.count, width)
	}
	out := newBuilder(width, s.sparse, x.count, entries)
	var scratch Scratch
	var buffer []float64
	var gaps []int32
	if !s.sparse && !x.IsSparse() && x.columns == width && inPlace(to) {
		to = nil
	}
	for i := range x.count {
		gaps = gaps[:0]
		for _, k := range x.MissingIn(i) {
			gaps = s.appendField(gaps, homes[k])
		}
		row, err := s.transform(x.RowIn(&buffer, i), gaps, to, width, &scratch)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		out.append(row)
	}
	return out.rows(Layout{hasStrays: len(s.strays) > 0}), nil
}

// appendField appends training column j, if that is one, and the categories of its field that follow it.
func (s *Schema) appendField(dst []int32, j int32) []int32 {
	if j < 0 {
		return dst
	}
	dst = append(dst, j)
	for k, c := int(j)+1, s.layout.Columns; k < len(c) && c[k].Name == c[j].Name; k++ {
		dst = append(dst, int32(k))
	}
	return dst
}

// A Scratch is working memory for single rows. Its zero value is ready; once it has grown to fit,
// nothing more is allocated. It serves one goroutine, and each use overwrites the last result.
type Scratch struct {
	to, index []int32
	value     []float64
}

// ApplyRow is [Schema.Apply] for one row whose columns are matched by position. The scratch may be nil.
func (s *Schema) ApplyRow(x []float64, scratch *Scratch) (Row, error) {
	if k := store.FirstNonFinite(x); k >= 0 {
		return Row{}, fmt.Errorf("element [%d] is %v: replace it", k, x[k])
	}
	return s.applyOne(nil, x, scratch)
}

// ApplySparse is [Schema.ApplyRow] for one sparse row.
func (s *Schema) ApplySparse(x SparseRow, scratch *Scratch) (Row, error) {
	if err := checkSparse(x); err != nil {
		return Row{}, err
	}
	if x.Index == nil {
		x.Index = []uint64{}
	}
	return s.applyOne(x.Index, x.Value, scratch)
}

func (s *Schema) applyOne(indices []uint64, values []float64, scratch *Scratch) (Row, error) {
	if scratch == nil {
		scratch = new(Scratch)
	}
	to, err := s.matchUnnamed(scratch.to[:0], indices, len(values))
	if err != nil {
		return Row{}, err
	}
	scratch.to = to
	return s.transform(Row{Value: values}, nil, to, s.width(to), scratch)
}

func (l Layout) isPositional() bool { return l.Columns == nil && l.Indices == nil }

func inPlace(to []int32) bool {
	for k, j := range to {
		if int(j) != k {
			return false
		}
	}
	return true
}

// transform scales one row, which lacks the values of the training columns in gaps.
func (s *Schema) transform(in Row, gaps, to []int32, width int, scratch *Scratch) (Row, error) {
	out := s.gather(in, gaps, to, width, scratch)
	for _, j := range gaps {
		*out.cell(int(j)) = s.fills[j]
	}
	for _, j := range s.ignored {
		*out.cell(j) = s.low[j]
	}
	if s.latitude >= 0 {
		latitude, longitude := out.cell(s.latitude), out.cell(s.longitude)
		if math.Abs(*latitude) > 90 || math.Abs(*longitude) > 360 {
			return Row{}, fmt.Errorf("latitude %g, longitude %g is not on the globe: give degrees, latitude first", *latitude, *longitude)
		}
		*latitude, *longitude, *out.cell(s.inputs) = onSphere(*latitude, *longitude)
	}
	if shift, spread := s.shift, s.spread; spread != nil {
		for k, v := range out.Value {
			if j := out.Column(k); j < len(spread) {
				if out.Value[k] = (v - shift[j]) / spread[j]; math.Abs(out.Value[k]) > math.MaxFloat64 {
					return Row{}, fmt.Errorf("%s is %g, too far outside the training range to scale", s.describe(j), v)
				}
			}
		}
	}
	if s.scale == ScaleUnit {
		normalize(out.Value)
	}
	if s.sparse && s.layout.Columns != nil {
		out = out.appendNonzero(Row{out.Index[:0], out.Value[:0]})
	}
	return out, nil
}

func onSphere(latitude, longitude float64) (x, y, z float64) {
	sinLat, cosLat := math.Sincos(latitude * (math.Pi / 180))
	sinLon, cosLon := math.Sincos(longitude * (math.Pi / 180))
	return cosLat * cosLon, cosLat * sinLon, sinLat
}

// gather moves the values of a row to their training columns. A nil to leaves a dense row as it is.
func (s *Schema) gather(in Row, gaps, to []int32, width int, scratch *Scratch) Row {
	if to == nil && !s.sparse && len(in.Value) == width {
		scratch.value = append(scratch.value[:0], in.Value...)
		return Row{Value: scratch.value}
	}
	var out Row
	grows := s.sparse && s.layout.Columns == nil
	switch {
	case grows:
		out, width = Row{Index: slices.Grow(scratch.index[:0], len(in.Value)+1)}, 0
	case s.sparse: // A table's columns come in any order, and its zeros may not stay zero.
		out.Index = append(append(slices.Grow(scratch.index[:0], 1), s.stored...), gaps...)
		for k, v := range in.Value {
			if j := to[in.Column(k)]; j >= 0 && v != 0 {
				out.Index = append(out.Index, j)
			}
		}
		slices.Sort(out.Index)
		out.Index = slices.Compact(out.Index)
		width = len(out.Index)
	}
	out.Value = slices.Grow(scratch.value[:0], max(width, len(in.Value))+1)[:width]
	clear(out.Value)
	rest := 0.0
	for k, v := range in.Value {
		switch j := to[in.Column(k)]; {
		case v == 0 || j == dropped || j < unseen:
		case j == unseen:
			rest = min(math.Hypot(rest, v), math.MaxFloat64)
		case grows:
			out = Row{append(out.Index, j), append(out.Value, v)}
		default:
			*out.cell(int(j)) = v
		}
	}
	if rest != 0 && s.sparse {
		out = Row{append(out.Index, int32(s.Columns())), append(out.Value, rest)}
	} else if rest != 0 {
		out.Value[s.Columns()] = rest
	}
	if s.parted {
		out = s.addParted(out, in, to)
	}
	scratch.index, scratch.value = out.Index, out.Value
	return out
}

// normalize divides by the largest value first, so that no square overflows or vanishes.
func normalize(values []float64) {
	largest, sum := 0.0, 0.0
	for _, v := range values {
		largest = max(largest, math.Abs(v))
	}
	if largest == 0 {
		return
	}
	for k := range values {
		values[k] /= largest
		sum += values[k] * values[k]
	}
	length := math.Sqrt(sum)
	for k := range values {
		values[k] /= length
	}
}
