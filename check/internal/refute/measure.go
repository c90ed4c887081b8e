package refute

import (
	"context"
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A View returns some exact points as a variable sees them.
type View func(leaf expr.Node) [][]*big.Rat

// Whole is the view of a formula without brackets.
func Whole(points [][]*big.Rat) View { return func(expr.Node) [][]*big.Rat { return points } }

// A measure finds one variable exactly at each pair of points. That for R also finds the cosine and S.
type measure struct {
	leaf      expr.Node
	x         [][]*big.Int // the points, times unit
	unit      *big.Int
	lengths   []*big.Int // squared
	hasAngles bool       // the formula uses more than R
}

// measuresOf returns the measures for the variables of a formula.
func measuresOf(k expr.Node, view View) (measures []*measure) {
	for _, variable := range expr.Variables(k) {
		leaf, isAngular := variable, slices.Contains([]expr.Op{expr.T, expr.S, expr.Theta}, variable.Op())
		if isAngular {
			leaf = expr.Variable(expr.R, variable.Selection())
		}
		i := slices.IndexFunc(measures, func(m *measure) bool { return m.leaf == leaf })
		if i < 0 {
			m := &measure{leaf: leaf}
			m.x, m.unit = integers(view(variable)...)
			for _, x := range m.x {
				m.lengths = append(m.lengths, dot(new(big.Int), new(big.Int), x, x))
			}
			i, measures = len(measures), append(measures, m)
		}
		measures[i].hasAngles = measures[i].hasAngles || isAngular
	}
	return measures
}

// appendKey appends bytes that are equal only for pairs at which the measured variables are.
func (m *measure) appendKey(key []byte, i, j int) []byte {
	if m.leaf.Op() != expr.R {
		if v := m.sum(i, j); v != nil {
			return appendKey(appendKey(key, v.Num()), v.Denom())
		}
		return append(key, math.MaxUint8)
	}
	var xy, z big.Int
	dot(&xy, &z, m.x[i], m.x[j])
	key = appendKey(key, z.Add(m.lengths[i], m.lengths[j]).Sub(&z, &xy).Sub(&z, &xy))
	if m.hasAngles {
		key = appendKey(appendKey(key, &xy), z.Mul(m.lengths[i], m.lengths[j]))
	}
	return key
}

// sum returns a variable other than R, or nil where a negative value leaves it undefined.
func (m *measure) sum(i, j int) *big.Rat {
	op, sum := m.leaf.Op(), new(big.Rat)
	for at, u := range m.x[i] {
		v := m.x[j][at]
		gap := new(big.Int).Sub(u, v)
		switch {
		case op == expr.Manhattan || op == expr.Same:
			sum.Add(sum, new(big.Rat).SetInt(gap.Abs(gap)))
		case u.Sign() < 0 || v.Sign() < 0:
			return nil
		case op == expr.Overlap && gap.Sign() < 0:
			sum.Add(sum, new(big.Rat).SetInt(u))
		case op == expr.Overlap:
			sum.Add(sum, new(big.Rat).SetInt(v))
		case gap.Sign() != 0:
			sum.Add(sum, new(big.Rat).SetFrac(gap.Mul(gap, gap), new(big.Int).Add(u, v)))
		}
	}
	if op == expr.Same {
		return big.NewRat(int64(1-sum.Sign()), 1)
	}
	return sum.Quo(sum, new(big.Rat).SetInt(m.unit))
}

// spend announces the work of measuring point i against some others.
func (m *measure) spend(ctx context.Context, i, count int) {
	if m.leaf.Op() == expr.R {
		spendOnProducts(ctx, m.x[i], count)
	} else {
		effort.Spend(ctx, float64(8*count*len(m.x[i])))
	}
}

// pairAt returns the variables at two of the points. One that is undefined there is left out.
func pairAt(measures []*measure, i, j int) pair {
	at := pair{}
	for _, m := range measures {
		if m.leaf.Op() != expr.R {
			if v := m.sum(i, j); v != nil {
				at[m.leaf] = expr.Rational(v)
			}
			continue
		}
		over := func(v *big.Int) *big.Rat { return new(big.Rat).SetFrac(v, new(big.Int).Mul(m.unit, m.unit)) }
		for leaf, value := range between(over(m.lengths[i]), over(m.lengths[j]), over(dot(new(big.Int), new(big.Int), m.x[i], m.x[j]))) {
			at[expr.Variable(leaf.Op(), m.leaf.Selection())] = value
		}
	}
	return at
}
