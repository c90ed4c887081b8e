package dataset

import (
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// Where a column of new rows goes, if not to a training column.
const (
	dropped = -1 // a named column that the model does not use
	unseen  = -2 // an index or a category that no training row had
)

// match returns the training column for each column of x, and the first training column of its field.
func (s *Schema) match(x *Rows) (to, homes []int32, err error) {
	if s.layout.Columns != nil && x.layout.Columns != nil && s.layout.Headerless == x.layout.Headerless {
		if slices.Equal(s.layout.Columns, x.layout.Columns) { // as when x was read with this schema
			to, err = s.matchUnnamed(make([]int32, 0, x.columns), nil, x.columns)
			return to, to, err
		}
		return s.matchNames(x.layout.Columns)
	}
	to, err = s.matchUnnamed(make([]int32, 0, x.columns), x.layout.Indices, x.columns)
	return to, to, err
}

// matchUnnamed appends to dst the training column for each of the indices, or for each of the
// given number of positions if indices is nil.
func (s *Schema) matchUnnamed(dst []int32, indices []uint64, columns int) ([]int32, error) {
	known := s.layout.Indices
	first, width := uint64(1), uint64(s.inputs) // position 0 is index 1, unless index 0 was in use
	if len(known) > 0 {
		first = min(known[0], 1)
		width = known[len(known)-1] - first + 1
	}
	if indices == nil && uint64(columns) != width {
		return nil, fmt.Errorf("the rows have %d columns but the training rows had %d: supply the same columns", columns, width)
	}
	next := 0 // known[:next] are below the index at hand
	for k := range columns {
		index := uint64(k) + first
		if indices != nil {
			index = indices[k]
		}
		if known == nil {
			if index < 1 || index > width {
				return nil, fmt.Errorf("index %d is not among the training columns: number them from 1 to %d", index, width)
			}
			dst = append(dst, int32(index-1))
			continue
		}
		if next < len(known) && known[next] != index {
			skip, _ := slices.BinarySearch(known[next:], index)
			next += skip
		}
		if next < len(known) && known[next] == index {
			dst = append(dst, int32(next))
			next++
		} else {
			dst = append(dst, s.unseenIndex(index))
		}
	}
	return dst, nil
}

// matchNames needs every training field to be present, but not every category of a text field.
func (s *Schema) matchNames(columns []Column) (to, homes []int32, err error) {
	fields := map[string][]int{}   // the columns of each name
	written := map[string]string{} // the first name with each key
	for k, c := range slices.Backward(columns) {
		fields[c.Name] = append(fields[c.Name], k)
		written[spelling.NameKey(c.Name)] = c.Name
	}
	position := make(map[[2]string]int32, s.inputs)
	for j, c := range s.layout.Columns {
		position[[2]string{c.Name, c.Category}] = int32(j)
	}
	to = slices.Repeat([]int32{dropped}, len(columns))
	homes = slices.Clone(to)
	done := map[string]bool{}
	for home, want := range s.layout.Columns {
		if done[want.Name] {
			continue
		}
		done[want.Name] = true
		found := fields[want.Name]
		if name, ok := written[spelling.NameKey(want.Name)]; found == nil && ok {
			found = fields[name]
		}
		if found == nil || to[found[0]] != dropped {
			return nil, nil, fmt.Errorf("column %q is missing: supply every column that the model was trained on", want.Name)
		}
		for _, k := range found {
			if (columns[k].Kind == Indicator) != (want.Kind == Indicator) {
				return nil, nil, fmt.Errorf("column %q holds text on one side and numbers on the other: read the file with the model's schema", want.Name)
			}
			to[k], homes[k] = s.unseenCategory(int32(home)), int32(home)
			if j, ok := position[[2]string{want.Name, columns[k].Category}]; ok {
				to[k] = j
			}
		}
	}
	return to, homes, nil
}
