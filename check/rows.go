package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/check/internal/prove"
	"github.com/mercer-kernels/mercer/check/internal/refute"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Rows tells whether a kernel's Gram matrix on the rows x is positive semidefinite. Unless a proof covers
// them, it factors the matrix. If that does not fit in memory it factors a sample, which can only refute.
// It does not scale the rows, but fills in an omitted gamma or length from them.
func Rows(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*Report, error) {
	if x == nil || x.Len() == 0 {
		return nil, errors.New("there are no rows to check")
	}
	err := checkFormula(k)
	if err == nil {
		k, err = k.For(x, nil)
	}
	if err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(effort.Metered(ctx))
	defer release()
	if expr.Of(k).Uses(expr.Chi2, expr.Overlap) { // Their proofs take it that gram finds no negative value.
		if _, err := gram.New(ctx, k, x); err != nil {
			return nil, err
		}
	}
	r, prover := &Report{Kernel: k.String(), Rows: x.Len()}, prove.NewSearch(ctx)
	if proof := proveOnRows(prover, k, x, prove.Valid); proof != nil {
		r.Verdict, r.Reason, r.Proof = Valid, "the kernel is proved valid on a domain that holds all of the rows", proof.Lines()
		return r, nil
	}
	if err := r.factorRows(ctx, k, x); err != nil {
		return nil, err
	}
	r.ConditionallyValid = r.ConditionallyValid || r.Verdict != Valid && proveOnRows(prover, k, x, prove.Conditional) != nil
	return r, ctx.Err()
}

// proveOnRows tries all of space, and the unit sphere if the rows lie on it.
func proveOnRows(prover *prove.Search, k *kernel.Kernel, x *data.Rows, goal prove.Goal) *prove.Proof {
	if !expr.Of(k).IsPlain() {
		return prover.Across(expr.Of(k), dimensionsOf(k, x), goal)
	}
	dim := max(x.Columns(), 1)
	if dim > maxDim {
		dim = 0
	}
	if proof := prover.InSpace(expr.Of(k), dim, nil, goal); proof != nil || !isOnSphere(x) {
		return proof
	}
	return prover.OnSphere(expr.Of(k), dim, big.NewRat(1, 1), goal)
}

// dimensionsOf returns the number of coordinates that each variable of a resolved kernel sees in x.
func dimensionsOf(k *kernel.Kernel, x *data.Rows) func(leaf expr.Node) int {
	return func(leaf expr.Node) int {
		if p, err := selection.Of(k, leaf); err == nil && !p.IsIdentity() {
			return p.Columns()
		}
		return x.Columns()
	}
}

// isOnSphere reports whether the evaluators take every row for a unit vector.
func isOnSphere(x *data.Rows) bool {
	var buffer []float64
	for i := range x.Len() {
		if v := x.RowIn(&buffer, i).Value; expr.OnDiagonal(floats.Dot(v, v)).S != 1 {
			return false
		}
	}
	return true
}

// spread returns count row numbers below n, evenly spaced.
func spread(count, n int) []int {
	rows := make([]int, min(count, n))
	for i := range rows {
		rows[i] = int(int64(i) * int64(n) / int64(len(rows)))
	}
	return rows
}

// factorRows looks at a sample first, which shows most faults, and then at as many rows as fit.
func (r *Report) factorRows(ctx context.Context, k *kernel.Kernel, x *data.Rows) error {
	const least, sampled, leastRounding = 2, 512, 0x1p-44
	m, err := gram.New(ctx, k, x)
	if err != nil {
		return err
	}
	rounding, err := m.Rounding(ctx)
	if err != nil {
		return err
	}
	relative := max(leastRounding, 4*rounding.Relative[gram.Double])
	most := min(x.Len(), max(least, int(math.Sqrt(float64(resource.Spare(ctx))/bytesPerEntry))))
	if err := resource.Take(ctx, fmt.Sprintf("factoring a matrix of %d rows", most), bytesPerEntry*int64(most)*int64(most)); err != nil {
		return err
	}
	for _, count := range slices.Compact([]int{min(sampled, most), most}) {
		b, err := newBlock(ctx, k, x, m, spread(count, x.Len()))
		if err != nil {
			return err
		}
		outcome, d, err := b.search(ctx, relative, false)
		if err != nil {
			return err
		}
		r.conclude(outcome, d, relative)
		if outcome == definite.Indefinite {
			if count == x.Len() {
				outcome, _, err = b.search(ctx, relative, true)
				r.ConditionallyValid = outcome == definite.Semidefinite && count > 1
			}
			return err
		}
	}
	if r.Verdict == Valid && most < x.Len() {
		r.Verdict, r.Proof = Undecided, nil
		r.Reason = fmt.Sprintf("the matrix of %d evenly spaced rows is positive semidefinite, and no more fit in the memory budget", most)
	}
	return nil
}

// bytesPerEntry covers a matrix, its centred copy and their triangular factors.
const bytesPerEntry = 24

// conclude sets the verdict from the search of a matrix whose entries have a relative error.
func (r *Report) conclude(outcome definite.Outcome, d *definite.Direction, relative float64) {
	r.Proof = nil
	switch outcome {
	case definite.Semidefinite:
		r.Verdict, r.Reason = Valid, fmt.Sprintf("the matrix is positive semidefinite up to the rounding of its entries, taken as %.1e of their size", relative)
		r.Proof = []string{"the matrix is symmetric", "its diagonal is not negative", "it has a Cholesky factor once the diagonal is raised by what rounding explains"}
	case definite.Doubtful:
		r.Verdict = Undecided
		r.Reason = "the matrix seems to have a negative eigenvalue, but that could not be certified, so rounding may be the cause"
	default:
		r.Verdict, r.Witness = Invalid, witnessOn(d)
		r.Reason = r.Witness.fault()
	}
}

