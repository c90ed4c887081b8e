package neighbours

import (
	"math"
	"slices"
)

// A search finds the nearest rows of one query after another. It serves one goroutine.
type search struct {
	*tree
	query     []float64
	count     int
	limit     int32
	skip      int32
	distances [leafSize]float64
	// Each key is a squared distance, rounded to float32, and then a row's number.
	// Rows of a grid that are equally far are thus told apart by their numbers, and seldom by rounding.
	keys, spare []uint64
	ends        []int32 // of the buckets of a sort
	bound       float64 // no row that is further can enter
}

// nearest appends to dst the count rows nearest to a query, from the nearest on.
// It takes only rows whose number is below limit and is not skip, and gives all those if they are fewer.
func (s *search) nearest(dst []int32, t *tree, query []float64, count int, limit, skip int32) []int32 {
	if count == 0 || len(t.ids) == 0 {
		return dst
	}
	// The last query's reach, for this one's share of the rows, is a guess that saves most of the work and changes no result.
	guess := math.Inf(1)
	if s.tree == t && s.count > 0 {
		more := float64(count) / float64(s.count) * float64(s.limit) / float64(limit)
		guess = 1.7 * s.bound * (1 + (more-1)*2/float64(max(2, t.columns)))
	}
	s.tree, s.query, s.count, s.limit, s.skip = t, query, count, limit, skip
	if !s.within(guess) {
		s.within(math.Inf(1))
	}
	for _, key := range s.keys {
		dst = append(dst, int32(uint32(key)))
	}
	return dst
}

// within finds the nearest rows up to a squared distance, and reports whether no further ones could be among them.
func (s *search) within(bound float64) bool {
	s.keys, s.bound = s.keys[:0], bound
	s.visit(0, 0, len(s.ids))
	s.tighten()
	return len(s.keys) == s.count && s.reach() <= bound || math.IsInf(bound, 1)
}

// reach returns the most that rounds to the distance of the last key.
func (s *search) reach() float64 {
	return float64(math.Float32frombits(uint32(s.keys[len(s.keys)-1]>>32)))*(1+0x1p-22) + 0x1p-148
}

// gap returns the squared distance from the query to a node's box.
func (s *search) gap(node int) (sum float64) {
	box := s.box(node)
	for j, q := range s.query {
		// Twice the excess on either side, without a branch.
		below, above := box[2*j]-q, q-box[2*j+1]
		twice := (below + math.Abs(below)) + (above + math.Abs(above))
		sum += twice * twice
	}
	return sum / 4
}

func (s *search) visit(node, from, to int) {
	if to-from <= leafSize {
		s.scan(from, to)
		return
	}
	middle, second := split(node, from, to)
	first, later := s.gap(node+1), s.gap(second)
	firstIsNearer := first <= later
	if firstIsNearer && !(first > s.bound) {
		s.visit(node+1, from, middle)
	}
	if !(later > s.bound) {
		s.visit(second, middle, to)
	}
	if !firstIsNearer && !(first > s.bound) {
		s.visit(node+1, from, middle)
	}
}

// leaf returns where a leaf near the query starts.
func (s *search) leaf() (from int) {
	for node, to := 0, len(s.ids); to-from > leafSize; {
		if middle, second := split(node, from, to); s.gap(node+1) <= s.gap(second) {
			node, to = node+1, middle
		} else {
			node, from = second, middle
		}
	}
	return from
}

// scan takes in the rows of a leaf that lie within the bound, with no branch on their distances.
func (s *search) scan(from, to int) {
	routines.Distances(s.distances[:], s.points[from*s.columns:], s.query)
	n, bound := len(s.keys), s.bound
	keys := slices.Grow(s.keys, leafSize)[:n+leafSize]
	for i, id := range s.ids[from:to] {
		if id >= s.limit {
			break
		}
		distance, enters := s.distances[i], 0
		if distance <= bound {
			enters = 1
		}
		if id != s.skip {
			keys[n] = uint64(math.Float32bits(float32(distance)))<<32 | uint64(id)
			n += enters
		}
	}
	if s.keys = keys[:n]; n >= 3*s.count || n >= s.count && math.IsInf(bound, 1) {
		s.tighten()
	}
}

// tighten sorts the keys, and keeps the nearest. Dealing them into buckets by their distances leaves little to compare.
func (s *search) tighten() {
	keys, n := s.keys, len(s.keys)
	var farthest uint64
	for _, key := range keys {
		farthest = max(farthest, key)
	}
	distance := func(key uint64) float32 { return math.Float32frombits(uint32(key >> 32)) }
	if scale := float32(2*n) / distance(farthest); 0 < scale && scale <= math.MaxFloat32 {
		ends, spare := slices.Grow(s.ends[:0], 2*n+2)[:2*n+2], slices.Grow(s.spare[:0], n)[:n]
		clear(ends)
		for _, key := range keys {
			ends[int(scale*distance(key))+1]++
		}
		var total int32
		for b, count := range ends {
			total += count
			ends[b] = total
		}
		for _, key := range keys {
			end := &ends[int(scale*distance(key))]
			spare[*end] = key
			*end++
		}
		s.ends, s.spare, keys = ends, keys, spare
	}
	for i, key := range keys {
		for ; i > 0 && keys[i-1] > key; i-- {
			keys[i] = keys[i-1]
		}
		keys[i] = key
	}
	if s.keys = keys[:min(n, s.count)]; n >= s.count {
		s.bound = min(s.bound, s.reach())
	}
}
