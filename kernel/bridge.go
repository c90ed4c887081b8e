package kernel

// NeedsVariance reports whether the formula omits a gamma or length.
func (k *Kernel) NeedsVariance() bool { return k.Free() != k }

// WithVariance is [Kernel.WithVariances] for a formula without brackets.
func (k *Kernel) WithVariance(v float64) (*Kernel, error) { return k.WithVariances([]float64{v}) }
