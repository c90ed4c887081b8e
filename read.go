package mercer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"sync/atomic"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// largeFile is the size beyond which a method that can stream a file does so.
	largeFile = 128 << 20
	// exactRows is the most rows that any method fits exactly by default, for which it must hold them.
	exactRows = 30_000
)

// read gives the job its rows or its stream, and the points of its basis.
func (j *job) read(ctx context.Context, d Data, mayStream bool) (err error) {
	size, regular := d.size()
	switch {
	case j.Targets != nil:
		err = j.readTargets(ctx, d)
	case mayStream && regular && !j.Basis.All && (j.method == nil && j.Task != Classify || j.method != nil && j.method.streams):
		err = j.readOrStream(ctx, d, size)
	default:
		j.Set, err = d.whole(ctx)
	}
	if err == nil && j.BasisFile != "" {
		j.Basis.Points, err = j.readPoints(resource.Stage(ctx, 1, 1), d.opts)
	}
	return err
}

// readOrStream streams a file that is large, or that unpacks to too many rows. The model is the same either way.
func (j *job) readOrStream(ctx context.Context, d Data, size int64) (err error) {
	limit := min(largeFile, resource.Spare(ctx)/8)
	if size <= limit {
		j.Set, err = d.whole(resource.With(ctx, resource.Options{Memory: 4 * limit}))
		if _, tooLarge := errors.AsType[*resource.MemoryError](err); !tooLarge {
			return err
		}
	}
	if j.Set = j.glance(ctx, d); j.Set == nil {
		j.Set, err = d.whole(ctx)
		return err
	}
	resource.Notef(ctx, "%s is large, so it is read in batches", d.path)
	j.stream = func(schema *data.Schema) iter.Seq2[*data.Set, error] {
		pass, heard := d, resource.With(ctx, resource.Options{Progress: func(float64) {}})
		if pass.opts.Schema, pass.opts.Purpose = schema, data.ForFitting; schema == nil {
			heard = resource.Quiet(ctx) // The later passes make the same notes.
		}
		return pass.batches(heard)
	}
	return nil
}

// glance reads a file until it knows whether it can be streamed. If so, it returns a first row and a
// sample of the target. It leaves any error to be found when the file is read whole.
func (j *job) glance(ctx context.Context, d Data) *data.Set {
	var done atomic.Uint64
	ctx = resource.With(resource.Quiet(ctx), resource.Options{Progress: func(share float64) { done.Store(math.Float64bits(share)) }})
	sized, open := j.Basis.Size > 0 || j.BasisFile != "", j.knownTask() == "" && !d.opts.NoTarget
	var head data.Set
	var labels labelSample
	rows := 0
	for set, err := range d.batches(ctx) {
		if err != nil {
			return nil
		}
		if head.Rows == nil && set.Rows.Len() > 0 {
			head.Rows = set.Rows.Select([]int{0})
		}
		y := countedTarget(set)
		head.Target = labels.add(y)
		rows += max(y.Len(), set.Rows.Len()-set.Target.Len())
		classes, share := open && head.Target.IsCategorical(), math.Float64frombits(done.Load())
		switch {
		case classes && j.method == nil, !sized && float64(rows) <= share*exactRows:
			return nil
		case !classes && head.Rows != nil && (sized || rows > exactRows):
			return &head
		}
	}
	if head.Rows == nil || !sized && rows <= exactRows {
		return nil
	}
	return &head
}

// A labelSample keeps enough of a long target to tell classes from a quantity.
type labelSample struct {
	copies map[string]int
	labels []string
}

// add returns the sample so far.
func (s *labelSample) add(y data.Target) data.Target {
	const mostLabels, mostCopies = 100, 100
	if s.copies == nil {
		s.copies = map[string]int{}
	}
	for i := 0; i < y.Len() && len(s.copies) < mostLabels; i++ {
		if label := y.Label(i); s.copies[label] < mostCopies {
			s.copies[label]++
			s.labels = append(s.labels, label)
		}
	}
	return data.Labels(s.labels)
}

// readPoints reads the points of a basis, with the columns of the training rows.
func (j *job) readPoints(ctx context.Context, like file.Options) (*data.Rows, error) {
	schema, _, err := data.Fit(j.Rows.Slice(0, min(1, j.Rows.Len())), nil, data.ScaleNone)
	if err != nil {
		return nil, err
	}
	opts := file.Options{Stdin: like.Stdin, Open: like.Open}
	opts.Schema, opts.Missing, opts.Delimiter, opts.Decimal = schema, data.MissingError, like.Delimiter, like.Decimal
	set, err := file.Read(ctx, j.BasisFile, opts)
	if err != nil {
		return nil, fmt.Errorf("a basis is all, a number or a file of points: %w", err)
	}
	return set.Rows, nil
}

// readTargets reads a table once for each of several targets, each time without the others.
func (j *job) readTargets(ctx context.Context, d Data) error {
	switch info, err := os.Stat(d.path); {
	case len(j.Targets) == 0 || d.path == "" || d.opts.Target != "" || d.opts.TargetFile != "":
		return errors.New("the targets are one or more columns of a table, in place of its target")
	case d.path == "-" || err == nil && !info.Mode().IsRegular():
		return errors.New("the data is read once for each of several targets, so it must be a file and not a pipe")
	}
	ignored := d.opts.Ignore
	for i, column := range j.Targets {
		d.opts.Target, d.opts.Ignore = column, slices.Concat(ignored, j.Targets[:i], j.Targets[i+1:])
		set, err := d.whole(ctx)
		switch {
		case err != nil:
			return err
		case i == 0:
			j.Set, ctx = set, resource.Quiet(ctx)
		case !slices.Equal(set.Dropped, j.Dropped):
			return fmt.Errorf("the targets %s and %s are missing in different rows: fill them in, or train on each alone", j.Targets[0], column)
		default:
			j.moreTargets = append(j.moreTargets, set.Target)
		}
	}
	return nil
}
