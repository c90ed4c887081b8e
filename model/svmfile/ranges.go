package svmfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// An Interval is a pair of ends.
type Interval struct{ Low, High float64 }

// onto maps v linearly from the interval onto another, so that the ends meet exactly.
func (span *Interval) onto(to Interval, v float64) float64 {
	switch v {
	case span.Low:
		return to.Low
	case span.High:
		return to.High
	}
	return to.Low + (to.High-to.Low)*(v-span.Low)/(span.High-span.Low)
}

// A Feature is the range of the values at one index.
type Feature struct {
	Index uint64
	Interval
}

// Ranges are the content of a range file: linear maps of the features, and perhaps of the target.
type Ranges struct {
	To       Interval  // where each feature's range goes
	Features []Feature // by ascending index; one that is not listed, or has no width, is dropped

	ScalesTarget     bool
	Target, TargetTo Interval
}

// Measure returns the range of each feature that varies. A missing entry counts as 0.
func Measure(x *data.Rows) []Feature {
	features, counts := make([]Feature, x.Columns()), make([]int, x.Columns())
	for j := range features {
		features[j] = Feature{dataset.RowsOf(x).Index(j), Interval{math.Inf(1), math.Inf(-1)}}
	}
	var scratch []float64
	for i := range x.Len() {
		row := x.RowIn(&scratch, i)
		for k, v := range row.Value {
			j := row.Column(k)
			if counts[j]++; v < features[j].Low {
				features[j].Low = v
			}
			if v > features[j].High {
				features[j].High = v
			}
		}
	}
	for j := range features {
		if f := &features[j]; counts[j] < x.Len() {
			f.Low, f.High = min(f.Low, 0), max(f.High, 0)
		}
	}
	return slices.DeleteFunc(features, func(f Feature) bool { return f.Low == f.High })
}

// ParseRanges reads a range file.
func ParseRanges(file []byte) (*Ranges, error) {
	r := &Ranges{}
	var wanted []*Interval // by the lines that follow
	features := false
	for i, line := range strings.Split(string(file), "\n") {
		var err error
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case len(wanted) > 0:
			err, wanted = wanted[0].parse(words), wanted[1:]
		case features:
			err = r.addFeature(words)
		case slices.Equal(words, []string{"y"}) && !r.ScalesTarget:
			r.ScalesTarget, wanted = true, []*Interval{&r.TargetTo, &r.Target}
		case slices.Equal(words, []string{"x"}):
			features, wanted = true, []*Interval{&r.To}
		default:
			err = errors.New("a range file has the line x or y here")
		}
		if err != nil {
			return nil, &dataset.LineError{Line: i + 1, Err: err}
		}
	}
	if !features || len(wanted) > 0 {
		return nil, errors.New("the range file is cut short: it lacks the line x and its limits")
	}
	return r, nil
}

func (span *Interval) parse(words []string) error {
	var ends []float64
	if err := list(&ends, parseReal)(words); err != nil {
		return err
	}
	if len(ends) != 2 || ends[0] > ends[1] {
		return errors.New("a range is its lower end and then its upper")
	}
	span.Low, span.High = ends[0], ends[1]
	return nil
}

func (r *Ranges) addFeature(words []string) error {
	index, err := strconv.ParseUint(words[0], 10, 64)
	if n := len(r.Features); err != nil || n > 0 && index <= r.Features[n-1].Index {
		return fmt.Errorf("%.40q is not an index above the one before it", words[0])
	}
	r.Features = append(r.Features, Feature{Index: index})
	return r.Features[len(r.Features)-1].parse(words[1:])
}

// Write writes the range file.
func (r *Ranges) Write(w io.Writer) error {
	var b []byte
	if r.ScalesTarget {
		b = fmt.Appendf(b, "y\n%.17g %.17g\n%.17g %.17g\n", r.TargetTo.Low, r.TargetTo.High, r.Target.Low, r.Target.High)
	}
	b = fmt.Appendf(b, "x\n%.17g %.17g\n", r.To.Low, r.To.High)
	for _, f := range r.Features {
		b = fmt.Appendf(b, "%d %.17g %.17g\n", f.Index, f.Low, f.High)
	}
	_, err := w.Write(b)
	return err
}

// Scale writes the scaled rows and targets in LIBSVM's format, with six digits to a value and no zeros,
// and returns the number of values written.
func (r *Ranges) Scale(ctx context.Context, w io.Writer, x *data.Rows, targets []float64) (entries int64, err error) {
	if len(targets) != x.Len() {
		return 0, fmt.Errorf("there are %d rows but %d targets", x.Len(), len(targets))
	}
	// Where 0 goes to 0, as it does in wide sparse data, a missing entry takes no work.
	byColumn, filled := make([]*Feature, x.Columns()), []Feature(nil)
	for i, column := 0, 0; i < len(r.Features); i++ {
		f := &r.Features[i]
		for column < x.Columns() && dataset.RowsOf(x).Index(column) < f.Index {
			column++
		}
		if f.Low != f.High && column < x.Columns() && dataset.RowsOf(x).Index(column) == f.Index {
			byColumn[column] = f
		}
		if f.Low != f.High && f.onto(r.To, 0) != 0 {
			filled = append(filled, *f)
		}
	}
	var written atomic.Int64
	err = writeLines(ctx, w, x.Len(), 1+len(filled)+dataset.RowsOf(x).Entries()/max(1, x.Len()), func(b []byte, i int, scratch *[]float64) ([]byte, error) {
		target, row, rest, count := targets[i], x.RowIn(scratch, i), filled, 0
		if r.ScalesTarget {
			target = r.Target.onto(r.TargetTo, target)
		}
		b = appendReal(b, target, 17)
		finite := math.Abs(target) <= math.MaxFloat64
		put := func(f *Feature, v float64) {
			if v = f.onto(r.To, v); v != 0 {
				b, count, finite = appendEntry(b, f.Index, v, 6), count+1, finite && math.Abs(v) <= math.MaxFloat64
			}
		}
		for k, v := range row.Value {
			if f := byColumn[row.Column(k)]; f != nil {
				for ; len(rest) > 0 && rest[0].Index <= f.Index; rest = rest[1:] {
					if rest[0].Index < f.Index {
						put(&rest[0], 0)
					}
				}
				put(f, v)
			}
		}
		for j := range rest {
			put(&rest[j], 0)
		}
		if written.Add(int64(count)); !finite {
			return b, fmt.Errorf("row %d does not scale to finite numbers: a range is too wide, or has no width", i+1)
		}
		return append(b, '\n'), nil
	})
	return written.Load(), err
}
