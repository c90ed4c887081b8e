package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// narrowing is the relative error of rounding to float32.
const narrowing = 0x1p-24

// An outcome describes one round.
type outcome struct {
	stalled  bool    // steps on pairs did not reach the working set's tolerance
	decrease float64 // of the objective
	noise    float64 // the likely rounding error that the round added to a gradient
}

// solveWorkingSet optimises the working set's variables, and updates the active rows' outputs.
func (r *run) solveWorkingSet(ctx context.Context, e extremes, target float64) (outcome, error) {
	whole, tolerance := len(r.working) == len(r.active), e.gap()/10
	narrow := whole && r.narrow && !r.pairsStall
	if whole && (r.allFree || 5*e.free() > 4*len(r.active)) {
		tolerance /= 100 // A pause would find nothing to set aside.
	}
	if narrow {
		r.used |= RoundedBlock
		return round(ctx, r, &r.single, e, max(tolerance, 0.4*target)) // The rest is room for the rounding.
	}
	if whole {
		tolerance = max(tolerance, 0.7*target)
	}
	if r.precision == gram.Single {
		return round(ctx, r, &r.single, e, tolerance)
	}
	return round(ctx, r, &r.double, e, tolerance)
}

func round[T gram.Float](ctx context.Context, r *run, p *subproblem[T], e extremes, tolerance float64) (result outcome, err error) {
	if err := p.solve(ctx, r, e, tolerance); err != nil {
		return result, err
	}
	r.steps += p.steps
	r.moved.clear()
	r.moves = r.moves[:0]
	squares, total := 0.0, 0.0
	for i, v := range r.working {
		at := p.places[i]
		move, row := p.beta[at]-r.beta[v], r.row(v)
		if move == 0 {
			continue
		}
		result.decrease -= move * (float64(p.grad[at])*p.unit + r.gradient(v) - p.shift[r.group(v)]) / 2
		squares, total = squares+move*move*r.scale[row]*r.scale[row], total+math.Abs(move)*r.scale[row]
		r.note(row, r.coefficient[row])
		r.set(v, p.beta[at])
		r.addRow(&r.moved, row)
		r.moves = append(r.moves, move)
	}
	result.stalled, r.zigzags = p.stalled, 5*p.steps > 4*len(r.moves)
	result.noise = r.rounding.Relative[r.precision] / 4 * r.largest * math.Sqrt(squares)
	r.sharedError += r.errorOfSum(r.precision, r.moved, r.moves)
	// A linear kernel's product is cheap, and its error bound counts on float64.
	if len(r.working) == len(r.active) && !r.matrix.IsLinear() {
		if any(p) == any(&r.single) && r.precision == gram.Double {
			r.sharedError += narrowing * total
		}
		rest, weights, err := p.addProduct(ctx, r, r.activeRows, r.moved, r.moves)
		if err != nil {
			return result, err
		}
		return result, r.addProduct(ctx, r.precision, r.activeRows, rest, weights)
	}
	r.uncached += float64(len(r.moves)) + float64(len(r.working)*len(r.working))/float64(len(r.active))
	r.spent += float64(len(r.activeRows.local) * len(r.moves))
	return result, r.addProduct(ctx, r.precision, r.activeRows, r.moved, r.moves)
}
