package machines

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

// A twin is a formula, and the same kernel written in Go as a function of x·y and ‖x−y‖².
type twin struct {
	formula string
	at      func(dot, squared float64) float64
}

var (
	gaussian = twin{"exp(-r^2/4)", func(_, squared float64) float64 { return math.Exp(-squared / 4) }}
	straight = twin{"linear", func(dot, _ float64) float64 { return dot }}
	twins    = []twin{
		gaussian, straight,
		{"(1 + t/4)^3", func(dot, _ float64) float64 { return (1 + dot/4) * (1 + dot/4) * (1 + dot/4) }},
		{"laplace(gamma=0.5) + t/10", func(dot, squared float64) float64 { return math.Exp(-math.Sqrt(squared)/2) + dot/10 }},
	}
)

func (k twin) between(x, y []float64) float64 {
	var dot, squared float64
	for j := range x {
		dot, squared = dot+x[j]*y[j], squared+(x[j]-y[j])*(x[j]-y[j])
	}
	return k.at(dot, squared)
}

// An instance is a random problem. Its rows differ in their first column.
type instance struct {
	kernel  twin
	rows    [][]float64
	targets []float64 // for a classifier, the numbers of the classes
	options Options
	threads int
}

func randomInstance(rng *rand.Rand, kind Type, k twin, rows, columns, classes int) *instance {
	p := &instance{kernel: k, options: Options{Type: kind, Tolerance: 1e-3, LIBSVM: &LIBSVM{}}}
	for i := range rows {
		x := make([]float64, columns)
		for j := range x {
			x[j] = rng.NormFloat64() * min(1, 3/math.Sqrt(float64(columns)))
		}
		target := math.Sin(2*x[0]) + x[1] + 0.2*rng.NormFloat64()
		if kind == SVC || kind == NuSVC {
			target = float64(i % classes)
			x[i%classes%columns] += 1.5
		}
		p.rows, p.targets = append(p.rows, x), append(p.targets, target)
		p.options.Weights = append(p.options.Weights, []float64{1, 1, 0.5, 2.25}[rng.IntN(4)])
	}
	if kind == SVC || kind == SVR || kind == NuSVR {
		p.options.Cost = math.Pow(10, 3*rng.Float64()-1.5)
	}
	switch kind {
	case NuSVC:
		p.options.Nu = 0.6 + 0.1*rng.Float64()
	case OneClass, NuSVR:
		p.options.Nu = 0.05 + 0.6*rng.Float64()
	case SVR:
		p.options.Epsilon = new(0.4 * rng.Float64())
	default:
	}
	return p
}

func (p *instance) fit(t *testing.T) (*model.Model, error) {
	x, err := data.FromSlices(p.rows)
	if err != nil {
		t.Fatal(err)
	}
	return Fit(resource.With(t.Context(), resource.Options{Threads: p.threads}), kernel.MustParse(p.kernel.formula), x, data.Numbers(p.targets), p.options)
}

// verify fits the instance, and checks each of its machines against the conditions for an optimum.
func (p *instance) verify(t *testing.T) *model.Model {
	t.Helper()
	m, err := p.fit(t)
	if err != nil {
		t.Fatal(err)
	}
	if gap := *m.Summary().Gap; !(gap <= p.options.Tolerance) {
		t.Errorf("the reported gap is %g", gap)
	}
	objective, output := 0.0, 0
	classes := max(2, len(m.Classes()))
	for a := range classes {
		for b := a + 1; b < classes; b++ {
			objective += p.verifyMachine(t, m, output, float64(a), float64(b))
			output++
		}
	}
	// Kernel values in float32 move the reported objective by about their own relative error.
	if got := *m.Summary().Objective; !(math.Abs(got-objective) <= 1e-4*(1+math.Abs(objective))) {
		t.Errorf("the objective is %v, but was reported as %v", objective, got)
	}
	return m
}

// expect checks that the last fit took the path that its test is for.
func (p *instance) expect(t *testing.T, techniques dual.Technique) {
	t.Helper()
	if used := p.options.LIBSVM.Reports[0].used; used&techniques != techniques {
		t.Errorf("the solver used the techniques %011b, and not all of %011b", used, techniques)
	}
}

// coefficients returns the weight that one of the model's outputs gives each row.
func (p *instance) coefficients(parts fitted.Parts, output int) []float64 {
	rowOf := map[float64]int{}
	for i, x := range p.rows {
		rowOf[x[0]] = i
	}
	beta := make([]float64, len(p.rows))
	for _, term := range parts.Terms {
		for j, weight := range term.Weights {
			if term.Output == output {
				beta[rowOf[parts.Points.Row(term.From + j).Value[0]]] += weight
			}
		}
	}
	return beta
}

