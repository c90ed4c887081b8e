package data

// Parted returns the schema.
func (s *Schema) Parted([]uint64) *Schema { return s }

// Variances returns the variance of each column.
func (x *Rows) Variances(weights []float64) (variances []float64) {
	for _, c := range x.summarize(weights) {
		variances = append(variances, c.deviation*c.deviation)
	}
	return variances
}

// Warp reports that no coordinate has a warp.
func (s *Schema) Warp(int) (knots, values []float64, ok bool) { return nil, nil, false }

// Warped returns the schema.
func (s *Schema) Warped([]int, *Rows, []float64) *Schema { return s }
