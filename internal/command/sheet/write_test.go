package sheet

import (
	"bytes"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/npy"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

func TestWrittenMatrixReadsBack(t *testing.T) {
	header, values := AppendNPYHeader(nil, 2, 3), []float64{1, -2, 0.1, 1e-300, 5, 6}
	set, err := npy.Read(t.Context(), bytes.NewReader(store.Append(header, values)), data.ReadOptions{})
	if err != nil || len(header)%64 != 0 || !slices.Equal(set.Rows.Row(1).Value, values[3:]) {
		t.Errorf("%q gave %v, %v", header, set, err)
	}
}

func ExampleCSV() {
	w := NewCSV(os.Stdout)
	for _, text := range []string{"=SUM(A1)", "@home", "-1", "+", `big, "very"`} {
		w.Text(text)
	}
	w.Number(1.0 / 3)
	w.Number(2.5e-7)
	for range 2 {
		if err := w.EndRow(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// '=SUM(A1),'@home,-1,+,"big, ""very""",0.3333333333333333,2.5e-07
	// ""
}
