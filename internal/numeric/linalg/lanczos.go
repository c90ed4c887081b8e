package linalg

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Eigenpairs approximate the largest eigenvalues of a symmetric matrix, in descending order.
type Eigenpairs struct {
	Values    []float64
	Vectors   Matrix[float64] // orthonormal rows
	Residuals []float64       // ‖Av − λv‖ for each
	Next      Matrix[float64] // Av − λv for each
}

// LanczosBytes returns the memory that [Lanczos] takes for a block of vectors of length n.
func LanczosBytes(block, n int) int64 {
	room := int64(lanczosRoom(block, n))
	return 8 * (int64(n)*(2*room+4*int64(block)) + 4*room*room)
}

func lanczosRoom(block, n int) int { return min(n, max(3*block, min(8*block, 256))) }

// Lanczos grows a Krylov space from the rows of start, a block at a time, and restarts from its best
// vectors when the space is full. It returns as many pairs as start has independent rows, once done
// accepts them or the space stops growing. multiply sets each row of dst to the matrix times that row of x.
//
// The space grows by the residuals of the pairs. If done changes them, as a preconditioner does, this is Davidson's method.
func Lanczos(ctx context.Context, multiply func(dst, x Matrix[float64]) error, start Matrix[float64], done func(*Eigenpairs) bool) (*Eigenpairs, error) {
	n, room := start.Columns, lanczosRoom(start.Rows, start.Columns)
	space, images, projected := NewMatrix[float64](room, n), NewMatrix[float64](room, n), NewMatrix[float64](room, room)
	next, bestImages := NewMatrix[float64](start.Rows, n), NewMatrix[float64](start.Rows, n)
	Convert(next, start)
	pairs := &Eigenpairs{Vectors: NewMatrix[float64](start.Rows, n).Band(0, 0)}
	for size := 0; ; {
		grown, err := extendOrthonormal(ctx, space, size, next)
		if err != nil || grown == size {
			return pairs, err
		}
		if err := multiply(images.Band(size, grown), space.Band(size, grown)); err != nil {
			return nil, err
		}
		fresh := projected.Slice(0, grown, size, grown)
		fresh.Clear()
		if err := MulTransposed(ctx, fresh, 1, space.Band(0, grown), images.Band(size, grown)); err != nil {
			return nil, err
		}
		size = grown
		var mix Matrix[float64]
		if pairs.Values, mix, err = leading(projected.Slice(0, size, 0, size), min(size, start.Rows)); err != nil {
			return nil, err
		}
		pairs.Vectors.Rows, bestImages.Rows, next.Rows, pairs.Residuals = mix.Rows, mix.Rows, mix.Rows, nil
		pairs.Vectors.Clear()
		bestImages.Clear()
		if err := errors.Join(Mul(ctx, pairs.Vectors, mix, space.Band(0, size)), Mul(ctx, bestImages, mix, images.Band(0, size))); err != nil {
			return nil, err
		}
		for c, value := range pairs.Values {
			floats.AddScaledTo(next.Row(c), bestImages.Row(c), -value, pairs.Vectors.Row(c))
			pairs.Residuals = append(pairs.Residuals, floats.Norm(next.Row(c), 2))
		}
		pairs.Next = next
		if done(pairs) {
			return pairs, nil
		}
		if size+next.Rows > room && room < n {
			size = mix.Rows
			Convert(space, pairs.Vectors)
			Convert(images, bestImages)
			projected.Clear()
			for c, value := range pairs.Values {
				projected.Row(c)[c] = value
			}
		}
	}
}

// extendOrthonormal appends to the first size rows of space the directions of fresh that they lack, and returns the new size.
func extendOrthonormal(ctx context.Context, space Matrix[float64], size int, fresh Matrix[float64]) (int, error) {
	// The second pass removes what cancellation has magnified in the first.
	for range 2 {
		lengths, along := make([]float64, fresh.Rows), NewMatrix[float64](fresh.Rows, size)
		for c := range lengths {
			lengths[c] = floats.Norm(fresh.Row(c), 2)
		}
		if err := errors.Join(MulTransposed(ctx, along, -1, fresh, space.Band(0, size)), Mul(ctx, fresh, along, space.Band(0, size))); err != nil {
			return 0, err
		}
		kept := 0
		for c, before := range lengths {
			v := fresh.Row(c)
			for k := range kept {
				Axpy(v, -Dot(v, fresh.Row(k)), fresh.Row(k))
			}
			if length := floats.Norm(v, 2); length > max(1e-10*before, 1e-300) && size+kept < space.Rows {
				floats.ScaleTo(fresh.Row(kept), 1/length, v)
				kept++
			}
		}
		fresh.Rows = kept
	}
	Convert(space.Band(size, size+fresh.Rows), fresh)
	return size + fresh.Rows, nil
}

// leading returns the largest eigenvalues of the symmetric matrix in the upper triangle of a, and their vectors as rows.
func leading(a Matrix[float64], count int) ([]float64, Matrix[float64], error) {
	values, all, err := Eigen(a, true)
	if err != nil {
		return nil, a, errors.New("the eigenvalues overflow: scale the data")
	}
	slices.Reverse(values)
	vectors := NewMatrix[float64](count, a.Rows)
	for c := range count {
		copy(vectors.Row(c), all.Row(a.Rows-1-c))
	}
	return values[:count], vectors, nil
}
