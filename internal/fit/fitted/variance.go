package fitted

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// A Variance makes a model's one output the mean of a Gaussian process, whose covariance is
//
//	Amplitude · (k(x, y) − ψ(x)·ψ(y) + M⁻¹ψ(x)·M⁻¹ψ(y) + Σ u(x)·u(y))
//
// Here ψ is the explicit features, or L⁻¹k(points, ·) for LLᵀ = K + diag(Diagonal), with K the kernel matrix of the points.
// With [Neighbours] the covariance is theirs, and there is no Diagonal, no Factor and no weight in Mean.
// L is not saved, since it takes 400 MB at 10,000 points. After loading, the first deviation computes it.
type Variance struct {
	Amplitude float64
	Noise     float64   // the variance of an observation about the function
	Diagonal  []float64 // one for each point
	// Factor has the rows of the lower triangle M. An exact process has none, and lacks that term.
	Factor []float64
	// Mean has the functions u, by which the fitted constant and trend are uncertain. Each is a constant,
	// a coefficient for each column of the [Trend], and a weight for each point or feature.
	Mean [][]float64
	// Cholesky is L, if the fit had it at hand.
	Cholesky *linalg.Lower[float64]
}

func (p *Parts) checkVariance() error {
	v, functions := p.Variance, p.Functions()
	if p.Neighbours != nil {
		functions = 0
	}
	size := 1 + len(p.Trend.Coordinates()) + functions
	if v != nil && (p.Readout != Values || len(p.Bias) != 1 || !v.fits(p.Functions(), p.Features != nil || p.Neighbours != nil) ||
		slices.ContainsFunc(v.Mean, func(u []float64) bool { return len(u) != size || !AllFinite(u) })) {
		return errors.New("the variance does not fit the model")
	}
	return nil
}

// fits reports whether v is that of some points, or of some explicit features.
func (v *Variance) fits(n int, explicit bool) bool {
	points := n
	if explicit {
		points = 0
	}
	return v != nil && n > 0 && len(v.Diagonal) == points && (len(v.Factor) == 0 || int64(len(v.Factor)) == int64(n)*int64(n+1)/2) &&
		v.Amplitude >= 0 && v.Noise >= 0 && AllFinite([]float64{v.Amplitude, v.Noise}) && AllFinite(v.Diagonal) && AllFinite(v.Factor)
}

// meanSection has a payload for each function of [Variance.Mean].
var meanSection = section{
	tag: "MEAN", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for _, u := range cmp.Or(p.Variance, &Variance{}).Mean {
			emit(store.Append(nil, u))
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		if d.Variance == nil {
			return errors.New("the uncertainty of the mean comes before any variance")
		}
		u, err := decodeFloats(payload)
		d.Variance.Mean = append(d.Variance.Mean, u)
		return err
	},
}

var varianceSection = section{
	tag: "VARI", check: (*Parts).checkVariance,
	write: func(p *Parts, emit func([]byte)) error {
		if p.Variance != nil {
			emit(p.Variance.encode())
		}
		return nil
	},
	read: func(d *decoding, payload []byte) (err error) {
		d.Variance, err = decodeVariance(payload)
		return err
	},
}

// encode gives the length of the diagonal, then the amplitude, the noise, the diagonal and the factor.
func (v *Variance) encode() []byte {
	b := store.Append(little.AppendUint64(nil, uint64(len(v.Diagonal))), []float64{v.Amplitude, v.Noise})
	return store.Append(store.Append(b, v.Diagonal), v.Factor)
}

func decodeVariance(payload []byte) (*Variance, error) {
	v, err := decodeFloats(payload)
	if err != nil || len(v) < 3 || little.Uint64(payload) > uint64(len(v)-3) {
		return nil, errOddLength
	}
	end := 3 + little.Uint64(payload)
	return &Variance{Amplitude: v[1], Noise: v[2], Diagonal: v[3:end], Factor: v[end:]}, nil
}

// latentSection has a payload for each of [Parts.Latent].
var latentSection = section{
	tag: "LTNT", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for _, v := range p.Latent {
			emit(v.encode())
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		v, err := decodeVariance(payload)
		d.Latent = append(d.Latent, v)
		return err
	},
	check: func(p *Parts) error {
		if p.Latent == nil {
			return nil
		}
		fits := p.Readout == Votes && p.Calibration != nil && len(p.Latent) == len(p.Bias)
		sizes := make([]int, len(p.Bias))
		for i := 0; fits && i < len(p.Terms); i++ {
			sizes[p.Terms[i].Output] += len(p.Terms[i].Weights)
		}
		for o := 0; fits && o < len(sizes); o++ {
			fits = p.Latent[o].fits(sizes[o], p.Features != nil) && (p.Features == nil || sizes[o] == p.Functions())
		}
		if !fits {
			return errors.New("the latent variances do not fit the model")
		}
		return nil
	},
}
