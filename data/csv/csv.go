// Package csv reads tables of text as spreadsheets, R, pandas and NumPy save them.
//
// The delimiter, the decimal mark, the header and the type of each column are told from the first
// rows. Where those leave a doubt, reading fails with a [data.InputError].
package csv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// Read reads all of r.
func Read(ctx context.Context, r io.Reader, opts data.ReadOptions) (*data.Set, error) {
	return chunk.First(sets(ctx, r, opts, false))
}

// Batches reads r a bounded number of rows at a time. The sequence ends at the first error.
// Without a schema in opts, each batch has the categories of the rows so far.
func Batches(ctx context.Context, r io.Reader, opts data.ReadOptions) iter.Seq2[*data.Set, error] {
	return sets(ctx, r, opts, true)
}

func sets(ctx context.Context, r io.Reader, opts data.ReadOptions, batched bool) iter.Seq2[*data.Set, error] {
	return chunk.Deferred(r, func() (iter.Seq2[*data.Set, error], error) {
		sample, text, err := chunk.Head(r)
		if err != nil {
			return nil, err
		}
		s, err := examine(ctx, sample, opts)
		for errors.Is(err, chunk.ErrNoRows) { // Live input may have more to come.
			before := len(sample)
			if sample, text, err = chunk.HeadBeyond(text, before); err != nil || len(sample) <= before {
				return nil, cmp.Or(err, chunk.ErrNoRows)
			}
			s, err = examine(ctx, sample, opts)
		}
		if err != nil {
			return nil, err
		}
		plan, err := table.NewPlan(s.source, opts)
		if err != nil {
			return nil, err
		}
		if _, err := io.CopyN(io.Discard, text, int64(s.offset)); err != nil {
			return nil, err
		}
		pieces := chunk.Parse(ctx, text, s.line, s.wholeRecords, func() func(chunk.Piece) (parsed, error) {
			return newParser(s.dialect, plan).parse
		})
		return plan.Sets(ctx, blocks(plan, pieces), batched), nil
	})
}

// parsed is the rows of a piece, and the lines of the empty rows after them.
type parsed struct {
	block  *table.Block
	blanks []int
}

// blocks puts the empty rows between the others. Those at the end of the file are a spreadsheet's margin.
func blocks(plan *table.Plan, pieces iter.Seq2[parsed, error]) iter.Seq2[*table.Block, error] {
	return func(yield func(*table.Block, error) bool) {
		var blanks []int
		for piece, err := range pieces {
			if err == nil && piece.block.Len() > 0 || errors.Is(err, chunk.ErrIdle) {
				for lines := range slices.Chunk(blanks, max(1, chunk.Size/len(plan.Roles))) {
					block := plan.NewBlock(len(lines), nil)
					for _, line := range lines {
						block.Blank(line)
					}
					if block.Pack(); !yield(block, nil) {
						return
					}
				}
				blanks = nil
			}
			if blanks = append(blanks, piece.blanks...); !yield(piece.block, err) {
				return
			}
		}
	}
}

// A parser holds one core's working memory.
type parser struct {
	dialect
	plan    *table.Plan
	slots   []int // for each field, where a plain number goes in a block's row, or -1
	mark    byte  // the decimal mark outside quotes
	scratch []byte
	spare   []float64
}

func newParser(d dialect, plan *table.Plan) *parser {
	p := &parser{dialect: d, plan: plan, slots: make([]int, len(plan.Roles))}
	if d.decimal != d.delimiter {
		p.mark = d.decimal
	} else {
		p.mark = number.NoMark
	}
	for f, role := range plan.Roles {
		if p.slots[f] = role.Slot; role.Use != table.Number || role.IsID {
			p.slots[f] = -1
		}
	}
	return p
}

func (p *parser) parse(piece chunk.Piece) (out parsed, err error) {
	text := piece.Text
	if err := chunk.CheckUTF8(text, piece.Line); err != nil {
		return out, err
	}
	out.block = p.plan.NewBlock(min(bytes.Count(text, []byte{'\n'}), len(text)/len(p.slots)), p.spare)
	for i, line := 0, piece.Line; i < len(text); line++ {
		if end := p.skippable(text, i, len(p.slots)); end > i {
			hasCells := len(p.slots) == 1 || p.delimiter != ' ' && bytes.IndexByte(text[i:end], p.delimiter) >= 0
			if hasCells && text[i] != '#' && p.plan.KeepsBlankRows() {
				out.blanks = append(out.blanks, line)
			}
			i = end
			continue
		}
		for ; len(out.blanks) > 0; out.blanks = out.blanks[1:] {
			out.block.Blank(out.blanks[0])
		}
		next, breaks, err := p.record(text, p.skipSpaces(text, i), line, out.block)
		if err != nil {
			return out, err
		}
		i, line = next, line+breaks
	}
	p.spare = out.block.Pack()
	return out, nil
}

// record reads one row. It returns where the next starts, and how many line breaks were in quotes.
func (p *parser) record(text []byte, i, line int, block *table.Block) (next, breaks int, err error) {
	row := block.Next(line)
	start, ended := i, false
	for f := 0; f < len(p.slots); f++ {
		if !ended {
			f, i = p.plainNumbers(text, f, i, row)
		}
		var c cell
		if !ended {
			if c, err = p.cut(text, i); err != nil {
				return 0, 0, fmt.Errorf("line %d: %w", line, err)
			}
			i, ended = c.next, c.last
			if c.quoted {
				breaks += bytes.Count(c.text, []byte{'\n'})
			}
		} else if f < p.width {
			return 0, 0, p.errRagged(text, start, line)
		}
		block.SetID(f, c.text)
		p.set(block, f, c.text)
	}
	for !ended {
		c, err := p.cut(text, i)
		if err != nil || len(c.text) > 0 {
			return 0, 0, p.errRagged(text, start, line)
		}
		i, ended = c.next, c.last
	}
	return i, breaks, nil
}

// plainNumbers takes fields from f on, short of the last, for as long as each is a bare number
// and its delimiter. It returns the field and the position at which it stopped.
func (p *parser) plainNumbers(text []byte, f, i int, row []float64) (field, position int) {
	for _, slot := range p.slots[f : len(p.slots)-1] {
		if slot < 0 || i+8 > len(text) {
			break
		}
		word := binary.LittleEndian.Uint64(text[i:])
		n := number.LeadingDigits(word) & 7
		v, end := float64(int64(number.Value(word, n))), i+n
		if n == 0 || text[end] != p.delimiter {
			if v, end = number.Scan(text, i, p.mark); end == i || text[end] != p.delimiter {
				break
			}
		}
		if p.delimiter == ' ' && text[end+1] <= ' ' { // More blanks, or the end of the line.
			break
		}
		row[slot], f, i = v, f+1, end+1
	}
	return f, i
}

func (p *parser) set(block *table.Block, f int, text []byte) {
	if r := &p.plan.Roles[f]; r.Use != table.Skip && (r.Use != table.Category || r.Untyped) && !r.Verbatim {
		var ok bool
		if p.scratch, ok = p.appendPlain(p.scratch[:0], text); ok {
			text = p.scratch
		} else if _, end := number.Scan(text, 0, '.'); end > 0 && end == len(text) {
			block.Reject(f, text)
			return
		}
	}
	block.SetText(f, text)
}

func (p *parser) errRagged(text []byte, start, line int) error {
	cells, _, err := p.split(text, start)
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return fmt.Errorf("line %d has %d fields, but the table has %d columns: correct or remove that line, which starts with %s",
		line, len(cells), p.width, chunk.Quote(cells[0]))
}
