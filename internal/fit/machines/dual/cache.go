package dual

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const (
	cachedCost            = 2.5 // the nanoseconds for a kernel value from which keeping it pays
	mostCacheBytes        = 4 << 30
	leastStrip, mostStrip = 256, 4096 // columns
	pageValues            = 2 << 20
)

// A cache keeps the kernel rows of support vectors, as a run sums over them several times for the rows that it has set aside.
//
// It cuts the columns into strips, each from one class and one stage of the warm-up, so that a row is computed only
// against the rows that have been looked at. Its values against its own class serve every pair of classes.
// Once it is full it computes what it lacks each time. It gives the same sums whatever it holds.
type cache struct {
	matrix    *gram.Matrix
	places    []stripPlace // for each row of the matrix
	strips    []*strip
	shared    shelf
	scratches sync.Pool // of *scratch

	allowance *semaphore.Weighted

	mutex sync.Mutex
	idle  [][]float32 // pages
}

type strip struct {
	members []int
	mutex   sync.Mutex
	packed  *gram.Columns[float32] // nil until a row is computed
}

// A stripPlace says where a row lies as a column. Its rank counts within its class.
type stripPlace struct{ class, rank, strip, position int32 }

// A shelf holds some of a cache's values: those within classes, or those between the classes of one run.
type shelf struct {
	mutex  sync.Mutex
	strips map[int32]*shelvedStrip
	pages  [][]float32
	room   []float32 // the rest of the last page
}

type shelvedStrip struct {
	mutex sync.Mutex
	rows  map[int][]float32
}

// MostCacheBytes returns the most of a solver's budget that it can use for all problems together, if no problem has more than so many rows.
func MostCacheBytes(m *gram.Matrix, rows int) int64 {
	if !entriesAreCostly(m) {
		return 0
	}
	return min(mostCacheBytes, 5*int64(m.Len())*int64(rows)+gram.PackedBytes[float32](m, m.Len()))
}

// A scratch is the memory for rows that the cache has no room for.
type scratch struct {
	packed gram.Columns[float32]
	batch  []float32
}

// newCache is given the rows of each class.
func newCache(m *gram.Matrix, classes [][]int, a *semaphore.Weighted) *cache {
	c := &cache{matrix: m, places: make([]stripPlace, m.Len()), allowance: a}
	c.scratches.New = func() any { return new(scratch) }
	for class, rows := range classes {
		stages := make([][]int, max(1, bits.Len(uint(len(rows)/leastStrip))))
		for rank, row := range rows {
			stage := min(bits.TrailingZeros(uint(rank)), len(stages)-1)
			stages[stage], c.places[row] = append(stages[stage], row), stripPlace{class: int32(class), rank: int32(rank)}
		}
		for _, stage := range stages {
			for members := range slices.Chunk(stage, mostStrip) {
				for position, row := range members {
					c.places[row].strip, c.places[row].position = int32(len(c.strips)), int32(position)
				}
				c.strips = append(c.strips, &strip{members: members})
			}
		}
	}
	return c
}

// A sum is Σ_j weights[j]·K[rows[j]].
type sum struct {
	rows    []int
	weights []float64
	own     *shelf
}

