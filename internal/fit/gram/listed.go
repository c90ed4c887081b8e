package gram

import (
	"math/bits"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A listing says whether a query in narrow storage is taken as a list of what is not zero in it.
// The sums are the same integers either way.
type listing int

const (
	unlisted listing = iota
	// listedWords are multiplied with panels that are [simd.Block] wide.
	listedWords
	// listedOnes pick rows of bytes to add up. A chunk of the panels has one such row for each column of the data.
	listedOnes
)

// mostOnes is the most that a listed row may have, so that a byte holds its counts.
const mostOnes = 255

// listDepth is the number of words of a panel that stay in the first cache while the queries pass.
const listDepth = 100

// panelDepth returns the words that a row takes in the panels.
func (c *coding) panelDepth() int {
	if c.listing == listedOnes {
		return (c.columns + 3) / 4
	}
	return c.depth
}

func (p *points) hasListedWords() bool {
	return slices.ContainsFunc(p.views, func(v *view) bool { return v.listing == listedWords })
}

// A queryList holds the offset in a panel for each of a query's ones, or for each of its words that is not zero.
type queryList struct {
	offsets []uint32
	factors []uint32 // the words
	starts  []int    // of the words in each listDepth, and then their number
}

func (l *queryList) setOnes(words []uint32, chunk int) {
	offsets := l.offsets[:0]
	for k, word := range words {
		for ; word != 0; word &= word - 1 {
			offsets = append(offsets, uint32((32*k+bits.TrailingZeros32(word))*chunk/4))
		}
	}
	l.offsets = offsets
}

func (l *queryList) setWords(words []uint32) {
	offsets, factors := simd.Resize(l.offsets, len(words)), simd.Resize(l.factors, len(words))
	n, offset := 0, uint32(0)
	l.offsets, l.factors, l.starts = offsets, factors, append(l.starts[:0], 0)
	for block := range slices.Chunk(words, listDepth) {
		for _, word := range block {
			offsets[n], factors[n] = offset, word
			offset += simd.Block
			if word != 0 {
				n++
			}
		}
		l.starts = append(l.starts, n)
	}
}

// packOnes fills the panels of [listedOnes] from a column that starts a chunk. The last chunk too has its full width.
func (s *tileSource[T]) packOnes(dst []uint32, row func(j int) int, from, to, chunk int) {
	for start := from; start < to; start += chunk {
		bytes, width := simd.AsBytes(dst[start*s.panelDepth():]), min(chunk, to-start)
		for column := range s.columns {
			clear(bytes[column*chunk:][:width])
		}
		for j := range width {
			for k, word := range s.wordRow(row(start + j)) {
				for ; word != 0; word &= word - 1 {
					bytes[(32*k+bits.TrailingZeros32(word))*chunk+j] = 1
				}
			}
		}
	}
}

// countOnes sets the bytes of dst to the numbers of ones that the tile's queries share with its columns.
func (f *filler[T]) countOnes(t tile[T], dst []uint32) {
	panel, words := t.views[f.index].words[t.column*f.panelDepth():], t.width/4
	for i := range t.rows {
		f.narrow.List(dst[i*words:][:words], panel, f.lists[t.first+i].offsets, nil, false)
	}
}

// multiplyListed sets dst to the products of the tile's queries with its columns.
func (f *filler[T]) multiplyListed(t tile[T], dst []uint32) {
	lists, list := f.lists[t.first:][:t.rows], f.narrow.List
	for j := 0; j < t.width; j += simd.Block {
		panel := t.views[f.index].words[(t.column+j)*f.depth:]
		for block := range len(lists[0].starts) - 1 {
			for i := range lists {
				l := &lists[i]
				from, to := l.starts[block], l.starts[block+1]
				list(dst[i*t.width+j:][:simd.Block], panel, l.offsets[from:to], l.factors[from:to], block > 0)
			}
		}
	}
}
