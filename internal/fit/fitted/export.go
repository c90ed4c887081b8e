package fitted

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// ToLIBSVM is the model's method of that name.
func (p *Parts) ToLIBSVM(labels []int32) (*svmfile.Model, *svmfile.Ranges, error) {
	p = new(*p) // whose terms and bias are replaced
	if p.Features != nil {
		return nil, nil, errors.New("LIBSVM's format holds points, and this model weights explicit features: train an SVM instead")
	}
	if p.Neighbours.Predicts() {
		return nil, nil, errors.New("LIBSVM's format has no nearest neighbours: train on all rows or on a basis of some size")
	}
	if p.Link != nil {
		return nil, nil, errors.New("LIBSVM's format has no learned kernel: train an SVM, or export to ONNX")
	}
	if p.Trend != nil {
		return nil, nil, errors.New("LIBSVM's format has no trend: train without one")
	}
	ranges, err := libsvmRanges(p.Schema)
	if err != nil {
		return nil, nil, err
	}
	f := &svmfile.Model{Type: svmfile.Type(slices.Index(libsvmMethods, p.Summary.Method))}
	if err := p.toLIBSVMKernel(&f.Kernel); err != nil {
		return nil, nil, err
	}
	c := cmp.Or(p.Calibration, &Calibration{})
	var order []int
	switch {
	case p.Readout == Votes:
		f.Type = max(f.Type, svmfile.CSVC)
		if labels == nil {
			labels, err = libsvmLabels(p.Classes)
		}
		f.Labels = labels
		if err == nil {
			order, err = p.toPairs(f)
		}
		if p.Calibration != nil && c.Link.Values == nil && p.Latent == nil { // LIBSVM has only the plain sigmoid.
			f.ProbA, f.ProbB = times(-1, c.Slopes), slices.Clone(c.Offsets)
		}
	case p.Readout == Largest || len(p.Bias) != 1:
		err = fmt.Errorf("LIBSVM has no model with %d separate outputs: it keeps one function, or one for each pair of classes", len(p.Bias))
	default:
		order = p.toFunction(f)
		if p.Readout == Inlier {
			f.Marks = slices.Clone(c.Marks)
		} else if p.Calibration != nil {
			f.ProbA = []float64{c.Laplace}
		}
	}
	if err == nil {
		f.Vectors, err = p.libsvmVectors(order)
	}
	if err == nil {
		err = f.Check()
	}
	if err != nil {
		return nil, nil, err
	}
	return f, ranges, nil
}

func libsvmRanges(schema *data.Schema) (*svmfile.Ranges, error) {
	switch {
	case schema.Scale() == data.ScaleUnit:
		return nil, errors.New("svm-scale cannot divide a row by its length: normalise the data first, and train without scaling")
	case schema.Columns() != dataset.SchemaOf(schema).Inputs():
		return nil, errors.New("svm-scale cannot place degrees on the sphere: convert the data first")
	case dataset.SchemaOf(schema).IsIdentity():
		return nil, nil
	}
	// svm-scale clips nothing, so a map onto [0, 1] can be any shift and spread.
	r, indices := &svmfile.Ranges{To: svmfile.Interval{High: 1}}, dataset.SchemaOf(schema).Layout().Indices
	shift, spread := dataset.SchemaOf(schema).Scaling()
	for j := range shift {
		f := svmfile.Feature{Index: uint64(j) + 1, Interval: svmfile.Interval{Low: shift[j], High: shift[j] + spread[j]}}
		if low, _ := dataset.SchemaOf(schema).Range(); dataset.SchemaOf(schema).Ignores(j) && low[j] == shift[j] {
			f.High = f.Low // svm-scale then leaves the feature out.
		}
		if indices != nil {
			f.Index = indices[j]
		}
		r.Features = append(r.Features, f)
	}
	return r, nil
}

func libsvmLabels(classes []string) ([]int32, error) {
	labels, target := make([]int32, len(classes)), data.Labels(classes)
	for i, class := range classes {
		v, ok := target.Value(i)
		if !ok || v != math.Trunc(v) || v < math.MinInt32 || v > math.MaxInt32 {
			return nil, fmt.Errorf("%w, which %.40q is not", svmfile.ErrLabel, class)
		}
		labels[i] = int32(v)
	}
	return labels, nil
}

// toLIBSVMKernel recognises a·k + c for one of LIBSVM's kernels k, and moves a and c into the terms and biases.
func (p *Parts) toLIBSVMKernel(k *svmfile.Kernel) error {
	if p.Summary.Precomputed {
		k.Type = svmfile.Precomputed
		return nil
	}
	tree, factor, constant := expr.Of(p.Kernel), 1.0, 0.0
	if !tree.IsPlain() {
		return fmt.Errorf("LIBSVM has no kernel %s: its kernels see all columns, through t or r", p.Kernel)
	}
	for !recognise(tree, k) {
		inner, other, op := tree.A(), tree.B(), tree.Op()
		if (op == expr.Mul || op == expr.Add) && other.Varies() {
			inner, other = other, inner
		}
		switch {
		case op == expr.Neg:
			factor = -factor
		case op == expr.Mul && !other.Varies():
			factor *= other.Value()
		case op == expr.Div && !other.Varies():
			factor /= other.Value()
		case op == expr.Add && !other.Varies():
			constant += factor * other.Value()
		case op == expr.Sub && !other.Varies():
			constant -= factor * other.Value()
		default:
			return fmt.Errorf("LIBSVM has no kernel %s: it has linear, poly, rbf and sigmoid", p.Kernel)
		}
		tree = inner
	}
	p.Bias, p.Terms = slices.Clone(p.Bias), slices.Clone(p.Terms)
	for i, term := range p.Terms {
		for _, w := range term.Weights {
			p.Bias[term.Output] += constant * w
		}
		p.Terms[i].Weights = times(factor, term.Weights)
	}
	return nil
}

