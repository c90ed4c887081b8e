package simd

// A RowSum adds weighted rows to an array, with the result of [Routines.Axpy] on each in turn.
// It reads several at once, which is twice as fast for rows that lie in main memory.
type RowSum[T Float] struct {
	routines *Routines[T]
	y        []float64
	rows     [TileRows][]T
	weights  [TileRows]float64
	waiting  int
}

// RowSum starts a sum into y.
func (r *Routines[T]) RowSum(y []float64) *RowSum[T] { return &RowSum[T]{routines: r, y: y} }

// Add adds weight·row, now or by the next [RowSum.Flush]. The row must not change until then.
func (s *RowSum[T]) Add(weight float64, row []T) {
	s.rows[s.waiting], s.weights[s.waiting] = row[:len(s.y)], weight
	if s.waiting++; s.waiting < TileRows {
		return
	}
	bulk := len(s.y) & -SumBlock
	s.routines.axpyRows(s.y[:bulk], s.weights[:], &s.rows)
	for i := 0; bulk < len(s.y) && i < TileRows; i++ {
		axpy(s.y[bulk:], s.weights[i], s.rows[i][bulk:])
	}
	s.waiting = 0
}

// Flush adds the rows that still wait.
func (s *RowSum[T]) Flush() {
	for i, row := range s.rows[:s.waiting] {
		s.routines.Axpy(s.y, s.weights[i], row)
	}
	s.waiting = 0
}
