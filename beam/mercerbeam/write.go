package mercerbeam

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"

	"github.com/mercer-kernels/mercer/internal/command/sheet"
	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
	"github.com/mercer-kernels/mercer/model"
)

// Marker is the empty file that [WriteCSV] adds to its folder once every part is there.
const Marker = "_SUCCESS"

// ReadModel is [model.Load] for any file system that Beam knows.
func ReadModel(ctx context.Context, path string) (*model.Model, error) {
	if isLocal(path) {
		return model.Load(path)
	}
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return nil, err
	}
	defer fs.Close()
	var m *model.Model
	b, err := filesystem.Read(ctx, fs, path)
	if err == nil {
		m, err = decodeModel(b)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Load returns a collection of the one [*model.Model] in a file, which a worker reads.
func Load(s beam.Scope, path string) beam.PCollection {
	s = s.Scope("mercer.Load")
	return beam.ParDo(s, &loadFn{path}, beam.Impulse(s))
}

type loadFn struct{ Path string }

func (f *loadFn) ProcessElement(ctx context.Context, _ []byte) (*model.Model, error) {
	return ReadModel(ctx, f.Path)
}

// Save writes a collection of one [*model.Model] to a file, whole or not at all.
func Save(s beam.Scope, fitted beam.PCollection, path string) {
	beam.ParDo0(s.Scope("mercer.Save"), &saveFn{path}, fitted)
}

type saveFn struct{ Path string }

func (f *saveFn) ProcessElement(ctx context.Context, m *model.Model) error {
	b, err := encodeModel(m)
	if err != nil {
		return err
	}
	return writeWhole(ctx, f.Path, b)
}

// WriteCSV writes each of the [Scores] that [Score] returned to a CSV file in a folder, and then the [Marker].
// The names of the parts sort in the order of the rows. It is an error if the folder is not empty.
func WriteCSV(ctx context.Context, s beam.Scope, scores beam.PCollection, folder string) error {
	folder = strings.TrimSuffix(folder, "/") + "/"
	if found, err := list(ctx, escapeWildcards.Replace(folder)+"*"); err != nil {
		return err
	} else if len(found) > 0 {
		return fmt.Errorf("%s is not empty, and what it holds would pass for scores: remove it, or choose another folder", folder)
	}
	s = s.Scope("mercer.WriteCSV")
	written := beam.ParDo(s, &writeFn{folder}, scores)
	beam.ParDo0(s, &sealFn{folder}, beam.Impulse(s), beam.SideInput{Input: written})
	return nil
}

var escapeWildcards = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

type writeFn struct{ Folder string }

// A receipt stands for a part that was written, or for the end of a file that has some number of parts.
type receipt struct {
	End          bool
	Files, Parts int
}

// ProcessElement names a part by its place alone, so that a retry replaces it.
func (f *writeFn) ProcessElement(ctx context.Context, scores Scores) (receipt, error) {
	if len(scores.Columns) == 0 {
		return receipt{true, scores.Files, scores.Batch}, nil
	}
	var b bytes.Buffer
	w := sheet.NewCSV(&b)
	for _, c := range scores.Columns {
		w.Text(c.Name)
	}
	_ = w.EndRow() // A buffer takes every write.
	for row := range scores.Columns[0].Texts {
		for _, c := range scores.Columns {
			switch {
			case len(c.Texts) > 0:
				w.Text(c.Texts[row])
			case math.IsNaN(c.Numbers[row]):
				w.Text("")
			default:
				w.Number(c.Numbers[row])
			}
		}
		_ = w.EndRow()
	}
	path := fmt.Sprintf("%spart-%07d-%06d.csv", f.Folder, scores.File, scores.Batch)
	return receipt{}, writeWhole(ctx, path, b.Bytes())
}

// sealFn writes the marker if the receipts account for every part of every file.
type sealFn struct{ Folder string }

func (f *sealFn) ProcessElement(ctx context.Context, _ []byte, next func(*receipt) bool) error {
	files, ended, missing := 1, 0, 0
	for r := new(receipt); next(r); {
		if r.End {
			files, ended, missing = r.Files, ended+1, missing+r.Parts
		} else {
			missing--
		}
	}
	if ended != files || missing != 0 {
		return nil
	}
	return writeWhole(ctx, f.Folder+Marker, nil)
}

// writeWhole replaces a file at once: by renaming a local one, and in an object store by the close that commits it.
func writeWhole(ctx context.Context, path string, content []byte) error {
	if isLocal(path) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		return atomicfile.Write(ctx, path, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return err
	}
	defer fs.Close()
	w, err := fs.OpenWrite(ctx, path)
	if err == nil {
		_, err = w.Write(content)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
