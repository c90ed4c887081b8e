package neighbours

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A metric measures nearness as the kernel does. It is Euclidean on the coordinates that the formula's variables
// see, with those of each selection stretched so that the kernel falls alike along all of them.
type metric struct {
	scales      []float64 // of each group
	columns     int
	coordinates []float64 // of each row
	whole       *tree     // of all the rows, if one is at hand
}

// newMetric debits the coordinates. It finds the scales if they are nil.
func newMetric(ctx context.Context, c *covariance, scales []float64) (*metric, error) {
	if scales == nil {
		scales = c.scales()
	}
	if len(scales) != len(c.groups) {
		return nil, fmt.Errorf("there are %d scales for %d selections", len(scales), len(c.groups))
	}
	m := &metric{scales: scales}
	for _, g := range c.groups {
		m.columns += g.rows.Columns()
	}
	if err := resource.Take(ctx, job(c.rows), 8*int64(c.rows)*int64(m.columns)); err != nil {
		return nil, err
	}
	m.coordinates = make([]float64, c.rows*m.columns)
	return m, parallel.Ranges(ctx, c.rows, 1<<14, func(from, to int) error {
		var widened []float64
		for i := from; i < to; i++ {
			m.place(m.row(i), c, func(g int) data.Row { return c.groups[g].rows.RowIn(&widened, i) })
		}
		return nil
	})
}

func (m *metric) row(i int) []float64 { return m.coordinates[i*m.columns:][:m.columns] }

// place sets dst to the coordinates of a row. A column that training never saw is equally far from every row.
func (m *metric) place(dst []float64, c *covariance, projected func(group int) data.Row) {
	const farthest = 1e150 // keeps squares finite
	clear(dst)
	for g, scale := range m.scales {
		row, width := projected(g), c.groups[g].rows.Columns()
		for at, v := range row.Value {
			if j := row.Column(at); j < width {
				dst[j] = max(-farthest, min(farthest, scale*v))
			}
		}
		dst = dst[width:]
	}
}

// tree debits and builds the tree of the first rows.
func (m *metric) tree(ctx context.Context, rows int) (*tree, error) {
	if m.whole != nil && len(m.whole.ids) == rows {
		return m.whole, nil
	}
	if err := resource.Take(ctx, job(rows), treeBytes(rows, m.columns)); err != nil {
		return nil, err
	}
	return newTree(ctx, m.coordinates, rows, m.columns)
}

// scales returns for each group the reciprocal of the step along it that moves a row as far, in the kernel's space,
// as its neighbours lie. The rows are in random order.
func (c *covariance) scales() []float64 {
	const probes, mostRows, steps = 16, 1 << 14, 64
	n := min(c.rows, mostRows)
	if len(c.groups) == 1 { // Its scale only keeps the distances within range.
		n = min(n, probes*probes)
	}
	squares, reaches, scales := make([][]float64, len(c.groups)), make([]float64, len(c.groups)), make([]float64, len(c.groups))
	for g, group := range c.groups {
		squares[g] = squaredDistances(group.rows, min(probes, n), n)
		reaches[g] = max(math.Sqrt(slices.Max(squares[g])), 0x1p-500)
		scales[g] = 1 / reaches[g]
	}
	if len(c.groups) < 2 {
		return scales
	}
	// Each group's steps grow by √2 up to its reach. The distances that they give are also the ones to try.
	step := func(g, i int) float64 { return reaches[g] * math.Pow(2, float64(i+1-steps)/2) }
	moves := make([][]float64, len(c.groups))
	for g := range moves {
		for i := range steps {
			moves[g] = append(moves[g], c.move(g, step(g, i)))
		}
	}
	setScales := func(move float64) {
		for g, own := range moves {
			if i := slices.IndexFunc(own, func(v float64) bool { return v >= move }); i >= 0 {
				scales[g] = 1 / step(g, i)
			} else {
				scales[g] = slices.Max(own) / move / reaches[g]
			}
		}
	}
	tried := slices.Sorted(slices.Values(slices.Concat(moves...)))
	wanted := min(probes, n) * (1 + max(3, Earlier*n/c.rows))
	least := sort.Search(len(tried)-1, func(i int) bool {
		setScales(tried[i])
		inside := 0
		for pair := range squares[0] {
			sum := 0.0
			for g, scale := range scales {
				sum += scale * (scale * squares[g][pair])
			}
			if sum <= 1 {
				inside++
			}
		}
		return inside >= wanted
	})
	setScales(tried[least])
	return scales
}

// squaredDistances returns those from each of the first few rows to each of the first n.
func squaredDistances(x *data.Rows, few, n int) []float64 {
	var widened []float64
	dense := func(v []float64, i int) {
		row := x.RowIn(&widened, i)
		clear(v)
		for at, value := range row.Value {
			v[row.Column(at)] = value
		}
	}
	squares, probes, v := make([]float64, 0, few*n), linalg.Vectors(few, x.Columns()), make([]float64, x.Columns())
	for i, probe := range probes {
		dense(probe, i)
	}
	for i := range n {
		dense(v, i)
		for _, probe := range probes {
			sum := 0.0
			for j, value := range v {
				sum += (value - probe[j]) * (value - probe[j])
			}
			squares = append(squares, min(sum, math.MaxFloat64))
		}
	}
	return squares
}

// move returns the mean of k(x, x) + k(y, y) − 2k(x, y), where y is one of a few rows x after a step in one group's coordinates.
func (c *covariance) move(g int, step float64) (mean float64) {
	b := c.blocks.Get().(*block)
	defer c.blocks.Put(b)
	b.reset(2, nil)
	for lane := range simd.Lanes {
		b.gather(lane, []int32{int32(lane % c.rows), int32(lane % c.rows)})
	}
	floats.AddConst(step/math.Sqrt(float64(b.widths[g])), b.x[g][b.widths[g]*simd.Lanes:])
	b.evaluate()
	for lane, across := range simd.Entry(b.matrix, 1) {
		mean += (simd.Entry(b.matrix, 0)[lane] + simd.Entry(b.matrix, 2)[lane] - 2*across) / simd.Lanes
	}
	if !(mean <= math.MaxFloat64) {
		return math.MaxFloat64
	}
	return max(mean, 0x1p-500)
}
