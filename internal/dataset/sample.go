package dataset

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// sampleRows is the most different rows from which medians are taken, and the cycles of a stream told.
const sampleRows = 4096

// A sampled row stands for all of its copies. A sample is the rows with the smallest keys, in the order
// of those, so it is the same however the rows are ordered or cut into batches.
type sampled struct {
	key    uint64
	weight float64
	values []float64 // of the columns that have a median; NaN if missing
}

func (k Kind) hasMedian() bool { return k == Number || k == Time || k == Latitude || k == Longitude }

// withMedians lists the columns that have one.
func (l Layout) withMedians() (columns []int) {
	for j, c := range l.Columns {
		if c.Kind.hasMedian() {
			columns = append(columns, j)
		}
	}
	return columns
}

// smallest returns the sample of some rows, which it overwrites.
func smallest(rows []sampled) []sampled {
	slices.SortFunc(rows, func(a, b sampled) int { return cmp.Compare(a.key, b.key) })
	kept := rows[:0]
	for _, r := range rows {
		if n := len(kept); n > 0 && kept[n-1].key == r.key {
			kept[n-1].weight += r.weight
		} else if n < sampleRows {
			kept = append(kept, r)
		}
	}
	return slices.Clone(kept)
}

func (x *Rows) sample(weights []float64) (rows []sampled) {
	at := map[uint64]int{}
	keys := x.Keys(0)
	for i, key := range keys {
		if w := WeightOf(weights, i); w > 0 {
			rows = append(rows, sampled{key: key, weight: w})
		}
	}
	rows = smallest(rows)
	for k, r := range rows {
		at[r.key] = k
	}
	columns := x.layout.withMedians()
	for i, key := range keys {
		if k, ok := at[key]; ok && rows[k].values == nil {
			rows[k].values = make([]float64, len(columns))
			for c, j := range columns {
				rows[k].values[c] = x.at(i, j)
			}
		}
	}
	return rows
}

// median returns the weighted median of the sample's column c, or otherwise if that has no value.
func (t *Totals) median(c int, otherwise float64) float64 {
	type cell struct{ value, weight float64 }
	cells := make([]cell, 0, len(t.sample))
	half := 0.0
	for _, r := range t.sample {
		if !math.IsNaN(r.values[c]) {
			cells, half = append(cells, cell{r.values[c], r.weight}), half+r.weight/2
		}
	}
	order.By(cells, func(c *cell) uint64 { return order.Key(c.value) })
	below, tie := 0.0, 1e-12*half // a sum's rounding
	for k, cell := range cells {
		if below += cell.weight; below > half+tie {
			return cell.value
		} else if below >= half-tie {
			return cell.value/2 + cells[min(k+1, len(cells)-1)].value/2
		}
	}
	return otherwise
}

// shown returns the totals without the cycles that the rows cannot show, and the marks that no row has.
// A reader leaves those out of a whole file, but has to put them in each batch.
func (t *Totals) shown() *Totals {
	if t.layout.find(Cycle) < 0 && t.layout.find(Mark) < 0 {
		return t
	}
	out, withMedians := *t, t.layout.withMedians()
	out.layout.Columns, out.columns = nil, nil
	var cycles []calendar.Cycle
	for j, c := range t.layout.Columns {
		if c.Kind == Time {
			times := []float64{t.columns[j].low, t.columns[j].high}
			for _, r := range t.sample {
				times = append(times, r.values[slices.Index(withMedians, j)])
			}
			cycles = calendar.Shown(slices.Values(times))
		}
		hidden := c.Kind == Cycle && !slices.ContainsFunc(cycles, func(cycle calendar.Cycle) bool { return c.Name == c.Field()+":"+string(cycle) })
		if !hidden && (c.Kind != Mark || t.columns[j].high > 0) {
			out.layout.Columns, out.columns = append(out.layout.Columns, c), append(out.columns, t.columns[j])
		}
	}
	return &out
}

func appendSample(b []byte, rows []sampled) []byte {
	b = appendCount(b, len(rows))
	for _, r := range rows {
		numbers, gaps := append(slices.Clone(r.values), r.weight), []int(nil)
		for c, v := range r.values {
			if math.IsNaN(v) {
				numbers[c], gaps = 0, append(gaps, c)
			}
		}
		b = appendColumns(appendNumbers(binary.AppendUvarint(b, r.key), numbers), gaps)
	}
	return b
}

func (d *decoder) sample(columns int) (rows []sampled) {
	for n := d.count(); n > 0; n-- {
		key, numbers, gaps := d.uvarint(), d.numbers(), readColumns[int](d, nil, columns)
		if d.require(len(numbers) == columns+1); d.bad {
			return nil
		}
		for _, c := range gaps {
			numbers[c] = math.NaN()
		}
		rows = append(rows, sampled{key, numbers[columns], slices.Clone(numbers[:columns])})
	}
	return rows
}
