package fitted

import (
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// A Calibration turns a model's outputs into probabilities. The readout says which fields are set.
type Calibration struct {
	// Each output g has the logit Slope·Link(g) + Offset. For [Votes], it is that of P(b | a or b) for the
	// pair a < b. For [Largest], the probabilities are proportional to the exponentials of the logits.
	Slopes, Offsets []float64
	Link            Curve // without knots, it leaves the output as it is
	// For [Inlier], the ten ascending outputs at which the probability steps up by a tenth.
	Marks []float64
	// For [Values], the scale of the Laplace distribution that the errors follow.
	Laplace float64
}

// MarkCount is the length of [Calibration.Marks].
const MarkCount = 10

func (p *Parts) checkCalibration() error {
	c := p.Calibration
	if c == nil {
		return nil
	}
	var pairs, marks int
	switch p.Readout {
	case Votes, Largest:
		pairs = len(p.Bias)
	case Inlier:
		marks = MarkCount
	default:
	}
	if c.Link.Values != nil && !c.Link.isValid() || len(c.Slopes) != pairs || len(c.Offsets) != pairs || len(c.Marks) != marks ||
		c.Laplace < 0 || !AllFinite(c.numbers()) || !slices.IsSorted(c.Marks) {
		return errors.New("the calibration does not fit the model")
	}
	return nil
}

func (c *Calibration) numbers() []float64 {
	return slices.Concat([]float64{c.Laplace}, c.Slopes, c.Offsets, c.Marks, c.Link.Knots, c.Link.Values)
}

var calibrationSection = section{
	tag: "PROB", check: (*Parts).checkCalibration,
	write: func(p *Parts, emit func([]byte)) error {
		if p.Calibration != nil {
			emit(p.Calibration.encode())
		}
		return nil
	},
	read: func(d *decoding, payload []byte) (err error) {
		d.Calibration, err = decodeCalibration(payload)
		return err
	},
}

// encode gives the numbers of slopes and of marks, then the Laplace scale, slopes, offsets, marks and link.
func (c *Calibration) encode() []byte {
	return store.Append(little.AppendUint32(little.AppendUint32(nil, uint32(len(c.Slopes))), uint32(len(c.Marks))), c.numbers())
}

func decodeCalibration(payload []byte) (*Calibration, error) {
	v, err := decodeFloats(payload)
	if err != nil || len(v) < 2 {
		return nil, errOddLength
	}
	pairs, marks := uint64(little.Uint32(payload)), uint64(little.Uint32(payload[4:]))
	if 2+2*pairs+marks > uint64(len(v)) {
		return nil, errOddLength
	}
	return &Calibration{Laplace: v[1], Slopes: v[2:][:pairs], Offsets: v[2+pairs:][:pairs], Marks: v[2+2*pairs:][:marks], Link: halves(v[2+2*pairs+marks:])}, nil
}
