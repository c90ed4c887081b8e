package basis

import (
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/storage/sealed"
)

// A Survey is the first of two passes over rows that do not fit in memory. It gathers what must be
// settled before any sum is taken: the scaling, the candidates for a basis, and the classes.
// Surveys of shards merge, in any order, into that of the whole. It serves one goroutine.
type Survey struct{ holder }

type holder = functions.SurveyHolder

func (s *Survey) parts() *functions.Survey { return functions.SurveyOf(&s.holder) }

// NewSurvey returns an empty survey that keeps enough rows for a choice of basis.
func NewSurvey(c Choice, seed uint64) *Survey {
	s := new(Survey)
	s.parts().Sample = functions.NewSample(functions.SurveyRows(c.Size, c.Select == Pivoted), seed)
	return s
}

var errNil = errors.New("the rows are nil, or a survey was not made by NewSurvey or UnmarshalBinary")

// Add takes in some unscaled rows, their targets if they have any, and their weights, of which nil means all 1.
func (s *Survey) Add(x *data.Rows, y data.Target, weights []float64) error {
	p := s.parts()
	if x == nil || p.Sample == nil {
		return errNil
	}
	if y.Len() != 0 && y.Len() != x.Len() {
		return fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
	}
	if err := p.Totals.Add(dataset.RowsOf(x), weights); err != nil {
		return err
	}
	p.Sample.Add(x, weights)
	p.Target.Add(y, weights)
	for i := range x.Len() {
		if weights == nil || weights[i] > 0 {
			p.Rows++
		}
	}
	return nil
}

// Merge takes in the rows of a survey with the same choice and seed.
func (s *Survey) Merge(other *Survey) error {
	if other == nil || s.parts().Sample == nil || other.parts().Sample == nil {
		return errNil
	}
	p, q := s.parts(), other.parts()
	totals := p.Totals
	if err := totals.Merge(&q.Totals); err != nil {
		return err
	}
	if err := p.Sample.Merge(q.Sample); err != nil {
		return err
	}
	p.Totals, p.Rows = totals, p.Rows+q.Rows
	p.Target.Merge(&q.Target)
	return nil
}

const surveyName = "mercer survey 2"

// MarshalBinary returns the form that [Survey.UnmarshalBinary] reads.
func (s *Survey) MarshalBinary() ([]byte, error) {
	return sealed.Marshal(surveyName, s.parts())
}

// UnmarshalBinary replaces the survey by the one in b.
func (s *Survey) UnmarshalBinary(b []byte) error {
	saved := functions.Survey{Sample: functions.NewSample(1, 0)}
	if err := sealed.Unmarshal(surveyName, b, &saved); err != nil {
		return err
	}
	*s.parts() = saved
	return nil
}
