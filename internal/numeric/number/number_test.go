package number

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func checkAgainstStrconv(t *testing.T, text string) {
	want, err := strconv.ParseFloat(text, 64)
	valid := err == nil && strings.Trim(text, "0123456789+-.eE") == ""
	got, ok := Parse(text)
	if ok != valid || ok && math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("Parse(%q) = %v, %v; want %v, %v", text, got, ok, want, valid)
	}
	inLine := []byte("7;" + strings.Replace(text, ".", ",", 1) + ";123456789")
	if got, end := Scan(inLine, 2, ','); valid && (got != want || end != 2+len(text)) {
		t.Fatalf("Scan(%q) = %v, %d; want %v", inLine, got, end, want)
	}
}

func TestRandomDecimalsRoundAsStrconvDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200000 {
		v := rng.NormFloat64() * math.Pow(10, float64(rng.IntN(60)-30))
		checkAgainstStrconv(t, strconv.FormatFloat(v, "efg"[rng.IntN(3)], rng.IntN(22)-1, 64))
	}
}

// An odd number of 54 bits over a power of two lies halfway between two floats.
func TestTiesAndTheirNeighbours(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		places, digits := 1+rng.IntN(4), rng.Uint64N(1<<53)|1<<53|1
		for range places {
			digits *= 5
		}
		checkAgainstStrconv(t, strconv.FormatUint(digits-1+rng.Uint64N(3), 10)+"e-"+strconv.Itoa(places))
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range strings.Fields(`+1 -0 .5 5. . - + e5 1e 1e+ --1 +-1 1.2.3 nan inf 0x10 1_0 1e22 1e23 9007199254740993
		9007199254740992e22 1e-400 1e309 4.9e-324 1e99999999999999999999 0.000000000000000000001 18446744073709551617 1.12345678/ 1.1234567:`) {
		f.Add(text)
	}
	f.Fuzz(checkAgainstStrconv)
}

func TestHalf(t *testing.T) {
	for bits, want := range map[uint16]float64{0x3c00: 1, 0xc000: -2, 0x7bff: 65504, 0x0001: 0x1p-24, 0x0400: 0x1p-14, 0xfc00: math.Inf(-1)} {
		if got := Half(bits); got != want {
			t.Errorf("Half(%#x) = %v, want %v", bits, got, want)
		}
	}
	if !math.IsNaN(Half(0x7e00)) {
		t.Error("0x7e00 is NaN")
	}
}
