package dual

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// A candidate is a variable, and how far its gradient says that it should move. More is better.
type candidate struct {
	merit    float64
	variable int32
}

// Sizes of a working set, unless it is all the active variables or has had to grow.
const (
	leastSize    = 512
	ordinarySize = 1024
)

// selectWorkingSet follows a scan. It shrinks the problem if enough has settled,
// and takes all the active variables if they are few or their block is worth caching.
func (r *run) selectWorkingSet(ctx context.Context, e extremes, target float64) error {
	share := 0.125
	if len(r.working) == len(r.active) {
		share = 0.5 // the stored block would have to be compacted
	}
	if len(r.active) > 128 {
		if err := r.shrink(ctx, e, share); err != nil {
			return err
		}
	}
	n := len(r.active)
	size := max(r.size, min(n/6, ordinarySize))
	if n > size && r.affords(n, r.precision) {
		r.caching = r.caching || r.cachingPays(e, target)
		if r.caching || 2*n <= 5*size {
			size = n
		}
		if r.caching {
			r.used |= CachedBlock
		}
	}
	if n > size {
		r.used |= Decomposition
		if r.zigzags && e.free() > size {
			r.used |= Neighbourhoods
			if err := r.chooseNeighbours(ctx, e, size); err != nil {
				return err
			}
		} else {
			r.chooseViolators(e, size)
		}
	} else {
		r.working = r.working[:0]
		for _, v := range r.active {
			r.working = append(r.working, int(v))
		}
	}
	return r.hold(ctx, len(r.working))
}

// chooseViolators keeps the free variables that joined the working set most recently, and fills it up
// with the worst violators. If few are free, the kernel has low rank. The worst then all pull the
// same way and few of them can move, so most of the room goes to an even sample of violators.
func (r *run) chooseViolators(e extremes, size int) {
	r.working = slices.DeleteFunc(r.working, func(v int) bool { return !r.isFree(v) })
	fewFree := len(r.working) < size/2
	r.working = slices.Delete(r.working, 0, max(0, len(r.working)-size/2))
	for _, v := range r.working {
		r.marks[v] = true
	}
	r.addViolators(e, size, fewFree)
}

// addViolators fills up the working set from each side of each group, and clears its marks.
func (r *run) addViolators(e extremes, size int, fewFree bool) {
	sides, spans, levels := 2+2*min(1, r.Split), r.spans(), e.levels()
	for group, span := range spans[:sides/2] {
		active := r.active[span[0]:span[1]]
		fill := func(merits []float64, level, floor float64) {
			end := len(r.working) + (size-len(r.working))/sides
			sides--
			if fewFree {
				r.addSpread(active, merits[span[0]:], level, (end-len(r.working))*7/8)
			}
			r.addBest(active, merits[span[0]:], floor, end-len(r.working))
		}
		fill(r.rise, -levels[group], -e[group].greatest)
		fill(r.fall, levels[group], e[group].least)
	}
	for _, v := range r.working {
		r.marks[v] = false
	}
}

// cachingPays reports whether to store the active variables' block: it does once about as much
// work has gone, or is sure to go, into kernel rows that are used only once.
func (r *run) cachingPays(e extremes, target float64) bool {
	if !entriesAreCostly(r.matrix) {
		return false
	}
	moving := 0
	for i, v := range r.active {
		if level := e[r.group(int(v))].middle(); r.rise[i] >= -level || r.fall[i] >= level {
			moving++
		}
	}
	ahead := 0.7 * float64(moving) * math.Log(e.gap()/target)
	// A stored entry is also written and read, and more slowly in a large block.
	n, cost := float64(len(r.active)), r.matrix.EntryCost(r.precision)
	return (r.uncached+ahead)*cost >= float64(moving)*(cost+0.5+n/4096)/3
}

// addBest adds to the working set up to count unmarked variables, of the greatest merits from floor up.
func (r *run) addBest(variables []int32, merits []float64, floor float64, count int) {
	list, merits := r.candidates[:0], merits[:len(variables)]
	// A threshold from a sample passes over most of a long list with a predictable branch.
	threshold := math.Inf(1)
	for wanted := 16; len(list) < count && threshold > floor; wanted *= 4 {
		stride := max(1, count/8)
		r.sample = r.sample[:0]
		for i := 0; i < len(merits); i += stride {
			r.sample = append(r.sample, candidate{merit: merits[i]})
		}
		threshold = floor
		if len(r.sample) > wanted {
			threshold = max(floor, best(r.sample, wanted)[wanted-1].merit)
		}
		list = list[:0]
		for i, merit := range merits {
			if merit >= threshold && merit > math.Inf(-1) && !r.marks[variables[i]] {
				list = append(list, candidate{merit, variables[i]})
			}
		}
	}
	for _, c := range best(list, count) {
		r.marks[c.variable] = true
		r.working = append(r.working, int(c.variable))
	}
	r.candidates = list
}

// best reorders the candidates and returns the count of greatest merit, the least of them last, by Hoare's selection.
func best(list []candidate, count int) []candidate {
	if count >= len(list) {
		return list
	}
	for lo, hi := 0, len(list)-1; lo < hi; {
		pivot, i, j := list[(lo+hi)/2].merit, lo, hi
		for i <= j {
			for list[i].merit > pivot {
				i++
			}
			for list[j].merit < pivot {
				j--
			}
			if i <= j {
				list[i], list[j] = list[j], list[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case count-1 <= j:
			hi = j
		case count-1 >= i:
			lo = i
		default:
			lo = hi
		}
	}
	return list[:count]
}

// entriesAreCostly reports whether computing a kernel value again takes longer than keeping it.
func entriesAreCostly(m *gram.Matrix) bool { return !m.IsLinear() && m.EntryCost(gram.Single) > 0.6 }

// addSpread adds to the working set up to count evenly spaced variables whose merits exceed the level.
func (r *run) addSpread(variables []int32, merits []float64, level float64, count int) {
	list := r.candidates[:0]
	for i, v := range variables {
		if merits[i] > level && !r.marks[v] {
			list = append(list, candidate{variable: v})
		}
	}
	count = min(count, len(list))
	for k := range count {
		// The offset differs from round to round.
		v := list[(k*len(list)+r.steps%len(list))/count].variable
		r.marks[v], r.working = true, append(r.working, int(v))
	}
	r.candidates = list
}