// evaluate sets dst to a sum's entries in some columns.
func (c *cache) evaluate(ctx context.Context, dst []float64, s sum, columns []int) error {
	wanted := make([][]int, len(c.strips)) // indices into the columns
	for i, column := range columns {
		strip := c.places[column].strip
		wanted[strip] = append(wanted[strip], i)
	}
	wanted = slices.DeleteFunc(wanted, func(list []int) bool { return list == nil })
	// The threads end together if the longest tasks come first.
	slices.SortStableFunc(wanted, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	return parallel.For(ctx, len(wanted), func(k int) error {
		part := make([]int, len(wanted[k]))
		for at, i := range wanted[k] {
			part[at] = columns[i]
		}
		sums, err := c.evaluateStrip(ctx, s, part)
		for at := 0; err == nil && at < len(part); at++ {
			dst[wanted[k][at]] = sums[c.places[part[at]].position]
		}
		return err
	})
}

// evaluateStrip returns a sum's entries in one strip, which are right at least for the given columns.
func (c *cache) evaluateStrip(ctx context.Context, s sum, columns []int) ([]float64, error) {
	place, held := c.places[columns[0]], make([][]float32, len(s.rows))
	var within, between, lacking []int
	for j, row := range s.rows {
		if c.places[row].class == place.class {
			within = append(within, j)
		} else {
			between = append(between, j)
		}
	}
	err := cmp.Or(c.fetch(ctx, &c.shared, place.strip, s.rows, within, held), c.fetch(ctx, s.own, place.strip, s.rows, between, held))
	for j, values := range held {
		if values == nil {
			lacking = append(lacking, s.rows[j])
		}
	}
	t, positions := c.scratches.Get().(*scratch), make([]int32, len(columns))
	defer c.scratches.Put(t)
	for at, column := range columns {
		positions[at] = c.places[column].position
	}
	if err == nil && len(lacking) > 0 {
		err = t.packed.Set(ctx, c.matrix, columns, leastPackedBytes)
	}
	const batchRows = 96
	routines, width := simd.For[float32](level), c.width(place.strip)
	sums, spread := simd.Make[float64](width), make([]float32, width)
	var computed []float32
	for j := 0; j < len(held) && err == nil; j++ {
		if held[j] == nil {
			if len(computed) == 0 {
				count := min(len(lacking), batchRows)
				t.batch = simd.Resize(t.batch, count*len(columns))
				err, computed, lacking = t.packed.Block(ctx, t.batch, len(columns), lacking[:count]), t.batch, lacking[count:]
			}
			for at, v := range computed[:len(positions)] {
				spread[positions[at]] = v
			}
			held[j], computed = spread, computed[len(columns):]
		}
		routines.Axpy(sums, s.weights[j], held[j])
	}
	return sums, err
}

func (c *cache) width(strip int32) int {
	return simd.RoundUp(len(c.strips[strip].members), simd.ScanBlock)
}

// fetch sets held[j], for the listed j, to the values that a shelf has of rows[j] in a strip. It adds those that it lacks, as far as it has room.
func (c *cache) fetch(ctx context.Context, s *shelf, strip int32, rows, listed []int, held [][]float32) error {
	shelved, width := s.strip(strip), c.width(strip)
	shelved.mutex.Lock()
	defer shelved.mutex.Unlock()
	var lacking, at []int
	for _, j := range listed {
		if held[j] = shelved.rows[rows[j]]; held[j] == nil {
			lacking, at = append(lacking, rows[j]), append(at, j)
		}
	}
	for len(lacking) > 0 {
		room := c.allocate(s, len(lacking), width)
		count := len(room) / width
		if count == 0 {
			break
		}
		columns, err := c.columnsOf(ctx, c.strips[strip])
		if err == nil {
			err = columns.Block(ctx, room, width, lacking[:count])
		}
		if err != nil {
			return err
		}
		for k, row := range lacking[:count] {
			held[at[k]] = room[k*width:][:width]
			shelved.rows[row] = held[at[k]]
		}
		lacking, at = lacking[count:], at[count:]
	}
	return nil
}

// columnsOf packs a strip for good if there is room.
func (c *cache) columnsOf(ctx context.Context, s *strip) (*gram.Columns[float32], error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.packed == nil {
		bytes := gram.PackedBytes[float32](c.matrix, len(s.members))
		if !c.allowance.TryAcquire(bytes) {
			bytes = 0
		}
		packed := new(gram.Columns[float32])
		if err := packed.Set(ctx, c.matrix, s.members, bytes); err != nil {
			return nil, err
		}
		s.packed = packed
	}
	return s.packed, nil
}

func (s *shelf) strip(strip int32) *shelvedStrip {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.strips == nil {
		s.strips = map[int32]*shelvedStrip{}
	}
	if s.strips[strip] == nil {
		s.strips[strip] = &shelvedStrip{rows: map[int][]float32{}}
	}
	return s.strips[strip]
}

// allocate returns room on a shelf for up to so many rows of a width.
func (c *cache) allocate(s *shelf, rows, width int) []float32 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.room) < width {
		if s.room = c.page(); s.room != nil {
			s.pages = append(s.pages, s.room)
		}
	}
	room := s.room[:min(rows, len(s.room)/width)*width]
	s.room = s.room[len(room):]
	return room
}

// page returns nil if the cache is full.
func (c *cache) page() (page []float32) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	values := min(pageValues, len(c.places)*256+mostStrip)
	if last := len(c.idle) - 1; last >= 0 {
		page, c.idle = c.idle[last], c.idle[:last]
	} else if c.allowance.TryAcquire(int64(values) * 9 / 2) { // with the maps
		page = simd.Make[float32](values)
	}
	return page
}

// release takes back the pages of a run's shelf.
func (c *cache) release(s *shelf) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.idle = append(c.idle, s.pages...)
}