// verifyMachine checks that no feasible change of one coefficient lowers the Lagrangian by more
// than the tolerance, with the bias as the multiplier. It returns the dual objective.
func (p *instance) verifyMachine(t *testing.T, m *model.Model, output int, negative, positive float64) (objective float64) {
	t.Helper()
	kind, parts := p.options.Type, *fitted.Of(m)
	beta, classifies := p.coefficients(parts, output), kind == SVC || kind == NuSVC
	var members, support []int
	var sum, size, weight float64
	for i, b := range beta {
		if !classifies || p.targets[i] == negative || p.targets[i] == positive {
			members, weight = append(members, i), weight+p.options.Weights[i]
		}
		if b != 0 {
			support, sum, size = append(support, i), sum+b, size+math.Abs(b)
		}
	}
	cost, epsilon, wantedSum := p.options.Cost, m.Summary().Settings["epsilon"], 0.0
	switch kind {
	case NuSVC: // it is the SVC whose cost gives these coefficients the share nu
		cost = size / (p.options.Nu * weight)
	case OneClass:
		cost, wantedSum = 1, p.options.Nu*weight
	case NuSVR:
		if most := cost * p.options.Nu * weight; size > most*(1+1e-9) || epsilon > 2e-3 && size < most*(1-1e-9) {
			t.Errorf("the coefficients' sizes add up to %v, but nu asks for %v", size, most)
		}
	default:
	}
	if !(math.Abs(sum-wantedSum) <= 1e-9*size) {
		t.Errorf("the coefficients add up to %v, not %v", sum, wantedSum)
	}

	leastRising, greatestFalling := math.Inf(1), math.Inf(-1)
	for _, i := range members {
		f := 0.0
		for _, j := range support {
			f += beta[j] * p.kernel.between(p.rows[i], p.rows[j])
		}
		lower, upper, wanted := -cost*p.options.Weights[i], cost*p.options.Weights[i], p.targets[i]
		switch {
		case kind == OneClass:
			lower, wanted = 0, 0
		case classifies && wanted == positive:
			lower, wanted = 0, 1
		case classifies:
			upper, wanted = 0, -1
		}
		slack, slope := 1e-9*cost, f+parts.Bias[output]-wanted
		if beta[i] < lower-slack || beta[i] > upper+slack {
			t.Errorf("row %d has the coefficient %v, outside [%v, %v]", i, beta[i], lower, upper)
		}
		if beta[i] < upper-slack {
			leastRising = min(leastRising, slope+math.Copysign(epsilon, beta[i]+slack))
		}
		if beta[i] > lower+slack {
			greatestFalling = max(greatestFalling, slope+math.Copysign(epsilon, beta[i]-slack))
		}
		objective += beta[i] * f / 2
		if kind != NuSVC {
			objective -= beta[i] * wanted
		}
		if kind == SVR {
			objective += epsilon * math.Abs(beta[i])
		}
	}
	// The nu types bound the gap within each of two groups, whose levels are each within it of the bias.
	worst := greatestFalling - leastRising
	if kind == NuSVC || kind == NuSVR {
		worst = 0
	}
	if worst = max(worst, greatestFalling, -leastRising); !(worst <= *m.Summary().Gap+1e-8) {
		t.Errorf("the conditions fail by %g, but the reported gap is %g", worst, *m.Summary().Gap)
	}
	return objective
}

var types = []Type{SVC, NuSVC, OneClass, SVR, NuSVR}

func TestEveryTypeMeetsTheOptimalityConditions(t *testing.T) {
	for _, kind := range types {
		for seed := range uint64(12) {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(uint64(kind), seed))
				p := randomInstance(rng, kind, twins[seed%4], 60+rng.IntN(200), 3+rng.IntN(6), 2+rng.IntN(2))
				p.options.Tolerance = []float64{1e-3, 1e-6}[rng.IntN(2)]
				p.verify(t)
			})
		}
	}
}

