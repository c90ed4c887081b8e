package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// AppendHeader appends the start of a file that holds a matrix of float64, whose rows [AppendValues] then adds.
func AppendHeader(b []byte, rows, columns int) []byte {
	const version, alignment = "\x01\x00", 64
	text := fmt.Sprintf("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d), }", rows, columns)
	text += strings.Repeat(" ", alignment-1-(len(magic+version)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(append(b, magic+version...), uint16(len(text))), text...)
}

// AppendValues appends numbers as [AppendHeader] announces them.
func AppendValues(b []byte, values []float64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}
