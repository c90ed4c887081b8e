package folds

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// Copies gives rows the same number if they are copies of one another. It returns nil if none are.
//
// Equal rows are copies unless chance explains them, as it does among a few discrete columns. A new
// row is then as likely to meet its equal as a held-out one, and keeping them together would bias a score.
// They count as chance if independent columns, and the stratum if they share it, would give half such a row or more.
func Copies[T cmp.Ordered](x *data.Rows, strata []T) []int {
	if x == nil {
		return nil
	}
	var buffer []float64
	first, equals := make(map[uint64]int, x.Len()), map[int][]int{}
	for i := range x.Len() {
		key := hash(x.RowIn(&buffer, i))
		if earlier, ok := first[key]; ok {
			equals[earlier] = append(equals[earlier], i)
		} else {
			first[key] = i
		}
	}
	if len(equals) == 0 {
		return nil
	}
	var groups []int
	chances, sizes := newFrequencies(x), map[T]int{}
	for _, s := range strata {
		sizes[s]++
	}
	for row, others := range equals {
		rows := sizes[strata[row]]
		for _, other := range others {
			if strata[other] != strata[row] {
				rows = x.Len()
			}
		}
		if float64(rows)*chances.of(x.RowIn(&buffer, row)) >= 0.5 {
			continue
		}
		if groups == nil {
			groups = Every(x.Len())
		}
		for _, other := range others {
			groups[other] = row
		}
	}
	return groups
}

// hash mixes the entries that are not 0. Two rows that collide are only kept in one fold.
func hash(row data.Row) (sum uint64) {
	for k, v := range row.Value {
		if v != 0 {
			high, low := bits.Mul64(math.Float64bits(v)^0x2d358dccaa6c78a5, uint64(row.Column(k)+1)*0x9e3779b97f4a7c15)
			high, low = bits.Mul64(high^0x8bb84b93962eacc9, low^0x4b33a62ed433d4a3)
			sum += high ^ low
		}
	}
	return sum
}

// frequencies say how common each value is in its column, judging by a sample of the rows.
type frequencies struct {
	counts       map[entry]int
	nonzero      map[int]int // for each column
	sample, rows float64
	zeros        float64 // the logarithm of the chance of a row of zeros
}

type entry struct {
	column int
	value  float64
}

func newFrequencies(x *data.Rows) *frequencies {
	const mostEntries = 1 << 17
	sample := Spaced(x.Len(), max(64, mostEntries/(1+dataset.RowsOf(x).Entries()/x.Len())))
	f := &frequencies{counts: map[entry]int{}, nonzero: map[int]int{}, sample: float64(len(sample)), rows: float64(x.Len())}
	var buffer []float64
	var columns []int // as they first occur, so that their sum is rounded the same in every run
	for _, i := range sample {
		row := x.RowIn(&buffer, i)
		for k, v := range row.Value {
			if column := row.Column(k); v != 0 {
				if f.nonzero[column] == 0 {
					columns = append(columns, column)
				}
				f.counts[entry{column, v}]++
				f.nonzero[column]++
			}
		}
	}
	for _, column := range columns {
		f.zeros += f.logShare(len(sample) - f.nonzero[column])
	}
	return f
}

func (f *frequencies) logShare(count int) float64 {
	return math.Log(max(float64(count)/f.sample, 1/f.rows))
}

// of returns the chance of a row if the columns are independent.
func (f *frequencies) of(row data.Row) float64 {
	sum := f.zeros
	for k, v := range row.Value {
		if column := row.Column(k); v != 0 {
			sum += f.logShare(f.counts[entry{column, v}]) - f.logShare(int(f.sample)-f.nonzero[column])
		}
	}
	return math.Exp(sum)
}

// members lists the rows of each group, in the order of their first rows.
func members(groups []int) (lists [][]int) {
	place := map[int]int{}
	for row, g := range groups {
		if _, ok := place[g]; !ok {
			place[g], lists = len(lists), append(lists, nil)
		}
		lists[place[g]] = append(lists[place[g]], row)
	}
	return lists
}

// Join returns the finest grouping that parts no rows which either of two keeps together. Either may be nil.
func Join(a, b []int) []int {
	if a == nil {
		return b
	}
	parent := Every(len(a))
	root := func(row int) int {
		for parent[row] != row {
			parent[row] = parent[parent[row]]
			row = parent[row]
		}
		return row
	}
	for _, rows := range append(members(a), members(b)...) {
		for _, row := range rows {
			parent[root(row)] = root(rows[0])
		}
	}
	for row := range parent {
		parent[row] = root(row)
	}
	return parent
}
