package chunk

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// BatchBytes is about the size of one batch of rows: large enough to keep every core of a
// predictor busy, and small beside any model.
const BatchBytes = 16 << 20

// ErrNoRows reports a file that holds no data.
var ErrNoRows = errors.New("there are no rows of data")

// ErrNilReader reports a nil argument.
var ErrNilReader = errors.New("the reader is nil")

// Fault returns an error that the named fields of the reader's options bear on.
func Fault(options []string, format string, args ...any) *data.InputError {
	return &data.InputError{Problem: fmt.Sprintf(format, args...), Options: options}
}

// CheckMemory returns an error unless rows of the given size fit the budget. Whoever learns from them debits them.
func CheckMemory(ctx context.Context, bytes int64) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	return resource.Take(ctx, "holding the rows", bytes)
}

// A PartialError reports that just the rows read so far are over the budget.
type PartialError struct{ error }

func (e PartialError) Unwrap() error { return e.error }

// A Block is a parsed piece.
type Block interface {
	// Len returns the number of rows, and Bytes the least memory that they take in a set.
	Len() int
	Bytes() int64
	// Target returns that of the rows, and any weights.
	Target() (data.Target, []float64)
}

// Sets joins blocks into sets: all into one, or else into batches of bounded size.
// The sequence ends at the first error, and has at least one element.
func Sets[B Block](ctx context.Context, blocks iter.Seq2[B, error], opts data.ReadOptions, batched bool,
	join func(blocks []B, whole bool) (*data.Set, error),
) iter.Seq2[*data.Set, error] {
	return func(yield func(*data.Set, error) bool) {
		h := holder[B]{limit: BatchBytes, holding: !batched || opts.StreamIf != nil}
		if batched {
			h.streamIf = opts.StreamIf
		}
		if opts.Schema != nil && opts.Purpose == data.ForPredicting { // No prediction depends on its batch.
			h.limit = min(BatchBytes, max(Size, resource.Spare(ctx)/4))
		}
		emit := func(batch []B) bool {
			set, err := join(batch, h.holding)
			if err == nil {
				set.Whole = h.holding
			}
			return yield(set, err) && err == nil
		}
		for block, err := range blocks {
			if err == nil && block.Len() > 0 {
				err = h.add(ctx, block)
			} else if errors.Is(err, ErrPause) {
				// A batch of no rows tells the columns to a writer that has sent only its header.
				if err = nil; h.open.blocks > 0 || h.rows == 0 {
					h.endBatch()
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for ; !h.holding && len(h.ends) > 0; h.ends = h.ends[1:] {
				batch := h.blocks[:h.ends[0]]
				if h.blocks = h.blocks[len(batch):]; !emit(batch) {
					return
				}
				clear(batch)
			}
		}
		if h.rows == 0 {
			yield(nil, ErrNoRows)
		} else if len(h.blocks) > 0 {
			emit(h.blocks)
		}
	}
}

// A holder keeps blocks until they are joined.
type holder[B Block] struct {
	limit    int64 // the bytes of a batch
	holding  bool  // no batch is handed out so far
	streamIf func(rows int, bytes int64, target data.Target, weights []float64) bool

	blocks []B
	ends   []int // the number of blocks in each full batch
	open   struct {
		blocks int
		bytes  int64
	}
	rows  int
	bytes int64
}

func (h *holder[B]) endBatch() {
	h.ends, h.open.blocks, h.open.bytes = append(h.ends, h.open.blocks), 0, 0
}

func (h *holder[B]) add(ctx context.Context, block B) error {
	h.blocks, h.rows, h.bytes = append(h.blocks, block), h.rows+block.Len(), h.bytes+block.Bytes()
	h.open.blocks, h.open.bytes = h.open.blocks+1, h.open.bytes+block.Bytes()
	if h.open.bytes >= h.limit {
		h.endBatch()
	}
	if h.holding && h.streamIf != nil {
		target, weights := block.Target()
		h.holding = !h.streamIf(h.rows, h.bytes, target, weights)
	}
	if !h.holding {
		return nil
	}
	if err := CheckMemory(ctx, h.bytes); err != nil {
		return PartialError{err}
	}
	return nil
}

// First returns the first element of what [Sets] returns.
func First(sets iter.Seq2[*data.Set, error]) (*data.Set, error) {
	for set, err := range sets {
		return set, err
	}
	return nil, ErrNoRows
}

// Deferred returns the sequence that open prepares for r when it is first asked for, or else its error.
func Deferred(r any, open func() (iter.Seq2[*data.Set, error], error)) iter.Seq2[*data.Set, error] {
	return func(yield func(*data.Set, error) bool) {
		if r == nil {
			yield(nil, ErrNilReader)
		} else if sets, err := open(); err != nil {
			yield(nil, err)
		} else {
			sets(yield)
		}
	}
}
