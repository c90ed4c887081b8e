package linalg

// Jitter returns the least jitter at which try finds its matrix positive definite, going up from least by
// factors of ten. Past most it returns the last error, for which [IsIndefinite] holds.
func Jitter(least, most float64, try func(jitter float64) error) (float64, error) {
	for jitter := least; ; jitter *= 10 {
		if err := try(jitter); !IsIndefinite(err) || !(jitter > 0 && 10*jitter <= 1.001*most) {
			return jitter, err
		}
	}
}
