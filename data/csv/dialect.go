package csv

import (
	"bytes"
	"errors"

	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A dialect is the way in which one file writes its cells. Its methods take text that ends in a newline.
type dialect struct {
	delimiter byte // a space stands for any run of blanks, and 0 for a table of one column
	decimal   byte
	grouping  bool // a point or a comma may set thousands apart, as a space or an apostrophe always may
	width     int  // the fields that each row must have
}

// A cell is the content of one field.
type cell struct {
	text   []byte // without its quotes and the blanks around it
	next   int    // where the next field or record starts
	last   bool   // it ends its record
	quoted bool
}

var errOpenQuote = errors.New(`a quote is not closed, or text follows it: write a " inside quotes as ""`)

func (d dialect) isSpace(c byte) bool {
	return c == ' ' || c == '\r' || c == '\t' && d.delimiter != '\t'
}

func (d dialect) skipSpaces(text []byte, i int) int {
	for d.isSpace(text[i]) {
		i++
	}
	return i
}

func (d dialect) endsField(c byte) bool {
	return c == d.delimiter || c == '\n' || c == '\t' && d.delimiter == ' '
}

// cut reads the field that starts at text[i].
func (d dialect) cut(text []byte, i int) (c cell, err error) {
	i = d.skipSpaces(text, i)
	end := i
	if c.quoted = text[i] == '"'; c.quoted {
		if end = closingQuote(text, i); end < 0 {
			return c, errOpenQuote
		}
		if c.text = text[i+1 : end]; bytes.IndexByte(c.text, '"') >= 0 {
			c.text = bytes.ReplaceAll(c.text, []byte(`""`), []byte(`"`))
		}
		for end++; !d.endsField(text[end]); end++ {
			if !d.isSpace(text[end]) {
				return c, errOpenQuote
			}
		}
	} else {
		for !d.endsField(text[end]) {
			end++
		}
		c.text = text[i:end]
	}
	c.text, c.next = bytes.TrimSpace(c.text), end+1
	if d.delimiter == ' ' {
		if end = d.skipSpaces(text, end); text[end] == '\n' {
			c.next = end + 1
		}
	}
	c.last = text[end] == '\n'
	return c, nil
}

// closingQuote returns the position of the quote that closes the one at text[i], or -1.
func closingQuote(text []byte, i int) int {
	for {
		n := bytes.IndexByte(text[i+1:], '"')
		if n < 0 {
			return -1
		}
		if i += n + 2; i == len(text) || text[i] != '"' {
			return i - 1
		}
	}
}

// split reads the record that starts at text[i], and returns where the next one starts.
func (d dialect) split(text []byte, i int) (cells [][]byte, next int, err error) {
	// The fields are counted first, so that a record past the limit takes no memory.
	fields := 0
	for c := (cell{next: i}); !c.last; fields++ {
		if fields == table.MaxFields {
			return nil, 0, table.ErrTooWide
		}
		if c, err = d.cut(text, c.next); err != nil {
			return nil, 0, err
		}
	}
	cells = make([][]byte, fields)
	for f := range cells {
		c, _ := d.cut(text, i)
		cells[f], i = c.text, c.next
	}
	return cells, i, nil
}

// skippable returns the end of the line at text[i] if it is blank, holds only delimiters, or is a
// comment that does not have the table's width. Otherwise it returns i.
func (d dialect) skippable(text []byte, i, width int) int {
	j := i
	if text[i] == '#' {
		j += bytes.IndexByte(text[i:], '\n')
		if cells, _, _ := d.split(text[:j+1], i); len(cells) == width && (text[i+1] != ' ' || width > 1) {
			return i
		}
	}
	for text[j] == d.delimiter || d.isSpace(text[j]) {
		j++
	}
	for d.width > 1 && text[j] == '"' && text[j+1] == '"' && text[j+2] != '"' { // Empty cells in quotes.
		for j += 2; text[j] == d.delimiter || d.isSpace(text[j]); {
			j++
		}
	}
	if text[j] == '\n' {
		return j + 1
	}
	return i
}

// wholeRecords returns the length of the longest prefix of text that ends a line outside quotes.
func (d dialect) wholeRecords(text []byte) int {
	whole := 0
	for i := 0; ; {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			n = len(text) - i
		}
		if end := chunk.WholeLines(text[i : i+n]); end > 0 {
			whole = i + end
		}
		if i += n; i == len(text) {
			return whole
		}
		before := i - 1
		for before >= 0 && d.isSpace(text[before]) && !d.endsField(text[before]) {
			before--
		}
		if before < 0 || d.endsField(text[before]) { // Elsewhere a quote is an ordinary character.
			if i = closingQuote(text, i); i < 0 {
				return whole
			}
		}
		i++
	}
}

// appendPlain appends text as a number with a decimal point and no grouping, if it is a number.
func (d dialect) appendPlain(b, text []byte) ([]byte, bool) {
	start := len(b)
	if rest, ok := bytes.CutPrefix(text, []byte("−")); ok {
		b, text = append(b, '-'), rest
	} else if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		b, text = append(b, text[0]), text[1:]
	}
	if n := countDigits(text); n >= 1 && n <= 3 && text[0] != '0' {
		b, text = append(b, text[:n]...), text[n:]
		for mark := d.groupMark(text); mark > 0 && countDigits(text[mark:]) == 3; mark = d.groupMark(text) {
			b, text = append(b, text[mark:mark+3]...), text[mark+3:]
		}
	}
	b = append(b, text...)
	if _, end := number.Scan(b, start, d.decimal); end == start || end < len(b) {
		return b[:start], false
	}
	if i := bytes.IndexByte(b[start:], d.decimal); i >= 0 {
		b[start+i] = '.'
	}
	return b, true
}

// groupMark returns the length of the thousands separator that text starts with, or 0.
func (d dialect) groupMark(text []byte) int {
	if len(text) < 4 || text[0] == d.decimal || !d.grouping && (text[0] == '.' || text[0] == ',') {
		return 0
	}
	for _, mark := range [...]string{",", ".", " ", "'", "’", "\u00a0", "\u202f"} {
		if bytes.HasPrefix(text, []byte(mark)) {
			return len(mark)
		}
	}
	return 0
}

func countDigits(text []byte) int {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// trimBlanks removes the empty cells at the end of a record.
func trimBlanks(cells [][]byte) [][]byte {
	for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}
