package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/kpca"
	"github.com/mercer-kernels/mercer/resource"
)

// streamBytes is the size of rows beyond which a method with a basis reads them in batches.
const streamBytes = 128 << 20

// readTraining fills in the rows of t, or for a large file that the method can stream, the stream.
// chosen has no name if the method is left to the target.
func (a *app) readTraining(ctx context.Context, f *trainFlags, chosen method, t *training, path string) (err error) {
	opts := f.data.options()
	opts.NoTarget = chosen.unsupervised
	if err := f.ridge.basis.Check(); err != nil {
		return err
	}
	if f.ridge.targets != nil {
		err = a.readTargets(ctx, f.ridge.targets, t, path, opts)
	} else if f.mayStream && !f.ridge.basis.All && (chosen.name == "" || slices.Contains(chosen.flags, "basis")) {
		a.openStream(ctx, f, t, path, opts)
	}
	if err == nil && t.Set == nil {
		t.Set, err = a.readData(ctx, path, opts)
	}
	if err == nil && f.ridge.basisFile != "" {
		f.ridge.basis.Points, err = a.readPoints(ctx, f.ridge.basisFile, t.Rows, opts)
	}
	return err
}

// readPoints reads the points of a basis, with the columns of the training rows.
func (a *app) readPoints(ctx context.Context, path string, like *data.Rows, opts file.Options) (*data.Rows, error) {
	schema, _, err := data.Fit(like.Slice(0, min(1, like.Len())), nil, data.ScaleNone)
	if err != nil {
		return nil, err
	}
	var own file.Options
	own.Schema, own.Missing, own.Delimiter, own.Decimal = schema, data.MissingError, opts.Delimiter, opts.Decimal
	set, err := a.readData(ctx, path, own)
	if err != nil {
		return nil, fmt.Errorf("--basis takes all, a number or a file: %w", err)
	}
	return set.Rows, nil
}

// readTargets reads the file once for each of several targets, each time without the others.
func (a *app) readTargets(ctx context.Context, columns []string, t *training, path string, opts file.Options) error {
	if info, err := os.Stat(path); len(columns) == 0 || opts.Target != "" || opts.TargetFile != "" {
		return errors.New("--targets names one or more columns, in place of --target and --target-file")
	} else if path == "-" || err == nil && !info.Mode().IsRegular() {
		return errors.New("--targets reads the data once for each column, so it needs a file and not a pipe")
	}
	ignored := opts.Ignore
	for i, column := range columns {
		opts.Target, opts.Ignore = column, slices.Concat(ignored, columns[:i], columns[i+1:])
		set, err := a.readData(ctx, path, opts)
		switch {
		case err != nil:
			return err
		case i == 0:
			t.Set = set
		case !slices.Equal(set.Dropped, t.Dropped):
			return fmt.Errorf("the targets %s and %s are missing in different rows: fill them in, or train on each alone", columns[0], column)
		default:
			t.moreTargets = append(t.moreTargets, set.Target)
		}
	}
	return nil
}

// batches returns the file as a stream. Only the passes with a schema make notes.
func (a *app) batches(ctx context.Context, path string, opts file.Options) data.Stream {
	return func(schema *data.Schema) iter.Seq2[*data.Set, error] {
		read := opts
		if read.Schema, read.Purpose = schema, data.ForFitting; schema == nil {
			return file.Batches(resource.Quiet(ctx), path, read)
		}
		return file.Batches(ctx, path, read)
	}
}

// openStream reads on until it knows that the file is too large to hold, and what its target is like. It then
// gives t the stream, and a set with the first rows and each label once. Otherwise it leaves t as it is.
func (a *app) openStream(ctx context.Context, f *trainFlags, t *training, path string, opts file.Options) {
	const compression, manyLabels = 10, 31
	limit := min(streamBytes, resource.Spare(ctx)/8)
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() || info.Size() < limit/compression {
		return
	}
	sized := f.ridge.basis.Size > 0 || f.ridge.basisFile != ""
	stream, labels, head := a.batches(ctx, path, opts), map[string]bool{}, &data.Set{}
	rows, bytes, large := 0, int64(0), false
	for set, err := range stream(nil) {
		if err != nil {
			return // Reading the whole file reports it.
		}
		if head.Rows == nil && set.Rows.Len() > 0 {
			head.Rows = set.Rows.Select([]int{0})
		}
		for i := 0; i < set.Target.Len() && len(labels) < 2*manyLabels; i++ {
			labels[set.Target.Label(i)] = true
		}
		head.Target = data.Labels(slices.Sorted(maps.Keys(labels)))
		rows, bytes = rows+set.Rows.Len(), bytes+set.Rows.Bytes()
		large = bytes > limit && (sized || rows > kpca.ExactRows)
		if f.method == "" && head.Target.IsCategorical() && len(labels) > 1 {
			return
		}
		if large && (!head.Target.IsCategorical() || len(labels) >= manyLabels) {
			break
		}
	}
	if large && (f.method != "" || !head.Target.IsCategorical()) {
		t.Set, t.stream = head, stream
		a.notef("note: %s is large, so it is read in batches", path)
	}
}
