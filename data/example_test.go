package data_test

import (
	"fmt"
	"log"

	"github.com/mercer-kernels/mercer/data"
)

func ExampleFit() {
	x, err := data.FromSlices([][]float64{{150, 0}, {190, 1}})
	if err != nil {
		log.Fatal(err)
	}
	schema, scaled, err := data.Fit(x, nil, data.ScaleStandard)
	if err != nil {
		log.Fatal(err)
	}
	fresh, err := data.FromSlices([][]float64{{180, 1}})
	if err == nil {
		fresh, err = schema.Apply(fresh)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3g %.3g\n", scaled.Row(0).Value, fresh.Row(0).Value)
	// Output: [-1 0] [0.5 1]
}

func ExampleTarget_Classes() {
	fmt.Println(data.Labels([]string{"+1", "-1", "1.0"}).Classes())
	// Output: [-1 +1] [1 0 1] <nil>
}
