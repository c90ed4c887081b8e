package svmfile_test

import (
	"context"
	"fmt"
	"os"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

func ExampleParse() {
	m, err := svmfile.Parse([]byte("svm_type epsilon_svr\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n2 1:3 \n"))
	if err != nil {
		panic(err)
	}
	fmt.Println(m.Kernel.Type == svmfile.RBF, m.Kernel.Gamma, m.Coefficients)
	// Output: true 0.5 [[2]]
}

func ExampleRanges_Scale() {
	x, _ := data.FromSlices([][]float64{{10, 7}, {15, 7}, {30, 7}})
	r := svmfile.Ranges{To: svmfile.Interval{Low: -1, High: 1}, Features: svmfile.Measure(x)}
	if _, err := r.Scale(context.Background(), os.Stdout, x.Slice(1, 2), []float64{4}); err != nil {
		panic(err)
	}
	// Output: 4 1:-0.5
}
