package libsvm_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/libsvm"
)

func ExampleRead() {
	set, err := libsvm.Read(context.Background(), strings.NewReader("+1 3:0.5\n-1 4294967296:2\n"), data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Rows.Names(), set.Target.Label(0))
	// Output: [3 4294967296] +1
}
