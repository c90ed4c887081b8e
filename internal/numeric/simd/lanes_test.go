package simd

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func laneNormals(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

// inLane returns one problem's part of count entries from first on.
func inLane(x []float64, first, count, lane int) []float64 {
	v := make([]float64, count)
	for i := range v {
		v[i] = Entry(x, first+i)[lane]
	}
	return v
}

func TestLanePairsAndDistances(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, level := range Supported() {
		r := LanesFor(level)
		for _, columns := range []int{0, 1, 5} {
			const rows = 2 * DistanceBlock
			x, dst := laneNormals(rng, rows*columns*Lanes), make([]float64, Triangle(rows)*Lanes)
			for i, want := range []func(x, y []float64) float64{
				func(x, y []float64) float64 { return math.Pow(floats.Distance(x, y, 2), 2) }, floats.Dot,
				func(x, y []float64) float64 { return floats.Distance(x, y, 1) },
			} {
				[]LanePairFunc{r.Squares, r.Products, r.Sizes}[i](dst, x, rows, columns)
				for range 50 {
					a, lane := rng.IntN(rows), rng.IntN(Lanes)
					b := rng.IntN(a + 1)
					if got, want := Entry(dst, Triangle(a)+b)[lane], want(inLane(x, a*columns, columns, lane), inLane(x, b*columns, columns, lane)); !(math.Abs(got-want) < 1e-13) {
						t.Fatalf("%s, sum %d of %d columns: got %g, want %g", level, i, columns, got, want)
					}
				}
			}
			query := laneNormals(rng, columns)
			r.Distances(dst[:rows], x, query)
			for i, got := range dst[:rows] {
				for j, q := range query {
					got -= math.Pow(q-x[(i/DistanceBlock*columns+j)*DistanceBlock+i%DistanceBlock], 2)
				}
				if !(math.Abs(got) < 1e-13) {
					t.Fatalf("%s: distance %d is off by %g", level, i, got)
				}
			}
		}
	}
}

func TestLaneFactorsSolveTheirSystems(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, level := range Supported() {
		for _, n := range []int{1, 2, 3, 4, 5, 7, 8, 17, 30} {
			r, a := LanesFor(level), laneNormals(rng, Triangle(n+1+LanePadding)*Lanes)
			for i := range n {
				floats.AddConst(float64(3*n+5), Entry(a, Triangle(i)+i)[:])
			}
			Entry(a, 0)[1], Entry(a, 0)[2] = math.Inf(1), -1
			before := append([]float64(nil), a...)
			r.Cholesky(a, n)
			x := a[Triangle(n)*Lanes:]
			r.Backward(x, a[:Triangle(n)*Lanes], n)
			for lane := range Lanes {
				m, got := mat.NewSymDense(n, nil), mat.NewVecDense(n, inLane(x, 0, n, lane))
				for i := range n {
					for j, v := range inLane(before, Triangle(i), i+1, lane) {
						m.SetSym(i, j, min(v, 1e300))
					}
				}
				var image mat.VecDense
				image.MulVec(m, got)
				dropped := 0
				if lane == 1 && got.AtVec(0) == 0 {
					dropped = 1
				}
				solved := floats.Distance(image.RawVector().Data[dropped:], inLane(before, Triangle(n), n, lane)[dropped:], 1) < 1e-12
				if solved == (lane == 2) {
					t.Errorf("%s, %d rows, lane %d: the solution is %v", level, n, lane, got.RawVector().Data)
				}
			}
		}
	}
}
