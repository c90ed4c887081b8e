package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// checkList compares a list routine with the sum of term, on rows that word draws and for multiples of unit.
func checkList[W Word](t *testing.T, list ListFunc[W], unit int, word func(*rand.Rand) W, term func(a, b W) W) {
	t.Helper()
	const rows = 9
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(n int) (words []W) {
		for range n {
			words = append(words, word(rng))
		}
		return words
	}
	for _, units := range []int{0, 1, 2, 7, 15, 17} {
		for _, count := range []int{0, 1, 5, 254} {
			width, stride := units*unit, units*unit+3
			b, listed, factors, got := draw(rows*stride), wholes[uint32](rng, count, (rows-1)*stride), draw(count), draw(width+1)
			want, add := slices.Clone(got), rng.IntN(2) == 0
			if !add {
				clear(want[:width])
			}
			for k, offset := range listed {
				for j := range width {
					want[j] += term(factors[k], b[int(offset)+j])
				}
			}
			if list(got[:width], b, listed, factors, add); !slices.Equal(got, want) {
				t.Fatalf("%d rows of %d words: got %v, want %v", count, width, got, want)
			}
		}
	}
}

func TestListsOfFloats(t *testing.T) { everyPath(t, floatLists, floatLists) }

func floatLists[T Float](t *testing.T, r *Routines[T], _ float64) {
	checkList(t, r.List, Block, func(rng *rand.Rand) T { return T(rng.IntN(99) - 49) }, func(a, b T) T { return a * b })
}

func TestListsOfOnesAndBytes(t *testing.T) {
	for _, level := range Supported() {
		checkList(t, Ones(level).List, Block/4, func(rng *rand.Rand) uint32 { return rng.Uint32()&0x01010100 | 1 }, func(_, b uint32) uint32 { return b })
		if list := Bytes(level).List; list != nil {
			checkList(t, list, Block, func(rng *rand.Rand) uint32 { return rng.Uint32() & 0x00ff00ff },
				func(a, b uint32) uint32 { return a&0xff*(b&0xff) + a>>16*(b>>16) })
		}
	}
}
