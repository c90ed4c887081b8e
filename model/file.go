package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// Save writes the model to a file, which it replaces atomically.
func (m *Model) Save(path string) error {
	return atomicfile.Write(context.Background(), path, func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// Load reads the model in a file, which may also be one of LIBSVM's.
func Load(path string) (*Model, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := Read(f)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, err
}

// WriteTo writes the model in the format that [Read] reads.
func (m *Model) WriteTo(w io.Writer) (int64, error) { return m.parts().WriteTo(w) }

// Read reads a model, which must be all that r holds.
func Read(r io.Reader) (*Model, error) { return fitted.Read[Model](r) }

// ToLIBSVM returns the same function in LIBSVM's form, or says why it has none. Feature j of a table
// has index j, counted from 1. The ranges are those with which svm-scale has to prepare the rows,
// and nil if the model scales nothing.
//
// Each class gets the number in labels at its position. If labels is nil, the classes must be whole numbers.
func (m *Model) ToLIBSVM(labels []int32) (*svmfile.Model, *svmfile.Ranges, error) {
	return m.parts().ToLIBSVM(labels)
}
