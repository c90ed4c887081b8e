package svmfile

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Write writes the model file. Every number in it reads back exactly.
func (m *Model) Write(w io.Writer) error {
	if err := m.Check(); err != nil {
		return fmt.Errorf("the LIBSVM model is not valid: %w", err)
	}
	if last := m.Vectors.Columns() - 1; last >= 0 && dataset.RowsOf(m.Vectors).Index(last) > math.MaxInt32 {
		return fmt.Errorf("the index %d is beyond the 32 bits that LIBSVM reads", dataset.RowsOf(m.Vectors).Index(last))
	}
	if _, err := w.Write(m.header()); err != nil {
		return err
	}
	return writeLines(context.Background(), w, m.Vectors.Len(), 1+dataset.RowsOf(m.Vectors).Entries()/max(1, m.Vectors.Len()), m.appendVector)
}

func (m *Model) header() []byte {
	k := m.Kernel
	b := fmt.Appendf(nil, "svm_type %s\nkernel_type %s\n", typeNames[m.Type], kernelNames[k.Type])
	if k.Type == Polynomial {
		b = fmt.Appendf(b, "degree %d\n", k.Degree)
	}
	if k.Type == Polynomial || k.Type == RBF || k.Type == Sigmoid {
		b = fmt.Appendf(b, "gamma %.17g\n", k.Gamma)
	}
	if k.Type == Polynomial || k.Type == Sigmoid {
		b = fmt.Appendf(b, "coef0 %.17g\n", k.Coef0)
	}
	b = fmt.Appendf(b, "nr_class %d\ntotal_sv %d\n", len(m.Coefficients)+1, m.Vectors.Len())
	b = appendList(b, "rho", " %.17g", append([]float64{}, m.Rho...))
	b = appendList(b, "label", " %d", m.Labels)
	b = appendList(b, "probA", " %.17g", m.ProbA)
	b = appendList(b, "probB", " %.17g", m.ProbB)
	b = appendList(b, "prob_density_marks", " %.17g", m.Marks)
	b = appendList(b, "nr_sv", " %d", m.Counts)
	return append(b, "SV\n"...)
}

// appendList appends nothing for nil values.
func appendList[T any](b []byte, key, format string, values []T) []byte {
	if values == nil {
		return b
	}
	b = append(b, key...)
	for _, v := range values {
		b = fmt.Appendf(b, format, v)
	}
	return append(b, '\n')
}

func (m *Model) appendVector(b []byte, i int, scratch *[]float64) ([]byte, error) {
	for _, column := range m.Coefficients {
		b = appendReal(b, column[i], 17)
	}
	row := m.Vectors.RowIn(scratch, i)
	for k, v := range row.Value {
		if v != 0 {
			b = appendEntry(b, dataset.RowsOf(m.Vectors).Index(row.Column(k)), v, -1)
		}
	}
	return append(b, '\n'), nil
}

func appendEntry(b []byte, index uint64, v float64, digits int) []byte {
	return appendReal(append(strconv.AppendUint(b, index, 10), ':'), v, digits)
}

// appendReal appends a number as C's %g does, and a space. With −1 digits it takes as few as read back
// exactly, and writes a whole number of 32 bits in full.
func appendReal(b []byte, v float64, digits int) []byte {
	if whole := int32(v); math.Abs(v) < 1<<31 && float64(whole) == v && v != 0 && (digits != 6 || math.Abs(v) < 1e6) {
		return append(strconv.AppendInt(b, int64(whole), 10), ' ')
	}
	return append(strconv.AppendFloat(b, v, 'g', digits, 64), ' ')
}

// writeLines formats lines of about the given number of entries in parallel, and writes them in order.
func writeLines(ctx context.Context, w io.Writer, lines, entries int, appendLine func(b []byte, line int, scratch *[]float64) ([]byte, error)) error {
	buffers, size := make([][]byte, 4*parallel.Threads(ctx)), max(1, 1<<13/entries)
	for first := 0; first < lines; first += size * len(buffers) {
		err := parallel.For(ctx, len(buffers), func(i int) (err error) {
			b, scratch := buffers[i][:0], new([]float64)
			for line := first + i*size; line < min(lines, first+(i+1)*size) && err == nil; line++ {
				b, err = appendLine(b, line, scratch)
			}
			buffers[i] = b
			return err
		})
		for i := 0; i < len(buffers) && err == nil; i++ {
			_, err = w.Write(buffers[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
