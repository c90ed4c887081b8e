package compat

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// readSerials takes the number at index 0 of each row. No row skips an index, so each is its own column.
func (t *trainer) readSerials() error {
	for i := range t.x.Len() {
		row := t.x.Row(i)
		if len(row.Value) == 0 || row.Column(0) != 0 || !isInt32(row.Value[0]) || row.Value[0] < 1 || row.Value[0] >= float64(t.x.Columns()) {
			return wrongFormat(i+1, errors.New("sample_serial_number out of range"))
		}
		t.serials = append(t.serials, int(row.Value[0]))
	}
	return nil
}

// kernelValues returns the symmetric matrix of some rows.
func (t *trainer) kernelValues(ctx context.Context, rows []int) ([]float64, error) {
	n := len(rows)
	if n == 0 {
		return nil, errors.New("there are no rows to train on")
	}
	if err := resource.Take(ctx, fmt.Sprintf("a kernel matrix of %d rows", n), t.x.Bytes()+8*int64(n)*int64(n)); err != nil {
		return nil, err
	}
	var scratch []float64
	values, whole, largest := make([]float64, n*n), make([]float64, t.x.Columns()), 0.0
	for a, i := range rows {
		row := t.x.RowIn(&scratch, i)
		clear(whole)
		for k, v := range row.Value {
			whole[row.Column(k)] = v
		}
		for b, other := range rows {
			v := whole[t.serials[other]]
			values[a*n+b], largest = v, max(largest, math.Abs(v))
		}
	}
	// The two halves may differ by the rounding of their digits.
	for a := range n {
		for b := range a {
			u, v := &values[a*n+b], &values[b*n+a]
			if math.Abs(*u-*v) > 1e-3*largest {
				return nil, fmt.Errorf("the kernel matrix is not symmetric: lines %d and %d give each other %v and %v", rows[a]+1, rows[b]+1, *u, *v)
			}
			*u = *u/2 + *v/2
			*v = *u
		}
	}
	return values, nil
}

// warnOfMatrix looks for a negative eigenvalue in a sample of the rows.
func (t *trainer) warnOfMatrix(ctx context.Context) error {
	rows := folds.Spaced(len(t.serials), 384)
	values, err := t.kernelValues(ctx, rows)
	if err != nil {
		return err
	}
	matrix, err := data.FromFlat(len(rows), len(rows), values)
	if err != nil {
		return err
	}
	report, err := check.Matrix(ctx, matrix, check.MatrixOptions{})
	if err == nil && report.Verdict == check.Invalid {
		report.Renumber(func(row int) int { return rows[row] })
		t.warnf("the kernel matrix is not positive semidefinite, as %s; %s", strings.TrimSuffix(report.Reason, "."), stationary)
	}
	return err
}

// fitMatrix trains on the kernel values among some rows.
func (t *trainer) fitMatrix(ctx context.Context, j *job, rows []int) (*model.Model, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	values, err := t.kernelValues(ctx, rows)
	if err != nil {
		return nil, err
	}
	matrix, err := gram.Precomputed(len(rows), values)
	if err != nil {
		return nil, err
	}
	return machines.FitMatrix(ctx, matrix, j.y, j.Options)
}

// renumber replaces the positions from 1 that a model's vectors hold by the serial numbers there.
func renumber(vectors *data.Rows, serials []int) (*data.Rows, error) {
	rows := make([]data.SparseRow, vectors.Len())
	for i := range rows {
		rows[i] = data.SparseRow{Index: []uint64{0}, Value: []float64{float64(serials[int(vectors.Row(i).Value[0])-1])}}
	}
	return data.FromSparse(rows)
}
