package table

import (
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/spelling"
)

// unseenCategory names the indicator of all categories that a schema lacks. No cell has this text.
const unseenCategory = ""

// A feature is what the rows have shown of one slot. The first batch settles whether it is left out.
type feature struct {
	field   int
	leftOut bool
	known   []string // the categories of the schema, or of the batches so far

	// These hold for the batch at hand.
	start  int            // the first of its columns
	places map[string]int // of each text among those columns; nil for a number
}

// learns reports whether the rows at hand have a say in what the columns are.
func (p *Plan) learns() bool { return p.opts.Schema == nil || p.opts.Purpose == data.ForSurveying }

// columns settles what each slot of a batch becomes.
func (p *Plan) columns(blocks []*Block) (columns []data.Column) {
	texts := make([][]string, len(p.features))
	for slot := range p.features {
		if ft := &p.features[slot]; !ft.leftOut && p.Roles[ft.field].Use == Category {
			texts[slot] = distinctTexts(blocks, slot)
		}
	}
	if !p.settled && p.opts.Schema == nil {
		p.leaveOut(blocks, texts)
	}
	p.settled = true
	for slot := range p.features {
		ft := &p.features[slot]
		r := &p.Roles[ft.field]
		switch ft.start = len(columns); {
		case ft.leftOut:
		case r.Use == Number:
			columns = append(columns, data.Column{Name: r.name, Kind: r.kind})
		default:
			for _, category := range p.categories(ft, texts[slot]) {
				columns = append(columns, data.Column{Name: r.name, Kind: data.Indicator, Category: category})
			}
		}
	}
	return columns
}

// distinctTexts returns those of a slot in the order of the file.
func distinctTexts(blocks []*Block, slot int) (texts []string) {
	seen := map[string]bool{}
	for _, b := range blocks {
		if d := b.codes[slot]; d != nil {
			for _, text := range d.texts {
				if !seen[text] {
					seen[text], texts = true, append(texts, text)
				}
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
		for i := 0; b.gaps[slot] && i < b.Len(); i++ {
			if math.IsNaN(b.at(i, slot)) {
				n--
			}
		}
	}
	return n
}

// leaveOut finds the columns from which nothing can be learned about new rows.
func (p *Plan) leaveOut(blocks []*Block, texts [][]string) {
	var counters []int
	others := 0
	for slot := range p.features {
		ft := &p.features[slot]
		r, rows, n := &p.Roles[ft.field], present(blocks, slot), len(texts[slot])
		switch {
		case rows == 0 && p.opts.Missing >= data.MissingDrop && !slices.ContainsFunc(blocks, func(b *Block) bool { return b.faults[faultKey{ft.field, notNumber}].line > 0 }):
			p.find(isEmpty, ft.field, "")
		case r.kept || r.Verbatim:
			others++
		case 2*n > rows && n > 20 || n == rows && n > 5:
			ft.leftOut = true
			p.find(isUnique, ft.field, "")
		case r.Use == Number && r.kind == data.Number && p.source.Scale == data.ScaleStandard && !p.opts.KeepAll && countsRows(r.name, rows, values(blocks, slot)):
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
	p.find(isText, ft.field, strconv.Itoa(len(ft.known))+" categories")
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
