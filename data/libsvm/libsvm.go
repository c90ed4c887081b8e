// Package libsvm reads data in the format of LIBSVM and SVMlight: on each line a label, then
// index:value pairs with ascending indices.
//
// Indices are taken literally, from 0 up to 64 bits. Blank lines, comments after "#" and "qid:" are
// skipped. Labels are all numbers, all words, or all absent. Rows that are mostly filled are stored densely.
package libsvm

import (
	"context"
	"io"
	"iter"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
)

// Read reads all of r.
func Read(ctx context.Context, r io.Reader, opts data.ReadOptions) (*data.Set, error) {
	return chunk.First(sets(ctx, r, opts, false))
}

// Batches reads r a bounded number of rows at a time. The sequence ends at the first error.
func Batches(ctx context.Context, r io.Reader, opts data.ReadOptions) iter.Seq2[*data.Set, error] {
	return sets(ctx, r, opts, true)
}

func sets(ctx context.Context, r io.Reader, opts data.ReadOptions, batched bool) iter.Seq2[*data.Set, error] {
	return chunk.Deferred(r, func() (iter.Seq2[*data.Set, error], error) {
		if opts.Target != "" && opts.Target != "none" || opts.Weights != "" || len(opts.MoreTargets)+len(opts.IDs)+len(opts.Ignore)+len(opts.Categorical)+len(opts.LatLon) > 0 {
			return nil, chunk.Fault([]string{"TargetFile"}, "only a table has columns to choose, and this is a LIBSVM file")
		}
		_, text, err := chunk.Head(r)
		if err != nil {
			return nil, err
		}
		blocks := chunk.Parse(ctx, text, 1, chunk.WholeLines, func() func(chunk.Piece) (*block, error) {
			return new(parser).parse
		})
		j := &joiner{opts: opts}
		return chunk.Sets(ctx, blocks, opts, batched, func(blocks []*block, whole bool) (*data.Set, error) { return j.join(ctx, blocks, whole) }), nil
	})
}
