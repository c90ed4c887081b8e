//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// Supported lists the levels that the processor has, from slowest to fastest.
func Supported() []Level {
	x := &cpu.X86
	levels := []Level{Portable}
	if x.HasAVX && x.HasAVX2 && x.HasFMA {
		levels = append(levels, AVX2)
		if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512BW {
			levels = append(levels, AVX512)
		}
	}
	return levels
}

func floatRoutines(level Level) (*Routines[float32], *Routines[float64]) {
	switch level {
	case AVX512:
		return &avx512F32, &avx512F64
	case AVX2:
		return &avx2F32, &avx2F64
	default:
		return &portableF32, &portableF64
	}
}

// Bits returns the product of a supported level for columns of 0 and 1.
func Bits(level Level) Narrow {
	switch {
	case level == AVX512 && cpu.X86.HasAVX512VPOPCNTDQ:
		return Narrow{Product: Product[uint32]{64, 512, avx512BitTile, avx512BitRow}, Shifts: portableBits.Shifts}
	case level >= AVX2:
		// A byte gains at most 4 from each word, so it holds the counts of 63.
		lowNibbles := []uint8{0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27}
		return Narrow{Product: Product[uint32]{16, 63, avx2BitTile, avx2BitRow}, Shifts: lowNibbles}
	}
	return portableBits
}

// Bytes returns the product of a supported level for columns of 0 to 255.
func Bytes(level Level) Narrow {
	switch {
	case level == AVX512 && cpu.X86.HasAVX512VNNI:
		return Narrow{Product: Product[uint32]{64, 512, avx512ByteTile, avx512ByteRow}, Shifts: []uint8{0, 8, 16, 24}, Offset: 128}
	case level >= AVX2:
		return avx2Halves
	}
	return portableHalves
}

var avx2Halves = Narrow{Product: Product[uint32]{16, 512, avx2HalfTile, avx2HalfRow}, Shifts: portableHalves.Shifts, List: avx2HalfList}

// Halves returns the product of a supported level for signed 16-bit columns, whose sums wrap around,
// and whether it is faster than that of float32.
func Halves(level Level) (product Narrow, faster bool) {
	switch {
	case level == AVX512 && cpu.X86.HasAVX512VNNI:
		return Narrow{Product: Product[uint32]{64, 512, avx512HalfTile, avx512HalfRow}, Shifts: portableHalves.Shifts}, true
	case level >= AVX2:
		return avx2Halves, level == AVX2
	}
	return portableHalves, false
}

func onesList(level Level) ListFunc[uint32] {
	switch level {
	case AVX512:
		return avx512OnesList
	case AVX2:
		return avx2OnesList
	default:
		return portableOnes
	}
}
