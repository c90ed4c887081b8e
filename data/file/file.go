// Package file reads data in any supported format, which it tells from the content: CSV and its
// kin, LIBSVM, NPY and Parquet, each also compressed with gzip, bzip2 or zstd.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
)

// Options add to [data.ReadOptions] what concerns whole files.
type Options struct {
	data.ReadOptions
	Format Format
	// Encoding names that of a text which is not UTF-8, as web pages do: "windows-1252", "shift_jis", …
	Encoding string

	// TargetFile and WeightsFile name files of one column, with a value for each row.
	// They are held whole, also when the rows are read in batches.
	TargetFile, WeightsFile string

	BatchRows int // if set, the most rows in one of [Batches]

	// OnTable, if set, may change the options once the content turns out to be delimited text or Parquet.
	OnTable func(*data.ReadOptions) `json:"-"`

	Stdin io.Reader                                `json:"-"` // what the path "-" reads; if nil, "-" is a file like any other
	Open  func(path string) (io.ReadCloser, error) `json:"-"` // if set, takes the place of [os.Open]
}

// ErrNoRows is the cause of the error for a file that is empty or has only a header.
var ErrNoRows = chunk.ErrNoRows

func (o *Options) open(path string) (io.ReadCloser, error) {
	if o.Open != nil {
		return o.Open(path)
	}
	return os.Open(path)
}

// Read reads a whole file, and reports its progress through a regular one. An error starts with the file's name.
func Read(ctx context.Context, path string, opts Options) (*data.Set, error) {
	return chunk.First(sets(ctx, path, opts, false))
}

// Batches reads a file a bounded number of rows at a time, so that memory does not grow with it.
// The sequence ends at the first error. To get the same columns in each batch, give opts a schema.
// Text that comes through a pipe for prediction is handed out whenever it pauses.
func Batches(ctx context.Context, path string, opts Options) iter.Seq2[*data.Set, error] {
	return sets(ctx, path, opts, true)
}

func sets(ctx context.Context, path string, opts Options, batched bool) iter.Seq2[*data.Set, error] {
	return func(yield func(*data.Set, error) bool) {
		sides, err := readSides(ctx, &opts)
		if err != nil {
			yield(nil, err)
			return
		}
		name := path
		if path == "-" && opts.Stdin != nil {
			name = "standard input"
		}
		err = each(ctx, path, opts, batched, func(set *data.Set) error {
			if err := sides.attach(set); err != nil {
				return err
			}
			parts := slices.Values([]*data.Set{set})
			if batched && opts.BatchRows > 0 && set.Rows.Len()+len(set.Dropped) > opts.BatchRows {
				parts = split(set, opts.BatchRows)
			}
			for part := range parts {
				if !yield(part, nil) {
					return errStop
				}
			}
			return nil
		})
		if err == nil {
			err = sides.checkUsedUp()
		}
		if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == path {
			err = fmt.Errorf("cannot be read: %w", cause.Err)
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the file is cut short: copy or download it again")
		} else if errors.Is(err, gzip.ErrChecksum) || errors.Is(err, zstd.ErrCRCMismatch) {
			err = fmt.Errorf("the file is damaged (%w): copy or download it again", err)
		}
		if err != nil && !errors.Is(err, errStop) {
			yield(nil, fmt.Errorf("%s: %w", name, err))
		}
	}
}

var errStop = errors.New("no more sets are wanted")

// each opens a file and hands its sets to use.
func each(ctx context.Context, path string, opts Options, batched bool, use func(*data.Set) error) error {
	r := opts.Stdin
	if path != "-" || r == nil {
		f, err := opts.open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		r = f
	}
	in := newInput(ctx, r)
	defer in.close()
	if batched && in.meter == nil && opts.Open == nil && opts.Schema != nil && opts.Purpose == data.ForPredicting {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		in.live = func(r io.Reader) io.Reader { return chunk.Live(ctx, r) }
	}
	f, err := in.detect(opts)
	if err != nil {
		return err
	}
	if f.isTable && opts.OnTable != nil {
		opts.OnTable(&opts.ReadOptions)
	}
	if !batched {
		set, err := f.read(ctx, in.content, opts.ReadOptions)
		if err != nil {
			return in.extrapolate(err)
		}
		return use(set)
	}
	for set, err := range f.batches(ctx, in.content, opts.ReadOptions) {
		if err == nil {
			err = use(set)
		} else {
			err = in.extrapolate(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
