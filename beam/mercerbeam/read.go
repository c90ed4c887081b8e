package mercerbeam

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local" // for paths without a scheme
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// NotePrefix starts each message that this package logs.
const NotePrefix = "note: "

// Limits are the resources of each step on a worker, which no context reaches. Their meaning is that of [resource.Options].
type Limits struct {
	Threads int
	Memory  int64
}

// on returns the context for a step, whose notes go to Beam's log after a subject.
func (l Limits) on(ctx context.Context, subject string) context.Context {
	return resource.With(ctx, resource.Options{Threads: l.Threads, Memory: l.Memory, Note: func(note string) {
		log.Info(ctx, NotePrefix+subject+note) //nolint:forbidigo // Beam's log is the runner's, and a worker's only way to its user.
	}})
}

func isLocal(name string) bool { return !strings.Contains(name, "://") }

// Match returns the files that some patterns name, sorted and each once. It is an error if one names none.
// A wildcard passes over names that start with "." or "_", as the checksums and markers of other jobs do.
func Match(ctx context.Context, patterns ...string) (files []string, err error) {
	hidden := func(name string) bool { return strings.IndexAny(path.Base(filepath.ToSlash(name)), "._") == 0 }
	for _, pattern := range patterns {
		found, err := list(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if !hidden(pattern) {
			found = slices.DeleteFunc(found, hidden)
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no file matches %s: give a pattern such as 'rows/*.csv'", pattern)
		}
		files = append(files, found...)
	}
	slices.Sort(files)
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(name string) bool {
		if absolute, err := filepath.Abs(name); err == nil && isLocal(name) {
			name = absolute
		}
		repeated := seen[name]
		seen[name] = true
		return repeated
	}), nil
}

func list(ctx context.Context, pattern string) ([]string, error) {
	fs, err := filesystem.New(ctx, pattern)
	if err != nil {
		return nil, err
	}
	defer fs.Close()
	found, err := fs.List(ctx, pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	return found, nil
}

// A shard is a file, and its position among those of a job.
type shard struct {
	Index int
	Path  string
}

// distribute returns the files as elements that a runner can deal to its workers.
func distribute(s beam.Scope, files []string) beam.PCollection {
	shards := make([]shard, len(files))
	for i, name := range files {
		shards[i] = shard{i, name}
	}
	return beam.Reshuffle(s, beam.CreateList(s, shards))
}

func checkReading(opts file.Options) error {
	if opts.TargetFile != "" || opts.WeightsFile != "" {
		return errors.New("a file of targets or weights cannot be shared out among many files: make them a column of each")
	}
	return nil
}

// readBatches hands each batch of a file to use, and gives an error its place. An empty file has no batches.
func readBatches(ctx context.Context, name string, opts file.Options, use func(*data.Set) error) error {
	fs, err := filesystem.New(ctx, name)
	if err != nil {
		return err
	}
	defer fs.Close()
	opts.Open = func(name string) (io.ReadCloser, error) { return fs.OpenRead(ctx, name) }
	for set, err := range file.Batches(ctx, name, opts) {
		if errors.Is(err, file.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(set); err != nil && len(set.Lines) > 0 {
			return fmt.Errorf("%s, counting from line %d: %w", name, set.Lines[0], err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// firstColumns returns the columns of the first file that has rows, to which all others are matched.
func firstColumns(ctx context.Context, files []string, opts file.Options) (columns *data.Schema, err error) {
	errEnough := errors.New("one batch is enough")
	for _, name := range files {
		var first *data.Set
		err := readBatches(Limits{}.on(ctx, name+": "), name, opts, func(set *data.Set) error {
			if set.Rows.Len() == 0 {
				return nil
			}
			first = set
			return errEnough
		})
		switch {
		case first == nil && err != nil:
			return nil, err
		case first == nil:
			continue
		case first.Target.Len() == 0:
			return nil, fmt.Errorf("%s has no target: name a column as one", name)
		}
		columns, _, err = data.Fit(first.Rows.Slice(0, 1), nil, data.ScaleNone)
		return columns, err
	}
	return nil, errors.New("every file is empty: there are no rows to learn from")
}

// following returns options that read a file with the columns of a schema, wherever it has them.
func following(opts file.Options, schema *data.Schema, purpose data.Purpose) file.Options {
	opts.Schema, opts.Purpose = schema, purpose
	opts.Target, opts.Ignore, opts.LatLon = "", nil, nil
	return opts
}

// readPoints reads the points of a basis, which need no target.
func readPoints(ctx context.Context, name string, columns *data.Schema, like file.Options) (*data.Rows, error) {
	fs, err := filesystem.New(ctx, name)
	if err != nil {
		return nil, err
	}
	defer fs.Close()
	opts := following(file.Options{}, columns, data.ForSurveying)
	opts.NoTarget, opts.Missing, opts.Delimiter, opts.Decimal = true, data.MissingError, like.Delimiter, like.Decimal
	opts.Open = func(name string) (io.ReadCloser, error) { return fs.OpenRead(ctx, name) }
	set, err := file.Read(ctx, name, opts)
	if err != nil {
		return nil, fmt.Errorf("the basis is a number or a file of points: %w", err)
	}
	return set.Rows, nil
}
