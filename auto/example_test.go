package auto_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/mercer-kernels/mercer/auto"
	"github.com/mercer-kernels/mercer/data"
)

func ExampleFit() {
	// The target follows the first column, and the second is a distraction.
	var rows [][]float64
	var y []float64
	for i := range 100 {
		x := float64(i) / 10
		rows, y = append(rows, []float64{x, float64(i * 37 % 11)}), append(y, math.Sin(x))
	}
	x, err := data.FromSlices(rows)
	if err != nil {
		log.Fatal(err)
	}
	m, err := auto.Fit(context.Background(), x, data.Numbers(y), auto.Options{})
	if err != nil {
		log.Fatal(err)
	}
	p, err := m.PredictRow([]float64{math.Pi / 2, 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f, with column 1 at %.1f of the relevance\n", p.Value, m.Summary().Relevance["1"])
	// Output: 1.0, with column 1 at 1.0 of the relevance
}
