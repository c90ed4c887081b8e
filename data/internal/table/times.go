package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// Dates are collected as categories, since the order of day and month may only show far down the column.
// Once a batch is complete, each different text is read once and its cells become numbers.

// convert turns the texts of a batch that are times, or numbers after all, into numbers.
func (p *Plan) convert(ctx context.Context, blocks []*Block) error {
	fresh := !p.settled && p.opts.Schema == nil
	evidence := map[int]*evidence{}
	var orders []calendar.Order // that the columns show by themselves
	for slot := range p.features {
		ft := &p.features[slot]
		r := &p.Roles[ft.field]
		switch {
		case !fresh || r.Verbatim:
		case r.Use == Number:
			ft.isTime = !p.opts.KeepAll && dateName.MatchString(r.name) && allCompactDates(blocks, slot)
		case r.Untyped && mostly(blocks, slot, true, func(text string) bool { _, ok := number.Parse(text); return ok }):
			ft.isNumber = true
		default:
			ft.isTime = mostly(blocks, slot, false, func(text string) bool { _, ok := calendar.Parse(text); return ok })
		}
		if !ft.isTime || r.Use == Number {
			continue
		}
		e, err := weigh(ctx, blocks, slot)
		if err != nil {
			return err
		}
		if fresh {
			ft.isTime, ft.isClock = e.allDates() || 2*e.loose < e.texts, 2*e.clocks > e.texts
		}
		if evidence[slot] = e; ft.isTime && len(e.best()) == 1 {
			orders = slices.Compact(append(orders, e.best()[0]))
		}
	}
	for slot := range p.features {
		ft := &p.features[slot]
		if ft.order = cmp.Or(calendar.Order(p.opts.Dates), ft.order); ft.isTime && evidence[slot] != nil && ft.order == 0 {
			p.chooseOrder(ft, evidence[slot], orders)
		}
	}
	return parallel.For(ctx, len(blocks), func(k int) error {
		for slot := range p.features {
			if ft := &p.features[slot]; ft.isTime && evidence[slot] != nil {
				blocks[k].recode(slot, notDate, func(code int, _ string) float64 { return ft.read(evidence[slot].moments[k][code]) })
			} else if ft.isTime {
				blocks[k].recodeCompactDates(slot)
			} else if ft.isNumber {
				blocks[k].recode(slot, notNumber, func(_ int, text string) float64 {
					if v, ok := number.Parse(text); ok {
						return v
					}
					return math.NaN()
				})
			}
		}
		return nil
	})
}

func isBlank(text string) bool {
	return IsMissing([]byte(text)) || text == dataset.MissingCategory || text == "NaT" || text == "0000-00-00" || text == "0000-00-00 00:00:00"
}

// mostly reports whether most of a slot's first different texts pass a test.
func mostly(blocks []*Block, slot int, ifNone bool, test func(string) bool) bool {
	const enough = 200
	passed, texts := 0, 0
	for _, b := range blocks {
		for _, text := range b.textsOf(slot) {
			if texts == enough {
				break
			} else if !isBlank(text) {
				if texts++; test(text) {
					passed++
				}
			}
		}
	}
	return 2*passed > texts || texts == 0 && ifNone
}

// evidence is what the different texts of a column say about its dates.
type evidence struct {
	moments              [][]calendar.Moment // by block and code; all NaN for what is none
	texts, loose, clocks int
	dates                int                         // the texts that are one in some order
	fits                 [calendar.YearFirst + 1]int // the texts that need an order and are a date in each
	unordered            int                         // those that are the same in every order
	dashed               bool
	doubtful             string // a text that means different dates
}

