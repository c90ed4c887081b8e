package model

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// leastScreened rows repay a screen, which must store the points again and may have to measure its error.
	leastScreened = 384
	// leastGroup rows repay the packing of the points for one class's machines, or leastSparseGroup if those are sparse.
	leastGroup, leastSparseGroup = 16, 128
	// leastError covers the order of a sum in float64. Beyond mostError, too many votes are in doubt for a screen to pay.
	leastError, mostError = 1e-6, 0.2
	// ballotBytes is what a screen holds for each row and class.
	ballotBytes = 24
)

// A screen finds the winners of votes with less work than all the outputs take, and leaves the close votes to the
// model's own arithmetic. It computes rough kernel values, and only for the machines of classes that can still win.
// A class that wins all its machines has won, so a right first guess needs only the points of those machines.
type screen struct {
	rough    *gram.Rough
	bound    float64 // on what 16-bit products add to the error of a sum
	parts    *fitted.Parts
	machines [][]gram.Term                 // the terms of each output
	contests []lazy.Value[*gram.RoughSums] // for each class, its machine against each other
	centres  *gram.RoughSums               // for each class, the mean over a few of its points; nil for two classes
	offsets  []float64                     // which turn those into minus half a squared distance, but for a constant
}

// screenFor returns a screen for the labels of that many rows, or nil if none pays. If the decision values
// are kept too, its kernel values are in float32.
func (m *Model) screenFor(ctx context.Context, exact expansion, rows int, keep bool) *screen {
	p := m.parts()
	e, ok := exact.(*gram.Expansion)
	if !ok || p.Readout != fitted.Votes || p.Link != nil || len(p.Classes) < 2 || screenBatch(ctx, rows, len(p.Classes)) < leastBatch {
		return nil
	}
	// The rows of earlier calls count, as a file comes in batches.
	if m.labelled.Add(int64(rows)) < int64(max(leastScreened, 3*groupSize(p)*len(p.Classes))) {
		return nil
	}
	// Whatever fails here is left to the exact expansion, which reports it if it matters.
	var s *screen
	if !keep {
		s, _ = m.halfScreen.Get(func() (*screen, error) {
			rough, bound, err := e.InHalves(ctx)
			return newScreen(ctx, p, rough, bound, err)
		})
	}
	if s == nil && (0 < p.SingleError && p.SingleError < mostError || p.Precision == gram.Single && len(p.Classes) > 2) {
		s, _ = m.singleScreen.Get(func() (*screen, error) {
			rough, err := e.InSingle(ctx)
			return newScreen(ctx, p, rough, 0, err)
		})
	}
	return s
}

// groupSize returns the fewest rows for which a class's points are packed.
func groupSize(p *fitted.Parts) int {
	if p.Points.IsSparse() {
		return leastSparseGroup
	}
	return leastGroup
}

// screenBatch returns the number of rows to screen at once.
func screenBatch(ctx context.Context, rows, classes int) int {
	return int(min(int64(rows), min(4*batchValues, resource.Spare(ctx)/4/ballotBytes)/int64(classes)))
}

func newScreen(ctx context.Context, p *fitted.Parts, rough *gram.Rough, bound float64, err error) (*screen, error) {
	if rough == nil || err != nil || !(bound < mostError) {
		return nil, err
	}
	s := &screen{rough: rough, bound: bound, parts: p}
	s.machines, s.contests = make([][]gram.Term, len(p.Bias)), make([]lazy.Value[*gram.RoughSums], len(p.Classes))
	for _, term := range p.Terms {
		s.machines[term.Output] = append(s.machines[term.Output], term)
	}
	if len(p.Classes) > 2 {
		if err := s.findCentres(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// output returns the machine of two classes, which is positive for the later.
func (s *screen) output(a, b int) int {
	a, b = min(a, b), max(a, b)
	return a*(2*len(s.parts.Classes)-a-1)/2 + b - a - 1
}

// contest returns the machines of a class, each as the output of its rival's number.
func (s *screen) contest(class int) *gram.RoughSums {
	sums, _ := s.contests[class].Get(func() (*gram.RoughSums, error) {
		var terms []gram.Term
		for rival := range s.contests {
			if rival == class {
				continue
			}
			for _, term := range s.machines[s.output(class, rival)] {
				terms = append(terms, gram.Term{Output: rival, From: term.From, Weights: term.Weights})
			}
		}
		return s.rough.Sums(len(s.contests), terms), nil
	})
	return sums
}

// findCentres samples the points that speak for each class. The nearest mean in the kernel's own space is a row's first guess.
func (s *screen) findCentres(ctx context.Context) error {
	classes, points := len(s.parts.Classes), s.parts.Points.Len()
	owners := slices.Repeat([]int{-1}, points)
	for a := range classes {
		for b := a + 1; b < classes; b++ {
			for _, term := range s.machines[s.output(a, b)] {
				for j, weight := range term.Weights {
					if weight < 0 {
						owners[term.From+j] = a
					} else if weight > 0 {
						owners[term.From+j] = b
					}
				}
			}
		}
	}
	members := make([][]int, classes)
	for point, class := range owners {
		if class >= 0 {
			members[class] = append(members[class], point)
		}
	}
	var terms []gram.Term
	sample, shares := []int{}, make([]float64, classes)
	for class, all := range members {
		count := min(len(all), max(4, min(64, points/classes/32)))
		if count == 0 {
			continue
		}
		term := gram.Term{Output: class, From: all[0], Weights: make([]float64, all[len(all)-1]+1-all[0])}
		shares[class] = 1 / float64(count)
		for i := range count {
			point := all[i*len(all)/count]
			sample, term.Weights[point-term.From] = append(sample, point), shares[class]
		}
		terms = append(terms, term)
	}
	sums := make([]float64, len(sample)*classes)
	s.centres, s.offsets = s.rough.Sums(classes, terms), make([]float64, classes)
	err := s.centres.Evaluate(ctx, sums, s.parts.Points, sample)
	for i, point := range sample {
		class := owners[point]
		s.offsets[class] -= shares[class] * sums[i*classes+class] / 2
	}
	return err
}

// predictScreened labels the rows that a screen can settle, and the others from the exact expansion.
func (m *Model) predictScreened(ctx context.Context, s *screen, exact expansion, x *data.Rows, opts Options, keep bool) (*Predictions, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	classes := m.parts().Classes
	result, batch := &Predictions{Labels: make([]string, x.Len()), Class: make([]int, x.Len())}, screenBatch(ctx, x.Len(), len(classes))
	if keep {
		result.Values = make([]float64, x.Len())
	}
	batch = max(batch, 1)
	for first := 0; first < x.Len(); first += batch {
		last := min(first+batch, x.Len())
		c := &count{screen: s, x: x.Slice(first, last), winners: result.Class[first:last]}
		if keep {
			c.values = result.Values[first:last]
		}
		if err := c.run(ctx); err != nil {
			return nil, err
		}
	}
	var doubtful []int
	for i, class := range result.Class {
		if class == undecided {
			doubtful = append(doubtful, i)
		} else {
			result.Labels[i] = classes[class]
		}
	}
	if doubtful == nil {
		return result, nil
	}
	again, err := m.predict(ctx, exact, x.Select(doubtful), opts)
	if err != nil {
		return nil, err
	}
	for at, i := range doubtful {
		result.Labels[i], result.Class[i] = again.Labels[at], again.Class[at]
		if keep {
			result.Values[i] = again.Values[at]
		}
	}
	return result, nil
}
