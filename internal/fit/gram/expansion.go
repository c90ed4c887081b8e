package gram

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// An Expansion evaluates several weighted sums of kernel values against the same points, for rows
// as a [Basis] takes them. A row gives the same results alone as in any batch.
// It is safe for concurrent use.
type Expansion struct {
	rows      *data.Rows
	points    *points // nil if the sums need no kernel values
	terms     []Term
	outputs   int
	precision Precision
	packed    lazy.Value[evaluator]
}

// A Term adds Σ_j Weights[j]·k(x, point From+j) to one output of an [Expansion].
type Term struct {
	Output  int
	From    int
	Weights []float64
}

// Check returns an error unless the term fits the given numbers of points and outputs.
func (t Term) Check(points, outputs int) error {
	if t.Output < 0 || t.Output >= outputs || t.From < 0 || t.From > points-len(t.Weights) {
		return fmt.Errorf("a term with %d weights from point %d for output %d does not fit %d points and %d outputs",
			len(t.Weights), t.From, t.Output, points, outputs)
	}
	return nil
}

// An evaluator puts an expansion's sums in dst, which holds zeros.
type evaluator interface {
	addRows(ctx context.Context, dst []float64, x *data.Rows) error
	addRow(dst []float64, row data.Row) error
}

// NewExpansion returns the sums that the terms describe. It keeps the terms, which must not change.
// The points are packed at the first evaluation.
func NewExpansion(ctx context.Context, k *kernel.Kernel, points *data.Rows, outputs int, terms []Term, precision Precision) (*Expansion, error) {
	for _, term := range terms {
		if err := term.Check(points.Len(), outputs); err != nil {
			return nil, err
		}
	}
	e := &Expansion{rows: points, terms: terms, outputs: outputs, precision: precision}
	if points.Len() == 0 {
		e.packed.Set(&hyperplanes{})
		return e, lang.CheckBound(k)
	}
	k, err := bound(k, points)
	if err != nil {
		return nil, err
	}
	slope, offset, linear := vector.Linear(expr.Of(k))
	if linear && int64(outputs)*int64(points.Columns()) <= max(1<<23, 4*int64(dataset.RowsOf(points).Entries())) {
		if err := resource.Take(ctx, "the weights of a linear model", 8*int64(outputs)*int64(points.Columns()+4)); err != nil {
			return nil, err
		}
		e.packed.Set(collapse(&linearForm{slope, offset, simd.For[float64](instructions(ctx))}, points, outputs, terms))
	} else if e.points, err = newPoints(ctx, k, points); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Expansion) evaluator(ctx context.Context) (evaluator, error) {
	return e.packed.Get(func() (evaluator, error) {
		pack := newKernelSums[float64]
		if e.precision == Single {
			pack = newKernelSums[float32]
		}
		return pack(ctx, e.points, e.outputs, e.terms)
	})
}

// Evaluate sets dst[i*outputs+o] to output o for row i of x.
func (e *Expansion) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	sums, err := e.evaluator(ctx)
	if err != nil {
		return err
	}
	dst = dst[:x.Len()*e.outputs]
	clear(dst)
	return sums.addRows(ctx, dst, x)
}

// EvaluateRow sets dst to the outputs for one row, on the caller's thread and without allocating.
func (e *Expansion) EvaluateRow(dst []float64, row data.Row) error {
	sums, err := e.evaluator(context.Background())
	if err != nil {
		return err
	}
	dst = dst[:e.outputs]
	clear(dst)
	return sums.addRow(dst, row)
}

// kernelSums evaluates an expansion from tiles of kernel values.
type kernelSums[T Float] struct {
	basis *Basis[T]
	plan  *plan
	// generalPlan cuts the same terms for the chunks of the general basis.
	generalPlan func(chunk int) *plan
}

func newKernelSums[T Float](ctx context.Context, p *points, outputs int, terms []Term) (evaluator, error) {
	b, err := basisOf[T](ctx, p)
	if err != nil {
		return nil, err
	}
	if err := resource.Take(ctx, "the weights of a model", planBytes(terms)); err != nil {
		return nil, err
	}
	s := &kernelSums[T]{basis: b, plan: newPlan(terms, outputs, b.Len(), b.engine.chunk)}
	var once sync.Once
	var general *plan
	s.generalPlan = func(chunk int) *plan {
		once.Do(func() { general = newPlan(terms, outputs, b.Len(), chunk) })
		return general
	}
	return s, nil
}

func (s *kernelSums[T]) sum(b *Basis[T], w *worker[T], dst []float64) error {
	if b == s.basis {
		return w.sum(&b.panels, s.plan, dst)
	}
	return w.sum(&b.panels, s.generalPlan(b.engine.chunk), dst)
}

func (s *kernelSums[T]) addRows(ctx context.Context, dst []float64, x *data.Rows) error {
	return s.basis.eachRun(ctx, x, func(b *Basis[T], w *worker[T]) error {
		return s.sum(b, w, dst[w.queries[0]*s.plan.outputs:])
	})
}

func (s *kernelSums[T]) addRow(dst []float64, row data.Row) error {
	for b := s.basis; ; {
		w := b.engine.workers.Get().(*worker[T])
		w.open(nil)
		w.lone = row
		err := w.add(0)
		if err == nil {
			err = s.sum(b, w, dst)
		}
		b.engine.workers.Put(w)
		if !errors.Is(err, errNotNarrow) {
			return err
		}
		if b, err = b.generalBasis(context.Background()); err != nil {
			return err
		}
	}
}

// hyperplanes evaluates an expansion of a linear kernel, or of no points.
type hyperplanes struct {
	form   *linearForm
	planes []hyperplane
}

func collapse(form *linearForm, points *data.Rows, outputs int, terms []Term) *hyperplanes {
	h := &hyperplanes{form, make([]hyperplane, outputs)}
	for i := range h.planes {
		h.planes[i].w = make([]float64, points.Columns())
	}
	var buffer []float64
	for _, term := range terms {
		for j, weight := range term.Weights {
			if weight != 0 {
				form.add(&h.planes[term.Output], weight, points.RowIn(&buffer, term.From+j))
			}
		}
	}
	return h
}

func (h *hyperplanes) addRows(ctx context.Context, dst []float64, x *data.Rows) error {
	return parallel.Ranges(ctx, x.Len(), 1024, func(from, to int) (err error) {
		var buffer []float64
		for i := from; i < to && err == nil; i++ {
			err = h.addRow(dst[i*len(h.planes):], x.RowIn(&buffer, i))
		}
		return err
	})
}

func (h *hyperplanes) addRow(dst []float64, row data.Row) error {
	for i := range h.planes {
		dst[i] += h.form.at(&h.planes[i], row)
	}
	return nil
}
