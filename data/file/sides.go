package file

import (
	"context"
	"errors"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// sides holds the target and the weights that come from files of their own.
type sides struct {
	target, weights side
	used            int // the rows attached so far
}

type side struct {
	path   string
	values data.Target
}

// readSides also keeps a table from giving up its last column when the target is elsewhere.
func readSides(ctx context.Context, opts *Options) (*sides, error) {
	if opts.TargetFile != "" && opts.Target != "" || opts.WeightsFile != "" && opts.Weights != "" {
		return nil, errors.New("the target or the weights are given both as a column and as a file: choose one")
	}
	s := &sides{target: side{path: opts.TargetFile}, weights: side{path: opts.WeightsFile}}
	for _, side := range []*side{&s.target, &s.weights} {
		if side.path == "" {
			continue
		}
		set, err := Read(resource.Quiet(ctx), side.path, Options{Encoding: opts.Encoding, ReadOptions: data.ReadOptions{TargetOnly: true, Decimal: opts.Decimal}})
		if err != nil {
			return nil, err
		}
		if set.Rows.Columns() > 0 {
			return nil, fmt.Errorf("%s has more than one column: keep only the one with a value for each row", side.path)
		}
		side.values = set.Target
	}
	opts.NoTarget = opts.NoTarget || opts.TargetFile != ""
	if streamIf := opts.StreamIf; streamIf != nil && opts.TargetFile != "" {
		untold := s.target.values // All of it is known from the start.
		opts.StreamIf = func(rows int, bytes int64, _ data.Target, _ []float64) bool {
			target := untold
			untold = data.Target{}
			return streamIf(rows, bytes, target, nil)
		}
	}
	return s, nil
}

// attach gives set the next values, which must be the last if set is the whole file.
func (s *sides) attach(set *data.Set) error {
	if s.target.path == "" && s.weights.path == "" {
		return nil
	}
	rows := make([]int, 0, set.Rows.Len())
	for i, row := range set.FileRows() {
		if row >= 0 {
			rows = append(rows, s.used+i)
		}
	}
	s.used += len(rows) + len(set.Dropped)
	if err := s.check(func(values int) bool { return values == s.used || !set.Whole && values > s.used }); err != nil {
		return err
	}
	if s.target.path != "" {
		set.Target = s.target.values.Select(rows)
	}
	if s.weights.path != "" {
		var err error
		if set.Weights, err = s.weights.values.Select(rows).Values(); err != nil {
			return fmt.Errorf("%s holds text: weights are numbers", s.weights.path)
		}
	}
	return nil
}

func (s *sides) checkUsedUp() error {
	return s.check(func(values int) bool { return values == s.used })
}

func (s *sides) check(fits func(values int) bool) error {
	for _, side := range []side{s.target, s.weights} {
		if side.path != "" && !fits(side.values.Len()) {
			return fmt.Errorf("%d rows were read, but %s has %d values: give one for each row", s.used, side.path, side.values.Len())
		}
	}
	return nil
}
