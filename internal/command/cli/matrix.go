package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/command/sheet"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// matrixFlags holds the flags of the commands that turn a kernel and rows into a matrix.
type matrixFlags struct {
	kernel         kernelFlags
	data           dataFlags
	output, format string
}

func (f *matrixFlags) register(a *app, cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "`file` to write to (default stdout)")
	choiceFlag(cmd, &f.format, "output-format", "what to write (default npy for a name that ends so, else csv)",
		[]option[string]{{"csv", "csv"}, {"npy", "npy"}, {"libsvm", "libsvm"}}...)
	f.kernel.register(cmd)
	f.data.register(cmd)
	a.resourceFlags(cmd)
}

// A matrixJob is what those commands start from.
type matrixJob struct {
	out    output
	format string
	kernel *kernel.Kernel // with its omitted widths filled in
	schema *data.Schema
	rows   *data.Rows // scaled
	target data.Target
}

// startMatrix checks the flags, and reads the file that the scaling and the kernel's widths are fitted to.
func (a *app) startMatrix(ctx context.Context, f *matrixFlags, formula, path string, others ...string) (*matrixJob, error) {
	if dataset.IsLearned(f.data.scale) {
		return nil, errors.New("scales are learned from a target, by train: choose another --scale")
	}
	job := &matrixJob{format: cmp.Or(f.format, "csv")}
	if f.format == "" && strings.EqualFold(filepath.Ext(f.output), ".npy") {
		job.format = "npy"
	}
	var err error
	if job.out, err = a.output(f.output, append(append(f.data.files(), path), others...)...); err != nil {
		return nil, err
	}
	if job.out.isStdout() && a.json {
		return nil, errors.New("--json takes stdout for its report: give the matrix a file with -o")
	}
	if job.kernel, err = f.kernel.parseBound(formula); err != nil {
		return nil, err
	}
	opts := f.data.options()
	opts.NoTarget, opts.KeepAll = true, true
	lang.Narrow(&opts.ReadOptions, job.kernel)
	set, err := a.readData(ctx, path, opts)
	if err != nil {
		return nil, err
	}
	if job.schema, job.rows, err = data.Fit(set.Rows, set.Weights, cmp.Or(f.data.scale, data.ScaleNone)); err != nil {
		return nil, err
	}
	if job.kernel, job.schema, err = lang.Adapt(job.kernel, dataset.Unsupervised(job.schema), job.rows, set.Weights); err != nil {
		return nil, err
	}
	job.target = set.Target
	job.kernel, err = job.kernel.For(job.rows, set.Weights)
	return job, err
}

// A matrix is computed a few rows at a time, so that it need not fit in memory.
type matrix struct {
	rows, columns int
	names         []string // for a CSV header, or nil
	numbered      bool     // LIBSVM's format gives each row its number, as a precomputed kernel needs
	// fill sets dst to the rows from first on. It is called from several goroutines.
	fill func(ctx context.Context, dst []float64, first int) error
}

// A matrixReport is the result of features and gram.
type matrixReport struct {
	Kernel     string   `json:"kernel"`
	Rows       int      `json:"rows"`
	Columns    int      `json:"columns"`
	Truncation *float64 `json:"truncation_error,omitzero"`
}

// finishMatrix writes the matrix, and reports on it unless it went to stdout and is exact.
func (a *app) finishMatrix(ctx context.Context, job *matrixJob, m matrix, truncation *float64) error {
	if job.format == "libsvm" && job.target.Len() > 0 {
		if _, err := job.target.Values(); err != nil {
			return fmt.Errorf("LIBSVM's format needs a target of numbers: %w", err)
		}
	}
	if least := 8 * float64(m.rows) * float64(m.columns); least > 4e9 {
		a.notef("note: the output has %d rows of %d numbers, which take %v or more", m.rows, m.columns, byteSize(min(least, 1<<62)))
	}
	ctx, done := a.progressBeside(ctx, "writing", job.out)
	err := job.out.write(func(w io.Writer) error { return job.stream(ctx, w, m) })
	if done(); err != nil || job.out.isStdout() && truncation == nil {
		return err
	}
	report := matrixReport{job.kernel.String(), m.rows, m.columns, truncation}
	return a.beside(job.out).report(report, func(w io.Writer) {
		fmt.Fprintf(w, "kernel\t%s\nwritten\t%d rows of %d columns\n", report.Kernel, m.rows, m.columns)
		if truncation != nil {
			fmt.Fprintf(w, "truncation\tan inner product of features is within %.3g of the kernel\n", *truncation)
		}
	})
}

