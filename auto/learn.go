package auto

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A schedule says how many steps the search takes, and on how many rows the first and the last.
type schedule struct {
	steps, first, last int
	columns            int // at most, that the rows of a batch use
}

// scheduleFor spends more on many rows, whose final fit costs more anyway, and less on wide ones.
func scheduleFor(rows, columns int) schedule {
	const mostProducts = 5e7 // of two rows and a column, in a batch
	growth := min(2, max(0.75, math.Cbrt(float64(rows)/2400)))
	last := max(200, min(int(500*growth), int(math.Sqrt(mostProducts/float64(columns+1)))))
	return schedule{steps: int(48 * math.Sqrt(growth)), first: min(rows, 200), last: min(rows, last), columns: columns}
}

// rows returns the size of the batch when a share of the search is done.
func (s schedule) rows(done float64) int {
	const unit = 32 // Sizes then repeat, and fill whole vectors.
	if s.first == s.last || done == 1 {
		return s.last
	}
	return min(s.last, unit*int(math.Round(float64(s.first)*math.Pow(float64(s.last)/float64(s.first), done)/unit)))
}

// A search climbs the objective of [batch.gradient] by Adam (Kingma and Ba), on fresh rows at each step.
type search struct {
	*design
	target  target
	weights []float64 // with a mean of 1
	rng     *rand.Rand
	single  batch[float32]
	double  batch[float64]
}

// A sample is the batch that gave the last gradient, in either precision.
type sample interface {
	effects(ctx context.Context, h *hyperparameters) ([]float64, error)
	form(z []float64) float64
}

// gradient takes float32 where that serves, as a gradient only steers.
func (s *search) gradient(ctx context.Context, h *hyperparameters, rows []int) (*hyperparameters, sample, error) {
	if isSingleEnough(h, folds.Pick(s.weights, rows)) {
		gradient, err := s.single.gradient(ctx, s, h, rows)
		if err == nil && fitted.AllFinite(gradient.all) {
			return gradient, &s.single, nil
		}
	}
	gradient, err := s.double.gradient(ctx, s, h, rows)
	return gradient, &s.double, err
}

// learn finds the hyperparameters for the rows of a table.
func learn(ctx context.Context, t *table, opts Options) (*hyperparameters, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	t = t.forLearning()
	d, err := newDesign(ctx, t.rows, t.weights, opts.Scale)
	if err != nil {
		return nil, err
	}
	s := &search{design: d, target: t.newTarget(), weights: slices.Clone(t.weights), rng: rand.New(rand.NewPCG(opts.Seed, 0xa070))}
	floats.Scale(1/t.meanWeight(), s.weights)
	return s.run(ctx)
}

func (s *search) run(ctx context.Context) (*hyperparameters, error) {
	const (
		rate            = 0.15
		meanDecay       = 0.7
		squareDecay     = 0.9
		leastNoticeable = 0.3 // a gradient below this, in log likelihood for a factor of e, hardly moves its parameter
	)
	h, n := startingPoint(len(s.fields)), len(s.weights)
	if n < 3 {
		return h, nil
	}
	plan := scheduleFor(n, min(s.views[0].Columns(), 300*len(s.fields)))
	bytes := int64(8+2*len(terms))*linalg.LowerBytes[float64](plan.last) + 8*int64(plan.last)*int64(20*plan.columns+8*s.target.outputs())
	if err := resource.Take(ctx, "learning the kernel", bytes); err != nil {
		return nil, err
	}
	mean, square := make([]float64, len(h.all)), make([]float64, len(h.all))
	for step := range plan.steps {
		done := float64(step) / float64(plan.steps-1)
		rows := s.draw(h, plan.rows(done), done)
		gradient, b, err := s.gradient(ctx, h, rows)
		if err != nil {
			return nil, err
		}
		if step == plan.steps-1 {
			if h.effects, err = b.effects(ctx, h); err != nil {
				return nil, err
			}
		}
		floats.Scale(float64(n)/float64(len(rows)), gradient.all)
		gradient.addPrior(h)
		length := rate * min(1, 0.1+1.5*(1-done))
		meanSeen, squareSeen := 1-math.Pow(meanDecay, float64(step+1)), 1-math.Pow(squareDecay, float64(step+1))
		for i, g := range gradient.all {
			mean[i] += (1 - meanDecay) * (g - mean[i])
			square[i] += (1 - squareDecay) * (g*g - square[i])
			h.all[i] += length * mean[i] / meanSeen / (math.Sqrt(square[i]/squareSeen) + leastNoticeable)
		}
		if step >= 3 { // The starting kernel says little about the target's shape.
			h.power = s.target.betterPower(h.power, rows, b.form)
		}
		resource.Report(ctx, done*done)
	}
	return h, nil
}

// draw picks the rows of a batch. Those of a rare class are likelier, so that it has some to learn from.
//
// Random rows lie much farther apart than the rows of a large table do. Later batches therefore also hold a few
// clusters of near neighbours, which show the kernel at the distances that it will predict from.
func (s *search) draw(h *hyperparameters, size int, done float64) []int {
	const clusters = 4
	n := len(s.weights)
	if size >= n {
		return folds.Every(n)
	}
	waits := make([]float64, n) // The shortest are a weighted sample without replacement (Efraimidis and Spirakis).
	for i := range waits {
		waits[i] = s.rng.ExpFloat64() / s.target.appeal(i)
	}
	if done > 0.3 && n > 6*size {
		for _, centre := range least(waits, clusters) {
			for _, i := range least(s.distances(h, centre), size*6/10/clusters) {
				waits[i] = 0
			}
		}
	}
	return least(waits, size)
}

// least returns the positions of the smallest values.
func least(values []float64, count int) []int {
	const probes = 200
	// A bound from a sample spares sorting them all.
	sample := folds.Pick(values, folds.Spaced(len(values), probes))
	slices.Sort(sample)
	var positions []int
	for rank := 8 + 2*count*len(sample)/len(values); len(positions) < count; rank *= 2 {
		positions = positions[:0]
		for i, v := range values {
			if rank >= len(sample) || v <= sample[rank] {
				positions = append(positions, i)
			}
		}
	}
	slices.SortFunc(positions, func(i, j int) int { return cmp.Or(cmp.Compare(values[i], values[j]), i-j) })
	return positions[:count]
}

// distances returns the squared distance of each warped row from one of them, up to a constant. Each field has
// the largest of its scales.
func (s *search) distances(h *hyperparameters, from int) []float64 {
	v := s.views[0]
	squares, centre := make([]float64, v.Columns()), make([]float64, v.Columns())
	for j, f := range v.field {
		for t := range terms {
			squares[j] = max(squares[j], math.Pow(h.scale(t, f)/v.size[f], 2))
		}
	}
	var buffer []float64
	row := v.RowIn(&buffer, from)
	for k, value := range row.Value {
		centre[row.Column(k)] = value
	}
	distances := make([]float64, v.Len())
	for i := range distances {
		row = v.RowIn(&buffer, i)
		for k, value := range row.Value {
			j := row.Column(k)
			distances[i] += squares[j] * value * (value - 2*centre[j])
		}
	}
	return distances
}
