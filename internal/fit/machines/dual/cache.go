package dual

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const (
	pickedCost            = 2.5 // the nanoseconds for a kernel value from which picking single ones out of the cache pays
	mostCacheBytes        = 4 << 30
	leastStrip, mostStrip = 256, 4096 // columns
)

// keepingPays reports whether a cache saves more time than its memory takes. An entry's cost is that with AVX-512,
// and narrower vectors take twice as long, but memory is no slower for them.
func keepingPays(m *gram.Matrix) bool {
	least := 1.2
	if level == simd.AVX512 {
		least = 3
	}
	return !m.IsLinear() && m.EntryCost(gram.Single) > least
}

// A cache keeps the kernel rows of support vectors, as a run sums over them several times for the rows that it has set aside.
//
// It cuts the columns into strips, each from one class and one stage of the warm-up, so that a row is computed only
// against the rows that have been looked at. Its values against its own class serve every pair of classes.
// Once it is full it computes what it lacks each time. It gives the same sums whatever it holds.
type cache struct {
	matrix    *gram.Matrix
	places    []stripPlace // for each row of the matrix
	strips    []*strip
	shared    []shelf   // for each class
	scratches sync.Pool // of *scratch
	pool      pagePool
}

type strip struct {
	members []int
	packed  lazy.Value[*gram.Columns[float32]]
}

// A stripPlace says where a row lies as a column. Its rank counts within its class.
type stripPlace struct{ class, rank, strip, position int32 }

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
	c := &cache{matrix: m, places: make([]stripPlace, m.Len()), shared: make([]shelf, len(classes)), pool: pagePool{allowance: a, values: min(pageValues, 256*m.Len()+mostStrip)}}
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

// A request names some rows for the columns of one class. Those of that class lie on its shelf, and the others on a run's own.
type request struct {
	rows   []int
	shelf  [2]*shelf
	listed [2][]int   // for each shelf, the positions of its rows
	slots  [2][]int32 // and their slots there
}

// requests looks some rows up once for each class that has any of the columns.
func (c *cache) requests(own *shelf, rows, columns []int) map[int32]*request {
	requests, last := map[int32]*request{}, int32(-1)
	for _, column := range columns {
		class := c.places[column].class
		if class == last || requests[class] != nil {
			continue
		}
		q := &request{rows: rows, shelf: [2]*shelf{&c.shared[class], own}}
		for j, row := range rows {
			side := 0
			if c.places[row].class != class {
				side = 1
			}
			q.listed[side] = append(q.listed[side], j)
		}
		for side, shelf := range q.shelf {
			q.slots[side] = shelf.slotsOf(class, rows, q.listed[side])
		}
		requests[class], last = q, class
	}
	return requests
}

// byStrip groups the indices of some columns by their strips.
func (c *cache) byStrip(columns []int) [][]int {
	groups := make([][]int, len(c.strips))
	for i, column := range columns {
		strip := c.places[column].strip
		groups[strip] = append(groups[strip], i)
	}
	return slices.DeleteFunc(groups, func(list []int) bool { return list == nil })
}

// block is [gram.Block]. It reads the entries if it holds them all, and that is faster.
func (c *cache) block(ctx context.Context, own *shelf, dst []float32, stride int, rows, columns []int) error {
	if c.matrix.EntryCost(gram.Single) < pickedCost {
		return gram.Block(ctx, c.matrix, dst, stride, rows, columns)
	}
	groups, requests := c.byStrip(columns), c.requests(own, rows, columns)
	held, positions := make([][][]float32, len(groups)), make([]int32, len(columns))
	for k, group := range groups {
		place := c.places[columns[group[0]]]
		if held[k] = requests[place.class].held(place.strip); slices.ContainsFunc(held[k], func(row []float32) bool { return row == nil }) {
			return gram.Block(ctx, c.matrix, dst, stride, rows, columns)
		}
	}
	for i, column := range columns {
		positions[i] = c.places[column].position
	}
	return parallel.Ranges(ctx, len(rows), 1+(1<<17)/len(columns), func(from, to int) error {
		var values [mostStrip]float32
		for j := from; j < to; j++ {
			out := dst[j*stride:][:len(positions)]
			for k, group := range groups {
				copy(values[:], held[k][j]) // Main memory delivers a whole row sooner than scattered entries.
				for _, i := range group {
					out[i] = values[positions[i]]
				}
			}
		}
		return nil
	})
}