// A matrixPiece is the working memory for some rows.
type matrixPiece struct {
	values  []float64
	encoded [2]bytes.Buffer // for this wave, and for the last one, which is being written
}

// stream computes and encodes a wave of pieces in parallel while it writes the last wave.
func (job *matrixJob) stream(ctx context.Context, w io.Writer, m matrix) error {
	if err := job.writeHeader(w, m); err != nil {
		return err
	}
	// A piece stays in the cache, but has a few rows at least, so that the columns' points are not read for each.
	height := max(1, min(1<<20/m.columns, 12), 1<<15/m.columns)
	pieces := make([]matrixPiece, max(1, min(4*parallel.Threads(ctx), 1<<21/(height*m.columns))))
	for wave, start := 0, 0; start < m.rows+height*len(pieces); wave, start = wave+1, start+height*len(pieces) {
		err := parallel.For(ctx, len(pieces)+1, func(task int) error {
			if task == 0 {
				for i := range pieces {
					if _, err := pieces[i].encoded[1-wave%2].WriteTo(w); err != nil {
						return err
					}
				}
				return nil
			}
			p, first := &pieces[task-1], start+(task-1)*height
			if first >= m.rows {
				return nil
			}
			if p.values == nil {
				p.values = make([]float64, min(height, m.rows)*m.columns)
			}
			values := p.values[:min(height, m.rows-first)*m.columns]
			if err := m.fill(ctx, values, first); err != nil {
				return err
			}
			return job.encode(&p.encoded[wave%2], m, values, first)
		})
		if err != nil {
			return err
		}
		resource.Report(ctx, float64(start)/float64(m.rows))
	}
	return nil
}

func (job *matrixJob) writeHeader(w io.Writer, m matrix) error {
	if job.format == "npy" {
		_, err := w.Write(sheet.AppendNPYHeader(nil, m.rows, m.columns))
		return err
	}
	if job.format != "csv" || m.names == nil {
		return nil
	}
	header := sheet.NewCSV(w)
	for _, name := range m.names {
		header.Text(name)
	}
	return header.EndRow()
}

func (job *matrixJob) encode(buffer *bytes.Buffer, m matrix, values []float64, first int) error {
	if job.format == "npy" {
		buffer.Grow(8 * len(values))
		buffer.Write(store.Append(buffer.AvailableBuffer(), values))
		return nil
	}
	table := sheet.NewCSV(buffer)
	for i := range len(values) / m.columns {
		row := values[i*m.columns : (i+1)*m.columns]
		if job.format == "libsvm" {
			buffer.Write(job.appendLIBSVM(buffer.AvailableBuffer(), m, row, first+i))
			continue
		}
		for _, v := range row {
			table.Number(v)
		}
		if err := table.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

// appendLIBSVM appends row i, with the label 0 if there is no target.
func (job *matrixJob) appendLIBSVM(line []byte, m matrix, row []float64, i int) []byte {
	label := 0.0
	if job.target.Len() > 0 {
		label, _ = job.target.Value(i)
	}
	if line = strconv.AppendFloat(line, label, 'g', -1, 64); m.numbered {
		line = strconv.AppendInt(append(line, " 0:"...), int64(i+1), 10)
	}
	for j, v := range row {
		if v != 0 || m.numbered {
			line = append(strconv.AppendInt(append(line, ' '), int64(j+1), 10), ':')
			line = strconv.AppendFloat(line, v, 'g', -1, 64)
		}
	}
	return append(line, '\n')
}
