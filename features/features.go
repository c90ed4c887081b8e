// Package features maps rows to explicit features Φ(x), whose inner product Φ(x)·Φ(y) is a kernel.
//
// [Monomials] is exact for a polynomial in t = x·y. [Harmonics] serves any valid kernel on the unit sphere,
// up to an error that it states.
package features

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Options are the resources of a [Map]. The zero value suits the machine.
type Options struct {
	Threads int   // 0 means all; it never changes a result
	Memory  int64 // in bytes; 0 means half of the machine's
}

// A Map computes features. It is immutable and safe for concurrent use.
type Map struct {
	expansion
	columns    int
	weights    []float64 // one for each feature
	truncation float64
	opts       Options
}

// An expansion is a family of functions, which a map weights.
type expansion interface {
	// newEvaluator returns a function for one goroutine, which sets dst to the weighted functions at a row.
	newEvaluator(weights []float64) func(dst []float64, x data.Row) error
	names(columns []string) []string
}

// A SizeError reports features that would not fit in the memory budget.
type SizeError struct {
	Features *big.Int
	Rows     int   // 0 if the map itself is too large
	Budget   int64 // in bytes
}

// bytesPerFeature allows for a weight, a name and working memory.
const bytesPerFeature = 96

func (e *SizeError) bytes() *big.Int {
	return new(big.Int).Mul(e.Features, big.NewInt(bytesPerFeature+8*int64(e.Rows)))
}

func (e *SizeError) Error() string {
	text := func(n *big.Int) string {
		if n.IsInt64() {
			return n.String()
		}
		return ball.Dyadic(n, 0).Text(3)
	}
	what := text(e.Features) + " features"
	if e.Rows > 0 {
		what = fmt.Sprintf("%d rows of %s", e.Rows, what)
	}
	return fmt.Sprintf("%s need about %s MB, which is over the budget of %d MB: lower the degree, use fewer columns, or raise --memory",
		what, text(new(big.Int).Div(e.bytes().Add(e.bytes(), big.NewInt(1e6)), big.NewInt(1e6))), e.Budget/1e6)
}

func (o Options) reserve(features *big.Int, rows int) error {
	e := &SizeError{features, rows, gram.Options{Memory: o.Memory}.Budget()}
	if e.bytes().Cmp(big.NewInt(e.Budget)) > 0 {
		return e
	}
	return nil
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
	if err := m.opts.reserve(big.NewInt(int64(m.Len())), x.Len()); err != nil {
		return nil, err
	}
	values := make([]float64, x.Len()*m.Len())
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
	return parallel.Ranges(parallel.Limit(ctx, m.opts.Threads), rows, max(8, (1<<17)/size), func(from, to int) error {
		e := m.NewEvaluator()
		for i := from; i < to; i++ {
			if err := e.At(dst[i*size:], x.Row(first+i)); err != nil {
				return fmt.Errorf("row %d: %w", first+i+1, err)
			}
		}
		return nil
	})
}

// An Evaluator computes features a row at a time, without allocating. It serves one goroutine.
type Evaluator struct {
	size     int
	evaluate func([]float64, data.Row) error
	routines *simd.Routines[float64]
}

// NewEvaluator returns the working memory for one goroutine.
func (m *Map) NewEvaluator() *Evaluator {
	return &Evaluator{m.Len(), m.newEvaluator(m.weights), simd.For[float64](simd.Best())}
}

// At sets the start of dst to the features of a row. It panics if dst is too short or the row has too many columns.
func (e *Evaluator) At(dst []float64, row data.Row) error {
	if err := e.evaluate(dst[:e.size], row); err != nil {
		return err
	}
	if j := e.routines.FirstOutside(dst[:e.size], -math.MaxFloat64, math.MaxFloat64); j < e.size {
		return fmt.Errorf("feature %d overflows: scale the data, as with --scale standard or --scale unit", j+1)
	}
	return nil
}
