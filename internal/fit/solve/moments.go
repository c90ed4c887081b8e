package solve

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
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

// chunkRows is how many vectors of a length are formed at once. With the one that moves the mean, they fill whole products.
func chunkRows(length int) int { return 384*max(1, 1024/length) - 1 }

// MomentsBytes returns the memory that [Moments] take.
func MomentsBytes(length int) int64 {
	return linalg.LowerBytes[float64](length) + 8*int64(chunkRows(length))*int64(length)
}

// Add takes in a batch.
func (m *Moments) Add(ctx context.Context, f Features, b Batch) error {
	size, length := f.Len(), len(m.Mean)
	for from := 0; from < b.Rows.Len(); from += chunkRows(length) {
		to := min(b.Rows.Len(), from+chunkRows(length))
		m.chunk.Resize(to-from+1, length)
		err := f.Evaluate(ctx, m.chunk.Data, length, b.Rows.Slice(from, to), b.First+from)
		if err == nil {
			err = f.transform(ctx, m.chunk.Slice(0, to-from, 0, size))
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
		resource.Report(ctx, float64(to)/float64(b.Rows.Len()))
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
			linalg.Axpy(rows.Row(i), -1, mean)
			if weights[i] != 1 {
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
	m.addOuter(1, between)
}

func (m *Moments) addOuter(weight float64, v []float64) {
	for i, entry := range v {
		linalg.Axpy(m.Scatter.Row(i), weight*entry, v)
	}
}

// AboutZero moves the mean into the scatter, so that a solution has no intercept. More rows can still be added.
func (m *Moments) AboutZero() {
	m.addOuter(m.Weight, m.Mean)
	clear(m.Mean)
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
