package explain_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/explain"
)

func ExampleModel() {
	ctx, path := context.Background(), "../examples/spam.csv"
	trained, err := mercer.Train(ctx, mercer.File(path, file.Options{}), mercer.Options{Method: mercer.SVC})
	if err != nil {
		log.Fatal(err)
	}
	set, err := file.Read(ctx, path, file.Options{ReadOptions: data.ReadOptions{Schema: trained.Schema()}})
	if err != nil {
		log.Fatal(err)
	}
	report, err := explain.Model(ctx, trained.Model, set, explain.Options{Rows: 100, Effects: []string{"remove"}})
	if err != nil {
		log.Fatal(err)
	}
	effect := report.Effects[0].Responses[0]
	fmt.Println(report.Loss, len(report.Importance), effect.Name, effect.Y[0] < effect.Y[1])
	// Output: error_rate 57 decision for spam true
}
