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
	sketchBand = 384 // rows of a sketch that are formed at once
	// deviationShare shrinks the random part of a sketch, whose noise costs more steps than its bias does.
	deviationShare = 0.4
	blockBytes     = 400 << 10 // of kernel values that stay in the second cache
	// shards are the pieces in which the rows' products are summed, on any number of threads.
	shards = 32
)

// A design is the matrix of kernel values between a sketch's rows and its points, which is never stored.
// An overflow in it spoils the factor or the residual, and so does not go unnoticed.
type design[T linalg.Float] struct {
	rows   *data.Rows
	points *gram.Basis[T]
	blocks sync.Pool
}

func newDesign[T linalg.Float](ctx context.Context, s *sketch) (d *design[T], err error) {
	d = &design[T]{rows: s.Rows}
	d.blocks.New = func() any { return new(linalg.Matrix[T]) }
	d.points, err = gram.NewBasis[T](ctx, s.features.Kernel(), s.features.Points())
	return d, err
}

// eachBlock hands over the rows from to to, a few at a time. If order is not nil, from and to count along it.
func (d *design[T]) eachBlock(ctx context.Context, order []int, from, to int, use func(block linalg.Matrix[T], top int)) error {
	block := d.blocks.Get().(*linalg.Matrix[T])
	defer d.blocks.Put(block)
	rows, first, height := d.rows, 0, simd.RoundUp(1+blockBytes/(d.points.Len()*simd.Size[T]()), simd.TileRows)
	if order != nil {
		rows, first = rows.Select(order[from:to]), from
	}
	for top := from; top < to; top += height {
		block.Resize(min(height, to-top), d.points.Len())
		if err := d.points.Block(ctx, block.Data, block.Stride, rows.Slice(top-first, top-first+block.Rows)); err != nil {
			return err
		}
		use(*block, top)
	}
	return nil
}

// cells returns for each row the point that is nearest in the kernel's space, as far as float32 tells.
func (s *sketch) cells(ctx context.Context) ([]int, error) {
	d, err := newDesign[float32](ctx, s)
	if err != nil {
		return nil, err
	}
	cells, scan, offsets := make([]int, s.Rows.Len()), simd.For[float32](simd.Best()), make([]float32, d.points.Len())
	for j, length := range kernelmatrix.Diagonal(s.features.Kernel(), s.features.Points()) {
		offsets[j] = float32(-length / 2)
	}
	return cells, parallel.Ranges(ctx, len(cells), sketchBand, func(from, to int) error {
		return d.eachBlock(ctx, nil, from, to, func(block linalg.Matrix[float32], top int) {
			block.AddOuter(make([]float32, block.Rows), offsets)
			for i, closeness := range block.Vectors() {
				for j := 0; j < len(closeness); j += 1 + scan.FirstOutside(closeness[j+1:], float32(math.Inf(-1)), closeness[j]) {
					cells[top+i] = j
				}
			}
		})
	})
}

// gather puts each row in the cell of its nearest point. The sketch has the mean of each cell, which is most
// of the scatter, and sums of the rows' deviations from those means with random signs, which estimate the rest.
// It leaves the sketch's scatter in the solver's factor, and returns the right sides of the normal equations.
func (s *sketch) gather(ctx context.Context) (sides [][]float64, err error) {
	const taskCells = 128
	cells, err := s.cells(ctx)
	if err == nil {
		s.design, err = newDesign[float64](ctx, s)
	}
	if err != nil {
		return nil, err
	}
	m := s.features.Len()
	order, weights, means := kernelmatrix.Span(0, len(cells)), make([]float64, m), linalg.NewMatrix[float64](m, m)
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(cells[i], cells[j]) })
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
		return s.design.eachBlock(ctx, order, start(from), start(to), func(block linalg.Matrix[float64], top int) {
			for k, i := range order[top:][:block.Rows] {
				linalg.Axpy(means.Row(cells[i]), s.Weights[i]/weights[cells[i]], block.Row(k))
				for c, y := range s.Targets {
					linalg.Axpy(share[c], s.Weights[i]*y[i], block.Row(k))
				}
			}
		})
	})
	if err == nil {
		err = errors.Join(
			means.MulVecTransposed(ctx, [][]float64{s.mean}, 1/floats.Sum(weights), [][]float64{weights}),
			s.normal.Factor.Clear(ctx), s.addDeviations(ctx, cells, means),
		)
	}
	if err != nil {
		return nil, err
	}
	for _, share := range shares[1:] {
		for c := range share {
			floats.Add(shares[0][c], share[c])
		}
	}
	return shares[0], errors.Join(parallel.For(ctx, m, func(cell int) error {
		linalg.Axpy(means.Row(cell), -1, s.mean)
		floats.Scale(math.Sqrt(weights[cell]), means.Row(cell))
		return nil
	}), s.features.transform(ctx, means), s.normal.Factor.AddGram(ctx, means))
}

// addDeviations deals the rows at random to about as many sums as there are points, and adds the scatter of those.
func (s *sketch) addDeviations(ctx context.Context, cells []int, means linalg.Matrix[float64]) error {
	rng := rand.New(rand.NewPCG(s.seed, 2))
	order, signed := rng.Perm(len(cells)), make([]float64, len(cells))
	for i, w := range s.Weights {
		signed[i] = math.Copysign(math.Sqrt(deviationShare*w), rng.Float64()-0.5)
	}
	each := (len(cells) + means.Rows - 1) / means.Rows
	count := (len(cells) + each - 1) / each
	var sums linalg.Matrix[float64]
	for first := 0; first < count; first += sketchBand {
		sums.Resize(min(sketchBand, count-first), means.Columns)
		err := parallel.Ranges(ctx, sums.Rows, 24, func(from, to int) error {
			sums.Band(from, to).Clear()
			return s.design.eachBlock(ctx, order, (first+from)*each, min(len(cells), (first+to)*each), func(block linalg.Matrix[float64], top int) {
				for k, i := range order[top:][:block.Rows] {
					sum := sums.Row((top+k)/each - first)
					linalg.Axpy(sum, signed[i], block.Row(k))
					linalg.Axpy(sum, -signed[i], means.Row(cells[i]))
				}
			})
		})
		if err := errors.Join(err, s.features.transform(ctx, sums), s.normal.Factor.AddGram(ctx, sums)); err != nil {
			return err
		}
	}
	return nil
}
