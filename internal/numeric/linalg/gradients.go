package linalg

import "errors"

// ErrCurvature reports that conjugate gradients met a direction in which the matrix is not positive.
var ErrCurvature = errors.New("the matrix is not positive definite")

// An Operator sets each dst[c] to a linear function of x[c].
type Operator func(dst, x [][]float64) error

// A Stop says whether a system is solved, from its residual r and its energy rᵀM⁻¹r under the preconditioner M.
type Stop func(system int, r []float64, energy float64) bool

// ConjugateGradients improves each x[c], whose residual r[c] it keeps up to date, until stop accepts
// all or the steps run out. The systems share each product with their symmetric positive definite
// matrix. It returns the number of products.
func ConjugateGradients(multiply, precondition Operator, x, r [][]float64, maxSteps int, stop Stop) (steps int, err error) {
	n := len(x[0])
	directions, work, energies := Vectors(len(x), n), Vectors(len(x), n), make([]float64, len(x))
	active := make([]int, len(x))
	for c := range active {
		active[c] = c
	}
	pick := func(v [][]float64) (picked [][]float64) {
		for _, c := range active {
			picked = append(picked, v[c])
		}
		return picked
	}
	for ; steps < maxSteps; steps++ {
		if err := precondition(pick(work), pick(r)); err != nil {
			return steps, err
		}
		var left []int
		for _, c := range active {
			energy := Dot(r[c], work[c])
			if stop(c, r[c], energy) || !(energy > 0) {
				continue
			}
			if steps > 0 {
				Axpy(work[c], energy/energies[c], directions[c])
			}
			directions[c], work[c], energies[c], left = work[c], directions[c], energy, append(left, c)
		}
		if active = left; active == nil {
			break
		}
		if err := multiply(pick(work), pick(directions)); err != nil {
			return steps, err
		}
		for _, c := range active {
			curvature := Dot(directions[c], work[c])
			if !(curvature > 0) {
				return steps, ErrCurvature
			}
			Axpy(x[c], energies[c]/curvature, directions[c])
			Axpy(r[c], -energies[c]/curvature, work[c])
		}
	}
	return steps, nil
}
