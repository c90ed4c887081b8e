package compat

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
)

// A stream is the sequence of the GNU C library's rand when it has not been seeded: r[i] = r[i−3] + r[i−31].
type stream struct {
	recent [31]uint32
	at     int
}

func newStream() *stream {
	s := &stream{at: 34}
	for i, v := 0, uint64(1); i < len(s.recent); i, v = i+1, v*16807%(1<<31-1) {
		s.recent[i] = uint32(v)
	}
	for range 310 {
		s.next()
	}
	return s
}

func (s *stream) next() int {
	r := &s.recent[s.at%len(s.recent)]
	*r += s.recent[(s.at-3)%len(s.recent)]
	s.at++
	return int(*r >> 1)
}

// deal shuffles each group of rows in turn and cuts it into count parts. It returns the rows of each fold.
func (s *stream) deal(groups [][]int, count int) [][]int {
	parts := make([][]int, count)
	for _, rows := range groups {
		rows = slices.Clone(rows)
		for i := range rows {
			j := i + s.next()%(len(rows)-i)
			rows[i], rows[j] = rows[j], rows[i]
		}
		for f := range parts {
			parts[f] = append(parts[f], rows[int64(f)*int64(len(rows))/int64(count):int64(f+1)*int64(len(rows))/int64(count)]...)
		}
	}
	return parts
}

// calibrationSplit gives the five unstratified folds on which LIBSVM fits probabilities.
func (s *stream) calibrationSplit(rows int) []int {
	return splitOf(s.deal([][]int{folds.Every(rows)}, 5), rows)
}

func splitOf(parts [][]int, rows int) []int {
	split := make([]int, rows)
	for fold, part := range parts {
		for _, row := range part {
			split[row] = fold
		}
	}
	return split
}

// classesOf lists the labels as they first occur, but for −1 and 1 alone, which become 1 and −1.
// It also returns each row's position in that list.
func classesOf(values []float64) (labels []int32, positions []float64) {
	position := map[float64]float64{}
	for _, v := range values {
		if _, known := position[v]; !known {
			position[v], labels = float64(len(labels)), append(labels, int32(v))
		}
	}
	if slices.Equal(labels, []int32{-1, 1}) {
		labels, position[1], position[-1] = []int32{1, -1}, 0, 1
	}
	positions = make([]float64, len(values))
	for i, v := range values {
		positions[i] = position[v]
	}
	return labels, positions
}
