package solve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const (
	sketchBand = 384       // rows of a sketch that are formed at once
	blockBytes = 400 << 10 // of kernel values that stay in the second cache
	// shards are the pieces in which the rows' products are summed, on any number of threads.
	shards = 32
)

// A design is the matrix of kernel values between a sketch's rows and its points.
// An overflow in it spoils the factor or the residual, and so does not go unnoticed.
type design struct {
	rows    *data.Rows
	points  *gram.Basis[float64]
	rounded *linalg.Fixed // or nil, if the values are always computed
	blocks  sync.Pool
}

// A band is some rows of a design.
type band interface {
	AddProducts(dst, x [][]float64)
	AddTransposedProducts(dst [][]float64, alpha float64, x [][]float64)
}

// eachComputed hands over some rows of the design, a few at a time, with where they start among those.
func (d *design) eachComputed(ctx context.Context, rows *data.Rows, use func(block linalg.Matrix[float64], top int)) error {
	block := d.blocks.Get().(*linalg.Matrix[float64])
	defer d.blocks.Put(block)
	height := simd.RoundUp(1+blockBytes/(8*d.points.Len()), simd.TileRows)
	for top := 0; top < rows.Len(); top += height {
		block.Resize(min(height, rows.Len()-top), d.points.Len())
		if err := d.points.Block(ctx, block.Data, block.Stride, rows.Slice(top, top+block.Rows)); err != nil {
			return err
		}
		use(*block, top)
	}
	return nil
}

// eachBand hands over the rows from to to, rounded or as they are.
func (d *design) eachBand(ctx context.Context, rounded bool, from, to int, use func(b band, top, bottom int)) error {
	if !rounded {
		return d.eachComputed(ctx, d.rows.Slice(from, to), func(block linalg.Matrix[float64], top int) { use(block, from+top, from+top+block.Rows) })
	}
	for top := from; top < to; top += simd.TileRows {
		bottom := min(to, top+simd.TileRows)
		use(linalg.FixedBand{Fixed: d.rounded, Top: top, Bottom: bottom}, top, bottom)
	}
	return nil
}

// eachRow hands over the values of some rows, rounded if they are stored, with the place of each in the list.
func (d *design) eachRow(ctx context.Context, list []int, use func(values []float64, k int)) error {
	if len(list) == 0 {
		return nil
	}
	if d.rounded == nil {
		return d.eachComputed(ctx, d.rows.Select(list), func(block linalg.Matrix[float64], top int) {
			for k, values := range block.Vectors() {
				use(values, top+k)
			}
		})
	}
	var buffer linalg.Matrix[float64]
	for k, i := range list {
		use(d.rounded.Row(&buffer, i), k)
	}
	return nil
}

// survey returns for each row the point that is nearest in the kernel's space, and stores the design if there is room for that.
func (s *sketch) survey(ctx context.Context) ([]int, error) {
	cells, scan := make([]int, s.Rows.Len()), simd.For[float64](simd.Best())
	offsets := kernelmatrix.Diagonal(s.features.Kernel(), s.features.Points())
	floats.Scale(-0.5, offsets)
	varies := floats.Max(offsets) > floats.Min(offsets)
	return cells, parallel.Ranges(ctx, len(cells), sketchBand, func(from, to int) error {
		return s.design.eachComputed(ctx, s.Rows.Slice(from, to), func(block linalg.Matrix[float64], top int) {
			for i, closeness := range block.Vectors() {
				if s.design.rounded != nil {
					s.design.rounded.SetRow(from+top+i, closeness)
				}
				if varies {
					linalg.Axpy(closeness, 1, offsets)
				}
				for j := 0; j < len(closeness); j += 1 + scan.FirstOutside(closeness[j+1:], math.Inf(-1), closeness[j]) {
					cells[from+top+i] = j
				}
			}
		})
	})
}

