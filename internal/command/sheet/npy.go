package sheet

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// AppendNPYHeader appends the start of a file that holds a matrix of float64, whose rows follow in little-endian order.
func AppendNPYHeader(b []byte, rows, columns int) []byte {
	const start, alignment = "\x93NUMPY\x01\x00", 64
	text := fmt.Sprintf("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d), }", rows, columns)
	text += strings.Repeat(" ", alignment-1-(len(start)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(append(b, start...), uint16(len(text))), text...)
}
