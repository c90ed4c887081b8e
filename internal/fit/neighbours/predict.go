package neighbours

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// MaxNearest bounds the nearest points that a row is conditioned on.
	MaxNearest = 500
	// Besides these it takes the nearest of two thinner samples, which reach across gaps in the data.
	thinSamples, thinning, thinCount = 2, 16, 20
)

// A Predictor conditions each new row on some points near it, and on no other new row. It is safe for concurrent use.
type Predictor struct {
	*covariance
	metric *metric
	points *data.Rows
	trees  []*tree // of all the points, and of each thinner sample

	// Noise is that of each point, and Nearest how many of the nearest are taken. A copy may change both.
	Noise   []float64
	Nearest int
}

// NewPredictor debits and returns the predictor on distinct points in random order.
// The scales are those of an earlier predictor on the same points, or nil.
func NewPredictor(ctx context.Context, k *kernel.Kernel, points *data.Rows, scales []float64) (*Predictor, error) {
	c, m, err := measure(ctx, k, points, scales)
	if err != nil {
		return nil, err
	}
	p := &Predictor{covariance: c, metric: m, points: points}
	for rows := points.Len(); rows > 0 && len(p.trees) <= thinSamples; rows /= thinning {
		t, err := m.tree(ctx, rows)
		if err != nil {
			return nil, err
		}
		p.trees = append(p.trees, t)
	}
	m.coordinates = nil
	return p, nil
}

// Len returns the number of points.
func (p *Predictor) Len() int { return p.rows }

// Scales returns the factor of each selection in the distance.
func (p *Predictor) Scales() []float64 { return p.metric.scales }

// A query is a block's working memory for new rows.
type query struct {
	buffers   []selection.Buffer
	projected []data.Row // for each lane and group
	given     [simd.Lanes][]float64
	needed    []int
	position  []float64
	found     []int32
	chosen    [simd.Lanes][]int32
}

// choose returns the points that a row at a position is conditioned on, without the point skip.
func (p *Predictor) choose(b *block, chosen []int32, size int, skip int32) []int32 {
	chosen = b.searches[0].nearest(chosen[:0], p.trees[0], b.position, min(size, p.Nearest), math.MaxInt32, skip)
	for i, t := range p.trees[1:] {
		// Those of this sample that were chosen are its nearest, since it is part of the samples before it.
		known := 0
		for _, id := range chosen {
			if int(id) < len(t.ids) {
				known++
			}
		}
		b.found = b.searches[1+i].nearest(b.found[:0], t, b.position, known+min(thinCount, size-len(chosen)), math.MaxInt32, skip)
		chosen = append(chosen, b.found[known:]...)
	}
	for len(chosen) < size {
		chosen = append(chosen, absent)
	}
	return chosen
}

// krige conditions the rows that a function gives for the first few lanes. It leaves each one's weights for its points
// in the block's whitening, and returns the variances. One is NaN if the kernel is no covariance there.
func (p *Predictor) krige(b *block, count int, row func(lane int) (_ data.Row, skip int32)) (variances [simd.Lanes]float64) {
	groups, size := len(p.groups), min(p.rows, p.Nearest+thinCount*(len(p.trees)-1))
	if b.buffers == nil {
		b.buffers, b.projected = make([]selection.Buffer, groups*simd.Lanes), make([]data.Row, groups*simd.Lanes)
		b.needed, b.position = make([]int, groups), make([]float64, p.metric.columns)
	}
	clear(b.needed)
	for lane := range count {
		x, skip := row(lane)
		own := b.projected[lane*groups:][:groups]
		for g, group := range p.groups {
			own[g] = group.Row(x, &b.buffers[lane*groups+g])
			if last := len(own[g].Value) - 1; last >= 0 {
				b.needed[g] = max(b.needed[g], own[g].Column(last)+1)
			}
		}
		p.metric.place(b.position, p.covariance, func(g int) data.Row { return own[g] })
		b.chosen[lane] = p.choose(b, b.chosen[lane], size, skip)
	}
	b.reset(size+1, b.needed)
	for lane := range simd.Lanes {
		from := min(lane, count-1)
		b.gather(lane, b.chosen[from])
		for g, own := range b.projected[from*groups:][:groups] {
			b.put(g, lane, size, own)
		}
	}
	b.evaluate()
	b.addNoise(p.Noise)
	routines.Cholesky(b.matrix, size)
	copy(b.whitening, b.matrix[simd.Triangle(size)*simd.Lanes:])
	variances = b.prior
	for at := range size {
		for lane, v := range simd.Entry(b.whitening, at) {
			variances[lane] -= v * v
		}
	}
	b.backward(b.whitening, size)
	return variances
}

// An InvalidError reports a row among whose neighbours the kernel is undefined or is no covariance.
type InvalidError struct {
	Kernel *kernel.Kernel
	Row    int // counted from 0
}

func (e *InvalidError) Error() string {
	return fmt.Sprintf("row %d: kernel %s has no finite value or is no covariance on the nearest training rows", e.Row+1, e.Kernel)
}