func shortest(values []float64) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = strconv.FormatFloat(v, 'g', -1, 64)
	}
	return texts
}

func witnessOn(d *definite.Direction) *Witness {
	w := &Witness{Weights: shortest(d.Weights), Form: strconv.FormatFloat(d.Form, 'g', 4, 64)}
	for _, row := range d.Rows {
		w.Rows = append(w.Rows, row+1)
	}
	return w
}

// Renumber names the rows as they were counted before some were selected. The function counts from 0.
func (w *Witness) Renumber(original func(row int) int) {
	for i, row := range w.Rows {
		w.Rows[i] = original(row-1) + 1
	}
}

// Renumber is [Witness.Renumber] for a report of [Rows].
func (r *Report) Renumber(original func(row int) int) {
	if r.Witness != nil {
		r.Witness.Renumber(original)
		r.Reason = r.Witness.fault()
	}
}

// fault describes a witness on rows in a clause.
func (w *Witness) fault() string {
	const most = 6
	if len(w.Rows) == 1 {
		return fmt.Sprintf("the diagonal is %s at row %d", w.Form, w.Rows[0])
	}
	rows := strconv.Itoa(w.Rows[0])
	for i, row := range w.Rows[1:] {
		if i+1 == most {
			rows += fmt.Sprintf(" and %d more", len(w.Rows)-most)
			break
		}
		separator := ", "
		if i+2 == len(w.Rows) {
			separator = " and "
		}
		rows += separator + strconv.Itoa(row)
	}
	return fmt.Sprintf("weights c on rows %s give c'Kc = %s", rows, w.Form)
}

// A block is the Gram matrix of some of the rows x.
type block struct {
	k      *kernel.Kernel
	x      *data.Rows
	rows   []int
	values linalg.Matrix[float64]
}

// newBlock takes its values from m, which is the matrix of k on x.
func newBlock(ctx context.Context, k *kernel.Kernel, x *data.Rows, m *gram.Matrix, rows []int) (*block, error) {
	b := &block{k, x, rows, linalg.NewMatrix[float64](len(rows), len(rows))}
	return b, gram.Block(ctx, m, b.values.Data, b.values.Stride, rows, rows)
}

// search returns a direction, on rows of x, only if ball arithmetic confirms it.
func (b *block) search(ctx context.Context, relative float64, centred bool) (definite.Outcome, *definite.Direction, error) {
	// A wider margin finds a deeper fault, on fewer rows.
	for margin := relative; margin < 0.1; margin *= 1e3 {
		outcome, d, err := definite.Matrix{Matrix: b.values, Relative: margin}.Search(ctx, centred)
		if outcome != definite.Indefinite {
			if margin > relative {
				outcome = definite.Doubtful
			}
			return outcome, nil, err
		}
		for i, row := range d.Rows {
			d.Rows[i] = b.rows[row]
		}
		if form := effort.Within(ctx, faultWork, func() ball.Ball { return b.form(ctx, d, centred) }); form.Sign() < 0 {
			d.Form = form.Float64()
			return outcome, d, nil
		}
	}
	return definite.Doubtful, nil, ctx.Err()
}

// form encloses c′Kc. With centred set, it first makes the sum of the weights exactly zero.
func (b *block) form(ctx context.Context, d *definite.Direction, centred bool) ball.Ball {
	const bits = 160
	x, tree := b.x.Select(d.Rows), expr.Of(b.k)
	weights, sum := make([]*big.Rat, x.Len()), new(big.Rat)
	for i := range weights {
		weights[i] = number.Decimal(d.Weights[i])
		sum.Add(sum, weights[i])
	}
	if centred {
		weights[0].Sub(weights[0], sum)
	}
	if tree.IsPlain() && isOnSphere(x) {
		return refute.FormOnSphere(ctx, zonal.OnSphere(tree, big.NewRat(1, 1)), exactPoints(ctx, x), weights, bits)
	}
	groups, err := selection.Groups(b.k)
	views := map[expr.Node][][]*big.Rat{}
	for i := 0; i < len(groups) && err == nil; i++ {
		var seen *data.Rows
		if seen, err = groups[i].Rows(x); err == nil {
			points := exactPoints(ctx, seen)
			for _, leaf := range groups[i].Leaves {
				views[leaf] = points
			}
		}
	}
	if err != nil {
		return ball.Indeterminate()
	}
	return refute.Form(ctx, tree, func(leaf expr.Node) [][]*big.Rat { return views[leaf] }, weights, bits)
}

// exactPoints returns rows without the columns that are zero in all of them.
func exactPoints(ctx context.Context, x *data.Rows) [][]*big.Rat {
	places := map[int]int{}
	for i := range x.Len() {
		row := x.Row(i)
		for at, v := range row.Value {
			if _, seen := places[row.Column(at)]; v != 0 && !seen {
				places[row.Column(at)] = len(places)
			}
		}
	}
	effort.Spend(ctx, 3*float64(x.Len()*len(places)))
	points := make([][]*big.Rat, x.Len())
	for i := range points {
		points[i] = slices.Repeat([]*big.Rat{new(big.Rat)}, len(places))
		row := x.Row(i)
		for at, v := range row.Value {
			if v != 0 {
				points[i][places[row.Column(at)]] = new(big.Rat).SetFloat64(v)
			}
		}
	}
	return points
}
