package file_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/resource"
)

func schemaOf(t *testing.T, content string, opts options) *data.Schema {
	t.Helper()
	set, _ := noted(t, content, opts)
	schema, _, err := data.Fit(set.Rows, set.Weights, data.ScaleNone)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func noted(t *testing.T, content string, opts options) (set *data.Set, notes []string) {
	t.Helper()
	ctx := resource.With(t.Context(), resource.Options{Note: func(note string) { notes = append(notes, note) }})
	set, err := file.Read(ctx, "-", file.Options{ReadOptions: opts, Stdin: strings.NewReader(content)})
	if err != nil {
		t.Fatal(err)
	}
	return set, notes
}

// table returns a header and n rows.
func table(header string, n int, row func(i int) string) string {
	var b strings.Builder
	b.WriteString(header + "\n")
	for i := range n {
		b.WriteString(row(i) + "\n")
	}
	return b.String()
}

func names(x *data.Rows) string {
	var all []string
	for _, c := range dataset.RowsOf(x).Layout().Columns {
		all = append(all, c.Name)
	}
	return strings.Join(slices.Compact(all), " ")
}

func TestOtherSpellings(t *testing.T) {
	words, bits := schemaOf(t, "f,y\nTrue,1\nFalse,0\n", options{}), schemaOf(t, "f,g,y\n1,5,1\n0,0,0\n", options{})
	homes := schemaOf(t, "h,y\nowner,1\nrent,0\nab,0\nAB,1\n", options{})
	checkForms(t, []form{
		{"booleans", "f\nTRUE\nno\n1.0\nF\n", options{Schema: words}, "f=False f=True | 0 1 | 1 0 | 0 1 | 1 0"},
		{"booleans for 0 and 1", "f,g\nTRUE,1\nfalse,1\n", options{Schema: bits}, "f g | 1 1 | 0 1"},
		{"a boolean for a quantity", "f,g\n1,TRUE\n", options{Schema: bits}, "error: not a finite number"},
		{"booleans in training", "f,y\nTrue,1\nFALSE,0\nTRUE,1\n", options{}, "f=FALSE f=True | 0 1 > 1 | 1 0 > 0 | 0 1 > 1"},
		{"letter case", "h\nOwner\nAB\nAb\n", options{Schema: homes}, "h=AB h=ab h=owner h=rent h= | 0 0 1 0 0 | 1 0 0 0 0 | 0 0 0 0 1"},
		{"a categorical target", "a;y\n1,5;1,10\n2;1,1\n", options{Categorical: []string{"y"}}, "a | 1.5 > 1,10 | 2 > 1,1"},
		{"no-break spaces", "a;y\n3\u00a0700;1\n12\u202f000;0\n5;1\n", options{}, "a | 3700 > 1 | 12000 > 0 | 5 > 1"},
		{"tabs after a time", "Mon 12:30\t1\t2\nMon 12:31\t3\t4\n", options{Ignore: []string{"1"}}, "2 | 1 > 2 | 3 > 4"},
		{"tabs after a time, text", "t\tc\ty\n12:30\tp\tu\n12:31\tq\tv\n", options{Ignore: []string{"t"}}, "c=p c=q | 1 0 > u | 0 1 > v"},
		{"Windows-1252", "a,y\n1,u\n2,gro\xdf\n", options{}, `error: line 3 is not text in UTF-8, at "2,gro\xdf" [Encoding]`},
	})
	for encoding, want := range map[string]string{"cp1252": "Größe | 1 > groß", "klingon": "error: not known"} {
		set, err := file.Read(t.Context(), "-", file.Options{Encoding: encoding, Stdin: strings.NewReader("Gr\xf6\xdfe,y\n1,gro\xdf\n")})
		form{name: encoding, want: want}.check(t, show(nil, set, err))
	}
}

func TestIDsAreLeftOutUnlessNamed(t *testing.T) {
	content := table("n,year,CustomerId,note,a,y", 30, func(i int) string {
		return fmt.Sprintf("%d,%d,%d,%s,%d,%d", 500+i, 1990+i, i*i, strings.Repeat("x", i), i%4, i%2)
	})
	for want, opts := range map[string]options{
		"year a":              {},
		"n year note a":       {Keep: []string{"N", "note", "other"}, Missing: data.MissingDrop},
		"n year CustomerId a": {KeepAll: true},
		"year CustomerId":     {Keep: []string{"2:3"}, Only: true},
		"n":                   {Ignore: []string{"year", "CustomerId", "a"}},
	} {
		if set, _ := noted(t, content, opts); names(set.Rows) != want {
			t.Errorf("%+v: got %s, want %s", opts, names(set.Rows), want)
		}
	}
}

func TestLikeNotesAndFaultsAreSummedUp(t *testing.T) {
	_, notes := noted(t, "a,b,c,y\nown,p,u,x\nOwn,q,v,X\n", options{})
	want := []string{
		`columns "a" (2 categories), "b" (2 categories), "c" (2 categories) hold text, which gives one feature for each category`,
		`columns "a" ("Own", "own"), "y" ("X", "x") have values that differ only in letter case, and that count as different`,
	}
	if !slices.Equal(notes, want) {
		t.Errorf("got %q", notes)
	}
	good := strings.Repeat("1,2,3,4,0\n", 40000)
	_, err := read(t, "a,b,c,d,y\n,2,3,4,0\n"+good+"1,x,NA,4,0\n,z,3,inf,0\n", options{})
	if got := fmt.Sprint(err); got != `standard input: line 2, column "a": the value is missing (""); likewise in column "c" (line 40003: "NA")`+"\n"+
		`line 40003, column "b": "x" is not a finite number; likewise in column "d" (line 40004: "inf")` {
		t.Errorf("got %s", got)
	}
}

func TestEmptyRowsKeepTheirPlaceInPrediction(t *testing.T) {
	two, one := schemaOf(t, "a,b,y\n1,2,0\n3,4,1\n", options{}), schemaOf(t, "a,y\n1,0\n3,1\n", options{})
	for _, c := range []struct {
		content string
		opts    options
		want    string
	}{
		{"a,b\n,\n1,2\n\n,\n3,4\n,\n,\n", options{Schema: two}, "2 [0 2]"},
		{"a,b\n1,2\n,\n3,4\n", options{Schema: two, Missing: data.MissingMean}, "3 []"},
		{"a\n1\n\n\"\"\n3\n\n", options{Schema: one, Missing: data.MissingDrop}, "2 [1 2]"},
		{"a,b\n1,2\n" + strings.Repeat(",\n", 200000) + "3,4\n", options{Schema: two, Missing: data.MissingMean}, "200002 []"},
	} {
		if set, _ := noted(t, c.content, c.opts); fmt.Sprint(set.Rows.Len(), set.Dropped) != c.want {
			t.Errorf("%.40q: %d rows, dropped %v", c.content, set.Rows.Len(), set.Dropped)
		}
	}
}

// The sparse rows must be those that dense storage gives for the same cells.
func TestManyCategoriesAreSparse(t *testing.T) {
	content := table("a,town,b,y", 1800, func(i int) string {
		if i == 7 {
			return ",,5,1"
		}
		return fmt.Sprintf("%d,k%03d,%d,1", i%3, i%600, 5+2*(i%2))
	})
	set, _ := noted(t, content, options{Missing: data.MissingMean})
	schema, scaled, err := data.Fit(set.Rows, nil, data.ScaleMinMax)
	if err != nil || !set.Rows.IsSparse() || !scaled.IsSparse() || dataset.RowsOf(scaled).Entries() > 3*1800+600 || scaled.Bytes() > dataset.FitBytes(set.Rows, data.ScaleMinMax) {
		t.Fatalf("%d entries: %v", dataset.RowsOf(scaled).Entries(), err)
	}
	if filled := dense(scaled, 7); fmt.Sprintf("%.6f", filled[:2]) != fmt.Sprintf("%.6f", []float64{0.5, 3.0 / 1799}) {
		t.Errorf("the missing cells are %v", filled[:2])
	}
	fresh, _ := noted(t, "b,town,a\n0,k002,2\n7,new,0\n", options{Schema: schema})
	x, err := schema.Apply(fresh.Rows)
	if got := fmt.Sprint(x.Row(0), x.Row(1), err); got != "{[0 3 601] [1 1 -2.5]} {[601 602] [1 1]} <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestBatchesAreHeldUntilAskedFor(t *testing.T) {
	const rows = 50000 // of 850 bytes in memory, so that there are three batches
	content := strings.Repeat(strings.Repeat("7,", 100)+"1\n", rows)
	for after, want := range map[int]int{1: 3, 30000: 3, rows + 1: 1} {
		sets, next := 0, 1
		opts := file.Options{Stdin: strings.NewReader(content)}
		told := 0
		opts.StreamIf = func(n int, _ int64, y data.Target, _ []float64) bool {
			told += y.Len()
			return n >= after && told == n
		}
		for set, err := range file.Batches(t.Context(), "-", opts) {
			if err != nil || set.Lines[0] != next || set.Whole != (want == 1) {
				t.Fatalf("after %d: %v", after, err)
			}
			sets, next = sets+1, next+set.Rows.Len()
		}
		if sets != want || next != rows+1 {
			t.Errorf("after %d: %d sets of %d rows", after, sets, next-1)
		}
	}
}

func TestParquetColumnsOfAnyType(t *testing.T) {
	for name, want := range map[string]string{
		"nested m s v raw":    `[{m [{"k":1,"l":2} {}]} {s [{"p":1.5,"q":"x"} {"p":2.5,"q":"z"}]} {v [[1,2] [3,4]]} {raw [ff01 ]}]`,
		"times day clock utc": "[{day [1969-12-31]} {clock [09:05:00.25]} {utc [2024-03-01 08:00:00+00:00]}]",
		"int96 when":          "[{when [2024-03-01 09:00:00]}]",
		"range n":             "[{n [7 9]}]",
		"pandas 4":            "[{__index_level_0__ [30 10 7]}]",
	} {
		words := strings.Fields(name)
		if set, _ := noted(t, fixture(t, words[0]+".parquet"), options{IDs: words[1:], NoTarget: true}); fmt.Sprint(set.IDs) != want {
			t.Errorf("%s: got %v", name, set.IDs)
		}
	}
	deltas := "a"
	for i := range 300 {
		deltas += fmt.Sprint(" | ", float64((2000000000-i)*(1-i%2*2)), " > ", i%2)
	}
	nested := fixture(t, "nested.parquet")
	checkForms(t, []form{
		{"all unreadable columns", nested, options{}, `error: columns "m", "raw" hold neither`},
		{"numbered as one", nested, options{Ignore: []string{"1", "3", "4"}}, "s.p s.q=x s.q=z | 1.5 1 0 > 0 | 2.5 0 1 > 1"},
		{"named as one", nested, options{Ignore: []string{"m", "s", "raw"}}, "v[0] v[1] | 1 2 > 0 | 3 4 > 1"},
		{"33-bit deltas", fixture(t, "deltas.parquet"), options{}, deltas},
	})
}

func TestDamageInsideCompression(t *testing.T) {
	page, refused := fixture(t, "lz4.parquet"), 0
	for at := 4; at < 120; at++ {
		if _, err := read(t, page[:at]+string([]byte{^page[at]})+page[at+1:], options{}); strings.Contains(fmt.Sprint(err), "LZ4") {
			refused++
		}
	}
	if _, err := read(t, page, options{}); err != nil || refused == 0 {
		t.Errorf("%d damaged pages were refused; the sound file gives %v", refused, err)
	}
	array := strings.Replace(fixture(t, "f8.npy")[:128], "(2, 3), }   ", "(9000, 9), }", 1) + strings.Repeat("\x00", 8*9*9000)
	zw, _ := zstd.NewWriter(nil)
	for checksum, packed := range map[int]string{8: gzipped(array), 4: string(zw.EncodeAll([]byte(array), nil))} {
		at := len(packed) - checksum
		_, sound := read(t, packed, options{})
		_, err := read(t, packed[:at]+string([]byte{^packed[at]})+packed[at+1:], options{})
		if sound != nil || !strings.Contains(fmt.Sprint(err), "damaged") {
			t.Errorf("got %v, and without damage %v", err, sound)
		}
	}
}

func TestAddressesAndCodesAreText(t *testing.T) {
	set, _ := noted(t, table("address,ticket,x,y", 100, func(i int) string {
		ticket := fmt.Sprint(340000 + 37*i)
		if i%4 == 1 {
			ticket = "PC " + ticket
		}
		return fmt.Sprintf("%d %c Street,%s,%d.5,1", 3*i, 'A'+i%20, ticket, i%7)
	}), options{})
	if got := names(set.Rows); got != "x" {
		t.Errorf("the features are %s", got)
	}
	for name, cell := range map[string]func(i int) string{
		"amounts":    func(i int) string { return fmt.Sprint(i, []string{" kg", "g", " lb"}[i%3]) },
		"stray code": func(i int) string { return strings.Repeat("x", i/97) + fmt.Sprint(3*i) },
	} {
		content := table("w,y", 100, func(i int) string { return cell(i) + ",1" })
		if _, err := file.Read(t.Context(), "-", file.Options{Stdin: strings.NewReader(content)}); err == nil || !strings.Contains(err.Error(), "not a finite number") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
