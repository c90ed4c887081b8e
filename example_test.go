package mercer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/tune"
)

var ctx = context.Background()

// Train on a file, and score the model on it.
func Example() {
	spam := mercer.File("examples/spam.csv", file.Options{})
	m, err := mercer.Train(ctx, spam, mercer.Options{Kernel: kernel.MustParse("exp(-r/8)")})
	if err != nil {
		log.Fatal(err)
	}
	scores, err := mercer.Score(ctx, m.Model, spam)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, accuracy %.2f\n", m.Summary().Method, *scores.Accuracy)
	// Output: svc, accuracy 0.96
}

// A table in memory has named columns of numbers or text. Another program loads the model and predicts one row.
func ExampleTable() {
	folder, err := os.MkdirTemp("", "mercer")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "rent.model")

	flats := mercer.Table([]frame.Column{
		{Name: "area", Numbers: []float64{30, 45, 60, 80, 35, 50, 70, 90}},
		{Name: "part", Texts: []string{"north", "north", "north", "north", "south", "south", "south", "south"}},
		{Name: "rent", Numbers: []float64{310, 440, 605, 795, 545, 710, 895, 1105}},
	}, data.ReadOptions{Target: "rent"})
	trained, err := mercer.Train(ctx, flats, mercer.Options{Method: mercer.GP, Kernel: kernel.MustParse("linear")})
	if err != nil {
		log.Fatal(err)
	}
	if err := trained.Save(path); err != nil {
		log.Fatal(err)
	}

	m, err := model.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	answer, err := m.PredictRecord(ctx, model.Record{"area": 60, "part": "south"}, model.Options{Interval: 0.95})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f, between %.0f and %.0f\n", answer.Value, answer.Lower, answer.Upper)
	// Output: 801, between 781 and 821
}

// No line separates the corners of a square by their parity, but a quadratic kernel does.
func ExampleRows() {
	x, err := data.FromSlices([][]float64{{-1, -1}, {-1, 1}, {1, -1}, {1, 1}})
	if err != nil {
		log.Fatal(err)
	}
	corners := mercer.Rows(data.Set{Rows: x, Target: data.Labels([]string{"same", "differ", "differ", "same"})})
	m, err := mercer.Train(ctx, corners, mercer.Options{Kernel: kernel.MustParse("(1 + t)^2"), Cost: 10})
	if err != nil {
		log.Fatal(err)
	}
	p, err := m.PredictRow([]float64{0.8, -0.5})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Label)
	// Output: differ
}

// Search a parameter of the formula, on two threads and within a gigabyte.
func ExampleTune() {
	ctx := resource.With(ctx, resource.Options{Threads: 2, Memory: 1 << 30, Note: func(note string) { fmt.Println(note) }})
	space := tune.Space{Axes: []tune.Axis{{Name: "width", Values: []float64{1, 8, 1000}}}}
	opts := mercer.Options{Kernel: kernel.MustParse("exp(-r/width)"), Folds: 3}
	best, err := mercer.Tune(ctx, mercer.File("examples/spam.csv", file.Options{}), space, opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v has a held-out accuracy of %.1f\n", best.Kernel(), best.HeldOut.Value)
	// Output:
	// the target, column "type", looks like classes, so the method is svc
	// exp(-r/8) has a held-out accuracy of 0.9
}

// Predict hands over a file's predictions a batch at a time.
func ExamplePredict() {
	spam := mercer.File("examples/spam.csv", file.Options{})
	m, err := mercer.Train(ctx, spam, mercer.Options{Method: mercer.SVC, Probability: true})
	if err != nil {
		log.Fatal(err)
	}
	rows, expected := 0, 0.0
	_, err = mercer.Predict(ctx, m.Model, spam, model.Options{Probability: true}, func(_ *data.Set, p *model.Predictions) error {
		for i := range p.Labels {
			rows++
			expected += p.Probabilities[2*i+1]
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("a share of %.1f is %s\n", expected/float64(rows), m.Classes()[1])
	// Output: a share of 0.4 is spam
}
