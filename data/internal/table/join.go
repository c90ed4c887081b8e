package table

import (
	"context"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Sets makes one set of all blocks, or else batches of bounded size.
func (p *Plan) Sets(ctx context.Context, blocks iter.Seq2[*Block, error], batched bool) iter.Seq2[*data.Set, error] {
	return chunk.Sets(ctx, blocks, p.opts, batched, func(blocks []*Block, whole bool) (*data.Set, error) { return p.join(ctx, blocks, whole) })
}

func (p *Plan) join(ctx context.Context, blocks []*Block, whole bool) (*data.Set, error) {
	if err := p.convert(ctx, blocks); err != nil {
		return nil, err
	}
	layout := p.layout
	layout.Columns = p.columns(blocks, whole)
	p.findFar(blocks)
	if p.opts.Missing == data.MissingDrop {
		for _, b := range blocks {
			b.dropIncomplete()
		}
	}
	set := p.sideColumns(blocks)
	if err := p.tell(ctx, p.cellFaults(blocks)...); err != nil {
		return nil, err
	}
	switch width := len(layout.Columns); {
	case len(set.Lines) == 0 && p.opts.Schema == nil && whole:
		return nil, chunk.Fault([]string{"Ignore", "Missing"}, "every row has a missing cell")
	case width == 0 && len(p.features) > 0:
		return nil, chunk.Fault([]string{"Keep"}, "no column is left as a feature: %s is an id, free text or empty", p.show(p.features[0].field))
	case width > MaxFields:
		return nil, ErrTooWide
	}
	x, err := p.rows(ctx, blocks, len(set.Lines), len(layout.Columns), whole)
	if err == nil {
		set.Rows, err = dataset.WithLayout(x, layout)
	}
	if err == nil && slices.ContainsFunc(p.gaps, func(row []int32) bool { return row != nil }) {
		set.Rows, err = dataset.WithMissing(set.Rows, p.gaps)
	}
	p.gaps = nil
	return set, err
}

// dropIncomplete drops the rows that lack a feature.
func (b *Block) dropIncomplete() {
	for slot := range b.gaps {
		for i := 0; i < b.Len() && !b.plan.features[slot].leftOut; i++ {
			if math.IsNaN(b.at(i, slot)) {
				b.dropped = append(b.dropped, i)
			}
		}
		slices.Sort(b.dropped)
		b.dropped = slices.Compact(b.dropped)
	}
}

// sideColumns gathers all but the features.
func (p *Plan) sideColumns(blocks []*Block) *data.Set {
	total := 0
	for _, b := range blocks {
		total += b.Len()
	}
	set, target := &data.Set{Lines: make([]int, 0, total)}, p.targetField()
	for _, f := range p.IDs {
		set.IDs = append(set.IDs, data.TextColumn{Name: p.source.Fields[f].column()})
	}
	for _, b := range blocks {
		for _, row := range b.dropped {
			set.Dropped = append(set.Dropped, len(set.Lines)+row)
		}
		set.Lines, set.Weights = append(set.Lines, b.lines...), append(set.Weights, b.weights...)
		for k := range set.IDs {
			set.IDs[k].Cells = b.ids[k].AppendTo(set.IDs[k].Cells)
		}
	}
	set.Lines, set.Weights = without(set.Lines, set.Dropped), without(set.Weights, set.Dropped)
	gather := func(f int) data.Target {
		labels := make([]string, 0, total)
		for _, b := range blocks {
			labels = b.labels[p.Roles[f].Slot].AppendTo(labels)
		}
		return p.target(f, without(labels, set.Dropped))
	}
	if target >= 0 {
		set.Target = gather(target)
	}
	for _, f := range p.more {
		set.MoreTargets = append(set.MoreTargets, gather(f))
	}
	if target >= 0 && p.learns() && !p.Roles[target].numeric {
		p.findTwins(target, slices.Sorted(maps.Keys(labelset.Of(set.Target, set.Weights).Labels)))
	}
	return set
}

func (p *Plan) target(f int, labels []string) data.Target {
	if f >= 0 && p.Roles[f].Verbatim {
		return data.Categories(labels)
	}
	return data.Labels(labels)
}

// without removes the elements at ascending positions.
func without[T any](all []T, positions []int) []T {
	if len(all) == 0 || len(positions) == 0 {
		return all
	}
	kept := all[:0]
	for i, v := range all {
		if len(positions) > 0 && positions[0] == i {
			positions = positions[1:]
		} else {
			kept = append(kept, v)
		}
	}
	return kept
}

// isSparse reports whether rows of the given width are stored by their nonzero entries. Those of a first
// pass are at a lesser width, since their batch was sized before its categories were known.
func (p *Plan) isSparse(width int, whole bool) bool {
	const leastColumns, columnsPerField = 500, 8
	return width > columnsPerField*len(p.features) && (width > leastColumns || !whole && p.learns())
}

// rows makes a matrix of the blocks, and lets go of them.
func (p *Plan) rows(ctx context.Context, blocks []*Block, rows, width int, whole bool) (*data.Rows, error) {
	if width == 0 {
		return data.FromFlat(rows, 0, nil)
	}
	sparse, bytes := p.isSparse(width, whole), 8*int64(rows*width)
	if sparse {
		bytes = 12 * int64(rows*len(p.features))
	}
	if whole || bytes > 2*chunk.BatchBytes {
		if err := chunk.CheckMemory(ctx, bytes); err != nil {
			return nil, err
		}
	}
	plain := width == len(p.features) && !slices.ContainsFunc(p.features, func(ft feature) bool { return ft.leftOut || ft.places != nil })
	plain = plain && !slices.ContainsFunc(blocks, func(b *Block) bool { return len(b.gaps)+len(b.dropped) > 0 })
	switch {
	case plain && !slices.ContainsFunc(blocks, func(b *Block) bool { return b.narrow == nil }):
		return gather(blocks, width, func(b *Block) []uint8 { return b.narrow })
	case plain && !slices.ContainsFunc(blocks, func(b *Block) bool { return b.narrow == nil && b.single == nil }):
		return gather(blocks, width, func(b *Block) []float32 { return widened(b, b.single) })
	case plain:
		return gather(blocks, width, func(b *Block) []float64 { return widened(b, b.cells) })
	}
	parts := make([]part, len(blocks))
	if err := parallel.For(ctx, len(blocks), func(k int) error {
		parts[k], blocks[k] = blocks[k].expand(width, sparse), nil
		return nil
	}); err != nil {
		return nil, err
	}
	starts, values, indices := []int{0}, make([][]float64, len(parts)), make([][]int32, len(parts))
	for k, part := range parts {
		values[k], indices[k], p.gaps = part.values, part.indices, append(p.gaps, part.gaps...)
		first := starts[len(starts)-1]
		for _, end := range part.ends {
			starts = append(starts, first+end)
		}
	}
	if sparse {
		return data.FromCSR(width, starts, slices.Concat(indices...), slices.Concat(values...))
	}
	return data.FromBlocks(width, values...)
}

func gather[T store.Value](blocks []*Block, width int, cells func(*Block) []T) (*data.Rows, error) {
	values := make([][]T, len(blocks))
	for k, b := range blocks {
		values[k], blocks[k] = cells(b), nil
	}
	return data.FromBlocks(width, values...)
}

// widened returns own, or if b has none of that type, its narrower cells in it.
func widened[T store.Value](b *Block, own []T) []T {
	switch {
	case own != nil:
		return own
	case b.narrow != nil:
		return store.Convert(make([]T, len(b.narrow)), b.narrow)
	}
	return store.Convert(make([]T, len(b.single)), b.single)
}

// A part is the rows of one block in their final columns.
type part struct {
	values  []float64
	indices []int32 // if sparse
	ends    []int   // likewise: where each row's entries end
	gaps    [][]int32
}

// expand returns the rows that are not dropped.
func (b *Block) expand(width int, sparse bool) (out part) {
	features := b.plan.features
	places := make([][]int, len(features)) // of each code
	for slot, d := range b.codes {
		for _, text := range d.texts {
			places[slot] = append(places[slot], features[slot].places[text])
		}
	}
	if out.gaps = make([][]int32, b.Len()-len(b.dropped)); !sparse {
		out.values = make([]float64, len(out.gaps)*width)
	}
	row := 0
	put := func(j int, v float64) {
		if sparse {
			out.indices, out.values = append(out.indices, int32(j)), append(out.values, v)
		} else {
			out.values[row*width+j] = v
		}
	}
	for i := range b.Len() {
		if i-row < len(b.dropped) && b.dropped[i-row] == i {
			continue
		}
		for slot := range features {
			switch ft, v := &features[slot], b.at(i, slot); {
			case ft.leftOut:
			case math.IsNaN(v):
				if out.gaps[row] = append(out.gaps[row], int32(ft.start)); ft.marked {
					put(ft.start+1+2*len(ft.cycles), 1)
				}
			case ft.places != nil:
				put(ft.start+places[slot][int(v)], 1)
			default:
				put(ft.start, v)
				for k, cycle := range ft.cycles {
					sin, cos := cycle.Sincos(v)
					put(ft.start+1+2*k, sin)
					put(ft.start+2+2*k, cos)
				}
			}
		}
		if row++; sparse {
			out.ends = append(out.ends, len(out.values))
		}
	}
	return out
}
