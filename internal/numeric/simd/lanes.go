package simd

import "math"

const (
	// Lanes is the number of small problems that [LaneRoutines] solve at once. An entry of their arrays is
	// Lanes numbers, one for each problem, and a problem's result does not depend on those beside it.
	Lanes = 8
	// LanePadding is the number of rows past the last that a factorisation may overwrite.
	LanePadding = 3
	// DistanceBlock is the number of points that lie together for Distances.
	DistanceBlock = 2 * Lanes
)

// Triangle returns the number of entries in some rows of a lower triangle, which is where the next row starts.
func Triangle(rows int) int { return rows * (rows + 1) / 2 }

// A LanePairFunc sets the lower triangle dst to a sum over the columns for each pair of rows of x.
type LanePairFunc func(dst, x []float64, rows, columns int)

// LaneRoutines are the routines of one level for many small matrices in float64.
type LaneRoutines struct {
	// These sum (x − y)², x·y and |x − y|.
	Squares, Products, Sizes LanePairFunc
	// Cholesky factors some rows of a lower triangle, and leaves the reciprocals of the roots on its
	// diagonal. The row b after them becomes L⁻¹b. A negative pivot gives NaN, and +Inf drops its row.
	Cholesky func(a []float64, rows int)
	// Backward replaces x by L⁻ᵀx, where l is exactly the rows of a factor from Cholesky.
	Backward func(x, l []float64, rows int)
	// Distances sets dst to the squared distances from a query to blocks of points. A block holds each
	// column of its DistanceBlock points in turn.
	Distances func(dst, points, query []float64)
}

var portableLanes = LaneRoutines{
	Squares:  lanePairs(func(x, y float64) float64 { return (x - y) * (x - y) }),
	Products: lanePairs(func(x, y float64) float64 { return x * y }),
	Sizes:    lanePairs(func(x, y float64) float64 { return math.Abs(x - y) }),
	Cholesky: laneCholesky, Backward: laneBackward, Distances: distances,
}

// Entry returns entry i of an array of lanes.
func Entry(x []float64, i int) *[Lanes]float64 { return (*[Lanes]float64)(x[i*Lanes:]) }

func lanePairs(term func(x, y float64) float64) LanePairFunc {
	return func(dst, x []float64, rows, columns int) {
		clear(dst[:Triangle(rows)*Lanes])
		for a := range rows {
			for b := range a + 1 {
				sum := Entry(dst, Triangle(a)+b)
				for column := range columns {
					u, v := Entry(x, a*columns+column), Entry(x, b*columns+column)
					for lane := range sum {
						sum[lane] += term(u[lane], v[lane])
					}
				}
			}
		}
	}
}

func laneCholesky(a []float64, rows int) {
	for j := range rows {
		pivot := Entry(a, Triangle(j)+j)
		for i := j; i <= rows; i++ {
			out := Entry(a, Triangle(i)+j)
			for k := range j {
				u, v := Entry(a, Triangle(i)+k), Entry(a, Triangle(j)+k)
				for lane := range out {
					out[lane] -= u[lane] * v[lane]
				}
			}
			for lane, v := range out {
				if i == j {
					out[lane] = 1 / math.Sqrt(v)
				} else {
					out[lane] = v * pivot[lane]
				}
			}
		}
	}
}

func laneBackward(x, l []float64, rows int) {
	for j := rows - 1; j >= 0; j-- {
		solved := Entry(x, j)
		for lane, reciprocal := range Entry(l, Triangle(j)+j) {
			solved[lane] *= reciprocal
		}
		for k := range j {
			out := Entry(x, k)
			for lane, v := range Entry(l, Triangle(j)+k) {
				out[lane] -= v * solved[lane]
			}
		}
	}
}

func distances(dst, points, query []float64) {
	clear(dst)
	for ; len(dst) > 0; dst = dst[DistanceBlock:] {
		for _, q := range query {
			for i, v := range points[:DistanceBlock] {
				dst[i] += (q - v) * (q - v)
			}
			points = points[DistanceBlock:]
		}
	}
}
