package mercer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// Data is where rows come from. [File], [Table] and [Rows] return one.
type Data struct {
	path string // "" unless the rows are in a file
	opts file.Options
	// read returns all rows as one set. It may be called again, unless the file is a pipe.
	read func(context.Context, file.Options) (*data.Set, error)

	isMatrix bool // so that opts mean nothing
}

// File is a CSV, LIBSVM, NPY or Parquet file, which may be compressed.
// By default a table's target is its last column, and its other columns are standardised.
func File(path string, opts file.Options) Data {
	return Data{path: path, opts: opts, read: func(ctx context.Context, opts file.Options) (*data.Set, error) {
		return file.Read(ctx, path, opts)
	}}
}

// Table is columns in memory, which are read as those of a [File] are.
func Table(columns []frame.Column, opts data.ReadOptions) Data {
	return Data{opts: file.Options{ReadOptions: opts}, read: func(ctx context.Context, opts file.Options) (*data.Set, error) {
		if opts.OnTable != nil {
			opts.OnTable(&opts.ReadOptions)
		}
		return frame.Read(ctx, columns, opts.ReadOptions)
	}}
}

// Rows are rows in memory, with their target and any weights. By default they are not scaled.
// Ridge fits any further targets along with the first.
func Rows(set data.Set, moreTargets ...data.Target) Data {
	set.MoreTargets = slices.Concat(set.MoreTargets, moreTargets)
	return Data{isMatrix: true, read: func(context.Context, file.Options) (*data.Set, error) {
		switch n := set.Target.Len(); {
		case set.Rows == nil:
			return nil, errors.New("the rows are nil")
		case n > 0 && n != set.Rows.Len():
			return nil, fmt.Errorf("there are %d rows but %d targets", set.Rows.Len(), n)
		}
		return &set, nil
	}}
}

var errNoData = errors.New("there is no data: give a File, a Table or Rows")

// whole reads all rows, and tells of those that are left out.
func (d Data) whole(ctx context.Context) (*data.Set, error) {
	if d.read == nil {
		return nil, errNoData
	}
	set, err := d.read(ctx, d.opts)
	return noteDropped(ctx, set), err
}

func noteDropped(ctx context.Context, set *data.Set) *data.Set {
	if set != nil && len(set.Dropped) > 0 {
		resource.Notef(ctx, "%d of %d rows have a missing cell and are left out", len(set.Dropped), len(set.Dropped)+set.Rows.Len())
	}
	return set
}

// batches yields the rows in sets of bounded size if they are in a file, and otherwise as one.
func (d Data) batches(ctx context.Context) iter.Seq2[*data.Set, error] {
	if d.path != "" {
		return file.Batches(ctx, d.path, d.opts)
	}
	return func(yield func(*data.Set, error) bool) { yield(d.whole(ctx)) }
}

// isPipe reports whether the rows are in a file that can be read only once.
func (d Data) isPipe() bool {
	info, err := os.Stat(d.path)
	return d.path == "-" && d.opts.Stdin != nil || d.opts.Open == nil && err == nil && !info.Mode().IsRegular()
}

// named puts the file's name before an error.
func (d Data) named(err error) error {
	if d.path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", d.path, err)
}
