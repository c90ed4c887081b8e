package lazy_test

import (
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
)

func ExampleValue() {
	var answer lazy.Value[int]
	fmt.Println(answer.Get(func() (int, error) { return 0, errors.New("no memory") }))
	fmt.Println(answer.Get(func() (int, error) { return 1, nil }))
	fmt.Println(answer.Get(func() (int, error) { return 2, nil }))
	// Output:
	// 0 no memory
	// 1 <nil>
	// 1 <nil>
}
