package libsvm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A parser holds one core's working memory: the entries of the piece at hand, in full width.
type parser struct {
	index []uint64
	value []float64

	seen        *[1 << 16]bool
	first, last uint64 // the range of indices in the last filled block, or 0 and 0
}

func (p *parser) parse(piece chunk.Piece) (*block, error) {
	text := piece.Text
	rows := bytes.Count(text, []byte{'\n'})
	b := &block{ends: make([]int, 0, rows), lines: make([]int, 0, rows)}
	b.labels.Grow(rows)
	entries := bytes.Count(text, []byte{':'})
	p.index, p.value = slices.Grow(p.index[:0], entries), slices.Grow(p.value[:0], entries)
	for i, line := 0, piece.Line; i < len(text); line++ {
		if i = skipBlanks(text, i); text[i] == '\n' || text[i] == '#' {
			i = nextLine(text, i)
			continue
		}
		label := text[i:wordEnd(text, i)]
		if bytes.IndexByte(label, ':') >= 0 {
			label = nil
		}
		err := checkLabel(label)
		if err == nil {
			i, err = p.pairs(text, i+len(label))
		}
		if err != nil {
			return nil, &dataset.LineError{Line: line, Err: err}
		}
		b.labels.Add(label)
		b.ends, b.lines = append(b.ends, len(p.index)), append(b.lines, line)
	}
	p.pack(b)
	return b, nil
}

func checkLabel(label []byte) error {
	if _, end := number.Scan(label, 0, '.'); end == len(label) {
		return nil
	}
	if !utf8.Valid(label) {
		return chunk.Fault([]string{"Encoding"}, "the label %s is not text in UTF-8", chunk.Quote(label))
	}
	if bytes.IndexByte(label, ',') >= 0 {
		return fmt.Errorf("the label %s has a comma: give each row one label, with a decimal point if any", chunk.Quote(label))
	}
	if v, _ := strconv.ParseFloat(string(label), 64); math.IsNaN(v) || math.IsInf(v, 0) {
		return fmt.Errorf("the label %s is not a finite number: correct it or remove the line", chunk.Quote(label))
	}
	return nil
}

// pairs appends the entries from text[i] to the end of the line, and returns where the next line starts.
func (p *parser) pairs(text []byte, i int) (int, error) {
	first := len(p.index)
	for {
		if i = p.plainPairs(text, i, first); text[i] == '\n' {
			return i + 1, nil
		}
		if i = skipBlanks(text, i); text[i] == '\n' || text[i] == '#' {
			return nextLine(text, i), nil
		}
		var err error
		if i, err = p.anyPair(text, i, first); err != nil {
			return 0, err
		}
	}
}

// plainPairs takes entries for as long as they have the usual form: a space, an ascending index of
// up to seven digits, a colon and a decimal number. It returns the position after the last.
func (p *parser) plainPairs(text []byte, i, first int) int {
	indices, values := p.index, p.value
	least := uint64(0)
	if len(indices) > first {
		least = min(indices[len(indices)-1], math.MaxUint64-1) + 1
	}
	for i+17 <= len(text) && text[i] == ' ' {
		window := (*[16]byte)(text[i+1:])
		word := binary.LittleEndian.Uint64(window[:])
		stops := number.NonDigits(word)
		n, stop := uint(bits.TrailingZeros64(stops)/8&7), uint(bits.TrailingZeros64(stops&(stops-1))/8)
		if n == 0 || window[n] != ':' { // n is 0 also for eight digits
			break
		}
		var (
			index uint64
			value float64
			end   int
		)
		if m := stop - n - 1; n <= 4 && m-1 < 4 && window[stop&15] == ' ' && stop < 8 {
			// Two short integers lie in one word, and are converted together.
			both := number.Fours(uint64(uint32(word)<<((32-8*n)&31)) | word>>((8*n+8)&63)<<((64-8*m)&63))
			index, value, end = both&math.MaxUint16, float64(int64(both>>32)), i+1+int(stop)
		} else {
			start := i + int(n) + 2
			index = number.Value(word, int(n))
			if value, end = number.Scan(text, start, '.'); end == start || !isSpace(text[end]) {
				break
			}
		}
		if index < least {
			break
		}
		indices, values = append(indices, index), append(values, value)
		i, least = end, index+1
	}
	p.index, p.value = indices, values
	return i
}

// anyPair takes the entry at text[i] in any form that LIBSVM accepts, or says what is wrong with it.
func (p *parser) anyPair(text []byte, i, first int) (int, error) {
	word := text[i:wordEnd(text, i)]
	name, _, ok := bytes.Cut(word, []byte(":"))
	if !ok {
		rest := text[i : nextLine(text, i)-1]
		if _, end := number.Scan(word, 0, '.'); end > 0 || bytes.IndexByte(rest, ':') >= 0 {
			return 0, fmt.Errorf("%s has no index: write each entry as index:value", chunk.Quote(word))
		}
		return i + len(rest), nil // Trailing words are a remark.
	}
	start := skipBlanks(text, i+len(name)+1)
	end := wordEnd(text, start)
	if string(name) == "qid" && bytes.IndexByte(text[start:end], ':') < 0 {
		return end, nil
	}
	index, err := strconv.ParseUint(strings.TrimPrefix(string(name), "+"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the index %s is not a whole number from 0 to 2^64-1", chunk.Quote(name))
	}
	if n := len(p.index); n > first && index <= p.index[n-1] {
		return 0, fmt.Errorf("index %d follows %d: list each index once, in ascending order", index, p.index[n-1])
	}
	value, err := parseValue(string(text[start:end]))
	if err != nil {
		return 0, fmt.Errorf("the value %s at index %d is not a finite number: correct it or remove the line", chunk.Quote(text[start:end]), index)
	}
	p.index, p.value = append(p.index, index), append(p.value, value)
	return end, nil
}

// parseValue also takes C's hexadecimal form, in which the exponent is optional.
func parseValue(text string) (float64, error) {
	if v, ok := number.Parse(text); ok {
		return v, nil
	}
	text = strings.ToLower(text)
	if !strings.Contains(text, "0x") || strings.Contains(text, "_") {
		return 0, errors.ErrUnsupported
	}
	if !strings.Contains(text, "p") {
		text += "p0"
	}
	return strconv.ParseFloat(text, 64)
}

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

// The three scanners below rely on the newline that ends every piece.

func skipBlanks(text []byte, i int) int {
	for text[i] != '\n' && isSpace(text[i]) {
		i++
	}
	return i
}

func wordEnd(text []byte, i int) int {
	for !isSpace(text[i]) && (text[i] != '#' || i == 0 || !isDigit(text[i-1])) {
		i++
	}
	return i
}

func nextLine(text []byte, i int) int { return i + bytes.IndexByte(text[i:], '\n') + 1 }

func isDigit(c byte) bool { return c-'0' <= 9 }
