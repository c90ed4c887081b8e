// Package svmfile reads and writes LIBSVM's model files, and the range files of its svm-scale.
//
// It keeps what the files say as they say it. To predict with a LIBSVM model, load it with package
// model, which also converts its own models to this form.
package svmfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
)

// A Type is a kind of machine, numbered as by svm-train -s.
type Type int

// The types.
const (
	CSVC Type = iota
	NuSVC
	OneClass
	EpsilonSVR
	NuSVR
)

// A KernelType is a family of kernels, numbered as by svm-train -t.
type KernelType int

// The families.
const (
	Linear      KernelType = iota // t
	Polynomial                    // (gamma·t + coef0)^degree
	RBF                           // exp(−gamma·r²)
	Sigmoid                       // tanh(gamma·t + coef0)
	Precomputed                   // rows hold the kernel's values
)

var (
	typeNames   = []string{"c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"}
	kernelNames = []string{"linear", "polynomial", "rbf", "sigmoid", "precomputed"}
)

// A Kernel is a family with its parameters.
type Kernel struct {
	Type         KernelType
	Degree       int
	Gamma, Coef0 float64
}

// A Model is the content of a model file.
//
// Pairs of classes i < j come in the order (0,1), (0,2), …, (1,2), …; a model without classes has
// one pair. A pair's decision value is Σ coefficient·K − rho, which is positive for class i.
type Model struct {
	Type   Type
	Kernel Kernel
	Rho    []float64 // for each pair
	Labels []int32   // of a classifier's classes
	Counts []int     // of each class's vectors, which are grouped in the order of Labels

	ProbA, ProbB []float64 // for each pair; in regression, ProbA is the scale of the errors
	Marks        []float64 // for the probabilities of a one-class model

	// Coefficients has a column for each class but one. In the pair i < j, the vectors of class i
	// use column j−1 and those of class j use column i.
	Coefficients [][]float64
	// Vectors have the indices of their layout, or else count from 1. With a precomputed kernel,
	// each has one value, at index 0: the number of its training row.
	Vectors *data.Rows
}

// classifies reports whether the model has classes.
func (m *Model) classifies() bool { return m.Type == CSVC || m.Type == NuSVC }

// Check returns an error unless the parts of the model fit together.
func (m *Model) Check() error {
	if m.Type < CSVC || m.Type > NuSVR || m.Kernel.Type < Linear || m.Kernel.Type > Precomputed || m.Kernel.Degree < 0 || m.Vectors == nil {
		return errors.New("it lacks a valid type, kernel or vectors")
	}
	classes, labels := 2, 0
	if m.classifies() {
		classes, labels = len(m.Labels), len(m.Labels)
	}
	pairs, total := classes*(classes-1)/2, 0
	length := func(key string, got int, allowed ...int) error {
		if !slices.Contains(allowed, got) {
			return fmt.Errorf("%s has %d values, but must have %d", key, got, allowed[0])
		}
		return nil
	}
	faults := []error{
		length("label", len(m.Labels), labels), length("rho", len(m.Rho), pairs), length("nr_sv", len(m.Counts), labels),
		length("probA", len(m.ProbA), pairs, 0), length("prob_density_marks", len(m.Marks), 10, 0),
		length("a vector", len(m.Coefficients), classes-1),
	}
	for _, column := range m.Coefficients {
		faults = append(faults, length("a column of coefficients", len(column), m.Vectors.Len()))
	}
	for _, count := range m.Counts {
		total += min(max(count, 0), math.MaxInt32)
	}
	if m.classifies() {
		faults = append(faults, length("probB", len(m.ProbB), len(m.ProbA)))
		if total != m.Vectors.Len() || slices.ContainsFunc(m.Counts, func(n int) bool { return n < 0 }) {
			faults = append(faults, fmt.Errorf("nr_sv does not add up to the %d vectors", m.Vectors.Len()))
		}
		if len(slices.Compact(slices.Sorted(slices.Values(m.Labels)))) < classes {
			faults = append(faults, errors.New("two classes have the same label"))
		}
	}
	return cmp.Or(faults...)
}

// ErrLabel reports a class that the format cannot hold.
var ErrLabel = errors.New("LIBSVM's labels are whole numbers of 32 bits")
