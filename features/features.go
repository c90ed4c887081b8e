// Package features maps rows to explicit features Φ(x), whose inner product Φ(x)·Φ(y) is a kernel.
//
// [Monomials] is exact for a polynomial in t = x·y. [Harmonics] serves any valid kernel on the unit sphere,
// up to an error that it states.
package features

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Map computes features. It is immutable and safe for concurrent use.
type Map struct {
	expansion
	columns    int
	weights    []float64 // one for each feature
	truncation float64
}

// An expansion is a family of functions, which a map weights.
type expansion interface {
	// newEvaluator returns a function for one goroutine, which sets dst to the weighted functions at a row.
	newEvaluator(weights []float64) func(dst []float64, x data.Row) error
	names(columns []string) []string
}

// bytesPerFeature allows for a weight, a name and working memory.
const bytesPerFeature = 96

// checkFits returns a [*resource.MemoryError] unless a map, and its features for some rows, fit in memory.
func checkFits(ctx context.Context, features *big.Int, rows int) error {
	count := features.String()
	if !features.IsInt64() {
		count = ball.Dyadic(features, 0).Text(3)
	}
	job := "a map to " + count + " features"
	if rows > 0 {
		job += fmt.Sprintf(" on %d rows", rows)
	}
	bytes := new(big.Int).Mul(features, big.NewInt(bytesPerFeature+8*int64(rows)))
	if !bytes.IsInt64() {
		return fmt.Errorf("%s fits in no memory: lower the degree, or use fewer columns", job)
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	return resource.Take(ctx, job, bytes.Int64())
}

// checkPlain refuses a kernel that a map, which sees whole rows, would mistake for another.
func checkPlain(k *kernel.Kernel) error {
	sole, err := zonal.Sole(expr.Of(k))
	if err == nil && sole != expr.Of(k) {
		return errors.New("a feature map sees whole rows: give it the selected columns, and the kernel without its brackets")
	}
	return err
}

// Len returns the number of features.
func (m *Map) Len() int { return len(m.weights) }

// Truncation bounds |k(x,y) − Φ(x)·Φ(y)|, apart from rounding. It is 0 for an exact map.
func (m *Map) Truncation() float64 { return m.truncation }

// Names returns a name for each feature, given those of the columns. A column without one is x1, x2 and so on.
func (m *Map) Names(columns ...string) []string {
	all := make([]string, m.columns)
	for j := copy(all, columns); j < len(all); j++ {
		all[j] = "x" + strconv.Itoa(j+1)
	}
	return m.names(all)
}

// Apply returns the features of each row.
func (m *Map) Apply(ctx context.Context, x *data.Rows) (*data.Rows, error) {
	if err := checkFits(ctx, big.NewInt(int64(m.Len())), x.Len()); err != nil {
		return nil, err
	}
	values := pages.Make[float64](x.Len() * m.Len())
	if err := m.Evaluate(ctx, values, x, 0); err != nil {
		return nil, err
	}
	return data.FromFlat(x.Len(), m.Len(), values)
}

// Evaluate fills dst with the features of as many rows as it has room for, starting at row first.
// Feature j of row first+i goes to dst[i*Len()+j].
func (m *Map) Evaluate(ctx context.Context, dst []float64, x *data.Rows, first int) error {
	size := m.Len()
	rows := len(dst) / size
	if x.Columns() != m.columns {
		return fmt.Errorf("the rows have %d columns, but the map is for %d", x.Columns(), m.columns)
	}
	if len(dst)%size != 0 || first < 0 || first+rows > x.Len() {
		return fmt.Errorf("room for %d values does not fit whole rows of %d features from row %d of %d", len(dst), size, first+1, x.Len())
	}
	return parallel.Ranges(ctx, rows, max(8, (1<<17)/size), func(from, to int) error {
		var buffer []float64
		evaluate := m.NewEvaluator()
		for i := from; i < to; i++ {
			if err := evaluate(dst[i*size:], x.RowIn(&buffer, first+i)); err != nil {
				return fmt.Errorf("row %d: %w", first+i+1, err)
			}
		}
		return nil
	})
}

// NewEvaluator returns a function for one goroutine, which sets the start of dst to the features of a row without allocating.
// It panics if dst is too short or the row has too many columns.
func (m *Map) NewEvaluator() func(dst []float64, row data.Row) error {
	size, evaluate, routines := m.Len(), m.newEvaluator(m.weights), simd.For[float64](simd.Best())
	return func(dst []float64, row data.Row) error {
		if err := evaluate(dst[:size], row); err != nil {
			return err
		}
		if j := routines.FirstOutside(dst[:size], -math.MaxFloat64, math.MaxFloat64); j < size {
			return fmt.Errorf("feature %d overflows: scale the data", j+1)
		}
		return nil
	}
}
