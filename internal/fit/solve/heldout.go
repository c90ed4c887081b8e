package solve

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// HeldOut is what a fit would predict for some of its rows if each were left out.
type HeldOut struct {
	Rows      []int
	Predicted []float64
}

// Probes find the leverages of a sample of the rows with any solver, as a few more targets. Each probe is ±1/√w
// at about one row in 24 and zero elsewhere. Its fit at such a row, over its value, is the row's leverage, plus the
// other rows' effects with random signs (Bekas, Kokiopoulou and Saad, "An estimator for the diagonal of a matrix").
type Probes struct {
	Count int // which may be 0
	slots int
	seed  uint64
}

// probeTolerance is the relative residual that a probe needs.
const probeTolerance = 3e-3

// NewProbes returns probes that cover about a thousand of some rows.
func NewProbes(rows int, seed uint64) Probes {
	const spacing, wanted, most = 24, 1000, 2000
	return Probes{Count: max(1, min(spacing, spacing*wanted/rows)), slots: max(spacing, rows/most), seed: seed}
}

// of returns the probe that has a row, or −1, and its sign there. Each run of rows is dealt to the slots from a random start.
func (p Probes) of(row int) (probe int, sign float64) {
	if p.Count == 0 {
		return -1, 0
	}
	random := rand.NewPCG(p.seed, uint64(row/p.slots)).Uint64()
	probe = (row + int(random>>40)) % p.slots
	if probe >= p.Count {
		return -1, 0
	}
	return probe, float64(random>>probe&1)*2 - 1
}

// With returns a batch that has the probes as its last targets, and the rows of it that they cover.
func (p Probes) With(b Batch) (_ Batch, covered []int) {
	probes := linalg.Vectors(p.Count, len(b.Weights))
	for i, w := range b.Weights {
		if probe, sign := p.of(b.First + i); probe >= 0 {
			probes[probe][i], covered = sign/math.Sqrt(w), append(covered, i)
		}
	}
	b.Targets, b.Probes = slices.Concat(b.Targets, probes), p.Count
	return b, covered
}

// LeftOut returns what a fit without each of some covered rows would predict for its first target.
// The batch has the probes, and residual gives a row's residual for any target.
func (b Batch) LeftOut(rows []int, residual func(target, row int) float64) *HeldOut {
	h := &HeldOut{}
	for _, i := range rows {
		c := len(b.Targets) - 1
		for b.Targets[c][i] == 0 {
			c--
		}
		// One less the leverage. Noise or rounding can take an estimate past its bounds.
		if rest := min(1, residual(c, i)/b.Targets[c][i]); rest > 0 {
			h.Rows, h.Predicted = append(h.Rows, i), append(h.Predicted, b.Targets[0][i]-residual(0, i)/rest)
		}
	}
	return h
}

// DropProbes removes the last targets of a solution.
func (s *Solution) DropProbes(count int) {
	kept := len(s.Bias) - count
	s.Coefficients, s.Bias, s.Regulariser = s.Coefficients[:kept], s.Bias[:kept], floats.Sum(s.halves[:kept])
}
