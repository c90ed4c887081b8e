package folds

// Pick returns the values at the given rows, or nil if there are no values.
func Pick[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// Every lists the rows from 0 to n−1.
func Every(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

// Spaced lists up to count of n rows, at even distances.
func Spaced(n, count int) []int {
	rows := make([]int, min(n, count))
	for i := range rows {
		rows[i] = int(int64(i) * int64(n) / int64(len(rows)))
	}
	return rows
}