// each conditions scaled rows, and calls use with a row's variance and its lane of a block.
// If leftOut is not nil, it has a point for each row that is left out of the row's set.
func (p *Predictor) each(ctx context.Context, x *data.Rows, leftOut []int, use func(i int, variance float64, b *block, lane int)) error {
	rows, err := p.byPlace(ctx, x)
	if err != nil {
		return err
	}
	invalid := make([]bool, len(rows))
	err = parallel.Ranges(ctx, len(rows), simd.Lanes*max(1, min(512/p.Nearest, len(rows)/64)), func(from, to int) error {
		b := p.blocks.Get().(*block)
		defer p.blocks.Put(b)
		for some := range slices.Chunk(rows[from:to], simd.Lanes) {
			variances := p.krige(b, len(some), func(lane int) (data.Row, int32) {
				if leftOut != nil {
					return x.RowIn(&b.given[lane], some[lane]), int32(leftOut[some[lane]])
				}
				return x.RowIn(&b.given[lane], some[lane]), absent
			})
			for lane, i := range some {
				invalid[i] = !(math.Abs(variances[lane]) <= math.MaxFloat64)
				use(i, max(0, variances[lane]), b, lane)
			}
		}
		return nil
	})
	if first := slices.Index(invalid, true); first >= 0 && err == nil {
		return &InvalidError{p.kernel, first}
	}
	return err
}

// byPlace lists scaled rows so that near ones come together, as they then find their neighbours in the processor's cache.
func (p *Predictor) byPlace(ctx context.Context, x *data.Rows) ([]int, error) {
	rows, cells, coarse := make([]int, x.Len()), make([]uint64, x.Len()), p.trees[min(1, len(p.trees)-1)]
	err := parallel.Ranges(ctx, len(rows), 1024, func(from, to int) error {
		var widened []float64
		var buffer selection.Buffer
		s := search{tree: coarse, query: make([]float64, p.metric.columns)}
		for i := from; i < to; i++ {
			row := x.RowIn(&widened, i)
			p.metric.place(s.query, p.covariance, func(g int) data.Row { return p.groups[g].Row(row, &buffer) })
			rows[i], cells[i] = i, uint64(s.leaf())
		}
		return nil
	})
	order.By(rows, func(i *int) uint64 { return cells[*i] })
	return rows, err
}

// Predict sets means[i*len(values)+c] to the conditional mean of row i, given the points' values[c].
// If variances is not nil, it gets the conditional variance of the function at each row.
func (p *Predictor) Predict(ctx context.Context, means, variances []float64, x *data.Rows, values [][]float64) error {
	return p.predict(ctx, means, variances, x, values, nil)
}

// LeaveOut is [Predictor.Predict] for some of the points, each given the others.
func (p *Predictor) LeaveOut(ctx context.Context, rows []int, values [][]float64) (means, variances []float64, err error) {
	means, variances = make([]float64, len(rows)*len(values)), make([]float64, len(rows))
	return means, variances, p.predict(ctx, means, variances, p.points.Select(rows), values, rows)
}

func (p *Predictor) predict(ctx context.Context, means, variances []float64, x *data.Rows, values [][]float64, leftOut []int) error {
	return p.each(ctx, x, leftOut, func(i int, variance float64, b *block, lane int) {
		for c, v := range values {
			means[i*len(values)+c] = b.combine(lane, b.whitening, v)
		}
		if variances != nil {
			variances[i] = variance
		}
	})
}

// PredictRow gives the means of one row, on the caller's thread and without allocating.
func (p *Predictor) PredictRow(means []float64, row data.Row, values [][]float64) error {
	b := p.blocks.Get().(*block)
	defer p.blocks.Put(b)
	if variances := p.krige(b, 1, func(int) (data.Row, int32) { return row, absent }); !(math.Abs(variances[0]) <= math.MaxFloat64) {
		return &InvalidError{p.kernel, 0}
	}
	for c, v := range values {
		means[c] = b.combine(0, b.whitening, v)
	}
	return nil
}

// Covariance returns the covariance of the predictions' errors between scaled rows, one row after another.
// Each error is the function less a weighted sum of observations, so the matrix is positive semidefinite.
func (p *Predictor) Covariance(ctx context.Context, x *data.Rows) ([]float64, error) {
	n := x.Len()
	members, weights := make([][]int, n), make([][]float64, n)
	err := p.each(ctx, x, nil, func(i int, _ float64, b *block, lane int) {
		for at, id := range b.ids[lane] {
			if id != absent {
				members[i], weights[i] = append(members[i], int(id)), append(weights[i], -b.whitening[at*simd.Lanes+lane])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	used := slices.Compact(slices.Sorted(slices.Values(slices.Concat(members...))))
	for i, own := range members {
		for at, id := range own {
			own[at], _ = slices.BinarySearch(used, id)
		}
		members[i], weights[i] = append(own, len(used)+i), append(weights[i], 1)
	}
	matrix, err := gram.New(ctx, p.kernel, data.Concat(p.points.Select(used), x))
	if err != nil {
		return nil, err
	}
	c := linalg.NewMatrix[float64](n, n)
	return c.Data, parallel.For(ctx, n, func(i int) error {
		image := make([]float64, matrix.Len())
		err := matrix.Multiply(ctx, gram.Double, image, nil, members[i], weights[i])
		for at, id := range members[i][:len(members[i])-1] {
			image[id] += weights[i][at] * p.Noise[used[id]]
		}
		for j := range i + 1 {
			for at, id := range members[j] {
				c.Row(i)[j] += weights[j][at] * image[id]
			}
			c.Row(j)[i] = c.Row(i)[j]
		}
		return err
	})
}
