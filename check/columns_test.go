package check

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/check/internal/prove"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestKnownVerdictsOnColumns(t *testing.T) {
	eachKnown(t, "columns.txt", func(formula string, opts Options, verdict Verdict, _ int) {
		if r := ask(t, formula, opts); r.Verdict != verdict || r.Proof == nil && r.Witness == nil && !strings.Contains(r.Reason, "lattice") {
			t.Errorf("want %s, got %v", verdict, r)
		}
	})
}

func TestAWitnessNamesItsColumns(t *testing.T) {
	w := ask(t, `rbf[x]*(1 - r["net mass"/2])`, Options{}).Witness
	if !slices.Equal(w.Columns, []string{"x", "net mass"}) || formAt(kernel.MustParse("rbf[1]*(1 - r[2/2])"), w, []int{0, 1}, 2) >= 0 {
		t.Errorf("got %+v", w)
	}
	for want, opts := range map[string]Options{"names 3 columns": {Dim: 2}, "only in all of space": {Domain: Ball}} {
		if _, err := Kernel(t.Context(), kernel.MustParse("rbf[x, y]*rbf[z]"), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", opts, err, want)
		}
	}
}

// formAt returns c′Kc over the size of its terms, in float64, with each coordinate of the points at its place in a row.
func formAt(k *kernel.Kernel, w *Witness, places []int, width int) float64 {
	weights, rows := make([]float64, len(w.Weights)), make([][]float64, len(w.Weights))
	form, size := 0.0, 0.0
	for i, point := range w.Points {
		weights[i], _ = strconv.ParseFloat(w.Weights[i], 64)
		rows[i] = make([]float64, width)
		for j, text := range point {
			rows[i][places[j]], _ = strconv.ParseFloat(text, 64)
		}
		for j := range i + 1 {
			term := weights[i] * weights[j] * k.Eval(rows[i], rows[j]) * float64(min(i-j, 1)+1)
			form, size = form+term, size+math.Abs(term)
		}
	}
	return form / size
}

// The selections overlap, so that a proof which took them for independent where that matters would show.
func TestRandomFormulasOnSelections(t *testing.T) {
	const width = 4
	count, tally := *formulas, map[string]int{}
	if testing.Short() {
		count /= 10
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 6))}
		g.distances = []string{
			"r[1]", "r[1, 2]", "r[2:4]", "r[3/2, 1]", "manhattan[1, 2]", "manhattan[3]", "sqrt(manhattan[2:4])", "sqrt(chi2[3, 4])",
			"sqrt(r[1]^2 + r[2, 3]^2)", "(r[1] + r[2])", "(r[1, 2]/sqrt(1 + r[3]))", "(1 - same[4])", "r[4]",
		}
		g.products = []string{"t[1]", "t[2, 3]", "overlap[1, 4]", "same[4]", "(t[1]*t[2])", "tanimoto[1:3]"}
		g.kernels = []string{
			"X", "exp(-D)", "exp(-D^2)", "brownian[2]", "periodic[1]", "periodic[1, 2]", "spherical[1:3]", "whittle(D, %)",
			"(exp(-(r[1, 2]/(1 + r[3]^%)^(%/2))^%)/(1 + r[3]^%)^%)", "(exp(-r[4]^2/(1 + D))/(1 + D)^%)",
		}
		formula := g.expand("K", 1+g.IntN(3))
		k := kernel.MustParse(formula)
		q := newInquiry(t.Context(), k, Options{})
		q.brief = true
		r, err := q.report(Space)
		if err != nil {
			t.Fatalf("seed %d: %s: %v", seed, formula, err)
		}
		tally[string(r.Verdict)]++
		if r.Verdict == Valid || r.ConditionallyValid {
			points := randomPoints(rand.New(rand.NewPCG(uint64(seed), 7)), Options{Domain: Space, Dim: width}, 30)
			for _, x := range points {
				for j := range x {
					x[j] = math.Abs(x[j])
				}
				x[3] = math.Round(x[3]) // so that some are the same
			}
			if least := leastEigenvalue(k, points, r.ConditionallyValid); least < -1e-4 {
				t.Errorf("seed %d: %s is valid or conditionally valid, but has the eigenvalue %g", seed, formula, least)
			}
		}
		if w := r.Witness; w != nil {
			var places []int
			for _, name := range w.Columns {
				number, _ := strconv.Atoi(name)
				places = append(places, number-1)
			}
			if form := formAt(k, w, places, width); form > 1e-7 {
				t.Errorf("seed %d: %s has a false witness, which gives %g", seed, formula, form)
			} else if form < -1e-12 {
				tally["witness"]++
			}
		}
	}
	t.Log(tally)
	if tally[string(Valid)] < count/8 || tally["witness"] < count/8 || tally[string(Undecided)] > count/4 {
		t.Errorf("the formulas do not exercise both verdicts: %v", tally)
	}
}

