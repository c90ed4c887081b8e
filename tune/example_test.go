package tune_test

import (
	"context"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/svm"
	"github.com/mercer-kernels/mercer/tune"
)

// rings returns points on two circles, labelled by their radius.
func rings() (*data.Rows, data.Target) {
	var points [][]float64
	var radii []float64
	for i := range 60 {
		radius := float64(1 + i%2)
		points, radii = append(points, []float64{radius * math.Cos(float64(i)), radius * math.Sin(float64(i))}), append(radii, radius)
	}
	x, _ := data.FromSlices(points)
	return x, data.Numbers(radii)
}

func ExampleSearch() {
	x, y := rings()
	space := tune.Space{
		Kernels: []*kernel.Kernel{kernel.MustParse("(1 + t)^d")},
		Axes:    []tune.Axis{{Name: "d", Values: []float64{1, 2, 3}}, {Name: "cost", Values: []float64{0.1, 1, 10}}},
	}
	r, err := tune.Search(context.Background(), tune.SVM(svm.Options{}), space, x, y, tune.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(r.Model.Kernel(), r.Best.Values["cost"], r.Best.Metric, r.Best.Value)
	// Output: (1 + t)^2 1 accuracy 1
}

func ExampleValidate() {
	x, y := rings()
	score, err := tune.Validate(context.Background(), tune.SVM(svm.Options{Cost: 10}), nil, x, y, tune.Options{Folds: 10, Metric: metrics.AUC})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s %.2f ± %.2f\n", score.Metric, score.Value, score.Spread)
	// Output: auc 1.00 ± 0.00
}
