//go:build !purego

package simd

// LanesFor returns the routines of a supported level.
func LanesFor(level Level) *LaneRoutines {
	if level == NEON {
		return &neonLanes
	}
	return &portableLanes
}
