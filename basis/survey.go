package basis

import (
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/storage/sealed"
)

// A Survey is the first of two passes over rows that do not fit in memory. It gathers what must be
// settled before any sum is taken: the scaling, the candidates for a basis, and the classes.
// Surveys of shards merge, in any order, into that of the whole. It serves one goroutine.
type Survey struct {
	Totals data.Totals
	Rows   int // of positive weight
	Target data.Tally
	sample *functions.Sample
}

// NewSurvey returns an empty survey that keeps enough rows for a choice of basis.
func NewSurvey(c Choice, seed uint64) *Survey {
	return &Survey{sample: functions.NewSample(functions.SurveyRows(c.Size, c.Select == Pivoted), seed)}
}

var errNil = errors.New("the rows are nil, or a survey was not made by NewSurvey or UnmarshalBinary")

// Add takes in some unscaled rows, their targets if they have any, and their weights, of which nil means all 1.
func (s *Survey) Add(x *data.Rows, y data.Target, weights []float64) error {
	if x == nil || s.sample == nil {
		return errNil
	}
	if y.Len() != 0 && y.Len() != x.Len() {
		return fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
	}
	if err := s.Totals.Add(x, weights); err != nil {
		return err
	}
	s.sample.Add(x, weights)
	s.Target.Add(y, weights)
	for i := range x.Len() {
		if weights == nil || weights[i] > 0 {
			s.Rows++
		}
	}
	return nil
}

// Merge takes in the rows of a survey with the same choice and seed.
func (s *Survey) Merge(other *Survey) error {
	if other == nil || s.sample == nil || other.sample == nil {
		return errNil
	}
	totals := s.Totals
	if err := totals.Merge(&other.Totals); err != nil {
		return err
	}
	if err := s.sample.Merge(other.sample); err != nil {
		return err
	}
	s.Totals, s.Rows = totals, s.Rows+other.Rows
	s.Target.Merge(&other.Target)
	return nil
}

// Sample returns the distinct rows that were drawn, in random order, scaled by a schema of all the rows.
func (s *Survey) Sample(schema *data.Schema) (*data.Rows, error) { return s.sample.Rows(schema) }

const surveyName = "mercer survey 2"

type savedSurvey struct {
	Totals *data.Totals
	Sample *functions.Sample
	Rows   int
	Target data.Tally
}

// MarshalBinary returns the form that [Survey.UnmarshalBinary] reads.
func (s *Survey) MarshalBinary() ([]byte, error) {
	return sealed.Marshal(surveyName, savedSurvey{&s.Totals, s.sample, s.Rows, s.Target})
}

// UnmarshalBinary replaces the survey by the one in b.
func (s *Survey) UnmarshalBinary(b []byte) error {
	saved := savedSurvey{Totals: new(data.Totals), Sample: functions.NewSample(1, 0)}
	if err := sealed.Unmarshal(surveyName, b, &saved); err != nil {
		return err
	}
	*s = Survey{*saved.Totals, saved.Rows, saved.Target, saved.Sample}
	return nil
}
