package cli

import (
	"encoding/json"
	"fmt"
	"io"
)

// jsonRows streams a table into one JSON object: its header as "columns" and its rows as "predictions".
type jsonRows struct {
	w     io.Writer
	cells []any
	rows  int
}

func (j *jsonRows) Number(v float64) { j.cells = append(j.cells, v) }

func (j *jsonRows) Text(text string) {
	if text == "" {
		j.cells = append(j.cells, nil)
	} else {
		j.cells = append(j.cells, text)
	}
}

func (j *jsonRows) EndRow() error {
	row, err := json.Marshal(j.cells)
	if err != nil {
		return err
	}
	formats := [...]string{`{"columns":%s,"predictions":[`, "\n%s", ",\n%s"}
	_, err = fmt.Fprintf(j.w, formats[min(j.rows, 2)], row)
	j.cells, j.rows = j.cells[:0], j.rows+1
	return err
}

// close ends the object with the fields of report.
func (j *jsonRows) close(report any) error {
	object, err := json.Marshal(report)
	if err == nil {
		_, err = fmt.Fprintf(j.w, "\n],%s\n", object[1:])
	}
	return err
}
