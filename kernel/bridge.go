package kernel

// NeedsVariance reports whether the formula omits a gamma or length.
func (k *Kernel) NeedsVariance() bool { return k.Free() != k }
