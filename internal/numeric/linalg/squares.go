package linalg

// LeastSquares returns the coefficients of the columns whose sum is nearest to y, and replaces y by what is left.
// A column that the earlier ones span gets 0. It is modified Gram–Schmidt, and spoils the columns.
func LeastSquares(y []float64, columns [][]float64) []float64 {
	r, beta, squares := Vectors(len(columns), len(columns)), make([]float64, len(columns)), make([]float64, len(columns))
	for j, v := range columns {
		before := Dot(v, v)
		for k, u := range columns[:j] {
			if squares[k] > 0 {
				r[k][j] = Dot(v, u) / squares[k]
				Axpy(v, -r[k][j], u)
			}
		}
		if left := Dot(v, v); left > 0x1p-80*before {
			squares[j], beta[j] = left, Dot(y, v)/left
			Axpy(y, -beta[j], v)
		}
	}
	for j := len(beta) - 1; j >= 0; j-- {
		beta[j] -= Dot(r[j][j+1:], beta[j+1:])
	}
	return beta
}