func TestLargerProblemsMeetTheOptimalityConditions(t *testing.T) {
	if testing.Short() {
		t.Skip("the independent sums are slow")
	}
	wide := twin{"exp(-r^2/800)", func(_, squared float64) float64 { return math.Exp(-squared / 800) }}
	for name, c := range map[string]struct {
		kind          Type
		kernel        twin
		rows, columns int
		cost          float64
		uses          dual.Technique
	}{
		"stages":                {SVC, gaussian, 3100, 3, 2, dual.Sampling},
		"regression":            {SVR, gaussian, 1700, 4, 3, dual.Sampling},
		"neighbourhoods":        {SVR, twin{"exp(-r^2/2)", func(_, squared float64) float64 { return math.Exp(-squared / 2) }}, 2400, 6, 10, dual.Neighbourhoods},
		"two groups":            {NuSVR, gaussian, 2200, 4, 3, dual.Decomposition},
		"two groups, smaller":   {NuSVR, gaussian, 1700, 4, 3, dual.Sampling},
		"nonzero start":         {NuSVC, gaussian, 1700, 4, 0, dual.Decomposition},
		"stored block":          {NuSVC, twins[2], 1500, 200, 0, dual.CachedBlock},
		"all rows free":         {SVC, gaussian, 700, 100, 10, dual.Sampling},
		"rounded block":         {SVC, twin{"exp(-r^2)", func(_, squared float64) float64 { return math.Exp(-squared) }}, 900, 100, 10, dual.RoundedBlock},
		"wide rows":             {SVC, wide, 900, 400, 1, dual.Sampling | dual.StoredMatrix},
		"wide rows, nu":         {NuSVC, wide, 600, 400, 0, dual.StoredMatrix},
		"primal":                {OneClass, straight, 700, 30, 0, dual.PrimalNewton},
		"primal, sample":        {SVR, straight, 4100, 4, 1, dual.PrimalNewton | dual.Sampling},
		"primal, two groups":    {NuSVC, straight, 4100, 4, 0, dual.PrimalNewton | dual.Sampling},
		"primal with an offset": {NuSVR, twin{"t/3 + 5", func(dot, _ float64) float64 { return dot/3 + 5 }}, 600, 5, 1, dual.PrimalNewton},
		"wide linear":           {SVC, straight, 600, 300, 30, dual.SmallCostFirst | dual.CoordinateDescent},
		"large cost, cubic":     {SVC, twins[2], 3100, 2, 1e4, dual.SmallCostFirst},
		"large cost":            {SVC, straight, 3100, 12, 1e4, dual.PrimalNewton},
		"large cost, SVR":       {NuSVR, straight, 1600, 8, 1e4, dual.PrimalNewton},
	} {
		t.Run(name, func(t *testing.T) {
			p := randomInstance(rand.New(rand.NewPCG(1, 2)), c.kind, c.kernel, c.rows, c.columns, 2)
			p.options.Cost, p.threads = c.cost, 2
			m := p.verify(t)
			p.expect(t, c.uses)
			if r := p.options.LIBSVM.Reports[0]; c.uses&dual.PrimalNewton != 0 && r.Steps >= 400 {
				t.Errorf("Newton's method left %d steps on pairs", r.Steps)
			}
			p.threads = 1
			if alone, err := p.fit(t); err != nil || !slices.Equal(p.coefficients(*fitted.Of(alone), 0), p.coefficients(*fitted.Of(m), 0)) {
				t.Errorf("one thread gives another model than two (error %v)", err)
			}
		})
	}
}

// The cache serves all pairs of classes at once, and when it is full computes what it lacks.
func TestCachedRowsChangeNoModel(t *testing.T) {
	if testing.Short() {
		t.Skip("the independent sums are slow")
	}
	k := twin{"exp(-r^2/20)", func(_, squared float64) float64 { return math.Exp(-squared / 20) }}
	p := randomInstance(rand.New(rand.NewPCG(7, 8)), SVC, k, 1500, 320, 3)
	p.options.Cost, p.threads = 30, 2
	m := p.verify(t)
	p.expect(t, dual.RowCache)
	for _, bytes := range []int64{1, 9 << 20} {
		p.options.Cache, p.threads = bytes, 1
		other, err := p.fit(t)
		for output := range 3 {
			if err != nil || !slices.Equal(p.coefficients(*fitted.Of(other), output), p.coefficients(*fitted.Of(m), output)) {
				t.Errorf("a cache of %d bytes gives another machine %d (error %v)", bytes, output, err)
			}
		}
	}
}

// Rows without weight stay in a caller's matrix, so that the cache must count the others as the matrix does.
func TestAMatrixWithUnweightedRowsIsCachedRightly(t *testing.T) {
	if testing.Short() {
		t.Skip("the cache needs many wide rows")
	}
	p := randomInstance(rand.New(rand.NewPCG(7, 8)), SVC, twin{formula: "exp(-r^2/20)"}, 1500, 320, 3)
	p.options.Cost = 30
	clear(p.options.Weights[:100])
	want, err := p.fit(t)
	x, rowsErr := data.FromSlices(p.rows)
	if err := cmp.Or(err, rowsErr); err != nil {
		t.Fatal(err)
	}
	matrix, err := gram.New(t.Context(), kernel.MustParse(p.kernel.formula), x)
	if err != nil {
		t.Fatal(err)
	}
	p.options.LIBSVM = &LIBSVM{}
	got, err := FitMatrix(t.Context(), matrix, data.Numbers(p.targets), p.options)
	if err != nil {
		t.Fatal(err)
	}
	p.expect(t, dual.RowCache)
	if got, want := *got.Summary().Objective, *want.Summary().Objective; !(math.Abs(got-want) <= 1e-5*math.Abs(want)) {
		t.Errorf("the objective is %v on the matrix, and %v on the rows", got, want)
	}
}

