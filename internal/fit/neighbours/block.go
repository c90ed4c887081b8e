package neighbours

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// jitter is the share by which each diagonal entry is raised. It is far above the rounding of a small factorisation.
const jitter = 1e-12

// absent fills a set that has too few rows.
const absent = -1

var (
	level    = simd.Best()
	routines = simd.LanesFor(level)
)

// A covariance is a kernel on some rows, ready for the matrices of small sets of them.
type covariance struct {
	kernel  *kernel.Kernel
	program *vector.Program[float64]
	scalar  *expr.Float
	groups  []group
	groupOf map[expr.Node]int
	single  map[expr.Node]*expr.Float // for the inputs that no routine computes
	rows    int
	blocks  sync.Pool
}

// A group is the rows as some of the formula's variables see them.
type group struct {
	*selection.Projection
	rows *data.Rows
	flat []float64 // the rows one after another, if they are so short that looking one up would take longer than copying it
}

// mostFlat is the most columns of such rows.
const mostFlat = 8

func newGroup(ctx context.Context, p *selection.Projection, x *data.Rows) (g group, err error) {
	bytes := p.Bytes(x)
	if p.Columns() <= mostFlat {
		bytes += 8 * int64(x.Len()) * int64(p.Columns())
	}
	if err := resource.Take(ctx, job(x.Len()), bytes); err != nil {
		return g, err
	}
	g.Projection = p
	if g.rows, err = p.Rows(x); err != nil || g.rows.IsSparse() || g.rows.Columns() > mostFlat {
		return g, err
	}
	var buffer []float64
	g.flat = make([]float64, 0, x.Len()*g.rows.Columns())
	for i := range x.Len() {
		g.flat = append(g.flat, g.rows.RowIn(&buffer, i).Value...)
	}
	return g, nil
}

// newCovariance debits the projections of the rows x.
func newCovariance(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*covariance, error) {
	groups, err := selection.Groups(k)
	if err != nil {
		return nil, err
	}
	if expr.Of(k).Op() == expr.Precomputed {
		return nil, errors.New("a precomputed kernel has no coordinates in which to seek neighbours")
	}
	c := &covariance{
		kernel: k, program: vector.Compile(simd.For[float64](level), expr.Of(k)), scalar: expr.NewFloat(expr.Of(k)),
		groupOf: map[expr.Node]int{}, single: map[expr.Node]*expr.Float{}, rows: x.Len(),
	}
	c.blocks.New = func() any { return &block{covariance: c} }
	for i, g := range groups {
		projected, err := newGroup(ctx, g.Projection, x)
		if err != nil {
			return nil, err
		}
		c.groups = append(c.groups, projected)
		for _, leaf := range g.Leaves {
			c.groupOf[leaf] = i
			// The program may read another variable of the same coordinates in its place.
			for _, op := range []expr.Op{expr.R, expr.T, expr.S} {
				if other := expr.Variable(op, leaf.Selection()); leaf.Op() != expr.Chi2 && leaf.Op() != expr.Overlap {
					c.groupOf[other] = i
				}
			}
			c.single[leaf] = expr.NewFloat(leaf)
		}
	}
	return c, nil
}

func job(rows int) string { return fmt.Sprintf("conditioning %d rows on their neighbours", rows) }

// Columns returns how many coordinates of rows with some columns the variables of a kernel see, in all.
func Columns(k *kernel.Kernel, all int) (columns int) {
	if expr.Of(k).Op() == expr.Precomputed {
		return math.MaxInt
	}
	groups, _ := selection.Groups(k) // An error is found again when the kernel is used.
	for _, g := range groups {
		if g.IsIdentity() {
			columns += all
		} else {
			columns += g.Columns()
		}
	}
	return columns
}

