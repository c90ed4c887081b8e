// Package sealed serialises the partial results that pass between processes: a name, a gob and a checksum.
package sealed

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
)

const sumSize = 4

// Marshal encodes a value under a name, which should change whenever the value's type does.
func Marshal(name string, value any) ([]byte, error) {
	b := bytes.NewBufferString(name + "\n")
	if err := gob.NewEncoder(b).Encode(value); err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint32(b.Bytes(), crc32.ChecksumIEEE(b.Bytes())), nil
}

// Unmarshal decodes what [Marshal] wrote under the same name.
func Unmarshal(name string, b []byte, value any) error {
	rest, named := bytes.CutPrefix(b, []byte(name+"\n"))
	if !named {
		return fmt.Errorf("the data does not start with %q", name)
	}
	if end := len(b) - sumSize; len(rest) < sumSize || crc32.ChecksumIEEE(b[:end]) != binary.LittleEndian.Uint32(b[end:]) {
		return fmt.Errorf("%s: the data is damaged or cut short", name)
	}
	if err := gob.NewDecoder(bytes.NewReader(rest)).Decode(value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
