package fitted

import (
	"errors"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
)

// Neighbours make a model condition each row on the points nearest to it, as a Gaussian process with some noise would.
// The points are distinct and in random order.
type Neighbours struct {
	Nearest int       // how many of the nearest points are taken, besides some from thinner samples
	Scales  []float64 // of each selection in the distance
	Noise   []float64 // for each point, beside the kernel's values
	// Values has the points' values for each output, less its bias and any trend. They take the place of the terms.
	// Without them, the neighbours give only the [Variance].
	Values [][]float64
	// Share is how much of a small variance is kept, where the terms predict better than the neighbours would.
	// A variance v under the prior's p counts as v·(Share + (1 − Share)·v/p).
	Share float64
}

// Predicts reports whether the outputs come from the neighbours.
func (n *Neighbours) Predicts() bool { return n != nil && len(n.Values) > 0 }

// neighbourSection has a payload with the number of neighbours, the share and the scales, then one with the noise, and then one for each output.
var neighbourSection = section{
	tag: "NEAR", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		if n := p.Neighbours; n != nil {
			for _, numbers := range slices.Concat([][]float64{append([]float64{float64(n.Nearest), n.Share}, n.Scales...), n.Noise}, n.Values) {
				emit(store.Append(nil, numbers))
			}
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		numbers, err := decodeFloats(payload)
		switch n := d.Neighbours; {
		case err != nil || len(numbers) == 0 || n == nil && len(numbers) < 2:
			return errOddLength
		case n == nil:
			d.Neighbours = &Neighbours{Nearest: int(max(0, min(numbers[0], math.MaxInt32))), Share: numbers[1], Scales: numbers[2:]}
		case n.Noise == nil:
			n.Noise = numbers
		default:
			n.Values = append(n.Values, numbers)
		}
		return nil
	},
	check: func(p *Parts) error {
		n := p.Neighbours
		if n == nil {
			return nil
		}
		misfits := func(v []float64) bool { return len(v) != p.Points.Len() || !AllFinite(v) }
		if p.Points.Len() == 0 || n.Nearest < 1 || n.Nearest > neighbours.MaxNearest || !(n.Share > 0 && n.Share <= 1) ||
			len(n.Scales) == 0 || !AllFinite(n.Scales) || misfits(n.Noise) || slices.Min(n.Noise) < 0 || slices.ContainsFunc(n.Values, misfits) ||
			n.Predicts() && (len(n.Values) != len(p.Bias) || len(p.Terms) > 0) {
			return errors.New("the neighbours do not fit the model")
		}
		return nil
	},
}
