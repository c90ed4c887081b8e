package auto

import (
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
		rows, err := s.draw(ctx, h, plan.rows(done), done)
		if err != nil {
			return nil, err
		}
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
