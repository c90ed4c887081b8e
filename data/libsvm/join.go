package libsvm

import (
	"context"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// A joiner makes sets of blocks, and remembers the first label of the file.
type joiner struct {
	opts       data.ReadOptions
	firstLabel string
	firstLine  int
}

func (j *joiner) join(ctx context.Context, blocks []*block, whole bool) (*data.Set, error) {
	firstRow, entries := make([]int, len(blocks)+1), 0
	for k, b := range blocks {
		firstRow[k+1], entries = firstRow[k]+b.Len(), entries+b.entries
	}
	rows := firstRow[len(blocks)]
	set := &data.Set{Lines: make([]int, 0, rows)}
	labels := make([]string, 0, rows)
	for _, b := range blocks {
		set.Lines, labels = append(set.Lines, b.lines...), b.labels.AppendTo(labels)
	}
	target := data.Labels(labels)
	if err := j.checkLabels(target, set.Lines); err != nil {
		return nil, err
	}
	if j.firstLabel != "" && j.opts.Target != "none" {
		set.Target = target
	}

	columns := findColumns(blocks, entries, j.trainedIndices(rows, entries))
	width := len(columns.indices)
	if width > dataset.MaxColumns {
		return nil, fmt.Errorf("%d different indices are more than the limit of %d", width, dataset.MaxColumns)
	}
	dense, bytes := isFilled(rows, width, entries), 12*int64(entries)
	if dense {
		bytes = 8 * int64(rows*width)
	}
	var err error
	if whole {
		err = chunk.CheckMemory(ctx, bytes)
	}
	switch {
	case err != nil:
	case width == 0:
		set.Rows, err = data.FromFlat(rows, 0, nil)
	case !dense:
		set.Rows, err = joinSparse(ctx, blocks, firstRow, columns)
	case slices.ContainsFunc(blocks, func(b *block) bool { return b.narrow == nil }):
		set.Rows, err = joinDense[float64](ctx, blocks, columns)
	default:
		set.Rows, err = joinDense[uint8](ctx, blocks, columns)
	}
	if err == nil {
		set.Rows, err = dataset.WithLayout(set.Rows, dataset.Layout{Indices: columns.indices})
	}
	return set, err
}

// trainedIndices returns those of the schema if the rows fill them, so that a batch in which some
// do not occur still has the model's columns and needs no rearranging.
func (j *joiner) trainedIndices(rows, entries int) []uint64 {
	if s := j.opts.Schema; s != nil && isFilled(rows, dataset.SchemaOf(s).Inputs(), entries) {
		return dataset.SchemaOf(s).Layout().Indices
	}
	return nil
}

// checkLabels keeps one mistyped label from turning a numeric target into classes.
func (j *joiner) checkLabels(labels data.Target, lines []int) error {
	if j.firstLine == 0 {
		j.firstLabel, j.firstLine = labels.Label(0), lines[0]
	}
	if _, isNumber := number.Parse(j.firstLabel); isNumber {
		if _, err := labels.Values(); err == nil {
			return nil
		}
	}
	describe := func(label string) string {
		if _, ok := number.Parse(label); ok {
			return "a number as its label"
		} else if label == "" {
			return "no label"
		}
		return "a word as its label"
	}
	want := describe(j.firstLabel)
	for i := range lines {
		label := labels.Label(i)
		if got := describe(label); got != want {
			return &dataset.LineError{Line: lines[i], Err: fmt.Errorf("it has %s (%s), but line %d has %s (%s): correct one of them",
				got, chunk.Quote(label), j.firstLine, want, chunk.Quote(j.firstLabel))}
		}
	}
	return nil
}

func joinDense[T store.Value](ctx context.Context, blocks []*block, c *columns) (*data.Rows, error) {
	width, parts := len(c.indices), make([][]T, len(blocks))
	if err := parallel.For(ctx, len(blocks), func(k int) error {
		b := blocks[k]
		blocks[k] = nil
		values, ok := valuesOf[T](b)
		if !ok || !b.hasColumns(c.indices) {
			values = make([]T, b.Len()*width)
			b.eachRow(c, func(i int, columns []int32, row []float64) {
				for k, v := range row {
					values[i*width+int(columns[k])] = T(v)
				}
			})
		}
		parts[k] = values
		return nil
	}); err != nil {
		return nil, err
	}
	return data.FromBlocks(width, parts...)
}

func joinSparse(ctx context.Context, blocks []*block, firstRow []int, c *columns) (*data.Rows, error) {
	firstEntry := make([]int, len(blocks)+1)
	for k, b := range blocks {
		firstEntry[k+1] = firstEntry[k] + b.entries
	}
	entries := firstEntry[len(blocks)]
	values, indices, starts := make([]float64, entries), make([]int32, entries), make([]int, firstRow[len(blocks)]+1)
	if err := parallel.For(ctx, len(blocks), func(k int) error {
		b, start := blocks[k], firstEntry[k]
		blocks[k] = nil
		b.eachRow(c, func(i int, columns []int32, row []float64) {
			copy(indices[start:], columns)
			copy(values[start:], row)
			start = firstEntry[k] + b.ends[i]
			starts[firstRow[k]+i+1] = start
		})
		return nil
	}); err != nil {
		return nil, err
	}
	return data.FromCSR(len(c.indices), starts, indices, values)
}
