package fitted

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// libsvmMethods names each [svmfile.Type] as a [Summary] does.
var libsvmMethods = []string{"svc", "nu-svc", "one-class", "svr", "nu-svr"}

func decodeLIBSVM[M any, P model[M]](file []byte) (P, error) {
	f, err := svmfile.Parse(file)
	if err == nil {
		var m P
		if m, err = FromLIBSVM[M, P](f); err == nil {
			return m, nil
		}
	}
	return nil, fmt.Errorf("the LIBSVM model is not valid: %w", err)
}

// FromLIBSVM returns the model that predicts as LIBSVM does with f. [Read] calls it for a
// file in that format. Two classes are put in sorted order; more keep the file's, which breaks ties.
func FromLIBSVM[M any, P model[M]](f *svmfile.Model) (P, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	p := Parts{Summary: Summary{Method: libsvmMethods[f.Type]}, Readout: Values}
	switch {
	case len(f.Labels) > 0:
		p.setPairs(f)
	case f.Type == svmfile.OneClass:
		p.Readout, p.Classes = Inlier, []string{"-1", "1"}
		if f.Marks != nil {
			p.Calibration = &Calibration{Marks: slices.Clone(f.Marks)}
		}
	case len(f.ProbA) > 0:
		p.Calibration = &Calibration{Laplace: f.ProbA[0]}
	}
	if len(f.Labels) == 0 {
		p.Terms, p.Bias = []gram.Term{{Weights: slices.Clone(f.Coefficients[0])}}, []float64{-f.Rho[0]}
	}
	if f.Kernel.Type == svmfile.Precomputed {
		rows, err := trainingRows(f.Vectors)
		if err != nil {
			return nil, err
		}
		return Precomputed[M, P](p, rows, 0)
	}
	var err error
	if p.Kernel, err = kernel.Parse(Formula(f.Kernel)); err != nil {
		return nil, err
	}
	return withPoints[M, P](p, f.Vectors, f.Vectors.Len())
}

// setPairs takes over a classifier, whose decision values have the other sign in LIBSVM.
func (p *Parts) setPairs(f *svmfile.Model) {
	p.Readout, p.Bias = Votes, slices.Clone(f.Rho)
	starts, sign := []int{0}, -1.0
	for class, label := range f.Labels {
		p.Classes, starts = append(p.Classes, strconv.Itoa(int(label))), append(starts, starts[class]+f.Counts[class])
	}
	if f.ProbA != nil && len(f.ProbA) == len(f.Rho) {
		p.Calibration = &Calibration{Slopes: times(-1, f.ProbA), Offsets: slices.Clone(f.ProbB)}
	}
	if len(f.Labels) == 2 && f.Labels[0] > f.Labels[1] {
		// The least step down leaves a decision value of exactly 0 to the class that has it in LIBSVM.
		slices.Reverse(p.Classes)
		sign, p.Bias[0] = 1, math.Nextafter(-f.Rho[0], math.Inf(-1))
		if p.Calibration != nil {
			p.Calibration.Offsets[0] *= -1
		}
	}
	output := 0
	for a := range f.Labels {
		for b := a + 1; b < len(f.Labels); b, output = b+1, output+1 {
			p.Terms = append(p.Terms,
				gram.Term{Output: output, From: starts[a], Weights: times(sign, f.Coefficients[b-1][starts[a]:starts[a+1]])},
				gram.Term{Output: output, From: starts[b], Weights: times(sign, f.Coefficients[a][starts[b]:starts[b+1]])})
		}
	}
}

func times(factor float64, values []float64) []float64 {
	products := make([]float64, len(values))
	for i, v := range values {
		products[i] = factor*v + 0 // adding 0 turns −0 into 0
	}
	return products
}

