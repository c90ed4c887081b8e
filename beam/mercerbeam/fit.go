package mercerbeam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

// FitOptions adjust [FitRidge]. The zero value chooses λ, the basis and the task.
// The functions in the options do not travel to the workers, and are never called.
type FitOptions struct {
	Read  file.Options
	Ridge ridge.Options
	Limits
	// Regress fits a target of a few integers as a quantity. Without it, such a target is taken for classes.
	Regress bool
	// BasisFile names a file of points, in place of Ridge.Basis.Points.
	BasisFile string
}

func (o FitOptions) check() error {
	switch r := o.Ridge; {
	case r.Basis.All:
		return errors.New("a basis of all rows needs them on one machine: choose a size or give points")
	case r.Weights != nil || len(r.Names) > 1:
		return errors.New("many files are fitted for one target, with any weights in a column")
	case r.Scale == data.ScaleLearn:
		return errors.New("learning a scale for each column needs the rows on one machine: choose another scaling")
	case !(r.Lambda >= 0):
		return fmt.Errorf("lambda is %v, but must be positive", r.Lambda)
	}
	return cmp.Or(prepare.CheckBasis(o.Ridge.Basis), checkReading(o.Read))
}

// FitRidge fits ridge on a basis to the rows of some files, and returns a collection of one [*model.Model].
// A nil kernel stands for rbf. Up to rounding, the model is that of [ridge.FitStream] on the same rows.
//
// It reads the start of the first file that has rows, which settles the columns and the target. The
// pipeline then reads every file twice: for the scaling and the basis, and for the sums.
func FitRidge(ctx context.Context, s beam.Scope, k *kernel.Kernel, files []string, opts FitOptions) (beam.PCollection, error) {
	k = cmp.Or(k, kernel.MustParse("rbf"))
	if err := cmp.Or(lang.CheckBound(k), opts.check()); err != nil {
		return beam.PCollection{}, err
	}
	lang.Narrow(&opts.Read.ReadOptions, k)
	columns, err := firstColumns(ctx, files, opts.Read)
	if err == nil && opts.BasisFile != "" {
		opts.Ridge.Basis.Points, err = readPoints(ctx, opts.BasisFile, columns, opts.Read)
	}
	survey, plan := &surveyFn{FitOptions: opts}, &planFn{FitOptions: opts, Kernel: k.String(), Files: len(files)}
	if err == nil {
		survey.Columns, err = dataset.SchemaOf(columns).AppendBinary(nil)
	}
	if points := opts.Ridge.Basis.Points; err == nil && points != nil {
		plan.Points, err = dataset.RowsOf(points).AppendBinary(nil)
	}
	if err = cmp.Or(err, prepare.CheckBasis(opts.Ridge.Basis)); err != nil {
		return beam.PCollection{}, err
	}

	s = s.Scope("mercer.FitRidge")
	shards := distribute(s, files)
	surveys, finished := beam.ParDo2(s, survey, shards)
	empty, rows := beam.ParDo2(s, plan, combine(s.Scope("surveys"), mergeSurveys, surveys, len(files)), beam.SideInput{Input: finished})
	sums, summed := beam.ParDo2(s, &sumFn{opts}, shards, beam.SideInput{Input: empty})
	total := combine(s.Scope("sums"), mergeSums, sums, len(files))
	return beam.ParDo(s, &solveFn{opts, len(files)}, total, beam.SideInput{Input: summed}, beam.SideInput{Input: rows}), nil
}

// surveyFn is the first pass over a file.
type surveyFn struct {
	FitOptions
	Columns []byte // the schema of [firstColumns]
}

