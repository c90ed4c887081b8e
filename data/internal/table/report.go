package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// A faultKind is what can be wrong with a cell, as a format for its text.
type faultKind string

const (
	notNumber      faultKind = "%s is not a finite number"
	notDate        faultKind = "%s is not a date or a time like the others"
	missingValue   faultKind = "the value is missing (%s)"
	negativeWeight faultKind = "the weight %s is negative"
)

type faultKey struct {
	field int
	kind  faultKind
}

type fault struct {
	faultKey
	line int
	text string
}

// fault records a bad cell and goes on, so that one run finds all bad columns.
func (b *Block) fault(f int, kind faultKind, text []byte) {
	if b.faults[faultKey{f, kind}].line == 0 {
		b.faultAt(b.Len()-1, f, kind, string(text[:min(len(text), 100)]))
	}
	b.setAbsent(f)
}

func (b *Block) faultAt(row, f int, kind faultKind, text string) {
	if key := (faultKey{f, kind}); b.faults[key].line == 0 {
		b.faults[key] = fault{key, b.lines[row], text}
	}
}

// cellFaults returns an error for each kind of bad cell, with the first one in each column that is in use.
func (p *Plan) cellFaults(blocks []*Block) (errs []error) {
	first := map[faultKey]fault{}
	for _, b := range slices.Backward(blocks) {
		maps.Copy(first, b.faults)
	}
	byKind := map[faultKind]*data.InputError{}
	for _, f := range slices.SortedFunc(maps.Values(first), func(a, b fault) int { return cmp.Or(a.line-b.line, a.field-b.field) }) {
		r, e := &p.Roles[f.field], byKind[f.kind]
		switch {
		case p.isFeature(f.field) && p.features[r.Slot].leftOut:
			continue
		case e == nil:
			e = chunk.Fault(nil, "%s %d, column %s: "+string(f.kind), p.source.Place, f.line, p.show(f.field), chunk.Quote(f.text))
			byKind[f.kind], errs = e, append(errs, e)
		case len(e.Columns) < mostNamed:
			e.Problem += fmt.Sprintf("%s%s (%s %d: %s)", []string{"; likewise in column ", ", "}[min(1, len(e.Columns)-1)],
				p.show(f.field), p.source.Place, f.line, chunk.Quote(f.text))
		case len(e.Columns) == mostNamed:
			e.Problem += " and more"
		}
		e.Columns = append(e.Columns, r.name)
		for _, option := range p.remedies(f) {
			if !slices.Contains(e.Options, option) {
				e.Options = append(e.Options, option)
			}
		}
	}
	return errs
}

// remedies lists the options that bear on a bad cell.
func (p *Plan) remedies(f fault) []string {
	use, training := p.Roles[f.field].Use, p.opts.Schema == nil
	switch {
	case f.kind == missingValue && use == Category && isMissingWord(f.text) && training:
		return []string{"Missing", "Categorical"}
	case f.kind == missingValue:
		return []string{"Missing"}
	case f.kind == notNumber && strings.ContainsAny(f.text, ".,") && strings.Trim(f.text, "0123456789.,+- ") == "":
		return []string{"Decimal"}
	case f.kind == notDate && isDateInSomeOrder(f.text):
		return []string{"Dates"}
	case (f.kind == notNumber || f.kind == notDate) && training && use != Weight:
		return []string{"Categorical", "Ignore"}
	}
	return nil
}

func isDateInSomeOrder(text string) bool {
	m, _ := calendar.Parse(text)
	return m.Ordered && slices.ContainsFunc(m.Days[:], func(days float64) bool { return !math.IsNaN(days) })
}

// A finding is something that may hold of many columns. One sentence names them all.
type finding struct {
	one, many string // formats for the list of columns
	isError   bool
	options   []string
}

