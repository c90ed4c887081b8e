package compat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// A trainer is one run of svm-train.
type trainer struct {
	*Env
	*trainOptions
	x       *data.Rows
	y       []float64
	formula *kernel.Kernel
	serials []int // of the rows of a precomputed kernel
	random  *stream
}

func train(ctx context.Context, env *Env, args []string) error {
	opts, files, err := parseTrainOptions(env, args)
	if err != nil {
		return err
	}
	t := &trainer{Env: env, trainOptions: opts, random: newStream()}
	var write WriteFunc
	if files = append(files, filepath.Base(files[0])+".model"); t.folds == 0 {
		if write, err = env.Create(files[1], files[0]); err != nil {
			return message(fmt.Sprintf("can't save model to file %s\n%v", files[1], err))
		}
	}
	if err := t.read(ctx, files[0]); err != nil {
		return err
	}
	t.warnOfWeights()
	if t.folds > 0 {
		return reword(t.validate(ctx))
	}
	f, err := t.fit(ctx, folds.Every(len(t.y)))
	if err != nil {
		return reword(err)
	}
	return write(f.Write)
}

func reword(err error) error {
	if infeasible, ok := errors.AsType[*machines.InfeasibleError](err); ok {
		return fmt.Errorf("specified nu is infeasible\nfor the sizes of two of the classes it can be at most %.4g", infeasible.Most)
	}
	if _, ok := errors.AsType[*machines.ConvergenceError](err); ok {
		return fmt.Errorf("%w: scale the data with svm-scale, lower -c, or raise -e", err)
	}
	return err
}

func (t *trainer) read(ctx context.Context, path string) error {
	in, err := open(path, "input file")
	if err != nil {
		return err
	}
	defer in.file.Close()
	in.precomputed = t.kernel.Type == svmfile.Precomputed
	if t.x, t.y, err = in.all(ctx); err != nil {
		return err
	}
	for i, label := range t.y {
		if t.kind.Classifies() && !isInt32(label) {
			return wrongFormat(i+1, fmt.Errorf("the label %v is not a whole number of 32 bits: regress with -s 3, or use mercer train", label))
		}
	}
	if in.precomputed {
		if err := t.readSerials(); err != nil {
			return err
		}
		if err := in.checkWidth(uint64(slices.Max(t.serials))); err != nil {
			return err
		}
		return t.warnOfMatrix(ctx)
	}
	if t.kernel.Gamma == 0 && in.largest > 0 {
		t.kernel.Gamma = 1 / float64(in.largest)
	}
	if t.formula, err = kernel.Parse(fitted.Formula(t.kernel)); err != nil {
		return err
	}
	err = check.Guard(ctx, t.formula, t.x, true)
	if _, ok := errors.AsType[*check.IndefiniteError](err); ok {
		evidence, _, _ := strings.Cut(err.Error(), ": choose another")
		t.warnf("%s; %s", evidence, stationary)
		return nil
	}
	return err
}

const stationary = "the model is a stationary point, and need not be the optimum"

func (t *trainer) warnOfWeights() {
	if len(t.weights) > 0 && t.kind != machines.SVC {
		t.warnf("-w has an effect only on C-SVC")
		t.weights = nil
	}
	for _, w := range t.weights {
		if !slices.Contains(t.y, float64(w.label)) {
			t.warnf("class label %d specified in weight is not found", w.label)
		}
	}
}

// A job is what package svm is given for some of the rows. A classifier's targets are the
// positions of their labels, so that its classes keep LIBSVM's order.
type job struct {
	machines.Options
	y      data.Target
	labels []int32
}

func (t *trainer) newJob(y []float64) *job {
	j := &job{Options: t.library()}
	j.LIBSVM = &machines.LIBSVM{Split: t.random.calibrationSplit}
	if t.kind.Classifies() {
		j.labels, y = classesOf(y)
		j.ClassWeights = map[string]float64{}
		for class, label := range j.labels {
			j.ClassWeights[strconv.Itoa(class)] = t.weightOf(label)
		}
	}
	if t.kind.Regresses() {
		// The tolerance is in the target's units, so targets much smaller than it would not be fitted at all.
		var errs scoring.Tally
		for _, v := range y {
			errs.AddValue(v, y[0], 1)
		}
		if spread, _ := errs.Score(metrics.RMSE); spread > 0 {
			j.Tolerance *= min(1, spread)
		}
	}
	j.y = data.Numbers(y)
	return j
}

func (t *trainer) weightOf(label int32) float64 {
	product := 1.0
	for _, w := range t.weights {
		if w.label == label {
			product *= w.factor
		}
	}
	return product
}

