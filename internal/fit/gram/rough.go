package gram

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// probes is the number of rows on which the error of 16-bit products is measured.
	probes = 48
	// probeSafety times the worst error among the probes is about 18 standard deviations.
	probeSafety = 8
	// The packed points that are kept take at most keptCopies times those of all the points, or else keptBytes.
	keptCopies, keptBytes = 6, 32 << 20
	// uncachedBytes of packed points are too many for the processor's caches.
	uncachedBytes = 16 << 20
)

// A Rough evaluates any weighted sums over the points of an [Expansion], quickly and for rows like those points.
// Its sums may settle a clear choice, and are no result in themselves. It is safe for concurrent use.
type Rough struct {
	engine *engine[float32]
	ranges []rowRange                   // for each view
	all    lazy.Value[*panels[float32]] // for sums that weight every point
	room   atomic.Int64                 // the bytes of packed points that its sums may still keep
}

// A rowRange holds the rows whose rounding error is like that of the points.
type rowRange struct{ mostSize, leastLength float64 }

// InSingle returns the points with kernel values in float32, or nil if the expansion needs no kernel values.
func (e *Expansion) InSingle(ctx context.Context) (*Rough, error) {
	if e.points == nil {
		return nil, nil
	}
	return newRough(ctx, *e.points)
}

// InHalves is [Expansion.InSingle] with the products of dense rows in 16-bit integers, or nil if that is no faster.
// It also returns how far that may move one of the expansion's outputs, from a comparison on rows among the points.
// The outputs are compared, and not single kernel values, as the rounding of a row moves all its values together.
func (e *Expansion) InHalves(ctx context.Context) (r *Rough, bound float64, err error) {
	isDiscrete := func(v *view) bool {
		return v.storage == narrowStorage || v.storage == lookupStorage || v.sum == expr.Same
	}
	// No row lies between two discrete ones, and probes are dense.
	if e.points == nil || slices.ContainsFunc(e.points.views, isDiscrete) || probes*e.rows.Columns() > dataset.RowsOf(e.rows).Entries() {
		return nil, 0, nil
	}
	p, err := e.points.inHalves(ctx)
	if p == nil {
		return nil, 0, err
	}
	if r, err = newRough(ctx, *p); err != nil {
		return nil, 0, err
	}
	x, err := probesOf(p, e.rows)
	if err != nil {
		return nil, 0, err
	}
	if err := resource.Take(ctx, "measuring the rounding", 16*probes*int64(e.outputs)); err != nil {
		return nil, 0, err
	}
	exact, rough := make([]float64, probes*e.outputs), make([]float64, probes*e.outputs)
	// A probe between two points may be shorter than both.
	anyRow := slices.Repeat([]rowRange{{mostSize: math.Inf(1)}}, len(r.ranges))
	if _, err := e.evaluator(ctx); err != nil {
		return nil, 0, err
	}
	err = parallel.For(ctx, 3, func(task int) error { // so few rows would take one thread
		if from := task * probes / 2; task < 2 {
			return e.Evaluate(ctx, exact[from*e.outputs:], x.Slice(from, from+probes/2))
		}
		return r.Sums(e.outputs, e.terms).evaluate(ctx, rough, x, nil, anyRow)
	})
	for i := range exact {
		bound = max(bound, probeSafety*math.Abs(rough[i]-exact[i]))
	}
	return r, bound, err
}

// probesOf returns rows that lie from a half to 1/256 of the way from one point to another.
// Half start at evenly spaced points, and the rest at those that are largest and shortest in the rounded views.
func probesOf(p *points, rows *data.Rows) (*data.Rows, error) {
	rounded := slices.DeleteFunc(slices.Clone(p.views), func(v *view) bool { return !v.rounds })
	starts := make([]int, 0, probes)
	for i := range probes / 2 {
		starts = append(starts, i*p.count/(probes/2))
	}
	for i := 0; len(starts) < probes; i++ {
		stats, largest, shortest := rounded[i%len(rounded)].stats, 0, 0
		for j, s := range stats {
			if s.size > stats[largest].size && !slices.Contains(starts, j) {
				largest = j
			}
			if s.length < stats[shortest].length && !slices.Contains(starts, j) {
				shortest = j
			}
		}
		starts = append(starts, largest, shortest)
	}
	var buffer []float64
	values := make([]float64, probes*rows.Columns())
	add := func(probe, point int, share float64) {
		row := rows.RowIn(&buffer, point)
		for k, v := range row.Value {
			values[probe*rows.Columns()+row.Column(k)] += share * v
		}
	}
	for i, start := range starts {
		share := math.Ldexp(1, -1-(probes-1-i)/2%8)
		add(i, start, 1-share)
		add(i, (start+p.count/2)%p.count, share)
	}
	return data.FromFlat(probes, rows.Columns(), values)
}

func newRough(ctx context.Context, p points) (r *Rough, err error) {
	r, p.views = &Rough{}, slices.Clone(p.views)
	for i, v := range p.views {
		p.views[i] = new(*v)
		p.views[i].reserveCopies(ctx, Single)
		// In 16 bits the cosine of a short row is only as good as those that were measured.
		span, shorter := rowRange{headroom * v.stats[v.farthest()].size, math.Inf(1)}, 1024.0
		if v.rounds {
			shorter = 2
		}
		for _, s := range v.stats {
			if s.length > 0 {
				span.leastLength = min(span.leastLength, s.length/shorter)
			}
		}
		if v.sum == expr.Same { // hashes are exact
			span = rowRange{mostSize: math.Inf(1)}
		}
		r.ranges = append(r.ranges, span)
	}
	r.room.Store(min(max(keptBytes, keptCopies*panelBytes[float32](&p, p.count)), resource.Spare(ctx)/4))
	r.engine, err = newEngine[float32](ctx, &p)
	return r, err
}

