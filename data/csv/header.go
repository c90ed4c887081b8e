package csv

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// maxTitle bounds the lines of text above a table.
const maxTitle = 200

// findHeader separates the names of the columns, which are nil if there are none, from the rows
// of data, and drops any title above them.
func findHeader(ctx context.Context, records []record, opts data.ReadOptions) (header [][]byte, body []record, err error) {
	at := slices.IndexFunc(records[:min(len(records), maxTitle)], func(r record) bool { return namesFeatures(r.cells, opts.Schema) })
	present := at >= 0 && opts.Header != data.HeaderAbsent
	if !present {
		width, _ := commonWidth(records)
		for at = 0; at < min(len(records)-1, maxTitle) && isTitle(records[at:], width); {
			at++
		}
	}
	first := records[at]
	names := slices.Clone(first.cells)
	if len(names[0]) > 1 && names[0][0] == '#' && names[0][1] == ' ' { // NumPy's savetxt writes its header so.
		names[0] = bytes.TrimSpace(names[0][1:])
	} else if string(names[0]) == "#" && len(records) > at+1 && len(names) == len(records[at+1].cells)+1 {
		names = names[1:]
	}
	switch {
	case present || opts.Header != data.HeaderDetect:
		present = opts.Header != data.HeaderAbsent
	default:
		var sure bool
		if present, sure = isHeader(names, records[at+1:]); !sure {
			return nil, nil, chunk.Fault([]string{"Header"}, "line %d, which starts with %s, may be names or data",
				first.line, chunk.Quote(bytes.Join(names[:min(len(names), 5)], []byte(", "))))
		}
	}
	if at > 0 {
		resource.Notef(ctx, "the table starts on line %d; the text above it is skipped", first.line)
	}
	if present {
		return names, records[at+1:], nil
	}
	return nil, records[at:], nil
}

// namesFeatures reports whether cells holds the name of every feature that a schema has.
func namesFeatures(cells [][]byte, schema *data.Schema) bool {
	if schema == nil || dataset.SchemaOf(schema).Layout().Columns == nil || dataset.SchemaOf(schema).Layout().Headerless {
		return false
	}
	names := map[string]bool{}
	for _, c := range cells {
		names[spelling.NameKey(string(c))] = true
	}
	return !slices.ContainsFunc(dataset.SchemaOf(schema).Layout().Columns, func(c dataset.Column) bool { return !names[spelling.NameKey(c.Field())] })
}

// isTitle reports whether the first record is neither the header nor a row of a table of the given width.
// One that is mostly numbers never is, so that a damaged first row is reported rather than skipped.
func isTitle(records []record, width int) bool {
	cells, next := records[0].cells, records[1]
	filled, words := countCells(cells)
	for _, r := range records[1:min(len(records), maxTitle)] { // Look past the other lines of a padded title.
		if n, _ := countCells(r.cells); 2*n >= width || 2*filled >= width {
			next = r
			break
		}
	}
	nextFilled, nextWords := countCells(next.cells)
	namesFollow := nextWords == nextFilled && 2*nextWords >= width && slices.ContainsFunc(records[2:], func(r record) bool {
		filled, words := countCells(r.cells)
		return words < filled
	})
	switch {
	case bytes.HasPrefix(cells[0], []byte("#")) && (namesFollow || bytes.HasPrefix(next.cells[0], []byte("# "))):
		return true
	case 2*words < filled || words == 0:
		return false
	case len(cells) < width-1 || len(trimBlanks(cells)) > width+1 || 2*filled < width:
		return len(cells) != width || namesFollow
	case len(cells) == 1 && width == 2 && bytes.ContainsAny(cells[0], " ="):
		return true
	}
	return namesFollow && (filled != width || next.line > records[0].line+1) && nextFilled >= min(filled, width-1)
}

func countCells(cells [][]byte) (filled, words int) {
	for _, c := range cells {
		if len(c) > 0 {
			filled++
		}
		if isWord(c) {
			words++
		}
	}
	return filled, words
}

// isHeader tells names from data by how they compare with the columns below them.
func isHeader(first [][]byte, body []record) (header, sure bool) {
	filled, words := countCells(first)
	if len(body) == 0 {
		return words == filled, true
	}
	body = body[:min(len(body), 200)]
	var (
		wordsAboveNumbers, recurring, alien int
		numbers                             []int // the cells above numeric columns; -1 for a fraction
		fractions                           bool
	)
	for f, text := range first {
		switch c := takeCensus(body, f); {
		case len(text) == 0:
		case c.isText() || c.numbers == 0:
			if c.times[string(text)] > 0 {
				recurring++
			} else if c.words >= 5*len(c.times) && c.words > 0 {
				alien++ // The column repeats a few words, and this is none of them.
			}
		case isWord(text):
			wordsAboveNumbers++
		case looksNumeric(text):
			n, err := strconv.Atoi(string(text))
			if err != nil {
				n = -1
			}
			numbers, fractions = append(numbers, n), fractions || c.fractions
		}
	}
	// pandas numbers its columns from 0, and years or channels count up too.
	counting := len(numbers) > 0 && numbers[0] >= 0
	for k, n := range numbers {
		counting = counting && n == numbers[0]+k
	}
	fromZero := counting && numbers[0] == 0
	switch {
	case len(numbers) == 0:
		return wordsAboveNumbers > 0 || recurring == 0 && words == filled, true
	case fromZero && len(first[0]) == 0, counting && len(numbers) > 1 && wordsAboveNumbers+alien > 0 && recurring == 0:
		return true, true
	case wordsAboveNumbers > 0:
		return true, fromZero || wordsAboveNumbers > len(numbers)
	case recurring > 0:
		return false, true
	case fromZero && len(numbers) > 2:
		return true, fractions
	}
	return false, alien == 0 && (!fromZero || !fractions || len(numbers) == 1)
}
