package sheet

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// AppendNPYHeader appends the start of a file that holds a matrix of float64, whose rows [AppendNPYValues] then adds.
func AppendNPYHeader(b []byte, rows, columns int) []byte {
	const start, alignment = "\x93NUMPY\x01\x00", 64
	text := fmt.Sprintf("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d), }", rows, columns)
	text += strings.Repeat(" ", alignment-1-(len(start)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(append(b, start...), uint16(len(text))), text...)
}

// AppendNPYValues appends numbers as [AppendNPYHeader] announces them.
func AppendNPYValues(b []byte, values []float64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}
