package spectrum

import (
	"fmt"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// Penalty returns Ω[f] = 1/(2μ_n) for a function f of this degree with mean square 1.
// It reports false where the eigenvalue is not positive, as no such f has a finite penalty.
func (d Degree) Penalty() (Value, bool) {
	v := d.MeanEigenvalue
	if v.Sign() <= 0 {
		return Value{}, false
	}
	v.x = working(v.digits).Div(ball.Float(0.5), v.x)
	return v, true
}

// Regularise applies the regularisation operator P of eq 8 to Σ f[j]·Y_j, where Y are the [Harmonics] and f
// ends at any of them. It returns the coefficients of Pf, which are f[j]/√μ_n. In the inner product of
// such coefficients, ⟨Pk(x,·), Pk(y,·)⟩ = k(x,y) (eq 6). It fails if f has a part that the kernel lacks.
func (s *Sphere) Regularise(f []float64) ([]float64, error) {
	result, from := make([]float64, len(f)), 0
	for n, d := range s.Degrees {
		to := len(f)
		if d.Multiplicity.Cmp(big.NewInt(int64(to-from))) < 0 {
			to = from + int(d.Multiplicity.Int64())
		}
		root := ball.Prec(64).Sqrt(d.MeanEigenvalue.shown()).Float64()
		for j := from; j < to; j++ {
			if f[j] == 0 {
				continue
			}
			if result[j] = f[j] / root; !(math.Abs(result[j]) <= math.MaxFloat64) {
				return nil, fmt.Errorf("coefficient %d is %v in degree %d, whose mean eigenvalue is %v, so it has no finite penalty",
					j, f[j], n, d.MeanEigenvalue)
			}
		}
		from = to
	}
	if from < len(f) {
		return nil, fmt.Errorf("there are %d coefficients, but only %d harmonics up to degree %d", len(f), from, len(s.Degrees)-1)
	}
	return result, nil
}

// Omega returns the regulariser Ω[f] = ½‖Pf‖² of eq 6, for coefficients as [Sphere.Regularise] takes them.
func (s *Sphere) Omega(f []float64) (float64, error) {
	pf, err := s.Regularise(f)
	sum := 0.0
	for _, v := range pf {
		sum += v * v
	}
	return sum / 2, err
}
