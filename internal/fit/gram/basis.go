package gram

import (
	"context"
	"errors"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Basis is a set of points, packed once, for kernel values against any later rows in the
// precision T. Those rows may be dense or sparse, and may have fewer or more columns than the
// points: a missing column is zero. It is safe for concurrent use.
type Basis[T Float] struct {
	engine  *engine[T]
	panels  panels[T]
	general lazy.Value[*Basis[T]] // for rows that a narrow coding cannot hold
}

// NewBasis packs the points.
func NewBasis[T Float](ctx context.Context, k *kernel.Kernel, points *data.Rows) (*Basis[T], error) {
	p, err := newPoints(ctx, k, points)
	if err != nil {
		return nil, err
	}
	return basisOf[T](ctx, p)
}

func basisOf[T Float](ctx context.Context, p *points) (b *Basis[T], err error) {
	if err := p.views[0].take(ctx, panelBytes[T](p, p.count)); err != nil {
		return nil, err
	}
	b = &Basis[T]{}
	if b.engine, err = newEngine[T](ctx, p); err != nil {
		return nil, err
	}
	err = b.engine.pack(ctx, &b.panels, listed(nil, p.count))
	return b, err
}

// panelBytes returns what count of the points take when they are packed.
func panelBytes[T Float](p *points, count int) (bytes int64) {
	for _, v := range p.views {
		wordBytes := simd.Size[T]()
		if v.storage == narrowStorage {
			wordBytes = 4
		}
		bytes += int64(simd.RoundUp(count, simd.Block)) * int64(v.panelDepth()*wordBytes+4*simd.Size[T]())
		if v.storage == sparseStorage {
			bytes += indexBytes * int64(dataset.RowsOf(v.rows).Entries()) * int64(count) / int64(p.count)
		}
	}
	return bytes
}

// Len returns the number of points.
func (b *Basis[T]) Len() int { return b.panels.columns.len() }

func (b *Basis[T]) generalBasis(ctx context.Context) (*Basis[T], error) {
	return b.general.Get(func() (*Basis[T], error) {
		p, err := b.engine.inGeneral(ctx)
		if err != nil {
			return nil, err
		}
		return basisOf[T](ctx, p)
	})
}

// Block sets dst[i*stride+j] to the kernel value between row i of x and point j.
func (b *Basis[T]) Block(ctx context.Context, dst []T, stride int, x *data.Rows) error {
	return b.eachRun(ctx, x, func(b *Basis[T], w *worker[T]) error {
		return w.store(&b.panels, dst[w.queries[0]*stride:], stride)
	})
}

// eachRun loads runs of consecutive rows into workers, of b or else of its general basis, and calls use on each.
func (b *Basis[T]) eachRun(ctx context.Context, x *data.Rows, use func(*Basis[T], *worker[T]) error) error {
	return b.engine.eachTask(ctx, x.Len(), func(w *worker[T], from, to int) (err error) {
		for from < to && err == nil {
			for w.open(x); from < to && err == nil; {
				if err = w.add(from); err == nil {
					from++
				}
			}
			switch {
			case err != nil && !errors.Is(err, errNotNarrow):
			case len(w.queries) > 0:
				err = use(b, w)
			default:
				from, err = b.generalRun(ctx, w, from, to, use)
			}
		}
		return err
	})
}

// generalRun takes the rows up to the next that fits the narrow worker, and returns its number.
func (b *Basis[T]) generalRun(ctx context.Context, narrow *worker[T], from, to int, use func(*Basis[T], *worker[T]) error) (int, error) {
	general, err := b.generalBasis(ctx)
	if err != nil {
		return from, err
	}
	w := general.engine.workers.Get().(*worker[T])
	defer general.engine.workers.Put(w)
	for w.open(narrow.source); from < to && narrow.add(from) != nil; from++ {
		if err := w.add(from); err != nil {
			return from, err
		}
	}
	return from, use(general, w)
}
