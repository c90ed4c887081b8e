package data

import (
	"hash/fnv"
	"iter"
	"math"
	"slices"
)

// A Stream gives the same rows in batches each time that it is called. It should read them with
// the schema as [ReadOptions.Schema], which is nil on the first pass.
type Stream func(schema *Schema) iter.Seq2[*Set, error]

// Keys returns a seeded hash of each row. It depends only on the row's nonzero and missing cells, and on
// their columns' names, indices or positions, so a row has the same key in any batch.
func (x *Rows) Keys(seed uint64) []uint64 {
	salts, gapSalts := make([]uint64, x.columns), make([]uint64, x.columns)
	for j := range salts {
		column := uint64(j)
		if x.layout.Indices != nil {
			column = x.layout.Indices[j]
		} else if x.layout.Columns != nil {
			name := fnv.New64a()
			name.Write([]byte(x.layout.Columns[j].Name + "\x00"))
			gapSalts[j] = scramble(^name.Sum64())
			name.Write([]byte(x.layout.Columns[j].Category))
			column = name.Sum64()
		}
		salts[j] = scramble(scramble(seed) + column)
	}
	keys := make([]uint64, x.count)
	var buffer []float64
	for i := range keys {
		row, key := x.RowIn(&buffer, i), seed
		for k, v := range row.Value {
			if j := row.Column(k); v != 0 && x.layout.kind(j) != Cycle { // A batch has more cycles than its file.
				key += scramble(salts[j] ^ math.Float64bits(v))
			}
		}
		for _, j := range x.MissingIn(i) {
			key += gapSalts[j]
		}
		keys[i] = scramble(key)
	}
	return keys
}

// scramble is a step of SplitMix64 (Steele, Lea and Flood).
func scramble(v uint64) uint64 {
	v += 0x9e3779b97f4a7c15
	v = (v ^ v>>30) * 0xbf58476d1ce4e5b9
	v = (v ^ v>>27) * 0x94d049bb133111eb
	return v ^ v>>31
}

// Concat returns the rows of one or more matrices, one matrix after another.
// It panics unless they have the same columns and storage, as those that one [Schema] gives do.
func Concat(parts ...*Rows) *Rows {
	first, rows, entries := parts[0], 0, 0
	for _, x := range parts {
		if x.columns != first.columns || x.IsSparse() != first.IsSparse() {
			panic("data: rows of different shapes cannot be joined")
		}
		rows, entries = rows+x.count, entries+x.Entries()
	}
	out := newBuilder(first.columns, first.IsSparse(), rows, entries)
	var buffer []float64
	gaps := slices.ContainsFunc(parts, (*Rows).HasMissing)
	for _, x := range parts {
		for i := range x.count {
			if gaps {
				out.Gaps = append(out.Gaps, x.MissingIn(i))
			}
			out.append(x.RowIn(&buffer, i))
		}
	}
	return out.rows(first.layout)
}
