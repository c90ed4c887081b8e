package file_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/resource"
)

// repeating is a file without end.
type repeating struct {
	text string
	at   int
}

func (r *repeating) Read(b []byte) (int, error) {
	n := copy(b, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

// Files of many pieces, written from known numbers, come back exactly on any number of cores.
func TestLargeFilesComeBackExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const rows, columns = 6000, 12
	for _, c := range []struct {
		fill   float64
		stride uint64
	}{{1, 1}, {0.2, 1}, {0.2, 9001}, {0.7, 1 << 40}, {0.2, math.MaxUint64 / 11}} {
		var table, sparse strings.Builder
		table.WriteString(strings.Join(strings.Split("abcdefghijkly", ""), ",") + "\n")
		want, labels := make([][]float64, rows), make([]string, rows)
		for i := range want {
			labels[i] = []string{"plain", "two\nlines, \"quoted\"", "5\" nail"}[rng.IntN(3)]
			fmt.Fprint(&sparse, i)
			for j := range columns {
				v := float64(rng.IntN(256))
				if i > rows/2 {
					v = rng.NormFloat64() * math.Pow(10, float64(rng.IntN(9)-4))
				}
				if rng.Float64() < c.fill {
					fmt.Fprintf(&sparse, " %d:%v", uint64(j)*c.stride, v)
				} else {
					v = 0
				}
				want[i] = append(want[i], v)
				fmt.Fprint(&table, v, ",")
			}
			sparse.WriteString("\n")
			if strings.Contains(labels[i], "\n") {
				fmt.Fprintf(&table, "\"%s\"\n", strings.ReplaceAll(labels[i], `"`, `""`))
			} else {
				fmt.Fprintln(&table, labels[i])
			}
		}
		for threads := 1; threads <= 2; threads++ {
			for content, label := range map[string]func(int) string{table.String(): func(i int) string { return labels[i] }, sparse.String(): strconv.Itoa} {
				set, err := file.Read(resource.With(t.Context(), resource.Options{Threads: threads}), "-", file.Options{Stdin: strings.NewReader(content)})
				if err != nil || set.Rows.Len() != rows {
					t.Fatalf("%+v: %v", c, err)
				}
				for i := range rows {
					if got := dense(set.Rows, i); !slices.Equal(got, want[i]) || set.Target.Label(i) != label(i) {
						t.Fatalf("%+v, row %d: got %v %q, want %v %q", c, i, got, set.Target.Label(i), want[i], label(i))
					}
					if set.Rows.IsSparse() && slices.Contains(set.Rows.Row(i).Value, 0) {
						t.Fatalf("%+v: row %d stores a zero", c, i)
					}
				}
			}
		}
	}
}

// An array's pieces hold bytes, then float32, and in the longest also float64.
func TestLargeArraysComeBackExactly(t *testing.T) {
	const columns = 50
	at := func(i, j int) float64 { return float64((i+7*j)%256) / []float64{1, 4, 3}[i/2000] }
	for _, rows := range []int{2000, 4000, 6000} {
		for _, order := range []string{"False", "True"} {
			header := fmt.Sprintf("{'descr': '<f8', 'fortran_order': %s, 'shape': (%d, %d)}\n", order, rows, columns)
			content := append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(header)), 0}, header...)
			for k := range rows * columns {
				v := at(k/columns, k%columns)
				if order == "True" {
					v = at(k%rows, k/rows)
				}
				content = binary.LittleEndian.AppendUint64(content, math.Float64bits(v))
			}
			set, err := read(t, string(content), options{Target: "2", Ignore: []string{"1"}})
			if err != nil || set.Rows.Len() != rows || dataset.RowsOf(set.Rows).IsCompact() != (rows < 6000) {
				t.Fatalf("%d rows: %v", rows, err)
			}
			for i := range rows {
				y, _ := set.Target.Value(i)
				for j, v := range append([]float64{y}, dense(set.Rows, i)...) {
					if v != at(i, j+1) {
						t.Fatalf("%d rows, column order %s: element [%d][%d] is %v", rows, order, i, j+1, v)
					}
				}
			}
		}
	}
}