func weigh(ctx context.Context, blocks []*Block, slot int) (*evidence, error) {
	e := &evidence{moments: make([][]calendar.Moment, len(blocks))}
	if err := parallel.For(ctx, len(blocks), func(k int) error {
		for _, text := range blocks[k].textsOf(slot) {
			m, ok := calendar.Parse(text)
			if nan := math.NaN(); !ok {
				m = calendar.Moment{Days: [...]float64{nan, nan, nan, nan}}
			}
			e.moments[k] = append(e.moments[k], m)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for k, b := range blocks {
		for code, text := range b.textsOf(slot) {
			if !isBlank(text) {
				e.add(text, e.moments[k][code])
			}
		}
	}
	return e, nil
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (e *evidence) add(text string, m calendar.Moment) {
	readings := 0
	for order, days := range m.Days {
		if order > 0 && !math.IsNaN(days) {
			readings, e.fits[order] = readings+1, e.fits[order]+count(m.Ordered)
		}
	}
	e.texts, e.dates, e.loose, e.clocks = e.texts+1, e.dates+count(readings > 0), e.loose+count(m.Loose), e.clocks+count(m.Clock)
	e.unordered, e.dashed = e.unordered+count(!math.IsNaN(m.Days[0])), e.dashed || m.Dashed
	if m.Ordered && readings > 1 && math.IsNaN(m.Days[0]) && e.doubtful == "" {
		e.doubtful = text
	}
}

func (e *evidence) allDates() bool { return e.dates == e.texts }

// best returns the orders in which most of the texts are dates. Only with dashes does a short year usually come first.
func (e *evidence) best() (orders []calendar.Order) {
	most := slices.Max(e.fits[:])
	for order := calendar.DayFirst; order <= calendar.YearFirst && most > 0; order++ {
		if e.fits[order] == most && (order != calendar.YearFirst || e.dashed || orders == nil) {
			orders = append(orders, order)
		}
	}
	return orders
}

// chooseOrder takes the order that a column shows, or else the one that all others do.
func (p *Plan) chooseOrder(ft *feature, e *evidence, others []calendar.Order) {
	switch best := e.best(); {
	case len(best) == 1:
		ft.order = best[0]
	case len(others) == 1 && slices.Contains(best, others[0]):
		ft.order = others[0]
	case e.doubtful != "":
		ft.order = best[0]
		p.find(isDoubtful, ft.field, "as in "+chunk.Quote(e.doubtful))
	case e.unordered < e.dates && len(best) > 1: // Some texts need the one order, and as many another.
		ft.order = best[0]
	}
}

// read returns the time that a moment means in the feature's column, or NaN.
func (ft *feature) read(m calendar.Moment) float64 {
	if m.Clock != ft.isClock && !ft.eitherForm {
		return math.NaN()
	}
	return m.Days[ft.order]
}

func (b *Block) textsOf(slot int) []string {
	if d := b.codes[slot]; d != nil {
		return d.texts
	}
	return nil
}

func (b *Block) unpack() { b.cells, b.narrow, b.single = widened(b, b.cells), nil, nil }

// recode replaces the categories of a slot by their values. One that has none is missing, or else a fault.
func (b *Block) recode(slot int, kind faultKind, value func(code int, text string) float64) {
	b.unpack()
	p, texts := b.plan, b.textsOf(slot)
	delete(b.codes, slot)
	for i := range b.Len() {
		cell := &b.cells[i*len(p.features)+slot]
		if math.IsNaN(*cell) {
			continue
		}
		text := texts[int(*cell)]
		if *cell = value(int(*cell), text); !math.IsNaN(*cell) {
			b.checkRange(i, slot, *cell)
			continue
		}
		if b.gaps[slot] = true; !isBlank(text) {
			b.faultAt(i, p.features[slot].field, kind, text)
		} else if p.opts.Missing <= data.MissingError {
			b.faultAt(i, p.features[slot].field, missingValue, text)
		}
	}
}

// dateName matches the names under which numbers such as 20240131 are taken for dates.
var dateName = regexp.MustCompile(`(?i)date|datum|day|time|when|ymd|yyyy|(^|_)dt($|_)`)

func compactDate(v float64) float64 {
	if v >= 17e6 && v < 22e6 && v == math.Trunc(v) {
		if m, ok := calendar.Parse(strconv.Itoa(int(v))); ok {
			return m.Days[0]
		}
	}
	return math.NaN()
}

func allCompactDates(blocks []*Block, slot int) bool {
	for v := range values(blocks, slot) {
		if !math.IsNaN(v) && math.IsNaN(compactDate(v)) {
			return false
		}
	}
	return present(blocks, slot) > 0
}

func (b *Block) recodeCompactDates(slot int) {
	b.unpack()
	for i := range b.Len() {
		cell := &b.cells[i*len(b.plan.features)+slot]
		v := *cell
		if *cell = compactDate(v); math.IsNaN(*cell) && !math.IsNaN(v) {
			b.gaps[slot] = true
			b.faultAt(i, b.plan.features[slot].field, notDate, fmt.Sprintf("%.0f", v))
		}
	}
}
