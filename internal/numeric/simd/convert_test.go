package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHalvesHoldTheNearestIntegers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, level := range Supported() {
		for _, n := range []int{Block / 2, 3 * Block / 2} {
			x, back, words := make([]float32, 2*n), make([]float32, 2*n), make([]uint32, n)
			for i := range x {
				x[i] = (2*rng.Float32() - 1) * 8191
			}
			x[0], x[n] = -8192, 8191.75
			For[float32](level).ToHalves(words, x, 4)
			For[float32](level).FromHalves(back, words, 0.25)
			for i, v := range x {
				want, got := math.RoundToEven(4*float64(v)), int16(words[i%n]>>(16*(i/n)))
				if float64(got) != want || float64(back[i]) != want/4 {
					t.Fatalf("%v: entry %d of %d is %g, and became %d and then %g", level, i, 2*n, v, got, back[i])
				}
			}
		}
	}
}

func TestRoundingTakesAnyLength(t *testing.T) { everyPath(t, rounding, rounding) }

func rounding[T Float](t *testing.T, r *Routines[T], _ float64) {
	src := normals[float64](rand.New(rand.NewPCG(1, 2)), 200)
	for _, n := range []int{0, 1, 7, 8, 9, 32, 57, 199} {
		got, want := make([]T, len(src)), make([]T, len(src))
		r.Round(got[:n], src, 0.3)
		for i := range n {
			want[i] = T(src[i] - 0.3)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d entries: got %v, want %v", n, got, want)
		}
	}
}

func TestTransposeTakesAnyShape(t *testing.T) { everyPath(t, transposition, transposition) }

func transposition[T Float](t *testing.T, r *Routines[T], _ float64) {
	const dstStride, srcStride = 53, 41
	src := normals[T](rand.New(rand.NewPCG(3, 4)), dstStride*srcStride)
	for _, rows := range []int{0, 1, 8, 15, 16, 17, 48} {
		for _, columns := range []int{0, 1, 4, 7, 41} {
			got, want := make([]T, len(src)), make([]T, len(src))
			r.Transpose(got, dstStride, src, srcStride, rows, columns)
			for at := range rows * columns {
				i, j := at/columns, at%columns
				want[j*dstStride+i] = src[i*srcStride+j]
			}
			if !slices.Equal(got, want) {
				t.Errorf("%d by %d is wrong", rows, columns)
			}
		}
	}
}
