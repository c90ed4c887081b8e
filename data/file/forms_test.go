package file_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

type options = data.ReadOptions

func read(t testing.TB, content string, opts options) (*data.Set, error) {
	return file.Read(t.Context(), "-", file.Options{ReadOptions: opts, Stdin: strings.NewReader(content)})
}

func dense(x *data.Rows, i int) []float64 {
	out, row := make([]float64, x.Columns()), x.Row(i)
	for k, v := range row.Value {
		out[row.Column(k)] = v + 0 // Adding zero drops the sign of −0.
	}
	return out
}

// show writes a set as "columns | row label | row label", or else the error.
// Missing cells are filled by a schema, which may be nil.
func show(schema *data.Schema, set *data.Set, err error) string {
	if e, ok := errors.AsType[*data.InputError](err); ok {
		return fmt.Sprint("error: ", err, " ", e.Options)
	} else if err != nil {
		return "error: " + err.Error()
	}
	var names []string
	x := set.Rows
	if dataset.RowsOf(x).HasMissing() {
		if schema == nil {
			schema, _, _ = data.Fit(x, set.Weights, data.ScaleNone)
		}
		x, _ = schema.Apply(x)
	}
	for _, c := range dataset.RowsOf(set.Rows).Layout().Columns {
		if names = append(names, c.Name); c.Kind == dataset.Indicator {
			names[len(names)-1] += "=" + c.Category
		}
	}
	for _, index := range dataset.RowsOf(set.Rows).Layout().Indices {
		names = append(names, fmt.Sprint(index))
	}
	out := strings.Join(names, " ")
	for i := range set.Rows.Len() {
		out += " | " + strings.Trim(fmt.Sprint(dense(x, i)), "[]")
		if set.Target.Len() > 0 {
			out += " > " + set.Target.Label(i)
		}
		if set.Weights != nil {
			out += fmt.Sprint(" × ", set.Weights[i])
		}
	}
	return out
}

type form struct {
	name, content string
	opts          options
	want          string // all that show gives, or after "error: " a part of the message
}

func (f form) check(t *testing.T, got string) {
	t.Helper()
	part, isError := strings.CutPrefix(f.want, "error: ")
	if got != f.want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("%s:\n got %.300s\nwant %s", f.name, got, f.want)
	}
}

func checkForms(t *testing.T, forms []form) {
	t.Helper()
	for _, f := range forms {
		set, err := read(t, f.content, f.opts)
		f.check(t, show(f.opts.Schema, set, err))
	}
}

