package spectrum_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/spectrum"
)

func onBall(t testing.TB, formula string, dim, degree int, opts spectrum.Options) *spectrum.Ball {
	t.Helper()
	b, err := spectrum.OnBall(t.Context(), kernel.MustParse(formula), dim, degree, opts)
	if err != nil {
		t.Fatalf("%s in %d dimensions: %v", formula, dim, err)
	}
	return b
}

func TestBallMatchesReferences(t *testing.T) {
	for i, r := range references("ball") {
		formulas := []string{r.Kernel}
		if i%3 == 0 && !testing.Short() {
			formulas = append(formulas, r.Kernel+" + (abs(r) - r)") // the same kernel, in a form that is only estimated
		}
		for j, formula := range formulas {
			d := onBall(t, formula, r.Dim, r.Degree, spectrum.Options{}).Degrees[r.Degree]
			if d.Certified != (j == 0) || len(d.Eigenvalues) == 0 || j == 0 && len(d.Eigenvalues) != len(r.Eigenvalues) {
				t.Fatalf("%s, d=%d: got %+v, want %v", formula, r.Dim, d, r.Eigenvalues)
			}
			for l, got := range d.Eigenvalues {
				matches(t, fmt.Sprintf("%s, d=%d, degree %d, eigenvalue %d", formula, r.Dim, r.Degree, l), got, r.Eigenvalues[l])
			}
		}
	}
}

// The paper ends with t^p. It has one eigenvalue in each degree n ≤ p with p−n even, and the radial function
// u^p, where the paper prints u^d. On S², t⁴ = P_0/5 + 4P_2/7 + 8P_4/35.
func TestClosingExample(t *testing.T) {
	const p, dim = 4, 3
	b := onBall(t, "t^4", dim, 6, spectrum.Options{})
	for n, g := range []float64{1.0 / 5, 0, 4.0 / 7, 0, 8.0 / 35, 0, 0} {
		d := b.Degrees[n]
		if !d.Certified || len(d.Eigenvalues) != int(math.Ceil(g)) {
			t.Fatalf("degree %d is %+v", n, d)
		}
		if g == 0 {
			continue
		}
		near(t, fmt.Sprint("eigenvalue ", n), d.Eigenvalues[0].Float64(), 4*math.Pi*g/float64((2*n+1)*(2*p+dim)), 1e-16)
		for _, u := range []float64{0, 0.3, 1} {
			phi := must(b.Eigenfunctions(t.Context(), n)).Radial(u)[0]
			near(t, fmt.Sprintf("φ_%d(%v)", n, u), phi, math.Sqrt((2*p+dim)/float64(dim))*math.Pow(u, p), 1e-15)
		}
	}
}

func TestEq21(t *testing.T) {
	const u, v, cosine = 0.3, 0.9, 0.6
	for _, formula := range []string{"exp(2*t)", "exp(-r)"} {
		sum, p := 0.0, spectrum.Gegenbauer(4, 40, cosine)
		for n, kappa := range must(onBall(t, formula, 4, 40, spectrum.Options{Modes: 1}).Kappa(t.Context(), u, v)) {
			sum += kappa.Float64() * p[n]
		}
		near(t, formula, sum, kernel.MustParse(formula).Eval([]float64{u, 0}, []float64{v * cosine, v * 0.8}), 1e-15)
	}
}

// Applying the kernel to an eigenfunction, by a product rule on the disc, gives it back times its eigenvalue.
func TestTheorem5(t *testing.T) {
	const radius, degree, size = 1.5, 1, 20
	lengths, spans := make([]float64, size), make([]float64, size)
	quad.Legendre{}.FixedLocations(lengths, spans, 0, radius)
	points, weights := [][]float64{{0.5, -0.7}}, []float64{0}
	for i, u := range lengths {
		for j := range size {
			sin, cos := math.Sincos(2 * math.Pi * float64(j) / size)
			points, weights = append(points, []float64{u * cos, u * sin}), append(weights, 2*u*spans[i]/(radius*radius*size))
		}
	}
	for _, formula := range []string{"exp(t)", "exp(-r^2/2)", "tanh(0.5 + t/4)", "s*t + t", "1/(9 + r^2)"} {
		k, b := kernel.MustParse(formula), onBall(t, formula, 2, degree, spectrum.Options{Radius: radius, Modes: 2})
		phi := must(must(b.Eigenfunctions(t.Context(), degree)).Evaluate(t.Context(), must(data.FromSlices(points))))
		if len(phi[0]) != 4 {
			t.Fatalf("%s has %d eigenfunctions, want 2 times 2", formula, len(phi[0]))
		}
		for f, want := range phi[0] {
			var image, square float64
			for i, w := range weights {
				image, square = image+w*k.Eval(points[0], points[i])*phi[i][f], square+w*phi[i][f]*phi[i][f]
			}
			mean := b.Degrees[degree].MeanEigenvalues[f/2].Float64()
			near(t, fmt.Sprint(formula, ": the image of function ", f), image/mean, want, 1e-7)
			near(t, fmt.Sprint(formula, ": its mean square"), square, 1, 1e-9)
			near(t, fmt.Sprint(formula, ": its eigenvalue"), b.Degrees[degree].Eigenvalues[f/2].Float64()/mean, math.Pi*radius*radius, 1e-14)
		}
	}
}

