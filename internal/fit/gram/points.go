package gram

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

// mostDirect is the most columns for which summing (a−b)² costs about as much as expanding it. That loses digits, which an SVM must then make up for in float64.
const mostDirect = 16

// points are a kernel and a set of rows, stored once for each selection and sum that the kernel needs.
type points struct {
	kernel *kernel.Kernel
	scalar *expr.Float
	level  simd.Level
	count  int
	views  []*view
	viewOf []int // for each of the scalar's variables
	// shortRuns has an engine in float64 take the products of dense rows in float32, a few at a time.
	shortRuns bool
}

// bound fills the widths that a kernel omits from the rows, and makes sure that it then has no parameter.
func bound(k *kernel.Kernel, x *data.Rows) (*kernel.Kernel, error) {
	k, err := k.For(x, nil)
	if err != nil {
		return nil, err
	}
	return k, lang.CheckBound(k)
}

func newPoints(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*points, error) {
	if x == nil || x.Len() == 0 {
		return nil, errNoRows
	}
	k, err := bound(k, x)
	if err != nil {
		return nil, err
	}
	groups, err := selection.Groups(k)
	if err != nil {
		return nil, err
	}
	p := &points{kernel: k, scalar: expr.FloatOf(k), level: instructions(ctx), count: x.Len()}
	for _, group := range groups {
		if err := p.addViews(ctx, group, x); err != nil {
			return nil, err
		}
	}
	if len(groups) == 0 {
		constant, err := newView(ctx, view{level: p.level, rows: x}, expr.T, false)
		p.views = []*view{constant}
		return p, err
	}
	for _, leaf := range p.scalar.Variables() {
		p.viewOf = append(p.viewOf, slices.IndexFunc(p.views, func(v *view) bool { return slices.Contains(v.leaves, leaf) }))
	}
	return p, nil
}

// addViews projects the rows for a group of variables. Those of the dot product then share one view.
func (p *points) addViews(ctx context.Context, group selection.Group, x *data.Rows) (err error) {
	base := view{projection: group.Projection, level: p.level, rows: x}
	if !group.IsIdentity() {
		if err := base.take(ctx, group.Bytes(x)); err != nil {
			return err
		}
		if base.rows, err = group.Rows(x); err != nil {
			return err
		}
	}
	sumOf := func(leaf expr.Node) expr.Op {
		if op := leaf.Op(); op > expr.Theta || op == expr.R && base.rows.Columns() <= mostDirect {
			return op
		}
		return expr.T
	}
	for rest := slices.Clone(group.Leaves); len(rest) > 0; {
		sum := sumOf(rest[0])
		base.leaves = slices.DeleteFunc(slices.Clone(rest), func(leaf expr.Node) bool { return sumOf(leaf) != sum })
		rest = slices.DeleteFunc(rest, func(leaf expr.Node) bool { return sumOf(leaf) == sum })
		var buffer []float64
		for i := 0; i < x.Len() && sum > expr.Manhattan; i++ {
			if err := checkRow(base.leaves[0], group.Projection, base.rows.RowIn(&buffer, i), i); err != nil {
				return err
			}
		}
		v, err := newView(ctx, base, sum, p.mayCentre(base.leaves))
		if err != nil {
			return err
		}
		p.views = append(p.views, v)
	}
	return nil
}

// mayCentre reports whether moving the origin helps a distance and harms nothing.
// The cosine of short rows needs their dot product to its own relative accuracy, which centring spoils.
func (p *points) mayCentre(leaves []expr.Node) bool {
	has := func(op expr.Op) bool {
		return slices.ContainsFunc(leaves, func(leaf expr.Node) bool { return leaf.Op() == op })
	}
	isCosine := func(n expr.Node) bool { return n.IsCosine() && slices.Contains(leaves, n.A()) }
	return has(expr.Manhattan) || has(expr.R) && !has(expr.Theta) && !(has(expr.S) && slices.ContainsFunc(expr.Nodes(expr.Of(p.kernel)), isCosine))
}

// inGeneral returns the same rows in codings that take any others.
func (p points) inGeneral(ctx context.Context) (general *points, err error) {
	p.views = slices.Clone(p.views)
	for i, v := range p.views {
		if v.storage == narrowStorage {
			if p.views[i], err = v.in(ctx, v.general); err != nil {
				return nil, err
			}
		}
	}
	return &p, nil
}

func (p *points) hasSparse() bool {
	return slices.ContainsFunc(p.views, func(v *view) bool { return v.storage == sparseStorage })
}

// at evaluates the kernel from the variables of each view.
func (p *points) at(point func(view int) expr.Point) float64 {
	return p.scalar.AtEach(func(variable int) expr.Point { return point(p.viewOf[variable]) })
}

// A pair lays two rows side by side, whatever their storage. It serves one goroutine.
type pair struct{ x, y []float64 }

// align returns the values of two rows in the columns that either has.
func (p *pair) align(a, b data.Row) (x, y []float64) {
	if a.Index == nil && b.Index == nil && len(a.Value) == len(b.Value) {
		return a.Value, b.Value
	}
	p.x, p.y = p.x[:0], p.y[:0]
	for i, j := 0, 0; i < len(a.Value) || j < len(b.Value); {
		takeA := j == len(b.Value) || i < len(a.Value) && a.Column(i) <= b.Column(j)
		takeB := i == len(a.Value) || j < len(b.Value) && b.Column(j) <= a.Column(i)
		var u, v float64
		if takeA {
			u, i = a.Value[i], i+1
		}
		if takeB {
			v, j = b.Value[j], j+1
		}
		p.x, p.y = append(p.x, u), append(p.y, v)
	}
	return p.x, p.y
}
