package frame_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
)

func Example() {
	ctx := context.Background()
	set, err := frame.Read(ctx, []frame.Column{
		{Name: "size", Numbers: []float64{1, math.NaN(), 3}},
		{Name: "colour", Texts: []string{"red", "blue", "red"}},
		{Name: "price", Numbers: []float64{20, 35, 27.5}},
	}, data.ReadOptions{Missing: data.MissingMean})
	if err != nil {
		log.Fatal(err)
	}
	schema, filled, err := data.Fit(set.Rows, nil, data.ScaleNone)
	if err != nil {
		log.Fatal(err)
	}
	one, err := frame.Read(ctx, []frame.Column{{Name: "colour", Texts: []string{"Red"}}, {Name: "size", Numbers: []float64{7}}}, data.ReadOptions{Schema: schema})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Rows.Names())
	fmt.Println(filled.Row(1).Value, set.Target.Label(2), one.Rows.Row(0).Value)
	// Output:
	// [size colour=blue colour=red]
	// [2 1 0] 27.5 [7 0 1]
}