// A block is the kernel matrices of simd.Lanes sets of rows. The last row of each is conditioned on the others.
type block struct {
	*covariance
	size   int
	ids    [simd.Lanes][]int32
	widths []int
	x      [][]float64 // the coordinates of each group
	slots  [][]float64
	matrix []float64 // and then its factor, with room for one more row
	finite bool      // the vector program gave every value
	// whitening is the last row of the inverse factor: (−C⁻¹c, 1)/σ for the others' covariance C, theirs c
	// with the last row, and its conditional deviation σ.
	whitening []float64
	prior     [simd.Lanes]float64 // the kernel at the last row with itself

	widened  []float64
	pair     [][2][]float64
	searches [1 + thinSamples]search // one for each tree of a predictor
	query
}

// reset prepares for sets of a size, in which a group has at least its rows' columns and any width that is given.
func (b *block) reset(size int, widths []int) {
	if b.slots == nil {
		n := len(b.groups)
		b.slots, b.widths, b.x, b.pair = make([][]float64, b.program.Slots()), make([]int, n), make([][]float64, n), make([][2][]float64, n)
	}
	b.size, b.whitening = size, simd.Resize(b.whitening, size*simd.Lanes)
	for i := range b.slots {
		b.slots[i] = simd.Resize(b.slots[i], simd.RoundUp(simd.Triangle(size+1+simd.LanePadding)*simd.Lanes, simd.Block))
	}
	for i, g := range b.groups {
		b.widths[i] = g.rows.Columns()
		if widths != nil {
			b.widths[i] = max(b.widths[i], widths[i])
		}
		b.x[i] = simd.Resize(b.x[i], size*b.widths[i]*simd.Lanes)
		clear(b.x[i])
	}
}

// put sets a row of one lane in a group's coordinates.
func (b *block) put(g, lane, at int, row data.Row) {
	x := b.x[g][at*b.widths[g]*simd.Lanes:]
	for j, v := range row.Value {
		if row.Index != nil {
			j = int(row.Index[j])
		}
		x[j*simd.Lanes+lane] = v
	}
}

// gather gives a lane a set of rows. Where one is absent stands the set's first, or else row 0.
func (b *block) gather(lane int, ids []int32) {
	b.ids[lane] = ids
	for g := range b.groups {
		group, x, stride := &b.groups[g], b.x[g][lane:], b.widths[g]*simd.Lanes
		columns := group.rows.Columns()
		for at, id := range ids {
			if id == absent {
				id = max(0, ids[0])
			}
			if group.flat == nil {
				b.put(g, lane, at, group.rows.RowIn(&b.widened, int(id)))
				continue
			}
			for j, v := range group.flat[int(id)*columns:][:columns] {
				x[at*stride+j*simd.Lanes] = v
			}
		}
	}
}

// evaluate sets the matrix to the kernel's values, which are NaN or infinite where it has none.
func (b *block) evaluate() {
	n := simd.Triangle(b.size) * simd.Lanes
	padded := simd.RoundUp(n, simd.Block)
	for _, input := range b.program.Inputs() {
		b.fill(b.slots[input.Slot][:n], input.Leaf)
		clear(b.slots[input.Slot][n:padded])
	}
	b.program.Run(b.slots, padded)
	b.matrix = b.program.Result(b.slots, 0)
	scan := simd.For[float64](level)
	b.finite = true
	for at := 0; ; at++ {
		at += scan.FirstOutside(b.matrix[at:n], -math.MaxFloat64, math.MaxFloat64)
		if at == n {
			break
		}
		b.matrix[at], b.finite = b.scalarAt(b.scalar, at), false
	}
	clear(b.matrix[n:])
}

