package refute

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A point uses at most mostCoordinates of a range's columns, as many of those that no selection names, and mostColumns in all.
// The others stay zero.
const mostCoordinates, mostColumns = 16, 256

// Columns lays out the points for a formula on selections, when there are no rows to say what its columns are.
// A name is one coordinate, in the same unit wherever it occurs.
type Columns struct {
	Names []string // of a point's coordinates; nil if the formula names none

	coordinates []expr.Column // a name, one number, or Rest for a column that no selection names
	dim, named  int           // the columns in all, or 0 for any number, and those that selections name
	entries     map[expr.Selection][][]weight
	isRational  bool // every factor is
}

// A weight is the factor of one coordinate in an entry.
type weight struct {
	coordinate int
	exact      *big.Rat
	value      float64
}

// NewColumns lays out the points of dim columns, or of any number if that is 0.
func NewColumns(k expr.Node, dim int) (*Columns, error) {
	c := &Columns{dim: dim, entries: map[expr.Selection][][]weight{}, isRational: true}
	var ranges []expr.Column
	hasOthers, names, selections := false, map[string]bool{}, expr.Selections(k)
	for _, s := range selections {
		for _, term := range slices.Concat(s.Entries()...) {
			switch {
			case term.Rest || term.IsAll():
				hasOthers = true
			case term.Name != "":
				names[term.Name] = true
				c.add(expr.Column{Name: term.Name}, term.Name)
			default:
				ranges = append(ranges, term.Column)
			}
		}
	}
	c.named = len(names) + c.addRanges(ranges)
	if dim > 0 && c.named > dim {
		return nil, fmt.Errorf("the dimension is %d, but the formula names %d columns", dim, c.named)
	}
	for i := 0; hasOthers && i < mostCoordinates && (dim == 0 || c.named+i < dim); i++ {
		c.add(expr.Column{Rest: true, From: i}, fmt.Sprint("other ", i+1))
	}
	if c.named == 0 {
		c.Names = nil
	}
	for _, s := range selections {
		c.entries[s] = c.weigh(s)
	}
	return c, nil
}

func (c *Columns) add(column expr.Column, name string) {
	if len(c.coordinates) < mostColumns && !slices.Contains(c.coordinates, column) {
		c.coordinates, c.Names = append(c.coordinates, column), append(c.Names, name)
	}
}

// last returns the end of a range, with an open one cut at the dimension, or else after the columns that a point uses.
func (c *Columns) last(r expr.Column) int {
	switch {
	case r.To != expr.Last:
		return r.To
	case c.dim > 0:
		return max(r.From, c.dim)
	}
	return r.From + min(mostCoordinates-1, expr.Last-r.From)
}

// addRanges adds the first columns of each range, and returns how many columns the ranges hold together.
func (c *Columns) addRanges(ranges []expr.Column) (count int) {
	for _, r := range ranges {
		for i := 0; i < mostCoordinates && i <= c.last(r)-r.From; i++ {
			c.add(expr.Column{From: r.From + i, To: r.From + i}, strconv.Itoa(r.From+i))
		}
	}
	slices.SortFunc(ranges, func(a, b expr.Column) int { return a.From - b.From })
	end := -1
	for _, r := range ranges {
		count, end = count+max(0, c.last(r)-max(r.From-1, end)), max(end, c.last(r))
	}
	return count
}

// weigh returns the coordinates that a selection sees, each as a sum over those of a point.
func (c *Columns) weigh(s expr.Selection) (rows [][]weight) {
	for _, entry := range s.Entries() {
		var weights []weight
		for _, term := range entry {
			w := weight{value: term.Factor.Value()}
			if term.Factor.Op() == expr.Const {
				w.exact = term.Factor.Rat()
			}
			c.isRational = c.isRational && w.exact != nil
			for j, column := range c.coordinates {
				isNumbered := column.Name == "" && !column.Rest && term.Name == "" && !term.Rest && term.From <= column.From && column.From <= term.To
				if term.IsAll() || term.Rest && column.Rest || term.Name != "" && term.Name == column.Name || isNumbered {
					w.coordinate = j
					weights = append(weights, w)
				}
			}
		}
		if len(entry) > 1 {
			rows = append(rows, weights)
		} else {
			rows = slices.AppendSeq(rows, slices.Chunk(weights, 1))
		}
	}
	return rows
}

// Dim returns the number of coordinates that a variable sees, or 0 if that may be any.
func (c *Columns) Dim(leaf expr.Node) (dim int) {
	for _, entry := range leaf.Selection().Entries() {
		switch term := entry[0]; {
		case len(entry) > 1 || term.Name != "":
			dim++
		case c.dim == 0 && (term.Rest || term.To == expr.Last):
			return 0
		case term.IsAll():
			dim += c.dim
		case term.Rest:
			dim += max(1, c.dim-c.named)
		default:
			dim += min(c.last(term.Column)-term.From, math.MaxInt32/2) + 1
		}
		if dim > math.MaxInt32/2 {
			return 0
		}
	}
	return dim
}

