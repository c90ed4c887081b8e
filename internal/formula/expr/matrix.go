package expr

import "unique"

// A Matrix holds the values of a precomputed kernel. One of its functions gives its rows.
type Matrix struct {
	Len    int
	Single func(i int) []float32
	Double func(i int) []float64
}

// Lookup returns the variable Precomputed for rows that each hold one number, their own in the matrix.
func Lookup(m *Matrix) Node {
	return Node{unique.Make(fields{op: Precomputed, uses: 1 << Precomputed, matrix: m})}
}

// Matrix returns the values of the variable Precomputed, or nil if it has none yet.
func (n Node) Matrix() *Matrix { return n.fields().matrix }

// Has reports whether x is the row of a number in the matrix.
func (m *Matrix) Has(x []float64) bool {
	return m != nil && len(x) == 1 && x[0] >= 0 && x[0] < float64(m.Len) && x[0] == float64(int(x[0]))
}

// At returns an entry.
func (m *Matrix) At(i, j int) float64 {
	if m.Single != nil {
		return float64(m.Single(i)[j])
	}
	return m.Double(i)[j]
}
