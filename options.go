package mercer

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
)

// A Task says what kind of target is predicted. The empty one is told from the target.
type Task string

// The tasks.
const (
	Classify Task = "classify"
	Regress  Task = "regress"
)

// Options adjust [Train] and [Tune]. The zero value chooses everything from the data.
//
// A field with an option tag belongs to some methods only, and setting it for another is an [*OptionError].
// The packages svm, ridge, gp and kpca say what each does and what its default is.
type Options struct {
	Method Method
	Task   Task
	Kernel *kernel.Kernel // nil means the method's default
	Scale  data.Scale
	// AllowIndefinite trains even if the kernel is shown not to be valid on the rows.
	AllowIndefinite bool
	Seed            uint64

	// Folds makes [Train] cross-validate as well. For [Tune], 0 means 5.
	Folds  int
	Metric metrics.Metric
	// Groups names a column, which is then no feature: rows with one value in it stay in one fold. For [Rows] it is one of the IDs.
	// Ordered names a feature of numbers or dates: each fold is predicted from earlier rows only.
	// Both also hold for the rows that are held out for probabilities and intervals.
	Groups, Ordered string
	// Exhaustive makes [Tune] score every cell on all rows, where it would drop the hopeless ones early.
	Exhaustive bool

	// For the support vector machines. The other classifiers take the last three too.
	Cost         float64            `option:"cost"`
	Nu           float64            `option:"nu"`
	Epsilon      *float64           `option:"epsilon"`
	Tolerance    float64            `option:"tolerance"`
	Probability  bool               `option:"probability"`
	ClassWeights map[string]float64 `option:"class-weight"`
	Balanced     bool               `option:"class-weight"` // weights inverse to the classes' sizes

	// For ridge, gp and pca. BasisFile names a file with the points of the basis.
	Basis     basis.Choice `option:"basis"`
	BasisFile string       `option:"basis"`

	// For ridge. Targets names several columns, which are predicted at once.
	Lambda      float64  `option:"lambda"`
	Targets     []string `option:"targets"`
	NoIntercept bool     `option:"no-intercept"`

	// For gp.
	Noise     *float64           `option:"noise"`
	Amplitude *float64           `option:"amplitude"`
	Mean      *float64           `option:"mean"`
	Trend     []string           `option:"trend"`
	Start     map[string]float64 `option:"start"`

	// For pca.
	Components int `option:"components"`

	mayLearnKernel bool // set by Train
}

// given returns the names of the methods' options that are set.
func (o *Options) given() (names []string) {
	for field, value := range reflect.ValueOf(o).Elem().Fields() {
		if name := field.Tag.Get("option"); name != "" && !value.IsZero() {
			names = append(names, name)
		}
	}
	return names
}

func (o *Options) weighsClasses() bool { return o.Balanced || len(o.ClassWeights) > 0 }

// Check reports what is wrong with the options, whatever the data.
func (o *Options) Check() error {
	if !slices.Contains([]Task{"", Classify, Regress}, o.Task) {
		return fmt.Errorf("the task is %q, but must be %s or %s", o.Task, Classify, Regress)
	}
	if o.Groups != "" && o.Ordered != "" {
		return errors.New("folds can follow groups or an order, but not both")
	}
	if o.Method == Auto && o.Kernel != nil {
		return errors.New("auto learns the kernel: give it none, or choose another method")
	}
	if o.Method != "" {
		if _, err := o.find(o.Method); err != nil {
			return err
		}
	}
	return prepare.CheckBasis(o.Basis)
}

// An OptionError reports an option that the method does not have.
type OptionError struct {
	Method  Method
	Option  string   // as in the field's tag
	Methods []Method // that have it
}

func (e *OptionError) Error() string { return fmt.Sprintf("%s has no option %s", e.Method, e.Option) }

// ErrUniqueTarget is the error for a target of text that does not repeat, unless the task is given.
var ErrUniqueTarget = errors.New("nearly every row has a text of its own, as in a column of ids, dates or notes")

// The errors for something that a call needs and was not given.
var (
	ErrNoTarget = errors.New("there is no target")
	ErrNoFolds  = errors.New("a metric scores a cross-validation, which needs a number of folds")
)
