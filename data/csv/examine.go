package csv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
)

// The cells that are looked at to choose the delimiter, and for everything else.
const (
	delimiterSample = 2000
	typeSample      = 20000
)

// A shape is what the start of a file says about the whole.
type shape struct {
	dialect
	source       table.Source
	offset, line int // just after the header
}

// A record is one row of the sample.
type record struct {
	cells         [][]byte
	line          int
	end, nextLine int // where the next record may start
}

func examine(ctx context.Context, sample []byte, opts data.ReadOptions) (shape, error) {
	if opts.Decimal != 0 && opts.Decimal != '.' && opts.Decimal != ',' || strings.IndexByte("\"\r\n.+-0123456789", opts.Delimiter) >= 0 {
		return shape{}, fmt.Errorf("%q and %q cannot serve as delimiter and decimal mark", opts.Delimiter, opts.Decimal)
	}
	if err := chunk.CheckUTF8(sample, 1); err != nil {
		return shape{}, err
	}
	if !bytes.HasSuffix(sample, []byte{'\n'}) {
		sample = append(slices.Clip(sample), '\n')
	}
	s := shape{dialect: dialect{delimiter: opts.Delimiter}}
	if s.delimiter == 0 {
		s.delimiter = findDelimiter(sample)
	}
	records, err := s.records(sample, typeSample)
	if len(records) == 0 {
		return shape{}, cmp.Or(err, chunk.ErrNoRows)
	}
	header, body, herr := findHeader(ctx, records, opts)
	// With commas between the fields and a schema for their types, the header alone leaves no doubt.
	if herr != nil || len(body) == 0 && (err != nil || s.delimiter != ',' || opts.Schema == nil || opts.Purpose != data.ForPredicting) {
		return shape{}, cmp.Or(herr, err, chunk.ErrNoRows)
	}
	s.line = 1
	if above := len(records) - len(body) - 1; above >= 0 {
		s.offset, s.line = records[above].end, records[above].nextLine
	}
	if err := s.findDecimal(body, opts.Decimal); err != nil {
		return shape{}, err
	}
	s.source = table.Source{Headerless: header == nil, Scale: data.ScaleStandard, Place: "line"}
	s.source.Fields = fields(header, body)
	for f, field := range s.source.Fields {
		if field.Type != table.Unnamed {
			s.width = f + 1
		}
	}
	return s, nil
}

// records splits the sample, up to about a number of cells, and leaves out blank rows. With an
// error it returns the records before it, since the sample may merely end inside quotes.
func (d dialect) records(sample []byte, cells int) ([]record, error) {
	const leastRecords = 16
	var records []record
	for i, line := 0, 1; i < len(sample) && (cells > 0 || len(records) < leastRecords); {
		if end := d.skippable(sample, i, 0); end > i && sample[i] != '#' {
			i, line = end, line+1
			continue
		}
		row, next, err := d.split(sample, i)
		if err != nil {
			return records, fmt.Errorf("line %d: %w", line, err)
		}
		nextLine := line + bytes.Count(sample[i:next], []byte{'\n'})
		if len(row) == 1 || len(trimBlanks(row)) > 0 {
			records = append(records, record{row, line, next, nextLine})
		}
		i, line, cells = next, nextLine, cells-len(row)
	}
	return records, nil
}

