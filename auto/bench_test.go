package auto_test

import (
	"testing"

	"github.com/mercer-kernels/mercer/auto"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
)

func BenchmarkFit(b *testing.B) {
	for _, name := range []string{"concrete", "spam"} {
		set, err := file.Read(b.Context(), "../examples/"+name+".csv", file.Options{})
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := auto.Fit(b.Context(), set.Rows, set.Target, auto.Options{Classify: labelset.Of(set.Target, nil).IsCategorical()}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
