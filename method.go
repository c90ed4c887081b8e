package mercer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

// A Method is a way to learn. The empty one is [Auto] for a table, unless the options have a kernel or a setting that
// it lacks. Otherwise it is [SVC] for classes and [Ridge] for a quantity.
type Method string

// The methods.
const (
	Auto     Method = "auto" // learns the kernel: see package auto
	SVC      Method = "svc"
	NuSVC    Method = "nu-svc"
	SVR      Method = "svr"
	NuSVR    Method = "nu-svr"
	OneClass Method = "one-class"
	Ridge    Method = "ridge"
	GP       Method = "gp"
	PCA      Method = "pca"
)

// A method is what a [Method] names.
type method struct {
	name    Method
	tasks   []Task   // none if it needs no target, so that a table's last column is a feature
	options []string // the tags of those that it takes
	// regresses is set if it takes any numbers for a quantity, unless it is told otherwise. It then streams no classes.
	regresses bool
	streams   bool // fit also takes a job with a stream
	fit       func(context.Context, *job) (*model.Model, error)
	// learner is for a method whose folds can share work. Any other is fitted anew to each.
	learner func(*job) (tune.Learner, error)
	// calibrate, if not nil, adds probabilities or intervals to the final model.
	calibrate func(context.Context, *job, *model.Model) (*model.Model, error)
}

var methods = slices.Concat([]method{autoMethod}, svmMethods, []method{ridgeMethod, gpMethod, pcaMethod})

// Methods lists them all.
func Methods() (names []Method) {
	for _, m := range methods {
		names = append(names, m.name)
	}
	return names
}

// find returns the named method, if it can do the task and takes all of the options.
func (o *Options) find(name Method) (*method, error) {
	at := slices.Index(Methods(), name)
	if at < 0 {
		return nil, fmt.Errorf("there is no method %q: choose from %v", name, Methods())
	}
	found := &methods[at]
	if o.Task != "" && !slices.Contains(found.tasks, o.Task) {
		return nil, fmt.Errorf("%s does not %s: leave out the task or the method", name, o.Task)
	}
	for _, option := range o.given() {
		if !slices.Contains(found.options, option) {
			stray := &OptionError{Method: name, Option: option}
			for _, m := range methods {
				if slices.Contains(m.options, option) {
					stray.Methods = append(stray.Methods, m.name)
				}
			}
			return nil, stray
		}
	}
	return found, nil
}

// A job is what a method is given. Its task is settled, unless the method needs no target.
type job struct {
	Options
	method *method
	// Set has the rows, unless they are too many to hold. It then has the first, and each label once.
	*data.Set
	stream  data.Stream     // nil if the rows are held
	folding folds.Options   // the seed, and each row's group or time
	tally   *labelset.Tally // of the target, once it is needed
	close   func()          // ends the reading
}

// newJob reads the data and settles the method and the task. Options that are wrong are reported first.
// The caller closes the job.
func newJob(ctx context.Context, d Data, opts Options, mayStream bool) (_ *job, err error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	j := &job{Options: opts, close: func() {}}
	defer func() {
		if err != nil {
			j.close()
		}
	}()
	if err := j.askForTargets(&d); err != nil {
		return nil, err
	}
	if opts.Method != "" {
		j.method, _ = opts.find(opts.Method)
		d.opts.NoTarget = j.method.tasks == nil
	}
	if opts.Method == Auto {
		j.learnKernel(&d.opts.ReadOptions)
	} else if opts.mayLearnKernel {
		d.opts.OnTable = j.learnKernel
	}
	d.opts.Keep = slices.Concat(d.opts.Keep, opts.Trend)
	opts.askForFolding(&d)
	if err := j.read(ctx, d, mayStream && opts.Groups == "" && opts.Ordered == "" && !opts.weighsClasses()); err != nil {
		return nil, opts.blameGroups(err)
	}
	if len(j.MoreTargets) > 0 && j.Targets == nil && opts.Method != Ridge {
		return nil, errors.New("several targets need the method ridge")
	}
	if err := j.readFolding(d); err != nil {
		return nil, d.named(err)
	}
	if j.method != nil && j.method.tasks == nil {
		return j, nil
	}
	if j.Target.Len() == 0 {
		return nil, d.named(ErrNoTarget)
	}
	return j, j.choose(ctx)
}

// knownTask returns the task if the options alone tell it.
func (j *job) knownTask() Task {
	switch {
	case j.Task != "":
		return j.Task
	case j.method != nil && len(j.method.tasks) == 1:
		return j.method.tasks[0]
	case j.Targets != nil || j.Set != nil && len(j.MoreTargets) > 0:
		return Regress
	}
	return ""
}

