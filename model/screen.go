package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// mostScreenedError is the [Parts.SingleError] beyond which too many votes are in doubt for screening to pay.
const mostScreenedError = 0.02

// A screen gives outputs that are only good for a vote, at half the cost. It computes every row
// in float32, and again in float64 those rows whose winner rounding could have changed,
// or that lie far from the training scale.
type screen struct {
	expansion // in float64
	rough     expansion
	parts     *fitted.Parts

	// [Parts.SingleError] holds only for rows like the points: within their radius, and not far shorter.
	centre                  []float64
	centreSquare            float64
	mostRadius, leastLength float64 // both squared
}

func newScreen(exact, rough expansion, p *fitted.Parts) *screen {
	s := &screen{expansion: exact, rough: rough, parts: p, centre: make([]float64, p.Points.Columns()), leastLength: math.Inf(1)}
	var buffer []float64
	for i := range p.Points.Len() {
		row := p.Points.RowIn(&buffer, i)
		for k, v := range row.Value {
			s.centre[row.Column(k)] += v / float64(p.Points.Len())
		}
	}
	s.centreSquare = linalg.Dot(s.centre, s.centre)
	for i := range p.Points.Len() {
		radius, length := s.measure(p.Points.RowIn(&buffer, i))
		s.mostRadius = max(s.mostRadius, 1.25*radius)
		if length > 0 {
			s.leastLength = min(s.leastLength, length/1024)
		}
	}
	return s
}

// measure returns the squares of a row's distance from the centre and of its length.
func (s *screen) measure(row data.Row) (radius, length float64) {
	length = linalg.Dot(row.Value, row.Value)
	if row.Index == nil && len(row.Value) == len(s.centre) {
		if s.centreSquare <= 1e6*s.mostRadius { // the expanded form keeps enough digits
			return length - 2*linalg.Dot(row.Value, s.centre) + s.centreSquare, length
		}
		distance := floats.Distance(row.Value, s.centre, 2)
		return distance * distance, length
	}
	radius = length + s.centreSquare
	for k, v := range row.Value {
		if column := row.Column(k); column < len(s.centre) {
			radius -= 2 * v * s.centre[column]
		}
	}
	return radius, length
}

func (s *screen) covers(row data.Row) bool {
	radius, length := s.measure(row)
	return radius <= s.mostRadius && (length >= s.leastLength || !slices.ContainsFunc(row.Value, func(v float64) bool { return v != 0 }))
}

// voter returns what computes outputs of which only the winner matters.
func (m *Model) voter(ctx context.Context, exact expansion) expansion {
	p := m.parts()
	if p.Readout != fitted.Votes || p.Precision != gram.Double || p.Features != nil || !(0 < p.SingleError && p.SingleError < mostScreenedError) {
		return exact
	}
	m.buildScreen.Do(func() {
		m.screen = exact
		if rough, err := gram.NewExpansion(context.WithoutCancel(ctx), p.Kernel, p.Points, len(p.Bias), p.Terms, gram.Single); err == nil {
			m.screen = newScreen(exact, rough, p)
		}
	})
	return m.screen
}

func (s *screen) Evaluate(ctx context.Context, dst []float64, x *data.Rows) error {
	if s.rough.Evaluate(ctx, dst, x) != nil { // float32 may have overflowed
		return s.expansion.Evaluate(ctx, dst, x)
	}
	var doubtful []int
	var buffer []float64
	outputs, wins := len(s.parts.Bias), make([]int, len(s.parts.Classes))
	for i := range x.Len() {
		if !s.isDecided(dst[i*outputs:][:outputs], wins) || !s.covers(x.RowIn(&buffer, i)) {
			doubtful = append(doubtful, i)
		}
	}
	again := make([]float64, len(doubtful)*outputs)
	if s.expansion.Evaluate(ctx, again, x.Select(doubtful)) != nil {
		return s.expansion.Evaluate(ctx, dst, x) // so that the error has the row's own number
	}
	for at, i := range doubtful {
		copy(dst[i*outputs:][:outputs], again[at*outputs:])
	}
	return nil
}

// isDecided reports whether one class beats every other by more than the error, which grows with the sums.
func (s *screen) isDecided(sums []float64, wins []int) bool {
	size := 1.0
	for _, sum := range sums {
		size = max(size, math.Abs(sum))
	}
	clear(wins)
	output, margin := 0, size*s.parts.SingleError
	for a := range wins {
		for b := a + 1; b < len(wins); b++ {
			if v := sums[output] + s.parts.Bias[output]; v < -margin {
				wins[a]++
			} else if v > margin {
				wins[b]++
			}
			output++
		}
		if wins[a] == len(wins)-1 {
			return true
		}
	}
	return false
}