func recognise(tree expr.Node, k *svmfile.Kernel) (ok bool) {
	*k = svmfile.Kernel{Type: svmfile.Polynomial, Degree: 1}
	if k.Gamma, k.Coef0, ok = vector.Linear(tree); ok {
		if k.Gamma == 1 && k.Coef0 == 0 {
			*k = svmfile.Kernel{Type: svmfile.Linear}
		}
		return true
	}
	switch tree.Op() {
	case expr.Pow:
		k.Degree, _ = tree.B().Int()
		k.Gamma, k.Coef0, ok = vector.Linear(tree.A())
		return ok && k.Degree > 0
	case expr.Tanh:
		k.Type, k.Degree = svmfile.Sigmoid, 0
		k.Gamma, k.Coef0, ok = vector.Linear(tree.A())
		return ok
	case expr.Exp:
		squared := expr.Rewrite(tree.A(), func(n expr.Node) expr.Node {
			if n == expr.Leaf(expr.R).To(expr.Int(2)) {
				return expr.Leaf(expr.T)
			}
			return n
		})
		slope, offset, ok := vector.Linear(squared)
		if c, exact := expr.Polynomial(tree.A(), expr.Leaf(expr.R)); exact && len(c) == 3 && c[0].Sign() == 0 && c[1].Sign() == 0 {
			slope, _ = c[2].Float64()
		} else if !ok || offset != 0 || tree.Uses(expr.T) {
			return false
		}
		*k = svmfile.Kernel{Type: svmfile.RBF, Gamma: -slope}
		return true
	default:
		return false
	}
}

// toFunction fills in the coefficients of a model with one output, and returns the points that have one.
func (p *Parts) toFunction(f *svmfile.Model) (order []int) {
	if f.Type < svmfile.OneClass {
		f.Type = svmfile.EpsilonSVR
	}
	sums := make([]float64, p.Points.Len())
	p.eachWeight(func(_, point int, w float64) { sums[point] += w })
	f.Rho, f.Coefficients = times(-1, p.Bias), make([][]float64, 1)
	for point, w := range sums {
		if w != 0 {
			order, f.Coefficients[0] = append(order, point), append(f.Coefficients[0], w)
		}
	}
	return order
}

// toPairs fills in the coefficients of a classifier, and returns its points grouped by class.
// A point's class is the one that its first coefficient favours.
func (p *Parts) toPairs(f *svmfile.Model) (order []int, err error) {
	var pairs [][2]int
	for a := range p.Classes {
		for b := a + 1; b < len(p.Classes); b++ {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	class := slices.Repeat([]int{-1}, p.Points.Len())
	f.Rho, f.Counts = p.Bias, make([]int, len(p.Classes))
	p.eachWeight(func(output, point int, w float64) {
		if class[point] < 0 {
			class[point] = pairs[output][0]
			if w > 0 {
				class[point] = pairs[output][1]
			}
			order, f.Counts[class[point]] = append(order, point), f.Counts[class[point]]+1
		}
	})
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(class[i]-class[j], i-j) })
	place := make([]int, len(class))
	for at, point := range order {
		place[point] = at
	}
	for range len(p.Classes) - 1 {
		f.Coefficients = append(f.Coefficients, make([]float64, len(order)))
	}
	p.eachWeight(func(output, point int, w float64) {
		switch a, b := pairs[output][0], pairs[output][1]; class[point] {
		case a:
			f.Coefficients[b-1][place[point]] -= w
		case b:
			f.Coefficients[a][place[point]] -= w
		default:
			err = errors.New("in LIBSVM each vector belongs to one class, and this model's points serve the pairs of others too")
		}
	})
	return order, err
}

// eachWeight visits the weights that are not 0.
func (p *Parts) eachWeight(visit func(output, point int, w float64)) {
	for _, term := range p.Terms {
		for j, w := range term.Weights {
			if w != 0 {
				visit(term.Output, term.From+j, w)
			}
		}
	}
}

func (p *Parts) libsvmVectors(order []int) (*data.Rows, error) {
	x, err := dataset.WithLayout(p.Points.Select(order), dataset.Layout{Indices: dataset.SchemaOf(p.Schema).Layout().Indices})
	if err != nil || !p.Summary.Precomputed {
		return x, err
	}
	serials := make([]data.SparseRow, len(order))
	for i := range serials {
		row := x.Row(i)
		if len(row.Index) != 1 {
			return nil, errors.New("a point of a precomputed kernel does not pick one row")
		}
		serials[i] = data.SparseRow{Index: []uint64{0}, Value: []float64{float64(dataset.RowsOf(x).Index(row.Column(0)))}}
	}
	return data.FromSparse(serials)
}
