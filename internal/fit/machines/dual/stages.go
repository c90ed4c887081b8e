package dual

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

const (
	firstSample = 200  // rows in the first stage, at least
	stagedSize  = 3000 // variables from which stages pay even if kernel values are cheap
	stageGap    = 0.1  // the share of its gap that a stage leaves
	costRatio   = 16   // the factor between one stage's linear term and the next
)

// warmUp gets near the solution at little cost, from a start at which every coefficient is zero.
//
// It solves on a growing sample of the rows. If that stalls although few variables are free, the cost
// is so large that the problem is nearly a linear programme. Which variables lie at which bound then
// hardly depends on the cost, so it solves for a small cost first. That is the same as a larger p.
// A linear kernel starts instead with coordinate descent on all rows, at a cost so small that one step crosses the box.
func (r *run) warmUp(ctx context.Context, w *monitor) error {
	for r.useCoordinates && 1.5*r.linearScale < r.typicalDiagonal()*(r.Upper[0]-r.Lower[0]) {
		r.linearScale *= costRatio
	}
	for !r.useCoordinates {
		stiff, err := r.growSample(ctx, w)
		if err != nil {
			return err
		}
		if !stiff {
			break
		}
		r.returnToStart()
		r.linearScale, r.pairsStall, r.working = r.linearScale*costRatio, false, r.working[:0]
		r.restart(r.precision)
	}
	for r.linearScale > 1 {
		r.used |= SmallCostFirst
		if err := r.converge(ctx, w, max(w.target, r.linearScale*stageGap)); err != nil {
			return err
		}
		levels, free := r.levels()
		if err := r.activate(ctx, r.nearest(r.active, levels, uncertainRows(free, len(r.Rows))/2)); err != nil {
			return err
		}
		r.linearScale, r.targetLevels = r.linearScale/costRatio, [2]float64{levels[0] / costRatio, levels[1] / costRatio}
	}
	return nil
}

// returnToStart undoes every move. It leaves the outputs to [run.restart].
func (r *run) returnToStart() {
	for v, beta := range r.Start {
		r.set(v, beta)
	}
}

// growSample solves roughly on evenly spaced rows, and doubles their number until it has them all.
// As most rows never leave their bound, each stage works only on those that the last one misjudged,
// or nearly did. It gives up if the problem is stiff.
func (r *run) growSample(ctx context.Context, w *monitor) (stiff bool, err error) {
	stride := 1
	for len(r.Rows) >= 2*stride*firstSample {
		stride *= 2
	}
	if stride == 1 || !entriesAreCostly(r.matrix) && len(r.beta) < stagedSize {
		return false, nil
	}
	r.used |= Sampling
	seen, lastShare := r.sampled(0, stride), 1.0
	for err = r.activate(ctx, slices.Clone(seen)); err == nil && stride > 0; stride /= 2 {
		stepLimit := r.steps + 16*len(r.active)
		if err = r.descend(ctx, w, max(w.target, stageGap*r.scan(false).gap())); err != nil {
			break
		}
		w.report(r, warmUpShare/float64(stride))
		levels, free := r.levels()
		if stride > 1 && r.steps > stepLimit && r.support() > 2*free && r.linearScale < 1e12 {
			return true, nil
		}
		// The share of support vectors falls by about the same factor at each doubling.
		share := float64(r.support()*stride) / float64(len(r.Rows))
		foretold := share * math.Pow(min(1, share/lastShare), math.Log2(float64(stride)))
		if lastShare = share; r.storingPays(stride, foretold) {
			return false, cmp.Or(r.store(ctx, w, stride), r.activate(ctx, upTo(len(r.beta))))
		}
		if !r.mayStore() && 10*free*stride > 9*len(r.Rows) && r.linearScale == 1 {
			// Nearly every row will be free, and will have to be confirmed in float64. One stored block serves both.
			if r.allFree = true; entriesAreCostly(r.matrix) && r.affords(len(r.beta), gram.Double) {
				narrow := r.roundingIsHarmless(stride)
				r.returnToStart() // The sample's solution is not worth a product.
				r.restart(gram.Double)
				r.narrow = narrow
			}
			return false, r.activate(ctx, upTo(len(r.beta)))
		}
		// The last look is the most careful, as each row that it misses costs one more over all rows.
		var fresh []int32
		doubt := uncertainRows(free, len(r.Rows)/stride)
		revisited, kept := 8*doubt, 3*doubt/5
		if stride > 1 {
			fresh, revisited, kept = r.sampled(stride/2, stride), doubt/3, doubt/3
		}
		if err = r.activate(ctx, merge(r.nearest(seen, levels, revisited), fresh)); err == nil {
			err = r.activate(ctx, r.nearest(r.active, levels, kept))
		}
		seen = merge(seen, fresh)
	}
	return false, err
}

// roundingIsHarmless reports whether exact kernel values may be stored in float32, judging by a sample of one row in stride.
func (r *run) roundingIsHarmless(stride int) bool {
	size := 0.0
	for row, c := range r.coefficient {
		size += math.Abs(c) * r.scale[row]
	}
	return narrowing*r.largest*size*float64(stride) < r.Tolerance/4 && r.suitsSingle() && r.rounding.Relative[gram.Single] < 1
}

// uncertainRows estimates how many rows may yet cross the margin.
// A fit to n rows with f degrees of freedom errs by about √(f/n), which affects √(f·n) of them.
func uncertainRows(free, rows int) int { return int(math.Sqrt(float64(free+1) * float64(rows))) }

// sampled lists the variables of the rows first, first+stride, …. With a cache they count within each class, as its strips do.
func (r *run) sampled(first, stride int) (variables []int32) {
	for offset := 0; offset < len(r.beta); offset += len(r.Rows) {
		for row := first; row < len(r.Rows) && r.cache == nil; row += stride {
			variables = append(variables, int32(offset+row))
		}
		for row := 0; row < len(r.Rows) && r.cache != nil; row++ {
			if int(r.cache.places[r.Rows[row]].rank)&(stride-1) == first {
				variables = append(variables, int32(offset+row))
			}
		}
	}
	return variables
}

// nearest lists those of the variables that are free, or on the wrong side of their group's level,
// and about count more that come closest to it. It judges by the outputs that are at hand.
func (r *run) nearest(variables []int32, levels [2]float64, count int) (list []int32) {
	merits := make([]float64, len(variables))
	others := r.candidates[:0]
	for i, v := range variables {
		g := r.gradient(int(v)) - levels[r.group(int(v))]
		merits[i] = max(-g-r.noRise[v], g-r.noFall[v])
		if merits[i] < 0 {
			others = append(others, candidate{merit: merits[i]})
		}
	}
	r.candidates = others
	threshold := math.Inf(-1)
	if count < len(others)-1 {
		threshold = best(others, count+1)[count].merit
	}
	for i, v := range variables {
		if merits[i] >= threshold {
			list = append(list, v)
		}
	}
	return list
}

// merge joins two ascending lists.
func merge(a, b []int32) []int32 {
	list := make([]int32, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0] < a[0] {
			a, b = b, a
		}
		list, a = append(list, a[0]), a[1:]
	}
	return append(append(list, a...), b...)
}