var (
	isText = &finding{
		one:  "column %s holds text, which gives one feature for each category",
		many: "columns %s hold text, which gives one feature for each category",
	}
	isUnique = &finding{
		one:  "column %s is left out: it is an id or free text, whose values seldom repeat",
		many: "columns %s are left out: they are ids or free text, whose values seldom repeat",
	}
	isCounter = &finding{one: "column %s is left out, as it only counts the rows", many: "columns %s are left out, as they only count the rows"}
	isVoid    = &finding{one: "column %s is left out, as it has no value", many: "columns %s are left out, as they have no value"}
	isTime    = &finding{one: "column %s is read as a time", many: "columns %s are read as times"}
	hasGaps   = &finding{
		one:  "column %s has missing cells, which are filled and marked",
		many: "columns %s have missing cells, which are filled and marked",
	}
	isFar = &finding{
		one:  "column %s has values far outside those of training, where predictions are guesses",
		many: "columns %s have values far outside those of training, where predictions are guesses",
	}
	hasUnseen = &finding{
		one:  "column %s has categories that training never saw, and that count as unlike all others",
		many: "columns %s have categories that training never saw, and that count as unlike all others",
	}
	hasTwins = &finding{
		one:  "column %s has values that differ only in letter case, and that count as different",
		many: "columns %s have values that differ only in letter case, and that count as different",
	}

	ignore     = []string{"Ignore"}
	isEmpty    = &finding{"column %s has no value in any row", "columns %s have no value in any row", true, ignore}
	hasTooMany = &finding{
		fmt.Sprintf("column %%s has more than the limit of %d different texts", maxCategories),
		fmt.Sprintf("columns %%s have more than the limit of %d different texts", maxCategories), true, ignore,
	}
	isDoubtful = &finding{
		"column %s has dates whose day and month could be swapped", "columns %s have dates whose day and month could be swapped", true, []string{"Dates"},
	}
	hasTotals = &finding{
		"column %s ends in a row of totals, which has to be removed", "columns %s end in a row of totals, which has to be removed", true, []string{"Categorical"},
	}
	isUnreadable = &finding{
		"column %s holds neither numbers, text nor vectors of one length",
		"columns %s hold neither numbers, text nor vectors of one length", true, ignore,
	}
	isTwice   = &finding{"two columns are named %s: rename one", "two columns each are named %s: rename one of each", true, ignore}
	isNotOnly = &finding{
		"column %s holds text, but the model was trained on numbers alone",
		"columns %s hold text, but the model was trained on numbers alone", true, []string{"Target", "Ignore"},
	}
)

// A report gathers findings.
type report struct {
	found []found
	told  map[found]bool // without details; a later batch does not repeat these
}

type found struct {
	*finding
	field  int
	detail string
}

// find records a finding about a field, with a detail if that is not empty.
func (p *Plan) find(what *finding, f int, detail string) {
	if detail != "" {
		detail = " (" + detail + ")"
	}
	if key := (found{finding: what, field: f}); !p.report.told[key] {
		p.report.told[key], p.report.found = true, append(p.report.found, found{what, f, detail})
	}
}

// sentence sums up the findings of one kind.
func (p *Plan) sentence(like []found) *data.InputError {
	e, most := &data.InputError{Options: like[0].options}, mostNamed
	var shown []string
	for _, f := range like {
		e.Columns, shown = append(e.Columns, p.Roles[f.field].name), append(shown, p.show(f.field)+f.detail)
	}
	if what := like[0].finding; what == isText || what == hasGaps || what == isFar {
		most = fewNamed
	}
	if e.Problem = fmt.Sprintf(like[0].many, enumerate(shown, most)); len(like) == 1 {
		e.Problem = fmt.Sprintf(like[0].one, p.show(like[0].field)) + like[0].detail
	}
	return e
}

// tell returns the findings that are errors, joined with others. If there are none it makes notes of the rest.
func (p *Plan) tell(ctx context.Context, errs ...error) error {
	var notes []string
	for len(p.report.found) > 0 {
		what := p.report.found[0].finding
		e := p.sentence(slices.DeleteFunc(slices.Clone(p.report.found), func(f found) bool { return f.finding != what }))
		p.report.found = slices.DeleteFunc(p.report.found, func(f found) bool { return f.finding == what })
		if what.isError {
			errs = append(errs, e)
		} else {
			notes = append(notes, e.Problem)
		}
	}
	err := errors.Join(errs...)
	for i := 0; i < len(notes) && err == nil; i++ {
		resource.Notef(ctx, "%s", notes[i])
	}
	return err
}

// How many items a message lists: as examples, and where each has to be dealt with.
const fewNamed, mostNamed = 8, 60

// show names a field in a message.
func (p *Plan) show(f int) string {
	if p.source.Headerless {
		return p.source.Fields[f].Name
	}
	return chunk.Quote(p.Roles[f].name)
}

// list quotes the first few texts.
func list(texts []string, most int) string {
	quoted := slices.Clone(texts)
	for k := range min(most, len(texts)) {
		quoted[k] = chunk.Quote(texts[k])
	}
	return enumerate(quoted, most)
}

func enumerate(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
