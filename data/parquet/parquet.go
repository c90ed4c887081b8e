// Package parquet reads Apache Parquet tables.
//
// Numbers and decimals are numeric columns; strings and booleans are categories; dates and times are times. A list of numbers
// with the same length in each row is an embedding, whose coordinates are named like "vector[0]".
// A null is a missing cell. The index that pandas stores is never a feature, but like any column it can be an id.
package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
)

const magic = "PAR1"

// Read reads all of r. A Parquet file is indexed at its end, so unless r is an [io.SectionReader]
// or a [bytes.Reader] or their like, it is first copied to a temporary file.
func Read(ctx context.Context, r io.Reader, opts data.ReadOptions) (*data.Set, error) {
	return chunk.First(sets(ctx, r, opts, false))
}

// Batches is [Read] for a bounded number of rows at a time. The sequence ends at the first error.
func Batches(ctx context.Context, r io.Reader, opts data.ReadOptions) iter.Seq2[*data.Set, error] {
	return sets(ctx, r, opts, true)
}

type randomAccess interface {
	io.ReaderAt
	Size() int64
}

func sets(ctx context.Context, r io.Reader, opts data.ReadOptions, batched bool) iter.Seq2[*data.Set, error] {
	return func(yield func(*data.Set, error) bool) {
		if r == nil {
			yield(nil, chunk.ErrNilReader)
			return
		}
		source, ok := r.(randomAccess)
		if !ok {
			spool, err := os.CreateTemp("", "mercer-*.parquet")
			if err != nil {
				yield(nil, err)
				return
			}
			defer os.Remove(spool.Name())
			defer spool.Close()
			size, err := io.Copy(spool, r)
			if err != nil {
				yield(nil, err)
				return
			}
			source = io.NewSectionReader(spool, 0, size)
		}
		d, err := open(source, opts)
		if err != nil {
			yield(nil, err)
			return
		}
		d.plan.Sets(ctx, d.blocks(ctx), batched)(yield)
	}
}

// A decoder reads the rows of one file.
type decoder struct {
	file    *pq.File
	deltas  map[place]bool // the chunks that are read from widened
	widened *pq.File
	columns []*column
	ids     map[int]*id // by the first field of each column
	plan    *table.Plan
	text    []byte
	spare   []float64
}

// guarded calls the Parquet library, which panics on some damaged files.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			//nolint:errorlint // An io.EOF in here is damage, and must not pass for the end of the rows.
			err = fmt.Errorf("the Parquet file is damaged or of a kind that is not read (%v): write or copy it again", err)
		}
	}()
	return call()
}

func open(source randomAccess, opts data.ReadOptions) (*decoder, error) {
	d := &decoder{ids: map[int]*id{}}
	var fields []table.Field
	err := guarded(func() (err error) {
		if err := checkFooter(source); err != nil {
			return err
		}
		if d.file, err = pq.OpenFile(source, source.Size(), pq.SkipPageIndex(true), pq.SkipBloomFilters(true)); err != nil {
			return err
		}
		if d.deltas, err = checkPages(source, d.file.Metadata()); err == nil && len(d.deltas) > 0 {
			d.widened, err = openWidened(source, *d.file.Metadata())
		}
		if err == nil {
			fields, err = d.describe()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if d.file.NumRows() <= 0 {
		return nil, chunk.ErrNoRows
	}
	d.plan, err = table.NewPlan(table.Source{Fields: fields, Scale: data.ScaleStandard, Place: "row"}, opts)
	return d, err
}

func (d *decoder) blocks(ctx context.Context) iter.Seq2[*table.Block, error] {
	used := slices.DeleteFunc(d.columns, func(c *column) bool {
		return !slices.ContainsFunc(d.plan.Roles[c.field:c.field+c.width], func(r table.Role) bool { return r.Use != table.Skip })
	})
	read := slices.Clone(used)
	for _, f := range d.plan.IDs {
		read = append(read, d.ids[f].leaves...)
	}
	perBlock := int64(max(1, chunk.Size/8/len(d.plan.Roles)))
	return func(yield func(*table.Block, error) bool) {
		done := 0
		for g, group := range d.file.RowGroups() {
			for _, c := range read {
				d.start(c, g)
			}
			for left := group.NumRows(); left > 0; left -= perBlock {
				rows := int(min(left, perBlock))
				block, err := d.block(used, done, rows)
				if done += rows; !yield(block, cmp.Or(err, ctx.Err())) {
					return
				}
			}
		}
	}
}

func (d *decoder) block(columns []*column, done, rows int) (*table.Block, error) {
	block := d.plan.NewBlock(rows, d.spare)
	for row := done + 1; row <= done+rows; row++ {
		block.Next(row)
		for _, f := range d.plan.IDs {
			var err error
			if d.text, err = d.ids[f].text(d.text[:0], row-1); err != nil {
				return nil, err
			}
			block.SetID(f, d.text)
		}
		for _, c := range columns {
			values, err := c.nextRow()
			if err != nil {
				return nil, err
			}
			if len(values) != c.width && (len(values) > 1 || !values[0].IsNull()) {
				return nil, chunk.Fault([]string{"Ignore"}, "row %d, column %s: the list does not have the %d numbers of the first",
					row, chunk.Quote(c.name), c.width)
			}
			for k := range c.width {
				d.set(block, c, c.field+k, values[min(k, len(values)-1)])
			}
		}
	}
	d.spare = block.Pack()
	return block, nil
}

func (d *decoder) set(block *table.Block, c *column, f int, v pq.Value) {
	switch {
	case v.IsNull():
		block.SetMissing(f, null)
	case c.encoding >= decimal || d.plan.WantsText(f):
		d.text = c.appendText(d.text[:0], v)
		block.SetText(f, d.text)
	default:
		block.SetNumber(f, c.number(v))
	}
}

var null = []byte("null")

var errShortColumn = errors.New("a column has fewer values than rows")
