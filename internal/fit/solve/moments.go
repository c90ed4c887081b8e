package solve

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Moments are the weighted mean and scatter, over some rows, of the vector that holds a basis's
// functions and then the targets. Every sum is taken about a nearby mean, so an offset costs no digits.
type Moments struct {
	Weight  float64
	Mean    []float64
	Scatter *linalg.Lower[float64] // Σ w(v − Mean)(v − Mean)ᵀ

	chunk linalg.Matrix[float64]
}

// NewMoments returns those of no rows, for vectors of a length.
func NewMoments(length int) *Moments {
	return &Moments{Mean: make([]float64, length), Scatter: linalg.NewLower[float64](length)}
}

// ChunkRows is how many vectors of a length are formed at once. With the one that moves the mean, they fill whole products.
func ChunkRows(length int) int { return 384*max(1, 1024/length) - 1 }

// MomentsBytes returns the memory that [Moments] take.
func MomentsBytes(length int) int64 {
	return linalg.LowerBytes[float64](length) + 8*int64(ChunkRows(length))*int64(length)
}

// Features are the functions of a basis, or combinations of them that are orthonormal in the kernel's space.
type Features struct {
	*basis.Basis
	// Factor is nil, or the Cholesky factor L of the points' kernel matrix. The features are then L⁻¹k(z, x).
	Factor *linalg.Lower[float64]
	// Jitter was added to that matrix's diagonal, which it is a share JitterShare of.
	Jitter      []float64
	JitterShare float64
}

// Orthonormal returns features whose inner product approximates the kernel from below.
func Orthonormal(ctx context.Context, b *basis.Basis, opts gram.Options) (Features, error) {
	f := Features{Basis: b}
	if b.Points() == nil {
		return f, nil
	}
	for f.JitterShare = 1e-10; f.JitterShare < 1e-3; f.JitterShare *= 100 {
		var err error
		if f.Factor, err = kernelmatrix.Of(ctx, b.Kernel(), b.Points(), opts); err != nil {
			return f, err
		}
		f.Jitter = f.Factor.Diagonal()
		floor := max(floats.Sum(f.Jitter)/float64(b.Len()), 0x1p-900)
		for i, v := range f.Jitter {
			f.Jitter[i] = f.JitterShare * max(v, floor/1000)
		}
		f.Factor.AddDiagonal(1, f.Jitter)
		if err := f.Factor.Cholesky(ctx); !linalg.IsIndefinite(err) {
			return f, err
		}
	}
	return f, fmt.Errorf("kernel %s is not valid on the points of the basis: check it, or use --basis all", b.Kernel())
}

// Expand turns weights on the features into coefficients on the basis, in place.
func (f Features) Expand(ctx context.Context, weights [][]float64) error {
	if f.Factor == nil {
		return nil
	}
	return f.Factor.Backward(ctx, weights)
}

// A Batch is some scaled rows with their targets and their weights, which are not negative.
type Batch struct {
	Rows    *data.Rows
	Targets [][]float64
	Weights []float64
	First   int // the number of its first row, for errors
}

// Select returns a copy of some of the rows.
func (b Batch) Select(rows []int) Batch {
	out := Batch{Rows: b.Rows.Select(rows), Weights: pick(b.Weights, rows), First: b.First}
	for _, y := range b.Targets {
		out.Targets = append(out.Targets, pick(y, rows))
	}
	return out
}

// Add takes in a batch. progress is told how many of its rows are done.
func (m *Moments) Add(ctx context.Context, f Features, b Batch, progress func(rows int)) error {
	size, length := f.Len(), len(m.Mean)
	for from := 0; from < b.Rows.Len(); from += ChunkRows(length) {
		to := min(b.Rows.Len(), from+ChunkRows(length))
		m.chunk.Resize(to-from+1, length)
		err := f.Evaluate(ctx, m.chunk.Data, length, b.Rows.Slice(from, to), b.First+from)
		if err == nil && f.Factor != nil {
			err = f.Factor.ForwardRows(ctx, m.chunk.Slice(0, to-from, 0, size))
		}
		for c, y := range b.Targets {
			for i, v := range y[from:to] {
				m.chunk.Row(i)[size+c] = v
			}
		}
		if err == nil {
			err = m.addChunk(ctx, b.Weights[from:to])
		}
		if err != nil {
			return err
		}
		progress(to)
	}
	return nil
}

func (m *Moments) addChunk(ctx context.Context, weights []float64) error {
	weight, rows, mean := floats.Sum(weights), m.chunk.Band(0, len(weights)), m.chunk.Row(len(weights))
	if weight == 0 {
		return nil
	}
	clear(mean)
	if err := rows.MulVecTransposed(ctx, [][]float64{mean}, 1/weight, [][]float64{weights}); err != nil {
		return err
	}
	err := parallel.Ranges(ctx, rows.Rows, 1+(1<<16)/rows.Columns, func(from, to int) error {
		for i := from; i < to; i++ {
			if linalg.Axpy(rows.Row(i), -1, mean); weights[i] != 1 {
				floats.Scale(math.Sqrt(weights[i]), rows.Row(i))
			}
		}
		return nil
	})
	m.moveMean(weight, mean)
	return errors.Join(err, m.Scatter.AddGram(ctx, m.chunk))
}

// moveMean takes in the mean of some more weight, and replaces it by the vector whose outer product
// is the scatter between the two means (Chan, Golub and LeVeque).
func (m *Moments) moveMean(weight float64, mean []float64) {
	share := weight / (m.Weight + weight)
	floats.Sub(mean, m.Mean)
	floats.AddScaled(m.Mean, share, mean)
	floats.Scale(math.Sqrt(m.Weight*share), mean)
	m.Weight += weight
}

// Merge takes in the rows of other.
func (m *Moments) Merge(other *Moments) {
	if other.Weight == 0 {
		return
	}
	between := linalg.Clone([][]float64{other.Mean})[0]
	linalg.Add(m.Scatter, 1, other.Scatter)
	m.moveMean(other.Weight, between)
	for i, v := range between {
		linalg.Axpy(m.Scatter.Row(i), v, between)
	}
}

// Total returns the moments of all the parts' rows. It may return one of the parts itself.
func Total(parts ...*Moments) *Moments {
	if len(parts) == 1 {
		return parts[0]
	}
	total := NewMoments(len(parts[0].Mean))
	for _, part := range parts {
		total.Merge(part)
	}
	return total
}

// Check returns an error if a sum has overflowed.
func (m *Moments) Check() error {
	if !(floats.Sum(m.Scatter.Diagonal())+m.Weight <= math.MaxFloat64) {
		return errors.New("the sums of squares overflow: scale the columns, the target or the weights")
	}
	return nil
}