// A kernel can be valid on the sphere and not on the ball, against the paper's abstract.
func TestBallAsksMoreThanSphere(t *testing.T) {
	const formula = "exp(t) - 0.52*t^2"
	if err := onSphere(t, formula, 3, 20, spectrum.Options{}).CheckValid(); err != nil {
		t.Error(err)
	}
	values := onBall(t, formula, 3, 2, spectrum.Options{}).Degrees[2].Eigenvalues
	if !slices.ContainsFunc(values, func(v spectrum.Value) bool { return v.Sign() < 0 && v.Certified() }) {
		t.Errorf("the eigenvalues of degree 2 are %v", values)
	}
}

func TestBallRefusesWhatItCannotResolve(t *testing.T) {
	for _, formula := range []string{"1/(1 - 2*t)", "log(t)", "exp(-1000*r)"} {
		if b, err := spectrum.OnBall(t.Context(), kernel.MustParse(formula), 3, 1, spectrum.Options{}); err == nil {
			t.Errorf("%s gave %v", formula, b.Degrees)
		}
	}
}

func gramMatrix(k *kernel.Kernel, points [][]float64) *mat.SymDense {
	g := mat.NewSymDense(len(points), nil)
	for i := range points {
		for j := range i + 1 {
			g.SetSym(j, i, k.Eval(points[i], points[j]))
		}
	}
	return g
}

// The eigenvalues of K/M for M uniform points differ from the mean eigenvalues by about 1/√M.
func TestGramEigenvaluesApproachTheSpectrum(t *testing.T) {
	const dim, leading = 3, 10
	for _, c := range []struct {
		formula string
		inside  bool
	}{{"exp(2*t)", false}, {"exp(-r)", false}, {"exp(2*t)", true}, {"exp(-r)", true}} {
		var want []float64
		if c.inside {
			for n, d := range onBall(t, c.formula, dim, 4, spectrum.Options{}).Degrees {
				for _, v := range d.MeanEigenvalues {
					want = append(want, slices.Repeat([]float64{v.Float64()}, 2*n+1)...)
				}
			}
		} else {
			for n, d := range onSphere(t, c.formula, dim, 4, spectrum.Options{}).Degrees {
				want = append(want, slices.Repeat([]float64{d.MeanEigenvalue.Float64()}, 2*n+1)...)
			}
		}
		slices.Sort(want)
		rng, last := rand.New(rand.NewPCG(5, 6)), math.Inf(1)
		for _, rows := range []int{25, 400} {
			points := spherePoints(rng, rows, dim)
			for i := 0; c.inside && i < rows; i++ {
				floats.Scale(math.Cbrt(rng.Float64()), points[i])
			}
			var eigen mat.EigenSym
			eigen.Factorize(gramMatrix(kernel.MustParse(c.formula), points), false)
			ratios := floats.DivTo(make([]float64, leading), eigen.RawValues()[rows-leading:], want[len(want)-leading:])
			gap := floats.Distance(ratios, slices.Repeat([]float64{float64(rows)}, leading), 1) / float64(leading*rows)
			if !(gap < min(last/2, 2.5/math.Sqrt(float64(rows)))) {
				t.Errorf("%+v: at %d rows the mean relative gap is %.3f, after %.3f", c, rows, gap, last)
			}
			last = gap
		}
	}
}

func BenchmarkOnBall(b *testing.B) {
	for b.Loop() {
		onBall(b, "exp(t)", 3, 20, spectrum.Options{})
	}
}

// The sampled operators of so narrow a kernel are below 1e-122, where gonum's eigensolver panics.
func TestANarrowKernelOnALargeBall(t *testing.T) {
	b := must(spectrum.OnBall(t.Context(), kernel.MustParse("exp(-r)"), 784, 0, spectrum.Options{Radius: 255}))
	if d := b.Degrees[0]; d.Certified || len(d.Eigenvalues) > 0 {
		t.Errorf("got %+v, but no eigenvalue can be told from zero", d)
	}
}
