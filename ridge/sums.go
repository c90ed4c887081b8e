package ridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/storage/sealed"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// Sums are all that a fit on a fixed basis needs to know of its rows, in a size that does not grow with them.
// Rows can be added at any time, and the sums of shards merge into those of the whole, up to rounding.
// They carry their kernel, scaling, basis and classes. They serve one goroutine at a time.
type Sums struct {
	form   *form
	seed   uint64
	lambda float64
	rows   int
	probes int // targets besides the outputs
	// parts hold the rows, dealt by their hashes so that some can be left out. Each is nil until it is needed.
	parts []*solve.Moments
}

// NewSums returns sums of no rows, with the scaling, the basis and the classes that suit the rows of a survey.
// If opts.Lambda is 0, they keep some rows apart so that [Sums.Solve] can choose λ.
func NewSums(ctx context.Context, k *kernel.Kernel, survey *basis.Survey, opts Options) (*Sums, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := opts.check(); err != nil {
		return nil, err
	}
	if dataset.IsLearned(opts.Scale) {
		return nil, errors.New("a survey has no targets to learn scales from: choose another scaling")
	}
	p, err := prepare.Surveyed(ctx, k, survey, opts.preparation())
	if err != nil {
		return nil, err
	}
	f, err := newForm(p, p.Survey.Target.Distinct(), max(1, len(opts.Names)), opts)
	if err != nil {
		return nil, err
	}
	b, err := p.ChooseBasis(ctx)
	if err != nil {
		return nil, err
	}
	return newSums(ctx, f, p, b, opts.Lambda, 0)
}

