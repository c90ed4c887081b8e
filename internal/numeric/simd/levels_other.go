//go:build (!amd64 && !arm64) || purego

package simd

// Supported lists the levels that the processor has, from slowest to fastest.
func Supported() []Level { return []Level{Portable} }

func floatRoutines(Level) (*Routines[float32], *Routines[float64]) { return &portableF32, &portableF64 }

// Bits returns the product of a supported level for columns of 0 and 1.
func Bits(Level) Narrow { return portableBits }

// Bytes returns the product of a supported level for columns of 0 to 255.
func Bytes(Level) Narrow { return portableHalves }

// Halves returns the product of a supported level for signed 16-bit columns, whose sums wrap around,
// and whether it is faster than that of float32.
func Halves(Level) (product Narrow, faster bool) { return portableHalves, false }

func onesList(Level) ListFunc[uint32] { return portableOnes }
