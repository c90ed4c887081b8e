package dataset

import (
	"math"
	"slices"
)

// Parted returns a schema that keeps apart the values that training never saw, for a kernel that depends on
// more than their joint length. They fall in P parts: a table has one for each text field, and indices have
// one below each of the ascending cuts and one above them all. With C for [Schema.Columns], a new category
// goes to column C + 1 + part, and a row's k-th new index, from 0, to column C + 1 + part + k·P.
func Parted[S ~schemaFields](schema *S, cuts []uint64) *S {
	s := SchemaOf(schema)
	out := *s
	out.parted, out.cuts, out.texts = true, cuts, nil
	for j, c := range s.layout.Columns {
		if c.Kind == Indicator && (j == 0 || c.Name != s.layout.Columns[j-1].Name) {
			out.texts = append(out.texts, int32(j))
		}
	}
	return recast[S](&out)
}

// unseenIndex returns where an index goes that training never saw: to unseen, less 1 + its part if there are parts.
func (s *Schema) unseenIndex(index uint64) int32 {
	if !s.parted {
		return unseen
	}
	part, isCut := slices.BinarySearch(s.cuts, index)
	if isCut {
		part++
	}
	return unseen - 1 - int32(part)
}

// unseenCategory returns where a new category goes, given the first column of its field.
func (s *Schema) unseenCategory(home int32) int32 {
	if part, isText := slices.BinarySearch(s.texts, home); isText {
		return int32(s.Columns() + 1 + part)
	}
	return unseen
}

// width returns the columns that scaled rows need when their own go to these places.
func (s *Schema) width(to []int32) int {
	width, parted := s.Columns(), 0
	for _, j := range to {
		if j == unseen {
			j = int32(s.Columns())
		} else if j < unseen {
			parted++
		}
		width = max(width, int(j)+1)
	}
	if parted > 0 {
		return int(min(int64(width)+1+int64(parted)*int64(len(s.cuts)+1), math.MaxInt32))
	}
	return width
}

// addParted adds to a gathered row those of its indices that have parts.
func (s *Schema) addParted(out, in Row, to []int32) Row {
	next := s.Columns() + 1
	for k, v := range in.Value {
		j := to[in.Column(k)]
		if j >= unseen || v == 0 || next > math.MaxInt32-len(s.cuts)-1 {
			continue
		}
		if column := next + int(unseen-1-j); s.sparse {
			out = Row{append(out.Index, int32(column)), append(out.Value, v)}
		} else {
			out.Value[column] = v
		}
		next += len(s.cuts) + 1
	}
	return out
}