// newSums gives the form its basis and its features, and debits the sums.
func newSums(ctx context.Context, f *form, p *prepare.Problem, b *functions.Basis, lambda float64, probes int) (s *Sums, err error) {
	s = &Sums{form: f, seed: p.Seed, lambda: lambda, probes: probes, parts: make([]*solve.Moments, 1)}
	if lambda == 0 {
		s.parts = make([]*solve.Moments, solve.Folds(b.Len()))
	}
	f.basis, f.Basis = b, p.Describe(b)
	if f.Orthonormal, err = solve.NeedsOrthonormal(ctx, b, max(float64(p.Len), floats.Sum(p.Weights)), lambda); err == nil {
		err = s.take(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// take debits the parts, and their totals while λ is chosen. It also makes sure that a solver fits beside them.
func (s *Sums) take(ctx context.Context) error {
	features, err := s.form.loadFeatures(ctx)
	if err == nil {
		err = solve.Take(ctx, s.form.basis, int64(2*len(s.parts)-1)*solve.MomentsBytes(s.length()))
	}
	trial, release := resource.Scope(ctx)
	defer release()
	return cmp.Or(err, solve.Take(trial, s.form.basis, solve.NormalBytes(features)))
}

func (s *Sums) length() int { return s.form.basis.Len() + s.form.Outputs + s.probes }

func (s *Sums) part(i int) *solve.Moments {
	if s.parts[i] == nil {
		s.parts[i] = solve.NewMoments(s.length())
	}
	return s.parts[i]
}

// Empty returns sums of no rows that merge with these. They take little memory until they are given rows.
func (s *Sums) Empty() *Sums {
	empty := *s
	empty.rows, empty.parts = 0, make([]*solve.Moments, len(s.parts))
	return &empty
}

// Rows returns the number of rows of positive weight that were added.
func (s *Sums) Rows() int { return s.rows }

// Schema returns the training columns and their scaling, with which later rows should be read.
func (s *Sums) Schema() *data.Schema { return s.form.schema }

var errNoForm = errors.New("the sums are nil or zero: make them with NewSums or UnmarshalBinary")

// Add takes in some unscaled rows, their weights, of which nil means all 1, and each of their targets.
// Batches of a few thousand rows or more are the fastest. If it fails part of the way, as when
// its context ends, the sums hold an unknown share of the rows and must be discarded.
func (s *Sums) Add(ctx context.Context, x *data.Rows, weights []float64, targets ...data.Target) error {
	if s.form == nil {
		return errNoForm
	}
	b, err := prepare.NewBatch(s.form.schema, x, targets, weights)
	if err != nil {
		return err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if wanted := max(1, len(s.form.Names)); len(b.Targets) != wanted {
		return fmt.Errorf("the rows have %d targets, but the sums are for %d", len(b.Targets), wanted)
	}
	rows, err := s.form.encode(b)
	if err != nil {
		return err
	}
	return s.add(ctx, b.Raw, rows)
}

// add takes in a batch, whose rows are raw before their scaling.
func (s *Sums) add(ctx context.Context, raw *data.Rows, b solve.Batch) error {
	features, err := s.form.loadFeatures(ctx)
	if err != nil {
		return err
	}
	s.rows += len(b.Weights)
	if len(s.parts) == 1 {
		return s.part(0).Add(ctx, features, b)
	}
	dealt, done := make([][]int, len(s.parts)), 0.0
	for i, key := range dataset.RowsOf(raw).Keys(^s.seed) {
		part := solve.Fold(key, len(dealt))
		dealt[part] = append(dealt[part], i)
	}
	for i, rows := range dealt {
		share := float64(len(rows)) / float64(raw.Len())
		if err := s.part(i).Add(resource.Stage(ctx, done, done+share), features, b.Select(rows)); err != nil {
			// In the batch's own order, the error names the right row.
			return cmp.Or(s.part(i).Add(ctx, features, b), err)
		}
		done += share
	}
	return nil
}

// Merge takes in the rows of other, which it leaves as it is. Both must descend from one call of [NewSums],
// or from calls with the same arguments.
func (s *Sums) Merge(other *Sums) error {
	if s.form == nil || other == nil || other.form == nil {
		return errNoForm
	}
	if s.form != other.form {
		mine, err := s.header()
		theirs, otherErr := other.header()
		if err := errors.Join(err, otherErr); err != nil {
			return err
		}
		if !reflect.DeepEqual(mine, theirs) {
			return errors.New("the sums differ in their kernel, scaling, basis, classes or options, so they cannot be merged")
		}
	}
	for i, part := range other.parts {
		if part != nil {
			s.part(i).Merge(part)
		}
	}
	s.rows += other.rows
	return nil
}

// Solve returns the model of the rows so far, and leaves the sums as they are. Of the options it reads only Lambda,
// which overrides the one given to [NewSums].
func (s *Sums) Solve(ctx context.Context, opts Options) (*model.Model, error) {
	if s.rows == 0 {
		return nil, prepare.ErrNoRows
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := cmp.Or(checkLambda(opts.Lambda), s.take(ctx)); err != nil {
		return nil, err
	}
	solutions, err := s.solve(ctx, []float64{cmp.Or(opts.Lambda, s.lambda)})
	if err != nil {
		return nil, err
	}
	return newModel(s.form.parts(solutions[0], s.rows))
}

// solve returns a solution for each λ, of which 0 stands for one that it chooses.
func (s *Sums) solve(ctx context.Context, lambdas []float64) ([]*solve.Solution, error) {
	for i := range s.parts {
		if part := s.part(i); s.form.NoIntercept {
			part.AboutZero()
		}
	}
	total, features, solutions := solve.Total(s.parts...), *s.form.features, make([]*solve.Solution, len(lambdas))
	normal, err := solve.NewNormal(ctx, features)
	for i := 0; i < len(lambdas) && err == nil; i++ {
		lambda, how := lambdas[i], ""
		if lambda == 0 {
			lambda, how, err = normal.ChooseLambda(ctx, s.parts, total, s.form.Outputs)
		}
		if err == nil {
			solutions[i], err = solve.Raising(lambda, how != "", solve.Tolerance, func(lambda float64) (*solve.Solution, error) { return normal.Solve(ctx, total, lambda) })
		}
		if err == nil {
			noteLambda(ctx, solutions[i].Lambda, how)
			err = features.Expand(ctx, solutions[i].Coefficients)
		}
	}
	return solutions, err
}

const sumsName = "mercer ridge sums 2"

// A header is what sums must share to be merged.
type header struct {
	Kernel         string
	Schema, Points []byte
	Features       *functions.Explicit
	Outline        outline
	Seed           uint64
	Lambda         float64
	Parts          int
}

type savedSums struct {
	Header header
	Rows   int
	Parts  []savedMoments
}

type savedMoments struct {
	Part          int
	Weight        float64
	Mean, Scatter []float64
}

func (s *Sums) header() (h header, err error) {
	f := s.form
	if f == nil {
		return h, errNoForm
	}
	h = header{Kernel: f.kernel.String(), Features: f.basis.Explicit(), Outline: f.outline, Seed: s.seed, Lambda: s.lambda, Parts: len(s.parts)}
	if h.Schema, err = dataset.SchemaOf(f.schema).AppendBinary(nil); err == nil && h.Features == nil {
		h.Points, err = dataset.RowsOf(f.basis.Points()).AppendBinary(nil)
	}
	return h, err
}

// MarshalBinary returns the form that [Sums.UnmarshalBinary] reads.
func (s *Sums) MarshalBinary() ([]byte, error) {
	h, err := s.header()
	if err != nil {
		return nil, err
	}
	saved := savedSums{Header: h, Rows: s.rows}
	for i, part := range s.parts {
		if part != nil && part.Weight > 0 {
			saved.Parts = append(saved.Parts, savedMoments{i, part.Weight, part.Mean, part.Scatter.Packed()})
		}
	}
	return sealed.Marshal(sumsName, saved)
}

var errInconsistent = errors.New(sumsName + ": the parts do not fit together")

// UnmarshalBinary replaces the sums by those in b.
func (s *Sums) UnmarshalBinary(b []byte) error {
	var saved savedSums
	if err := sealed.Unmarshal(sumsName, b, &saved); err != nil {
		return err
	}
	h := saved.Header
	f, err := h.form()
	if err != nil {
		return fmt.Errorf("%s: %w", sumsName, err)
	}
	if h.Parts != 1 && h.Parts != solve.Folds(f.basis.Len()) || h.Parts == 1 && !(h.Lambda > 0) || f.Outputs < 1 || f.Outputs > functions.MaxSize {
		return errInconsistent
	}
	out := Sums{form: f, seed: h.Seed, lambda: h.Lambda, rows: saved.Rows, parts: make([]*solve.Moments, h.Parts)}
	for _, m := range saved.Parts {
		n := out.length()
		if m.Part < 0 || m.Part >= h.Parts || len(m.Mean) != n || int64(len(m.Scatter)) != int64(n)*int64(n+1)/2 {
			return errInconsistent
		}
		out.parts[m.Part] = &solve.Moments{Weight: m.Weight, Mean: m.Mean, Scatter: linalg.Unpack(n, m.Scatter)}
	}
	*s = out
	return nil
}

func (h *header) form() (f *form, err error) {
	f = &form{outline: h.Outline}
	if f.kernel, err = kernel.Parse(h.Kernel); err != nil {
		return nil, err
	}
	if f.schema, err = dataset.DecodeSchema[data.Schema](h.Schema); err == nil {
		f.kernel, err = lang.Resolve(f.kernel, f.schema)
	}
	if err != nil {
		return nil, err
	}
	if h.Features != nil {
		f.basis, err = functions.OnFeatures(context.Background(), f.kernel, *h.Features)
		return f, err
	}
	points, err := dataset.DecodeRows[data.Rows](h.Points)
	f.basis = functions.OnPoints(f.kernel, points)
	return f, err
}