func fixture(t testing.TB, name string) string {
	b, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func inUTF16(text string, bigEndian bool) string {
	var b []byte
	for _, c := range utf16.Encode([]rune(text)) {
		if bigEndian {
			c = c<<8 | c>>8
		}
		b = append(b, byte(c), byte(c>>8))
	}
	return string(b)
}

const (
	clean      = "a,b,y\n1.5,2,u\n-3,4.25,v\n5,6,u\n"
	cleanRows  = " | 1.5 2 > u | -3 4.25 > v | 5 6 > u"
	cleanTable = "a b" + cleanRows
)

func cleanForms(t testing.TB) map[string]string {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	zw, _ := zstd.NewWriter(nil)
	return map[string]string{
		"clean":                 clean,
		"no final newline":      strings.TrimSpace(clean),
		"semicolons":            swap(",", ";"),
		"tabs":                  swap(",", "\t"),
		"pipes":                 swap(",", "|"),
		"aligned with spaces":   swap(",", "   ", "\n", " \n "),
		"decimal commas":        swap(",", ";", ".", ","),
		"tabs, decimal commas":  swap(",", "\t", ".", ","),
		"quoted decimal commas": "a,b,y\n\"1,5\",2,u\n-3,\"4,25\",v\n5,6,u\n",
		"all quoted":            `"` + strings.TrimSuffix(swap(",", `","`, "\n", "\"\n\""), `"`),
		"stray spaces":          swap(",", " , ", "\n", " \n"),
		"space before quote":    "a, \"b\", \"y\"\n1.5, 2, \"u\"\n-3, 4.25, \"v\"\n5, 6, \"u\"\n",
		"other spellings":       "a,b,y\n15e-1,+2,u\n−3,4.250,v\n5.,.6E1,u\n",
		"CRLF":                  swap("\n", "\r\n"),
		"CR":                    swap("\n", "\r"),
		"byte-order mark":       "\ufeff" + clean,
		"UTF-16 little":         inUTF16("\ufeff"+swap(",", "\t", "\n", "\r\n"), false),
		"UTF-16 big":            inUTF16("\ufeff"+clean, true),
		"title":                 "Results\n" + clean,
		"title with comma":      "Results, spring 2024\n\n" + clean,
		"padded titles":         "Results,,\nExported 2024-01-31,,\n,,\n" + clean,
		"title as wide":         "Results, north, spring\n\n" + clean,
		"Excel's sep line":      "sep=;\n" + swap(",", ";"),
		"comments":              "# made by hand\n" + swap("u\n-", "u\n# checked\n-"),
		"NumPy savetxt":         "# " + clean,
		"NumPy savetxt, spaces": "# " + swap(",", " "),
		"blank rows":            "\n" + swap("\n", "\n\n"),
		"rows of delimiters":    swap("\n", "\n,,\n"),
		"rows of empty quotes":  swap("\n", "\n\"\",\"\",\"\"\n"),
		"trailing delimiter":    swap("\n", ",\n"),
		"trailing in rows only": swap("u\n", "u,\n", "v\n", "v,\n"),
		"trailing in header":    swap("y\n", "y,\n"),
		"empty first column":    "," + strings.TrimSuffix(swap("\n", "\n,"), ","),
		"pandas index":          ",a,b,y\n0,1.5,2,u\n1,-3,4.25,v\n2,5,6,u\n",
		"pandas index, resaved": ",Unnamed: 0,a,b,y\n0,0,1.5,2,u\n1,1,-3,4.25,v\n2,2,5,6,u\n",
		"R write.csv":           "\"\",\"a\",\"b\",\"y\"\n\"x\",1.5,2,\"u\"\n\"z\",-3,4.25,\"v\"\n\"w\",5,6,\"u\"\n",
		"R write.table":         "\"a\" \"b\" \"y\"\n\"1\" 1.5 2 \"u\"\n\"2\" -3 4.25 \"v\"\n\"3\" 5 6 \"u\"\n",
		"gzip":                  gzipped(clean),
		"gzip in two members":   gzipped(clean[:9]) + gzipped(clean[9:]),
		"bzip2":                 fixture(t, "table.csv.bz2"),
		"zstd":                  string(zw.EncodeAll([]byte(clean), nil)),
		"Parquet from pandas":   fixture(t, "pandas.parquet"),
		"Parquet, gzip around":  gzipped(fixture(t, "pandas.parquet")),
	}
}

func TestFormsOfOneTable(t *testing.T) {
	trained, err := read(t, clean, options{})
	if err != nil {
		t.Fatal(err)
	}
	schema, _, err := data.Fit(trained.Rows, nil, data.ScaleNone)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range cleanForms(t) {
		checkForms(t, []form{
			{name, content, options{}, cleanTable},
			{name + ", for a model", content, options{Schema: schema}, cleanTable},
		})
	}
}

func TestHeaders(t *testing.T) {
	checkForms(t, []form{
		{"none", clean[6:], options{}, "1 2" + cleanRows},
		{"none, title", "Results\n" + clean[6:], options{}, "1 2" + cleanRows},
		{"none, decimal commas", "1,5;2,5;1\n3,5;4,5;0\n", options{}, "1 2 | 1.5 2.5 > 1 | 3.5 4.5 > 0"},
		{"none, two integers", "0,1\n2,3\n", options{}, "1 | 0 > 1 | 2 > 3"},
		{"none, all text", "p,u\nq,v\np,v\n", options{}, "1=p 1=q | 1 0 > u | 0 1 > v | 1 0 > v"},
		{"all text", "a,y\np,u\nq,v\n", options{}, "a=p a=q | 1 0 > u | 0 1 > v"},
		{"pandas numbers", "0,1,2\n.5,1,0\n2,3,1\n", options{}, "0 1 | 0.5 1 > 0 | 2 3 > 1"},
		{"pandas numbers, index", ",0,1\n0,5,1\n1,6,0\n", options{}, "0 | 5 > 1 | 6 > 0"},
		{"pandas numbers, named target", "0,1,y\n5,1,0\n2,3,1\n", options{}, "0 1 | 5 1 > 0 | 2 3 > 1"},
		{"years", "2019,2020,y\n5,1,0\n2,3,1\n", options{}, "2019 2020 | 5 1 > 0 | 2 3 > 1"},
		{"counting integers", "0,1,2\n5,1,0\n", options{}, "error: may be names or data [Header]"},
		{"counting integers, settled", "0,1,2\n5,1,0\n", options{Header: data.HeaderAbsent}, "1 2 | 0 1 > 2 | 5 1 > 0"},
		{"a word in the first row", "1.5,oops,0\n2,3,1\n", options{}, "error: line 1"},
		{"numbers as names", "400.5,410,y\n1,2,3\n", options{Header: data.HeaderPresent}, "400.5 410 | 1 2 > 3"},
		{"short first row", "1,2\n3,4,5,6\n7,8,9,0\n", options{}, "error: line 1 has 2 fields"},
		{"one column, decimal commas", "x\n1,5\n2,25\n", options{NoTarget: true}, "x | 1.5 | 2.25"},
		{"one column", "x\n1\n2\n", options{}, "error: no column is left"},
		{"twice", "a,a,y\n1,2,3\n", options{}, "error: two columns are named \"a\""},
		{"twice, settled", "a,a,y\n1,2,3\n", options{Ignore: []string{"2"}}, "a | 1 > 3"},
		{"only", "a,b,y\n", options{}, "error: no rows"},
		{"empty", "", options{}, "error: no rows"},
	})
}

func TestCells(t *testing.T) {
	gaps := "a,c,y\n1,p,0\nNA,q,1\n4,,1\n7,p,\n"
	unique, amounts := "id,a,y\n", "a,y\n"
	for i := range 30 {
		amounts += fmt.Sprintf("1,%d.5 kg\n", i%12)
		unique += fmt.Sprintf("k%d,1,0\n", i)
	}
	checkForms(t, []form{
		{"two integers and a gap are not one decimal", "1,1\n2,\n3,0\n", options{Missing: data.MissingDrop}, "1 | 1 > 1 | 3 > 0"},
		{"accents written in two ways", "c,y\nS\u00fcd,1\nSu\u0308d,2\n", options{}, "c=Süd | 1 > 1 | 1 > 2"},
		{"quotes", "a,y\n1,\"x, \"\"y\"\"\nz\"\n2,5\" nail\n", options{}, "a | 1 > x, \"y\"\nz | 2 > 5\" nail"},
		{"open quote", "a,y\n1,u\n2,\"v\n3,u\n", options{}, "error: line 3: a quote is not closed"},
		{"semicolons inside text", "a,c,y\n1,p;q,0\n2,p;r,1\n", options{}, "a c=p;q c=p;r | 1 1 0 > 0 | 2 0 1 > 1"},
		{"times are no indices", "a,c,y\n1,Mon 12:30,0\n2,Mon 12:30,1\n", options{}, "a c=Mon 12:30 | 1 1 > 0 | 2 1 > 1"},
		{"thousands", "a,y\n\"1,234.5\",0\n\"2,000\",1\n", options{}, "a | 1234.5 > 0 | 2000 > 1"},
		{"thousands, German", "a;y\n1.234,5;0,5\n2.000;1\n", options{}, "a | 1234.5 > 0.5 | 2000 > 1"},
		{"thousands, French", "a;y\n1\u202f234,5;0\n", options{}, "a | 1234.5 > 0"},
		{"point or thousands", "a;y\n1.234;0\n", options{}, "error: \"1.234\" on line 2 may have a decimal mark or a thousands separator [Decimal]"},
		{"comma or thousands", "a,y\n\"1,234\",0\n", options{}, "error: [Decimal]"},
		{"settled as a mark", "a;y\n1.234;0\n", options{Decimal: '.'}, "a | 1.234 > 0"},
		{"settled as thousands", "a;y\n1.234;0\n", options{Decimal: ','}, "a | 1234 > 0"},
		{"both marks", "a;b;y\n1,5;2.5;0\n", options{}, "error: has a decimal point but"},
		{"the other mark", "a;y\n1.5;0\n", options{Decimal: ','}, "error: line 2, column \"a\": \"1.5\" is not"},
		{"stray word", "a,y\n1,0\n2,1\noops,0\n", options{}, "error: line 4, column \"a\": \"oops\" is not a finite number"},
		{"stray word in target", "a,y\n1,0.5\n2,1.5\n3,oops\n", options{}, "error: line 4, column \"y\""},
		{"one frequent word", "a,y\n1,0\nlow,1\nlow,0\n2,0\nlow,1\n", options{}, "error: [Categorical Ignore]"},
		{"infinity", "a,y\n1,0\ninf,1\n", options{}, "error: line 3"},
		{"overflow", "a,y\n1,0\n1e999,1\n", options{}, "error: line 3"},
		{"categorical", "a,y\n01,0\n1,1\nNA,0\n", options{Categorical: []string{"A"}}, "a=01 a=1 a=NA | 1 0 0 > 0 | 0 1 0 > 1 | 0 0 1 > 0"},
		{"unique text", unique, options{}, "a" + strings.Repeat(" | 1 > 0", 30)},
		{"amounts with a unit", amounts, options{}, "error: line 2, column \"y\": \"0.5 kg\" is not a finite number"},
		{"long row", clean + "1,2,u,3\n", options{}, "error: line 5 has 4 fields"},
		{"short row", clean + "1,u\n", options{}, "error: line 5 has 2 fields"},
		{"line after a quoted break", "a,y\n1,\"u\nv\"\n2,u\nx,u\n", options{}, "error: line 5"},
		{"missing", gaps, options{}, "error: line 3, column \"a\": the value is missing"},
		{"missing, drop", gaps, options{Missing: data.MissingDrop}, "a c=p c=q | 1 1 0 > 0"},
		{"missing, mean", gaps, options{Missing: data.MissingMean}, "a c=p c=q | 1 1 0 > 0 | 2.5 0 1 > 1 | 4 0.5 0.5 > 1"},
		{"weighted mean", "a,w,y\n1,3,0\n5,1,0\n99,0,0\n,1,1\n", options{Missing: data.MissingMean, Weights: "w"}, "a | 1 > 0 × 3 | 5 > 0 × 1 | 99 > 0 × 0 | 2 > 1 × 1"},
		{"nothing to average", "a,b,y\n,1,0\n", options{Missing: data.MissingMean}, "error: column \"a\" has no value"},
		{"negative weight", "a,w,y\n1,-1,0\n", options{Weights: "w"}, "error: line 2, column \"w\": the weight \"-1\" is negative"},
		{"target by number", clean, options{Target: "1", Ignore: []string{" Y"}}, "b | 2 > 1.5 | 4.25 > -3 | 6 > 5"},
		{"weights last", "a,y,w\n1,u,2\n", options{Weights: "w"}, "a | 1 > u × 2"},
		{"no target", "a,b\n1,2\n", options{Target: "none"}, "a b | 1 2"},
		{"unknown column", clean, options{Target: "z"}, "error: \"z\" is not a column"},
		{"two roles", clean, options{Target: "a", Weights: "a"}, "error: two uses: choose one [Weights Target]"},
	})
}

func TestReadingForAModel(t *testing.T) {
	const table = "y,Net Size,note,c\n0,1,k,p\n1,3,l,q\n"
	named := schemaOf(t, table, options{Target: "y", Ignore: []string{"note"}})
	imputing := schemaOf(t, table, options{Target: "y", Ignore: []string{"note"}, Missing: data.MissingMean})
	headerless := schemaOf(t, "0,1.5,2\n1,3,4\n", options{Target: "1"})
	const columns = "Net Size c=p c=q"
	checkForms(t, []form{
		{"reordered and respelled", "C,extra, net  size\nq,x,7\n", options{Schema: named}, columns + " | 7 0 1"},
		{"target partly there", "c,Net Size,y\nq,7,\np,8,1\n", options{Schema: named}, columns + " | 7 0 1 >  | 8 1 0 > 1"},
		{"unseen category", "c,Net Size\n9,7\n", options{Schema: named}, columns + " c= | 7 0 0 1"},
		{"column missing", "c,y\nq,1\n", options{Schema: named}, "error: column \"Net Size\" is missing"},
		{"no header, features", "7,q\n", options{Schema: named}, columns + " | 7 0 1"},
		{"no header, no target", "7,m,q\n", options{Schema: named}, columns + " | 7 0 1"},
		{"no header, all", "1,7,m,q\n", options{Schema: named}, columns + " | 7 0 1 > 1"},
		{"no header, too many", "1,7,3,4,5\n", options{Schema: named}, "error: by position"},
		{"gap", "c,Net Size\nq,\n", options{Schema: named}, "error: [Missing]"},
		{"gap, training means", "c,Net Size\nq,\n,9\n", options{Schema: imputing}, columns + " | 2 0 1 | 9 0.5 0.5"},
		{"trained without header", "u,v\n7,8\n", options{Schema: headerless}, "2 3 | 7 8"},
		{"NPY", fixture(t, "f4.npy"), options{Schema: headerless}, "2 3 | -2 3 > 1 | 5 -6 > 4"},
	})

	set, notes := noted(t, ",c,Net Size\nr1,z,1\nr2,p,\nr3,q,2\n", options{Schema: named, IDs: []string{"1", "c"}, Missing: data.MissingDrop})
	if got := fmt.Sprint(set.IDs, set.Dropped, set.Lines); got != "[{1 [r1 r2 r3]} {c [z p q]}] [1] [2 4]" || len(notes) != 1 || !strings.Contains(notes[0], `"z"`) {
		t.Errorf("got %s and notes %q", got, notes)
	}
}

func TestLIBSVMForms(t *testing.T) {
	const want = "1 3 | 0.5 2 > +1 | 0 0 > -1 | 16 -1 > +1"
	for name, content := range map[string]string{
		"clean":     "+1 1:0.5 3:2\n-1\n+1 1:16 3:-1\n",
		"blanks":    "\n  +1\t1:0.5   3:2 \n\n-1 \n+1 1: 16 3:-1",
		"CRLF":      "\ufeff+1 1:0.5 3:2\r\n-1\r\n+1 1:16 3:-1\r\n",
		"comments":  "# a: b\n+1 1:0.5 3:2 # c:d\n-1 # e\n+1 1:16 3:-1#f\n",
		"remark":    "+1 1:0.5 3:2 checked twice\n-1\n+1 1:16 3:-1\n",
		"qid":       "+1 qid:7 1:0.5 3:2\n-1 qid:7\n+1 qid:8 1:16 3:-1\n",
		"spellings": "+1 +01:.5 3:2.\n-1 1:0 3:0e5\n+1 1:0x10 3:-1e0\n",
		"gzip":      gzipped("+1 1:0.5 3:2\n-1\n+1 1:16 3:-1\n"),
	} {
		checkForms(t, []form{{name, content, options{}, want}})
	}
	const good = "1 1:1 2:1\n"
	checkForms(t, []form{
		{"index 0 and 2^64-1", "a 0:1\nb 18446744073709551615:2\n", options{}, "0 18446744073709551615 | 1 0 > a | 0 2 > b"},
		{"no labels", "1:5 2:6\n2:7\n", options{}, "1 2 | 5 6 | 0 7"},
		{"a label missing", good + "2:7\n", options{}, "error: line 2: it has no label"},
		{"a word among labels", good + "l 2:7\n", options{}, "error: line 2: it has a word"},
		{"unsorted", good + "1 3:1 2:1\n" + good + good, options{}, "error: line 2: index 2 follows 3"},
		{"repeated", good + "1 2:1 2:1\n" + good + good, options{}, "error: line 2: index 2 follows 2"},
		{"nan", good + "1 1:nan\n", options{}, "error: line 2: the value \"nan\""},
		{"nan label", good + "nan 1:1\n", options{}, "error: line 2: the label"},
		{"overflow", good + "1 1:1e999\n", options{}, "error: line 2"},
		{"junk after value", good + "1 1:2x 2:1\n" + good + good, options{}, "error: line 2"},
		{"no value", good + "1 1:\n", options{}, "error: line 2"},
		{"no indices", good + good + "1 0.5 0.7\n", options{}, "error: line 3: \"0.5\" has no index"},
		{"negative index", good + "1 -1:1\n", options{}, "error: line 2: the index"},
		{"huge index", good + "1 18446744073709551616:1\n", options{}, "error: line 2: the index"},
		{"several labels", "1,2 1:1\n", options{}, "error: line 1: the label \"1,2\""},
		{"columns", good, options{Weights: "1"}, "error: [TargetFile]"},
	})
}

func TestBinaryFormats(t *testing.T) {
	const matrix = "1 2 3 | 1 -2 3 | 4 5 -6"
	embedding := "v[0] v[1] v[2]"
	for i := range 50 {
		embedding += fmt.Sprintf(" | %d %v %d > %d", i, float64(i)+0.5, -i, i%2)
	}
	forms := []form{
		{name: "u1.npy", want: "1 2 | 0 255"},
		{name: "bool.npy", want: "1 2 3 | 1 0 1 | 1 1 0"},
		{name: "i8.npy", opts: options{Target: "3"}, want: "1 2 | 1 -2 > 3 | 4 5 > -6"},
		{name: "nan.npy", want: "error: row 2, column 2: the value is missing"},
		{name: "nan.npy", opts: options{Missing: data.MissingMean}, want: "1 2 | 1 2 | 3 2"},
		{name: "cube.npy", want: "error: 3 dimensions"},
		{name: "objects.npy", want: "error: astype"},
		{name: "archive.npz", want: "error: NPZ"},
		{name: "embedding.parquet", want: embedding},
		{name: "embedding.parquet", opts: options{Target: "v"}, want: "error: is a vector"},
		{name: "types.parquet", opts: options{Keep: []string{"day"}, Only: true}, want: "day | 18262 > 0.1 | 18262 > 2"},
		{name: "types.parquet", opts: options{Ignore: []string{"day"}}, want: "u i h d flag=false flag=true | 4e+09 -7 0.5 -12.34 0 1 > 0.1 | 1 8 -2 0.05 1 0 > 2"},
		{name: "nulls.parquet", want: "error: row 1, column \"v[0]\": the value is missing (\"null\")"},
		{name: "nulls.parquet", opts: options{Missing: data.MissingMean}, want: "a v[0] v[1] | 1 2 4 > u | 2 1 2 > v | 3 3 6 > u"},
		{name: "ragged.parquet", want: "error: row 2, column \"v\": the list"},
	}
	for _, name := range []string{"f8", "f4", "f2", "big", "i1", "i2", "i8", "fortran"} {
		forms = append(forms, form{name: name + ".npy", want: matrix})
	}
	for _, f := range forms {
		set, err := file.Read(t.Context(), "testdata/"+f.name, file.Options{ReadOptions: f.opts})
		f.check(t, show(nil, set, err))
	}

	dir := t.TempDir()
	for name, content := range map[string]string{"two": "0.5\n3\n", "named": "y\n0.5\n3\n", "three": "1\n2\n3\n", "wide": "1,2\n3,4\n"} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for target, want := range map[string]string{
		"testdata/labels.npy":  "1 2 3 | 1 -2 3 > groß × 0.5 | 4 5 -6 > no × 3",
		"testdata/classes.npy": "1 2 3 | 1 -2 3 > 7 × 0.5 | 4 5 -6 > 12345678901234567 × 3",
		dir + "/named":         "1 2 3 | 1 -2 3 > 0.5 × 0.5 | 4 5 -6 > 3 × 3",
		dir + "/three":         "error: has 3 values",
		dir + "/wide":          "error: more than one column",
	} {
		set, err := file.Read(t.Context(), "testdata/f8.npy", file.Options{TargetFile: target, WeightsFile: dir + "/two"})
		form{name: target, want: want}.check(t, show(nil, set, err))
	}
}

func TestUnsupportedAndDamagedFiles(t *testing.T) {
	npy, parquet, zipped := fixture(t, "f8.npy"), fixture(t, "pandas.parquet"), gzipped(strings.Repeat("1,2\n", 1000))
	checkForms(t, []form{
		{"xlsx", "PK\x03\x04\x14\x00", options{}, "error: workbook"},
		{"xls", "\xd0\xcf\x11\xe0\xa1\xb1", options{}, "error: workbook"},
		{"JSON", `[{"a": 1}]`, options{}, "error: JSON"},
		{"UTF-16 without a mark", inUTF16(clean, false), options{}, "error: UTF-8"},
		{"a column named PAR1", "PAR1,y\n1,2\n", options{}, "PAR1 | 1 > 2"},
		{"gzip cut short", zipped[:len(zipped)-9], options{}, "error: cut short"},
		{"NPY cut short", npy[:len(npy)-1], options{}, "error: ends before"},
		{"NPY that claims much", strings.Replace(npy, "(2, 3), }            ", "(2000000000000, 3), }", 1), options{}, "error: ends before"},
		{"NPY with a negative shape", strings.Replace(npy, "(2, 3)", "(2,-3)", 1), options{}, "error: damaged"},
		{"Parquet cut short", parquet[:len(parquet)-1], options{}, "error: damaged"},
		{"Parquet that claims much", "PAR1\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x00\x0a\x00\x00\x00PAR1", options{}, "error: claims more"},
	})
}