// RoughSums are some weighted sums of a [Rough]. Only the points that have a weight in them cost any time.
type RoughSums struct {
	rough   *Rough
	columns []int
	plan    *plan
	kept    *lazy.Value[*panels[float32]]
}

// Sums returns the sums that some terms describe.
func (r *Rough) Sums(outputs int, terms []Term) *RoughSums {
	columns, terms := weighted(terms, r.engine.count)
	s := &RoughSums{r, columns, newPlan(terms, outputs, len(columns), r.engine.chunk), &r.all}
	if len(columns) < r.engine.count {
		s.kept = new(lazy.Value[*panels[float32]])
	}
	return s
}

// IsPacked reports whether the points have been kept from an earlier evaluation, so that few rows take little time.
func (s *RoughSums) IsPacked() bool { return s.kept.IsBuilt() }

// Evaluate sets dst[i*outputs+o] to output o for row rows[i] of x, where nil stands for all rows.
// The outputs of a row that is unlike the points are NaN.
func (s *RoughSums) Evaluate(ctx context.Context, dst []float64, x *data.Rows, rows []int) error {
	return s.evaluate(ctx, dst, x, rows, s.rough.ranges)
}

var errNoRoom = errors.New("there is no room to keep the packed points")

func (s *RoughSums) evaluate(ctx context.Context, dst []float64, x *data.Rows, rows []int, ranges []rowRange) error {
	e, bytes := s.rough.engine, panelBytes[float32](s.rough.engine.points, len(s.columns))
	pack := func(ctx context.Context, p *panels[float32]) (*panels[float32], error) {
		if err := e.views[0].take(ctx, bytes); err != nil {
			return nil, err
		}
		return p, e.pack(ctx, p, listed(s.columns, 0))
	}
	packed, err := s.kept.Get(func() (*panels[float32], error) {
		if s.rough.room.Add(-bytes) < 0 {
			return nil, errNoRoom
		}
		return pack(ctx, new(panels[float32]))
	})
	if errors.Is(err, errNoRoom) {
		scoped, release := resource.Scope(ctx)
		defer release()
		spare := e.panels.Get().(*panels[float32])
		defer e.panels.Put(spare)
		packed, err = pack(scoped, spare)
	}
	if err != nil {
		return err
	}
	outputs, queries := s.plan.outputs, listed(rows, x.Len())
	task := func(w *worker[float32], from, to int) error {
		var places [maxTaskRows]int
		w.open(x)
		for i := from; i < to; i++ {
			places[len(w.queries)] = i
			added, err := addWithin(w, queries.at(i), ranges)
			if err != nil {
				return err
			}
			for o := 0; !added && o < outputs; o++ {
				dst[i*outputs+o] = math.NaN()
			}
		}
		w.sums = simd.Resize(w.sums, len(w.queries)*outputs)
		err := w.sum(packed, s.plan, w.sums)
		for i, place := range places[:len(w.queries)] {
			copy(dst[place*outputs:][:outputs], w.sums[i*outputs:])
		}
		return err
	}
	if bytes < uncachedBytes || e.hasListedWords() {
		return e.eachTask(ctx, queries.len(), task)
	}
	// Every task reads all the points from memory, so each thread gets as few tasks as may be.
	tasks := simd.RoundUp(queries.len()/maxTaskRows+1, parallel.Threads(ctx))
	return e.eachTaskOf(ctx, queries.len(), max(minTaskRows, simd.RoundUp(queries.len()/tasks+1, simd.TileRows)), task)
}

// addWithin makes a row one of the worker's queries, if it lies within the range of each view.
func addWithin(w *worker[float32], number int, ranges []rowRange) (added bool, err error) {
	last := len(w.queries)
	if err := w.add(number); errors.Is(err, errNotNarrow) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for i, f := range w.fillers {
		s, span := f.queries[last], ranges[i]
		isShort := s.length < span.leastLength && slices.ContainsFunc(f.queryRow(number).Value, func(v float64) bool { return v != 0 })
		if isShort || !(s.size <= span.mostSize) {
			w.queries = w.queries[:last]
			return false, nil
		}
	}
	return true, nil
}

// weighted lists the points to which some term gives a weight, and returns the terms for that list.
func weighted(terms []Term, points int) (columns []int, kept []Term) {
	before := make([]int, points+1) // for each point, how many earlier ones are listed
	for _, term := range terms {
		for j, weight := range term.Weights {
			if weight != 0 {
				before[term.From+j+1] = 1
			}
		}
	}
	for j := range points {
		if before[j+1] > 0 {
			columns = append(columns, j)
		}
		before[j+1] = len(columns)
	}
	for _, term := range terms {
		from, to := before[term.From], before[term.From+len(term.Weights)]
		weights := make([]float64, to-from)
		for j, column := range columns[from:to] {
			weights[j] = term.Weights[column-term.From]
		}
		kept = append(kept, Term{term.Output, from, weights})
	}
	return columns, kept
}
