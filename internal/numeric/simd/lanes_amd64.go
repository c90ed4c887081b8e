//go:build !purego

package simd

// LanesFor returns the routines of a supported level.
func LanesFor(level Level) *LaneRoutines {
	switch level {
	case AVX512:
		return &avx512Lanes
	case AVX2:
		return &avx2Lanes
	default:
		return &portableLanes
	}
}