func TestFirstFaultIsReportedWithItsLine(t *testing.T) {
	for good, bad := range map[string]string{"1.5,2.5,1\n": "1,x,1\n", "1 1:1 2:2\n": "1 1:x\n"} {
		_, err := read(t, strings.Repeat(strings.Repeat(good, 70000)+bad, 2), options{})
		if err == nil || !strings.Contains(err.Error(), "line 70001") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBatchesFlowFromAnEndlessFile(t *testing.T) {
	for _, line := range []string{strings.Repeat("7,", 200) + "1\n", "1 1:7 2:7 3:7 4:7 5:7 6:7 7:7 8:7 9:7\n"} {
		next, batches := 1, 0
		for set, err := range file.Batches(t.Context(), "-", file.Options{Stdin: &repeating{text: strings.Repeat(line, 100)}}) {
			if err != nil || set.Lines[0] != next || set.Rows.Bytes() > 32<<20 {
				t.Fatalf("batch %d: %v", batches, err)
			}
			if next, batches = next+set.Rows.Len(), batches+1; batches == 2 {
				break
			}
		}
	}
}

func TestShortBatchesAddUpToTheFile(t *testing.T) {
	table, sparse := "id,a,y\n", ""
	for i := range 23 {
		table += fmt.Sprintf("r%d,%s,%d\n", i, []string{"1.5", "", "", "", "7"}[i%5], i)
		sparse += fmt.Sprintf("%d %d:1 %d:2\n", i, i, 2*i+1)
	}
	for content, opts := range map[string]options{table: {IDs: []string{"id"}, Missing: data.MissingDrop}, sparse: {}, "a,y\n1,2\n3,4\n5,6\n": {}} {
		describe := func(batchRows int) (rows []string) {
			for set, err := range file.Batches(t.Context(), "-", file.Options{ReadOptions: opts, Stdin: strings.NewReader(content), BatchRows: batchRows}) {
				if err != nil || batchRows > 0 && set.Rows.Len()+len(set.Dropped) > batchRows {
					t.Fatalf("%+v: %v", set, err)
				}
				for i, row := range set.FileRows() {
					if set.IDs != nil {
						rows = append(rows, set.IDs[0].Cells[i])
					}
					if row >= 0 {
						rows = append(rows, fmt.Sprint(dense(set.Rows, row), set.Target.Label(row), set.Lines[row]))
					}
				}
			}
			return rows
		}
		if got, want := describe(2), describe(0); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// The pieces of a LIBSVM file are each stored in the way that suits them, and the whole in one of those.
func TestPiecesOfDifferentKindsJoin(t *testing.T) {
	type run struct {
		rows, first, step, entries int
		unit                       float64
	}
	full, fractions, shifted, thin := run{1500, 1, 1, 40, 1}, run{1500, 1, 1, 40, 0.5}, run{1500, 0, 2, 25, 1}, run{9000, 7, 900, 4, 1}
	for _, runs := range [][]run{{full}, {full, fractions}, {shifted, full}, {full, thin}, {fractions, {9000, 1, 1 << 20, 3, 1}}, {full, {400, 1, 1, 0, 1}}} {
		var text strings.Builder
		var want []map[uint64]float64
		for _, r := range runs {
			for i := range r.rows {
				row := map[uint64]float64{}
				text.WriteString("\n1")
				for k := range r.entries {
					index, v := uint64(r.first+k*r.step+i%50*(r.step/900)), r.unit*float64((i+31*k)%256)
					if fmt.Fprintf(&text, " %d:%v", index, v); v != 0 {
						row[index] = v
					}
				}
				want = append(want, row)
			}
		}
		set, err := read(t, text.String(), options{})
		if err != nil || set.Rows.Len() != len(want) {
			t.Fatalf("%v: %v", runs, err)
		}
		for i := range want {
			got, row := map[uint64]float64{}, set.Rows.Row(i)
			for k, v := range row.Value {
				if v != 0 {
					got[dataset.RowsOf(set.Rows).Layout().Indices[row.Column(k)]] = v
				}
			}
			if !maps.Equal(got, want[i]) {
				t.Fatalf("%v, row %d: got %v, want %v", runs, i, got, want[i])
			}
		}
	}
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("reads lines of the greatest length")
	}
	var categories strings.Builder
	for i := range 10001 {
		fmt.Fprintf(&categories, "k%d,1\nk%[1]d,2\nk%[1]d,3\n", i)
	}
	endless := func(start, text string) io.Reader {
		return io.MultiReader(strings.NewReader(start), &repeating{text: strings.Repeat(text, 1<<14)})
	}
	for _, c := range []struct {
		in   io.Reader
		want string
	}{
		{endless("", "1"), "longer than the limit"},
		{endless(strings.Repeat("1,u\n", 70000)+`2,"`, "u\n"), "line 70001: a line is longer"},
		{endless("a,y\n", "1"), "line 2: a line is longer"},
		{endless("", "1,2\n"), "over the budget"},
		{strings.NewReader(strings.Repeat("1,", 1<<20) + "1\n"), "limit of 1048576 columns"},
		{strings.NewReader("c,y\n" + categories.String()), "limit of 10000"},
	} {
		_, err := file.Read(resource.With(t.Context(), resource.Options{Memory: 10 << 20}), "-", file.Options{Stdin: c.in})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestCancellingEndsABlockedRead(t *testing.T) {
	for _, start := range []string{"", strings.Repeat("1,2\n", 100000), fixture(t, "f8.npy")[:130], "PAR1\x15" + strings.Repeat("\x00", 999)} {
		silent, w := io.Pipe()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := file.Read(ctx, "-", file.Options{Stdin: io.MultiReader(strings.NewReader(start), silent)})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
		w.Close()
	}
}

// checkReading holds any content to the readers' contract: an error, or a consistent set of finite
// numbers, which a schema fitted to it can store, and read again to the same rows.
func checkReading(t *testing.T, content []byte, choices uint8) {
	opts := options{Missing: data.Missing(choices%4 + choices>>6&1), NoTarget: choices&4 != 0, Header: data.Header(choices >> 3 % 3)}
	if choices&128 != 0 {
		opts.IDs, opts.Weights = []string{"1"}, "2"
	}
	set, err := read(t, string(content), opts)
	if err != nil {
		return
	}
	n := set.Rows.Len()
	if n == 0 || len(set.Lines) != n || set.Target.Len() != 0 && set.Target.Len() != n || set.Weights != nil && len(set.Weights) != n ||
		set.IDs != nil && len(set.IDs[0].Cells) != n+len(set.Dropped) {
		t.Fatalf("inconsistent lengths: %+v", set)
	}
	encoded, _ := dataset.RowsOf(set.Rows).AppendBinary(nil)
	if _, err := dataset.DecodeRows[data.Rows](encoded); err != nil {
		t.Fatalf("the rows break their invariants: %v", err)
	}
	if schema, _, err := data.Fit(set.Rows, set.Weights, data.ScaleNone); err == nil {
		opts.Schema = schema
		if again, err := read(t, string(content), opts); err == nil {
			_, _ = schema.Apply(again.Rows)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, content := range cleanForms(f) {
		if len(content) < 500 {
			f.Add([]byte(content), uint8(0))
		}
	}
	f.Add([]byte("a,c,w,y\n1,p,1,0\nNA,q,2,1\n4,,1,\n"), uint8(3))
	f.Fuzz(checkReading)
}

func FuzzLIBSVM(f *testing.F) {
	f.Add([]byte("+1 qid:1 0:1 7:.5e1 70000:255 # c\n-1 1:0x10 4294967297:-2\n1 2:3 4:5 6:7 8:9 10:11 12:13\n"), uint8(0))
	f.Fuzz(checkReading)
}

func FuzzNPY(f *testing.F) {
	for _, name := range []string{"f2", "big", "fortran", "labels", "nan"} {
		f.Add([]byte(fixture(f, name+".npy")), uint8(3))
	}
	f.Fuzz(checkReading)
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"embedding", "types", "nulls", "ragged"} {
		f.Add([]byte(fixture(f, name+".parquet")), uint8(3))
	}
	f.Fuzz(checkReading)
}

func BenchmarkRead(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	integer := func() string { return strconv.Itoa(1 + rng.IntN(255)) }
	short := func() string { return strconv.FormatFloat(rng.NormFloat64(), 'f', 6, 64) }
	full := func() string { return fmt.Sprint(rng.NormFloat64()) }
	for _, c := range []struct {
		name  string
		value func() string
	}{{"integers", integer}, {"6-digits", short}, {"17-digits", full}} {
		var table, sparse strings.Builder
		for range 500 {
			sparse.WriteString("1")
			for j := range 100 {
				table.WriteString(c.value() + ",")
				fmt.Fprintf(&sparse, " %d:%s", j+1, c.value())
			}
			table.WriteString("1\n")
			sparse.WriteString("\n")
		}
		for _, f := range [][2]string{{"csv", table.String()}, {"libsvm", sparse.String()}} {
			content := strings.Repeat(f[1], 50e6/len(f[1]))
			b.Run(f[0]+"/"+c.name, func(b *testing.B) {
				b.SetBytes(int64(len(content)))
				for b.Loop() {
					if _, err := read(b, content, options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
