package csv_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/csv"
)

func ExampleRead() {
	const table = "size;colour;price\n1,5;red;20\n2,25;blue;35\n"
	set, err := csv.Read(context.Background(), strings.NewReader(table), data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Rows.Row(0).Value, set.Target.Label(0))
	// Output: [1.5 0 1] 20
}
