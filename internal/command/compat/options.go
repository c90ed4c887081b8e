package compat

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

const trainUsage = `Usage: svm-train [options] training_set_file [model_file]
options:
-s type : 0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
-t kernel : 0 u'v, 1 (gamma u'v + coef0)^degree, 2 exp(-gamma |u-v|^2) (default),
            3 tanh(gamma u'v + coef0), 4 precomputed in training_set_file
-d degree : default 3
-g gamma : default 1 / the largest index
-r coef0 : default 0
-c cost : for C-SVC, epsilon-SVR and nu-SVR; default 1; inf is a hard margin
-n nu : for nu-SVC, one-class and nu-SVR; default 0.5
-p epsilon : the largest error that epsilon-SVR ignores; default 0.1
-m megabytes : for keeping kernel values; default from the machine's memory
-e tolerance : at which the solver stops; default 0.001
-h 0|1 : accepted; the solver decides for itself when to shrink
-b 0|1 : fit probabilities; default 0
-wLABEL weight : multiplies the cost of a class in C-SVC
-v n : cross-validate with n folds, and write no model
-q : print nothing but the result of -v
`

// trainOptions are the options of svm-train.
type trainOptions struct {
	kind                         machines.Type
	kernel                       svmfile.Kernel
	cost, nu, epsilon, tolerance float64
	megabytes                    float64 // 0 if it was not given
	probability                  bool
	weights                      []*classWeight
	folds                        int // 0 if it was not given
}

type classWeight struct {
	label  int32
	factor float64
}

func parseTrainOptions(env *Env, args []string) (*trainOptions, []string, error) {
	o := &trainOptions{kernel: svmfile.Kernel{Type: svmfile.RBF, Degree: 3}, cost: 1, nu: 0.5, epsilon: 0.1, tolerance: 0.001}
	shrinking, probability, given := 1, 0, map[string]bool{}
	files, err := parseOptions(args, 1, 2, func(option string) []any {
		given[option] = true
		if label, err := strconv.ParseFloat(strings.TrimPrefix(option, "-w"), 64); err == nil && isInt32(label) && strings.HasPrefix(option, "-w") {
			o.weights = append(o.weights, &classWeight{label: int32(label)})
			return []any{&o.weights[len(o.weights)-1].factor}
		}
		return map[string][]any{
			"-s": {(*int)(&o.kind)}, "-t": {(*int)(&o.kernel.Type)}, "-d": {&o.kernel.Degree}, "-g": {&o.kernel.Gamma}, "-r": {&o.kernel.Coef0},
			"-c": {(*unbounded)(&o.cost)}, "-n": {&o.nu}, "-p": {&o.epsilon}, "-m": {&o.megabytes}, "-e": {&o.tolerance},
			"-h": {&shrinking}, "-b": {&probability}, "-v": {&o.folds}, "-q": {},
		}[option]
	})
	if err != nil {
		return nil, nil, err
	}
	env.quiet, o.probability = given["-q"], probability == 1
	if given["-v"] && o.folds < 2 {
		return nil, nil, usageError("n-fold cross validation: n must >= 2")
	}
	k, applies := o.kernel, o.library()
	faults := []error{
		unless(o.kind >= machines.SVC && o.kind <= machines.NuSVR, "unknown svm type"),
		unless(k.Type >= svmfile.Linear && k.Type <= svmfile.Precomputed, "unknown kernel type"),
		unless(k.Gamma >= 0 || k.Type == svmfile.Linear || k.Type == svmfile.Precomputed, "gamma < 0"),
		unless(k.Degree >= 0 || k.Type != svmfile.Polynomial, "degree of polynomial kernel < 0"),
		unless(o.megabytes > 0 || !given["-m"], "cache_size <= 0"),
		unless(o.tolerance > 0, "eps <= 0"),
		unless(o.cost > 0 || !o.kind.HasCost(), "C <= 0"),
		unless(o.nu > 0 && o.nu <= 1 || !o.kind.HasNu(), "nu <= 0 or nu > 1"),
		unless(o.epsilon >= 0 || applies.Epsilon == nil, "p < 0"),
		unless(shrinking == 0 || shrinking == 1, "shrinking != 0 and shrinking != 1"),
		unless(probability == 0 || probability == 1, "probability != 0 and probability != 1"),
	}
	for _, w := range o.weights {
		faults = append(faults, unless(w.factor > 0 || o.kind != machines.SVC, fmt.Sprintf("the weight of class %d is %v, but must be positive", w.label, w.factor)))
	}
	return o, files, cmp.Or(faults...)
}

func unless(ok bool, text string) error {
	if ok {
		return nil
	}
	return errors.New(text)
}

// library returns the options that apply to the type, as package svm takes them.
func (o *trainOptions) library() machines.Options {
	opts := machines.Options{Type: o.kind, Tolerance: o.tolerance, Probability: o.probability, AllowIndefinite: true}
	if o.megabytes > 0 {
		opts.Cache = int64(min(max(1, o.megabytes*(1<<20)), 1<<62))
	}
	if o.kind.HasCost() {
		opts.Cost = o.cost
	}
	if o.kind.HasNu() {
		opts.Nu = o.nu
	}
	if o.kind == machines.SVR {
		opts.Epsilon = &o.epsilon
	}
	return opts
}
