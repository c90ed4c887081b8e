//go:build (!amd64 && !arm64) || purego

package simd

// LanesFor returns the routines of a supported level.
func LanesFor(Level) *LaneRoutines { return &portableLanes }
