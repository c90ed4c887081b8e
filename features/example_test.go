package features_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/kernel"
)

func ExampleMonomials() {
	ctx := context.Background()
	m, err := features.Monomials(ctx, kernel.MustParse("(1 + t)^2"), 2)
	if err != nil {
		log.Fatal(err)
	}
	x, err := data.FromSlices([][]float64{{3, 5}})
	if err != nil {
		log.Fatal(err)
	}
	phi, err := m.Apply(ctx, x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v\n%.4g\n", m.Names("a", "b"), phi.Row(0).Value)
	// Output:
	// [const a b a^2 a*b b^2]
	// [1 4.243 7.071 9 21.21 25]
}

func ExampleHarmonics() {
	m, err := features.Harmonics(context.Background(), kernel.MustParse("exp(t)"), 3, 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d features give the kernel to within %.1e\n", m.Len(), m.Truncation())
	// Output: 36 features give the kernel to within 1.1e-04
}
