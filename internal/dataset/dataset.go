// Package dataset is what lies behind the rows and the schemas of package data: their storage, the description of
// their columns, the fitting of a scaling, and their binary forms.
//
// A data.Rows is a [Rows] that shows only what its users need, and a data.Schema likewise a [Schema]. The rest of the
// module passes the public types around, and reaches the other methods through [RowsOf] and [SchemaOf].
package dataset

import (
	"fmt"
	"unsafe"
)

// RowsOf returns the whole of a data.Rows.
func RowsOf[R ~rowsFields](x *R) *Rows { return recast[Rows](x) }

// SchemaOf returns the whole of a data.Schema.
func SchemaOf[S ~schemaFields](s *S) *Schema { return recast[Schema](s) }

// recast converts between pointers to types with the same fields, which Go does not do for type parameters.
func recast[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }

// MaxClasses bounds the classes of a target.
const MaxClasses = 4096

// A LineError reports a line that is not in the format of its file.
type LineError struct {
	Line int // counted from 1
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *LineError) Unwrap() error { return e.Err }