func (f *surveyFn) ProcessElement(ctx context.Context, in shard, emit func(*basis.Survey), finish func(int)) error {
	columns, err := dataset.DecodeSchema[data.Schema](f.Columns)
	if err != nil {
		return err
	}
	survey, dropped := basis.NewSurvey(f.Ridge.Basis, f.Ridge.Seed), 0
	err = readBatches(resource.Quiet(f.on(ctx, "")), in.Path, following(f.Read, columns, data.ForSurveying), func(set *data.Set) error {
		if (dataset.RowsOf(set.Rows).Layout().Columns == nil) != (dataset.SchemaOf(columns).Layout().Columns == nil) {
			return errors.New("tables and LIBSVM files cannot be fitted together: convert one kind, or narrow the pattern")
		}
		dropped += len(set.Dropped)
		if set.Target.Len() != set.Rows.Len() {
			return errors.New("the rows have no target: give each a label")
		}
		if _, err := set.Target.Values(); err != nil && f.Regress {
			return err
		}
		return survey.Add(set.Rows, set.Target, set.Weights)
	})
	if dropped > 0 {
		resource.Notef(f.on(ctx, in.Path+": "), "rows that are left out for a missing cell: %d", dropped)
	}
	if err == nil {
		emit(survey)
		finish(in.Index)
	}
	return err
}

// planFn turns the survey of all rows into sums of none, which carry the scaling and the basis, and their count.
type planFn struct {
	FitOptions
	Kernel string
	Files  int
	Points []byte // of Ridge.Basis, if it has any
}

func (f *planFn) ProcessElement(ctx context.Context, survey *basis.Survey, finished []int, empty func(*ridge.Sums), rows func(int)) error {
	if len(finished) != f.Files {
		return nil
	}
	opts := f.Ridge
	ctx = f.on(ctx, "")
	k, err := kernel.Parse(f.Kernel)
	if err == nil && len(f.Points) > 0 {
		opts.Basis.Points, err = dataset.DecodeRows[data.Rows](f.Points)
	}
	if err != nil {
		return err
	}
	seen := functions.SurveyOf(survey)
	if !f.Regress && !opts.Classify {
		opts.Classify = seen.Target.IsCategorical() && len(seen.Target.Labels) > 1
	}
	sums, err := ridge.NewSums(ctx, k, survey, opts)
	if err == nil {
		empty(sums)
		rows(seen.Rows)
	}
	return err
}

// sumFn is the second pass over a file.
type sumFn struct{ FitOptions }

func (f *sumFn) ProcessElement(ctx context.Context, in shard, empty []*ridge.Sums, emit func(*ridge.Sums), finish func(int)) error {
	if len(empty) == 0 {
		return nil
	}
	sums := empty[0].Empty()
	ctx = resource.Quiet(f.on(ctx, ""))
	err := readBatches(ctx, in.Path, following(f.Read, sums.Schema(), data.ForFitting), func(set *data.Set) error {
		return sums.Add(ctx, set.Rows, set.Weights, set.Target)
	})
	if err == nil {
		emit(sums)
		finish(in.Index)
	}
	return err
}

type solveFn struct {
	FitOptions
	Files int
}

func (f *solveFn) ProcessElement(ctx context.Context, sums *ridge.Sums, finished []int, surveyed int, emit func(*model.Model)) error {
	if len(finished) != f.Files {
		return nil
	}
	if sums.Rows() != surveyed {
		return fmt.Errorf("the first pass read %d rows and the second %d: the files must not change while they are learned from", surveyed, sums.Rows())
	}
	opts := f.Ridge
	ctx = f.on(ctx, "")
	m, err := sums.Solve(ctx, opts)
	if err == nil {
		emit(m)
	}
	return err
}

func mergeSurveys(a, b *basis.Survey) (*basis.Survey, error) { return a, a.Merge(b) }

func mergeSums(a, b *ridge.Sums) (*ridge.Sums, error) { return a, a.Merge(b) }

// fanOut is how many workers share the merging of many parts, before one merges their results.
const fanOut = 32

// combine merges a number of parts into one.
func combine(s beam.Scope, merge any, parts beam.PCollection, count int) beam.PCollection {
	if count > 2*fanOut {
		parts = beam.DropKey(s, beam.CombinePerKey(s, merge, beam.ParDo(s, &spreadFn{}, parts)))
	}
	return beam.Combine(s, merge, parts)
}

// spreadFn gives all parts of a bundle one key, so that they are merged before they are sent.
type spreadFn struct{ key int }

func (f *spreadFn) StartBundle() { f.key = rand.IntN(fanOut) }

func (f *spreadFn) ProcessElement(part beam.T) (int, beam.T) { return f.key, part }
