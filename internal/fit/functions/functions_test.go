package functions_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestSampleIgnoresOrderRepeatsAndShards(t *testing.T) {
	const n, size = 2000, 100
	values := make([]float64, n)
	floats.Span(values, 1, n)
	x := fittest.Must(data.FromFlat(n, 1, values))
	schema, _, _ := data.Fit(x, nil, data.ScaleNone)
	drawn := func(s *functions.Sample) (list []float64) {
		rows := fittest.Must(s.Rows(schema))
		for i := range rows.Len() {
			list = append(list, rows.Row(i).Value[0])
		}
		return list
	}
	whole, merged := functions.NewSample(size, 1), functions.NewSample(size, 1)
	whole.Add(x, nil)
	for _, cut := range [][2]int{{1500, n}, {0, 10}, {5, 1600}} {
		shard, restored := functions.NewSample(size, 1), new(functions.Sample)
		shard.Add(x.Slice(cut[0], cut[1]), nil)
		fittest.Must(0, errors.Join(restored.UnmarshalBinary(fittest.Must(shard.MarshalBinary())), merged.Merge(restored)))
	}
	want := drawn(whole)
	fittest.Near(t, "merged", drawn(merged), want, 0)
	// The mean of a uniform draw has the standard deviation n/√(12·size).
	fittest.Near(t, "mean", []float64{stat.Mean(want, nil)}, []float64{n / 2}, 4*n/math.Sqrt(12*size))
	if len(want) != size || whole.Merge(functions.NewSample(size, 2)) == nil {
		t.Errorf("%d rows were drawn, or two seeds merged", len(want))
	}
}

func TestPivotingStopsAtTheRankAndFindsOutliers(t *testing.T) {
	x := fittest.Normals(1, 90, 3)
	if b := fittest.Must(functions.Pivoted(t.Context(), kernel.MustParse("(1+t)^2"), x, 30, 0)); b.Len() != 10 {
		t.Errorf("a kernel of rank 10 gave %d points", b.Len())
	}
	far := fittest.Must(data.FromSlices([][]float64{{1000, 0, 0}}))
	points := fittest.Must(functions.Pivoted(t.Context(), kernel.MustParse("rbf(gamma=0.01)"), data.Concat(x.Slice(0, 29), far), 10, 0)).Points()
	if closest := mat.Max(fittest.Gram(kernel.MustParse("rbf"), far, points)); closest != 1 {
		t.Error("the outlier is not in the basis")
	}
}

func ExampleHarmonics() {
	b, err := functions.Harmonics(context.Background(), kernel.MustParse("exp(t)"), 3, 100)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(b.Len(), "functions up to degree", b.Explicit().Degree)
	// Output: 100 functions up to degree 9
}
