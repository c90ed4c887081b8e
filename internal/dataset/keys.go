package dataset

import (
	"hash/fnv"
	"math"
)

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
