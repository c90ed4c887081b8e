package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// LocalColumns is the most coordinates in which neighbours are sought by default.
	LocalColumns = 64
	// FewNearest is the least number of nearest rows that is chosen.
	FewNearest = 32
	// slack is the share of the squared error that an approximation may add to that of the exact fit.
	slack = 0.015
)

// Local predicts from the nearest places alone.
type Local struct {
	*neighbours.Places
	*neighbours.Predictor
	Points *data.Rows // of the places

	kernel *kernel.Kernel
	weight float64 // of an average row
}

// NewLocal debits and returns the places of some rows, in the order of their keys.
func NewLocal(ctx context.Context, k *kernel.Kernel, rows Batch, keys []uint64) (l *Local, err error) {
	l = &Local{kernel: k, weight: stat.Mean(rows.Weights, nil)}
	if l.Places, err = neighbours.NewPlaces(ctx, k, rows.Rows, keys, rows.Weights, rows.Targets...); err != nil {
		return nil, err
	}
	if err := resource.Take(ctx, fmt.Sprintf("ordering %d rows", len(l.First)), rows.Rows.Bytes()+8*int64(len(l.First))); err != nil {
		return nil, err
	}
	l.Points = rows.Rows.Select(l.First)
	l.Predictor, err = neighbours.NewPredictor(ctx, k, l.Points, nil)
	return l, err
}

// expectedErrors returns, for each number of nearest points, the squared error that the process expects of a
// prediction at a few of its points when they are left out. It is NaN if the kernel is no covariance.
func expectedErrors(ctx context.Context, p neighbours.Predictor, probes int, noise float64, counts ...int) (errs []float64, err error) {
	for _, p.Nearest = range counts {
		_, variances, err := p.LeaveOut(ctx, kernelmatrix.Span(0, min(probes, p.Len())), nil)
		if _, invalid := errors.AsType[*neighbours.InvalidError](err); invalid {
			variances[0] = math.NaN()
		} else if err != nil {
			return nil, err
		}
		errs = append(errs, stat.Mean(variances, nil)+noise)
	}
	return errs, nil
}

// Choose sets the noise for a λ, and the fewest nearest places that are enough. It reports whether any number is.
//
// Enough predict as well as an exact fit to all the places, up to the slack. Past exactRows, where an exact fit is
// no longer cheap, they may also give up a quarter of what the further places gain. So the error still falls with the rows.
func (l *Local) Choose(ctx context.Context, lambda float64, exactRows int) (enough bool, err error) {
	const probes, mostExcess = 64, 0.06
	counts := []int{FewNearest, 64, 128, 256}
	last := len(counts) - 1
	// Each doubling of the neighbours gains about 0.6 times what the last did.
	limit := func(errs []float64) float64 {
		before, after := errs[len(errs)-2], errs[len(errs)-1]
		return after * math.Pow(after/before, 1.5)
	}
	l.Noise = neighbours.Noise(lambda, l.Weights)
	var errs []float64
	for i, count := range counts {
		if i >= 2 && limit(errs) > (1-slack/4)*errs[i-1] { // More would gain nothing, and take eight times as long to try.
			errs = append(errs, errs[i-1])
			continue
		}
		next, err := expectedErrors(ctx, *l.Predictor, probes, lambda/l.weight, count)
		if err != nil {
			return false, err
		}
		errs = append(errs, next...)
	}
	best, atLimit := limit(errs), limit(errs)
	if l.Len() > exactRows && errs[0] > (1+slack)*best {
		ctx, release := resource.Scope(ctx)
		defer release()
		p, err := neighbours.NewPredictor(ctx, l.kernel, l.Points.Slice(0, exactRows), l.Scales())
		if err != nil {
			return false, err
		}
		p.Noise = l.Noise
		fewer, err := expectedErrors(ctx, *p, probes, lambda/l.weight, counts[last-1:]...)
		if err != nil {
			return false, err
		}
		atLimit = max(best, limit(fewer))
	}
	allowed := best * (1 + min(mostExcess, slack+(atLimit/best-1)/4))
	for i := range last {
		l.Nearest = counts[i]
		if errs[i] <= allowed {
			return true, nil
		}
	}
	// Exact blocks do little better than one of them, whose error lies between those of exactRows and of all.
	beyond := math.Log(BlockRows/float64(exactRows)) / math.Log(float64(l.Len())/float64(exactRows))
	return l.Len() > 2*BlockRows && errs[last-1] <= atLimit*math.Pow(best/atLimit, beyond), nil
}

// heldPlaces is how many are left out in turn.
const heldPlaces = 2000

// ChooseLambda returns the λ with the least squared error on places that are left out. The values have no intercept.
func (l *Local) ChooseLambda(ctx context.Context) (float64, error) {
	p, held := *l.Predictor, min(heldPlaces, l.Len())
	p.Nearest = cmp.Or(l.Nearest, FewNearest)
	sizes := make([]float64, len(l.Values))
	for c, y := range l.Values {
		sizes[c] = max(floats.Norm(y, 2), 0x1p-1000)
	}
	start, low, high := lambdaRange(floats.Dot(kernelmatrix.Diagonal(l.kernel, l.Points.Slice(0, held)), l.Weights[:held]) / float64(held) * 100)
	return Minimise(func(lambda float64) (sum float64, err error) {
		p.Noise = neighbours.Noise(lambda, l.Weights)
		means, _, err := p.LeaveOut(ctx, kernelmatrix.Span(0, held), l.Values)
		if _, invalid := errors.AsType[*neighbours.InvalidError](err); invalid {
			return math.Inf(1), nil
		}
		for at, mean := range means {
			i, c := at/len(sizes), at%len(sizes)
			miss := (mean - l.Values[c][i]) / sizes[c]
			sum += l.Weights[i] * miss * miss
		}
		return sum, err
	}, start, low, high, 10)
}

// HeldOut returns the first target's predictions at some places when they are left out. The rows are those that were given.
func (l *Local) HeldOut(ctx context.Context) (*HeldOut, error) {
	held := min(heldPlaces, l.Len())
	means, _, err := l.LeaveOut(ctx, kernelmatrix.Span(0, held), l.Values[:1])
	return &HeldOut{l.First[:held], means}, err
}

// Describe names the approximation.
func (l *Local) Describe() string {
	return fmt.Sprintf("the %d nearest neighbours of each row", l.Nearest)
}

// Spans reports whether a basis leaves so little of the kernel at some rows, beside the noise λ/w, that a fit on it is as good as exact.
func Spans(ctx context.Context, b *functions.Basis, rows Batch, lambda float64) (bool, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	f, err := Orthonormal(ctx, b)
	if linalg.IsIndefinite(err) {
		return false, nil
	}
	if err := cmp.Or(err, Take(ctx, b, 8*int64(b.Len())*int64(len(rows.Weights)))); err != nil {
		return false, err
	}
	values := linalg.NewMatrix[float64](len(rows.Weights), b.Len())
	if err := f.Evaluate(ctx, values.Data, values.Stride, rows.Rows, 0); gram.IsUndefined(err) {
		return false, nil // The fit names the row.
	} else if err := cmp.Or(err, f.transform(ctx, values)); err != nil {
		return false, err
	}
	missed := kernelmatrix.Diagonal(b.Kernel(), rows.Rows)
	for i, v := range values.Vectors() {
		missed[i] = rows.Weights[i] * (missed[i] - linalg.Dot(v, v))
	}
	return stat.Mean(missed, nil) <= slack*lambda, nil
}