// fill sets an input of the program.
func (b *block) fill(dst []float64, leaf expr.Node) {
	variable := leaf
	if leaf.IsCosine() {
		variable = leaf.A()
	}
	g := b.groupOf[variable]
	x, width := b.x[g], b.widths[g]
	switch variable.Op() {
	case expr.R:
		routines.Squares(dst, x, b.size, width)
	case expr.Manhattan:
		routines.Sizes(dst, x, b.size, width)
	case expr.Same:
		routines.Sizes(dst, x, b.size, width)
		for i, distance := range dst {
			dst[i] = 0
			if distance == 0 {
				dst[i] = 1
			}
		}
	case expr.T, expr.S:
		routines.Products(dst, x, b.size, width)
		if leaf.Op() != expr.T {
			b.normalise(dst, leaf.IsCosine())
		}
	default:
		for at := range dst {
			dst[at] = b.scalarAt(b.single[leaf], at)
		}
	}
}

// normalise turns dot products into the products of the lengths, or into cosines as [expr.Between] defines them.
func (b *block) normalise(products []float64, cosine bool) {
	lengths := b.whitening
	for i := range b.size {
		for lane, square := range simd.Entry(products, simd.Triangle(i)+i) {
			lengths[i*simd.Lanes+lane] = math.Sqrt(square)
		}
		for j := range i + 1 {
			entry, u, v := simd.Entry(products, simd.Triangle(i)+j), simd.Entry(lengths, i), simd.Entry(lengths, j)
			for lane, t := range entry {
				switch s := u[lane] * v[lane]; {
				case !cosine:
					entry[lane] = s
				case i == j || u[lane]+v[lane] == 0:
					entry[lane] = 1
				case s > 0:
					entry[lane] = max(-1, min(1, t/s))
				}
			}
		}
	}
}

// scalarAt evaluates a formula at one place of the matrix.
func (b *block) scalarAt(f *expr.Float, at int) float64 {
	entry, lane := at/simd.Lanes, at%simd.Lanes
	i := int((math.Sqrt(float64(8*entry+1)) - 1) / 2)
	for g, width := range b.widths {
		for side, row := range [2]int{i, entry - simd.Triangle(i)} {
			v := b.pair[g][side][:0]
			for j := range width {
				v = append(v, b.x[g][(row*width+j)*simd.Lanes+lane])
			}
			b.pair[g][side] = v
		}
	}
	return f.Across(func(leaf expr.Node) (x, y []float64) {
		pair := &b.pair[b.groupOf[leaf]]
		return pair[0], pair[1]
	})
}

// addNoise raises the diagonal by each row's noise, and drops the rows that are absent.
// A last row that is not among a lane's numbers is a new one.
func (b *block) addNoise(noise []float64) {
	b.prior = *simd.Entry(b.matrix, simd.Triangle(b.size)-1)
	for lane := range simd.Lanes {
		matrix, place := b.matrix, lane
		for at, id := range b.ids[lane] {
			if id == absent {
				matrix[place] = math.Inf(1)
			} else {
				matrix[place] += jitter*math.Abs(matrix[place]) + noise[id] + 0x1p-1000
			}
			place += (at + 2) * simd.Lanes
		}
		if len(b.ids[lane]) < b.size {
			matrix[place] = 0
		}
	}
}

// spare returns the row after the last, which [block.factor] can take along.
func (b *block) spare() []float64 {
	return b.matrix[simd.Triangle(b.size)*simd.Lanes:][:b.size*simd.Lanes]
}

// factor replaces the matrix by its Cholesky factor L and the spare row v by L⁻¹v, and finds the whitening.
func (b *block) factor() {
	routines.Cholesky(b.matrix, b.size)
	clear(b.whitening)
	floats.AddConst(1, simd.Entry(b.whitening, b.size-1)[:])
	b.backward(b.whitening, b.size)
}

// backward replaces x by L⁻ᵀx, for the first rows of the factor.
func (b *block) backward(x []float64, rows int) {
	routines.Backward(x, b.matrix[:simd.Triangle(rows)*simd.Lanes], rows)
}

// combine returns the sum of a lane's weights times the values of its rows.
func (b *block) combine(lane int, weights, values []float64) (sum float64) {
	for at, id := range b.ids[lane] {
		if id != absent {
			sum += weights[at*simd.Lanes+lane] * values[id]
		}
	}
	return sum
}
