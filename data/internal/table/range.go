package table

import (
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// A span is the range of a feature in training. A value is far from it if it lies further out than it is wide.
type span struct {
	slot      int
	low, high float64
}

func (s span) isFar(v float64) bool { return v < 2*s.low-s.high || v > 2*s.high-s.low }

// A farValue is the first such value of a slot in a block.
type farValue struct {
	line  int
	value float64
}

// checkRanges records the far values of the slots that hold numbers.
func (b *Block) checkRanges() {
	spans, width := b.plan.spans, len(b.plan.features)
	for i := 0; i < b.Len() && spans != nil; i++ {
		row := b.cells[i*width:][:width]
		for _, s := range spans {
			if v := row[s.slot]; s.isFar(v) {
				b.checkRange(i, s.slot, v)
			}
		}
	}
}

func (b *Block) checkRange(row, slot int, v float64) {
	if s := b.plan.features[slot].span; s != nil && s.isFar(v) && b.far[slot].line == 0 {
		b.far[slot] = farValue{b.lines[row], v}
	}
}

// findFar names the columns that have far values, with the first of each.
func (p *Plan) findFar(blocks []*Block) {
	for slot := range p.features {
		ft := &p.features[slot]
		if ft.span == nil {
			continue
		}
		k := slices.IndexFunc(blocks, func(b *Block) bool { return b.far[slot].line > 0 })
		if k < 0 {
			continue
		}
		show := func(v float64) string {
			if ft.isTime {
				return calendar.Format(v, ft.isClock)
			}
			return fmt.Sprintf("%.8g", v)
		}
		far := blocks[k].far[slot]
		p.find(isFar, ft.field, fmt.Sprintf("%s on %s %d, against %s to %s", show(far.value), p.source.Place, far.line, show(ft.span.low), show(ft.span.high)))
	}
}
