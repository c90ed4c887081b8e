package zonal

import (
	"math/big"
	"math/bits"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// Moments sums w·cos(nθ) over the nodes of a quadrature, for n from 0, in fixed point.
type moments struct {
	sums  []big.Int
	scale int      // a sum stands for itself times 2^-scale
	slack ball.Mag // bounds the error of every sum
}

func newMoments(degree, scale int) *moments {
	return &moments{sums: make([]big.Int, degree+1), scale: scale}
}

// add takes in a node with the given weight and cosine, by m_{n+1} = 2x·m_n − m_{n−1}. On [−1, 1] an error
// in a step grows at most linearly with the steps after it, and one in x is magnified by at most n².
func (m *moments) add(weight, cosine ball.Ball) {
	degree := len(m.sums) - 1
	previous := weight.Fixed(m.scale)
	width := previous.BitLen() + 2*bits.Len(uint(degree)) + 1
	x, limit := cosine.Fixed(width), ball.Int(1).Fixed(width)
	if x.CmpAbs(limit) > 0 {
		x.Mul(limit, big.NewInt(int64(x.Sign())))
	}
	current, next := new(big.Int), new(big.Int)
	current.Rsh(current.Mul(previous, x), uint(width))
	for n := range m.sums {
		m.sums[n].Add(&m.sums[n], previous)
		next.Rsh(next.Mul(current, x), uint(width-1))
		previous, current = current, previous.Sub(next, previous)
	}
	steps := ball.MagOf(float64(degree + 1)).Pow(2)
	drift := weight.AbsUpper().Mul(cosine.Radius().Add(ball.Pow2(-width))).Add(ball.Pow2(1 - m.scale))
	m.slack = m.slack.Add(weight.Radius()).Add(drift.Mul(steps))
}

func (m *moments) merge(other *moments) {
	for n := range m.sums {
		m.sums[n].Add(&m.sums[n], &other.sums[n])
	}
	m.slack = m.slack.Add(other.slack)
}

// distance returns the largest difference between two sets of sums.
func (m *moments) distance(other *moments) ball.Mag {
	var largest ball.Mag
	var difference big.Int
	for n := range m.sums {
		largest = largest.Max(ball.Dyadic(difference.Sub(&m.sums[n], &other.sums[n]), -m.scale).AbsUpper())
	}
	return largest
}

// means returns the sums of w·P_n(cos θ). With α_k = (d/2−1)_k/k!, P_n(cos θ) is the
// average of cos((n−2k)θ) under the positive weights α_k α_{n−k}, which sum to (d−2)_n/n!.
func (m *moments) means(p ball.Prec, dim int) []ball.Ball {
	cosines := make([]ball.Ball, len(m.sums))
	for n := range cosines {
		cosines[n] = ball.Dyadic(&m.sums[n], -m.scale).Widen(m.slack)
	}
	if dim == 2 {
		return cosines
	}
	mu := make([]ball.Ball, len(cosines))
	alpha, total := []ball.Ball{ball.Int(1)}, ball.Int(1)
	var row []ball.Ball
	for n := range mu {
		row = row[:0]
		for k := 0; 2*k <= n; k++ {
			row = append(row, p.Mul(alpha[n-k], cosines[n-2*k]).Scale(min(1, n-2*k)))
		}
		mu[n] = p.Div(p.Dot(row, alpha), total)
		alpha = append(alpha, p.DivInt(p.MulInt(alpha[n], dim-2+2*n), 2*n+2))
		total = p.DivInt(p.MulInt(total, dim-2+n), n+1)
	}
	return mu
}
