package marginal

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A Sample is what a [Likelihood] is of: some rows with their standardised targets, or with the numbers of their classes.
type Sample struct {
	solve.Batch
	Trend [][]float64 // the columns of the mean: a constant and then the trend's, or none if the mean is given
}

// Design returns some coordinates of the rows as columns.
func Design(x *data.Rows, coordinates []int) [][]float64 {
	columns := linalg.Vectors(len(coordinates), x.Len())
	var buffer []float64
	for i := 0; i < x.Len() && len(columns) > 0; i++ {
		row := x.RowIn(&buffer, i)
		for c, j := range coordinates {
			if row.Index == nil {
				columns[c][i] = row.Value[j]
			} else if at, found := slices.BinarySearch(row.Index, int32(j)); found {
				columns[c][i] = row.Value[at]
			}
		}
	}
	return columns
}

// draw returns all the rows, or a sample of some size, in random order. Classes are numbered as they occur.
func draw(ctx context.Context, p *prepare.Problem, targets []data.Target, opts Options) (solve.Batch, error) {
	var parts []*data.Rows
	rng, all := rand.New(rand.NewPCG(p.Seed, 4)), solve.Batch{Targets: make([][]float64, len(targets))}
	wanted, left, classes := min(opts.Rows, p.Len), p.Len, map[string]float64{}
	err := p.Each(resource.Quiet(ctx), func(_ context.Context, b prepare.Batch) error {
		var taken []int
		for i, w := range b.Weights {
			if left > 0 && rng.IntN(left) < wanted {
				taken, wanted, all.Weights = append(taken, i), wanted-1, append(all.Weights, w)
			}
			left--
		}
		for c, y := range b.Targets {
			values, err := y.Values()
			if err != nil && !opts.Classes {
				return err
			}
			for _, i := range taken {
				if err == nil {
					all.Targets[c] = append(all.Targets[c], values[i])
					continue
				}
				if _, seen := classes[y.Label(i)]; !seen {
					classes[y.Label(i)] = float64(len(classes))
				}
				all.Targets[c] = append(all.Targets[c], classes[y.Label(i)])
			}
		}
		if b.Scaled.Columns() != p.Schema.Columns() {
			return errors.New("a later pass over the data has columns that the first lacked")
		}
		parts = append(parts, b.Scaled.Select(taken))
		return nil
	}, targets...)
	if err != nil {
		return all, err
	}
	all.Rows = data.Concat(parts...)
	order := rng.Perm(all.Rows.Len())
	if opts.DropCopies {
		weights, _ := WithoutCopies(all.Rows, all.Targets[0], all.Weights)
		order = slices.DeleteFunc(order, func(i int) bool { return weights[i] == 0 })
	}
	return all.Select(order), resource.Take(ctx, "the rows to learn from", 3*all.Rows.Bytes())
}

// first returns the first few rows.
func first(rows solve.Batch, count int) solve.Batch {
	return rows.Select(kernelmatrix.Span(0, min(count, rows.Rows.Len())))
}

// byClass lists the rows of each class.
func byClass(class []float64) (members [][]int) {
	values := slices.Compact(slices.Sorted(slices.Values(class)))
	members = make([][]int, len(values))
	for i, v := range class {
		c, _ := slices.BinarySearch(values, v)
		members[c] = append(members[c], i)
	}
	return members
}

// WithoutCopies gives the weight 0 to each copy of an earlier row with its target. Taken for repeated
// measurements, copies would show that there is no noise. Where the target has few values, measurements
// also agree by chance, and then rows are copies only if equal rows hardly ever disagree.
func WithoutCopies(x *data.Rows, y, weights []float64) (_ []float64, copies int) {
	keys, weights := dataset.RowsOf(x).Keys(0), slices.Clone(weights)
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(y))
	}
	occurrences := make(map[uint64]int32, len(keys))
	for _, key := range keys {
		occurrences[key]++
	}
	if len(occurrences) == len(keys) {
		return weights, 0
	}
	type observation struct {
		key    uint64
		target float64
		row    int
	}
	var all []observation // of the rows that equal another
	targets := make([]float64, 0, len(y))
	for i, key := range keys {
		if weights[i] > 0 {
			targets = append(targets, y[i])
			if occurrences[key] > 1 {
				all = append(all, observation{key, y[i], i})
			}
		}
	}
	slices.SortFunc(all, func(a, b observation) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.target, b.target), a.row-b.row)
	})
	var agreeing, disagreeing []int // the copies among equal rows that all have one target, and among those that do not
	agree, disagree := 0, 0
	for rest := all; len(rest) > 0; {
		var repeats []int
		count := 1
		for ; count < len(rest) && rest[count].key == rest[0].key; count++ {
			if rest[count].target == rest[count-1].target {
				repeats = append(repeats, rest[count].row)
			}
		}
		if len(repeats) < count-1 {
			disagreeing, disagree = append(disagreeing, repeats...), disagree+1
		} else if count > 1 {
			agreeing, agree = append(agreeing, repeats...), agree+1
		}
		rest = rest[count:]
	}
	if len(agreeing)+len(disagreeing) == 0 {
		return weights, 0
	}
	slices.Sort(targets)
	if distinct := len(targets) - len(agreeing) - len(disagreeing); distinct > 20 && 10*len(slices.Compact(targets)) > 9*distinct {
		agreeing = append(agreeing, disagreeing...)
	} else if agree <= 10*disagree {
		return weights, 0
	}
	for _, i := range agreeing {
		weights[i] = 0
	}
	return weights, len(agreeing)
}