// gather takes the rows in the cells of their nearest points. The sketch has the mean of each cell, which is most
// of the scatter, and sums of the rows' deviations from those means with random signs, which estimate the rest.
// It leaves the sketch's scatter in the solver's factor, and returns the right sides of the normal equations.
func (s *sketch) gather(ctx context.Context, cells []int) (sides [][]float64, err error) {
	const taskCells = 128
	m := s.features.Len()
	order, weights, means := kernelmatrix.Span(0, len(cells)), make([]float64, m), linalg.NewMatrix[float64](m, m)
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(cells[i]-cells[j], i-j) })
	for i, cell := range cells {
		weights[cell] += s.Weights[i]
	}
	start := func(cell int) int {
		at, _ := slices.BinarySearchFunc(order, cell, func(i, cell int) int { return cmp.Compare(cells[i], cell) })
		return at
	}
	shares := make([][][]float64, (m+taskCells-1)/taskCells)
	err = parallel.Ranges(ctx, m, taskCells, func(from, to int) error {
		share := linalg.Vectors(len(s.Targets), m)
		shares[from/taskCells] = share
		means.Band(from, to).Clear() // A fresh page that is first read is then faulted in a second time.
		own := order[start(from):start(to)]
		return s.design.eachRow(ctx, own, func(values []float64, k int) {
			i := own[k]
			linalg.Axpy(means.Row(cells[i]), s.Weights[i]/weights[cells[i]], values)
			for c, y := range s.Targets {
				linalg.Axpy(share[c], s.Weights[i]*y[i], values)
			}
		})
	})
	if err == nil && s.centred {
		err = means.MulVecTransposed(ctx, [][]float64{s.mean}, 1/floats.Sum(weights), [][]float64{weights})
	}
	if err := cmp.Or(err, s.normal.Factor.Clear(ctx)); err != nil {
		return nil, err
	}
	for _, share := range shares[1:] {
		for c := range share {
			floats.Add(shares[0][c], share[c])
		}
	}
	return shares[0], s.addSketch(ctx, cells, means, weights)
}

// sketchRows returns the rows of a sketch. Those beyond one for each point take the work of a few steps.
func sketchRows(rows, points int) int {
	return points + min(rows/2, 60*rows/points)
}

// addSketch adds the scatter of the sketch, whose first rows have the cells' means. The rows are dealt at random to
// sums of their deviations, which go to the last rows of the sketch, and so may share some with the means.
func (s *sketch) addSketch(ctx context.Context, cells []int, means linalg.Matrix[float64], weights []float64) error {
	n, m, rows := len(cells), means.Rows, sketchRows(len(cells), means.Rows)
	count := max(m, rows-m)
	// The sums are shrunk, as their noise costs more steps than their bias does.
	share := float64(count) / float64(count+2*m)
	rng := rand.New(rand.NewPCG(s.seed, 2))
	order, signed := rng.Perm(n), make([]float64, n)
	for i, w := range s.Weights {
		signed[i] = math.Copysign(math.Sqrt(share*w), rng.Float64()-0.5)
	}
	start := func(row int) int { return (max(0, row-rows+count)*n + count - 1) / count } // of its deviations in the order
	var part linalg.Matrix[float64]
	for first := 0; first < rows; first += sketchBand {
		part.Resize(min(sketchBand, rows-first), m)
		err := parallel.Ranges(ctx, part.Rows, 24, func(from, to int) error {
			part.Band(from, to).Clear()
			for cell := first + from; cell < min(m, first+to); cell++ {
				linalg.Axpy(part.Row(cell-first), math.Sqrt(weights[cell]), means.Row(cell))
				linalg.Axpy(part.Row(cell-first), -math.Sqrt(weights[cell]), s.mean)
			}
			top := start(first + from)
			return s.design.eachRow(ctx, order[top:start(first+to)], func(values []float64, k int) {
				i, sum := order[top+k], part.Row(rows-count+(top+k)*count/n-first)
				linalg.Axpy(sum, signed[i], values)
				linalg.Axpy(sum, -signed[i], means.Row(cells[i]))
			})
		})
		if err := errors.Join(err, s.features.transform(ctx, part), s.normal.Factor.AddGram(ctx, part)); err != nil {
			return err
		}
	}
	return nil
}