// evaluate sets dst to the entries of Σ_j weights[j]·K[rows[j]] in some columns.
func (c *cache) evaluate(ctx context.Context, own *shelf, dst []float64, rows []int, weights []float64, columns []int) error {
	wanted, requests := c.byStrip(columns), c.requests(own, rows, columns)
	// The threads end together if the longest tasks come first.
	slices.SortStableFunc(wanted, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	return parallel.For(ctx, len(wanted), func(k int) error {
		part := make([]int, len(wanted[k]))
		for at, i := range wanted[k] {
			part[at] = columns[i]
		}
		sums, err := c.evaluateStrip(ctx, requests[c.places[part[0]].class], weights, part)
		for at := 0; err == nil && at < len(part); at++ {
			dst[wanted[k][at]] = sums[c.places[part[at]].position]
		}
		return err
	})
}

// evaluateStrip returns a sum's entries in one strip, which are right at least for the given columns.
func (c *cache) evaluateStrip(ctx context.Context, q *request, weights []float64, columns []int) ([]float64, error) {
	place := c.places[columns[0]]
	held, err := c.fetch(ctx, q, place.strip)
	var lacking []int
	for j, values := range held {
		if values == nil {
			lacking = append(lacking, q.rows[j])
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
	sums := simd.Make[float64](c.width(place.strip))
	total, spread := simd.For[float32](level).RowSum(sums), make([]float32, len(sums))
	var computed []float32
	for j := 0; j < len(held) && err == nil; j++ {
		if held[j] == nil {
			total.Flush() // as it may still need the last spread row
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
		total.Add(weights[j], held[j])
	}
	total.Flush()
	return sums, err
}

func (c *cache) width(strip int32) int {
	return simd.RoundUp(len(c.strips[strip].members), simd.ScanBlock)
}

// held returns the values of each requested row in a strip, or nil for one that the cache lacks.
func (q *request) held(strip int32) [][]float32 {
	held := make([][]float32, len(q.rows))
	for side, shelf := range q.shelf {
		shelved := shelf.strip(strip)
		shelved.mutex.Lock()
		for k, j := range q.listed[side] {
			held[j] = shelved.row(q.slots[side][k])
		}
		shelved.mutex.Unlock()
	}
	return held
}

// fetch is [request.held] once the cache has computed what it lacks, as far as it has room.
func (c *cache) fetch(ctx context.Context, q *request, strip int32) ([][]float32, error) {
	err := cmp.Or(c.add(ctx, q, 0, strip), c.add(ctx, q, 1, strip))
	return q.held(strip), err
}

// add computes the requested rows that one shelf lacks in a strip.
func (c *cache) add(ctx context.Context, q *request, side int, strip int32) error {
	shelved, width, listed, slots := q.shelf[side].strip(strip), c.width(strip), q.listed[side], q.slots[side]
	shelved.mutex.Lock()
	defer shelved.mutex.Unlock()
	var lacking, at []int
	for k, j := range listed {
		if shelved.row(slots[k]) == nil {
			lacking, at = append(lacking, q.rows[j]), append(at, k)
		}
	}
	for len(lacking) > 0 {
		room := q.shelf[side].allocate(&c.pool, len(lacking), width)
		count := len(room) / width
		if count == 0 {
			break
		}
		columns, err := c.strips[strip].packed.Get(func() (*gram.Columns[float32], error) {
			return packWithin[float32](ctx, c.matrix, c.strips[strip].members, c.pool.allowance)
		})
		if err == nil {
			err = columns.Block(ctx, room, width, lacking[:count])
		}
		if err != nil {
			return err
		}
		for i, k := range at[:count] {
			shelved.put(slots[k], room[i*width:][:width])
		}
		lacking, at = lacking[count:], at[count:]
	}
	return nil
}

// packWithin returns some columns, which it packs for good if an allowance has room.
func packWithin[T gram.Float](ctx context.Context, m *gram.Matrix, columns []int, allowance *semaphore.Weighted) (*gram.Columns[T], error) {
	packed, bytes := new(gram.Columns[T]), gram.PackedBytes[T](m, len(columns))
	if !allowance.TryAcquire(bytes) {
		bytes = 0
	}
	if err := packed.Set(ctx, m, columns, bytes); err != nil {
		return nil, err
	}
	return packed, nil
}
