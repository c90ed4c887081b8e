package table

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// unseenCategory names the indicator of all categories that a schema lacks. No cell has this text.
const unseenCategory = ""

// A feature is what the rows have shown of one slot. The first batch settles whether it is left out.
type feature struct {
	field   int
	leftOut bool
	known   []string // the categories of the schema, or of the batches so far
	span    *span    // its range in training, if it is held to that

	isNumber, isTime, isClock bool // what its texts have proved to be
	eitherForm                bool // in training it was only midnight, or only the first day of 1970
	order                     calendar.Order
	cycles                    []calendar.Cycle
	marked                    bool

	// These hold for the batch at hand.
	start  int            // the first of its columns
	places map[string]int // of each text among those columns; nil for a number
}

// learns reports whether the rows at hand have a say in what the columns are.
func (p *Plan) learns() bool { return p.opts.Schema == nil || p.opts.Purpose == data.ForSurveying }

// columns settles what each slot of a batch becomes.
func (p *Plan) columns(blocks []*Block, whole bool) (columns []dataset.Column) {
	texts := make([][]string, len(p.features))
	for slot := range p.features {
		if ft := &p.features[slot]; !ft.leftOut && p.hasCategories(ft) {
			texts[slot] = distinctTexts(blocks, slot)
			if p.learns() {
				p.findTotals(blocks, slot)
			}
		}
	}
	if !p.settled && p.opts.Schema == nil {
		p.leaveOut(blocks, texts, whole)
	}
	p.settled = true
	for slot := range p.features {
		ft := &p.features[slot]
		r := &p.Roles[ft.field]
		switch ft.start = len(columns); {
		case ft.leftOut:
		case !p.hasCategories(ft):
			if p.learns() && r.kind != dataset.Embedding {
				p.derive(blocks, slot, whole && p.opts.Schema == nil)
			}
			columns = ft.appendColumns(columns, r)
		default:
			for _, category := range p.categories(ft, texts[slot]) {
				columns = append(columns, dataset.Column{Name: r.name, Kind: dataset.Indicator, Category: category})
			}
		}
	}
	return columns
}

func (p *Plan) hasCategories(ft *feature) bool {
	return p.Roles[ft.field].Use == Category && !ft.isTime && !ft.isNumber
}

// derive settles the cycles and the mark that follow a number. A part of the training rows has all that the whole may need.
func (p *Plan) derive(blocks []*Block, slot int, whole bool) {
	ft := &p.features[slot]
	if ft.isTime {
		shown, detail := calendar.Cycles, ""
		if whole {
			shown = calendar.Shown(values(blocks, slot))
			detail = "no cycles"
		}
		if ft.cycles = shown; whole && shown != nil {
			detail = "cycles: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(shown), "[]"), " ", ", ")
		}
		p.find(isTime, ft.field, detail)
	}
	gaps := slices.ContainsFunc(blocks, func(b *Block) bool { return b.gaps[slot] })
	if ft.marked = p.opts.Missing == data.MissingFill && (gaps || !whole); ft.marked && gaps {
		p.find(hasGaps, ft.field, "")
	}
}

func (ft *feature) appendColumns(columns []dataset.Column, r *Role) []dataset.Column {
	c := dataset.Column{Name: r.name, Kind: r.kind}
	if ft.isTime {
		c.Kind, c.Dates = dataset.Time, data.DateOrder(ft.order)
	}
	columns = append(columns, c)
	for _, cycle := range ft.cycles {
		name := r.name + ":" + string(cycle)
		columns = append(columns, dataset.Column{Name: name, Kind: dataset.Cycle, Category: "sin"}, dataset.Column{Name: name, Kind: dataset.Cycle, Category: "cos"})
	}
	if ft.marked {
		columns = append(columns, dataset.Column{Name: r.name + ":missing", Kind: dataset.Mark})
	}
	return columns
}

var totalsName = regexp.MustCompile(`^(?i:(grand |overall )?totals?|sum|summe|gesamt):?$`)

// findTotals finds the row with which a spreadsheet sums up the others. Its empty cells would be filled like any.
func (p *Plan) findTotals(blocks []*Block, slot int) {
	b, f := blocks[len(blocks)-1], p.features[slot].field
	last := b.Len() - 1
	if v := b.at(last, slot); !p.Roles[f].Verbatim && !math.IsNaN(v) && !slices.Contains(b.dropped, last) {
		text, times := b.textsOf(slot)[int(v)], 0
		for k := 0; k < len(blocks) && totalsName.MatchString(text); k++ {
			code := float64(slices.Index(blocks[k].textsOf(slot), text))
			for cell := range values(blocks[k:k+1], slot) {
				times += count(cell == code)
			}
		}
		if times == 1 {
			p.find(hasTotals, f, fmt.Sprintf("%s on %s %d", chunk.Quote(text), p.source.Place, b.lines[last]))
		}
	}
}

// distinctTexts returns those of a slot in the order of the file.
func distinctTexts(blocks []*Block, slot int) (texts []string) {
	seen := map[string]bool{}
	for _, b := range blocks {
		for _, text := range b.textsOf(slot) {
			if !seen[text] {
				seen[text], texts = true, append(texts, text)
			}
		}
	}
	return texts
}

// values yields the cells of a slot.
func values(blocks []*Block, slot int) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for _, b := range blocks {
			for i := range b.Len() {
				if !yield(b.at(i, slot)) {
					return
				}
			}
		}
	}
}

