package dual

import (
	"cmp"
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// maxIdleRounds is how many rounds in a row may fail to lower either the objective or the gap.
const maxIdleRounds = 50

// maxAttempts is how often a solved problem may prove unsolved once its outputs are summed anew.
// A few times are usual. Where rounding outweighs the tolerance it would go on for ever.
const maxAttempts = 200

// maxSize is the largest working set that the scans can take, with its padding.
const maxSize = simd.MaxScan - 2*simd.ScanBlock

// maxGrown is the largest working set on which Newton steps are worth trying.
const maxGrown = 8192

// A monitor follows the progress of a run.
type monitor struct {
	target   float64 // the gap to reach before confirming
	final    bool    // the warm-up is over
	firstGap float64 // since then
	markGap  float64 // the gap when it last halved
	since    int     // rounds since then
	idle     int
	decrease float64 // of the objective, so far
	done     float64
}

// warmUpShare is about how much of a run's work goes into the warm-up.
const warmUpShare = 0.3

func (w *monitor) report(r *run, done float64) {
	if r.progress != nil && done > w.done {
		w.done = min(done, 1)
		r.progress(w.done)
	}
}

// allowFor leaves room in the target for the rounding that a failed confirmation showed,
// and reports whether any target is left.
func (w *monitor) allowFor(gap, confirmed, tolerance float64) bool {
	if gap <= w.target {
		w.target = min(gap, tolerance-(confirmed-gap)) / 2
	}
	return w.target > tolerance/1000
}

// adapt changes the precision and the size of the working set to suit how the last round went.
func (r *run) adapt(ctx context.Context, w *monitor, gap float64, last outcome) error {
	w.decrease += last.decrease
	w.since++
	w.idle++
	if last.decrease > 0x1p-50*w.decrease {
		w.idle = 0
	}
	if gap < w.markGap/2 {
		w.markGap, w.since, w.idle = gap, 0, 0
	}
	if w.final {
		w.firstGap = cmp.Or(w.firstGap, gap)
		w.report(r, warmUpShare+(1-warmUpShare)*math.Log(w.firstGap/gap)/math.Log(w.firstGap/w.target))
	}
	r.pairsStall = r.pairsStall || last.stalled
	pass, larger := 1+len(r.active)/len(r.working), min(2*len(r.working), len(r.active), maxGrown)
	switch {
	case r.precision == gram.Single && (last.stalled || last.noise > 0.1*gap || w.idle > 3):
		if last.noise > 0.1*gap || w.idle > 3 {
			active := r.active
			r.restart(gram.Double)
			return r.activate(ctx, active)
		}
		r.precision = gram.Double
	case w.idle > maxIdleRounds:
		return r.failure(gap)
	case w.since > 20*pass && len(r.working) < larger && r.affords(larger, gram.Double):
		// The working sets undo each other's work, so solve for more variables at once.
		w.since, r.size = 0, larger
	case w.since > 30*pass && r.rounding.Relative[gram.Double]*r.maxChange > r.Tolerance/16:
		// The variables creep towards bounds at which rounding would hide the gap.
		return r.failure(gap)
	}
	return nil
}