// commonWidth returns the most frequent number of fields, which on a tie is that of the later rows,
// and the records that have it.
func commonWidth(records []record) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		n := len(r.cells)
		if counts[n]++; counts[n] >= count {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// findDelimiter scores each candidate by the share of rows that it splits evenly, plus the share
// of filled cells that it leaves as numbers.
func findDelimiter(sample []byte) byte {
	best, bestScore := byte(0), 0.0
	for _, delimiter := range []byte{'\t', ';', '|', ',', ' ', 0} {
		if delimiter != 0 && bytes.IndexByte(sample, delimiter) < 0 {
			continue
		}
		records, err := dialect{delimiter: delimiter}.records(sample, delimiterSample)
		if len(records) == 0 && err != nil && bytes.Count(sample, []byte{delimiter}) >= table.MaxFields {
			return delimiter
		}
		width, even := commonWidth(records)
		cells, numbers := 0, 0
		for _, r := range records[min(1, len(records)/2):] {
			for _, c := range r.cells {
				if table.IsMissing(c) {
					continue
				}
				if cells++; looksNumeric(c) {
					numbers++
				}
			}
		}
		numeric := float64(numbers) / float64(max(cells, 1))
		if delimiter == 0 && numeric < 0.9 || delimiter == ' ' && numeric < 0.3 || delimiter != 0 && width < 2 {
			continue
		}
		if score := float64(even)/float64(len(records)) + numeric; score > bestScore {
			best, bestScore = delimiter, score
		}
	}
	return best
}

// readings returns what text spells with a decimal point and with a decimal comma, or "" for no number.
func readings(text []byte) (point, comma string) {
	var buffer [40]byte
	p, _ := dialect{decimal: '.', grouping: true}.appendPlain(buffer[:0], text)
	if point = string(p); bytes.IndexByte(text, '.') < 0 && bytes.IndexByte(text, ',') < 0 {
		return point, point
	}
	c, _ := dialect{decimal: ',', grouping: true}.appendPlain(buffer[:0], text)
	return point, string(c)
}

func looksNumeric(text []byte) bool {
	if len(text) > 0 && countDigits(text) == len(text) {
		return true
	}
	point, comma := readings(text)
	return point != "" || comma != ""
}

func isWord(text []byte) bool { return !looksNumeric(text) && !table.IsMissing(text) }

// findDecimal settles the decimal mark. Grouped thousands are taken only once the mark is certain.
func (d *dialect) findDecimal(body []record, given byte) error {
	var point, comma, either string // the place of a number that can be read only so, or both ways
	pointCount := 0
	example := func(place *string, r record, c []byte) {
		if *place == "" {
			*place = fmt.Sprintf("%s on line %d", chunk.Quote(c), r.line)
		}
	}
	for _, r := range body {
		for _, c := range r.cells {
			hasComma := bytes.IndexByte(c, ',') >= 0
			if given != 0 || !hasComma && (pointCount > typeSample/100 || bytes.IndexByte(c, '.') < 0) {
				continue
			}
			switch p, q := readings(c); {
			case p != "" && (q == "" || !hasComma && d.delimiter == ','):
				example(&point, r, c)
				pointCount++
			case p == "" && q != "":
				example(&comma, r, c)
			case p != q && (hasComma || d.delimiter == ';'):
				example(&either, r, c)
			}
		}
	}
	option := []string{"Decimal"}
	d.decimal, d.grouping = '.', true
	switch {
	case given != 0:
		d.decimal = given
	case point != "" && comma != "":
		return chunk.Fault(option, "%s has a decimal point but %s a decimal comma", point, comma)
	case comma != "":
		d.decimal = ','
	case point != "":
	case either != "":
		return chunk.Fault(option, "%s may have a decimal mark or a thousands separator", either)
	case d.delimiter == ';':
		d.decimal, d.grouping = ',', false
	default:
		d.grouping = false
	}
	return nil
}

// A census counts the kinds of cell in one column of the sample.
type census struct {
	numbers, words, filled int
	times                  map[string]int // of each word
	values                 map[string]bool
	fractions              bool // some number is not an integer
}

func takeCensus(body []record, f int) census {
	const enoughValues = 100
	c := census{times: map[string]int{}, values: map[string]bool{}}
	for _, r := range body {
		if f >= len(r.cells) || len(r.cells[f]) == 0 {
			continue
		}
		text := r.cells[f]
		if c.filled++; looksNumeric(text) {
			c.numbers++
			c.fractions = c.fractions || bytes.ContainsAny(text, ".,")
			if len(c.values) < enoughValues && !c.values[string(text)] {
				c.values[string(text)] = true
			}
		} else if !table.IsMissing(text) {
			c.words++
			c.times[string(text)]++
		}
	}
	return c
}

// isText reports whether the numbers in a column, if any, are the exception. In any other
// column a word is an error.
// Many different amounts in a few units, such as "12.5 kg" or "$3", are numbers to be cleaned, not categories.
// Whole numbers among many different codes, such as "PC 17599", are codes too.
func (c census) isText() bool {
	const fewAmounts, fewUnits, manyCodes = 10, 8, 10
	amounts, codes, units := 0, 0, map[string]bool{}
	for word := range c.times {
		word = strings.TrimLeft(word, "$€£¥ ")
		amount := strings.TrimRightFunc(word, func(r rune) bool { return r < '0' || r > '9' })
		if looksNumeric([]byte(amount)) {
			amounts++
			units[word[len(amount):]] = true
		} else if amount != "" && strings.IndexFunc(word, unicode.IsLetter) == 0 {
			codes++
		}
	}
	if !c.fractions && codes >= manyCodes && 20*codes >= c.filled {
		return true
	}
	return c.words > c.numbers && len(c.times) > len(c.values) && (amounts <= max(fewAmounts, len(c.times)/2) || len(units) > fewUnits)
}

// fields names and types the columns.
func fields(header [][]byte, body []record) []table.Field {
	width, _ := commonWidth(body)
	columns := make([]census, max(width, len(header)))
	for f := range columns {
		columns[f] = takeCensus(body, f)
	}
	header = trimBlanks(header)
	for width > len(header) && columns[width-1].filled == 0 && (header != nil || width > 1) {
		width--
	}
	if header != nil && len(header) == width-1 { // R gives its row names no cell in the header.
		header = slices.Insert(header, 0, nil)
	}
	fields, leading := make([]table.Field, max(width, len(header))), true
	for f := range fields {
		name := ""
		if f < len(header) {
			name = string(header[f])
		}
		leading = leading && header != nil && isPlaceholder(name)
		fields[f].Name = cmp.Or(name, strconv.Itoa(f+1))
		if leading || isPlaceholder(name) && header != nil && columns[f].filled == 0 {
			fields[f].Type = table.Unnamed
		} else if columns[f].isText() {
			fields[f].Type = table.Text
		} else if columns[f].numbers+columns[f].words == 0 {
			fields[f].Type = table.Untyped
		}
	}
	return fields
}

// isPlaceholder reports whether a name is none, or what pandas or readr call a column that had none.
func isPlaceholder(name string) bool {
	stem := strings.TrimRight(name, "0123456789.")
	return name == "" || stem == "Unnamed: " || name == "...1"
}
