package sheet

import (
	"io"
	"strings"

	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A CSV is written one cell at a time, so that numbers read back exactly and text stays text.
type CSV struct {
	w    io.Writer
	line []byte // each cell is followed by a comma
}

// NewCSV returns a CSV that makes one write to w for each row.
func NewCSV(w io.Writer) *CSV { return &CSV{w: w} }

// Number adds the shortest decimal that reads back as v.
func (w *CSV) Number(v float64) {
	w.line = append(number.Append(w.line, v, 64), ',')
}

// Text adds a cell of text. If a spreadsheet would run it as a formula, an apostrophe goes first.
func (w *CSV) Text(text string) {
	if text != "" && strings.IndexByte("=+-@\t\r", text[0]) >= 0 && strings.Trim(text, "+-") != "" {
		if _, ok := number.Parse(text); !ok {
			text = "'" + text
		}
	}
	if strings.ContainsAny(text, ",;\t\"\r\n") {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	w.line = append(append(w.line, text...), ',')
}

// EndRow writes the cells that were added.
func (w *CSV) EndRow() error {
	if len(w.line) <= 1 { // Readers skip an empty line, which would shift the rows after it.
		w.line = append(w.line[:0], `"",`...)
	}
	w.line[len(w.line)-1] = '\n'
	_, err := w.w.Write(w.line)
	w.line = w.line[:0]
	return err
}