func TestRowsAndGuardOnSelections(t *testing.T) {
	points := cloud(200, 4, Space)
	x := rowsOf(t, points)
	for formula, valid := range map[string]bool{
		"periodic(period=2)[1]*rbf[2:4] + linear[3]": true, "periodic(period=2)[1, 2]*rbf(gamma=0.01)[3]": false,
		"(1 + manhattan[1, 2])*exp(-manhattan[1, 2])": false, "asin(sin(exp(-r[1]/9)))*spherical[2:4]": true,
	} {
		k := kernel.MustParse(formula)
		r, err := Rows(t.Context(), k, x)
		if err != nil || (r.Verdict == Valid) != valid || r.Verdict == Undecided {
			t.Fatalf("%s: %v, %v", formula, r, err)
		}
		refusal, refused := errors.AsType[*IndefiniteError](Guard(t.Context(), k, x, false))
		if refused == valid {
			t.Fatalf("%s: the guard gives %v", formula, refusal)
		}
		if refused {
			k, _ := k.For(x, nil)
			if form, _ := formOn(&refusal.Witness, func(i, j int) float64 { return k.Eval(points[i], points[j]) }); !(form < 0) {
				t.Errorf("%s: the witness gives %g", formula, form)
			}
		}
	}
	if r, err := Rows(t.Context(), kernel.MustParse("exp(-chi2[2])"), x); err == nil {
		t.Errorf("chi2 of negative values gives %v", r)
	}
}

// learned returns a formula of the shape that a search for a kernel writes, with a term for each column.
func learned(columns int) *kernel.Kernel {
	rng := rand.New(rand.NewPCG(1, 8))
	var entries, terms []string
	for j := range columns {
		entries = append(entries, fmt.Sprintf("%d/%v", j+1, 1+rng.Float64()))
		terms = append(terms, fmt.Sprintf("%v*matern(nu=2.5, length=%v)[%d]", rng.Float64(), 1+rng.Float64(), j+1))
	}
	return kernel.MustParse(fmt.Sprintf("0.3*exp(-manhattan[%[1]s]) + 0.2*exp(-r[%[1]s])*periodic(period=3)[1] + %s", strings.Join(entries, ", "), strings.Join(terms, " + ")))
}

func TestTheGuardProvesALongLearnedFormulaFromItsForm(t *testing.T) {
	oneEach := func(leaf expr.Node) int { return len(leaf.Selection().Entries()) }
	if prove.NewQuickSearch(effort.Metered(t.Context())).Across(expr.Of(learned(100)), oneEach, prove.Valid) == nil {
		t.Error("there is no proof, so the guard would compute a matrix")
	}
}

func BenchmarkGuardOfALearnedFormula(b *testing.B) {
	k, x := learned(30), rowsOf(b, cloud(1000, 30, Space))
	for b.Loop() {
		if err := Guard(b.Context(), k, x, false); err != nil {
			b.Fatal(err)
		}
	}
}
