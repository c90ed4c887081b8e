package auto

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
)

// objective writes out the mix of likelihoods with gonum, and leaves each row out by fitting the others.
func objective(t *testing.T, s *search, h *hyperparameters, leftOut func(row int, outputs []float64) float64) float64 {
	n := len(s.weights)
	c := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			sum := 1.0
			for term, v := range s.views {
				var manhattan, squared float64
				for k, f := range v.field {
					d := (v.Row(i).Value[k] - v.Row(j).Value[k]) * h.scale(term, f) / v.size[f]
					manhattan, squared = manhattan+math.Abs(d), squared+d*d
				}
				value := math.Exp(-manhattan)
				if u := math.Sqrt(5 * squared); term > 0 {
					value = (1 + u + u*u/3) * math.Exp(-u)
				}
				sum += h.amplitude(term) * value
			}
			c.SetSym(i, j, sum)
		}
		c.SetSym(i, i, c.At(i, i)+h.noise()/s.weights[i])
	}
	encoded := s.target.encode(h.power, folds.Every(n))
	y := mat.NewDense(n, encoded.Columns, nil)
	for i, row := range encoded.Vectors() {
		y.SetRow(i, row)
	}
	var alpha, forms mat.Dense
	if err := alpha.Solve(c, y); err != nil {
		t.Fatal(err)
	}
	forms.Mul(y.T(), &alpha)
	logDeterminant, _ := mat.LogDet(c)
	share, count := s.target.leftOutShare(), float64(min(3, encoded.Columns))
	sum := -(1 - share) * count * (forms.Trace()/float64(encoded.Columns) + logDeterminant) / 2
	for i := range n {
		var without mat.Dense
		without.CloneFrom(c)
		without.Set(i, i, 1e14) // A row of unbounded noise tells nothing.
		_ = alpha.Solve(&without, y)
		cross := mat.NewVecDense(n, mat.Row(nil, i, c))
		cross.SetVec(i, 0)
		var outputs mat.VecDense
		outputs.MulVec(alpha.T(), cross)
		sum += share * s.weights[i] * leftOut(i, outputs.RawVector().Data)
	}
	return sum
}

func TestGradientMatchesDifferences(t *testing.T) {
	const n, columns = 65, 3
	for _, labels := range [][]string{nil, {"a", "b"}, {"a", "b", "c", "d"}} {
		rng := rand.New(rand.NewPCG(1, uint64(len(labels))))
		values, rows := make([]float64, n*columns), &table{y: make([]float64, n), weights: make([]float64, n), labels: labels}
		for i := range n {
			row := values[i*columns:][:columns]
			row[0], row[1], row[2] = rng.NormFloat64(), rng.ExpFloat64(), float64(rng.IntN(2))
			rows.y[i], rows.weights[i] = math.Exp(row[0]+0.3*rng.NormFloat64()), 0.5+rng.Float64()
			if labels != nil {
				rows.y[i] = float64(i % len(labels))
				row[0] += rows.y[i]
			}
		}
		rows.rows, _ = data.FromFlat(n, columns, values)
		d, err := newDesign(t.Context(), rows.rows, rows.weights, data.ScaleStandard)
		if err != nil {
			t.Fatal(err)
		}
		s, h := &search{design: d, target: rows.newTarget(), weights: rows.weights}, startingPoint(columns)
		for i := range h.all {
			h.all[i] += 0.3 * rng.NormFloat64()
		}
		h.power = 0.4
		got, err := s.double.gradient(t.Context(), s, h, folds.Every(n))
		if err != nil {
			t.Fatal(err)
		}
		y := s.target.encode(h.power, folds.Every(n))
		variance := 1.0
		leftOut := func(row int, outputs []float64) float64 {
			c, ok := s.target.(*classes)
			if !ok {
				return -math.Pow(y.Row(row)[0]-outputs[0], 2) / (2 * variance)
			}
			logits := append(make([]float64, len(labels)-len(outputs)), outputs...)
			floats.AddScaledTo(logits, c.offsets, c.slope, logits)
			return logits[c.class[row]] - floats.LogSumExp(logits)
		}
		if labels == nil { // The errors' variance is their mean square, which is what doubling it shows.
			unit := objective(t, s, h, leftOut)
			variance = 2
			variance = (objective(t, s, h, leftOut) - unit) * 4 / s.target.leftOutShare() / n
		}
		for i := range h.all {
			const step = 1e-5
			h.all[i] += step
			above := objective(t, s, h, leftOut)
			h.all[i] -= 2 * step
			want := (above - objective(t, s, h, leftOut)) / (2 * step)
			h.all[i] += step
			// The gradient ignores the floor under the noise, which is 1e-5 of it.
			if !(math.Abs(got.all[i]-want) <= 1e-3*(0.1+math.Abs(want))) {
				t.Errorf("classes %v, parameter %d: got %g, want %g", labels, i, got.all[i], want)
			}
		}
	}
}

// The sizes leave a short last band, and cross a block and a task. The wider precision is tested above.
func TestSingleGradientFollowsDouble(t *testing.T) {
	const columns = 5
	for _, n := range []int{7, 64, 131, 259} {
		rng := rand.New(rand.NewPCG(2, uint64(n)))
		values, rows := make([]float64, n*columns), &table{y: make([]float64, n), weights: make([]float64, n)}
		for i := range values {
			values[i] = 1000 + rng.ExpFloat64()
		}
		for i := range n {
			rows.y[i], rows.weights[i] = math.Sin(values[i*columns])+0.1*rng.NormFloat64(), 0.5+rng.Float64()
		}
		rows.rows, _ = data.FromFlat(n, columns, values)
		d, err := newDesign(t.Context(), rows.rows, rows.weights, data.ScaleStandard)
		if err != nil {
			t.Fatal(err)
		}
		s, h := &search{design: d, target: rows.newTarget(), weights: rows.weights}, startingPoint(columns)
		*h.logNoise = math.Log(7e-4) // about the least that float32 is given
		want, _ := s.double.gradient(t.Context(), s, h, folds.Every(n))
		got, used, err := s.gradient(t.Context(), h, folds.Every(n))
		if err != nil || used != sample(&s.single) {
			t.Fatalf("%d rows: float32 was not used: %v", n, err)
		}
		if gap := floats.Distance(got.all, want.all, 2) / floats.Norm(want.all, 2); !(gap < 0.01) {
			t.Errorf("%d rows: the gradients differ by a share of %g", n, gap)
		}
		*h.logNoise = math.Log(1e-5)
		if _, used, err := s.gradient(t.Context(), h, folds.Every(n)); err != nil || used != sample(&s.double) {
			t.Errorf("%d rows: float64 was not used for little noise: %v", n, err)
		}
	}
}
