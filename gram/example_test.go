package gram_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/kernel"
)

func Example() {
	ctx := context.Background()
	x, err := data.FromSlices([][]float64{{1, 0}, {0, 2}, {1, 1}})
	if err != nil {
		log.Fatal(err)
	}
	m, err := gram.New(ctx, kernel.MustParse("(1 + t)^2"), x)
	if err != nil {
		log.Fatal(err)
	}
	block, product := make([]float64, 9), make([]float64, 3)
	if err := gram.Block(ctx, m, block, 3, nil, nil); err != nil {
		log.Fatal(err)
	}
	if err := m.Multiply(ctx, gram.Double, product, nil, nil, []float64{1, 0, -1}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(block, product)
	// Output: [4 1 4 1 25 9 4 9 9] [0 -8 -5]
}
