// Package order sorts many items by a number, several times faster than comparisons can.
package order

import (
	"math"
	"math/bits"
)

// By sorts items by a key, and keeps those with equal keys in their order.
func By[T any](items []T, key func(*T) uint64) {
	keyed := make([]entry, 2*len(items))
	entries, spare := keyed[:len(items)], keyed[len(items):]
	for i := range items {
		entries[i] = entry{key(&items[i]), i}
	}
	sort(entries, spare)
	given := append([]T(nil), items...)
	for i, e := range entries {
		items[i] = given[e.place]
	}
}

// Key returns a key that orders numbers other than NaN by their values.
func Key(v float64) uint64 {
	b := math.Float64bits(v + 0) // −0 becomes 0.
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

type entry struct {
	key   uint64
	place int
}

func sort(entries, spare []entry) {
	const few = 24
	if len(entries) > few {
		deal(entries, spare)
		return
	}
	for i := 1; i < len(entries); i++ {
		e, at := entries[i], i
		for ; at > 0 && entries[at-1].key > e.key; at-- {
			entries[at] = entries[at-1]
		}
		entries[at] = e
	}
}

// deal puts the entries into buckets of equal ranges of keys, and sorts each.
func deal(entries, spare []entry) {
	const mostBits = 9
	least, most := entries[0].key, entries[0].key
	for _, e := range entries {
		least, most = min(least, e.key), max(most, e.key)
	}
	if least == most {
		return
	}
	width := min(mostBits, bits.Len(uint(len(entries))))
	shift := uint(max(0, bits.Len64(most-least)-width)) & 63
	var room [1 << mostBits]int
	ends, total := room[:1<<width], 0
	for _, e := range entries {
		ends[(e.key-least)>>shift]++
	}
	for b, count := range ends {
		ends[b], total = total, total+count
	}
	for _, e := range entries {
		b := (e.key - least) >> shift
		spare[ends[b]] = e
		ends[b]++
	}
	copy(entries, spare)
	from := 0
	for _, to := range ends {
		if to-from > 1 {
			sort(entries[from:to], spare)
		}
		from = to
	}
}
