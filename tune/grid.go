package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/kernel"
)

// grids lays out the cells of a space.
func (v *validation) grids(ctx context.Context, space Space) (grids []*Grid, err error) {
	if len(space.Kernels) == 0 {
		space.Kernels = []*kernel.Kernel{nil}
	}
	var names []string // that can be searched
	for _, k := range space.Kernels {
		k = cmp.Or(k, kernel.MustParse("rbf"))
		if err := lang.CheckLearnable(k); err != nil {
			return nil, err
		}
		freed := lang.Free(k)
		isWidth := func(a Axis) bool {
			return slices.Contains(freed.Params(), a.Name) && !slices.Contains(k.Params(), a.Name)
		}
		names = append(names, freed.Params()...)
		if len(space.Axes) == 0 && v.scale < data.ScaleLearn || slices.ContainsFunc(space.Axes, isWidth) {
			k = freed
		}
		grids = append(grids, &Grid{Kernel: k})
	}
	if err := v.checkAxes(space.Axes, names); err != nil {
		return nil, err
	}
	s, cells := &rangeFinder{validation: v}, 0
	for _, g := range grids {
		g.Axes = v.axesOf(g.Kernel, space.Axes)
		if err := s.chooseValues(ctx, g); err != nil {
			return nil, err
		}
		size := 1
		for _, a := range g.Axes {
			size = min(size*min(len(a.Values), maxCells+1), maxCells+1)
		}
		cells += size
		if cells > maxCells {
			return nil, fmt.Errorf("the search has more than %d cells: give it fewer values or parameters", maxCells)
		}
		if err := v.fill(g, &Cell{Kernel: g.Kernel, Values: map[string]float64{}, settings: map[string]float64{}}, g.Axes); err != nil {
			return nil, err
		}
	}
	return grids, nil
}

func (l Learner) setting(name string) *setting {
	if i := slices.IndexFunc(l.settings, func(s setting) bool { return s.name == name }); i >= 0 {
		return &l.settings[i]
	}
	return nil
}

// checkAxes is given the parameters of all the kernels.
func (l Learner) checkAxes(axes []Axis, parameters []string) error {
	names := slices.Compact(slices.Sorted(slices.Values(parameters)))
	for _, s := range l.settings {
		if slices.Contains(parameters, s.name) {
			return fmt.Errorf("%s is both a parameter of the kernel and a setting of %s: rename the parameter", s.name, l.name)
		}
		names = append(names, s.name)
	}
	for i, a := range axes {
		s := l.setting(a.Name)
		switch {
		case !slices.Contains(names, a.Name):
			return fmt.Errorf("there is no %q to search: %s and the kernel have %s; a formula can name more, as in poly(degree=d)", a.Name, l.name, strings.Join(names, ", "))
		case slices.ContainsFunc(axes[:i], func(b Axis) bool { return b.Name == a.Name }):
			return fmt.Errorf("%s has two grids: list its values in one", a.Name)
		case s != nil && s.given:
			return fmt.Errorf("%s is both given and searched: leave one out", a.Name)
		}
		for _, value := range a.Values {
			if !number.IsFinite(value) || s != nil && (value < 0 || value == 0 && !s.zero || s.limit > 0 && value > s.limit) {
				return fmt.Errorf("%s cannot be %v: take that value out of its grid", a.Name, value)
			}
		}
	}
	return nil
}

// axesOf lists a kernel's parameters and then the settings that are searched, with any values given for them.
func (l Learner) axesOf(k *kernel.Kernel, given []Axis) (axes []Axis) {
	add := func(name string, anyway bool) {
		if i := slices.IndexFunc(given, func(a Axis) bool { return a.Name == name }); i >= 0 {
			axes = append(axes, Axis{name, slices.Compact(slices.Sorted(slices.Values(given[i].Values)))})
		} else if anyway {
			axes = append(axes, Axis{Name: name})
		}
	}
	for _, name := range k.Params() {
		add(name, true)
	}
	for _, s := range l.settings {
		add(s.name, len(given) == 0 && s.main && !s.given)
	}
	return axes
}

// fill adds the cells that complete a partial one along the remaining axes.
func (l Learner) fill(g *Grid, partial *Cell, axes []Axis) (err error) {
	if len(axes) == 0 {
		partial.grid, g.Cells = g, append(g.Cells, partial)
		return nil
	}
	a, s := axes[0], l.setting(axes[0].Name)
	var limits []float64 // beyond which there is nothing to try
	if s != nil {
		limits = []float64{0, s.limit}
	} else if whole := wholeValues(partial.Kernel, a.Name); slices.Contains(whole, 3) {
		limits = whole[:1]
	} else if slices.ContainsFunc(lang.Arguments(partial.Kernel), func(u lang.Argument) bool { return u.Param == a.Name && u.Keyword == "period" }) {
		limits = a.Values // Periods are alternatives, and no range.
	}
	for i, value := range a.Values {
		c := &Cell{Kernel: partial.Kernel, Values: maps.Clone(partial.Values), settings: maps.Clone(partial.settings), edges: slices.Clip(partial.edges)}
		c.Values[a.Name] = value
		if s != nil {
			c.settings[a.Name] = value
		} else if c.Kernel, err = c.Kernel.Bind(map[string]float64{a.Name: value}); err != nil {
			return fmt.Errorf("%s = %v: %w", a.Name, value, err)
		}
		if lowest, highest := i == 0, i == len(a.Values)-1; lowest != highest && !slices.Contains(limits, value) {
			c.edges = append(c.edges, Edge{a.Name, value, highest})
		}
		if err := l.fill(g, c, axes[1:]); err != nil {
			return err
		}
	}
	return nil
}
