package dual

import "math"

// RestoreSum lowers the sum of beta by excess. It spreads the change over the free variables as far
// as they have room, and then takes whole variables from bound to bound, so that few are set free.
func RestoreSum(beta, lower, upper []float64, excess float64) {
	limit := lower
	if excess < 0 {
		limit = upper
	}
	isFree := func(v int) bool { return lower[v] < beta[v] && beta[v] < upper[v] }
	room := 0.0
	for v := range beta {
		if isFree(v) {
			room += beta[v] - limit[v]
		}
	}
	for v, share := 0, min(excess/room, 0.5); v < len(beta) && room != 0; v++ {
		if isFree(v) {
			moved := beta[v] - share*(beta[v]-limit[v])
			excess, beta[v] = excess-(beta[v]-moved), moved
		}
	}
	if math.Abs(excess) <= 1e-13*math.Abs(room) {
		return
	}
	for v := range beta {
		if step := beta[v] - limit[v]; math.Abs(step) <= math.Abs(excess) {
			excess, beta[v] = excess-step, limit[v]
		} else {
			beta[v] -= excess
			return
		}
	}
}
