package zonal

import "github.com/mercer-kernels/mercer/internal/numeric/ball"

// diagonalise turns a symmetric matrix by Jacobi rotations until its off-diagonal part is below the tolerance or
// lost in rounding, and returns a bound on that part's norm. By Weyl's inequality the eigenvalues lie within it of
// the diagonal. Each rotation is exactly orthogonal, and is also applied to the rows of basis, if there is one.
func diagonalise(p ball.Prec, a, basis [][]ball.Ball, tolerance ball.Mag) (offDiagonal ball.Mag, work int) {
	const maxSweeps = 30
	small := tolerance.Div(ball.MagOf(float64(2 * len(a))))
	for range maxSweeps {
		before := work
		for i := range a {
			for j := i + 1; j < len(a); j++ {
				if a[i][j].Accuracy() > 2 && small.Less(a[i][j].AbsUpper()) {
					rotate(p, a, basis, i, j)
					work += 6*len(a) + 40
				}
			}
		}
		if work == before {
			break
		}
	}
	for i := range a {
		for _, entry := range a[i][:i] {
			offDiagonal = offDiagonal.Add(entry.AbsUpper().Pow(2).Scale(1))
		}
	}
	return offDiagonal.Sqrt(), work
}

// rotate nearly cancels a[i][j].
func rotate(p ball.Prec, a, basis [][]ball.Ball, i, j int) {
	one := ball.Int(1)
	cotangent := p.Div(p.Sub(a[j][j].Mid(), a[i][i].Mid()), a[i][j].Mid().Scale(1)).Mid()
	tangent := p.Div(one, p.Add(cotangent.Abs(), p.Sqrt(p.Add(one, p.Mul(cotangent, cotangent))))).Mid()
	if cotangent.Sign() < 0 {
		tangent = tangent.Neg()
	}
	cos := p.Div(one, p.Sqrt(p.Add(one, p.Mul(tangent, tangent))))
	sin := p.Mul(tangent, cos)
	turn := func(x, y *ball.Ball) {
		*x, *y = p.Sub(p.Mul(cos, *x), p.Mul(sin, *y)), p.Add(p.Mul(sin, *x), p.Mul(cos, *y))
	}
	for k := range a {
		turn(&a[i][k], &a[j][k])
		if basis != nil {
			turn(&basis[i][k], &basis[j][k])
		}
	}
	turn(&a[i][i], &a[i][j])
	turn(&a[j][i], &a[j][j])
	for k := range a {
		a[k][i], a[k][j] = a[i][k], a[j][k]
	}
}