// choose fills in the task and the method, and says why in a note.
func (j *job) choose(ctx context.Context) (err error) {
	j.Task = j.knownTask()
	guessed, reason := j.Task == "", "the task is to "+string(j.Task)
	if guessed {
		reason = "the target"
		if column := dataset.RowsOf(j.Rows).Layout().Target; column != "" {
			reason += fmt.Sprintf(", column %q,", column)
		}
		if j.hasClasses() && !j.takesNumbers(j.Target) && !j.takesConstant() {
			if j.labelsAreUnique() {
				return fmt.Errorf("%s is neither classes nor a quantity: %w", reason, ErrUniqueTarget)
			}
			j.Task, reason = Classify, reason+" looks like classes"
		} else {
			j.Task, reason = Regress, reason+" looks like a quantity"
		}
	}
	if j.method == nil {
		j.Method = map[Task]Method{Classify: SVC, Regress: Ridge}[j.Task]
		if j.method, err = j.find(j.Method); err != nil {
			return fmt.Errorf("%s, and %w", reason, err)
		}
		resource.Notef(ctx, "%s, so the method is %s", reason, j.Method)
	} else if _, notNumbers := j.Target.Values(); guessed && j.Task == Classify && notNumbers == nil {
		resource.Notef(ctx, "%s, so %s predicts labels, unless the task is to regress", reason, j.Method)
	}
	switch {
	case j.Task == Regress && j.weighsClasses():
		err = classweight.ErrQuantity
	case j.Task == Regress:
		_, err = j.Target.Values()
	case j.weighsClasses(): // A fold passes over a label that it lacks, so a wrong one is reported here.
		_, err = classweight.Rows(j.Target, j.Weights, j.ClassWeights, j.Balanced)
	}
	return err
}

// labelsAreUnique reports whether so few labels repeat that hardly a row has another of its class to be learned from.
func (j *job) labelsAreUnique() bool {
	const leastRows = 20
	return !j.tally.Verbatim && j.tally.Rows >= leastRows && 5*len(j.tally.Labels) > 4*j.tally.Rows
}

// takesConstant reports whether a method was named that can regress the target, which is one number and so gives nothing to classify.
func (j *job) takesConstant() bool {
	values, err := j.tally.Distinct().Values()
	return j.method != nil && !j.weighsClasses() && err == nil && len(slices.Compact(slices.Clone(values))) == 1
}

// takesNumbers reports whether the method regresses a target that may look like classes.
func (j *job) takesNumbers(y data.Target) bool {
	_, err := y.Values()
	return j.method != nil && j.method.regresses && j.Task != Classify && !j.weighsClasses() && err == nil
}

// hasClasses reports whether the target looks like classes.
func (j *job) hasClasses() bool {
	if j.tally == nil {
		if labelset.HasFraction(j.Target, j.Weights) {
			return false
		}
		j.tally = labelset.Of(j.Target, j.Weights)
	}
	return j.tally.IsCategorical()
}

// learner returns the method as package tune takes it.
func (j *job) learner() (tune.Learner, error) {
	switch {
	case j.method.tasks == nil:
		return tune.Learner{}, fmt.Errorf("%s has no target by which held-out rows could be scored, so it cannot be cross-validated", j.Method)
	case j.method.learner != nil:
		return j.method.learner(j)
	}
	return tune.Custom(func(ctx context.Context, k *kernel.Kernel, set *data.Set, how tune.Options) (*model.Model, error) {
		fold := *j
		fold.Set, fold.Kernel, fold.folding.Groups, fold.folding.Order = set, k, how.Groups, how.Order
		fold.ClassWeights = classweight.Among(set.Target, j.ClassWeights)
		return j.method.fit(ctx, &fold)
	}, tune.CustomOptions{Classify: j.Task == Classify, Weights: j.Weights, Scale: j.Scale}), nil
}

// calibrated completes the final model.
func (j *job) calibrated(ctx context.Context, m *model.Model) (*model.Model, error) {
	if strays := dataset.SchemaOf(m.Schema()).Strays(); strays != nil {
		resource.Notef(ctx, "the scaling ignores values far from all others, which may be codes for missing ones: %s",
			strings.Join(strays[:min(len(strays), 8)], ", "))
	}
	if j.method.calibrate == nil {
		return m, nil
	}
	return j.method.calibrate(ctx, j, m)
}

func (j *job) validation() tune.Options {
	metric := j.Metric
	if j.Balanced { // Plain accuracy would choose the cell that undoes the balance.
		metric = cmp.Or(metric, metrics.BalancedAccuracy)
	}
	return tune.Options{Folds: j.Folds, Metric: metric, Seed: j.Seed, Groups: j.folding.Groups, Order: j.folding.Order, Exhaustive: j.Exhaustive}
}
