// Package npy reads NumPy arrays of one or two dimensions, with one point in each row.
//
// Elements are floats, integers, booleans or fixed-width text, in either byte order and in row or
// column order. Columns are known by their numbers, and none is the target unless it is named.
package npy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

const magic = "\x93NUMPY"

// Read reads all of r.
func Read(ctx context.Context, r io.Reader, opts data.ReadOptions) (*data.Set, error) {
	return chunk.First(sets(ctx, r, opts, false))
}

// Batches reads r a bounded number of rows at a time. The sequence ends at the first error.
// An array in column order is first held whole, as none of its rows is complete before its end.
func Batches(ctx context.Context, r io.Reader, opts data.ReadOptions) iter.Seq2[*data.Set, error] {
	return sets(ctx, r, opts, true)
}

func sets(ctx context.Context, r io.Reader, opts data.ReadOptions, batched bool) iter.Seq2[*data.Set, error] {
	return chunk.Deferred(r, func() (iter.Seq2[*data.Set, error], error) {
		h, err := readHeader(r)
		if err != nil {
			return nil, err
		}
		a := &array{header: h, r: r, step: max(1, chunk.Size/(h.columns*max(4, h.size)))}
		// The first rows are read before anything is sized by the header.
		held := min(a.step, h.rows)
		if h.columnOrder {
			held = h.rows
			if err := chunk.CheckMemory(ctx, int64(h.rows*h.columns*h.size)); err != nil {
				return nil, err
			}
		}
		if a.start, err = a.read(nil, held); err != nil {
			return nil, err
		}
		source := table.Source{Fields: make([]table.Field, h.columns), Headerless: true, NoTarget: true, Place: "row"}
		for f := range source.Fields {
			if source.Fields[f].Name = strconv.Itoa(f + 1); h.isText() {
				source.Fields[f].Type = table.Text
			}
		}
		if a.plan, err = table.NewPlan(source, opts); err != nil {
			return nil, err
		}
		a.findRuns()
		if a.keeps = a.mayKeep(); !batched {
			a.mostSlab = 32 << 20
		}
		return a.plan.Sets(ctx, chunk.Map(ctx, a.next, func() func(chunk.Piece) (*table.Block, error) {
			return (&decoder{array: a}).block
		}), batched), nil
	})
}

// An array cuts a file into pieces of step rows.
type array struct {
	header
	r          io.Reader
	plan       *table.Plan
	step, done int
	taken      int    // the rows read from r
	start      []byte // the first piece, or all of an array in column order
	runs       []int  // at the first field of a run of plain numbers, its length

	// If it keeps the bytes that it reads as the rows, each piece is cut from a slab of up to mostSlab bytes.
	keeps    bool
	slab     []byte
	mostSlab int
}

// mayKeep reports whether the file has the rows as they will be stored: by its first row, no narrower type holds them.
func (a *array) mayKeep() bool {
	if a.columnOrder || a.bigEndian || !a.plan.TakesWhole() || a.kind != 'f' && a.kind != 'u' {
		return false
	}
	row := make([]float64, a.columns)
	a.numbers(row, a.start[:a.columns*a.size])
	return a.size == 1 || a.kind == 'f' && (a.size == 4 && store.Compact[uint8](row) == nil || a.size == 8 && store.Compact[float32](row) == nil)
}

// fresh returns memory for some rows. A slab is no larger than what has arrived, whatever the header claims.
func (a *array) fresh(rows int) []byte {
	each := a.columns * a.size
	if len(a.slab) < rows*each {
		a.slab = pages.Make[byte](each * max(rows, min(a.taken, a.rows-a.taken, a.mostSlab/each)))
	}
	b := a.slab[: rows*each : rows*each]
	a.slab = a.slab[rows*each:]
	return b
}

func (a *array) findRuns() {
	a.runs = make([]int, a.columns)
	if a.columnOrder || a.isText() {
		return
	}
	first := 0
	for f, role := range a.plan.Roles {
		if role.Use != table.Number || role.IsID {
			continue
		}
		if n := a.runs[first]; first+n != f || a.plan.Roles[first].Slot+n != role.Slot {
			first = f
		}
		a.runs[first]++
	}
}

func (a *array) read(buffer []byte, rows int) ([]byte, error) {
	want := rows * a.columns * a.size
	b, err := chunk.Fill(a.r, buffer[:0], want)
	if a.taken += rows; len(b) == want && a.taken == a.rows && err == nil {
		_, err = io.Copy(io.Discard, a.r) // A compressed file has its checksum at the end.
	}
	if len(b) == want && (err == nil || errors.Is(err, io.EOF)) {
		return b, nil
	} else if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the file ends before the %d×%d values that its header announces: save or copy it again", a.rows, a.columns)
	}
	return nil, err
}

// next returns the bytes that start with the piece's first row, and that row's number from 1.
func (a *array) next(buffer *[]byte) (piece chunk.Piece, err error) {
	first := a.done
	switch a.done = min(first+a.step, a.rows); {
	case first == a.rows:
		return piece, io.EOF
	case first == 0 || a.columnOrder:
		return chunk.Piece{Text: a.start[first*a.size:], Line: first + 1}, nil
	}
	if a.keeps {
		*buffer = a.fresh(a.done - first)
	}
	*buffer, err = a.read(*buffer, a.done-first)
	return chunk.Piece{Text: *buffer, Line: first + 1}, err
}

// A decoder holds one core's working memory.
type decoder struct {
	*array
	text  []byte
	spare []float64
}

// kept returns a block in the piece's own memory, or nil if its cells must be looked at one by one.
func (a *array) kept(piece chunk.Piece) *table.Block {
	switch {
	case !a.keeps:
		return nil
	case a.size == 1:
		return table.WholeBlock(a.plan, piece.Line, piece.Text)
	case a.size == 4:
		return table.WholeBlock(a.plan, piece.Line, store.View[float32](piece.Text))
	}
	return table.WholeBlock(a.plan, piece.Line, store.View[float64](piece.Text))
}

func (a *decoder) block(piece chunk.Piece) (*table.Block, error) {
	if block := a.kept(piece); block != nil {
		return block, nil
	}
	rowStride, columnStride := a.columns*a.size, a.size
	if a.columnOrder {
		rowStride, columnStride = a.size, a.rows*a.size
	}
	rows := min(a.step, a.rows-piece.Line+1)
	block := a.plan.NewBlock(rows, a.spare)
	for i := range rows {
		cells, row := block.Next(piece.Line+i), piece.Text[i*rowStride:]
		for f := 0; f < a.columns; f++ {
			if n := a.runs[f]; n > 0 && a.numbers(cells[a.plan.Roles[f].Slot:][:n], row[f*a.size:][:n*a.size]) {
				f += n - 1
			} else {
				a.set(block, f, row[f*columnStride:][:a.size])
			}
		}
	}
	a.spare = block.Pack()
	return block, nil
}

func (a *decoder) set(block *table.Block, f int, element []byte) {
	asText := a.isText() || a.plan.WantsText(f)
	if asText || a.plan.Roles[f].IsID {
		a.text = a.appendText(a.text[:0], element)
		block.SetID(f, a.text)
	}
	if asText {
		block.SetText(f, a.text)
	} else {
		block.SetNumber(f, a.number(element))
	}
}