// trainingRows reads the vectors of a precomputed kernel as rows counted from 0.
func trainingRows(vectors *data.Rows) ([]int, error) {
	rows := make([]int, vectors.Len())
	for i := range rows {
		v := vectors.Row(i).Value
		if vectors.Columns() != 1 || dataset.RowsOf(vectors).Index(0) != 0 || len(v) != 1 || v[0] < 1 || v[0] > math.MaxInt32 || v[0] != math.Trunc(v[0]) {
			return nil, errors.New("a vector of a precomputed kernel must be 0:N, with the number N of a training row")
		}
		rows[i] = int(v[0]) - 1
	}
	return rows, nil
}

// Precomputed is [New] for parts that lack a kernel, a schema and points, and whose terms refer to
// the given rows of a kernel matrix with so many columns, or 0 if that is not known.
// See [Summary.Precomputed].
func Precomputed[M any, P model[M]](p Parts, rows []int, columns int) (P, error) {
	picks := make([]data.SparseRow, len(rows), len(rows)+1)
	for i, row := range rows {
		picks[i] = data.SparseRow{Index: []uint64{uint64(row) + 1}, Value: []float64{1}}
	}
	if columns > 0 { // a last row that is not kept tells the schema the width of a dense one
		picks = append(picks, data.SparseRow{Index: []uint64{uint64(columns)}, Value: []float64{1}})
	}
	x, err := data.FromSparse(picks)
	if err != nil {
		return nil, err
	}
	p.Kernel, p.Summary.Precomputed, p.Precision = kernel.MustParse("linear"), true, gram.Double
	return withPoints[M, P](p, x, len(rows))
}

// withPoints completes a model with the first rows of x, which are not scaled.
func withPoints[M any, P model[M]](p Parts, x *data.Rows, count int) (m P, err error) {
	if x.Len() == 0 {
		if x, err = data.FromSparse(make([]data.SparseRow, 1)); err != nil {
			return nil, err
		}
	}
	if p.Schema, p.Points, err = data.Fit(x, nil, data.ScaleNone); err != nil {
		return nil, err
	}
	p.Points = p.Points.Slice(0, count)
	return New[M, P](p)
}

// Regulariser returns [Summary.Regulariser]. If the model's file does not state it, as LIBSVM's do
// not, it takes about as long as predicting the model's points. It is nil if it cannot be known.
func (p *Parts) Regulariser(ctx context.Context) (*float64, error) {
	if known := p.Summary.Regulariser; known != nil || p.Summary.Precomputed || p.Summary.Rows > 0 {
		return known, nil
	}
	total := 0.0
	if p.Points.Len() == 0 {
		return &total, nil
	}
	matrix, err := gram.New(ctx, p.Kernel, p.Points)
	if err != nil {
		return nil, err
	}
	rows, weights := make([][]int, len(p.Bias)), make([][]float64, len(p.Bias))
	p.eachWeight(func(o, point int, w float64) { rows[o], weights[o] = append(rows[o], point), append(weights[o], w) })
	for o, alpha := range weights {
		if len(alpha) == 0 {
			continue
		}
		products := make([]float64, len(alpha))
		if err := matrix.Multiply(ctx, gram.Double, products, rows[o], rows[o], alpha); err != nil {
			return nil, err
		}
		for j, v := range products {
			total += alpha[j] * v / 2
		}
	}
	if !AllFinite([]float64{total}) {
		return nil, nil
	}
	return &total, nil
}

// Formula returns one of LIBSVM's kernels in the language of package kernel. A precomputed one is linear in its rows.
func Formula(k svmfile.Kernel) string {
	switch k.Type {
	case svmfile.Polynomial:
		if k.Degree == 0 {
			return "1"
		}
		return fmt.Sprintf("poly(degree=%d, gamma=%v, coef0=%v)", k.Degree, k.Gamma, k.Coef0)
	case svmfile.RBF:
		return fmt.Sprintf("rbf(gamma=%v)", k.Gamma)
	case svmfile.Sigmoid:
		return fmt.Sprintf("sigmoid(gamma=%v, coef0=%v)", k.Gamma, k.Coef0)
	default:
		return "linear"
	}
}
