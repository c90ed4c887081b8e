package mercer

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// largeFile is the size beyond which a method that can stream a file does so.
	largeFile = 128 << 20
	// exactRows is the most rows that any method fits exactly by default, for which it must hold them.
	exactRows = 30_000
)

// read gives the job its rows or its stream, and the points of its basis.
func (j *job) read(ctx context.Context, d Data, mayStream bool) (err error) {
	streams := j.method == nil && j.Task != Classify || j.method != nil && j.method.streams
	if mayStream && streams && d.path != "" && !d.isPipe() && !j.Basis.All && j.Targets == nil && d.opts.MoreTargets == nil {
		err = j.readOrStream(ctx, d)
	} else {
		j.Set, err = d.whole(ctx)
	}
	if err == nil && j.BasisFile != "" {
		j.Basis.Points, err = j.readPoints(resource.Stage(ctx, 1, 1), d.opts)
	}
	return err
}

// readOrStream holds a file's rows until they turn out too many. What it has read then starts the
// stream's first pass. The model is the same either way.
func (j *job) readOrStream(ctx context.Context, d Data) error {
	limit, sized := min(largeFile, resource.Spare(ctx)/8), j.Basis.Size > 0 || j.BasisFile != ""
	open := j.knownTask() == "" && !d.opts.NoTarget
	var seen labelset.Tally
	first := d
	first.opts.StreamIf = func(rows int, bytes int64, target data.Target, weights []float64) bool {
		seen.Add(target, weights)
		if j.method != nil && j.method.regresses && !j.takesNumbers(seen.Distinct()) {
			return false
		}
		return bytes > limit && (sized || rows > exactRows) && !(j.method == nil && open && seen.IsCategorical())
	}
	next, stop := iter.Pull2(first.batches(ctx))
	j.close = stop
	set, err, _ := next()
	if err != nil || set.Whole {
		j.Set = noteDropped(ctx, set)
		stop()
		return err
	}
	resource.Notef(ctx, "%s is large, so it is read in batches", d.path)
	j.Set, j.tally = &data.Set{Rows: set.Rows.Select(make([]int, min(1, set.Rows.Len())))}, &seen
	begun := func(yield func(*data.Set, error) bool) {
		for more := true; more && yield(set, err); {
			set, err, more = next()
		}
	}
	// Whole numbers that look like classes so far may yet prove a quantity.
	if _, notNumbers := seen.Distinct().Values(); open && notNumbers == nil && seen.IsCategorical() {
		j.tally = &labelset.Tally{}
		for set, err := range begun {
			if err != nil {
				return err
			}
			j.tally.Add(set.Target, set.Weights)
		}
		begun = nil
	}
	j.Target = j.tally.Distinct()
	j.stream = func(schema *data.Schema) (pass iter.Seq2[*data.Set, error]) {
		if schema == nil && begun != nil {
			pass, begun = begun, nil
			return pass
		}
		d.opts.Schema, d.opts.Purpose = schema, data.ForFitting
		return d.batches(resource.Quiet(ctx))
	}
	return nil
}

// readPoints reads the points of a basis, with the columns of the training rows.
func (j *job) readPoints(ctx context.Context, like file.Options) (*data.Rows, error) {
	schema, _, err := data.Fit(j.Rows.Slice(0, min(1, j.Rows.Len())), nil, data.ScaleNone)
	if err != nil {
		return nil, err
	}
	opts := file.Options{Stdin: like.Stdin, Open: like.Open}
	opts.Schema, opts.Missing, opts.Delimiter, opts.Decimal = schema, data.MissingError, like.Delimiter, like.Decimal
	// The reader's notes would measure the points against the schema's one row.
	set, err := file.Read(resource.Silent(ctx), j.BasisFile, opts)
	if err != nil {
		return nil, fmt.Errorf("a basis is all, a number or a file of points: %w", err)
	}
	return set.Rows, nil
}

// askForTargets has the reader take several columns as targets, if the options name them.
func (o *Options) askForTargets(d *Data) error {
	if o.Targets == nil {
		return nil
	}
	if len(o.Targets) == 0 || d.isMatrix || d.opts.Target != "" || d.opts.TargetFile != "" {
		return errors.New("the targets are one or more columns of a table, in place of its target")
	}
	d.opts.Target, d.opts.MoreTargets = o.Targets[0], o.Targets[1:]
	return nil
}