// present counts the cells of a slot that are not missing.
func present(blocks []*Block, slot int) (n int) {
	for _, b := range blocks {
		n += b.Len()
		code := slices.Index(b.textsOf(slot), dataset.MissingCategory)
		for i := 0; (b.gaps[slot] || code >= 0) && i < b.Len(); i++ {
			if v := b.at(i, slot); math.IsNaN(v) || code >= 0 && v == float64(code) {
				n--
			}
		}
	}
	return n
}

// leaveOut finds the columns from which nothing can be learned about new rows.
func (p *Plan) leaveOut(blocks []*Block, texts [][]string, whole bool) {
	var counters []int
	others := 0
	for slot := range p.features {
		ft := &p.features[slot]
		r, rows, n := &p.Roles[ft.field], present(blocks, slot), len(texts[slot])
		n -= count(slices.Contains(texts[slot], dataset.MissingCategory))
		rejected := slices.ContainsFunc(blocks, func(b *Block) bool { return b.faults[faultKey{ft.field, notNumber}].line > 0 })
		switch empty := rows == 0 && !rejected && (whole || p.hasCategories(ft) && texts[slot] == nil); {
		case empty && p.opts.Missing == data.MissingFill:
			ft.leftOut = true
			p.find(isVoid, ft.field, "")
		case empty && p.opts.Missing >= data.MissingDrop:
			p.find(isEmpty, ft.field, "")
		case r.kept || r.Verbatim || ft.isTime:
			others++
		case 2*n > rows && n > 20 || n == rows && n > 5:
			ft.leftOut = true
			p.find(isUnique, ft.field, "")
		case r.Use == Number && r.kind == dataset.Number && p.source.Scale == data.ScaleStandard && !p.opts.KeepAll && countsRows(r.name, rows, values(blocks, slot)):
			counters = append(counters, slot)
		default:
			others++
		}
	}
	for i := 0; i < len(counters) && others > 0; i++ {
		p.features[counters[i]].leftOut = true
		p.find(isCounter, p.features[counters[i]].field, "")
	}
}

var (
	idName   = regexp.MustCompile(`(^|[^[:alpha:]])(?i:id)$|[[:lower:]]I[Dd]$|^(?i:id[ _.].*|index|idx|row|rownames?)$`)
	timeName = regexp.MustCompile(`(?i)(^|[^[:alpha:]])(year|month|week|day|hour|minute|second|time|date|age)s?($|[^[:alpha:]])`)
)

// countsRows reports whether a column goes up or down by 1 from each row to the next, unless it is named
// for a time, or whether it is named like an id and has a different whole number in each row.
func countsRows(name string, rows int, cells iter.Seq[float64]) bool {
	const leastRows = 10
	if rows < leastRows {
		return false
	}
	if idName.MatchString(name) {
		seen := make(map[float64]bool, rows)
		for v := range cells {
			if v != math.Trunc(v) || seen[v] {
				return false
			}
			seen[v] = true
		}
		return true
	}
	i, last, step := 0, 0.0, 0.0
	for v := range cells {
		if i == 1 {
			step = v - last
		}
		if v != math.Trunc(v) || i > 0 && (v-last != step || math.Abs(step) != 1) {
			return false
		}
		i, last = i+1, v
	}
	return !timeName.MatchString(name)
}

// categories returns the indicators of a text field, and places each of its texts among them.
func (p *Plan) categories(ft *feature, texts []string) []string {
	if p.learns() {
		p.learnCategories(ft, texts)
	}
	ft.places = make(map[string]int, len(ft.known))
	for k, category := range ft.known {
		ft.places[category] = k
	}
	var byKey map[string][]string
	var unseen []string
	for _, text := range texts {
		if _, ok := ft.places[text]; ok {
			continue
		}
		near := ft.known
		if len(near) > 2 {
			if byKey == nil {
				byKey = groupBy(ft.known, spelling.Key)
			}
			near = byKey[spelling.Key(text)]
		}
		if k := spelling.Find(near, text); k >= 0 {
			ft.places[text] = ft.places[near[k]]
		} else {
			ft.places[text], unseen = len(ft.known), append(unseen, text)
		}
	}
	if unseen == nil || p.learns() {
		return ft.known
	}
	p.find(hasUnseen, ft.field, list(unseen, 3))
	return append(slices.Clip(ft.known), unseenCategory)
}

// learnCategories adds texts to those of the earlier batches. Of true and of false, it keeps the first spelling.
func (p *Plan) learnCategories(ft *feature, texts []string) {
	truths := map[string]bool{}
	all := slices.DeleteFunc(slices.Concat(ft.known, texts), func(text string) bool {
		if !spelling.IsTrueOrFalse(text) {
			return false
		}
		repeated := truths[strings.ToLower(text)]
		truths[strings.ToLower(text)] = true
		return repeated
	})
	slices.Sort(all)
	if ft.known = slices.Compact(all); len(ft.known) > maxCategories {
		p.find(hasTooMany, ft.field, "")
		return
	}
	detail := strconv.Itoa(len(ft.known)) + " categories"
	if len(ft.known) == 1 {
		detail = "1 category"
	}
	p.find(isText, ft.field, detail)
	p.findTwins(ft.field, ft.known)
}

// findTwins names the first of some different texts that differ only in letter case.
func (p *Plan) findTwins(f int, texts []string) {
	groups := groupBy(texts, strings.ToLower)
	for _, text := range texts {
		if twins := groups[strings.ToLower(text)]; len(twins) > 1 && !spelling.IsTrueOrFalse(text) {
			p.find(hasTwins, f, list(twins, 3))
			return
		}
	}
}

func groupBy(texts []string, key func(string) string) map[string][]string {
	groups := make(map[string][]string, len(texts))
	for _, text := range texts {
		groups[key(text)] = append(groups[key(text)], text)
	}
	return groups
}
