//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// Supported lists the levels that the processor has, from slowest to fastest.
func Supported() []Level { return []Level{Portable, NEON} }

func floatRoutines(level Level) (*Routines[float32], *Routines[float64]) {
	if level == NEON {
		return &neonF32, &neonF64
	}
	return &portableF32, &portableF64
}

// Bits returns the product of a supported level for columns of 0 and 1.
func Bits(level Level) Narrow {
	if level == NEON {
		return Narrow{Product: Product[uint32]{16, 512, neonBitTile, neonBitRow}, Shifts: portableBits.Shifts}
	}
	return portableBits
}

// Bytes returns the product of a supported level for columns of 0 to 255.
func Bytes(level Level) Narrow {
	switch {
	case level == NEON && cpu.ARM64.HasASIMDDP:
		return Narrow{Product: Product[uint32]{16, 512, neonByteTile, neonByteRow}, Shifts: []uint8{0, 8, 16, 24}}
	case level == NEON:
		return Narrow{Product: Product[uint32]{16, 512, neonHalfTile, neonHalfRow}, Shifts: portableHalves.Shifts}
	}
	return portableHalves
}

// Halves returns the product of a supported level for signed 16-bit columns, whose sums wrap around,
// and whether it is faster than that of float32. NEON multiplies no more of them at a time than floats.
func Halves(Level) (product Narrow, faster bool) { return portableHalves, false }

func onesList(level Level) ListFunc[uint32] {
	if level == NEON {
		return neonOnesList
	}
	return portableOnes
}
