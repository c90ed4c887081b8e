package fitted

import (
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// A Link is an increasing map from each output to what is read out: a quantity that was fitted on another
// scale, or the logit of a class. Output o becomes Slopes[o]·Curve(g) + Offsets[o].
type Link struct {
	Slopes, Offsets []float64
	Curve
}

// Apply maps the outputs of one row in place.
func (l *Link) Apply(outputs []float64) {
	for o, g := range outputs {
		outputs[o] = l.Slopes[o]*l.At(g) + l.Offsets[o]
	}
}

// The section has the number of outputs, the slopes, the offsets, the knots and the values at those.
var linkSection = section{
	tag: "LINK",
	check: func(p *Parts) error {
		l, outputs := p.Link, len(p.Bias)
		if l != nil && (len(l.Slopes) != outputs || len(l.Offsets) != outputs || !AllFinite(l.Slopes) || !AllFinite(l.Offsets) ||
			!l.isValid() || p.Variance != nil || p.SingleError != 0) {
			return errors.New("the link does not fit the model")
		}
		return nil
	},
	write: one(func(p *Parts) ([]byte, error) {
		l := p.Link
		if l == nil {
			return nil, nil
		}
		return store.Append(little.AppendUint64(nil, uint64(len(l.Slopes))), slices.Concat(l.Slopes, l.Offsets, l.Knots, l.Values)), nil
	}),
	read: func(d *decoding, payload []byte) error {
		numbers, err := decodeFloats(payload)
		if err != nil || len(numbers) == 0 || little.Uint64(payload) > uint64(len(numbers)-1)/2 {
			return errOddLength
		}
		n := int(little.Uint64(payload))
		d.Link = &Link{numbers[1:][:n], numbers[1+n:][:n], halves(numbers[1+2*n:])}
		return nil
	},
}
