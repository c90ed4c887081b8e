package file_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// saved returns the schema of a table as a model file brings it back.
func saved(t *testing.T, content string, opts options) *data.Schema {
	t.Helper()
	b, _ := dataset.SchemaOf(schemaOf(t, content, opts)).AppendBinary(nil)
	schema, err := dataset.DecodeSchema[data.Schema](b)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestDayAndMonth(t *testing.T) {
	const doubtful = "d,y\n01/02/1970,0\n02/02/1970,1\n"
	monthFirst, iso := saved(t, "d,y\n01/13/1970,0\n01/12/1970,1\n", options{}), saved(t, "d,y\n1970-01-13,0\n1970-01-12,1\n", options{})
	checkForms(t, []form{
		{"in doubt", doubtful, options{}, `error: day and month could be swapped (as in "01/02/1970") [Dates]`},
		{"settled", doubtful, options{Dates: data.DayFirst}, "d | 31 > 0 | 32 > 1"},
		{"as categories", doubtful, options{Categorical: []string{"d"}}, "d=01/02/1970 d=02/02/1970 | 1 0 > 0 | 0 1 > 1"},
		{"settled by a row", "d,y\n12.01.1970,0\n13.01.1970,1\n", options{}, "d | 11 > 0 | 12 > 1"},
		{"settled by a column", "d,e,y\n01/02/70,01/13/70,0\n", options{}, "d e | 1 12 > 0"},
		{"the same either way", "d,y\n02/02/1970,0\n", options{}, "d | 32 > 0"},
		{"both orders", "d,y\n13/01/1970,0\n14/01/1970,0\n01/15/1970,1\n", options{}, `error: line 4, column "d": "01/15/1970" is not a date or a time like the others [Dates]`},
		{"the order of training", "d\n01/02/1970\n1970-01-03\n", options{Schema: monthFirst}, "d | 1 | 2"},
		{"against that order", "d\n13/01/1970\n", options{Schema: monthFirst}, "error: [Dates]"},
		{"overruled", "d\n13/01/1970\n", options{Schema: monthFirst, Dates: data.DayFirst}, "d | 12"},
		{"no order in training", "d\n01/02/1970\n", options{Schema: iso}, "error: could be swapped"},
		{"only midnight in training", "d\n06:00\n", options{Schema: saved(t, "d,y\n00:00,0\n", options{})}, "d | 0.25"},
		{"no such day", "d,y\n1970-01-01,0\n1970-01-02,0\n1970-02-30,1\n", options{}, `error: line 4, column "d": "1970-02-30" is not a date`},
		{"a missing date", "d,y\n1970-01-01,0\nNaT,1\n", options{}, `error: line 3, column "d": the value is missing`},
		{"seasons", "d,y\n2011-12,0\n2012-13,1\n", options{}, "d=2011-12 d=2012-13 | 1 0 > 0 | 0 1 > 1"},
		{"eight digits", "date,code,y\n19700105,19700105,0\n", options{}, "date code | 4 1.9700105e+07 > 0"},
		{"Parquet", fixture(t, "int96.parquet"), options{}, "when a | 19783.375 1 > 1"},
	})
}

func TestFilling(t *testing.T) {
	fill := options{Missing: data.MissingFill}
	const gaps = "a,b,c,k,void,y\n1,5,p,u,,0\n,6,,v,,1\n2,7,p,u,,0\n90,80,q,u,,1\n7,7,p,u,,\n"
	const columns = "a a:missing b c=(missing) c=p c=q k=u k=v"
	late := table("a,n,c,y", 9000, func(i int) string { return []string{"1,,,0", `1,"2,5",p,0`}[i/8999] })
	checkForms(t, []form{
		{"training", gaps, fill, columns + " | 1 0 5 0 1 0 1 0 > 0 | 2 1 6 1 0 0 0 1 > 1 | 2 0 7 0 1 0 1 0 > 0 | 90 0 80 0 0 1 1 0 > 1"},
		{"prediction", "a,b,c,k\n3,NA,NA,\n,1,q,v\n", options{Schema: saved(t, gaps, fill)}, columns + " | 3 0 6.5 1 0 0 0.75 0.25 | 2 1 1 0 0 1 0 1"},
		{"a row of totals", "c,a,y\np,1,2\nq,3,4\nTotal,,6\n", fill, `error: a row of totals, which has to be removed ("Total" on line 4)`},
		{"a category named so", "c,y\ntotal,2\nq,4\ntotal,6\n", fill, "c=q c=total | 0 1 > 2 | 1 0 > 4 | 0 1 > 6"},
		{"columns that begin late", late, options{Missing: data.MissingDrop, Decimal: ','}, "a n c=p | 1 2.5 1 > 0"},
	})
}

func TestFarValuesAreNamed(t *testing.T) {
	schema := saved(t, "a,b,d,y\n150,0,2020-01-01,0\n190,1,2020-01-09,1\n", options{})
	_, notes := noted(t, "a,b,d\n200,2,2020-01-12\n1.7,1,2021-01-01\n", options{Schema: schema})
	want := `columns "a" (1.7 on line 3, against 150 to 190), "d" (2021-01-01 on line 3, against 2020-01-01 to 2020-01-09) have values far outside`
	if len(notes) != 1 || !strings.HasPrefix(notes[0], want) {
		t.Errorf("got %q", notes)
	}
}

// Batches, summed in shards that are saved on the way, give the schema and the rows of the whole file.
func TestAStreamOfATableMatchesTheWhole(t *testing.T) {
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	content := table("id,when,a,b,c,y", 6000, func(i int) string {
		when, a, c := start.AddDate(0, 0, i/20).Format("02.01.2006"), fmt.Sprint(math.Exp(float64(i*37%101)/20)), string("pqr"[i/2500])
		if i > 3000 && i%7 == 0 {
			when, a, c = "", "NA", ""
		}
		return fmt.Sprintf("k%d,%s,%s,%d,%s,1", i, when, a, i%13, c)
	})
	opts := file.Options{ReadOptions: options{Missing: data.MissingFill}, BatchRows: 1700, Stdin: strings.NewReader(content)}
	whole, _ := noted(t, content, opts.ReadOptions)
	want, scaled, err := data.Fit(whole.Rows, nil, data.ScaleDefault)
	if got := names(whole.Rows); err != nil || got != "when when:week when:missing a a:missing b c" {
		t.Fatalf("the columns are %s: %v", got, err)
	}
	if a, b := whole.Rows.Row(0).Value, whole.Rows.Row(7*20).Value; b[0]-a[0] != 7 || !slices.Equal(a[1:3], b[1:3]) {
		t.Errorf("a week lies between %v and %v", a, b)
	}
	var totals dataset.Totals
	var keys []uint64
	for set, err := range file.Batches(t.Context(), "-", opts) {
		var shard, restored dataset.Totals
		if err != nil || shard.Add(dataset.RowsOf(set.Rows), nil) != nil {
			t.Fatal(err)
		}
		b, _ := shard.MarshalBinary()
		if err := errors.Join(restored.UnmarshalBinary(b), totals.Merge(&restored)); err != nil {
			t.Fatal(err)
		}
		keys = append(keys, dataset.RowsOf(set.Rows).Keys(1)...)
	}
	got, err := totals.Schema(data.ScaleDefault)
	if err != nil || !slices.Equal(got.Layout().Columns, dataset.SchemaOf(want).Layout().Columns) || !slices.Equal(keys, dataset.RowsOf(whole.Rows).Keys(1)) {
		t.Fatalf("got %v, %v", got.Layout().Columns, err)
	}
	again, _ := noted(t, content, options{Schema: (*data.Schema)(got), Purpose: data.ForFitting})
	x, err := (*data.Schema)(got).Apply(again.Rows)
	for i := range scaled.Len() {
		if err != nil || !floats.EqualApprox(x.Row(i).Value, scaled.Row(i).Value, 1e-9) {
			t.Fatalf("row %d is %v, and in the whole %v: %v", i, x.Row(i), scaled.Row(i), err)
		}
	}
}
