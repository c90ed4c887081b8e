package neighbours

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// An Inverse is the sparse approximation UᵀU of (K + λW⁻¹)⁻¹, in which each row of U whitens one row given its
// nearest earlier ones (Schäfer, Katzfuss and Owhadi, "Sparse Cholesky factorization by Kullback–Leibler minimization").
type Inverse struct {
	sets    sets
	weights []float64 // for each of the sets' numbers
}

// InverseBytes returns the memory of an [Inverse].
func InverseBytes(rows, count int) int64 { return 12 * int64(rows) * int64(count+1) }

// NewInverse debits and returns the inverse for distinct rows, with count neighbours each, taken in the given order.
func NewInverse(ctx context.Context, k *kernel.Kernel, x *data.Rows, order []int, noise []float64, count int) (*Inverse, error) {
	n := x.Len()
	count = min(count, n-1)
	if err := resource.Take(ctx, job(n), InverseBytes(n, count)); err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, job(n), x.Bytes()); err != nil {
		return nil, err
	}
	c, m, err := measure(ctx, k, x.Select(order), nil)
	if err != nil {
		return nil, err
	}
	v, ordered := &Inverse{weights: make([]float64, n*(count+1))}, make([]float64, n)
	for i, row := range order {
		ordered[i] = noise[row]
	}
	if v.sets, err = m.earlier(ctx, n, count, everyRow); err != nil {
		return nil, err
	}
	err = c.eachFactor(ctx, v.sets, ordered, nil, func(i int, b *block, lane int) {
		for at := range v.sets.size {
			v.weights[i*v.sets.size+at] = b.whitening[at*simd.Lanes+lane]
		}
	})
	for at, id := range v.sets.ids {
		v.sets.ids[at] = int32(order[max(0, id)]) // The weight of an absent row is 0.
	}
	return v, err
}

// Apply replaces each vector x by UᵀUx.
func (v *Inverse) Apply(ctx context.Context, x [][]float64) error {
	const shards = 4 // The sums come in as many pieces on any number of threads.
	n := v.sets.len()
	sums := linalg.Vectors(shards*len(x), n)
	err := parallel.For(ctx, len(sums), func(task int) error {
		in, out, shard := x[task/shards], sums[task], task%shards
		for i := shard * n / shards; i < (shard+1)*n/shards; i++ {
			ids, z := v.sets.set(i), 0.0
			weights := v.weights[i*len(ids):][:len(ids)]
			for at, id := range ids {
				z += weights[at] * in[id]
			}
			for at, id := range ids {
				out[id] += weights[at] * z
			}
		}
		return nil
	})
	for c, out := range x {
		clear(out)
		for _, sum := range sums[c*shards:][:shards] {
			floats.Add(out, sum)
		}
	}
	return err
}
