package simd

import (
	"math"
	"math/rand/v2"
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
