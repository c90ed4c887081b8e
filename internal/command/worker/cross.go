package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
)

// cross returns, for one trial after another, each row's class or value as predicted without the row's fold.
//
// The request is that for training an SVM, with the number of "trials" and the rows' "folds". A field such as
// "2 cost" gives one trial its own cost, nu, epsilon or number of the kernel. A "gamma rule" is settled
// on the rows of fold −1, which are never held out. If a trial fails, so does the request.
func cross(ctx context.Context, r message) (message, error) {
	opts, err := r.options()
	if err != nil {
		return nil, err
	}
	kinds := []machines.Type{machines.SVC, machines.NuSVC, machines.SVR, machines.NuSVR}
	kind := slices.IndexFunc(kinds, func(t machines.Type) bool { return t.String() == string(opts.Method) })
	if kind < 0 || opts.Kernel == nil || !(r.number("trials") >= 1) {
		return nil, errors.New("a cross-validation needs an SVM with a target, a kernel and a trial")
	}
	_, x, err := r.data(ctx, &opts)
	if err != nil {
		return nil, err
	}
	var split, kept []int
	for row, fold := range array[int32](r, "folds") {
		if split = append(split, int(fold)); fold < 0 {
			kept = append(kept, row)
		}
	}
	if len(split) != x.Len() {
		return nil, fmt.Errorf("there are %d rows, but folds for %d", x.Len(), len(split))
	}
	trials, places, err := r.trials(ctx, x.Select(kept))
	if err != nil {
		return nil, err
	}
	outcomes, err := machines.CrossPredict(ctx, trials, x, data.Numbers(array[float64](r, "y")), split, machines.Options{
		Type: kinds[kind], Tolerance: opts.Tolerance, ClassWeights: opts.ClassWeights, Scale: opts.Scale, AllowIndefinite: opts.AllowIndefinite,
	})
	if err != nil {
		return nil, err
	}
	var classes []int
	var values []float64
	for _, place := range places {
		o := outcomes[place]
		if o.Err != nil {
			return nil, o.Err
		}
		if classes = append(classes, o.Class...); o.Class == nil {
			values = append(values, o.Values...)
		}
	}
	return message{"class": classes, "values": values}, nil
}

// trials is given the rows that are never held out. It returns the trials that differ, and the place of each
// of the request's among them. Equal ones then tie, as do those of a linear kernel with several gammas.
func (r message) trials(ctx context.Context, kept *data.Rows) (trials []machines.Trial, places []int, err error) {
	common, own := message{}, map[string]message{}
	for field, value := range r {
		number, name, _ := strings.Cut(field, " ")
		if _, err := strconv.Atoi(number); err != nil {
			common[field] = value
		} else if own[number] == nil {
			own[number] = message{name: value}
		} else {
			own[number][name] = value
		}
	}
	seen := map[string]int{}
	for i := range int(r.number("trials")) {
		trial := maps.Clone(common)
		maps.Copy(trial, own[strconv.Itoa(i)])
		opts, err := trial.options()
		if err == nil && kept.Len() > 0 {
			_, err = trial.suit(ctx, &opts, kept)
		}
		if err != nil {
			return nil, nil, err
		}
		key := fmt.Sprintln(opts.Kernel, opts.Cost, opts.Nu, trial["epsilon"])
		if _, known := seen[key]; !known {
			seen[key] = len(trials)
			trials = append(trials, machines.Trial{Kernel: opts.Kernel, Cost: opts.Cost, Nu: opts.Nu, Epsilon: opts.Epsilon})
		}
		places = append(places, seen[key])
	}
	return trials, places, nil
}