// Sole reports whether a formula is one of t, r, s and theta on one selection whose entries are different columns,
// and whether those are all as they are, with no factor.
func (c *Columns) Sole(k expr.Node) (isSole, isUnscaled bool) {
	selections := expr.Selections(k)
	if len(selections) != 1 || !expr.Unselect(k).IsPlain() || !c.isRational ||
		len(c.entries[selections[0]]) != len(c.coordinates) || len(c.coordinates) == mostColumns {
		return false, false
	}
	isUnscaled = true
	for j, row := range c.entries[selections[0]] {
		if len(row) != 1 || row[0].coordinate != j || row[0].exact.Sign() == 0 {
			return false, false
		}
		isUnscaled = isUnscaled && row[0].exact.Cmp(big.NewRat(1, 1)) == 0
	}
	return true, isUnscaled
}

// view returns exact points as each variable sees them.
func (c *Columns) view(points [][]*big.Rat) View {
	return func(leaf expr.Node) [][]*big.Rat {
		seen := make([][]*big.Rat, len(points))
		for i, x := range points {
			for _, row := range c.entries[leaf.Selection()] {
				sum := new(big.Rat)
				for _, w := range row {
					sum.Add(sum, new(big.Rat).Mul(w.exact, x[w.coordinate]))
				}
				seen[i] = append(seen[i], sum)
			}
		}
		return seen
	}
}

func (c *Columns) project(dst []float64, s expr.Selection, x []float64) []float64 {
	for _, row := range c.entries[s] {
		sum := 0.0
		for _, w := range row {
			sum += w.value * x[w.coordinate]
		}
		dst = append(dst, sum)
	}
	return dst
}

// subspaces lists the sets of coordinates in which to move: those of each selection, some from each of two, and all.
func (c *Columns) subspaces(k expr.Node) (list [][]int) {
	const mostSelections = 12
	var own [][]int
	for _, s := range expr.Selections(k) {
		var coordinates []int
		for _, w := range slices.Concat(c.entries[s]...) {
			coordinates = append(coordinates, w.coordinate)
		}
		own = append(own, coordinates)
	}
	add := func(coordinates ...int) {
		var distinct []int
		for _, j := range coordinates {
			if !slices.Contains(distinct, j) && len(distinct) < mostCoordinates {
				distinct = append(distinct, j)
			}
		}
		if distinct != nil && !slices.ContainsFunc(list, func(other []int) bool { return slices.Equal(other, distinct) }) {
			list = append(list, distinct)
		}
	}
	for _, coordinates := range own {
		add(coordinates...)
	}
	own = own[:min(len(own), mostSelections)]
	for i, first := range own {
		for _, second := range own[:i] {
			apart := slices.DeleteFunc(slices.Clone(second), func(j int) bool { return slices.Contains(first, j) })
			add(slices.Concat(first[:min(1, len(first))], apart[:min(2, len(apart))], first)...)
		}
	}
	add(slices.Concat(own...)...)
	return list
}

// Across searches all of space for a fault of a formula on selections. It returns nil if it finds none.
func (s *Search) Across(c *Columns) *Fault {
	if !c.isRational {
		return nil
	}
	float, work := expr.NewFloat(s.k), floatWork(s.k)
	var u, v []float64
	k := func(x, y []float64) float64 {
		effort.Spend(s.ctx, work)
		return float.Across(func(leaf expr.Node) (_, _ []float64) {
			u, v = c.project(u[:0], leaf.Selection(), x), c.project(v[:0], leaf.Selection(), y)
			effort.Spend(s.ctx, 1+float64(len(u))/4)
			return u, v
		})
	}
	h, scales := spaceSearch{Search: s, float: k, view: c.view}, widths(k, len(c.coordinates))
	for _, sets := range []func(Space) iter.Seq[[][]float64]{
		Space.Small,
		func(space Space) iter.Seq[[][]float64] { return space.Large(2, true) },
		func(space Space) iter.Seq[[][]float64] { return space.Large(2, s.brief) },
	} {
		for _, axes := range c.subspaces(s.k) {
			fault := firstFault(s.ctx, func() *Fault {
				return h.among(func(yield func([][]float64) bool) {
					for points := range sets(Space{Dim: len(axes), Radius: math.Inf(1)}) {
						if !yield(placed(points, axes, scales, s.k.Uses(expr.Chi2, expr.Overlap))) {
							return
						}
					}
				})
			})
			if fault != nil {
				return fault
			}
		}
	}
	return nil
}

// widths returns, for each coordinate, about the step along it that changes the kernel by a tenth, or 1.
func widths(k Func, dim int) []float64 {
	scales, x := slices.Repeat([]float64{1}, dim), slices.Repeat([]float64{1}, dim)
	height := k(x, x)
	for j := range scales {
		y := slices.Clone(x)
		for step := 0x1p-24; step < 0x1p24; step *= 2 {
			y[j] = 1 + step
			if math.Abs(k(x, y)-height) > 0.1*math.Abs(height) {
				scales[j] = number.Round(2*step, 1)
				break
			}
		}
	}
	return scales
}

// placed puts points along some axes, each at its scale. The other coordinates are not zero, where a linear factor would vanish.
func placed(points [][]float64, axes []int, scales []float64, nonnegative bool) [][]float64 {
	least := 0.0
	for _, x := range points {
		if nonnegative {
			least = min(least, slices.Min(x))
		}
	}
	whole := make([][]float64, len(points))
	for i, x := range points {
		whole[i] = slices.Clone(scales)
		for _, axis := range axes {
			whole[i][axis] = 0
		}
		for j, v := range x {
			whole[i][axes[j]] = number.Round((v-least)*scales[axes[j]], 12)
		}
	}
	return whole
}
