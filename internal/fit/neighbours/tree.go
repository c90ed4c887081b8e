package neighbours

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const leafSize = 2 * simd.DistanceBlock

// A tree is a k-d tree on the first rows of some coordinates. It finds their exact nearest neighbours.
//
// Its nodes lie in preorder, and each splits its leaves in half, so none needs a pointer.
type tree struct {
	columns int
	ids     []int32   // in the order of the leaves, and ascending within each
	points  []float64 // in that order, as simd.LaneRoutines.Distances takes them
	boxes   []float64 // for each node, the least and the largest of each column
}

func leaves(rows int) int { return (rows + leafSize - 1) / leafSize }

func treeBytes(rows, columns int) int64 { return int64(rows+leafSize) * int64(4+9*columns) }

func newTree(ctx context.Context, coordinates []float64, rows, columns int) (*tree, error) {
	t := &tree{
		columns: columns, ids: make([]int32, rows),
		points: make([]float64, leaves(rows)*leafSize*columns), boxes: make([]float64, 4*leaves(rows)*columns),
	}
	copy(t.points, coordinates[:rows*columns])
	for i := range t.ids {
		t.ids[i] = int32(i)
	}
	return t, t.build(ctx, 0, 0, rows)
}

func (t *tree) box(node int) []float64 { return t.boxes[2*node*t.columns:][:2*t.columns] }

// split returns where the second child of the node with some rows starts, and its number.
func split(node, from, to int) (middle, second int) {
	half := leaves(to-from) / 2
	return from + half*leafSize, node + 2*half
}

// build arranges the rows of a node, which lie one after another until their leaf is packed.
func (t *tree) build(ctx context.Context, node, from, to int) error {
	const worthSharing = 8192
	box, d, widest := t.box(node), t.columns, 0
	for j := range d {
		low, high := math.Inf(1), math.Inf(-1)
		for i := from; i < to; i++ {
			v := t.points[i*d+j]
			if v < low {
				low = v
			}
			if v > high {
				high = v
			}
		}
		box[2*j], box[2*j+1] = low, high
		if high-low > box[2*widest+1]-box[2*widest] {
			widest = j
		}
	}
	if to-from <= leafSize {
		t.pack(from, to)
		return nil
	}
	middle, second := split(node, from, to)
	t.partition(widest, from, middle, to)
	if to-from < worthSharing {
		return cmp.Or(t.build(ctx, node+1, from, middle), t.build(ctx, second, middle, to))
	}
	return parallel.For(ctx, 2, func(side int) error {
		if side == 0 {
			return t.build(ctx, node+1, from, middle)
		}
		return t.build(ctx, second, middle, to)
	})
}

// partition moves the rows that are least in a column before middle (Hoare's selection).
func (t *tree) partition(column, from, middle, to int) {
	value := func(i int) float64 { return t.points[i*t.columns+column] }
	for from < middle && middle < to {
		a, b, c := value(from), value((from+to)/2), value(to-1)
		pivot := max(min(a, b), min(max(a, b), c))
		end := t.moveBelow(column, from, to, pivot)
		if end == from { // The pivot is the least, and its equals are in order.
			if end = t.moveBelow(column, from, to, math.Nextafter(pivot, math.Inf(1))); middle < end || end == from { // as a NaN would make it
				return
			}
		}
		if middle < end {
			to = end
		} else {
			from = end
		}
	}
}

// moveBelow moves the rows that lie below a bound in a column to the front, and returns where they end.
// It notes the rows to move before it moves any, so that no branch depends on a value.
func (t *tree) moveBelow(column, from, to int, bound float64) (end int) {
	d := t.columns
	var below [256]int32
	for end = from; from < to; from += len(below) {
		count := 0
		for i := from; i < min(to, from+len(below)); i++ {
			isBelow := 0
			if t.points[i*d+column] < bound {
				isBelow = 1
			}
			below[uint8(count)], count = int32(i), count+isBelow
		}
		for _, i := range below[:count] {
			t.ids[i], t.ids[end] = t.ids[end], t.ids[i]
			a, b := t.points[int(i)*d:][:d], t.points[end*d:][:d]
			for k := range a {
				a[k], b[k] = b[k], a[k]
			}
			end++
		}
	}
	return end
}

// pack sorts the rows of a leaf by their numbers, and lays them out in blocks.
func (t *tree) pack(from, to int) {
	var order [leafSize]int64
	for i, id := range t.ids[from:to] {
		order[i] = int64(id)*leafSize + int64(i)
	}
	slices.Sort(order[:to-from])
	d := t.columns
	leaf := t.points[from*d:][:leafSize*d]
	rows := slices.Clone(leaf)
	for i, key := range order[:to-from] {
		t.ids[from+i] = int32(key / leafSize)
		for j, v := range rows[int(key%leafSize)*d:][:d] {
			leaf[(i/simd.DistanceBlock*d+j)*simd.DistanceBlock+i%simd.DistanceBlock] = v
		}
	}
}