// Where every row is free, the pairs of classes share the rounded blocks within each class.
func TestPairsShareTheBlocksOfTheirClasses(t *testing.T) {
	p := randomInstance(rand.New(rand.NewPCG(9, 10)), SVC, twin{"exp(-r^2)", func(_, squared float64) float64 { return math.Exp(-squared) }}, 700, 100, 3)
	p.options.Cost = 10
	p.verify(t)
	p.expect(t, dual.RoundedBlock)
}

// A row that is given several times is solved for once, and its coefficient spread over the copies within their bounds.
func TestCopiesActAsWeights(t *testing.T) {
	for _, kind := range types {
		rng := rand.New(rand.NewPCG(11, uint64(kind)))
		weighted := randomInstance(rng, kind, gaussian, 150, 3, 2)
		weighted.options.Tolerance = 1e-7
		copied := &instance{kernel: gaussian, options: weighted.options}
		copied.options.Weights, copied.options.LIBSVM = nil, &LIBSVM{}
		for i, x := range weighted.rows {
			count := 1 + rng.IntN(3)
			weighted.options.Weights[i] = float64(count)
			copied.rows, copied.targets = append(copied.rows, slices.Repeat([][]float64{x}, count)...), append(copied.targets, slices.Repeat(weighted.targets[i:i+1], count)...)
		}
		want := weighted.coefficients(*fitted.Of(weighted.verify(t)), 0)
		m, err := copied.fit(t)
		if err != nil {
			t.Fatal(err)
		}
		if got := weighted.coefficients(*fitted.Of(m), 0); !floats.EqualApprox(got, want, 1e-9) {
			t.Errorf("%v: the copies have the coefficients %v, and the weights %v", kind, got, want)
		}
		for _, term := range fitted.Of(m).Terms {
			if most := floats.Norm(term.Weights, math.Inf(1)); kind != NuSVC && most > cmp.Or(copied.options.Cost, 1)*(1+1e-12) {
				t.Errorf("%v: a copy has the coefficient %v", kind, most)
			}
		}
	}
}

func TestUnscaledColumnsMeetTheOptimalityConditions(t *testing.T) {
	for rows, technique := range map[int]dual.Technique{250: dual.NewtonSteps, 600: dual.PrimalNewton} {
		for _, kind := range []Type{SVC, SVR, NuSVR} {
			p := randomInstance(rand.New(rand.NewPCG(3, 4)), kind, straight, rows, 4, 2)
			for _, x := range p.rows {
				x[1], x[2], x[3] = 30*x[1], 1000*x[2], x[3]+2000
			}
			p.options.Cost = 1
			p.verify(t)
			p.expect(t, technique)
		}
	}
}

// Classes that overlap put variables at their bound, where the rounding of a kernel value of 1e24 is far above the tolerance.
func TestHugeKernelValuesEndInAnError(t *testing.T) {
	for _, kind := range []Type{SVC, SVR, NuSVR} {
		for _, size := range []float64{1e12, 1e70, 1e150} {
			p := randomInstance(rand.New(rand.NewPCG(5, 6)), kind, straight, 60, 3, 2)
			for _, x := range p.rows {
				x[0], x[1], x[2] = size*x[0], size*x[1], size*x[2]
			}
			_, err := p.fit(t)
			if failure, ok := errors.AsType[*ConvergenceError](err); !ok || !(failure.Gap > failure.Tolerance) {
				t.Errorf("%v at %g: got %v", kind, size, err)
			}
		}
	}
}

func TestInfiniteCostIsAHardMargin(t *testing.T) {
	x, _ := data.FromSlices([][]float64{{-5}, {1}, {1.001}, {3}})
	opts := Options{Cost: math.Inf(1), Tolerance: 1e-6}
	m, err := Fit(t.Context(), kernel.MustParse("linear"), x, data.Numbers([]float64{0, 0, 1, 1}), opts)
	if err != nil {
		t.Fatal(err)
	}
	if p, _ := m.PredictRow([]float64{1.002}); math.Abs(p.Value-3) > 1e-4 {
		t.Errorf("three margins from the boundary, the decision value is %v", p.Value)
	}
	if _, err := Fit(t.Context(), m.Kernel(), x, data.Numbers([]float64{0, 1, 0, 1}), opts); !errors.Is(err, errNoHardMargin) {
		t.Errorf("classes that no line parts give %v", err)
	}
}
