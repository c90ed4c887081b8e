package file_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

func npyOf(kind string, columns int, values any) string {
	body, _ := binary.Append(nil, binary.LittleEndian, values)
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d), }", kind, len(body)/columns/int(kind[2]-'0'), columns)
	return fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n%s", header, body)
}

// The rows of such a file stay in the memory that they were read into, over many pieces.
func TestLongArraysKeepEveryValue(t *testing.T) {
	const rows, columns, gap = 9001, 37, 7777
	rng := rand.New(rand.NewPCG(1, 2))
	narrow, single, wide := make([]uint8, rows*columns), make([]float32, rows*columns), make([]float64, rows*columns)
	for k := range wide {
		narrow[k], single[k], wide[k] = uint8(rng.Uint32()), rng.Float32(), rng.NormFloat64()
	}
	for content, at := range map[string]func(k int) float64{
		npyOf("|u1", columns, narrow): func(k int) float64 { return float64(narrow[k]) },
		npyOf("<f4", columns, single): func(k int) float64 { return float64(single[k]) },
		npyOf("<f8", columns, wide):   func(k int) float64 { return wide[k] },
	} {
		whole, err := read(t, content, options{})
		if err != nil {
			t.Fatal(err)
		}
		var batches []*data.Rows
		for set, err := range file.Batches(t.Context(), "-", file.Options{Stdin: strings.NewReader(content)}) {
			if err != nil {
				t.Fatal(err)
			}
			batches = append(batches, set.Rows)
		}
		saved, _ := dataset.RowsOf(whole.Rows).AppendBinary(nil)
		loaded, err := dataset.DecodeRows[data.Rows](saved)
		if err != nil {
			t.Fatal(err)
		}
		for _, x := range []*data.Rows{whole.Rows, data.Concat(batches...), loaded} {
			for k := range rows * columns {
				if got := x.Row(k / columns).Value[k%columns]; got != at(k) {
					t.Fatalf("%s: value %d is %v, want %v", content[20:25], k, got, at(k))
				}
			}
		}
	}
	single[gap*columns+5] = float32(math.NaN())
	set, err := read(t, npyOf("<f4", columns, single), options{Missing: data.MissingDrop})
	if err != nil || !slices.Equal(set.Dropped, []int{gap}) || set.Lines[gap] != gap+2 || set.Rows.Row(gap).Value[0] != float64(single[(gap+1)*columns]) {
		t.Errorf("a row with NaN among whole pieces is not dropped alone: %v", err)
	}
}