// fit trains on some rows, in the given order.
func (t *trainer) fit(ctx context.Context, rows []int) (f *svmfile.Model, err error) {
	j := t.newJob(folds.Pick(t.y, rows))
	if len(j.labels) == 1 {
		t.infof("WARNING: training data in only one class, which the model will always predict.\n")
	}
	var m *model.Model
	switch {
	case t.serials != nil:
		m, err = t.fitMatrix(ctx, j, rows)
	case len(rows) == t.x.Len():
		m, err = machines.Fit(ctx, t.formula, t.x, j.y, j.Options)
	default:
		m, err = machines.Fit(ctx, t.formula, t.x.Select(rows), j.y, j.Options)
	}
	if err == nil {
		f, _, err = m.ToLIBSVM(j.labels)
	}
	if err == nil && t.serials != nil {
		f.Vectors, err = renumber(f.Vectors, folds.Pick(t.serials, rows))
	}
	if err != nil {
		return nil, err
	}
	f.Kernel = t.kernel
	t.print(j)
	switch {
	case t.kind.Classifies():
		t.infof("Total nSV = %d\n", f.Vectors.Len())
	case t.probability && t.kind.Regresses():
		t.infof(laplaceLines+" %s\n", short(f.ProbA[0]))
	case t.probability && f.Marks == nil:
		t.warnf("fewer than 5 decision values are positive, or negative; too few to do a probability estimation")
	}
	return f, nil
}

// print describes each machine as LIBSVM does.
func (t *trainer) print(j *job) {
	var text []byte
	for _, r := range j.LIBSVM.Reports {
		text = fmt.Appendf(text, "*\noptimization finished, #iter = %d\n", r.Steps)
		switch {
		case t.kind == machines.SVR, t.kind == machines.SVC && t.weightOf(j.labels[r.Classes[0]]) == t.weightOf(j.labels[r.Classes[1]]):
			text = fmt.Appendf(text, "nu = %f\n", r.Nu)
		case t.kind == machines.NuSVC:
			text = fmt.Appendf(text, "C = %f\n", r.Cost)
		case t.kind == machines.NuSVR:
			text = fmt.Appendf(text, "epsilon = %f\n", r.Epsilon)
		}
		rho := 0 - r.Bias
		if t.kind.Classifies() {
			rho = r.Bias // The decision value has the other sign.
		}
		text = fmt.Appendf(text, "obj = %f, rho = %f\nnSV = %d, nBSV = %d\n", r.Objective, rho, r.Support, r.Bounded)
	}
	t.infof("%s", text)
}

// validate cross-validates on LIBSVM's folds.
func (t *trainer) validate(ctx context.Context) error {
	n := len(t.y)
	if t.folds > n {
		t.warnf("# folds (%d) > # data (%d). Will use # folds = # data instead (i.e., leave-one-out cross validation)", t.folds, n)
	}
	groups := [][]int{folds.Every(n)}
	if t.kind.Classifies() && t.folds < n {
		labels, positions := classesOf(t.y)
		groups = make([][]int, len(labels))
		for row, class := range positions {
			groups[int(class)] = append(groups[int(class)], row)
		}
	}
	predict := t.predictTogether
	if t.serials != nil || t.probability && t.kind.Classifies() {
		predict = t.predictApart
	}
	predicted, err := predict(ctx, t.random.deal(groups, min(t.folds, n)))
	if err != nil {
		return err
	}
	var s score
	if s.add(t.y, predicted); t.kind.Regresses() {
		_, err = fmt.Fprintf(t.Stdout, "Cross Validation Mean squared error = %s\nCross Validation Squared correlation coefficient = %s\n", s.meanSquare(), s.correlation())
	} else {
		_, err = fmt.Fprintf(t.Stdout, "Cross Validation Accuracy = %s%%\n", s.percent())
	}
	return err
}

// predictTogether lets the folds share their kernel values.
func (t *trainer) predictTogether(ctx context.Context, parts [][]int) ([]float64, error) {
	j := t.newJob(t.y)
	outcomes, err := machines.CrossPredict(ctx, []machines.Trial{{Kernel: t.formula}}, t.x, j.y, splitOf(parts, len(t.y)), j.Options)
	if err != nil {
		return nil, err
	}
	t.print(j)
	if t.kind == machines.OneClass {
		j.labels = []int32{-1, 1}
	}
	predicted := outcomes[0].Values
	if !t.kind.Regresses() {
		predicted = nil
		for _, class := range outcomes[0].Class {
			predicted = append(predicted, float64(j.labels[class]))
		}
	}
	return predicted, outcomes[0].Err
}

// predictApart makes a whole model for each fold.
func (t *trainer) predictApart(ctx context.Context, parts [][]int) ([]float64, error) {
	predicted := make([]float64, len(t.y))
	for fold, held := range parts {
		if len(held) == 0 {
			continue
		}
		f, err := t.fit(ctx, slices.Concat(slices.Concat(parts[:fold]...), slices.Concat(parts[fold+1:]...)))
		if err != nil {
			return nil, err
		}
		p, err := newPredictor(f, t.probability && t.kind.Classifies())
		if err != nil {
			return nil, err
		}
		values, _, err := p.predict(ctx, t.x.Select(held))
		if err != nil {
			return nil, err
		}
		for i, row := range held {
			predicted[row] = values[i]
		}
	}
	return predicted, nil
}
