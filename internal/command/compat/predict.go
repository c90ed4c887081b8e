package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/libsvm"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

const predictUsage = `Usage: svm-predict [options] test_file model_file output_file
options:
-b 0|1 : write probabilities, and predict the likeliest class; default 0
-q : print nothing
`

const laplaceLines = "Prob. model for test data: target value = predicted value + z,\nz: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="

// A predictor gives a model's results as LIBSVM orders and numbers them.
type predictor struct {
	model       *model.Model
	probability bool
	labels      []float64 // of the model's classes
	order       []int     // the model's class for each of the file's
	header      string    // above the probabilities
	width       uint64    // the kernel values that a precomputed row needs
}

func newPredictor(f *svmfile.Model, probability bool) (*predictor, error) {
	m, err := fitted.FromLIBSVM[model.Model](f)
	if err != nil {
		return nil, err
	}
	p := &predictor{model: m, probability: probability && fitted.Of(m).HasProbabilities(), order: []int{1, 0}, header: "label normal outlier"}
	if p.labels, err = data.Labels(m.Classes()).Values(); len(f.Labels) > 0 {
		p.order, p.header = nil, "labels"
		for _, label := range f.Labels {
			p.order, p.header = append(p.order, slices.Index(p.labels, float64(label))), fmt.Sprint(p.header, " ", label)
		}
	}
	if indices := dataset.SchemaOf(m.Schema()).Layout().Indices; f.Kernel.Type == svmfile.Precomputed && len(indices) > 0 {
		p.width = indices[len(indices)-1]
	}
	return p, err
}

func (p *predictor) predict(ctx context.Context, x *data.Rows) (values, probabilities []float64, err error) {
	results, err := p.model.Predict(ctx, x, model.Options{Probability: p.probability})
	if err != nil {
		return nil, nil, err
	}
	values = results.Values
	for _, class := range results.Class {
		values = append(values, p.labels[class])
	}
	return values, results.Probabilities, nil
}

func predict(ctx context.Context, env *Env, args []string) error {
	probability := 0
	files, err := parseOptions(args, 3, 3, func(option string) []any {
		env.quiet = env.quiet || option == "-q"
		return map[string][]any{"-b": {&probability}, "-q": {}}[option]
	})
	if err != nil {
		return err
	}
	in, err := open(files[0], "input file")
	if err != nil {
		return err
	}
	defer in.file.Close()
	write, err := env.Create(files[2], files[0], files[1])
	if err != nil {
		return message(fmt.Sprintf("%v\n%v", cannotOpen("output file", files[2]), err))
	}
	p, err := loadPredictor(files[1], probability != 0)
	if err != nil {
		return message(fmt.Sprintf("%v\n%v", cannotOpen("model file", files[1]), err))
	}
	regresses := fitted.Of(p.model).Readout == fitted.Values
	switch calibration := fitted.Of(p.model).Calibration; {
	case probability != 0 && calibration == nil:
		return message("Model does not support probability estimates")
	case probability != 0 && regresses:
		env.infof(laplaceLines+"%s\n", short(calibration.Laplace))
	case probability == 0 && calibration != nil:
		env.infof("Model supports probability estimates, but disabled in prediction.\n")
	}
	var s score
	if err := write(func(w io.Writer) error { return p.run(ctx, w, in, &s) }); err != nil {
		return err
	}
	if regresses {
		env.infof("Mean squared error = %s (regression)\nSquared correlation coefficient = %s (regression)\n", s.meanSquare(), s.correlation())
	} else {
		env.infof("Accuracy = %s%% (%d/%d) (classification)\n", s.percent(), s.correct, s.rows)
	}
	return nil
}

func loadPredictor(path string, probability bool) (*predictor, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !svmfile.Detect(file) {
		return nil, errors.New("it is not a LIBSVM model: mercer export converts one of mercer's own")
	}
	f, err := svmfile.Parse(file)
	if err != nil {
		return nil, err
	}
	return newPredictor(f, probability)
}

func (p *predictor) run(ctx context.Context, w io.Writer, in *input, s *score) error {
	var text []byte
	if p.probability {
		text = append([]byte(p.header), '\n')
	}
	in.precomputed = p.model.Summary().Precomputed
	for set, err := range libsvm.Batches(ctx, in, data.ReadOptions{}) {
		x, truths, err := in.take(set, err)
		if err != nil {
			return err
		}
		values, probabilities, err := p.predict(ctx, x)
		if err != nil {
			return fmt.Errorf("counting from line %d: %w", set.Lines[0], err)
		}
		s.add(truths, values)
		for i, v := range values {
			text = strconv.AppendFloat(text, v, 'g', 17, 64)
			for c := 0; p.probability && c < len(p.order); c++ {
				text = strconv.AppendFloat(append(text, ' '), probabilities[i*len(p.order)+p.order[c]], 'g', 6, 64)
			}
			text = append(text, '\n')
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
		text = text[:0]
	}
	return in.checkWidth(p.width)
}
