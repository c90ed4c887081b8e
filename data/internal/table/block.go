package table

import (
	"math"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// A Block collects the cells of consecutive rows. One goroutine fills it, calling for each row
// [Block.Next], and then a setter for each field in use, in any order.
type Block struct {
	plan    *Plan
	cells   []float64 // for each row and slot: a number, the code of a category, or NaN if missing
	narrow  []uint8   // cells, once [Block.Pack] has found that they fit
	single  []float32 // likewise
	weights []float64
	lines   []int
	labels  []chunk.Texts // of each target
	ids     []chunk.Texts
	codes   map[int]*dictionary // by slot
	dropped []int               // ascending
	gaps    map[int]bool        // the slots in which a cell is missing
	faults  map[faultKey]fault  // the first of each kind in each field
	far     map[int]farValue    // by slot
}

type dictionary struct {
	code  map[string]int
	texts []string
}

// NewBlock returns an empty block with room for the given number of rows. It takes over spare,
// which is nil or what [Block.Pack] returned.
func (p *Plan) NewBlock(rows int, spare []float64) *Block {
	b := &Block{
		plan: p, cells: slices.Grow(spare[:0], rows*len(p.features)), lines: make([]int, 0, rows),
		labels: make([]chunk.Texts, 1+len(p.more)), ids: make([]chunk.Texts, len(p.IDs)),
		codes: map[int]*dictionary{}, gaps: map[int]bool{}, faults: map[faultKey]fault{}, far: map[int]farValue{},
	}
	if p.layout.Target != "" {
		b.labels[0].Grow(rows)
	}
	return b
}

// TakesWhole reports whether every field is a number that needs no more than to be finite, and keeps its place.
func (p *Plan) TakesWhole() bool {
	for f, role := range p.Roles {
		if role.Use != Number || role.IsID || role.Slot != f {
			return false
		}
	}
	return p.spans == nil && len(p.features) == len(p.Roles)
}

// WholeBlock returns the packed block that keeps the cells of some rows, the first at the given line.
// It returns nil if there is none, or one is not finite. The plan must be one that [Plan.TakesWhole].
func WholeBlock[T store.Value](p *Plan, line int, cells []T) *Block {
	if len(cells) == 0 || store.FirstNonFinite(cells) >= 0 {
		return nil
	}
	b := p.NewBlock(0, nil)
	b.lines = make([]int, len(cells)/len(p.features))
	for i := range b.lines {
		b.lines[i] = line + i
	}
	b.narrow, _ = any(cells).([]uint8)
	b.single, _ = any(cells).([]float32)
	b.cells, _ = any(cells).([]float64)
	return b
}

// Pack ends the filling of a block. If its cells all fit bytes or float32 it keeps them so, and
// returns the space that they took.
func (b *Block) Pack() (spare []float64) {
	b.checkRanges()
	for _, d := range b.codes {
		d.code = nil
	}
	if b.narrow = store.Compact[uint8](b.cells); b.narrow == nil {
		if b.single = store.Compact[float32](b.cells); b.single == nil {
			return nil
		}
	}
	spare, b.cells = b.cells, nil
	return spare
}

// at returns a cell of a packed block.
func (b *Block) at(row, slot int) float64 {
	switch k := row*len(b.plan.features) + slot; {
	case b.narrow != nil:
		return float64(b.narrow[k])
	case b.single != nil:
		return float64(b.single[k])
	default:
		return b.cells[k]
	}
}

// Len returns the number of rows.
func (b *Block) Len() int { return len(b.lines) }

// Bytes returns about the memory that the rows take until they are a set.
func (b *Block) Bytes() int64 {
	const textBytes = 128 // a string, and its place in a map or its reading as a date
	bytes := int64(b.Len()) * int64(b.plan.rowBytes)
	for _, d := range b.codes {
		bytes += textBytes * int64(len(d.texts))
	}
	return bytes
}

// Target returns that of the rows which are kept, and their weights.
func (b *Block) Target() (data.Target, []float64) {
	return b.plan.target(b.plan.targetField(), without(b.labels[0].AppendTo(nil), b.dropped)), without(slices.Clone(b.weights), b.dropped)
}

// Next starts a row. Storing a finite number at its [Role.Slot] in the result sets a [Number] field.
func (b *Block) Next(line int) []float64 {
	b.lines = append(b.lines, line)
	start, n := len(b.cells), len(b.plan.features)
	b.cells = slices.Grow(b.cells, n)[:start+n]
	return b.cells[start:]
}

// Blank adds a row of empty cells. It is left out unless missing cells are filled, but is no fault.
func (b *Block) Blank(line int) {
	b.Next(line)
	for f := range b.plan.Roles {
		b.SetID(f, nil)
		b.setAbsent(f)
	}
	if b.plan.opts.Missing < data.MissingMean {
		b.drop()
	}
}

func (b *Block) cell(f int) *float64 {
	return &b.cells[len(b.cells)-len(b.plan.features)+b.plan.Roles[f].Slot]
}

// SetID sets the row's text for field f, if that is one of [Plan.IDs].
func (b *Block) SetID(f int, text []byte) {
	if b.plan.Roles[f].IsID {
		b.ids[slices.Index(b.plan.IDs, f)].Add(text)
	}
}

// WantsText reports whether field f is set by [Block.SetText] even where it holds a number.
func (p *Plan) WantsText(f int) bool { return p.Roles[f].Use == Category || p.Roles[f].Use == Target }

// SetNumber sets a field that does not want text. NaN is a missing cell.
func (b *Block) SetNumber(f int, v float64) {
	switch use := b.plan.Roles[f].Use; {
	case use == Skip:
	case math.IsNaN(v):
		b.SetMissing(f, []byte("NaN"))
	case math.IsInf(v, 0):
		b.Reject(f, number.Append(nil, v, 64))
	case use == Number:
		*b.cell(f) = v
	case v < 0:
		b.fault(f, negativeWeight, number.Append(nil, v, 64))
	default:
		b.weights = append(b.weights, v)
	}
}

// SetText sets a field from its text, in which a number has a decimal point.
func (b *Block) SetText(f int, text []byte) {
	switch r := &b.plan.Roles[f]; {
	case r.Use == Skip:
	case r.Use != Category && (r.Use != Target || r.numeric):
		b.setNumeral(f, text)
	case len(text) == 0 || !r.Verbatim && (r.Use != Target || !b.plan.optional) && isMissingWord(string(text)):
		b.SetMissing(f, text)
	case r.Use == Target:
		b.labels[r.Slot].Add(text)
	default:
		b.setCategory(f, text)
	}
}

func (b *Block) setNumeral(f int, text []byte) {
	r := &b.plan.Roles[f]
	v, end := number.Scan(text, 0, '.')
	switch isNumber := end > 0 && end == len(text); {
	case isNumber && r.Use == Target:
		b.labels[r.Slot].Add(text)
	case isNumber:
		b.SetNumber(f, v)
	case IsMissing(text):
		b.SetMissing(f, text)
	default:
		if truth, ok := spelling.Truth(string(text)); !ok || !r.boolean {
			b.Reject(f, text)
		} else if *b.cell(f) = 0; truth {
			*b.cell(f) = 1
		}
	}
}

func (b *Block) setCategory(f int, text []byte) {
	d := b.codes[b.plan.Roles[f].Slot]
	if d == nil {
		d = &dictionary{code: map[string]int{}}
		b.codes[b.plan.Roles[f].Slot] = d
	}
	code, ok := d.code[string(text)]
	if !ok {
		key := string(text)
		code, d.texts = len(d.texts), append(d.texts, norm.NFC.String(key)) // Systems differ in how they write accents.
		d.code[key] = code
	}
	*b.cell(f) = float64(code)
}

// Reject records text that should have been a number.
func (b *Block) Reject(f int, text []byte) { b.fault(f, notNumber, text) }

// SetMissing records that a field has no value; shown is how the file says so.
func (b *Block) SetMissing(f int, shown []byte) {
	if p, use := b.plan, b.plan.Roles[f].Use; p.opts.Missing <= data.MissingError && use != Skip && (use != Target || !p.optional) {
		b.fault(f, missingValue, shown)
	} else {
		b.setAbsent(f)
	}
}

var missingCategory = []byte(dataset.MissingCategory)

func (b *Block) setAbsent(f int) {
	switch r := &b.plan.Roles[f]; r.Use {
	case Skip:
	case Target:
		if b.labels[r.Slot].Add(nil); !b.plan.optional {
			b.drop()
		}
	case Weight:
		b.weights = append(b.weights, 0)
		b.drop()
	default:
		if r.Use == Category && b.plan.opts.Missing == data.MissingFill && !r.keepsGaps {
			b.setCategory(f, missingCategory)
		} else {
			*b.cell(f), b.gaps[r.Slot] = math.NaN(), true
		}
	}
}

func (b *Block) drop() {
	if row := b.Len() - 1; len(b.dropped) == 0 || b.dropped[len(b.dropped)-1] != row {
		b.dropped = append(b.dropped, row)
	}
}

// IsMissing reports whether text is a usual way to write that a number is missing.
func IsMissing(text []byte) bool {
	switch string(text) {
	case "", "?", "-", ".", "None", "na", "-nan", "NAN":
		return true
	}
	return isMissingWord(string(text))
}

// isMissingWord reports whether text stands for a missing value even among categories.
func isMissingWord(text string) bool {
	switch text {
	case "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", `\N`:
		return true
	}
	return false
}
