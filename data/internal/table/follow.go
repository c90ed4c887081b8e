package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// follow finds the features and the target of the training table among the fields.
func (p *Plan) follow(trained dataset.Layout) error {
	var features []string
	for _, c := range trained.Columns {
		if len(features) == 0 || features[len(features)-1] != c.Field() {
			features = append(features, c.Field())
		}
	}
	if p.source.Headerless || trained.Headerless {
		if err := p.nameByPosition(trained, features); err != nil {
			return err
		}
	}
	exact := map[string][]int{}
	for f, r := range p.Roles {
		if from, _ := slices.BinarySearch(p.starts, f+1); p.isFeature(f) || p.Roles[p.starts[from-1]].IsID && r.Use == Skip {
			exact[r.name], p.Roles[f].Use = append(exact[r.name], f), Skip
		}
	}
	var loose map[string][]int
	lookUp := func(name string) []int {
		if found := exact[name]; found != nil || name == "" {
			return found
		}
		if loose == nil {
			loose = map[string][]int{}
			for name, fields := range exact {
				loose[spelling.NameKey(name)] = append(loose[spelling.NameKey(name)], fields...)
			}
		}
		return loose[spelling.NameKey(name)]
	}
	var absent []string
	low, high := dataset.SchemaOf(p.opts.Schema).Range()
	for j, c := range trained.Columns {
		name := c.Field()
		if j == 0 || trained.Columns[j-1].Field() != name {
			found := lookUp(name)
			if len(found) > 1 {
				p.find(isTwice, slices.Max(found), "the second is number "+strconv.Itoa(slices.Max(found)+1))
			}
			if found == nil || p.Roles[found[0]].Use != Skip {
				absent = append(absent, name)
				continue
			}
			r := &p.Roles[found[0]]
			r.Use, r.name, r.kind, r.boolean = Number, name, c.Kind, low == nil || low[j] >= 0 && high[j] <= 1
			p.features = append(p.features, feature{field: found[0]})
		}
		if absent == nil {
			p.followColumn(c, j)
		}
	}
	if absent != nil {
		subject := "column %s is"
		if len(absent) > 1 {
			subject = "columns %s are"
		}
		return fmt.Errorf(subject+" missing: the model needs %s, and the file has %s", list(absent, mostNamed), list(features, fewNamed), list(p.layout.Header, fewNamed))
	}
	if found := lookUp(trained.Target); p.opts.Target == "" && !p.opts.NoTarget && len(found) == 1 && p.Roles[found[0]].Use == Skip {
		p.Roles[found[0]].Use, p.optional = Target, p.opts.Purpose == data.ForPredicting
	}
	f := p.targetField()
	if f >= 0 {
		p.layout.Target = p.Roles[f].name
	}
	if p.layout.Headerless = trained.Headerless; p.opts.Purpose == data.ForPredicting {
		return nil
	}
	if f >= 0 {
		p.Roles[f].numeric = p.source.Fields[f].Type == Numeric && !p.Roles[f].Verbatim
	} else if trained.Target != "" && !p.opts.NoTarget {
		return fmt.Errorf("the target, column %s, is missing: the file has %s", chunk.Quote(trained.Target), list(p.layout.Header, fewNamed))
	}
	p.layout = trained
	p.layout.Columns = nil
	return nil
}

// followColumn makes the last feature give training column j.
func (p *Plan) followColumn(c dataset.Column, j int) {
	slot := len(p.features) - 1
	ft := &p.features[slot]
	r := &p.Roles[ft.field]
	low, high := dataset.SchemaOf(p.opts.Schema).Range()
	switch c.Kind {
	case dataset.Indicator:
		r.keepsGaps = (r.keepsGaps || ft.known == nil) && c.Category != dataset.MissingCategory && !p.learns()
		r.Use, r.Verbatim, ft.known = Category, r.Verbatim || isMissingWord(c.Category), append(ft.known, c.Category)
	case dataset.Cycle:
		if c.Category == "sin" {
			ft.cycles = append(ft.cycles, calendar.Cycle(strings.TrimPrefix(c.Name, r.name+":")))
		}
	case dataset.Mark:
		ft.marked = true
	case dataset.Embedding:
	default:
		if c.Kind == dataset.Time {
			r.Use, ft.isTime, ft.order, ft.isClock = Category, true, calendar.Order(c.Dates), low != nil && calendar.IsClock(low[j], high[j])
			ft.eitherForm = low != nil && low[j] == 0 && high[j] == 0
		}
		if low != nil && p.opts.Purpose == data.ForPredicting {
			ft.span = &span{slot, low[j], high[j]}
		}
		if ft.span != nil && !ft.isTime {
			p.spans = append(p.spans, *ft.span)
		}
	}
}

// nameByPosition gives the fields the names that they had in training, where one side has none.
// The file may have all columns of the training table, all but the target, or just the features.
func (p *Plan) nameByPosition(trained dataset.Layout, features []string) error {
	var all, free []int
	for f, field := range p.source.Fields {
		if field.Type != Unnamed {
			all = append(all, f)
		}
		if p.isFeature(f) {
			free = append(free, f)
		}
	}
	unlabelled := slices.DeleteFunc(slices.Clone(trained.Header), func(name string) bool { return name == trained.Target })
	choices := [][]int{free, all}
	if p.opts.Purpose != data.ForPredicting {
		choices = [][]int{all}
	}
	for _, fields := range choices {
		for _, names := range [][]string{features, unlabelled, trained.Header} {
			if len(names) == len(fields) {
				for k, f := range fields {
					p.Roles[f].name = names[k]
				}
				return nil
			}
		}
	}
	return fmt.Errorf("the file has %d columns, which without names on both sides are matched by position: supply the model's %d features, or all %d columns of its training table",
		len(free), len(features), cmp.Or(len(trained.Header), len(features)))
}
