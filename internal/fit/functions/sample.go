package functions

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/storage/sealed"
)

const (
	// DefaultSize is the most functions in a basis whose size was not given.
	DefaultSize = 4000
	// Oversampling is how many rows are drawn for each that pivoting keeps.
	Oversampling = 3
	// leastSample is enough rows to test a kernel on, and to estimate their spread on a sphere.
	leastSample = 2048
)

// SurveyRows returns how many rows a survey keeps for a basis of some size, which may be 0.
func SurveyRows(size int, pivoted bool) int {
	size = min(MaxSize, cmp.Or(size, DefaultSize))
	if pivoted {
		size *= Oversampling
	}
	return max(size, leastSample)
}

// A Sample is a uniform draw of distinct rows: those with the smallest seeded hashes. It is therefore
// the same however the rows are ordered, repeated, or cut into batches and shards.
type Sample struct {
	size  int
	seed  uint64
	limit uint64 // no larger key is among the smallest
	held  map[uint64]bool
	parts []*data.Rows // which may differ in their categories or indices
}

// NewSample returns an empty sample that will keep up to size rows.
func NewSample(size int, seed uint64) *Sample {
	return &Sample{size: max(size, 1), seed: seed, limit: math.MaxUint64, held: map[uint64]bool{}}
}

// Add offers some unscaled rows, but for those of weight 0. Nil weights are all 1.
func (s *Sample) Add(x *data.Rows, weights []float64) {
	var taken []int
	keys, limit := dataset.RowsOf(x).Keys(s.seed), s.limit
	for i, key := range keys {
		if key <= s.limit && !s.held[key] && (weights == nil || weights[i] > 0) {
			s.held[key], taken = true, append(taken, i)
			if len(s.held) > s.size+s.size/4 {
				s.tighten()
			}
		}
	}
	if s.limit < limit {
		s.dropStale()
	}
	taken = slices.DeleteFunc(taken, func(i int) bool { return keys[i] > s.limit })
	if len(taken) > 0 {
		s.parts = append(s.parts, x.Select(taken))
	}
}

// tighten lowers the limit to the keys that are still needed.
func (s *Sample) tighten() {
	keys := make([]uint64, 0, len(s.held))
	for key := range s.held {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	s.limit = keys[s.size-1]
	for _, key := range keys[s.size:] {
		delete(s.held, key)
	}
}

// dropStale lets go of the rows beyond the limit.
func (s *Sample) dropStale() {
	var parts []*data.Rows
	for _, part := range s.parts {
		var kept []int
		for i, key := range dataset.RowsOf(part).Keys(s.seed) {
			if key <= s.limit {
				kept = append(kept, i)
			}
		}
		if kept != nil {
			parts = append(parts, part.Select(kept))
		}
	}
	s.parts = parts
}

// Merge offers the rows of a sample with the same size and seed.
func (s *Sample) Merge(other *Sample) error {
	if s.size != other.size || s.seed != other.seed {
		return fmt.Errorf("a sample of %d rows with seed %d cannot join one of %d with seed %d", other.size, other.seed, s.size, s.seed)
	}
	for _, part := range other.parts {
		s.Add(part, nil)
	}
	return nil
}

// Rows returns the sample in random order, scaled by a schema that was fitted to all the rows offered.
func (s *Sample) Rows(schema *data.Schema) (*data.Rows, error) {
	if len(s.parts) == 0 {
		return nil, errors.New("there are no rows to choose a basis from")
	}
	var keys []uint64
	scaled := make([]*data.Rows, len(s.parts))
	for i, part := range s.parts {
		var err error
		if scaled[i], err = schema.Apply(part); err != nil {
			return nil, err
		}
		if scaled[i].Columns() != schema.Columns() {
			return nil, errors.New("the sample has columns that the schema lacks")
		}
		keys = append(keys, dataset.RowsOf(part).Keys(s.seed)...)
	}
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
	return data.Concat(scaled...).Select(order[:min(len(order), s.size)]), nil
}

const sampleName = "mercer sample 1"

type savedSample struct {
	Size  int
	Seed  uint64
	Parts [][]byte
}

// MarshalBinary returns the form that [Sample.UnmarshalBinary] reads.
func (s *Sample) MarshalBinary() ([]byte, error) {
	saved := savedSample{Size: s.size, Seed: s.seed}
	for _, part := range s.parts {
		b, err := dataset.RowsOf(part).AppendBinary(nil)
		if err != nil {
			return nil, err
		}
		saved.Parts = append(saved.Parts, b)
	}
	return sealed.Marshal(sampleName, saved)
}

// UnmarshalBinary replaces the sample by the one in b.
func (s *Sample) UnmarshalBinary(b []byte) error {
	var saved savedSample
	if err := sealed.Unmarshal(sampleName, b, &saved); err != nil {
		return err
	}
	out := NewSample(saved.Size, saved.Seed)
	for _, b := range saved.Parts {
		part, err := dataset.DecodeRows[data.Rows](b)
		if err != nil {
			return err
		}
		out.Add(part, nil)
	}
	*s = *out
	return nil
}

// A Survey is what a basis.Survey has gathered.
type Survey struct {
	Totals dataset.Totals
	Sample *Sample
	Rows   int // of positive weight
	Target labelset.Tally
}

// A SurveyHolder is embedded in a basis.Survey, which so has a [Survey] without showing it to its users.
type SurveyHolder struct{ survey Survey }

func (h *SurveyHolder) held() *Survey { return &h.survey }

// SurveyOf returns what a basis.Survey has gathered.
func SurveyOf(s interface{ held() *Survey }) *Survey { return s.held() }
